"""Reading files as people save them, and writing files so that a crash loses nothing."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from thermos.errors import ThermosError

# Plain UTF-8 is tried first. The list keeps short files from being taken for rare code pages.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode_text(data: bytes) -> str:
    """Text without its BOM, with LF line endings."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, steps=1).best()
    if match is None:
        raise ThermosError("it is not a text file")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def parse_jsonc(text: str) -> Any:
    """JSON with comments and trailing commas. Raises ValueError, naming the line."""
    import json5

    return json5.loads(text)


def to_json(value: object) -> bytes:
    """Compact JSON. A lone surrogate, which providers refuse, becomes a question mark."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")


def digest(value: object) -> str:
    """The SHA-256 of bytes, or of a JSON value."""
    return hashlib.sha256(value if isinstance(value, bytes) else to_json(value)).hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    """For Thermos's own files: the result is private to the user."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
