"""A small JSON file with a format version."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock

from thermos.errors import ThermosError
from thermos.files import FileCache, to_json, write_atomically
from thermos_protocol.converter import converter

FORMAT_VERSION = 1

T = TypeVar("T")


class DamagedFileError(ThermosError):
    pass


def check_version(data: Any, path: Path) -> None:
    if data["formatVersion"] > FORMAT_VERSION:
        raise ThermosError(
            f"{path} was written by a newer Thermos (format {data['formatVersion']}). "
            "Upgrade Thermos to open it."
        )


def load(path: Path, cls: type[T]) -> T | None:
    try:
        data = json.loads(path.read_bytes())
        check_version(data, path)
        return converter.structure(data, cls)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, ExceptionGroup) as error:
        raise DamagedFileError(f"{path} is damaged.") from error


def save(path: Path, value: object) -> None:
    data = to_json({"formatVersion": FORMAT_VERSION} | converter.unstructure(value))
    try:
        write_atomically(path, data)
    except OSError as error:
        raise ThermosError(f"Cannot write {path}: {error.strerror}.") from error


def set_aside(path: Path) -> Path:
    """Moves a damaged file to a free name, so that nothing overwrites it."""
    number = 1
    while (target := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    return path.rename(target)


class SharedDocument(Generic[T]):
    """A document that any sidecar on this home may change."""

    def __init__(self, path: Path, empty: T) -> None:
        self._path = path
        self._empty = empty
        self._cached = FileCache(path, self._load)

    def _load(self) -> T:
        return load(self._path, type(self._empty)) or self._empty

    def read(self) -> T:
        return self._cached.get()

    def update(self, change: Callable[[T], T]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_name(f".{self._path.name}.lock")):
            save(self._path, change(self._load()))
