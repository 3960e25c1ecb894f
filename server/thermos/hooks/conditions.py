"""Whether a tool hook is meant for a call: its matcher, and its `if` rule."""

import re
from pathlib import Path

from thermos.core.secret_files import user_home
from thermos.hooks.definitions import Hook
from thermos.hooks.tool_views import View
from thermos.permissions.path_patterns import for_rules
from thermos.permissions.rules import Rule
from thermos.tools.commands.shells import has_bash_syntax
from thermos.tools.commands.words import runs_in
from thermos.tools.core.base import ToolContext

_TOOLS_OF = {
    "command": ("Bash",),
    "read": ("Read", "Grep", "Glob"),
    "write": ("Edit", "Write"),
    "site": ("WebFetch",),
    "subagent": ("Agent",),
    "skill": ("Skill",),
}


def applies(hook: Hook, view: View, context: ToolContext) -> bool:
    if not hook.matches(view.name, view.aliases):
        return False
    return hook.condition is None or _may_hold(hook.condition, view, context)


def guards_hosted(hook: Hook, tool: str) -> bool:
    """Whether it is a guard written for this web tool, which it cannot check at the provider."""
    name = tool.title().replace("_", "")
    is_for_all = hook.matches("")
    return hook.is_guard and not (hook.consent or is_for_all) and hook.matches(name, (tool,))


def _may_hold(rule: Rule, view: View, context: ToolContext) -> bool:
    """In doubt it holds, since the hook can look more closely."""
    if rule.subject == "tool":
        return any(map(rule.matches, (view.name, *view.aliases)))
    if view.name not in _TOOLS_OF[rule.subject]:
        return False
    if rule.subject == "command":
        command = view.input["command"]
        runs = [*runs_in(command, {}, is_bash=has_bash_syntax(context.settings.shell))]
        if re.search("[$`]", command) or any(run.is_unknown for run in runs):
            return True
        lines = (
            " ".join((program, *run.words[1:]))
            for run in runs
            for program in (run.program, *run.words[:1])
        )
        return any(map(rule.matches, (command, *lines)))
    if path := view.input.get("file_path"):
        patterns = for_rules([rule], user_home(context.environment))
        return any(each.match(Path(path), is_folder=False) for each in patterns)
    name = view.input.get("subagent_type") or view.input.get("skill")
    return not name or rule.matches(name)
