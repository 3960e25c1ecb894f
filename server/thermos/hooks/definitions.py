"""What the `hooks` of one settings file define, and what in them is wrong or not supported."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from attrs import evolve, frozen

from thermos.inputs.model import Consent
from thermos.permissions.rules import Rule, Source, parse_rule
from thermos.util.files import digest

Event = Literal[
    "PreToolUse",
    "PostToolUse",
    "UserPromptSubmit",
    "Stop",
    "SubagentStop",
    "SessionStart",
    "PreCompact",
    "Notification",
]
Report = Callable[[str], None]

_EVENTS: dict[str, Event] = {name.lower(): name for name in get_args(Event)}
_WITHOUT_MATCHER = ("UserPromptSubmit", "Stop")
_MATCHED_VALUES = {
    "SessionStart": ("startup", "resume", "compact"),
    "PreCompact": ("manual", "auto"),
    "Notification": ("permission_prompt", "idle_prompt"),
}
_NAMES = re.compile(r"[\w\-, |]+", re.ASCII)
_LONGEST_MATCHER, _MOST_REPEATS = 10_000, 4
_PLAIN_GROUP = re.compile(r"\((\?[:!=])?([\w|$-]*|[\w.]*)\)")
_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    "type": (str,),
    "command": (str,),
    "args": (list,),
    "shell": (str,),
    "timeout": (int, float),
    "async": (bool,),
    "if": (str,),
    "statusMessage": (str,),
}
_COMMENTS = {"description", "comment", "_comment", "//"}
_DEFAULT_SECONDS, _PROMPT_SECONDS, _MOST_SECONDS = 600, 30, 86_400


@frozen
class Hook:
    """One command, and when it runs."""

    definition: str
    """A digest of all that was written for it."""
    event: Event
    matcher: str
    source: Source
    path: Path
    command: str = ""
    args: tuple[str, ...] | None = None
    """With these, the command is a program that is started without a shell."""
    is_powershell: bool = False
    timeout: float = _DEFAULT_SECONDS
    in_background: bool = False
    condition: Rule | None = None
    status: str | None = None
    fault: str | None = None
    """Why it cannot start. It is kept so that a broken guard refuses its calls."""
    scripts: tuple[Path, ...] = ()
    consent: Consent | None = None
    """Set while it waits for the user's consent. Until then it does not run."""
    script_changed: bool = False
    """The user agreed to this definition when its script was different."""

    @property
    def id(self) -> str:
        return f"hook:{self.event}:{self.definition[:8]}"

    @property
    def line(self) -> str:
        return self.command if self.args is None else shlex.join((self.command, *self.args))

    @property
    def when(self) -> str:
        return f"{self.event} ({self.matcher})" if self.matcher else self.event

    @property
    def label(self) -> str:
        line = " ".join(self.line.split())
        return f"{self.event} hook `{line if len(line) <= 80 else line[:80] + '...'}`"

    @property
    def is_guard(self) -> bool:
        return self.event == "PreToolUse" and not self.in_background

    def matches(self, value: str, aliases: Sequence[str] = ()) -> bool:
        """An alias counts only where it is named, since no pattern was written for it."""
        if not self.matcher:
            return True
        if _NAMES.fullmatch(self.matcher):
            named = {each.strip() for each in re.split("[|,]", self.matcher)}
            return not named.isdisjoint((value, *aliases))
        return bool(_pattern_fault(self.matcher) or re.search(self.matcher, value))


def parse_hooks(table: object, source: Source, path: Path, report: Report) -> Iterator[Hook]:
    if not isinstance(table, dict):
        return report('"hooks" must be a JSON object with a list for each event, so none runs.')
    for name, groups in table.items():
        if name in _COMMENTS or not groups:
            continue
        if (event := _EVENTS.get(name.lower())) is None:
            report(f"The hook event {name} is not supported, so its hooks do not run.")
            continue
        for group in groups if isinstance(groups, list) else [groups]:
            blank = Hook("", event, "", source, path)
            yield from _parse_group(group, blank, report)


def _parse_group(group: Any, blank: Hook, report: Report) -> Iterator[Hook]:
    event, matcher = blank.event, group.get("matcher") if isinstance(group, dict) else None
    if isinstance(matcher, str) and matcher.strip() != "*" and event not in _WITHOUT_MATCHER:
        blank = evolve(blank, matcher=matcher.strip())
    elif matcher and matcher not in ("*", ".*") and event in _WITHOUT_MATCHER:
        report(f"{event} takes no matcher, so its hooks run every time.")
    if not (isinstance(group, dict) and isinstance(group.get("hooks"), list)):
        handlers, fault = [group], 'each entry must be an object with a "hooks" list'
    else:
        handlers, fault = group["hooks"], _pattern_fault(blank.matcher) or ""
        if not isinstance(matcher, str | None):
            fault = '"matcher" must be a string'
        for field in sorted(group.keys() - {"matcher", "hooks"} - _COMMENTS):
            report(f'The field "{field}" of a {event} entry is not supported, and has no effect.')
    if (values := _MATCHED_VALUES.get(event)) and not any(map(blank.matches, values)):
        report(f"{blank.when} never runs: Thermos has only {', '.join(values)}.")
    for raw in handlers:
        if isinstance(raw, dict) and (kind := raw.get("type", "command")) != "command":
            report(f'A {blank.when} hook does not run: the type "{kind}" is not supported.')
            continue
        hook = evolve(blank, definition=digest([event, blank.matcher, raw]))
        if why := fault or _handler_fault(raw):
            command = raw.get("command") if isinstance(raw, dict) else raw
            hook = evolve(hook, command=str(command or ""), fault=why)
            refuses = " It refuses the calls that it guards." * hook.is_guard
            report(f"A {hook.when} hook cannot start: {why}.{refuses}")
            yield hook
        else:
            yield _complete(hook, raw, report)


def _pattern_fault(matcher: str) -> str | None:
    if _NAMES.fullmatch(matcher):
        return None
    # A match cannot be interrupted, and repeats can make it take years.
    bare = re.sub(r"\\.", ".", matcher)
    repeats = max(len(re.findall(r"[*+{]", part)) for part in bare.split("|"))
    nests = re.search(r"\)[*+{]", _PLAIN_GROUP.sub("_", _PLAIN_GROUP.sub("_", bare)))
    if len(matcher) > _LONGEST_MATCHER or repeats > _MOST_REPEATS or nests:
        return (
            f"its matcher repeats a group that holds more than names, has over {_MOST_REPEATS} "
            f"repeats in one alternative, or has over {_LONGEST_MATCHER:,} characters"
        )
    try:
        re.compile(matcher)
    except (re.error, OverflowError, RecursionError) as error:
        return f"its matcher is not a valid regular expression ({error})"
    return None


def _handler_fault(raw: object) -> str | None:
    if not (isinstance(raw, dict) and str(raw.get("command") or "").strip()):
        return 'it must be an object with a "command"'
    for field, types in _FIELD_TYPES.items():
        if raw.get(field) is not None and type(raw[field]) not in types:
            kind = {str: "a string", list: "a list", bool: "true or false"}.get(types[0])
            return f'"{field}" must be {kind or "a number of seconds"}'
    if not all(isinstance(each, str) for each in raw.get("args") or ()):
        return '"args" must be a list of strings'
    if raw.get("timeout") is not None and not raw["timeout"] > 0:
        return '"timeout" must be more than 0'
    if raw.get("shell") not in (None, "bash", "powershell"):
        return '"shell" must be bash or powershell'
    return None


def _complete(hook: Hook, raw: dict[str, Any], report: Report) -> Hook:
    usual = _PROMPT_SECONDS if hook.event == "UserPromptSubmit" else _DEFAULT_SECONDS
    hook = evolve(
        hook,
        command=raw["command"].strip(),
        args=None if raw.get("args") is None else tuple(raw["args"]),
        is_powershell=raw.get("shell") == "powershell",
        timeout=min(raw.get("timeout") or usual, _MOST_SECONDS),
        in_background=bool(raw.get("async") or raw.get("asyncRewake")),
        condition=parse_rule(raw["if"], hook.source) if raw.get("if") else None,
        status=raw.get("statusMessage"),
    )
    if hook.condition and hook.condition.excess:
        hook = evolve(hook, condition=None)
    if raw.get("if") and not hook.event.endswith("ToolUse"):
        report(f'The {hook.label} never runs, since "if" is only for tool events.')
    elif raw.get("if") and not hook.condition:
        report(f'The "if" of the {hook.label} is not a rule that Thermos knows, so it is not used.')
    for field in sorted(raw.keys() - _FIELD_TYPES.keys() - _COMMENTS):
        report(f'The field "{field}" of the {hook.label} is not supported.')
    return hook
