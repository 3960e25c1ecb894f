"""Stored snapshots and their differences.

A snapshot is a commit. Its tree holds the files, and its message says what was left out, so that
a file that was not recorded is never mistaken for one that did not exist. Two snapshots are
compared only where both know the workspace.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial

from attrs import Factory, frozen

from thermos.checkpoints.access import Access, AccessList
from thermos.checkpoints.git.shadow import GitError, Shadow, join, split
from thermos.checkpoints.stamps import Stamps, folders_of, renamed, stamp
from thermos.util.atomic import write_atomically
from thermos.util.errors import ThermosError

_ID = re.compile(r"[0-9a-f]{40}")
_MOST_PATH_ARGUMENTS = 32


class MissingError(ThermosError):
    def __init__(self, shadow: Shadow) -> None:
        super().__init__(
            f"A checkpoint of these changes is not in {shadow.folder} any more. "
            "The oldest are dropped when that folder is full."
        )


@frozen
class Version:
    """One state of a file. Where a version is optional, None means that there is no file."""

    mode: str
    blob: str
    access: Access | None = None


UNRECORDED = Version("", "")
"""Something was there, but no snapshot holds it."""


def same(one: Version | None, other: Version | None) -> bool:
    """A new hard link is no change, and neither is access that one of them lacks."""
    if one and other and one.access and other.access and one.access[:-1] != other.access[:-1]:
        return False
    return (one and (one.mode, one.blob)) == (other and (other.mode, other.blob))


@frozen
class Edit:
    path: str
    old: Version | None
    new: Version | None
    source: str | None = None
    """It is made by moving this file or folder, which has an edit of its own."""


@frozen
class Snapshot:
    id: str = ""
    left_out: frozenset[str] = frozenset()
    """Files, and folders with a trailing slash, that were there but are not recorded."""
    taken_in: Mapping[str, Version | None] = Factory(dict)
    """Ignored files that are recorded on request, each as it was when first asked for."""
    stamps: Stamps = Factory(Stamps)
    access: AccessList = Factory(AccessList)
    only: frozenset[str] | None = None
    """Set for a partial snapshot, which says nothing of other paths."""

    def leaves_out(self, path: str) -> bool:
        """For a path that is not in the tree: whether a file may have been there anyway."""
        return path in self.left_out or (
            path not in self.taken_in and not self.left_out.isdisjoint(folders_of(path))
        )

    def version(self, path: str, mode: str, blob: str) -> Version | None:
        return Version(mode, blob, self.access.of(path, mode)) if int(mode) else None


def scope(before: Snapshot, after: Snapshot) -> frozenset[str] | None:
    """The paths that both know of. None stands for the whole workspace."""
    if before.only is None or after.only is None:
        return after.only if before.only is None else before.only
    return before.only & after.only


def save(shadow: Shadow, snapshot: Snapshot) -> tuple[str, int]:
    """Stores the index, as the latest unless it is partial. Gives the id and the message's size."""
    message = json.dumps(
        {
            "leftOut": sorted(snapshot.left_out),
            "takenIn": {path: v and (v.mode, v.blob) for path, v in snapshot.taken_in.items()},
            "stamps": snapshot.stamps.paths,
            "unlisted": sorted(snapshot.stamps.unlisted),
            "usualAccess": snapshot.access.usual,
            "access": snapshot.access.unusual,
            **({} if snapshot.only is None else {"only": sorted(snapshot.only)}),
        },
        sort_keys=True,
    )
    commit = shadow.line("commit-tree", shadow.line("write-tree"), stdin=message.encode())
    # Written without Git, whose lock files would outlast a kill.
    if not (ref := shadow.git_dir / "refs" / "snapshots" / commit).exists():
        write_atomically(ref, f"{commit}\n".encode())
    if snapshot.only is None and latest_id(shadow) != commit:
        write_atomically(shadow.git_dir / "HEAD", f"{commit}\n".encode())
    return commit, len(message)


def save_edited(shadow: Shadow, base: Snapshot, changes: Collection[Edit]) -> str:
    """Stores a snapshot as it would be after these edits."""
    written = {e.path: e.new for e in changes if e.new and e.new != UNRECORDED}
    records = [f"0 {'0' * 40}\t{each.path}" for each in changes if each.new is None]
    records += [f"{new.mode} {new.blob}\t{path}" for path, new in written.items()]
    shadow = shadow.with_index(shadow.new_draft())
    shadow.run("read-tree", base.id)
    shadow.run("update-index", "-z", "--index-info", stdin=join(records))
    moved = partial(renamed, moves={each.source: each.path for each in changes if each.source})
    stamps = {moved(path): each for path, each in base.stamps.paths.items()}
    left_out = set(map(moved, base.left_out)) - written.keys()
    for each in changes:
        if each.source and each.new == UNRECORDED and f"{each.path}/" not in stamps:
            stamps[each.path] = stamp(shadow.workspace, each.source) or ()
            left_out.add(each.path)
    access = {path: new.access and (new.mode, new.access) for path, new in written.items()}
    edited = Snapshot(
        left_out=frozenset(left_out),
        taken_in=base.taken_in,
        stamps=Stamps(stamps, frozenset(map(moved, base.stamps.unlisted))),
        access=base.access.updated({path: each for path, each in access.items() if each}),
        only=base.only,
    )
    return save(shadow, edited)[0]


def go_back(shadow: Shadow, snapshot_id: str | None) -> None:
    """Makes it the latest, so that the index holds nothing of later ones."""
    index = shadow.git_dir / "index"
    index.with_suffix(".lock").unlink(missing_ok=True)
    shadow.recent.unlink(missing_ok=True)
    try:
        # Unlike a new index, this one still knows which files need not be read again.
        shadow.run("read-tree", *(("--reset", "-i", snapshot_id) if snapshot_id else ("--empty",)))
    except GitError:
        index.unlink(missing_ok=True)
    write_atomically(shadow.git_dir / "HEAD", f"{snapshot_id or 'ref: refs/heads/main'}\n".encode())


@lru_cache(maxsize=8)
def load(shadow: Shadow, snapshot_id: str) -> Snapshot:
    """Cached, since a commit never changes and reading one takes a process."""
    if not _ID.fullmatch(snapshot_id):
        raise MissingError(shadow)
    try:
        return _parse(snapshot_id, shadow.run("cat-file", "commit", snapshot_id).stdout)
    except GitError as error:
        raise MissingError(shadow) from error


def load_all(shadow: Shadow, snapshot_ids: Collection[str]) -> Iterator[Snapshot]:
    ids = list(snapshot_ids)
    if not all(map(_ID.fullmatch, ids)):
        raise MissingError(shadow)
    try:
        yield from map(_parse, ids, shadow.blobs(ids))
    except ThermosError as error:
        raise MissingError(shadow) from error


def _parse(snapshot_id: str, commit: bytes) -> Snapshot:
    data = json.loads(commit.partition(b"\n\n")[2])
    left_out = frozenset(data["leftOut"])
    stamps = data.get("stamps", dict.fromkeys(left_out, ()))
    unlisted = data.get("unlisted", (name for name in left_out if name.endswith("/")))
    access = (data.get(key, {}).items() for key in ("usualAccess", "access"))
    return Snapshot(
        snapshot_id,
        left_out,
        {path: Version(*pair) if pair else None for path, pair in data["takenIn"].items()},
        Stamps({path: tuple(each) for path, each in stamps.items()}, frozenset(unlisted)),
        AccessList(*({key: Access(*each) for key, each in items} for items in access)),
        frozenset(data["only"]) if "only" in data else None,
    )


def latest(shadow: Shadow) -> Snapshot | None:
    snapshot_id = latest_id(shadow)
    return load(shadow, snapshot_id) if _ID.fullmatch(snapshot_id) else None


def latest_id(shadow: Shadow) -> str:
    return (shadow.git_dir / "HEAD").read_text().strip()


def versions(shadow: Shadow, snapshot: Snapshot, paths: Collection[str]) -> dict[str, Version]:
    """Those of the paths that the snapshot holds."""
    if not paths:
        return {}
    wanted = set(paths)
    only = wanted if len(wanted) <= _MOST_PATH_ARGUMENTS else ()
    return {
        path: Version(mode, blob, snapshot.access.of(path, mode))
        for path, mode, blob in files(shadow, snapshot, only)
        if path in wanted
    }


def files(
    shadow: Shadow, snapshot: Snapshot, only: Collection[str] = ()
) -> Iterator[tuple[str, str, str]]:
    """The path, mode and blob of each."""
    listing = shadow.run("--literal-pathspecs", "ls-tree", "-rz", snapshot.id, "--", *only)
    for record in split(listing.stdout):
        details, _, path = record.partition("\t")
        mode, _, blob = details.split()
        yield path, mode, blob


def edits(shadow: Shadow, pairs: Sequence[tuple[Snapshot, Snapshot]]) -> list[list[Edit]]:
    """For each pair, the files whose old state is known, sorted by path."""
    groups = defaultdict[frozenset[str], list[int]](list)
    for number, (before, after) in enumerate(pairs):
        # Unless it is given the paths, Git lists all that the partial one lacks.
        is_mixed = (before.only is None) != (after.only is None)
        groups[(is_mixed and scope(before, after)) or frozenset()].append(number)
    changes = dict[int, dict[str, str]]()
    for paths, numbers in groups.items():
        found = _changes(shadow, [pairs[each] for each in numbers], paths)
        changes.update(zip(numbers, found, strict=True))
    return [_edits(shadow, *pair, changes[number]) for number, pair in enumerate(pairs)]


def _changes(
    shadow: Shadow, pairs: Sequence[tuple[Snapshot, Snapshot]], paths: Collection[str]
) -> list[dict[str, str]]:
    """For each pair, Git's record of each file that differs."""
    asked = "".join(f"{after.id} {before.id}\n" for before, after in pairs).encode()
    command = ("--literal-pathspecs", "diff-tree", "-r", "-z", "--stdin", "--always", "--")
    only = paths if len(paths) <= _MOST_PATH_ARGUMENTS else ()
    try:
        output = shadow.run(*command, *only, stdin=asked).stdout
    except GitError as error:
        raise MissingError(shadow) from error
    changes, records = list[dict[str, str]](), iter(split(output))
    for record in records:
        if record.startswith(":"):
            changes[-1][next(records)] = record
        else:  # The id that opens the next pair.
            changes.append({})
    if len(changes) != len(pairs):
        raise MissingError(shadow)
    return changes


def _edits(
    shadow: Shadow, before: Snapshot, after: Snapshot, changes: Mapping[str, str]
) -> list[Edit]:
    ends = {}
    for path, details in changes.items():
        old_mode, new_mode, old, new, _ = details.removeprefix(":").split()
        ends[path] = (before.version(path, old_mode, old), after.version(path, new_mode, new))
    reassigned = _reassigned(shadow, before, after) - ends.keys()
    for path, each in versions(shadow, after, reassigned).items():
        ends[path] = (before.version(path, each.mode, each.blob), each)
    late = after.taken_in.keys() - before.taken_in.keys()
    unlisted = late - ends.keys()
    for path in unlisted - versions(shadow, after, unlisted).keys():
        ends[path] = (None, None)
    found, known = [], scope(before, after)
    for path in sorted(ends if known is None else known & ends.keys()):
        was, now = ends[path]
        if was is None and before.leaves_out(path):
            if path not in late:
                continue
            was = after.taken_in[path]
        if was and now is None and after.leaves_out(path):
            now = UNRECORDED
        if not same(was, now):
            found.append(Edit(path, was, now))
    return found


def _reassigned(shadow: Shadow, before: Snapshot, after: Snapshot) -> set[str]:
    """The files whose access may differ."""
    if (known := scope(before, after)) is not None:
        return set(known)
    old, new = before.access, after.access
    if any(new.usual.get(kind, each) != each for kind, each in old.usual.items()):
        return {path for path, _, _ in files(shadow, after)}
    return {
        path for path, _ in set(old.unusual.items()) ^ set(new.unusual.items()) if path[-1] != "/"
    }
