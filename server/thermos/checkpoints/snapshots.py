"""Stored snapshots and their differences.

A snapshot is a commit. Its tree holds the files, and its message says what was left out, so that
a file that was not recorded is never mistaken for one that did not exist.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from attrs import astuple, frozen

from thermos.atomic import write_atomically
from thermos.checkpoints.shadow import GitError, Shadow, join, split
from thermos.errors import ThermosError

FILE, EXECUTABLE, LINK = "100644", "100755", "120000"
_ID = re.compile(r"[0-9a-f]{40}")
_MOST_PATH_ARGUMENTS = 32


@frozen
class Version:
    """One state of a file. Where a version is optional, None means that there is no file."""

    mode: str
    blob: str


@frozen
class Edit:
    path: str
    old: Version | None
    new: Version | None


@frozen
class Snapshot:
    id: str
    left_out: frozenset[str]
    """Files, and folders with a trailing slash, that were there but are not recorded."""
    taken_in: Mapping[str, Version | None]
    """Ignored files that are recorded on request, each as it was when first asked for."""

    def leaves_out(self, path: str) -> bool:
        """For a path that is not in the tree: whether a file may have been there anyway."""
        return path in self.left_out or (
            path not in self.taken_in and not self.left_out.isdisjoint(folders_of(path))
        )


def folders_of(path: str) -> Iterator[str]:
    """Outermost first, each with a trailing slash."""
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def save(shadow: Shadow, left_out: Collection[str], taken_in: Mapping[str, Version | None]) -> str:
    """Stores the index as the latest snapshot."""
    versions = {path: version and astuple(version) for path, version in taken_in.items()}
    message = json.dumps({"leftOut": sorted(left_out), "takenIn": versions}, sort_keys=True)
    commit = shadow.line("commit-tree", shadow.line("write-tree"), stdin=message.encode())
    # Written without Git, whose lock files would outlast a kill.
    if not (ref := shadow.git_dir / "refs" / "snapshots" / commit).exists():
        write_atomically(ref, f"{commit}\n".encode())
    if _latest_id(shadow) != commit:
        write_atomically(shadow.git_dir / "HEAD", f"{commit}\n".encode())
    return commit


def save_edited(shadow: Shadow, snapshot_id: str, changes: Collection[Edit]) -> str:
    """Stores a snapshot as it would be after these edits."""
    base, draft = load(shadow, snapshot_id), shadow.new_draft()
    records = [f"0 {'0' * 40}\t{each.path}" for each in changes if each.new is None]
    records += [f"{each.new.mode} {each.new.blob}\t{each.path}" for each in changes if each.new]
    shadow = shadow.with_index(draft)
    shadow.run("read-tree", base.id)
    shadow.run("update-index", "-z", "--index-info", stdin=join(records))
    return save(shadow, base.left_out, base.taken_in)


def load(shadow: Shadow, snapshot_id: str) -> Snapshot:
    missing = ThermosError(f"The checkpoint {snapshot_id} is not in {shadow.folder}.")
    if not _ID.fullmatch(snapshot_id):
        raise missing
    try:
        commit = shadow.run("cat-file", "commit", snapshot_id).stdout
    except GitError as error:
        raise missing from error
    data = json.loads(commit.partition(b"\n\n")[2])
    taken_in = {path: Version(*pair) if pair else None for path, pair in data["takenIn"].items()}
    return Snapshot(snapshot_id, frozenset(data["leftOut"]), taken_in)


_load_once = lru_cache(maxsize=8)(load)
"""A commit never changes, and reading one takes a process."""


def latest(shadow: Shadow) -> Snapshot | None:
    snapshot_id = _latest_id(shadow)
    return _load_once(shadow, snapshot_id) if _ID.fullmatch(snapshot_id) else None


def versions(shadow: Shadow, tree: str, paths: Collection[str]) -> dict[str, Version]:
    """Those of the paths that the tree or snapshot holds."""
    if not paths:
        return {}
    wanted = set(paths)
    only = wanted if len(wanted) <= _MOST_PATH_ARGUMENTS else ()
    found = {}
    listing = shadow.run("--literal-pathspecs", "ls-tree", "-rz", tree, "--", *only)
    for record in split(listing.stdout):
        details, _, path = record.partition("\t")
        if path in wanted:
            mode, _, blob = details.split()
            found[path] = Version(mode, blob)
    return found


def edits(shadow: Shadow, before_id: str, after_id: str) -> list[Edit]:
    """Only files whose state is known at both ends, sorted by path."""
    before, after = load(shadow, before_id), load(shadow, after_id)
    records = split(shadow.run("diff-tree", "-r", "-z", before.id, after.id).stdout)
    ends = {}
    for details, path in zip(records[::2], records[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = details.removeprefix(":").split()
        ends[path] = (_version(old_mode, old_blob), _version(new_mode, new_blob))
    late = after.taken_in.keys() - before.taken_in.keys()
    unlisted = late - ends.keys()
    for path in unlisted - versions(shadow, after.id, unlisted).keys():
        ends[path] = (None, None)
    found = []
    for path, (old, new) in sorted(ends.items()):
        if old is None and before.leaves_out(path):
            if path not in late:
                continue
            old = after.taken_in[path]
        if old != new and not (new is None and after.leaves_out(path)):
            found.append(Edit(path, old, new))
    return found


def content(shadow: Shadow, snapshot_id: str, path: str) -> bytes | None:
    snapshot = load(shadow, snapshot_id)
    if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise ThermosError(f"{path} is not a path inside the workspace.")
    version = versions(shadow, snapshot.id, [path]).get(path)
    if version is None and snapshot.leaves_out(path) and path not in snapshot.taken_in:
        version = (latest(shadow) or snapshot).taken_in.get(path)
    return next(shadow.blobs([version.blob])) if version else None


def _latest_id(shadow: Shadow) -> str:
    return (shadow.git_dir / "HEAD").read_text().strip()


def _version(mode: str, blob: str) -> Version | None:
    return Version(mode, blob) if int(mode) else None
