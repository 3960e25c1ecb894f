"""Reads a transcript from its end, so that the cost does not grow with its length."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from thermos.store.document import UNREADABLE
from thermos.store.entries import Entry
from thermos_protocol.converter import converter

_BLOCK_BYTES = 65_536


def _lines_backwards(path: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        end, partial = file.seek(0, os.SEEK_END), b""
        while end > 0:
            start = file.seek(max(end - max(_BLOCK_BYTES, len(partial)), 0))
            partial, *whole = (file.read(end - start) + partial).split(b"\n")
            yield from reversed(whole)
            end = start
        yield partial


def branch_backwards(path: Path) -> Iterator[Entry]:
    """The current branch, newest first, as far as it is whole. Opening the task reports damage."""
    later: Entry | None = None
    for line in _lines_backwards(path):
        with suppress(*UNREADABLE):
            entry = converter.structure(json.loads(line), Entry)
            if later is None or later.parent == entry.id:
                later = entry
                yield entry
