"""Reads one task's prompt inputs as they are now."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from attrs import Factory, define, evolve

from thermos.core.markup import escape_tags
from thermos.core.secret_files import user_home
from thermos.hooks.definitions import Hook
from thermos.inputs.discovery import Discovery
from thermos.inputs.model import PromptInput
from thermos.inputs.roots import home_of
from thermos.inputs.scoped import covers, nested_rules, rules_beside
from thermos.mcp.tools import within_budget
from thermos.permissions.allowances import Allowances
from thermos.permissions.denials import Denials
from thermos.permissions.rules import parse_rule
from thermos.prompt.collect import collect, full_text, invocable, usable
from thermos.prompt.frozen import FrozenPrompt
from thermos.prompt.mcp_instructions import instruction_parts
from thermos.prompt.parts import PromptInputs
from thermos.runtime.workspace import Workspace, server_enabled
from thermos.tools.core.base import ToolError
from thermos.util.signals import Signal

_REMOTE_WAIT_SECONDS = 3.0
_LOADABLE = ("skill", "workflow", "optional_rule")
_SLASH_COMMAND = re.compile(r"([/$])(\S+)(.*)", re.DOTALL)
_COMMAND_NAME = re.compile(r"\w[\w:-]{0,99}")
_USER_ONLY = "Only the user can start this, by typing /{}. Do not carry out its steps another way."


def _undenied(nested: Discovery, denials: Denials) -> tuple[PromptInput, ...]:
    return tuple(x for x in nested.inputs if not (x.path and denials.of_path(x.path)))


@define(eq=False)
class TaskInputs:
    """The workspace's inputs under one task's toggles, with those that load only when needed."""

    _workspace: Workspace
    _task_id: str
    rules_met: set[str] = Factory(set)
    """The ids of the nested rules that tools have come across, sent or not."""
    met_rule: Signal = Factory(Signal)
    in_turn: list[PromptInput] = Factory(list)
    """The skills and workflows that this turn has used."""

    def allowances(self) -> Allowances:
        """What their `allowed-tools` approve, for the turn's subagents too."""
        workspace, toggles = self._workspace, self.toggles() if self.in_turn else {}
        rules = [
            rule
            for stated in map(workspace.allow_list, usable(self.in_turn, toggles))
            if not stated.consent and toggles.get(f"permissions:{stated.name}", True)
            for effect, text in stated.entries
            if not stated.why_unused(effect, text) and (rule := parse_rule(text, stated.source))
        ]
        return Allowances.of_rules(rules, user_home(workspace.config.environ))

    def toggles(self) -> dict[str, bool]:
        return self._workspace.toggles(self._task_id)

    def hooks(self) -> list[Hook]:
        return self._workspace.hooks(self._task_id)

    def enabled_servers(self) -> set[str]:
        servers, toggles = self._workspace.found.mcp.servers, self.toggles()
        return {each.id for each in servers if server_enabled(each, toggles)}

    async def read(self, *, patiently: bool = False) -> PromptInputs:
        """Patience gives the remote config and new MCP servers a few seconds to answer."""
        workspace, config = self._workspace, self._workspace.config
        config.settings()  # Starts fetching the remote config.
        before = config.remote.current()
        await workspace.read()
        if patiently:
            await config.remote.ready(_REMOTE_WAIT_SECONDS)
            await workspace.hub.settle()
            if config.remote.current() != before:
                await workspace.read()
        settings, servers = config.settings(), self.enabled_servers()
        offered = (tool for tool in workspace.hub.tools() if tool.server_id in servers)
        shown = [tool.definition for tool in within_budget(offered, settings.mcp_token_budget)]
        inputs = collect(workspace.found.discovery.inputs, shown, settings, self.toggles())
        notes = {name: config.redact(x) for name, x in workspace.hub.instructions(servers).items()}
        return evolve(inputs, parts=(*inputs.parts, *instruction_parts(notes)))

    def _usable(self, inputs: Sequence[PromptInput]) -> list[PromptInput]:
        return [self._workspace.without_keys(each) for each in usable(inputs, self.toggles())]

    def find(self, input_id: str) -> PromptInput | None:
        """As last read, switched on or not."""
        return self._workspace.found.discovery.get(input_id) or self.beside(input_id).get(input_id)

    def beside(self, input_id: str) -> Discovery:
        """What a nested rule's folder holds now. Empty for any other input."""
        workspace = self._workspace
        home = home_of(workspace.config.environ)
        found = rules_beside(workspace.path, input_id, workspace.consents(), home)
        if not found.inputs:
            return found
        # Unreadable settings must not make a rule look removed.
        return evolve(found, inputs=_undenied(found, evolve(workspace.denials(), fault=None)))

    def current_text(self, input_id: str) -> str:
        """Empty for one that is gone or switched off."""
        found = self.find(input_id)
        return "".join(map(full_text, self._usable([found] if found else [])))

    async def fetch(
        self, name: str, prompt: FrozenPrompt, kinds: tuple[str, ...] = _LOADABLE
    ) -> PromptInput:
        """One that the accepted prompt lists, if it is still there and switched on."""
        listed = [part.id for part in prompt.accepted.parts if part.kind in kinds]
        wanted = name.strip().lstrip("/").lower()
        matches = (
            each for each in listed if wanted in (each.lower(), each.partition(":")[2].lower())
        )
        if (input_id := next(matches, None)) is None:
            if (named := self._command(wanted.removeprefix("skill:"))) and not named.by_model:
                raise ToolError(_USER_ONLY.format(named.name))
            raise ToolError(f"Nothing is named {name}. There are: {', '.join(listed) or 'none'}.")
        await self._workspace.read()
        if not (found := self.find(input_id)) or not self._usable([found]):
            raise ToolError(f"{input_id} has been removed or switched off, or its file is broken.")
        if not found.by_model:
            raise ToolError(_USER_ONLY.format(found.name))
        return found

    def is_denied(self, skill: str) -> bool:
        return bool(self._workspace.denials().of("skill", skill))

    def unseen_rules(
        self, paths: Sequence[Path], prompt: FrozenPrompt, loaded: Mapping[str, str]
    ) -> dict[str, str]:
        rules: dict[str, str] = {}
        for rule in self._usable(list(self._rules_for(paths))):
            given = (prompt.accepted.system, *loaded.values(), *rules.values())
            body = f">\n{escape_tags(rule.body)}\n</"
            if rule.body and rule.id not in loaded and all(body not in text for text in given):
                rules[rule.id] = full_text(rule)
        return rules

    def _rules_for(self, paths: Sequence[Path]) -> Iterator[PromptInput]:
        workspace = self._workspace
        for path in paths:
            home = home_of(workspace.config.environ)
            nested = nested_rules(workspace.path, path, workspace.consents(), home)
            self._meet(nested)
            near = _undenied(nested, workspace.denials())
            yield from (x for x in near if not x.globs)
            scoped = (x for x in (*near, *workspace.found.discovery.inputs) if x.globs)
            yield from (x for x in scoped if covers(x, path, workspace.path))

    def _meet(self, nested: Discovery) -> None:
        """From now on they are listed and watched."""
        places = (*nested.problems, *(each.place for each in nested.unused))
        met = {rule.id for rule in nested.inputs} | {f"rule:{each.file}" for each in places}
        if not met <= self.rules_met:
            self.rules_met |= met
            self.met_rule.emit()

    async def invoked_by(self, text: str) -> tuple[PromptInput | None, str, str | None]:
        """What a message that starts with /name invokes and its arguments, or why nothing is."""
        if not (match := _SLASH_COMMAND.fullmatch(text.strip())):
            return None, "", None
        sign, name, arguments = match.groups()
        await self._workspace.read()
        named = self._command(name)
        if sign == "$":  # Codex's way to name a skill.
            return (
                named if named and named.kind == "skill" and named.by_user else None,
                arguments,
                None,
            )
        if named and named.by_user:
            return named, arguments, None
        ids = (f"{kind}:{name}" for kind in ("workflow", "skill"))
        reason = next(filter(None, map(self._why_unusable, ids)), None)
        if named:
            reason = f"Only the model can use the {named.kind}, because of user-invocable."
        elif not reason and _COMMAND_NAME.fullmatch(name) and not os.path.lexists(f"/{name}"):
            reason = "No workflow or skill has that name."
        return None, "", reason and f"/{name} was sent as plain text. {reason}"

    def _command(self, name: str) -> PromptInput | None:
        inputs, wanted = self._workspace.found.discovery.inputs, name.lower()
        named = invocable(usable(inputs, self.toggles()))
        # Its id, as in /workflow:plan, reaches one whose name a front door uses for a command.
        if exact := ({each.id.lower(): each for each in named.values()} | named).get(wanted):
            return exact
        # A name that is switched off must not start something else that shares it.
        return None if wanted in invocable(inputs) else self._by_alias(wanted)

    def _by_alias(self, name: str) -> PromptInput | None:
        inputs = invocable(usable(self._workspace.found.discovery.inputs, self.toggles())).values()
        matches = [each for each in inputs if name in map(str.lower, each.aliases)]
        return matches[0] if len(matches) == 1 else None

    def _why_unusable(self, input_id: str) -> str | None:
        """None for one that is not there."""
        discovery, wanted = self._workspace.found.discovery, input_id.lower()
        kind = wanted.partition(":")[0]
        if found := next((x for x in discovery.inputs if x.id.lower() == wanted), None):
            state = "waits for your consent" if found.consent else "is switched off"
            return f"The {kind} {state} in the Inputs view."
        if problem := discovery.broken.get(wanted):
            return f"The {kind} cannot be loaded from {problem.file}. {problem.message}"
        return None
