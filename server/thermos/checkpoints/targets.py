"""Reads from a command's words which files it writes and removes."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from thermos.checkpoints.git.shadow import blob_id
from thermos.checkpoints.stamps import stamp
from thermos.core.secret_files import is_secret
from thermos.inputs.links import real_path
from thermos.store.claims import Claims
from thermos.tools.commands.words import Run, runs_in
from thermos.tools.core.paths import show

_MOST_MATCHES = 10_000
_DEEPEST_FOLDER = 64
_MOST_RECORDED = 100
_MOST_RECORDED_BYTES = 256 * 2**20
_REMOVERS = ("rm", "rmdir", "unlink", "git rm")
_MOVERS = ("mv", "git mv")
_COPIERS = ("cp", "ln")
_REWRITERS = ("touch", "truncate", "chmod", "chown", "chgrp", "sed")
_PACKERS = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}
_PRINTERS = ("echo", "printf", "seq", "tee", "cd", "mkdir", "true", ":", "")
_READERS = ("cat", "head", "ls", "git add", "git status")
_SILENT = _PRINTERS + _REMOVERS + _MOVERS + _COPIERS + _REWRITERS
"""These print no file's content."""


def read_targets(command: str, workspace: Path) -> tuple[Claims, list[Path]]:
    """Its claims, and the files to record for it even if they are ignored or large.

    What the words do not show is not claimed, so a rewind asks about it.
    """
    reader, names_secret = _Reader(workspace), False
    for run in runs_in(command, {}, is_bash=True):
        names_secret |= any(map(is_secret, (*run.words, *run.reads)))
        with suppress(OSError, ValueError):  # A word that can be no path.
            reader.add(run)
    claims = reader.claims()
    names = (*claims.removes, *claims.writes, *(() if names_secret else claims.copies))
    sizes = ((stamp(workspace, name) or (0,))[0] for name in names)
    is_few = len(names) <= _MOST_RECORDED and sum(sizes) <= _MOST_RECORDED_BYTES
    return claims, [workspace / name for name in names] if is_few else []


class _Reader:
    def __init__(self, workspace: Path) -> None:
        self._workspace = self._folder = workspace
        self._writes: list[Path] = []
        self._redirects: list[Path] = []
        self._copies: list[Path] = []
        self._removes: list[Path] = []
        self._given: list[Path] = []
        self._contents: dict[Path, str] = {}
        self._printed: str | None = None
        self._lingers = self._reads = False

    def claims(self) -> Claims:
        piped, printed = (self._redirects, []) if self._reads else ([], self._redirects)
        return Claims(
            writes=self._names(map(real_path, self._writes + printed)),
            copies=self._names([*self._copies, *map(real_path, piped)]),
            removes=self._names(filter(os.path.lexists, self._removes)),
            reads=self._names(filter(os.path.lexists, self._given)),
            contents={
                show(real_path(path), self._workspace): blob_id(text.encode(errors="replace"))
                for path, text in self._contents.items()
            },
            lingers=self._lingers,
        )

    def _names(self, paths: Iterable[Path]) -> tuple[str, ...]:
        names = (show(path, self._workspace) for path in paths if path != self._workspace)
        return tuple(dict.fromkeys(name for name in names if not name.startswith("/dev/")))

    def add(self, run: Run) -> None:
        if run.is_unknown or len(self._folder.parts) > _DEEPEST_FOLDER:
            self._lingers = self._reads = True  # The rest of the line may do anything.
            return
        for path in self._paths(run.writes, run):
            self._redirects.append(path)
            if self._printed is not None:
                self._contents[path] = self._printed
        program, words = run.program, run.words[1:]
        if program == "git" and words:
            program, words = f"git {words[0]}", words[1:]
        self._printed = _printed(program, words, run)
        operands = [word for word in words if not word.startswith("-")]
        if program == "sed":
            is_in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words)
            operands = operands[1:] if is_in_place else []
        paths = list(self._paths(operands, run))
        if program == "cd":
            self._folder = paths[0] if paths else Path.home()
        elif program == "tee":
            self._redirects += paths
        elif program in _REMOVERS:
            self._removes += paths
        elif program in _REWRITERS:
            self._writes += paths
            self._contents |= dict.fromkeys(paths if program == "touch" else (), "")
        elif program in _PACKERS:
            self._removes += paths
            self._copies += [Path(f"{path}{_PACKERS[program]}") for path in paths]
        elif program in _MOVERS + _COPIERS and paths[1:]:
            *sources, target = paths
            self._removes += sources if program in _MOVERS else ()
            self._copies += [target / x.name for x in sources] if target.is_dir() else [target]
        elif program not in _PRINTERS + _READERS:
            self._given += paths
            self._lingers = True
        prints_files = bool(words) if program in ("cat", "sed") else program not in _SILENT
        self._reads |= bool(run.reads) or prints_files

    def _paths(self, words: Iterable[str], run: Run) -> Iterator[Path]:
        import bracex

        for word in words:
            names = [word]
            if word not in run.quoted:
                with suppress(bracex.ExpansionLimitException, RecursionError):
                    names = bracex.expand(word, limit=_MOST_MATCHES) if "{" in word else names
                names = [match for name in names for match in self._matches(name)]
            for name in names:
                if name and not re.search(r"[$`\0]", name):
                    path = self._folder / name
                    yield Path(os.path.normpath(real_path(path.parent) / path.name))

    def _matches(self, word: str) -> list[str]:
        word = os.path.expanduser(word)  # noqa: PTH111 (Path's fails on an unknown user)
        matches = glob.iglob(word, root_dir=self._folder)  # noqa: PTH207 (Path's takes dotfiles)
        return list(islice(matches, _MOST_MATCHES)) or [word]


def _printed(program: str, words: tuple[str, ...], run: Run) -> str | None:
    """What it probably prints. A wrong guess only means that a rewind asks."""
    if program == "echo":
        return " ".join(words) + "\n"
    if program == "printf" and words:
        return words[0].replace("\\n", "\n")
    return run.given if program == "cat" and not words else None
