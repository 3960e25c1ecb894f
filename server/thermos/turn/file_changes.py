"""Records which changes to the workspace were the agent's, as spans between two snapshots."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

from attrs import Factory, define, frozen

from thermos.agent.history import History
from thermos.checkpoints.targets import read_targets
from thermos.core.secret_files import is_secret
from thermos.runtime.choices import Choices
from thermos.runtime.workspace import Workspace
from thermos.store import entries
from thermos.store.claims import Claims
from thermos.store.entries import Entry, FileSpan
from thermos.tools.core.base import Action
from thermos.tools.core.guard import Call, Guard
from thermos.tools.core.paths import show
from thermos.tools.shell.jobs import Jobs
from thermos.util.errors import ThermosError
from thermos_protocol.chat import ChangedFile

MISSED = FileSpan("", "")
"""Stands for changes of which there is no snapshot."""


def spans_in(stretch: Iterable[Entry]) -> list[FileSpan]:
    events = (entry.event for entry in stretch)
    return [each for each in events if isinstance(each, FileSpan) and each.after]


def from_first_request(stretch: Iterable[Entry]) -> list[Entry]:
    """What comes before a turn's message or first request was left by a rewind or a crash."""
    opening = (entries.UserSaid, entries.Accepted)
    return list(dropwhile(lambda entry: not isinstance(entry.event, opening), stretch))


def _edited(stretch: Iterable[Entry]) -> list[str]:
    events = (entry.event for entry in stretch)
    edits = (e.item.edit for e in events if isinstance(e, entries.ToolAnswered))
    return list(
        dict.fromkeys(name for edit in edits if edit for name in edit.paths or (edit.path,))
    )


def unrecorded_edits(stretch: Iterable[Entry]) -> list[str]:
    """The edited files that no snapshot holds, on purpose."""
    return [name for name in _edited(stretch) if Path(name).is_absolute() or is_secret(name)]


@define
class _OpenSpan:
    since: str
    claims: tuple[Claims, ...] = ()
    named: tuple[Path, ...] = ()
    """The files to record even if they are ignored or large."""
    position: int = 0
    """In the workspace's activity."""
    unattended: bool = False
    """No tool call accounts for what changes in it, as after a crash."""
    only_edits: bool = False
    """Nothing of the agent's can change any file in it but the named ones."""
    user_saved: set[str] = Factory(set)


class _Work(NamedTuple):
    """A step's latest call."""

    claims: Claims
    files: Sequence[Path]
    """To record for it."""
    is_edit: bool


class FileChanges:
    """A span is open only while tools run, so that few changes of others fall into it."""

    def __init__(self, workspace: Workspace, task_id: str, history: History, jobs: Jobs) -> None:
        self._workspace, self._root, self._store = workspace, workspace.path, workspace.checkpoints
        self._task_id, self._history, self._jobs = task_id, history, jobs
        self._busy = asyncio.Lock()
        self._at_work: dict[object, _Work] = {}
        self._is_failing = False
        events = (entry.event for entry in reversed(history.transcript.branch))
        last = next((event for event in events if isinstance(event, FileSpan)), MISSED)
        self._span = _OpenSpan(last.before, unattended=True) if last.after is None else None

    def user_saved(self, path: Path) -> None:
        if self._span and path.is_relative_to(self._root):
            self._span.user_saved.add(show(path, self._root))

    async def before_change(
        self,
        step: object,
        files: Sequence[Path],
        command: str | None = None,
        removes: Sequence[Path] = (),
    ) -> None:
        """`files` are those that an edit names. Each call begins a span of its own."""
        if not self._workspace.config.last_settings().checkpoints:
            await self.pause()
            self._history.add(MISSED)
            return
        edited = tuple(show(path, self._root) for path in files)
        claims = Claims(writes=edited, removes=tuple(show(path, self._root) for path in removes))
        if command:
            claims, files = await asyncio.to_thread(read_targets, command, self._root)
        async with self._busy:
            self._at_work[step] = _Work(claims, files, is_edit=bool(edited))
            named = tuple(path for each in self._at_work.values() for path in each.files)
            only_edits = all(each.is_edit for each in self._at_work.values()) and not (
                self._jobs.running or self._workspace.hooks(self._task_id)
            )
            position = self._store.activity.position()
            # A rewind takes these back unasked, though they may cover files that are not named.
            trusts_events = only_edits or not (claims.removes or claims.copies)
            if now := await self._cut(named, only_edits=only_edits, trusts_events=trusts_events):
                running = tuple(each.claims for each in self._at_work.values())
                self._begin(_OpenSpan(now, running, named, position, only_edits=only_edits))
                self._store.activity.note(self._task_id, edited, ran_command=not edited)

    async def end_step(self, step: object) -> None:
        """The step changes nothing for now, but a subagent or a background command still may."""
        self._at_work.pop(step, None)
        async with self._busy:
            if self._span and not (self._span.unattended or self._at_work):
                has_jobs = bool(self._jobs.running)  # One may end while the snapshot is taken.
                if (now := await self._cut(only_edits=not has_jobs)) and has_jobs:
                    self._begin(_OpenSpan(now, unattended=True))

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        """For hooks that follow the work, such as a formatter. A turn that only read takes none."""
        branch = reversed(self._history.transcript.branch)
        turn = list(takewhile(lambda entry: entry.event.kind != "end", branch))
        step = object()
        try:
            if any(isinstance(entry.event, FileSpan) for entry in turn):
                await self.before_change(step, [self._root / x for x in _edited(turn)])
            yield
        finally:
            await self.end_step(step)

    async def pause(self) -> None:
        async with self._busy:
            if self._span:
                await self._cut()

    async def of_turn(self, stretch: Sequence[Entry]) -> tuple[ChangedFile, ...]:
        if not (spans := spans_in(from_first_request(stretch))):
            return tuple(ChangedFile(name, "changed") for name in _edited(stretch))
        unrecorded = (ChangedFile(name, "changed") for name in unrecorded_edits(stretch))
        return (*await self._store.changes(spans), *unrecorded)

    def _begin(self, span: _OpenSpan) -> None:
        self._history.add(FileSpan(span.since))
        self._span = span

    async def _cut(
        self, named: tuple[Path, ...] = (), *, only_edits: bool = True, trusts_events: bool = True
    ) -> str | None:
        """Takes a snapshot, which ends the open span. The arguments describe the next span."""
        span = self._span
        if span:
            named, only_edits = named + span.named, only_edits and span.only_edits
            trusts_events = trusts_events and span.only_edits
        now = end = await self._snapshot(named, only_edits, trusts_events)
        if not now and span and span.only_edits and self._store.is_too_large:
            end = await self._snapshot(span.named, only_edits=True, trusts_events=False)
        self._span = None
        if span and end:
            edited, ran_command = self._store.activity.of_others(self._task_id, span.position)
            others = span.user_saved if span.unattended else span.user_saved | edited
            uncertain = span.unattended or ran_command
            self._history.add(
                FileSpan(span.since, end, tuple(sorted(others)), uncertain, span.claims)
            )
        if not now:
            self._history.add(MISSED)
        return now

    async def _snapshot(
        self, files: Sequence[Path], only_edits: bool, trusts_events: bool
    ) -> str | None:
        try:
            snapshot = await self._store.snapshot(
                self._task_id, files, may_be_partial=only_edits, trusts_events=trusts_events
            )
        except ThermosError as error:
            if not self._is_failing:
                self._history.notice("warning", f"A rewind cannot restore these changes. {error}")
            self._is_failing = True
            return None
        if self._is_failing and not self._store.is_too_large:
            self._history.notice("info", "Checkpoints work again.")
            self._is_failing = False
        return snapshot


@frozen(eq=False)
class CheckpointGuard(Guard):
    """Takes a snapshot before each of one conversation's changes."""

    _changes: FileChanges
    _choices: Choices

    async def before(self, call: Call, action: Action) -> None:
        if action.changes_things:
            await self._changes.before_change(self, action.paths, action.command, action.removes)
            await self._choices.settled()  # A switch to Plan binds from when it was asked for.

    async def idle(self) -> None:
        await self._changes.end_step(self)
