"""Records which changes to the workspace were the agent's, as spans between two snapshots."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

from thermos.checkpoints.open_span import OpenSpan
from thermos.errors import ThermosError
from thermos.secret_files import is_secret
from thermos.store import entries
from thermos.store.entries import Entry, FileSpan
from thermos.task.context import TaskContext
from thermos.task.history import History
from thermos.tools.paths import show
from thermos_protocol.chat import ChangedFile


def spans_in(stretch: Iterable[Entry]) -> list[tuple[str, str]]:
    events = (entry.event for entry in stretch)
    return [(e.before, e.after) for e in events if isinstance(e, FileSpan) and e.after]


def spans_of_turn(stretch: Iterable[Entry]) -> list[tuple[str, str]]:
    """What comes before the turn's first request was left by a rewind or a crash."""
    return spans_in(dropwhile(lambda e: not isinstance(e.event, entries.Accepted), stretch))


def _edited(stretch: Iterable[Entry]) -> list[str]:
    events = (entry.event for entry in stretch)
    edits = (e.item.edit for e in events if isinstance(e, entries.ToolAnswered))
    return list(dict.fromkeys(edit.path for edit in edits if edit))


def unrecorded_edits(stretch: Iterable[Entry]) -> list[str]:
    """The edited files that no snapshot holds, on purpose."""
    return [name for name in _edited(stretch) if Path(name).is_absolute() or is_secret(name)]


class FileChanges:
    """A span is open only while tools run, so that few changes of others fall into it."""

    def __init__(self, context: TaskContext, history: History) -> None:
        self._context = context
        self._history = history
        self._store = context.workspace.checkpoints
        self._open_spans = context.workspace.open_spans
        self._busy = asyncio.Lock()
        self._covered: set[Path] = set()
        self._at_work: set[object] = set()
        self._warmed = self._warned = False
        events = (entry.event for entry in reversed(history.transcript.branch))
        last = next((event for event in events if isinstance(event, FileSpan)), None)
        self._span = OpenSpan(last.before, unattended=True) if last and not last.after else None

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
        if self._span and path.is_relative_to(root):
            self._span.by_others.add(show(path, root))

    async def before_change(self, step: object, files: Sequence[Path]) -> None:
        """`files` are those that an edit names, which are covered even if they are ignored."""
        self._at_work.add(step)
        async with self._busy:
            is_attended = self._span and not self._span.unattended
            if self._enabled and not (is_attended and self._covered.issuperset(files)):
                now = await self._snapshot(files)
                self._covered.update(files)
                if not is_attended:
                    self._end_span(now)
                    self._begin_span(now)
            if span := self._span:
                span.edited.update(show(path, self._context.workspace.path) for path in files)
                span.ran_command |= not files
                self._note_overlaps(span)

    def step_ended(self, step: object) -> None:
        """The closing snapshot is taken while the model thinks."""
        if step in self._at_work:
            self._context.services.background.start(self.rest(step))

    async def rest(self, step: object) -> None:
        """The step changes nothing for now, but a subagent or a background command still may."""
        self._at_work.discard(step)
        async with self._busy:
            if self._span and not (self._span.unattended or self._at_work):
                now = await self._snapshot(())
                self._end_span(now)
                if self._context.jobs.any_running:
                    self._begin_span(now, unattended=True)

    async def pause(self) -> None:
        async with self._busy:
            if self._span:
                self._end_span(await self._snapshot(()))

    async def of_turn(self, stretch: Sequence[Entry]) -> tuple[ChangedFile, ...]:
        if not (spans := spans_of_turn(stretch)):
            return tuple(ChangedFile(name, "changed") for name in _edited(stretch))
        overall = await self._store.changes(spans[0][0], spans[-1][1])
        if len(spans) > 1:
            own = {each.path for span in spans for each in await self._store.changes(*span)}
            overall = tuple(each for each in overall if each.path in own)
        return (
            *(ChangedFile(each.path, each.status) for each in overall),
            *(ChangedFile(name, "changed") for name in unrecorded_edits(stretch)),
        )

    def _begin_span(self, now: str | None, *, unattended: bool = False) -> None:
        if now:
            self._history.add(FileSpan(now))
            self._span = OpenSpan(now, unattended, ran_command=unattended)
            self._open_spans.add(self._span)

    def _note_overlaps(self, span: OpenSpan) -> None:
        for other in self._open_spans - {span}:
            span.overlaps(other)

    def _end_span(self, now: str | None) -> None:
        span, self._span = self._span, None
        if span:
            self._open_spans.discard(span)
            if now:
                by_others = tuple(sorted(span.by_others))
                self._history.add(FileSpan(span.since, now, by_others, span.uncertain))

    async def _snapshot(self, files: Sequence[Path]) -> str | None:
        try:
            return await self._store.snapshot(files)
        except ThermosError as error:
            if not self._warned:
                self._warned = True
                self._history.notice("warning", f"A rewind cannot restore these changes. {error}")
            return None
