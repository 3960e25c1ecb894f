"""Tells from the system's events that nothing in a workspace has changed. Only Linux can."""

import os
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from thermos.checkpoints.snapshots import Snapshot
from thermos.checkpoints.stamps import folders_of
from thermos.tools.core.walk import DEPENDENCY_FOLDERS
from thermos.util.files import signature


@frozen
class Watch:
    """Covers every folder that a snapshot looks into."""

    _workspace: Path
    _folders: Mapping[str, tuple[int, int]]
    _noted: frozenset[str]
    _began: int

    @classmethod
    def begin(cls, workspace: Path, earlier: Snapshot) -> "Watch | None":
        """`earlier` says which folders to stay out of. None if one cannot be watched."""
        if sys.platform != "linux" or not earlier.id:
            return None
        from thermos.util.inotify import folder_stamps

        folder_stamps.refresh(str(workspace))
        began, noted, folders = time.time_ns(), _noted(earlier), {}
        with suppress(OSError):
            for folder in _folders(workspace, earlier.left_out, noted):
                folders[folder] = folder_stamps[folder]
                if folder not in folder_stamps:
                    return None
            return cls(workspace, folders, noted, began)
        return None

    def holds(self, taken: Snapshot, also: Collection[str]) -> bool:
        from thermos.util.inotify import folder_stamps

        folder_stamps.refresh(str(self._workspace))
        # A write through a memory map, or through a hard link elsewhere, gives no event.
        linked = (path for path, each in taken.access.unusual.items() if each.inode)
        named = filter(None, (signature(self._workspace / path) for path in (*also, *linked)))
        return (
            folder_stamps.kept(self._folders)
            and _noted(taken) <= self._noted
            and all(each.changed < self._began for each in named)
        )


def _noted(snapshot: Snapshot) -> frozenset[str]:
    """The left-out folders that hold stamped or recorded files."""
    stamped = (path for path in snapshot.stamps.paths if path[-1] == "/")
    return frozenset(stamped).union(*map(folders_of, snapshot.taken_in))


def _folders(workspace: Path, left_out: Collection[str], noted: Collection[str]) -> Iterator[str]:
    """Gives each before it looks inside, so that a watch misses nothing that is made there."""
    waiting = [""]
    for name in waiting:
        folder = f"{workspace}/{name}".removesuffix("/")
        if name and folder.rpartition("/")[2] in DEPENDENCY_FOLDERS:
            raise OSError("The next snapshot leaves this out, and it would use up the watches.")
        yield folder
        with os.scandir(folder) as entries:
            inside = [f"{name}{x.name}/" for x in entries if x.is_dir(follow_symlinks=False)]
        waiting += (each for each in inside if each != ".git/" and each not in left_out)
    yield from filter(os.path.isdir, (f"{workspace}/{name[:-1]}" for name in sorted(noted)))
