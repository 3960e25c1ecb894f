"""Notes the size and time of files that snapshots leave out, so that changes to them are seen."""

import os
import stat
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from attrs import Factory, frozen

MOST_STAMPS = 4_000
_MOST_IN_FOLDER = 1_000

Stamp = tuple[int, ...]
"""Size, time, inode and mode, all of which a move keeps. Empty where they were not noted."""


@frozen
class Stamps:
    paths: Mapping[str, Stamp] = Factory(dict)
    """Folders have a trailing slash."""
    unlisted: frozenset[str] = frozenset()
    """The folders among them whose entries are not noted."""

    def files(self) -> Iterator[tuple[str, Stamp]]:
        """An unlisted folder stands for the files in it."""
        return ((p, each) for p, each in self.paths.items() if p[-1] != "/" or p in self.unlisted)

    def hides(self, path: str) -> bool:
        return any(folder in self.unlisted for folder in folders_of(path))


def folders_of(path: str) -> Iterator[str]:
    """Outermost first, each with a trailing slash."""
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def renamed(path: str, moves: Mapping[str, str]) -> str:
    """Where it is once these files and folders have been moved."""
    source = next((each[:-1] for each in folders_of(f"{path}/") if each[:-1] in moves), None)
    return moves[source] + path[len(source) :] if source else path


def stamp(workspace: Path, path: str) -> Stamp | None:
    return _stamp(os.path.join(workspace, path.removesuffix("/")), path)  # noqa: PTH118 (speed)


def _stamp(full: str, path: str) -> Stamp | None:
    try:
        status = os.lstat(full)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode) and _is_repository(path):
        # Even `git status` changes this folder's time.
        head = _stamp(f"{full}/HEAD", "") or (0, 0)
        return (*head[:2], status.st_ino, status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode)


def _is_repository(path: str) -> bool:
    return path.endswith(("/.git", "/.git/"))


def take(workspace: Path, names: Collection[str]) -> Stamps:
    """Folders are listed from the top, each for its share of MOST_STAMPS."""
    paths, unlisted = dict[str, Stamp](), set[str]()
    root = f"{workspace}/"
    share = min(_MOST_IN_FOLDER, MOST_STAMPS // max(sum(name[-1] == "/" for name in names), 1))
    for name in names:
        waiting, room = deque([name.removesuffix("/")]), share
        while waiting:
            path = waiting.popleft()
            if not (found := _stamp(root + path, path)):
                continue
            if stat.S_ISDIR(found[3]):
                path += "/"
                unlisted.add(path)
                with suppress(OSError), os.scandir(root + path) as listing:
                    inside = list(islice(listing, room + 1))
                    if len(inside) <= room and not _is_repository(path):
                        unlisted.discard(path)
                        waiting += sorted([path + entry.name for entry in inside])
                        room -= len(inside)
            paths[path] = found
    return Stamps(paths, frozenset(unlisted))


def differences(before: Stamps, after: Stamps) -> dict[str, tuple[Stamp | None, Stamp | None]]:
    """Each file that came, went or changed, with its stamp at both ends."""
    found = {}
    for path, _ in set(before.files()) ^ set(after.files()):
        old, new = before.paths.get(path), after.paths.get(path)
        is_known = (old is not None or not before.hides(path)) and (
            new is not None or not after.hides(path)
        )
        if is_known and old != new:
            found[path] = (old, new)
    return found
