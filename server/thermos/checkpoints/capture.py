"""Takes a snapshot: brings the shadow index up to date with the workspace, and stores it."""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from thermos.atomic import write_atomically
from thermos.checkpoints import snapshots
from thermos.checkpoints.exclusions import DEPENDENCY_FOLDERS, Exclusions
from thermos.checkpoints.shadow import GitError, Shadow, join, split
from thermos.checkpoints.snapshots import folders_of
from thermos.errors import ThermosError
from thermos.files import signature
from thermos.secret_files import is_secret

MOST_FILE_BYTES = 10 * 2**20
MOST_FILES = 250_000
MOST_NEW_BYTES = 2 * 2**30
MOST_SCAN_SECONDS = 20
_PACK_FROM_FILES = 500
_FILES_PER_PACK = 5_000
"""Git takes quadratic time to fill one."""
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_DEPENDENCY = re.compile(rf"(^|/)({'|'.join(map(re.escape, DEPENDENCY_FOLDERS))})/")
_UNREADABLE = re.compile(r"could not open directory '(.*?)/?': ")


class TooLargeError(ThermosError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"This workspace is too large for checkpoints: {reason}. "
            "Open a smaller folder, or list the bulk in its .gitignore."
        )


def capture(shadow: Shadow, exclusions: Exclusions, also: Collection[str]) -> str:
    """The caller holds the lock."""
    if Path.home().resolve().is_relative_to(shadow.workspace):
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


def _attempt(shadow: Shadow, exclusions: Exclusions, also: Collection[str]) -> str:
    """Works on a copy of the index, so that a killed sidecar's Git can harm no later one."""
    index, draft = shadow.git_dir / "index", shadow.new_draft()
    with suppress(FileNotFoundError):
        shutil.copy2(index, draft)  # Git needs its time, to spot edits made in the same second.
    copied = signature(draft)
    snapshot = _Capture(shadow.with_index(draft), draft, exclusions).take(also)
    with suppress(FileNotFoundError):
        if signature(draft) == copied:
            draft.unlink()  # Replacing a file makes the system write it out.
        else:
            draft.replace(index)
    return snapshot


class _Capture:
    def __init__(self, shadow: Shadow, index: Path, exclusions: Exclusions) -> None:
        self._shadow = shadow
        self._index = index
        self._exclusions = exclusions
        self._latest = snapshots.latest(shadow)
        self._index_is_latest = False
        self._taken_in = dict(self._latest.taken_in) if self._latest else {}
        self._left_out: set[str] = set()

    def take(self, also: Collection[str]) -> str:
        self._take_in(also)
        listed = self._scan()
        touched = [path for path, code in listed.items() if code in "MT"]
        ignored = self._ignored(touched) | {path for path, code in listed.items() if code == "!"}
        environments = {
            path.removesuffix("pyvenv.cfg") for path in listed if path.endswith("/pyvenv.cfg")
        }
        wanted, dropped = [], []
        for path, code in listed.items():
            if code == "D":
                dropped.append(path)
            elif path in self._taken_in:
                wanted.append(path)
            elif name := self._excluded_as(path, environments) or (path in ignored and path):
                self._left_out.add(name)
                if code in "MT":
                    dropped.append(path)
            else:
                wanted.append(path)
        if not (wanted or dropped) and (unchanged := self._unchanged()):
            return unchanged
        self._drop(dropped)
        self._check_count(sum(listed[path] == "?" for path in wanted))
        self._stage(wanted)
        return snapshots.save(self._shadow, self._left_out, self._taken_in)

    def _unchanged(self) -> str | None:
        """The latest snapshot, if storing the index would only give it again."""
        latest, now = self._latest, (frozenset(self._left_out), self._taken_in)
        if latest and self._index_is_latest and (latest.left_out, latest.taken_in) == now:
            return latest.id
        return None

    def _take_in(self, also: Collection[str]) -> None:
        asked = [
            path
            for path in also
            if path not in self._taken_in
            and not self._exclusions.is_own(path)
            and ".git" not in path.lower().split("/")
            and self._is_direct(path)
            and not is_secret(path)
        ]
        left_out = self._ignored(asked) | {
            path for path in asked if self._excluded_as(path, self._environments_around(path))
        }
        self._stage(left_out | self._taken_in.keys())
        if new := left_out - self._left_out:
            found = snapshots.versions(self._shadow, self._shadow.line("write-tree"), new)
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
                and self._is_direct(f"{folder}/.git")
            }
            if not closed:
                return listed
            entered |= closed
            seeds = (f"{snapshots.FILE} {_EMPTY_BLOB}\t{each}/.thermos-seed" for each in closed)
            self._shadow.run("update-index", "-z", "--index-info", stdin=join(seeds))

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
        self._index_is_latest = all(record[0] in " ?!" for record in records)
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

    def _is_direct(self, path: str) -> bool:
        """Whether no link lies on the way to it."""
        folder = (self._shadow.workspace / path).parent
        return Path(os.path.realpath(folder)) == folder

    def _check_count(self, new: int) -> None:
        held = 0
        with suppress(FileNotFoundError), self._index.open("rb") as index:
            held = int.from_bytes(index.read(12)[8:])  # The header's count of entries.
        if held + new > MOST_FILES:
            raise TooLargeError(f"it has over {MOST_FILES:,} files")

    def _stage(self, paths: Iterable[str]) -> None:
        """Records each file, unless it is gone, secret, too large or unreadable."""
        sizes, dropped = {}, []
        for path in sorted(paths):
            try:
                sizes[path] = self._size(path)
            except (FileNotFoundError, NotADirectoryError):
                dropped.append(path)
            except OSError:
                dropped.append(path)
                self._left_out.add(path)
        if sum(sizes.values()) > MOST_NEW_BYTES:
            raise TooLargeError(f"it has over {MOST_NEW_BYTES / 2**30:g} GiB of new files")
        self._drop(dropped)
        names = list(sizes)
        for start in range(0, len(names), _FILES_PER_PACK):
            # One pack is far quicker to write, and smaller, than a file for each object.
            packed = ("-c", "core.bigFileThreshold=1") if len(sizes) >= _PACK_FROM_FILES else ()
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            batch = join(names[start : start + _FILES_PER_PACK])
            self._shadow.run(*packed, "update-index", *options, stdin=batch)

    def _size(self, path: str) -> int:
        """Raises OSError for a file that is not to be recorded."""
        full = f"{self._shadow.workspace}/{path}"
        status = os.lstat(full)
        if path in self._taken_in and not self._is_direct(path):
            raise FileNotFoundError(path)
        is_readable = stat.S_ISLNK(status.st_mode) or (
            stat.S_ISREG(status.st_mode) and os.access(full, os.R_OK)
        )
        if not is_readable or status.st_size > MOST_FILE_BYTES or is_secret(path):
            raise PermissionError(path)
        return status.st_size

    def _drop(self, paths: Collection[str]) -> None:
        if paths:
            self._shadow.run("update-index", "--force-remove", "-z", "--stdin", stdin=join(paths))
