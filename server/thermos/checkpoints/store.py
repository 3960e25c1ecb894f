"""The checkpoints of one workspace: snapshots, what changed between them, and restoring."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from attrs import frozen
from filelock import FileLock, Timeout

from thermos.checkpoints import partial, pruning, snapshots, stamps, worktree
from thermos.checkpoints.access import Access
from thermos.checkpoints.capture import TooLargeError, ask_for, capture, entries_in
from thermos.checkpoints.exclusions import Exclusions
from thermos.checkpoints.git.shadow import Shadow
from thermos.checkpoints.plan import Planner, RestorePlan
from thermos.checkpoints.snapshots import UNRECORDED, Edit, Snapshot, same
from thermos.checkpoints.span import open_spans, turn_changes, turn_ends
from thermos.checkpoints.survey import Survey
from thermos.store.entries import FileSpan
from thermos.util.errors import ThermosError
from thermos.util.files import Signature, signature, to_json
from thermos_protocol.chat import ChangedFile

_SLOW_REFUSAL_SECONDS = 1
_REFUSAL_STANDS_FOR = 30
"""Times as long as it took."""
_SIZE_CHECKS = 32
"""While the store fills up."""
_LOCK_SECONDS = 120

T = TypeVar("T")


@frozen
class Activity:
    """What each task is changing in the workspace, in a file that all sidecars share."""

    path: Path

    def note(self, task_id: str, edited: Iterable[str], *, ran_command: bool) -> None:
        with suppress(OSError), self.path.open("ab") as file:
            file.write(to_json([task_id, list(edited), ran_command]) + b"\n")

    def position(self) -> int:
        with suppress(OSError):
            return self.path.stat().st_size
        return 0

    def of_others(self, task_id: str, since: int) -> tuple[set[str], bool]:
        """The files that they have edited, and whether they have run a command."""
        edited, ran_command = set[str](), False
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(since)
            for line in file:
                with suppress(ValueError):
                    other, paths, is_command = json.loads(line)
                    if other != task_id:
                        edited.update(paths)
                        ran_command |= is_command
        return edited, ran_command


@frozen
class Restore:
    """A rewind's changes to files, ready to be made."""

    edits: tuple[Edit, ...]
    folders: Mapping[str, Access]
    span: tuple[str, str]
    """The snapshots before it and, once it is done, after it."""


@frozen
class _Refusal:
    error: TooLargeError
    exclusions: Exclusions
    top: Collection[str]
    """The top of the workspace's tree. If any of it goes, the bulk may have gone."""
    until: float


class Checkpoints:
    """Once begun, a snapshot or a restore runs to its end, even if its caller is cancelled."""

    def __init__(
        self, workspace: Path, folder: Path, environment: Callable[[], Mapping[str, str]]
    ) -> None:
        self._workspace = workspace.resolve()
        self._folder = folder.resolve()
        self._environment = environment
        # Its own thread, so that callers who wait their turn do not fill the loop's shared pool.
        self._writer = ThreadPoolExecutor(1, "checkpoints")
        self._refusal: _Refusal | None = None
        self._surveyed: tuple[Survey, Snapshot, Signature | None] | None = None
        """With the snapshot that followed it, and the index that this left."""
        self._unmeasured_bytes = pruning.MOST_STORE_BYTES
        self._is_large = False
        self.is_too_large = False
        """For a whole snapshot, when one was last tried."""
        self.activity = Activity(self._folder / "activity.jsonl")

    async def snapshot(
        self,
        task_id: str,
        also: Iterable[Path] = (),
        *,
        may_be_partial: bool = False,
        trusts_events: bool = False,
    ) -> str:
        """From now on the ignored or large files in `also` are recorded too.

        In a span that began earlier, ignored ones count as having been as they are now. A partial
        snapshot holds nothing else. The system's file events are quick, but miss a few writes.
        """
        paths = tuple(also)

        def snapshot(shadow: Shadow) -> str:
            names, exclusions = self._relative(paths), self._exclusions(shadow)
            snapshot_id = self._reused(shadow, names, exclusions, trusts_events)
            snapshot_id = snapshot_id or self._new(shadow, names, exclusions, may_be_partial)
            pruning.hold(shadow, task_id, snapshot_id)
            if self._unmeasured_bytes * _SIZE_CHECKS >= pruning.MOST_STORE_BYTES:
                self._unmeasured_bytes = 0
                pruning.trim(shadow)
            return snapshot_id

        return await self._write(snapshot)

    async def changes(self, spans: Sequence[FileSpan]) -> tuple[ChangedFile, ...]:
        """Like every list of spans here, they come oldest first."""
        return await self._read(lambda shadow: turn_changes(open_spans(shadow, spans)))

    async def versions(self, spans: Sequence[FileSpan], path: str) -> list[bytes | None]:
        """Before and after, or None where there is no file. A symlink's content is its target."""
        return await self._read(lambda shadow: turn_ends(shadow, open_spans(shadow, spans), path))

    async def plan(self, spans: Sequence[FileSpan], unsaved: Collection[str] = ()) -> RestorePlan:
        """How to undo what changed within the spans."""

        def plan(shadow: Shadow) -> RestorePlan:
            planner = Planner(shadow, opened := open_spans(shadow, spans))
            now = self._now(shadow, planner.paths, all(each.is_partial for each in opened))
            return planner.plan(now, unsaved)

        return await self._write(plan) if spans else RestorePlan()

    async def prepare(self, task_id: str, plan: RestorePlan, kept: Collection[str]) -> Restore:
        """Changes no file, so that the way back can be stored first."""

        def prepare(shadow: Shadow) -> Restore:
            edits = tuple(edit for edit in plan.edits if edit.path not in kept)
            before = self._verified(shadow, edits, plan.is_partial)
            span = (before.id, snapshots.save_edited(shadow, before, edits))
            pruning.hold(shadow, task_id, *span)
            return Restore(edits, plan.folders, span)

        return await self._write(prepare)

    async def restore(self, prepared: Restore) -> None:
        def restore(shadow: Shadow) -> None:
            _require_unchanged(worktree.changed(self._workspace, prepared.edits))
            worktree.apply(shadow, prepared.edits, prepared.folders)

        await self._write(restore)

    async def prune(self, transcripts: Callable[[], Mapping[str, Path]]) -> None:
        """Keeps only the snapshots of these tasks, which are looked up once the lock is held."""

        def prune(shadow: Shadow) -> None:
            pruning.keep_only(shadow, remaining := transcripts())
            if not remaining:
                shadow.asked_for.unlink(missing_ok=True)
                self.activity.path.unlink(missing_ok=True)

        if self._folder.is_dir():
            await self._write(prune)

    def _verified(self, shadow: Shadow, edits: Sequence[Edit], may_be_partial: bool) -> Snapshot:
        """A snapshot that holds all that the edits discard."""
        old = {edit.path: edit.old for edit in edits if UNRECORDED not in (edit.old, edit.new)}
        now = self._now(shadow, old, may_be_partial)
        current = snapshots.versions(shadow, now, old)
        _require_unchanged({path for path in old if not same(current.get(path), old[path])})
        _require_unchanged(worktree.changed(self._workspace, edits))
        return now

    def _now(self, shadow: Shadow, also: Collection[str], may_be_partial: bool) -> Snapshot:
        exclusions = self._exclusions(shadow)
        if may_be_partial:
            named = partial.NamedFiles.read(self._workspace, exclusions, also)
            return snapshots.load(shadow, self._capture_partial(shadow, named))
        return snapshots.load(shadow, self._capture(shadow, also, exclusions))

    def _reused(
        self, shadow: Shadow, also: Collection[str], exclusions: Exclusions, trusts_events: bool
    ) -> str | None:
        """The latest snapshot, if nothing has changed since."""
        if not self._surveyed:
            return None
        (survey, taken, stored), index = self._surveyed, shadow.git_dir / "index"
        is_latest = taken.id == snapshots.latest_id(shadow) and signature(index) == stored
        if not (
            is_latest and survey.confirms(taken, exclusions, also, trusts_events=trusts_events)
        ):
            return None
        ask_for(shadow, also)
        return taken.id

    def _new(
        self, shadow: Shadow, also: Collection[str], exclusions: Exclusions, may_be_partial: bool
    ) -> str:
        if not may_be_partial:
            return self._capture_whole(shadow, also, exclusions)
        self._is_large = self._is_large or partial.is_worthwhile(shadow)
        if not (self._is_large or self.is_too_large):
            with suppress(TooLargeError):
                return self._capture_whole(shadow, also, exclusions)
        if (named := partial.NamedFiles.read(self._workspace, exclusions, also)).left_out:
            return self._capture_whole(shadow, also, exclusions)
        return self._capture_partial(shadow, named)

    def _capture_whole(self, shadow: Shadow, also: Collection[str], exclusions: Exclusions) -> str:
        latest, index = snapshots.latest(shadow) or Snapshot(), shadow.git_dir / "index"
        new = Survey.make(self._workspace, exclusions, latest, entries_in(index))
        taken = snapshots.load(shadow, self._capture(shadow, also, exclusions))
        self._surveyed = (new, taken, signature(index)) if new else None
        return taken.id

    def _exclusions(self, shadow: Shadow) -> Exclusions:
        return Exclusions.read(self._workspace, (self._folder, shadow.home))

    def _capture_partial(self, shadow: Shadow, named: partial.NamedFiles) -> str:
        self._surveyed = None  # The next whole snapshot must take the paths in.
        ask_for(shadow, named.paths)
        snapshot_id, added_bytes = named.capture(shadow)
        self._unmeasured_bytes += added_bytes
        return snapshot_id

    def _capture(self, shadow: Shadow, also: Collection[str], exclusions: Exclusions) -> str:
        began, last = time.monotonic(), self._refusal
        stands = last and last.exclusions == exclusions and began < last.until
        if last and stands and all(os.path.lexists(self._workspace / each) for each in last.top):
            raise last.error.with_traceback(None)
        self._refusal = None
        try:
            snapshot_id, added_bytes = capture(shadow, exclusions, also)
        except TooLargeError as error:
            self.is_too_large = True
            if (took := time.monotonic() - began) > _SLOW_REFUSAL_SECONDS:
                names = [f"{each.name}/" for each in self._workspace.iterdir()]
                top = stamps.take(self._workspace, [each for each in names if each != ".git/"])
                until = began + took * _REFUSAL_STANDS_FOR
                self._refusal = _Refusal(error, exclusions, top.paths, until)
            raise
        self.is_too_large = False
        self._unmeasured_bytes += added_bytes
        return snapshot_id

    def _relative(self, paths: Iterable[Path]) -> set[str]:
        real = (Path(os.path.realpath(self._workspace / path)) for path in paths)
        inside = (path for path in real if self._workspace in path.parents)
        return {path.relative_to(self._workspace).as_posix() for path in inside}

    async def _read(self, job: Callable[[Shadow], T]) -> T:
        return await asyncio.to_thread(self._run, job, self._environment())

    async def _write(self, job: Callable[[Shadow], T]) -> T:
        def locked(shadow: Shadow) -> T:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._folder / "lock", timeout=_LOCK_SECONDS):
                shadow.prepare()
                return job(shadow)

        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._writer, self._run, locked, self._environment())

    def _run(self, job: Callable[[Shadow], T], environment: Mapping[str, str]) -> T:
        try:
            return job(Shadow.find(self._workspace, self._folder, environment))
        except Timeout as error:
            raise ThermosError("Another Thermos is busy with these checkpoints.") from error
        except OSError as error:
            raise ThermosError(f"Cannot use this workspace's checkpoints: {error}.") from error


def _require_unchanged(changed: Collection[str]) -> None:
    if changed:
        raise ThermosError(
            f"{min(changed)} has changed since the restore was planned. "
            "Nothing was restored: try again."
        )
