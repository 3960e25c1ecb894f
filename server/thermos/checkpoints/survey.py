"""Tells that a workspace is as its latest snapshot found it, without starting Git."""

import os
import stat
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from thermos.checkpoints import access, stamps
from thermos.checkpoints.exclusions import Exclusions
from thermos.checkpoints.snapshots import Snapshot
from thermos.checkpoints.watch import Watch

_MOST_ENTRIES = 1_000
"""Beyond that, Git is quicker than a listing."""
_RECENT_NS = 3 * 10**9
"""A file can change twice and keep its times: some file systems count in steps of two seconds."""
_MOST_RECENT_BYTES = 4 * 2**20


class _Status(NamedTuple):
    mode: int
    size: int
    modified: int
    changed: int
    inode: int


class _TooManyError(OSError):
    pass


@frozen
class Survey:
    """Made just before a snapshot, so that it also shows what changed while that was taken."""

    _exclusions: Exclusions
    _earlier: Snapshot
    """It says which folders to stay out of."""
    _watch: Watch | None
    _listing: "_Listing | None"

    @classmethod
    def make(
        cls, workspace: Path, exclusions: Exclusions, earlier: Snapshot, files: int
    ) -> "Survey | None":
        """None if the workspace can be neither watched nor listed quickly."""
        watch = Watch.begin(workspace, earlier)
        listing = _Listing.make(workspace, exclusions, earlier) if files < _MOST_ENTRIES else None
        return cls(exclusions, earlier, watch, listing) if watch or listing else None

    def confirms(
        self, taken: Snapshot, exclusions: Exclusions, also: Collection[str], *, trusts_events: bool
    ) -> bool:
        """Whether `taken`, which followed the survey, still holds and has the paths in `also`."""
        earlier, evidence = self._earlier, (trusts_events and self._watch) or self._listing
        return (
            exclusions == self._exclusions
            and (taken.left_out, taken.taken_in) == (earlier.left_out, earlier.taken_in)
            and not any(map(taken.leaves_out, also))
            and evidence is not None
            and evidence.holds(taken, also)
        )


@frozen
class _Listing:
    _workspace: Path
    _exclusions: Exclusions
    _statuses: Mapping[str, _Status | None]
    _recent: Mapping[str, object]

    @classmethod
    def make(cls, workspace: Path, exclusions: Exclusions, earlier: Snapshot) -> "_Listing | None":
        since = time.time_ns() - _RECENT_NS
        try:
            statuses = dict(_statuses(workspace, earlier))
            recent = {
                path: status.size
                for path, status in statuses.items()
                if status and max(status.modified, status.changed) > since
                if path not in earlier.left_out or path.endswith(".gitignore")
            }
            if sum(recent.values()) > _MOST_RECENT_BYTES:
                return None
            contents = {path: _content(workspace / path) for path in recent}
        except OSError:
            return None
        return cls(workspace, exclusions, statuses, contents)

    def holds(self, taken: Snapshot, also: Collection[str]) -> bool:
        workspace, stamped = self._workspace, self._exclusions.to_stamp(taken.left_out)
        try:
            return (
                # Where case does not count, a left-out file has other names too.
                all(x in self._statuses or not os.path.lexists(workspace / x) for x in also)
                and dict(_statuses(workspace, taken)) == self._statuses
                and all(_content(workspace / path) == old for path, old in self._recent.items())
                and stamps.take(workspace, stamped) == taken.stamps
            )
        except OSError:
            return False


def _statuses(workspace: Path, earlier: Snapshot) -> Iterator[tuple[str, _Status | None]]:
    """Of all that is not inside a left-out folder, and of what was taken in from there."""
    root, waiting = f"{workspace}/", list(earlier.taken_in)
    waiting += (name for name in os.listdir(root) if name != ".git")  # noqa: PTH208 (speed)
    for path in waiting:
        if len(waiting) > _MOST_ENTRIES:
            raise _TooManyError
        try:
            found = os.lstat(root + path)
        except (FileNotFoundError, NotADirectoryError):
            yield path, None
            continue
        times = (found.st_mtime_ns, found.st_ctime_ns)
        yield path, _Status(found.st_mode, found.st_size, *times, found.st_ino)
        if stat.S_ISDIR(found.st_mode) and f"{path}/" not in earlier.left_out:
            waiting += [f"{path}/{name}" for name in os.listdir(root + path)]  # noqa: PTH208


def _content(path: Path) -> object:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return path.readlink()
    return access.read(str(path), status), stat.S_ISREG(status.st_mode) and path.read_bytes()
