"""A workspace file as text that encodes back to exactly the same bytes."""

import codecs
import os
import re
import secrets
import shutil
import stat
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from attrs import frozen

from thermos.atomic import move_over
from thermos.tools.base import ToolError

LARGEST_FILE = 20_000_000
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LEGACY = ["cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5"]
_SAMPLE_BYTES = 64_000
_ENDING = re.compile(r"(\r\n|\r|\n)")


@frozen
class TextFile:
    text: str
    """With its own line endings."""
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def newline(self) -> str:
        """Its most common line ending."""
        crlf = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - crlf, "\r\n": crlf}
        counts["\r"] = self.text.count("\r") - crlf
        return max(counts, key=counts.__getitem__)

    def encode(self, text: str) -> bytes:
        try:
            return self.bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is encoded as {self.encoding}, which cannot hold "
                f"{error.object[error.start]!r}. Nothing was changed. Use an escape sequence, "
                "or convert the file first."
            ) from error


def read_bytes(path: Path, shown: str) -> bytes | None:
    """None if there is no such file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{shown} is a folder. Use list_files to see what it holds.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{shown} is a pipe, socket or device, not a regular file.")
    if status.st_size > LARGEST_FILE:
        raise ToolError(
            f"{shown} has {status.st_size:,} bytes, over the limit of {LARGEST_FILE:,}. "
            "Use search, or a command such as head, tail or sed."
        )
    return path.read_bytes()


def not_found(path: Path, shown: str) -> ToolError:
    similar: list[str] = []
    with suppress(OSError):
        names = {each.name.lower(): each.name for each in path.parent.iterdir()}
        similar = [names[each] for each in get_close_matches(path.name.lower(), names, cutoff=0.7)]
    hint = f"Similar names there: {', '.join(similar)}." if similar else "Try list_files."
    return ToolError(f"{shown} does not exist. {hint}")


def decode(data: bytes, shown: str) -> TextFile:
    bom = next((each for each in _BOMS if data.startswith(each)), b"")
    body = data[len(bom) :]
    for encoding in [_BOMS[bom]] if bom else _likely_encodings(body):
        with suppress(UnicodeError):
            text = body.decode(encoding)
            if "\0" not in text and text.encode(encoding) == body:
                return TextFile(text, encoding, bom)
    raise ToolError(
        f"{shown} is a binary file ({len(data):,} bytes), or text with a damaged encoding. "
        "Inspect it with a command such as file or xxd."
    )


def _likely_encodings(data: bytes) -> Iterator[str]:
    yield "utf-8"
    sample = data[:_SAMPLE_BYTES]
    if b"\0" in data:
        # In UTF-16 source code, nearly every other byte is zero.
        for encoding, high_bytes in ("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2]):
            if high_bytes.count(0) > len(high_bytes) / 2:
                yield encoding
        return
    from charset_normalizer import from_bytes

    guesses = from_bytes(data, cp_isolation=_LEGACY)
    # Short Western text fits many code pages equally well.
    if not any("cp1252" in each.could_be_from_charset and not each.chaos for each in guesses):
        yield from (each.encoding for each in guesses)
    yield from ("cp1252", "latin-1")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_endings_of(old: str, new: str, default: str) -> str:
    """`new`, which has LF endings, with the endings that its lines had in `old`."""
    parts = _ENDING.split(old)
    endings = parts[1::2]
    if len(set(endings)) <= 1:
        return new.replace("\n", endings[0] if endings else default)
    *lines, last = new.split("\n")
    if len(lines) != len(endings):
        known: defaultdict[str, deque[str]] = defaultdict(deque)
        for line, ending in zip(parts[::2], endings, strict=False):
            known[line].append(ending)
        endings = [known[line].popleft() if known[line] else default for line in lines]
    return "".join(line + ending for line, ending in zip(lines, endings, strict=True)) + last


def replace_file(path: Path, data: bytes) -> None:
    """Atomic. An existing file keeps its mode and owner; a new one follows the umask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    temporary = path.with_name(f".thermos-{secrets.token_hex(6)}.tmp")
    try:
        temporary.touch(0o600 if old else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            if sys.platform != "win32":
                with suppress(OSError):  # A rootless container has no id for some owners.
                    os.chown(temporary, old.st_uid, old.st_gid)
            shutil.copymode(path, temporary)
        move_over(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
