"""An append-only file of JSON lines that a crash can only ever shorten by its last line."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Generic, TypeVar

from attrs import frozen

from thermos.store.document import (
    FORMAT_VERSION,
    UNREADABLE,
    DamagedFileError,
    check_version,
    explained,
)
from thermos.util.files import to_json
from thermos_protocol.converter import converter

T = TypeVar("T")

_HEADER = to_json({"formatVersion": FORMAT_VERSION}) + b"\n"
_TORN = b"\x18"
"""ASCII's "cancel". It ends a line that a crash tore, which tells that from later damage."""
_LISTED_LINES = 5
_READ_BYTES = 2**20
"""A thread that reads in small pieces keeps winning the interpreter back from the event loop."""


@frozen
class DamagedLine:
    number: int


class AppendLog(Generic[T]):
    """Only the holder of the task's lock appends."""

    def __init__(self, path: Path, cls: type[T]) -> None:
        self.path = path
        self.damaged_lines: list[int] = []
        self._cls = cls

    def read(self) -> list[T]:
        return [each for each in self.scan() if not isinstance(each, DamagedLine)]

    def scan(self) -> Iterator[T | DamagedLine]:
        """Every line. One that a crash tore was never acknowledged, so it is passed over."""
        structure = converter.get_structure_hook(self._cls)
        self.damaged_lines = []
        with (
            explained("read", self.path),
            suppress(FileNotFoundError),
            self.path.open("rb", buffering=_READ_BYTES) as file,
        ):
            for number, line in enumerate(file, start=1):
                try:
                    data = json.loads(line.rstrip(b"\r\n" + _TORN))
                    if "formatVersion" in data:
                        check_version(data, self.path)
                    else:
                        yield structure(data, self._cls)
                except UNREADABLE:
                    if line.strip() and not _is_torn(line, number):
                        self.damaged_lines.append(number)
                        yield DamagedLine(number)

    def append(self, value: T) -> None:
        """If it fails, the file is as it was."""
        line = to_json(converter.unstructure(value, self._cls)) + b"\n"
        with explained("write", self.path), self.path.open("a+b", buffering=0) as file:
            size = file.tell()
            try:
                unwritten = memoryview(_opening(file, size) + line)
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
            except OSError:
                with suppress(OSError):
                    file.truncate(size)
                raise

    def sync(self) -> None:
        """Makes all that was appended survive a power cut. Any thread may call it."""
        with explained("write", self.path), self.path.open("r+b", buffering=0) as file:
            os.fsync(file.fileno())

    def damage(self) -> DamagedFileError:
        lines = ", ".join(map(str, self.damaged_lines[:_LISTED_LINES]))
        more = " and others" if len(self.damaged_lines) > _LISTED_LINES else ""
        where = f" at line {lines}{more}" if lines else ""
        return DamagedFileError(f"{self.path} is damaged{where}. It was left as it is.")


def _is_torn(line: bytes, number: int) -> bool:
    if number == 1:
        return _HEADER.startswith(line)
    return not line.endswith(b"\n") or line.rstrip(b"\r\n").endswith(_TORN)


def _opening(file: FileIO, size: int) -> bytes:
    """What must come before the next line."""
    if size < len(_HEADER):
        file.seek(0)
        if _HEADER.startswith(file.read()):
            return _HEADER[size:]
    file.seek(-1, os.SEEK_END)
    return b"" if file.read(1) == b"\n" else _TORN + b"\n"
