"""What a hook's exit code and output ask for."""

import json
import os
from contextlib import suppress
from typing import Any, Literal

from attrs import evolve, frozen

from thermos.core.messages import Json
from thermos.hooks.definitions import Hook

Decision = Literal["allow", "ask", "block"]

_BLOCKING_EXIT = 2
_SHELL_FAILURES = (126, 127)
_POWERSHELL_FAILURES = ("CommandNotFoundException", "is not recognized as")
_COMMON_FIELDS: dict[str, type] = {
    "continue": bool,
    "stopReason": str,
    "systemMessage": str,
    "suppressOutput": bool,
    "decision": str,
    "reason": str,
    "hookSpecificOutput": dict,
}
_CONTEXT_FIELDS: dict[str, type] = {"hookEventName": str, "additionalContext": str}
_SPECIFIC_FIELDS: dict[str, dict[str, type]] = {
    "PreToolUse": _CONTEXT_FIELDS
    | {"permissionDecision": str, "permissionDecisionReason": str, "updatedInput": dict},
    "PreCompact": {"hookEventName": str},
    "Notification": {"hookEventName": str},
}
_DECISIONS: dict[str, Decision] = {
    "allow": "allow",
    "approve": "allow",
    "ask": "ask",
    "deny": "block",
    "block": "block",
}
_DECIDING = {"continue", "decision", "hookSpecificOutput", "permissionDecision", "updatedInput"}
_UNREAD = "Its answer could not be read."
_PRINTS_CONTEXT = ("UserPromptSubmit", "SessionStart")
_CANNOT_BLOCK = ("SessionStart", "Notification")


@frozen
class Verdict:
    """The answer of one run of a hook."""

    hook: Hook
    decision: Decision | None = None
    reason: str = ""
    context: str = ""
    """For the model."""
    updated_input: Json | None = None
    halt: str | None = None
    """Why the turn must end."""
    message: str = ""
    """For the user."""
    warnings: tuple[str, ...] = ()


def failed(hook: Hook, why: str) -> Verdict:
    """A guard that gave no answer has not let the call pass."""
    decision: Decision | None = "block" if hook.is_guard else None
    return Verdict(hook, decision, f"It {why}", warnings=(f"The {hook.label} {why}",))


def read_verdict(hook: Hook, code: int, stdout: str, stderr: str) -> Verdict:
    printed = _json_object(stdout)
    if code < 0:
        return failed(hook, f"was ended by signal {-code}.")
    if code and printed is None and _never_started(hook, code, stderr):
        return failed(hook, f"could not start. {stderr}".rstrip())
    if printed is not None:
        verdict = _from_json(hook, printed)
    elif code == 0 and hook.event in _PRINTS_CONTEXT:
        verdict = Verdict(hook, context=stdout)
    elif code == 0 and stdout.startswith("{"):
        warning = f"The {hook.label} printed JSON that is not valid."
        verdict = Verdict(hook, "ask" if hook.is_guard else None, _UNREAD, warnings=(warning,))
    else:
        verdict = Verdict(hook)
    can_block = hook.event not in _CANNOT_BLOCK
    if code == _BLOCKING_EXIT and can_block:
        stated = verdict.reason if verdict.decision == "block" else ""
        return evolve(verdict, decision="block", reason=stated or stderr or "(no reason given)")
    if code and (printed is None or code == _BLOCKING_EXIT):
        warning = f"The {hook.label} failed with exit code {code}. {stderr}".rstrip()
        return evolve(verdict, warnings=(*verdict.warnings, warning))
    return verdict


def _never_started(hook: Hook, code: int, stderr: str) -> bool:
    """An interpreter reports a missing script with a code of its own, and Python's is 2."""
    missing = (each.name for each in hook.scripts if not os.path.lexists(each))
    signs = (*missing, *(_POWERSHELL_FAILURES if code == 1 else ()))
    return code in _SHELL_FAILURES or any(sign in stderr for sign in signs)


def _json_object(text: str) -> Json | None:
    with suppress(ValueError, RecursionError):
        if text.startswith("{"):
            return dict(json.loads(text, strict=False))
    return None


def _from_json(hook: Hook, printed: Json) -> Verdict:
    unused: list[str] = []

    def usable(fields: Json, types: dict[str, type]) -> dict[str, Any]:
        kept = {k: v for k, v in fields.items() if k in types and isinstance(v, types[k])}
        unused.extend(k for k, v in fields.items() if k not in kept and v is not None)
        return kept

    common = usable(printed, _COMMON_FIELDS)
    types = _SPECIFIC_FIELDS.get(hook.event, _CONTEXT_FIELDS)
    specific = usable(common.get("hookSpecificOutput", {}), types)
    word = specific.get("permissionDecision") or common.get("decision") or ""
    decision = "block" if common.get("decision") == "block" else _DECISIONS.get(word.lower())
    reason = specific.get("permissionDecisionReason") or common.get("reason") or ""
    if word and (decision is None or hook.event in _CANNOT_BLOCK):
        unused.append(f'the decision "{word}"')
        decision = "ask" if hook.is_guard else None
    elif hook.is_guard and decision != "block" and _DECIDING.intersection(unused):
        decision, reason = "ask", _UNREAD
    halts = common.get("continue") is False and hook.event not in ("PreCompact", "Notification")
    warning = f"The {hook.label} returned what Thermos does not support: {', '.join(unused)}."
    return Verdict(
        hook,
        decision,
        reason or "(no reason given)",
        specific.get("additionalContext", "").strip(),
        specific.get("updatedInput"),
        common.get("stopReason", "") if halts else None,
        common.get("systemMessage", ""),
        (warning,) * bool(unused),
    )
