"""Takes a snapshot of a few named files. A large workspace is too slow to list around each edit."""

import os
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache
from itertools import islice
from pathlib import Path

from attrs import frozen

from thermos.checkpoints import access, snapshots
from thermos.checkpoints.access import AccessList
from thermos.checkpoints.capture import entries_in, holds_home, is_recordable
from thermos.checkpoints.exclusions import Exclusions
from thermos.checkpoints.git.shadow import Shadow, join
from thermos.checkpoints.snapshots import Snapshot
from thermos.checkpoints.stamps import folders_of
from thermos.inputs.links import real_path
from thermos.tools.core.walk import DEPENDENCY_FOLDERS, walk

LARGE_FROM_FILES = 10_000


def is_worthwhile(shadow: Shadow) -> bool:
    if holds_home(shadow.workspace):
        return False
    if files := entries_in(shadow.git_dir / "index"):
        return files >= LARGE_FROM_FILES
    entries = walk(shadow.workspace, lambda path, _: path.name in DEPENDENCY_FOLDERS)
    return any(islice(entries, LARGE_FROM_FILES - 1, None))


@frozen
class NamedFiles:
    """What is at some paths now."""

    paths: frozenset[str]
    _found: Mapping[str, os.stat_result]
    """With their folders."""
    left_out: frozenset[str]
    """Those that are neither missing nor ordinary files. Only a whole snapshot can say more."""

    @classmethod
    def read(cls, workspace: Path, exclusions: Exclusions, paths: Collection[str]) -> "NamedFiles":
        found, left_out = dict[str, os.stat_result](), set[str]()
        listing = cache(lambda folder: frozenset(os.listdir(folder)))  # noqa: PTH208 (speed)

        def add(path: str) -> bool:
            # A whole snapshot would know it by another name: on macOS, Git composes accents.
            if not unicodedata.is_normalized("NFC", path):
                return False
            for name in (*folders_of(path), path):
                if name not in found and os.path.lexists(full := workspace / name):
                    if full.name not in listing(full.parent) or real_path(full) != full:
                        return False
                    found[name] = full.lstat()
            status = found.get(path)
            return not status or is_recordable(f"{workspace}/{path}", status, may_be_large=True)

        for path in paths:
            try:
                if not (exclusions.admits(workspace, path) and add(path)):
                    left_out.add(path)
            except OSError:
                left_out.add(path)
        kept = {name: status for name, status in found.items() if name not in left_out}
        return cls(frozenset(paths), kept, frozenset(left_out))

    def capture(self, shadow: Shadow) -> tuple[str, int]:
        """The snapshot and the most bytes that it added. The caller holds the lock."""
        found, files = self._found, self.paths & self._found.keys()
        modes = {path: access.read(f"{shadow.workspace}/{path}", found[path]) for path in found}
        shadow = shadow.with_index(shadow.new_draft())
        if files:
            shadow.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=join(files))
        now = Snapshot(left_out=self.left_out, access=AccessList().updated(modes), only=self.paths)
        snapshot_id, size = snapshots.save(shadow, now)
        return snapshot_id, size + sum(found[path].st_size for path in files)
