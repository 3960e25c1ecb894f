"""Takes a snapshot: brings the shadow index up to date with the workspace, and stores it."""

import os
import re
import shutil
import stat
import subprocess
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from attrs import evolve

from thermos.checkpoints import access, snapshots, stamps
from thermos.checkpoints.access import FILE, AccessList
from thermos.checkpoints.exclusions import Exclusions
from thermos.checkpoints.git import bulk
from thermos.checkpoints.git.shadow import EMPTY_BLOB, GitError, Shadow, join, split
from thermos.checkpoints.snapshots import Snapshot
from thermos.checkpoints.stamps import folders_of
from thermos.core.secret_files import is_secret
from thermos.tools.core.walk import DEPENDENCY_FOLDERS, MOST_FILE_BYTES
from thermos.util.atomic import write_atomically
from thermos.util.errors import ThermosError
from thermos.util.files import signature

MOST_NAMED_BYTES = 64 * 2**20
"""For a file that a call names, or that is recorded already."""
MOST_FILES = 250_000
MOST_NEW_BYTES = 2 * 2**30
MOST_SCAN_SECONDS = 20
PACK_FROM_FILES = 500
_RECENT_SECONDS = 2
"""Git compares whole seconds, so it misses a `chmod` that closely follows a write."""
_DEPENDENCY = re.compile(rf"(^|/)({'|'.join(map(re.escape, DEPENDENCY_FOLDERS))})/")
_UNREADABLE = re.compile(r"could not open directory '(.*?)/?': ")


class TooLargeError(ThermosError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"This workspace is too large for checkpoints: {reason}. "
            "Open a smaller folder, or list the bulk in its .gitignore."
        )


def ask_for(shadow: Shadow, paths: Collection[str]) -> None:
    """Has the next snapshot record these too, whichever sidecar takes it."""
    if new := set(paths) - _asked_for(shadow):
        with shadow.asked_for.open("ab") as file:
            file.write(join(new))


def _asked_for(shadow: Shadow) -> set[str]:
    with suppress(FileNotFoundError):
        return set(split(shadow.asked_for.read_bytes()))
    return set()


def capture(shadow: Shadow, exclusions: Exclusions, also: Collection[str]) -> tuple[str, int]:
    """The snapshot, and the most bytes that it added to the store. The caller holds the lock."""
    also = _asked_for(shadow).union(also)
    if holds_home(shadow.workspace):
        raise ThermosError("A home folder is too large for checkpoints. Open a project's folder.")
    rules, patterns = shadow.git_dir / "info" / "exclude", os.fsencode(exclusions.patterns)
    if not rules.exists() or rules.read_bytes() != patterns:
        write_atomically(rules, patterns)
    # Git fails if a file vanishes as it is read, or if the index, a mere cache, is damaged.
    for _ in range(2):
        with suppress(GitError):
            return _attempt(shadow, exclusions, also)
    (shadow.git_dir / "index").unlink(missing_ok=True)
    return _attempt(shadow, exclusions, also)


def _attempt(shadow: Shadow, exclusions: Exclusions, also: Collection[str]) -> tuple[str, int]:
    """Works on a copy of the index, so that a killed sidecar's Git can harm no later one."""
    index, draft = shadow.git_dir / "index", shadow.new_draft()
    with suppress(FileNotFoundError):
        shutil.copy2(index, draft)  # Git needs its time, to spot edits made in the same second.
    copied = signature(draft)
    snapshot = _Capture(shadow, draft, exclusions).take(also)
    with suppress(FileNotFoundError):
        if signature(draft) == copied:
            draft.unlink()  # Replacing a file makes the system write it out.
        else:
            draft.replace(index)
    shadow.asked_for.unlink(missing_ok=True)
    return snapshot


def holds_home(workspace: Path) -> bool:
    return Path.home().resolve().is_relative_to(workspace)


def is_recordable(full: str, status: os.stat_result, *, may_be_large: bool) -> bool:
    return status.st_size <= (MOST_NAMED_BYTES if may_be_large else MOST_FILE_BYTES) and (
        stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and os.access(full, os.R_OK))
    )


def _parent(path: str) -> str:
    return path[: path.rfind("/") + 1]


def entries_in(index: Path) -> int:
    with suppress(FileNotFoundError), index.open("rb") as file:
        return int.from_bytes(file.read(12)[8:])  # As its header says.
    return 0


def _checksum(index: Path) -> bytes:
    """Git rewrites an index whose files are recent even if no entry changes."""
    with suppress(OSError), index.open("rb") as file:
        file.seek(-20, os.SEEK_END)
        return file.read()
    return b""


class _Capture:
    def __init__(self, shadow: Shadow, index: Path, exclusions: Exclusions) -> None:
        self._stored = shadow
        self._shadow = shadow.with_index(index)
        self._index = index
        self._exclusions = exclusions
        self._latest = snapshots.latest(shadow) or Snapshot()
        self._unlike_latest: set[str] = set()
        """Where the index differs from the latest snapshot."""
        self._taken_in = dict(self._latest.taken_in)
        self._left_out: set[str] = set()
        self._may_be_large: set[str] = set(self._taken_in)
        self._staged: dict[str, os.stat_result] = {}
        self._dropped: set[str] = set()
        self._stamp = cache(partial(stamps.take, shadow.workspace))

    def take(self, also: Collection[str]) -> tuple[str, int]:
        self._may_be_large.update(also)
        unread = _checksum(self._index)
        with ThreadPoolExecutor(1) as pool:
            # While Git looks. What is left out seldom changes.
            pool.submit(self._stamp, frozenset(self._exclusions.to_stamp(self._latest.left_out)))
            self._take_in(also)
            listed = self._scan()
        was_refreshed = _checksum(self._index) != unread
        touched = [path for path, code in listed.items() if code in "MT"]
        self._may_be_large.update(touched)
        ignored = self._ignored(touched) | {path for path, code in listed.items() if code == "!"}
        environments = {
            path.removesuffix("pyvenv.cfg") for path in listed if path.endswith("/pyvenv.cfg")
        }
        excluded_as = cache(partial(self._excluded_as, environments=environments))
        wanted, dropped = [], []
        for path, code in listed.items():
            if code == "D":
                dropped.append(path)
            elif path in self._taken_in:
                wanted.append(path)
            elif name := excluded_as(_parent(path)) or (path in ignored and path):
                self._left_out.add(name)
                if code in "MT":
                    dropped.append(path)
            else:
                wanted.append(path)
        self._drop(dropped)
        self._check_count(sum(listed[path] == "?" for path in wanted))
        recordable = self._recordable(wanted)
        with ThreadPoolExecutor(1) as pool:
            staging = pool.submit(self._stage, recordable)
            now = Snapshot(
                left_out=frozenset(self._left_out),
                taken_in=self._taken_in,
                stamps=self._stamps(),
                access=self._access({*also, *dropped}, was_refreshed=was_refreshed),
            )
        staging.result()
        is_same = not self._unlike_latest and evolve(now, id=self._latest.id) == self._latest
        if self._latest.id and is_same and not (wanted or dropped):
            return self._latest.id, 0
        snapshot_id, size = snapshots.save(self._shadow, now)
        return snapshot_id, size + sum(status.st_size for status in self._staged.values())

    def _stamps(self) -> stamps.Stamps:
        names = self._exclusions.to_stamp(self._left_out)
        # For a file that is recorded from now on, this tells whether it changed just before.
        names += [name for name in self._staged if name in self._latest.left_out]
        return self._stamp(frozenset(names))

    def _access(self, paths: set[str], *, was_refreshed: bool) -> AccessList:
        """Looks only at the files whose access may have changed, where it can tell which."""
        known, recent = self._latest.access, self._shadow.recent
        if known.usual and recent.exists() and len(self._staged) < PACK_FROM_FILES:
            paths.update(split(before := recent.read_bytes()), self._staged, self._unlike_latest)
            if was_refreshed:  # Git met files whose status had changed, and does not say which.
                paths.update(split(self._stored.run("diff-files", "-z", "--name-only").stdout))
        else:
            known, before = AccessList(), None
            held = split(self._stored.run("ls-files", "-z").stdout)
            paths = set(held).difference(self._dropped).union(self._staged)
        parents = set(map(_parent, paths))
        paths.update(folder for parent in parents for folder in folders_of(parent))
        found, fresh = dict[str, tuple[str, access.Access] | None](), list[str]()
        root, since = f"{self._shadow.workspace}/", time.time() - _RECENT_SECONDS
        for path in sorted(paths):
            try:
                status = self._staged.get(path) or os.lstat(root + path)
            except OSError:
                found[path] = None
                continue
            is_folder = stat.S_ISDIR(status.st_mode)
            found[f"{path.rstrip('/')}/" if is_folder else path] = access.read(root + path, status)
            if status.st_ctime > since and not is_folder:
                fresh.append(path)
        if (listing := join(fresh)) != before:
            recent.write_bytes(listing)
        return known.updated(found)

    def _take_in(self, also: Collection[str]) -> None:
        is_direct, parents = cache(self._is_direct), set(map(_parent, also))
        asked = [
            path
            for path in also
            if path not in self._taken_in
            and is_direct(_parent(path))
            and self._exclusions.admits(self._shadow.workspace, path)
        ]
        excluded = {x for x in parents if self._excluded_as(x, self._environments_around(x))}
        left_out = self._ignored(asked) | {path for path in asked if _parent(path) in excluded}
        self._stage(self._recordable(left_out | self._taken_in.keys()))
        if new := left_out - self._left_out:
            tree = Snapshot(self._shadow.line("write-tree"))
            found = snapshots.versions(self._shadow, tree, new)
            self._taken_in |= {path: found.get(path) for path in new}
        self._left_out &= self._taken_in.keys()

    def _scan(self) -> dict[str, str]:
        """Git's status letter for each path that differs from the index or is ignored."""
        entered: set[str] = set()
        while True:
            listed = self._status()
            # Git does not enter a nested repository until the index has an entry inside it.
            closed = {
                folder
                for path, code in listed.items()
                if code in "DMT" or (code == "?" and path.endswith("/"))
                if (folder := path.removesuffix("/")) not in entered
                and os.path.lexists(self._shadow.workspace / folder / ".git")
                and self._is_direct(folder)
            }
            if not closed:
                self._note_repositories(entered)
                return listed
            entered |= closed
            seeds = (f"{FILE} {EMPTY_BLOB}\t{each}/.thermos-seed" for each in closed)
            self._shadow.run("update-index", "-z", "--index-info", stdin=join(seeds))

    def _note_repositories(self, entered: Iterable[str]) -> None:
        """Git never lists a nested `.git`, yet it moves and is removed along with its folder."""
        known = (each for each in self._latest.left_out if Path(each).name == ".git")
        for name in {*(f"{each}/.git" for each in entered), *(x.rstrip("/") for x in known)}:
            if found := stamps.stamp(self._shadow.workspace, name):
                self._left_out.add(f"{name}/" if stat.S_ISDIR(found[3]) else name)

    def _status(self) -> dict[str, str]:
        options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
        try:
            result = self._shadow.run("status", *options, seconds=MOST_SCAN_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise TooLargeError(f"listing it takes over {MOST_SCAN_SECONDS} seconds") from error
        self._left_out.update(
            f"{each}/" for each in _UNREADABLE.findall(os.fsdecode(result.stderr))
        )
        records = split(result.stdout)
        self._unlike_latest = {record[3:] for record in records if record[0] not in " ?!"}
        return {record[3:]: record[1] for record in records if record[1] != " "}

    def _ignored(self, paths: Collection[str]) -> set[str]:
        if not paths:
            return set()
        # The prefix keeps a leading colon from being read as a pathspec's magic.
        asked = join(f"./{path}" for path in paths)
        found = self._shadow.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        return {path.removeprefix("./") for path in split(found.stdout)}

    def _excluded_as(self, path: str, environments: set[str]) -> str | None:
        """The folder that keeps a path out even if an ignore file lets it in."""
        for folder in folders_of(path):
            if folder in environments or folder in self._exclusions.own_folders:
                return folder
        return path[: match.end()] if (match := _DEPENDENCY.search(path)) else None

    def _environments_around(self, path: str) -> set[str]:
        workspace = self._shadow.workspace
        return {
            each for each in folders_of(path) if os.path.lexists(workspace / each / "pyvenv.cfg")
        }

    def _is_direct(self, name: str) -> bool:
        """Whether no link lies on the way into this folder."""
        folder = self._shadow.workspace / name
        return Path(os.path.realpath(folder)) == folder

    def _check_count(self, new: int) -> None:
        if entries_in(self._index) + new > MOST_FILES:
            raise TooLargeError(f"it has over {MOST_FILES:,} files")

    def _recordable(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        """Drops each file that is gone, secret, too large or unreadable, and gives the rest."""
        found, dropped, root = {}, [], f"{self._shadow.workspace}/"
        for path in sorted(paths):
            try:
                found[path] = self._checked(path, root + path)
            except (FileNotFoundError, NotADirectoryError):
                dropped.append(path)
            except OSError:
                dropped.append(path)
                self._left_out.add(path)
        if sum(status.st_size for status in found.values()) > MOST_NEW_BYTES:
            raise TooLargeError(f"it has over {MOST_NEW_BYTES / 2**30:g} GiB of new files")
        self._drop(dropped)
        self._staged |= found
        return found

    def _checked(self, path: str, full: str) -> os.stat_result:
        """Raises OSError for a file that is not to be recorded."""
        status = os.lstat(full)
        if path in self._taken_in and not self._is_direct(_parent(path)):
            raise FileNotFoundError(path)
        may_be_large = path in self._may_be_large
        if not is_recordable(full, status, may_be_large=may_be_large) or is_secret(path):
            raise PermissionError(path)
        return status

    def _stage(self, files: Mapping[str, os.stat_result]) -> None:
        paths: Collection[str] = files
        if len(files) >= PACK_FROM_FILES:
            began = time.time() - 1
            paths = bulk.stage(self._shadow, files)
            # Git reads again only files as new as its index, yet any may have changed since this.
            os.utime(self._index, (began, began))
        if paths:
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            self._shadow.run("update-index", *options, stdin=join(paths))

    def _drop(self, paths: Collection[str]) -> None:
        if paths:
            self._dropped.update(paths)
            self._shadow.run("update-index", "--force-remove", "-z", "--stdin", stdin=join(paths))
