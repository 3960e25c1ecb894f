"""One permission rule, in Claude Code's syntax: `Tool` or `Tool(specifier)`."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from attrs import frozen

Effect = Literal["deny", "ask", "allow"]
Subject = Literal["tool", "read", "write", "command", "site", "subagent", "skill"]

_LONGEST_PATTERN = 1_000
_MOST_WILDCARDS = 8
_RULE = re.compile(r"([^(]*)(?:\((.*?)\)?)?", re.DOTALL)
_PARAMETER = re.compile(
    r"(model|isolation|subagent_type|run_in_background|dangerouslyDisableSandbox|file_path|url"
    r"|command|timeout) ?:(?!\*$)"
)
# Claude Code's names for whole tools. Any other name is one of Thermos's, or an MCP tool's.
_TOOLS = {
    "read": ("read_file", "search"),
    "grep": ("search",),
    "glob": ("list_files",),
    "ls": ("list_files",),
    "edit": ("edit_file", "write_file", "generate_image"),
    "write": ("write_file", "generate_image"),
    "todowrite": ("update_checklist",),
    "bash": ("run_command",),
    "webfetch": ("web_fetch",),
    "websearch": ("web_search",),
    "agent": ("run_subagent",),
    "task": ("run_subagent",),
    "askuserquestion": ("ask_user",),
}
# What the specifier stands for, after each of these names.
_SUBJECTS: dict[Subject, str] = {
    "read": "read grep glob ls notebookread read_file search list_files",
    "write": "edit write multiedit notebookedit edit_file write_file apply_patch",
    "command": "bash powershell run_command",
    "site": "webfetch web_fetch browser",
    "subagent": "agent task run_subagent",
    "skill": "skill load",
}


@frozen
class Source:
    """Where rules are stated."""

    label: str
    root: Path
    """What `/path` starts from."""
    folder: Path
    """What `path` and `./path` start from."""


@frozen
class Rule:
    """What a rule matches. The list that holds it says what then happens."""

    text: str
    source: Source
    subject: Subject
    patterns: tuple[str, ...]
    name: str
    """Of the tool, in lower case."""
    specifier: str

    @property
    def label(self) -> str:
        return f"{self.text} in {self.source.label}"

    def matches(self, value: str) -> bool:
        """Not for paths, where the order of the rules matters."""
        return any(fnmatchcase(value.lower(), each) for each in self.patterns)

    @property
    def excess(self) -> str | None:
        return excess_of(self.specifier) if self.subject in ("read", "write", "site") else None

    def why_unmatched(self) -> str | None:
        if excess := self.excess:
            return excess
        if self.subject != "tool" and _PARAMETER.match(self.specifier):
            return "Thermos does not match a tool's parameters"
        is_known = self.name in _TOOLS or self.name == "remember" or subject_of(self.name)
        if not (is_known or re.search(r"[_*?]", self.name)):
            return "Thermos has no tool of that name"
        return None


def excess_of(pattern: str) -> str | None:
    """The limit that it passes, if any. Each wildcard multiplies the time that a match may take."""
    if len(pattern) > _LONGEST_PATTERN or len(re.findall(r"\*+", pattern)) > _MOST_WILDCARDS:
        return (
            f"a pattern may have at most {_LONGEST_PATTERN:,} characters and "
            f"{_MOST_WILDCARDS} wildcards"
        )
    return None


def subject_of(name: str) -> Subject | None:
    """What a specifier stands for after this tool's name."""
    return next((each for each, names in _SUBJECTS.items() if name in names.split()), None)


def parse_rule(text: str, source: Source) -> Rule | None:
    """None for a specifier after a name that takes none."""
    match = _RULE.fullmatch(text := text.strip())
    assert match
    name, specifier = match[1].strip().lower(), (match[2] or "").strip()
    subject = subject_of(name)
    if name == "skill" and not specifier:
        specifier = "*"
    whole = specifier == "*" and subject in (None, "command", "site", "subagent")
    if whole or not specifier or name.startswith("mcp__"):
        # An MCP server's name stands for all its tools.
        return Rule(text, source, "tool", _TOOLS.get(name, (name, f"{name}__*")), name, "")
    return subject and Rule(text, source, subject, _patterns(subject, specifier), name, specifier)


def _patterns(subject: Subject, specifier: str) -> tuple[str, ...]:
    if subject in ("read", "write"):
        return (specifier,)
    specifier = " ".join(specifier.lower().split())
    if subject == "site":
        host = re.sub(r"^domain ?: ?|\w+://|(:\d+)?(/.*)?$", "", specifier).strip("[].")
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
        return (host,)
    # Only * is a wildcard. At the end and after a space or colon, it may also stand for nothing.
    pattern = re.sub(r"[?\[]", r"[\g<0>]", re.sub(r"""["']""", "", specifier))
    if pattern.endswith((":*", " *")):
        start = pattern[:-2].rstrip()
        return (start, f"{start} *", pattern)
    return (pattern,)
