"""Keeps commands from changing a file elsewhere through a hard link. They cannot make one.

Files that an installer linked from its cache become copies. Any other such link may be the user's
own, so it stays as it is and commands can only read it.
"""

import asyncio
import os
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from attrs import Factory, define

from thermos.sandbox.layout import Survey
from thermos.sandbox.policy import Layout, SandboxPolicy
from thermos.sandbox.scan import hard_link_status
from thermos.sandbox.sweep import opened
from thermos.util.figures import count

_FRESH_SECONDS = 60
"""A link that is made from a file of the workspace changes none of its folders."""
_MOST_MOUNTS = 100
_BATCH = 200
"""Stop takes effect after this many copies."""
_PACKAGE_FOLDERS = ("/node_modules", "/site-packages", "/.pnpm", "/.pnpm-store")
_GIT_OBJECTS = {"pack", "info"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


@define
class _Search:
    """What one walk of the writable folders found."""

    scope: object
    times: dict[str, int]
    """Of the folders whose entries an install changes."""
    installed: dict[str, int] = Factory(dict)
    """With the size of each."""
    kept: set[str] = Factory(set)
    expires: float = 0

    def is_current(self) -> bool:
        return time.monotonic() < self.expires and self.times == _times(self.times)


class HardLinks:
    """For one task."""

    def __init__(self) -> None:
        self._searches: dict[tuple[Path, ...], _Search] = {}
        self._reported: set[str] = set()
        self._lock = asyncio.Lock()

    def forget(self) -> None:
        self._searches.clear()

    async def separate(self, survey: Survey, layout: Layout, policy: SandboxPolicy) -> set[str]:
        """Makes the copies, and gives the places that must be read-only."""
        if policy.read_only:
            return set()
        closed = {path for path, access in layout.places.items() if access != "write"}
        async with self._lock:
            held = self._searches.pop(survey.roots, None)
            if not (held and held.scope == (closed, survey.may_hold_links) and held.is_current()):
                held = await asyncio.to_thread(_search, survey, closed)
                await self._act_on(held, policy)
            self._searches[survey.roots] = held
            return held.kept

    async def _act_on(self, search: _Search, policy: SandboxPolicy) -> None:
        paths, size = list(search.installed), sum(search.installed.values())
        search.installed = {}
        if paths and 2 * size <= shutil.disk_usage(policy.workspace).free:
            policy.warn(
                f"Thermos is replacing {count(len(paths), 'hard link')} among the installed files "
                "with copies, so that sandboxed commands cannot change your own caches."
            )
            for start in range(0, len(paths), _BATCH):
                search.kept |= await asyncio.to_thread(_copy_all, paths[start : start + _BATCH])
            if not search.kept.issuperset(paths):
                search.expires = 0  # The install may still be going on.
        else:
            search.kept.update(paths)
        search.kept = _fewer(search.kept)
        if new := sorted(search.kept - self._reported):
            self._reported.update(new)
            names = ", ".join(new[:3]) + (f" and {len(new) - 3} more" if new[3:] else "")
            policy.warn(
                f"Sandboxed commands can only read {names}, since a change could reach other "
                "files through hard links. Replace the links with copies to make them writable."
            )


def _search(survey: Survey, closed: Collection[str]) -> _Search:
    search = _Search((closed, survey.may_hold_links), _times(map(str, survey.may_hold_links)))
    began, linked = time.monotonic(), dict[str, tuple[os.stat_result, bool]]()
    waiting = [(str(root), False) for root in survey.roots if str(root) not in closed]
    while waiting:
        folder, is_installed = waiting.pop()
        if _receives_packages(folder):
            search.times |= _times([folder])
        try:
            with os.scandir(folder) as scan:
                entries = [each for each in scan if each.path not in closed]
            is_installed = is_installed or _is_installed(folder, {each.name for each in entries})
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append((entry.path, is_installed))
                elif status := hard_link_status(entry):
                    linked[entry.path] = status, is_installed
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:  # A command could open it again, with whatever it holds.
            search.kept.add(folder)
    names = Counter((status.st_dev, status.st_ino) for status, _ in linked.values())
    for path, (status, is_installed) in linked.items():
        if names[status.st_dev, status.st_ino] < status.st_nlink:
            if is_installed:
                search.installed[path] = status.st_size
            else:
                search.kept.add(path)
    ended = time.monotonic()
    search.expires = ended + max(_FRESH_SECONDS, 100 * (ended - began))
    return search


def _receives_packages(folder: str) -> bool:
    """pnpm's folder for each package is made whole, which the folder above shows."""
    is_scope = folder.rpartition("/")[2].startswith("@")
    return (is_scope or folder.endswith(_PACKAGE_FOLDERS)) and "/.pnpm/" not in folder


def _is_installed(folder: str, names: set[str]) -> bool:
    """A local `git clone` links its objects as well."""
    return (
        folder.endswith(_PACKAGE_FOLDERS)
        or (folder.endswith("/objects") and names >= _GIT_OBJECTS)
        or not names.isdisjoint(_ENVIRONMENT_MARKS)
        or any(name.endswith(".dist-info") for name in names)
    )


def _times(folders: Iterable[str]) -> dict[str, int]:
    times = dict.fromkeys(folders, 0)
    for folder in times:
        with suppress(OSError):
            times[folder] = os.lstat(folder).st_ctime_ns
    return times


def _fewer(paths: set[str]) -> set[str]:
    """Each is a mount, so the deepest give way to their folders."""
    while len(paths) > _MOST_MOUNTS:
        depth = max(path.count("/") for path in paths)
        paths = {x.rpartition("/")[0] if x.count("/") == depth else x for x in paths}
    return paths


def _copy_all(paths: Iterable[str]) -> set[str]:
    """Gives those that are still links."""
    failed = set()
    for path in paths:
        try:
            _copy(Path(path))
        except OSError:  # An installer, or another task, may have been quicker.
            with suppress(FileNotFoundError):
                if os.lstat(path).st_nlink > 1:
                    failed.add(path)
    return failed


def _copy(path: Path) -> None:
    """Through no symlink, which a running command could point at a file that it may not read."""
    draft = f".thermos-{secrets.token_hex(6)}.tmp"
    with opened(path.parent) as parent:

        def opener(name: str, flags: int) -> int:
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=parent)

        try:
            with (
                open(path.name, "rb", opener=opener) as old,
                open(draft, "xb", opener=opener) as new,
            ):
                status = os.fstat(old.fileno())
                shutil.copyfileobj(old, new)
                new.flush()
                with suppress(PermissionError):
                    os.fchown(new.fileno(), -1, status.st_gid)
                os.fchmod(new.fileno(), status.st_mode & 0o777)
                # Python's bytecode and most builds go by the time.
                os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
                if "objects" in path.parts:  # After a power cut, no install would bring it back.
                    os.fsync(new.fileno())
            present = os.lstat(path.name, dir_fd=parent)
            if (present.st_ino, present.st_mtime_ns) != (status.st_ino, status.st_mtime_ns):
                raise FileExistsError(f"{path} has been changed meanwhile.")
            os.rename(draft, path.name, src_dir_fd=parent, dst_dir_fd=parent)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=parent)
