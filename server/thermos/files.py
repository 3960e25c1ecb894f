"""Reading files as people save them, and JSON."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from thermos.errors import ThermosError

T = TypeVar("T")

MAX_NESTING = 32

# In order of preference. Left to guess freely, the library takes short files for rare code pages.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def decode_text(data: bytes) -> str:
    """Text without its BOM, with LF line endings."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise ThermosError("it is not a text file")
    text = str(min(matches, key=lambda each: _ENCODINGS.index(each.encoding)))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_jsonc(text: str) -> Any:
    """JSON with comments and trailing commas. Raises ValueError, naming the line."""
    with suppress(RecursionError):
        if _nests_within(value := _parsed(text), MAX_NESTING):
            return value
    raise ValueError(f"it is nested too deeply, past {MAX_NESTING} levels")


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)  # Most files are plain JSON, and json5 is far slower.
    import json5

    return json5.loads(text)


def _nests_within(value: object, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return True
    return levels > 0 and all(_nests_within(each, levels - 1) for each in value)


def is_blank_jsonc(text: str) -> bool:
    """Whether it is empty, or all commented out."""
    return all(line.lstrip()[:2] in ("", "//") for line in text.splitlines())


def to_json(value: object) -> bytes:
    """Compact JSON. A lone surrogate, which providers refuse, becomes a question mark."""
    return _COMPACT.encode(value).encode("utf-8", "replace")


def digest(value: object) -> str:
    """The SHA-256 of bytes, or of a JSON value."""
    return hashlib.sha256(value if isinstance(value, bytes) else to_json(value)).hexdigest()


def signature(path: Path) -> tuple[int, ...] | None:
    """Differs whenever the file has been written, replaced or removed."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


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
