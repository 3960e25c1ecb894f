"""A small JSON file with a format version."""

import json
from pathlib import Path
from typing import Any, TypeVar

from thermos.errors import ThermosError
from thermos.files import to_json, write_atomically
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
    write_atomically(
        path, to_json({"formatVersion": FORMAT_VERSION} | converter.unstructure(value))
    )


def set_aside(path: Path) -> Path:
    """Moves a damaged file to a free name, so that nothing overwrites it."""
    number = 1
    while (target := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    return path.rename(target)
