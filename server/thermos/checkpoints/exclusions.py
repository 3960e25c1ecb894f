"""What snapshots leave out, beyond the ignore files that Git finds in the workspace."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from thermos.checkpoints.stamps import folders_of
from thermos.core.secret_files import is_secret
from thermos.permissions.path_patterns import ignore_patterns
from thermos.tools.core.walk import CACHE_FOLDERS, DEPENDENCY_FOLDERS, ignore_lines, repository_root


@frozen
class Exclusions:
    own_folders: frozenset[str]
    """Thermos's own, relative to the workspace and with a trailing slash."""
    patterns: str
    """In the format of an ignore file at the top of the workspace."""

    @classmethod
    def read(cls, workspace: Path, own: Iterable[Path]) -> "Exclusions":
        inside = (path for path in own if workspace in path.parents)
        folders = frozenset(f"{path.relative_to(workspace).as_posix()}/" for path in inside)
        lines = [*_inherited(workspace), *(f"{name}/" for name in DEPENDENCY_FOLDERS)]
        lines += ["/" + re.sub(r"[*?[\\]", r"\\\g<0>", folder) for folder in sorted(folders)]
        return cls(folders, "\n".join([*lines, ""]))

    def admits(self, workspace: Path, path: str) -> bool:
        """Whether it may be recorded once a call names it, even if it is ignored."""
        return (
            self.own_folders.isdisjoint(folders_of(path))
            and ".git" not in path.lower().split("/")
            and not is_secret(path)
            and not (workspace / path).is_dir()
        )

    def to_stamp(self, left_out: Iterable[str]) -> list[str]:
        """All but caches and Thermos's own folders, whose changes are of no interest."""
        caches = tuple(f"/{name}/" for name in CACHE_FOLDERS)
        names = (name for name in left_out if not f"/{name}".endswith(caches))
        return [name for name in names if not any(x.startswith(name) for x in self.own_folders)]


def _inherited(workspace: Path) -> Iterator[str]:
    """The rules from the top of the repository down to the workspace, weakest first."""
    top = repository_root(workspace) or workspace
    folders = [each for each in (*workspace.parents[::-1], workspace) if each.is_relative_to(top)]
    for folder, name in [(top, ".git/info/exclude"), *((each, ".gitignore") for each in folders)]:
        way = workspace.relative_to(folder).parts
        lines = ignore_lines(folder / name)
        # Like the search tools: a workspace that is itself ignored was still asked for.
        if not (way and _ignores(lines, "/".join(way) + "/")):
            for line in lines:
                yield from _moved_down(line, way)


def _ignores(lines: list[str], folder: str) -> bool:
    matching = [each for each in ignore_patterns(lines) if each.match_file(folder)]
    return bool(matching and matching[-1].include)


def _moved_down(line: str, way: tuple[str, ...]) -> list[str]:
    """What a rule of an outer folder says about the folder that `way` leads to."""
    sign, rule = ("!", line[1:]) if line.startswith("!") else ("", line)
    if not way or "/" not in rule.rstrip("/ "):
        return [line]
    return [f"{sign}/{rest}" for rest in _rests(rule.removeprefix("/"), way) if rest]


def _rests(rule: str, way: tuple[str, ...]) -> list[str]:
    if not way:
        return [rule]
    first, _, rest = rule.partition("/")
    if first == "**":
        return _rests(rule, way[1:]) + _rests(rest, way)
    return _rests(rest, way[1:]) if fnmatchcase(way[0], first) else []
