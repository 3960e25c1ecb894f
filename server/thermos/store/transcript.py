"""The transcript: an append-only tree whose newest entry ends the current branch."""

from pathlib import Path

from thermos.store.entries import Entry, Event, new_id
from thermos.store.log import AppendLog


class Transcript:
    def __init__(self, path: Path) -> None:
        self._log = AppendLog(path, Entry)
        entries = self._log.read()
        self.branch = self._trace(entries)

    def _trace(self, entries: list[Entry]) -> list[Entry]:
        by_id = {entry.id: entry for entry in entries}
        branch: list[Entry] = []
        wanted = entries[-1].id if entries else None
        while wanted is not None:
            if wanted not in by_id:
                raise self._log.damage()
            branch.append(by_id.pop(wanted))
            wanted = branch[-1].parent
        return branch[::-1]

    def append(
        self,
        event: Event,
        at: float,
        *,
        entry_id: str | None = None,
        keep: int | None = None,
        durable: bool = False,
    ) -> Entry:
        """With `keep`, it starts a branch after that many entries of the current one."""
        keep = len(self.branch) if keep is None else keep
        entry = Entry(entry_id or new_id(), self.branch[keep - 1].id if keep else None, at, event)
        self._log.append(entry, durable=durable)
        self.branch[keep:] = [entry]
        return entry
