"""An append-only file of JSON lines that a crash can only ever shorten by its last line."""

import json
import os
from pathlib import Path
from typing import Generic, TypeVar

from thermos.errors import ThermosError
from thermos.files import to_json
from thermos.store.document import FORMAT_VERSION, DamagedFileError, check_version
from thermos_protocol.converter import converter

T = TypeVar("T")

_HEADER = to_json({"formatVersion": FORMAT_VERSION}) + b"\n"


class AppendLog(Generic[T]):
    """Only the holder of the task's lock appends."""

    def __init__(self, path: Path, cls: type[T]) -> None:
        self.path = path
        self.damaged_lines: list[int] = []
        self._cls = cls

    def read(self) -> list[T]:
        """Every whole line. One that a crash tore was never acknowledged, so it is passed over."""
        structure = converter.get_structure_hook(self._cls)
        values: list[T] = []
        self.damaged_lines = []
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            return values
        with file:
            for number, line in enumerate(file, start=1):
                try:
                    data = json.loads(line)
                    if "formatVersion" in data:
                        check_version(data, self.path)
                    else:
                        values.append(structure(data, self._cls))
                except (ValueError, TypeError, ExceptionGroup):
                    self.damaged_lines.append(number)
        return values

    def append(self, value: T, *, durable: bool = False) -> None:
        """With `durable`, it also survives a power cut."""
        line = to_json(converter.unstructure(value, self._cls)) + b"\n"
        try:
            with self.path.open("a+b") as file:
                if file.tell() == 0:
                    line = _HEADER + line
                else:
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":
                        line = b"\n" + line
                file.write(line)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            raise ThermosError(f"Cannot write {self.path}: {error.strerror}.") from error

    def damage(self) -> DamagedFileError:
        lines = ", ".join(map(str, self.damaged_lines[:5]))
        where = f" at line {lines}" if lines else ""
        return DamagedFileError(f"{self.path} is damaged{where}. It was left as it is.")
