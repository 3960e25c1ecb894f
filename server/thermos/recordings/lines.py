"""A log's entries, one line in memory at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thermos.util.errors import ThermosError

Entry = dict[str, Any]

_LONGEST_LINE = 128 * 2**20
_NOT_BLANK = re.compile(r"\S")
_decode = json.JSONDecoder().raw_decode


def damaged(path: Path, line: int, problem: str) -> ThermosError:
    return ThermosError(f"{path} is damaged, or is no Claude Code log: line {line} {problem}.")


def entries(path: Path) -> Iterator[tuple[int, Entry]]:
    """With their line numbers."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), b""), 1):
                if len(line) > _LONGEST_LINE:
                    raise damaged(path, number, f"is longer than {_LONGEST_LINE // 2**20} MB")
                try:
                    for entry in _objects(line.decode("utf-8-sig", "replace")):
                        yield number, entry
                except (ValueError, RecursionError):
                    # A session that is running, or was killed, leaves its last line unfinished.
                    if line.endswith(b"\n"):
                        raise damaged(path, number, "is not a JSON object") from None
    except OSError as error:
        raise ThermosError(f"{path} could not be read: {error.strerror}.") from None


def _objects(line: str) -> Iterator[Entry]:
    """Two processes that append to one log can leave two on a line."""
    end = 0
    while start := _NOT_BLANK.search(line, end):
        entry, end = _decode(line, start.start())
        if not isinstance(entry, dict):
            raise ValueError
        yield entry
