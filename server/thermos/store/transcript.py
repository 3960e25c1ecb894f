"""The transcript: an append-only tree whose newest entry ends the current branch."""

from pathlib import Path

from thermos.store.entries import Entry, Event, new_id
from thermos.store.log import AppendLog


class Transcript:
    def __init__(self, path: Path) -> None:
        self._log = AppendLog(path, Entry)
        self.entries = {entry.id: entry for entry in self._log.read()}
        self.branch = self._trace(next(reversed(self.entries), None))

    def _trace(self, wanted: str | None) -> list[Entry]:
        branch: list[Entry] = []
        while wanted is not None:
            if wanted not in self.entries or len(branch) > len(self.entries):
                raise self._log.damage()
            branch.append(self.entries[wanted])
            wanted = branch[-1].parent
        return branch[::-1]

    def append(
        self,
        event: Event,
        at: float,
        *,
        entry_id: str | None = None,
        parent: str | None = None,
        durable: bool = False,
    ) -> Entry:
        """With a `parent`, it starts a branch there."""
        branch = self._trace(parent) if parent else self.branch
        entry = Entry(entry_id or new_id(), branch[-1].id if branch else None, at, event)
        self._log.append(entry, durable=durable)
        self.entries[entry.id] = entry
        self.branch = branch
        branch.append(entry)
        return entry
