"""Walks a folder as its ignore files allow, without following links."""

import os
import re
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from thermos.permissions.path_patterns import compiled, ignore_patterns
from thermos.permissions.rules import excess_of
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CACHE_FOLDERS = ("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")
DEPENDENCY_FOLDERS = (
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".gradle"),
    *(".venv", ".tox", ".nox", *CACHE_FOLDERS, ".terraform", ".hg", ".svn", ".jj"),
)
MOST_FILE_BYTES = 10 * 2**20
"""A checkpoint leaves out a larger file, unless a call names it."""
_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore", ".rgignore")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MOST_GLOBS = 64

_Ignores = tuple[tuple[Path, "GitIgnoreSpec"], ...]


def repository_root(path: Path) -> Path | None:
    return next((each for each in (path, *path.parents) if os.path.lexists(each / ".git")), None)


def walk(
    root: Path, skip: Callable[[Path, bool], object] | None = None, *, ignoring: bool = True
) -> Iterator[os.DirEntry[str]]:
    """Shallow entries first. A root that is itself ignored is walked, since it was asked for.

    `skip` is asked about each path, and told whether it is a folder.
    """
    top = repository_root(root)
    inherited = tuple(
        ignore
        for folder in reversed(root.parents)
        if ignoring and (top is None or folder.is_relative_to(top))
        for ignore in _ignores_in(folder)
        if not _is_ignored(root, (ignore,), is_folder=True)
    )
    queue = deque([(root, inherited)])
    while queue:
        folder, ignores = queue.popleft()
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError:
            continue
        ignores += _ignores_in(folder) if ignoring else ()
        for entry in entries:
            path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or _is_ignored(path, ignores, is_folder=is_folder):
                continue
            if not (skip and skip(path, is_folder)):
                yield entry
                if is_folder and not is_junction(entry):
                    queue.append((path, ignores))


def ignored_in(root: Path) -> Callable[[Path], bool]:
    """Says whether an ignore file covers a path below this folder, or one of its parents."""
    top = repository_root(root) or root

    @cache
    def ignores(folder: Path) -> _Ignores:
        return (() if folder == top else ignores(folder.parent)) + _ignores_in(folder)

    @cache
    def is_ignored(path: Path) -> bool:
        return path != root and (
            is_ignored(path.parent)
            or _is_ignored(path, ignores(path.parent), is_folder=os.path.isdir(path))  # noqa: PTH112
        )

    return is_ignored


def is_junction(entry: os.DirEntry[str]) -> bool:
    """A link on Windows that counts as a folder. From Python 3.12, DirEntry can tell."""
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False


def expand_braces(glob: str) -> list[str]:
    globs = [glob.removeprefix("./")]
    while match := next(filter(None, map(_BRACES.search, globs)), None):
        globs.remove(match.string)
        head, tail = match.string[: match.start()], match.string[match.end() :]
        globs += [head + choice + tail for choice in match[1].split(",")]
        if len(globs) > _MOST_GLOBS:
            raise ThermosError(f"The glob has more than {_MOST_GLOBS} alternatives.")
    return globs


def glob_filter(glob: str | None, root: Path, workspace: Path) -> Callable[[Path], bool]:
    """A glob with a slash may start at the folder in question or at the workspace."""
    if not glob:
        return lambda path: True
    globs = expand_braces(glob.removeprefix("!"))
    if excess := next(filter(None, map(excess_of, globs)), None):
        raise ThermosError(f"The glob is too large: {excess}.")
    try:
        spec = compiled(globs)
    except ValueError as error:
        raise ThermosError(f"{glob} is not a valid glob.") from error
    bases = {root, workspace}
    return lambda path: (
        glob.startswith("!")
        != any(
            path.is_relative_to(base) and spec.match_file(path.relative_to(base)) for base in bases
        )
    )


def ignore_lines(path: Path) -> list[str]:
    """The rules in an ignore file. One that cannot be read has none."""
    with suppress(OSError, ThermosError):
        if path.is_file():
            lines = decode_text(path.read_bytes()).split("\n")
            return [line for line in lines if line.strip() and not line.startswith("#")]
    return []


def _ignores_in(folder: Path) -> _Ignores:
    from pathspec import GitIgnoreSpec

    lines = [line for name in _IGNORE_FILES for line in ignore_lines(folder / name)]
    patterns = ignore_patterns(lines)
    return ((folder, GitIgnoreSpec(patterns)),) if patterns else ()


def _is_ignored(path: Path, ignores: _Ignores, *, is_folder: bool) -> bool:
    for base, spec in reversed(ignores):
        relative = str(path)[len(str(base)) :].lstrip(os.sep) + "/" * is_folder
        if (verdict := spec.check_file(relative).include) is not None:
            return verdict
    return False
