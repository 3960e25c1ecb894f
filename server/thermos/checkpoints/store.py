"""The checkpoints of one workspace: snapshots, what changed between them, and restoring."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

from attrs import frozen
from filelock import FileLock, Timeout

from thermos.checkpoints import snapshots, worktree
from thermos.checkpoints.capture import TooLargeError, capture
from thermos.checkpoints.exclusions import Exclusions
from thermos.checkpoints.shadow import Shadow
from thermos.checkpoints.snapshots import Edit
from thermos.errors import ThermosError

_LOCK_SECONDS = 120

T = TypeVar("T")


@frozen
class FileChange:
    path: str
    """Relative to the workspace, with forward slashes."""
    status: Literal["added", "changed", "removed"]


@frozen
class RestorePlan:
    edits: tuple[Edit, ...]
    conflicts: tuple[str, ...]
    """The paths with changes from outside the spans, which a restore would discard."""
    blocked: tuple[str, ...]
    """Not among the paths: restoring these would destroy something that is not to be undone."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(edit.path for edit in self.edits)


@frozen
class Restore:
    edits: tuple[Edit, ...]
    span: tuple[str, str]
    """The snapshots before it and, once it is done, after it."""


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
        self._refused: tuple[Exclusions, TooLargeError] | None = None

    async def snapshot(self, also: Iterable[Path] = ()) -> str:
        """From now on the ignored files in `also` are recorded too.

        In a span that began earlier, they count as having been as they are now.
        """
        paths = tuple(also)
        return await self._write(lambda shadow: self._capture(shadow, self._relative(paths)))

    async def changes(self, before: str, after: str) -> tuple[FileChange, ...]:
        return await self._read(
            lambda shadow: tuple(map(_change, snapshots.edits(shadow, before, after)))
        )

    async def content(self, snapshot: str, path: str) -> bytes | None:
        """None where no file is recorded. A symlink's content is its target."""
        return await self._read(lambda shadow: snapshots.content(shadow, snapshot, path))

    async def plan(self, spans: Sequence[tuple[str, str]]) -> RestorePlan:
        """How to undo what changed within the spans, which come oldest first."""
        return await self._write(lambda shadow: self._plan(shadow, spans))

    async def prepare(self, plan: RestorePlan, *, skip_conflicts: bool) -> Restore:
        """Changes no file, so that the way back can be stored first."""
        return await self._write(lambda shadow: self._prepare(shadow, plan, skip_conflicts))

    async def restore(self, prepared: Restore) -> None:
        def restore(shadow: Shadow) -> None:
            _require_unchanged(worktree.changed(self._workspace, prepared.edits))
            worktree.apply(shadow, prepared.edits)

        await self._write(restore)

    def _plan(self, shadow: Shadow, spans: Sequence[tuple[str, str]]) -> RestorePlan:
        first: dict[str, Edit] = {}
        last: dict[str, Edit] = {}
        interrupted = set()
        for start, end in spans:
            for edit in snapshots.edits(shadow, start, end):
                if edit.path in last and last[edit.path].new != edit.old:
                    interrupted.add(edit.path)
                first.setdefault(edit.path, edit)
                last[edit.path] = edit
        now = snapshots.load(shadow, self._capture(shadow, first))
        current = snapshots.versions(shadow, now.id, first)
        blocked = {path for path in first if path not in current and path in now.left_out}
        edits = [
            Edit(path, current.get(path), first[path].old)
            for path in sorted(first)
            if path not in blocked and current.get(path) != first[path].old
        ]
        blocked |= worktree.obstructed(self._workspace, edits)
        edits = [edit for edit in edits if edit.path not in blocked]
        conflicts = (
            edit.path
            for edit in edits
            if edit.path in interrupted or edit.old != last[edit.path].new
        )
        return RestorePlan(tuple(edits), tuple(conflicts), tuple(sorted(blocked)))

    def _prepare(self, shadow: Shadow, plan: RestorePlan, skip_conflicts: bool) -> Restore:
        before = self._capture(shadow, plan.paths)
        current = snapshots.versions(shadow, before, plan.paths)
        _require_unchanged({edit.path for edit in plan.edits if current.get(edit.path) != edit.old})
        _require_unchanged(worktree.changed(self._workspace, plan.edits))
        edits = list(plan.edits)
        if skipped := set(plan.conflicts if skip_conflicts else ()):
            edits = [edit for edit in edits if edit.path not in skipped]
            # A file that is skipped stays, and may be in the way of another.
            skipped = worktree.obstructed(self._workspace, edits)
            edits = [edit for edit in edits if edit.path not in skipped]
        return Restore(tuple(edits), (before, snapshots.save_edited(shadow, before, edits)))

    def _capture(self, shadow: Shadow, also: Collection[str]) -> str:
        exclusions = Exclusions.read(self._workspace, (self._folder, shadow.home))
        # Finding out is slow, so the refusal stands until the ignore rules change.
        if self._refused and self._refused[0] == exclusions:
            raise self._refused[1].with_traceback(None)
        try:
            return capture(shadow, exclusions, also)
        except TooLargeError as error:
            self._refused = (exclusions, error)
            raise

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


def _change(edit: Edit) -> FileChange:
    if edit.old is None:
        return FileChange(edit.path, "added")
    return FileChange(edit.path, "changed" if edit.new else "removed")
