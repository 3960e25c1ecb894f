"""Disarms protected files that a command creates. A mount can protect only what exists."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from thermos.sandbox.git import pointer_in
from thermos.sandbox.layout import Survey
from thermos.util.files import upwards

_SUFFIX = ".blocked"
_LARGEST_CONFIG = 1 << 20
_SECTION = re.compile(r'\[(\w+)( "[^"\\]*")?\]')
_ENTRY = re.compile(r"([\w-]+) = [^\\\r]*")
# What `git init`, `git clone` and `git submodule` write. None of it names a program.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|worktree"
    r"|precomposeunicode|autocrlf|sparsecheckout\w*)|user\.(name|email)|(extensions|init)\.\w+"
    r"|remote\.(url|fetch|tagopt|mirror|promisor|partialclonefilter)|submodule\.(url|active)"
    r"|branch\.(remote|merge|rebase|vscode-merge-base)|commit\.gpgsign|lfs\.repositoryformatversion"
)


class Baseline:
    """The protected places as they were before a command began."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._missing = {each for each in survey.protected if not os.path.lexists(each)}
        self._links = {x: to for x in survey.protected - self._missing if (to := _target(x))}

    def accept(self, path: Path) -> None:
        """The user has made it."""
        self._missing -= set(upwards(str(path)))

    def sweep(self, now: Survey) -> Iterator[str]:
        """Renames what is new, so that nothing is lost, and yields each new name."""
        for path in sorted(filter(os.path.lexists, self._missing)):
            yield from _set_aside(Path(path))
        for path, target in self._links.items():
            if _target(path) != target:
                yield from _set_aside(Path(path))
                with suppress(OSError), opened(Path(path).parent) as parent:
                    os.symlink(target, Path(path).name, dir_fd=parent)
        pointers = set(now.git_pointers - self._survey.git_pointers)
        for folder in now.git_folders - self._survey.git_folders:
            pointers.add(folder / "commondir")
            with suppress(OSError):
                yield from _disarm_hooks(folder / "hooks")
            for name in ("config", "config.worktree"):
                with suppress(OSError):
                    yield from _disarm_config(folder / name)
        for pointer in pointers:
            if pointer_in(pointer) not in (None, *now.git_folders):
                yield from _set_aside(pointer)


def _target(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _disarm_hooks(hooks: Path) -> Iterator[str]:
    if hooks.is_symlink() or any(each.suffix != ".sample" for each in hooks.iterdir()):
        yield from _set_aside(hooks)


def _disarm_config(path: Path) -> Iterator[str]:
    """A new repository keeps its ordinary settings."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_CONFIG:
        yield from _set_aside(path)
        return
    lines, kept, section = path.read_bytes().split(b"\n"), [], ""
    for line in lines:
        text = line.decode(errors="replace").strip(" \t")
        if text.startswith("["):
            section = header[1] if (header := _SECTION.fullmatch(text)) else ""
            kept += [line] * bool(header)
        elif not text or (
            (entry := _ENTRY.fullmatch(text))
            and _HARMLESS.fullmatch(f"{section}.{entry[1]}".lower())
        ):
            kept.append(line)
    if kept != lines:
        yield from _set_aside(path)
        with opened(path.parent) as parent:
            file = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=parent)
        with open(file, "wb") as stream:
            stream.write(b"\n".join(kept))


def _set_aside(path: Path) -> Iterator[str]:
    if not os.path.lexists(path):
        return
    path = next((each for each in reversed(path.parents) if each.is_symlink()), path)
    names = (f"{path}{_SUFFIX}{number or ''}" for number in count())
    aside = Path(next(name for name in names if not os.path.lexists(name)))
    with suppress(OSError), opened(path.parent) as parent:
        if not os.access(path.parent, os.W_OK):
            os.chmod(".", os.fstat(parent).st_mode | 0o700, dir_fd=parent)
        os.rename(path.name, aside.name, src_dir_fd=parent, dst_dir_fd=parent)
        yield str(aside)


@contextmanager
def opened(folder: Path) -> Iterator[int]:
    """Through no link, since a running command could make one lead out of the sandbox."""
    current = os.open("/", os.O_RDONLY)
    try:
        for name in folder.parts[1:]:
            flags = os.O_NOFOLLOW | os.O_DIRECTORY | getattr(os, "O_PATH", os.O_RDONLY)
            previous, current = current, os.open(name, flags, dir_fd=current)
            os.close(previous)
        yield current
    finally:
        os.close(current)
