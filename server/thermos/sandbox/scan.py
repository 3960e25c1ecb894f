"""Finds what needs protection below a folder. A folder is listed again only once it has changed."""

import os
import threading
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from attrs import evolve

from thermos.config.permission_files import IGNORE_FILES
from thermos.permissions.denials import Denials
from thermos.util.files import signature
from thermos.util.inotify import Stamp, folder_stamps

Kind = Literal[
    "git folder", "git pointer", "ignore file", "protected", "unreadable", "interpreter", "links"
]
"""A folder that holds hard links, or dependencies that may be some, is of the last kind."""
Finding = tuple[Kind, Path]

_MOST_FOLDERS = 20_000
_SETTLED_NS = 2_000_000_000
_DEPENDENCIES = {"node_modules", "site-packages", "__pycache__", ".venv", "venv", ".tox", "target"}


class _Content(NamedTuple):
    folders: list[str]
    findings: set[Finding]
    ignore_files: dict[Path, object]
    """With the signature of each."""


class _Listing(NamedTuple):
    stamp: Stamp | None
    """None if it cannot be relied on."""
    ignoring: tuple[object, ...]
    """The signatures of the ignore files above it."""
    content: _Content


class _Tree(NamedTuple):
    listings: dict[str, _Listing]
    findings: frozenset[Finding]


class Scanner:
    def __init__(self) -> None:
        self._trees: dict[Path, _Tree] = {}
        self._denials = Denials()
        self._lock = threading.Lock()

    def scan(self, root: Path, denials: Denials, skip: Collection[str]) -> frozenset[Finding]:
        with self._lock:
            if denials != self._denials:
                self._trees, self._denials = {}, denials
            folder_stamps.refresh(str(root))
            tree = self._trees.get(root)
            if not (tree and self._still_holds(tree.listings, denials)):
                tree = self._walk(root, denials, skip, tree.listings if tree else {})
            self._trees[root] = tree
            return tree.findings

    def among_dependencies(self, start: Path, root: Path, denials: Denials) -> set[Finding]:
        """What is denied from where a rule starts, if that is where a scan of the root stops."""
        if _DEPENDENCIES.isdisjoint(start.relative_to(root).parts) or not os.path.exists(start):
            return set()
        denials = _rules_alone(denials)
        if own := _denial(start, denials, is_folder=os.path.isdir(start)):
            return {(own, start)}
        return {x for x in self.scan(start, denials, ()) if x[0] in ("unreadable", "protected")}

    def _still_holds(self, listings: dict[str, _Listing], denials: Denials) -> bool:
        """Most changes add or remove only ordinary files."""
        with suppress(OSError):
            for folder, held in listings.items():
                if folder_stamps[folder] != held.stamp or held.content.ignore_files:
                    listings[folder] = self._listing(folder, held.ignoring, denials, held)
                    if listings[folder].content != held.content:
                        return False
            return True
        return False

    def _walk(
        self, root: Path, denials: Denials, skip: Collection[str], held: dict[str, _Listing]
    ) -> _Tree:
        """Shallow folders first, and without following links."""
        listings: dict[str, _Listing] = {}
        queue: deque[tuple[str, tuple[object, ...]]] = deque([(str(root), ())])
        while queue and len(listings) < _MOST_FOLDERS:
            folder, ignoring = queue.popleft()
            listings[folder] = self._listing(folder, ignoring, denials, held.get(folder))
            content = listings[folder].content
            ignoring += tuple(content.ignore_files.values())
            queue += [(each, ignoring) for each in content.folders if each not in skip]
        return _Tree(listings, frozenset(x for y in listings.values() for x in y.content.findings))

    def _listing(
        self, folder: str, ignoring: tuple[object, ...], denials: Denials, held: _Listing | None
    ) -> _Listing:
        try:
            stamp = folder_stamps[folder]
            if held and (held.stamp, held.ignoring) == (stamp, ignoring):
                signatures = held.content.ignore_files
                if all(signature(path) == old for path, old in signatures.items()):
                    return held
            # A clock with coarse ticks may give a later change the same time.
            is_settled = time.time_ns() - stamp[1] > _SETTLED_NS
            content = _list(folder, denials, has_ignore_files=bool(ignoring))
        except PermissionError:  # A command could open it again, with whatever it holds.
            return _Listing(None, ignoring, _Content([], {("unreadable", Path(folder))}, {}))
        except OSError:
            return _Listing(None, ignoring, _Content([], set(), {}))
        return _Listing(stamp if is_settled else None, ignoring, content)


def _list(folder: str, denials: Denials, *, has_ignore_files: bool) -> _Content:
    os.lstat(f"{folder}/.")  # One that can be listed may still be closed.
    with os.scandir(folder) as scan:
        entries = {each.name: each for each in scan}
    paths = (Path(folder, name) for name in IGNORE_FILES if name in entries)
    ignore_files: dict[Path, object] = {each: signature(each) for each in paths}
    findings: set[Finding] = {("ignore file", each) for each in ignore_files}
    has_rules = denials.unreadable or denials.unwritable or denials.ignore_files
    may_deny = bool(has_rules or has_ignore_files or ignore_files)
    is_git = "HEAD" in entries and ("objects" in entries or "commondir" in entries)
    if is_git or folder.endswith("/.git"):
        findings.add(("git folder", Path(folder)))
    if is_git and ".git" not in entries:
        entries, may_deny = {x: entries[x] for x in ("modules", "worktrees") if x in entries}, False
    folders = []
    for name, entry in entries.items():
        is_folder = entry.is_dir(follow_symlinks=False)
        kind = None
        if may_deny and name != ".git":
            kind = _denial(Path(entry.path), denials, is_folder=entry.is_dir())
        if name == ".git" and not is_folder:
            kind = "git pointer"
        elif name.endswith(".code-workspace"):
            kind = kind or "protected"
        elif not (is_folder or entry.is_file() or entry.is_symlink()):
            kind = "unreadable"  # A socket or a pipe leads to a program outside.
        if kind:
            findings.add((kind, Path(entry.path)))
        if is_folder and kind != "unreadable" and name not in _DEPENDENCIES:
            folders.append(entry.path)
        elif is_folder and name != "__pycache__":
            findings.add(("links", Path(entry.path)))
    # The scan does not enter a virtual environment that has a usual name.
    environments = [*entries.keys() & {".venv", "venv"}, *["."] * ("pyvenv.cfg" in entries)]
    findings |= {("interpreter", Path(folder, each, "bin/python")) for each in environments}
    if any(map(hard_link_status, entries.values())):
        findings.add(("links", Path(folder)))
    return _Content(sorted(folders), findings, ignore_files)


def hard_link_status(entry: os.DirEntry[str]) -> os.stat_result | None:
    """Of a file that has other names."""
    try:
        status = entry.stat(follow_symlinks=False) if entry.is_file(follow_symlinks=False) else None
    except FileNotFoundError:
        return None
    return status if status and status.st_nlink > 1 else None


def _rules_alone(denials: Denials) -> Denials:
    """Ignore files list dependencies to keep them from the model, but builds need them."""
    return evolve(denials, ignore_files_in=lambda folder: (), by_folder={})


def _denial(path: Path, denials: Denials, *, is_folder: bool) -> Kind | None:
    if is_folder and path.name in _DEPENDENCIES:
        denials = _rules_alone(denials)
    if not denials.of_entry(path, is_folder=is_folder, writing=True):
        return None
    return "unreadable" if denials.of_entry(path, is_folder=is_folder) else "protected"
