"""What allow rules cover. Where a deny rule errs towards more, these err towards less."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from attrs import frozen

from thermos.permissions.denials import names_of
from thermos.permissions.path_patterns import PathPatterns, anchored, fixed_parts
from thermos.permissions.rules import Rule, Subject, subject_of

_MCP_SERVER = re.compile(r"mcp__[^*?\[]+?(__.*)?")
_LOCAL = re.compile(r"localhost|127\..*|::1")


@frozen
class Use:
    """What an allow rule has to cover."""

    subject: Subject
    value: str
    """A host, an absolute path, or a command as `spelled` gives it."""
    match: Literal["pattern", "words", "line"] = "pattern"
    """For a command: a rule may have wildcards, must have its words, or must be its very text."""


@frozen
class _Paths:
    writing: bool
    patterns: PathPatterns
    stem: Path
    """The part of the rule before its first wildcard."""


@frozen
class Allowances:
    _rules: tuple[Rule, ...] = ()
    _paths: tuple[_Paths, ...] = ()

    @classmethod
    def of_rules(cls, rules: Sequence[Rule], user_home: Path) -> "Allowances":
        paths, rules = [], [rule for rule in rules if not rule.excess]
        for rule in rules:
            if (subject := subject_of(rule.name)) in ("read", "write"):
                if not rule.specifier and rule.name not in ("read", "edit", "write"):
                    continue
                base, line = anchored(rule.specifier or "//**", rule.source, user_home)
                stem = Path(base or "/", *fixed_parts(line))
                patterns = PathPatterns(base, [("/**" if line == "/" else line, rule.label)])
                paths.append(_Paths(subject == "write", patterns, stem))
        return cls(tuple(rules), tuple(paths))

    @property
    def is_empty(self) -> bool:
        return not self._rules

    def __add__(self, other: "Allowances") -> "Allowances":
        return Allowances(self._rules + other._rules, self._paths + other._paths)

    def has_tool(self, name: str) -> bool:
        return any(rule.subject == "tool" and rule.matches(name) for rule in self._rules)

    def covers(self, use: Use, guarded: Sequence[Callable[[Path], bool]]) -> bool:
        """A path that is guarded in some way needs a rule whose stem is guarded in that way too."""
        if use.subject in ("read", "write"):
            return all(self._has_path(x, use, guarded) for x in names_of(Path(use.value)))
        if use.subject == "site":
            return self.has_tool("web_fetch") or any(
                rule.subject == "site" and _has_host(rule.patterns[0], use.value)
                for rule in self._rules
            )
        return self.has_tool("run_command") or any(
            rule.subject == "command" and _has_command(rule.specifier, use) for rule in self._rules
        )

    def _has_path(self, path: Path, use: Use, guarded: Sequence[Callable[[Path], bool]]) -> bool:
        is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
        return any(
            (each.writing or use.subject == "read")
            and each.patterns.match(path, is_folder=is_folder)
            and all(guard(each.stem) for guard in guarded if guard(path))
            for each in self._paths
        )


def spelled(words: Sequence[str]) -> str:
    """A command without its quotes, in which a space still only separates words."""
    return " ".join(word.replace(" ", "\0") for word in words)


def why_not_honoured(rule: Rule) -> str | None:
    if re.search(r"[*?\[]", rule.name) and not _MCP_SERVER.fullmatch(rule.name):
        return "a wildcard in a tool's name must follow mcp__SERVER__"
    if rule.name.startswith("mcp__") and "(" in rule.text:
        return "an MCP tool takes no pattern"
    if rule.name == "powershell":
        return "Thermos cannot split PowerShell commands"
    if rule.subject in ("read", "write") and rule.specifier.startswith("!"):
        return "only deny and ask rules have exceptions"
    if rule.subject == "site" and _LOCAL.fullmatch(rule.patterns[0]):
        return "local and private addresses always ask"
    if rule.subject == "site" and re.search(r"/[^/]", rule.specifier.split("://")[-1]):
        return "a site is allowed as a whole, with domain:HOST"
    return None


def _has_host(pattern: str, host: str) -> bool:
    """Only a leading wildcard crosses a dot, so `example.*` is not `example.evil.com`."""
    start = ".*" if pattern == "*" or pattern.startswith("*.") else ""
    rest = map(re.escape, re.split(r"\*+", pattern[bool(start) :]))
    return bool(re.fullmatch(start + "[^.]*".join(rest), host))


def _has_command(specifier: str, use: Use) -> bool:
    if use.match == "line":
        return specifier == use.value
    pattern = re.sub(r":\*$", " *", specifier)
    try:
        pattern = spelled(shlex.split(pattern))
    except ValueError:
        pattern = re.sub(r"""["']""", "", pattern)
    if use.match == "words" or "*" not in pattern:
        return pattern == use.value and "*" not in pattern
    patterns = (pattern, pattern.removesuffix(" *"))
    return any(fnmatchcase(use.value, re.sub(r"[?\[]", r"[\g<0>]", each)) for each in patterns)
