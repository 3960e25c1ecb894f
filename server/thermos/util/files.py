"""Reading files as people save them, and JSON."""

import codecs
import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from attrs import frozen

from thermos.util.errors import ThermosError

T = TypeVar("T")

MAX_NESTING = 32

# Only with one of these can valid UTF-8 be another encoding: UTF-16, ISO-2022 or a declared one.
_OTHER_ENCODING = re.compile(rb"[\0\x1b]|coding\s*[:=]|charset", re.IGNORECASE)
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


@frozen
class Excerpt:
    """The part of one version of a file that a message gives the model."""

    path: str
    version: str
    """The digest of the file."""
    start: int = 0
    end: int | None = None
    """In characters, with LF line endings. None is the end of the file."""
    is_written: bool | None = None
    """The model wrote it, so it knows it before it gets the result."""
    edited_from: str | None = None
    """For an edit, the version that the model must know whole in order to know this one."""
    referents: tuple[int, ...] | None = None
    """The checksums of the earlier messages that show the lines which this one leaves out."""
    added: tuple[int, ...] | None = None
    removed: tuple[int, ...] | None = None
    """For a write, the checksums of the pairs of neighbouring lines that it made and broke."""


def decode(data: bytes) -> tuple[str, str]:
    """The text, without its BOM, and its encoding."""
    import chardet

    guess = chardet.detect(
        data,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        prefer_superset=False,
        compat_names=False,
    )
    encoding = codecs.lookup(guess["encoding"] or "utf-8").name
    if "\0" in (text := data.decode(encoding, "replace")):
        raise ThermosError("it is not a text file")
    return text, encoding


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def folded(name: str) -> str:
    """The same for every spelling that a file system may take as one name."""
    return unicodedata.normalize("NFC", name).lower()


def upwards(path: str) -> Iterator[str]:
    """The path and its parents, without the root. Path.parents is ten times slower."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def decode_text(data: bytes) -> str:
    """For text that is not written back."""
    if not _OTHER_ENCODING.search(data):
        with suppress(UnicodeDecodeError):  # chardet is slow to load.
            return with_lf(data.decode("utf-8-sig"))
    return with_lf(decode(data)[0])


def parse_jsonc(text: str) -> Any:
    """JSON with comments and trailing commas. Raises ValueError, naming the line."""
    with suppress(RecursionError):
        if nests_within(value := _parsed(text)):
            return value
    raise ValueError(f"it is nested too deeply, past {MAX_NESTING} levels")


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)  # Most files are plain JSON, and json5 is far slower.
    import json5

    return json5.loads(text)


def nests_within(value: object, levels: int = MAX_NESTING) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return True
    return levels > 0 and all(nests_within(each, levels - 1) for each in value)


def is_blank_jsonc(text: str) -> bool:
    """Whether it is empty, or all commented out."""
    return all(line.lstrip()[:2] in ("", "//") for line in text.splitlines())


def to_json(value: object) -> bytes:
    """Compact JSON. A lone surrogate, which providers refuse, becomes a question mark."""
    return _COMPACT.encode(value).encode("utf-8", "replace")


def digest(value: object) -> str:
    """The SHA-256 of bytes, or of a JSON value."""
    return hashlib.sha256(value if isinstance(value, bytes) else to_json(value)).hexdigest()


class Signature(NamedTuple):
    modified: int
    changed: int
    size: int
    inode: int


def signature(path: Path) -> Signature | None:
    """Differs whenever the file has been written, replaced or removed."""
    try:
        status = path.stat()
    except OSError:
        return None
    return Signature(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


class FileCache(Generic[T]):
    """A value that is always current with a file, for the price of one `stat`."""

    def __init__(self, path: Path, load: Callable[[], T]) -> None:
        self._path = path
        self._load = load
        self._held: tuple[object, T] | None = None

    def get(self) -> T:
        current = signature(self._path)
        if self._held is None or self._held[0] != current:
            self._held = (current, self._load())
        return self._held[1]
