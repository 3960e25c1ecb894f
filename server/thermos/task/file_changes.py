"""Records which changes to the workspace were the agent's, as spans between two snapshots."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from thermos.errors import ThermosError
from thermos.store import entries
from thermos.store.entries import Entry, FileSpan
from thermos.task.context import TaskContext
from thermos.task.history import History
from thermos_protocol.chat import ChangedFile


def spans_in(stretch: Iterable[Entry]) -> list[tuple[str, str]]:
    events = (entry.event for entry in stretch)
    return [(e.before, e.after) for e in events if isinstance(e, FileSpan) and e.after]


class FileChanges:
    """A span is open only while the agent works: it ends whenever the user is asked something."""

    def __init__(self, context: TaskContext, history: History) -> None:
        self._context = context
        self._history = history
        self._store = context.workspace.checkpoints
        self._busy = asyncio.Lock()
        self._covered: set[Path] = set()
        self._user_saved: set[str] = set()
        self._warmed = self._warned = False
        events = (entry.event for entry in reversed(history.transcript.branch))
        last = next((event for event in events if isinstance(event, FileSpan)), None)
        self._since = last.before if last and last.after is None else None
        self._left_open = self._since is not None

    @property
    def _enabled(self) -> bool:
        return self._context.config.last_settings().checkpoints

    def warm_up(self) -> None:
        """A workspace's first snapshot is the slow one, so it is taken while the model thinks."""

        async def snapshot() -> None:
            with suppress(ThermosError):
                await self._store.snapshot()

        if self._enabled and not self._warmed:
            self._warmed = True
            self._context.services.background.start(snapshot())

    def user_saved(self, path: Path) -> None:
        root = self._context.workspace.path
        if self._since and path.is_relative_to(root):
            self._user_saved.add(path.relative_to(root).as_posix())

    async def before_change(self, files: Sequence[Path]) -> None:
        """`files` are those that an edit names, which are covered even if they are ignored."""
        async with self._busy:
            is_covered = self._since and not self._left_open and self._covered.issuperset(files)
            if self._enabled and not is_covered:
                self._covered.update(files)
                now = await self._snapshot(files)
                if self._left_open:
                    self._end_span(now)
                if now and not self._since:
                    self._history.add(FileSpan(now))
                    self._since = now

    async def pause(self) -> None:
        async with self._busy:
            if self._since:
                self._end_span(await self._snapshot(()))

    async def of_turn(self, stretch: Sequence[Entry]) -> tuple[ChangedFile, ...]:
        if not (spans := spans_in(stretch)):
            events = (entry.event for entry in stretch)
            edits = (e.item.edit for e in events if isinstance(e, entries.ToolAnswered))
            return tuple(dict.fromkeys(ChangedFile(edit.path, "changed") for edit in edits if edit))
        overall = await self._store.changes(spans[0][0], spans[-1][1])
        if len(spans) > 1:
            own = {each.path for span in spans for each in await self._store.changes(*span)}
            overall = tuple(each for each in overall if each.path in own)
        return tuple(ChangedFile(each.path, each.status) for each in overall)

    def _end_span(self, now: str | None) -> None:
        if self._since and now:
            saved = tuple(sorted(self._user_saved))
            self._history.add(FileSpan(self._since, now, saved, uncertain=self._left_open))
        self._since, self._left_open, self._user_saved = None, False, set()

    async def _snapshot(self, files: Sequence[Path]) -> str | None:
        try:
            return await self._store.snapshot(files)
        except ThermosError as error:
            if not self._warned:
                self._warned = True
                self._history.notice("warning", f"A rewind cannot restore these changes. {error}")
            return None
