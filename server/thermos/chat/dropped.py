"""Reads the images that were dropped on the terminal, which pastes their paths."""

import base64
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_MOST_BYTES = 2**25
"""More than an image may have, so that a larger file is refused without being read whole."""


def read_images(pastes: Iterable[str]) -> tuple[str, ...]:
    """As base64. A paste that names no file is only text."""
    return tuple(_encoded(path) for each in pastes for path in _files(each))


def _encoded(path: Path) -> str:
    with path.open("rb") as file:
        return base64.b64encode(file.read(_MOST_BYTES)).decode()


def _files(paste: str) -> list[Path]:
    """Terminals quote a path as a shell would. A relative one is left to @ and its rules."""
    readings = [[paste.strip('"')]]
    with suppress(ValueError):
        readings.append(shlex.split(paste))
    for names in readings:
        paths = [*map(Path, names)]
        with suppress(OSError):
            if all(each.is_absolute() and each.is_file() for each in paths):
                return paths
    return []
