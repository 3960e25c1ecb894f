"""Takes a snapshot of a few named files. A large workspace is too slow to list around each edit."""

import os
from collections.abc import Collection
from itertools import islice
from pathlib import Path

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
_MOST_PATHS = 100


def is_worthwhile(shadow: Shadow) -> bool:
    if holds_home(shadow.workspace):
        return False
    if files := entries_in(shadow.git_dir / "index"):
        return files >= LARGE_FROM_FILES
    entries = walk(shadow.workspace, lambda path, _: path.name in DEPENDENCY_FOLDERS)
    return any(islice(entries, LARGE_FROM_FILES - 1, None))


def capture(
    shadow: Shadow, exclusions: Exclusions, paths: Collection[str]
) -> tuple[str, int] | None:
    """The snapshot and the most bytes that it added. The caller holds the lock.

    None unless each is missing or an ordinary file, since only a whole snapshot notes the others.
    """
    workspace = shadow.workspace
    if len(paths) > _MOST_PATHS or not all(exclusions.admits(workspace, each) for each in paths):
        return None
    try:
        found = _existing(workspace, paths)
    except OSError:
        return None
    files = {path: status for path, status in found.items() if path in paths}
    if not all(is_recordable(f"{workspace}/{x}", files[x], may_be_large=True) for x in files):
        return None
    modes = {path: access.read(f"{workspace}/{path}", status) for path, status in found.items()}
    shadow = shadow.with_index(shadow.new_draft())
    if files:
        shadow.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=join(files))
    now = Snapshot(access=AccessList().updated(modes), only=frozenset(paths))
    snapshot_id, size = snapshots.save(shadow, now)
    return snapshot_id, size + sum(status.st_size for status in files.values())


def _existing(workspace: Path, paths: Collection[str]) -> dict[str, os.stat_result]:
    """With their folders. Raises OSError if a whole snapshot would know one by another name."""
    found = {}
    for name in sorted({*paths, *(folder for path in paths for folder in folders_of(path))}):
        if os.path.lexists(full := workspace / name):
            is_spelt_so = full.name in os.listdir(full.parent)  # noqa: PTH208 (speed)
            if not is_spelt_so or real_path(full) != full:
                raise FileNotFoundError(name)
            found[name] = full.lstat()
    return found
