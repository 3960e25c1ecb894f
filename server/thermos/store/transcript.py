"""The transcript: an append-only tree whose newest entry ends the current branch."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from thermos.store.document import UNREADABLE
from thermos.store.entries import Entry, Event, Lost, Rebased, new_id
from thermos.store.log import AppendLog, DamagedLine
from thermos.store.running import RunningCalls
from thermos_protocol.converter import converter

_BLOCK_BYTES = 65_536


class Transcript:
    """A conversation's entries, as they are stored."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._log = AppendLog(path, Entry)
        self.sync = self._log.sync
        self.running = RunningCalls(path.parent)
        self.entries: dict[str, Entry] = {}
        self._has_gap = False
        last = None
        for line in self._log.scan():
            if isinstance(line, DamagedLine):
                last = self._gap(f"lost-{line.number}", last)
            elif line.id not in self.entries:
                if line.parent is not None and line.parent not in self.entries:
                    line = evolve(line, parent=self._gap(line.parent, last).id)
                last = self.entries.setdefault(line.id, line)
        self.branch = self.trace(last.id if last else None)

    def _gap(self, gap_id: str, last: Entry | None) -> Entry:
        """Joins what follows some damage to what came before it."""
        if last and isinstance(last.event, Lost):
            return last
        if gap_id in self.entries:
            return self.entries[gap_id]
        gap = Entry(gap_id, last.id if last else None, last.at if last else 0, Lost())
        self.entries[gap_id], self._has_gap = gap, True
        return gap

    def damage(self) -> str | None:
        return f"{self._log.damage()} All the rest was kept." if self._has_gap else None

    def begin(self, start: Rebased, at: float) -> None:
        """Gives it a first entry, if it is new or has lost its own."""
        if not self.branch:
            self.append(start, at)
        elif not isinstance(self.branch[0].event, Rebased):
            first = Entry(new_id(), None, self.branch[0].at, start)
            self.branch[:1] = (first, evolve(self.branch[0], parent=first.id))
            self.entries |= {entry.id: entry for entry in self.branch[:2]}

    def trace(self, wanted: str | None) -> list[Entry]:
        branch: list[Entry] = []
        while wanted is not None:
            branch.append(self.entries[wanted])
            wanted = branch[-1].parent
        return branch[::-1]

    def append(
        self, event: Event, at: float, *, entry_id: str | None = None, parent: str | None = None
    ) -> Entry:
        """With a `parent`, it starts a branch there."""
        branch = self.trace(parent) if parent else self.branch
        entry = Entry(entry_id or new_id(), branch[-1].id if branch else None, at, event)
        self._log.append(entry)
        self.entries[entry.id] = entry
        self.branch = branch
        branch.append(entry)
        return entry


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
    """The current branch, newest first, as far as it is whole. Opening the task reports damage.

    It is read from the end, so that the cost does not grow with the transcript's length.
    """
    later: Entry | None = None
    for line in _lines_backwards(path):
        with suppress(*UNREADABLE):
            entry = converter.structure(json.loads(line), Entry)
            if later is None or later.parent == entry.id:
                later = entry
                yield entry
