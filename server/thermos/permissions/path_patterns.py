"""Matches paths against patterns in gitignore syntax, in any letter case."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thermos.core.secret_files import plain_name
from thermos.permissions.rules import Rule, Source, excess_of
from thermos.util.errors import ThermosError
from thermos.util.files import folded

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_STARS = re.compile(r"(\\.|(?<![^/!])\*\*(?![^/\s]))|\*+")
_WILDCARD = re.compile(r"[*?\[\\]")
_ANCHOR = re.compile(r"//|~(?:/|$)|/|(?=[A-Za-z]:/)|(?:\./)?(?:\.\./)+")
_WINDOWS_PATH = re.compile(r"[^/]*\\[^\[\]?!# ][^/]*")


def _key(path: Path) -> str:
    """With a final slash and no first one. `C:\\Users` is `c/users/`."""
    text = folded(path.as_posix())
    return f"{plain_name(text) if sys.platform == 'win32' else text}/".lstrip("/")


def compiled(lines: Iterable[str]) -> "GitIgnoreSpec":
    """Raises ValueError for a line that is malformed. The caller has checked `excess_of`."""
    from pathspec import GitIgnoreSpec

    # Inside a name, a run of stars means what one does, but would be matched as many.
    single = [_STARS.sub(lambda match: match[1] or "*", line) for line in lines]
    try:
        return GitIgnoreSpec.from_lines(single, backend="simple")
    except re.error as error:
        raise ValueError(error.msg) from error


def ignore_patterns(lines: Iterable[str]) -> list[Any]:
    """Like Git, it skips a malformed line. It also skips one that is past the limits."""
    return _well_formed(line for line in lines if not excess_of(line))


def _well_formed(lines: Iterable[str]) -> list[Any]:
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError):
            patterns += compiled([line]).patterns
    return patterns


class PathPatterns:
    """Lines that start from one folder, or from the top of every drive. Each has a label."""

    def __init__(self, base: Path | None, lines: Sequence[tuple[str, str]]) -> None:
        from pathspec import GitIgnoreSpec

        self._base = _key(base) if base else ""
        self._labels: list[str] = []
        patterns: list[Any] = []
        for line, label in lines:
            # `app/[id]/` is more often a route than a character class, so it matches as both.
            literal = re.sub(r"(?<!\\)\[|\\$", r"\\\g<0>", line)
            # Git takes a comment after a pattern for part of it, which would then deny nothing.
            spellings = dict.fromkeys((line, literal, re.sub(r"\s+#.*", "", line)))
            found = _well_formed(map(folded, spellings))
            patterns += found
            self._labels += [label] * len(found)
        self._spec = GitIgnoreSpec(patterns, backend="simple")
        self._label_of = lru_cache(maxsize=4096)(self._look_up)

    def match(self, path: Path, *, is_folder: bool) -> str | None:
        """The label of the line that covers the path."""
        if not (key := _key(path)).startswith(self._base) or key == self._base:
            return None
        relative, end = key[len(self._base) : None if is_folder else -1], 0
        # As in Git, nothing is excepted inside a folder that is covered as a whole.
        while end := relative.find("/", end, -1) + 1:
            if label := self._label_of(relative[:end]):
                return label
        return self._label_of(relative)

    def _look_up(self, relative: str) -> str | None:
        result = self._spec.check_file(relative, separators=())
        return self._labels[result.index or 0] if result.include else None


def for_ignore_file(folder: Path, lines: Sequence[str], label: str) -> Iterator[PathPatterns]:
    lines = [line for line in lines if not line.lstrip().startswith("#")]
    if excess := next(filter(None, map(excess_of, lines)), None):
        raise ThermosError(excess)
    # To Git, `a/**` covers what the folder holds but not the folder, so exceptions can follow.
    tidied = (
        re.sub(r"(?<=/\*\*)$", "/*", re.sub(r"^(!?)\./", r"\1/", x)) for x in map(_tidy, lines)
    )
    return _with_link_targets(folder, [(line, label) for line in tidied])


def for_rules(rules: Sequence[Rule], user_home: Path) -> Iterator[PathPatterns]:
    """An exception with `!` reaches only the relative rules before it, of the same source."""
    for source, own in groupby(rules, lambda rule: rule.source):
        relative = []
        for rule in own:
            pattern = _tidy(rule.patterns[0])
            if not _ANCHOR.match(pattern):
                # One folder's name, as in `secrets/**`, matches at any depth.
                pattern = re.sub(r"^(!?)\./", r"\1", pattern).replace("#", r"\#")
                pattern = re.sub(r"^(!?)([^/]+/\*\*)$", r"\1**/\2", pattern)
                relative.append(("**" if pattern in ("", ".") else pattern, rule.label))
                continue
            base, line = anchored(pattern, source, user_home)
            yield from _with_link_targets(base, [(line, rule.label)])
        if relative:
            yield from _with_link_targets(source.folder, relative)


def anchored(pattern: str, source: Source, user_home: Path) -> tuple[Path | None, str]:
    """The folder that a rule's path starts from, and the rest of it as a line of an ignore file."""
    if not (anchor := _ANCHOR.match(pattern := _tidy(pattern))):
        return source.folder, re.sub(r"^\.(/|$)", "/", pattern).replace("#", r"\#")
    rest = re.sub(r"^([A-Za-z]):/", r"\1/", pattern[anchor.end() :]) or "**"
    above = Path(os.path.normpath(source.folder / anchor[0]))
    bases = {"//": None, "": None, "/": source.root, "~/": user_home, "~": user_home}
    return bases.get(anchor[0], above), f"/{rest}"


def fixed_parts(line: str) -> list[str]:
    """The names before its first wildcard."""
    return list(takewhile(lambda part: not _WILDCARD.search(part), line.strip("/").split("/")))


def _tidy(line: str) -> str:
    """Patterns written on Windows separate folders with backslashes."""
    line = line.strip() if not line.endswith("\\ ") else line
    return line.replace("\\", "/") if _WINDOWS_PATH.fullmatch(line + "x") else line


def _with_link_targets(
    base: Path | None, lines: Sequence[tuple[str, str]]
) -> Iterator[PathPatterns]:
    """A line that leads through a link also covers the place where the link leads."""
    yield PathPatterns(base, lines)
    for line, label in lines:
        if line and not line.startswith(("#", "!")):
            parts = line.removeprefix("**/").strip("/").split("/")
            plain = fixed_parts("/".join(parts))
            named = Path(base or "/", *plain)
            with suppress(ValueError):
                if named.is_absolute() and (real := Path(os.path.realpath(named))) != named:
                    name = _WILDCARD.sub(r"\\\g<0>", real.name)
                    rest = "/".join(["", name, *parts[len(plain) :]])
                    yield PathPatterns(real.parent, [(rest, label)])
