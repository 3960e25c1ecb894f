"""The tools of a frozen runtime, and the live reasons to refuse one."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from attrs import evolve

from thermos.files import to_json
from thermos.mcp.hub import McpTool
from thermos.mcp.tools import DISPATCHER, dispatcher, mcp_tool
from thermos.messages import Json, Message
from thermos.prompt.collect import full_text
from thermos.prompt.frozen import FrozenPrompt
from thermos.store import entries
from thermos.task.context import TaskContext
from thermos.task.history import History
from thermos.task.on_demand import OnDemandInputs
from thermos.task.workspace import server_enabled
from thermos.tools.base import Action, Tool, ToolContext, ToolError
from thermos.tools.builtin import CORE_TOOLS
from thermos.tools.load import LOAD, load_tool
from thermos.tools.schema import parse_arguments
from thermos.tools.search_history import SEARCH_HISTORY, history_tool

_NEVER_RESTRICTED = (LOAD.name, SEARCH_HISTORY.name, DISPATCHER.name)


def matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    """An MCP server's name stands for all its tools."""
    name = name.lower()
    return any(
        fnmatchcase(name, each.lower()) or name.startswith(f"{each.lower()}__") for each in patterns
    )


class Toolset:
    """For one turn."""

    def __init__(self, context: TaskContext, history: History) -> None:
        self._context = context
        self._history = history
        self._inputs = OnDemandInputs(context)
        self._restriction: tuple[str, tuple[str, ...]] | None = None

    def tools(self, prompt: FrozenPrompt) -> Mapping[str, Tool]:
        hub = self._context.workspace.hub
        own = (
            *CORE_TOOLS,
            load_tool(lambda name: self._load(name, prompt)),
            history_tool(self._earlier_messages),
        )
        implementations = {tool.definition.name: tool for tool in own}
        tools: dict[str, Tool] = {}
        for definition in prompt.accepted.tools:
            if definition.name == DISPATCHER.name:
                tools[definition.name] = self._dispatcher(tools)
            elif tool := implementations.get(definition.name):
                tools[definition.name] = evolve(tool, definition=definition)
            else:
                tools[definition.name] = mcp_tool(definition, hub)
        return tools

    def restrict_to(self, input_id: str) -> None:
        """A skill's own list of tools holds for the rest of the turn."""
        if (found := self._inputs.find(input_id)) and found.tools is not None:
            self._restriction = (input_id, found.tools)

    def refusal(self, name: str) -> str | None:
        if matches_any(name, self._context.settings().denied_tools):
            return f"Not run: the user's settings deny {name}."
        tool = self._context.workspace.hub.find(name) if name.startswith("mcp__") else None
        if tool and not self._server_is_on(tool):
            return f'Not run: the user has switched off the MCP server "{tool.server}".'
        if self._restriction and name not in _NEVER_RESTRICTED:
            input_id, allowed = self._restriction
            if not matches_any(name, allowed):
                return (
                    f"Not run: {input_id} limits this turn to {', '.join(allowed) or 'no tools'}."
                )
        return None

    def _server_is_on(self, tool: McpTool) -> bool:
        servers, toggles = self._context.workspace.found.mcp.servers, self._context.toggles()
        return any(s.id == tool.server_id and server_enabled(s, toggles) for s in servers)

    def _dispatcher(self, tools: Mapping[str, Tool]) -> Tool:
        """Reaches what is not in the frozen tool list: appended tools, and any MCP tool."""
        mcp = dispatcher(self._context.workspace.hub, self._server_is_on)

        async def prepare(arguments: Json, context: ToolContext) -> Action:
            name = arguments.get("tool") or DISPATCHER.name
            if refusal := self.refusal(name):
                raise ToolError(refusal)
            if name == DISPATCHER.name or name not in tools:
                action = await mcp.prepare(arguments, context)
            else:
                text = to_json(arguments.get("arguments") or {}).decode()
                inner = parse_arguments(text, tools[name].definition.parameters)
                action = await tools[name].prepare(inner, context)
            return evolve(action, tool_name=name)

        return evolve(mcp, prepare=prepare)

    async def _load(self, name: str, prompt: FrozenPrompt) -> tuple[str, str]:
        found = await self._inputs.fetch(name, prompt)
        self.restrict_to(found.id)
        return found.id, self._history.loaded(prompt).get(found.id) or full_text(found)

    def _earlier_messages(self) -> list[Message]:
        said = (entries.UserSaid, entries.Replied, entries.ToolAnswered)
        events = (entry.event for entry in self._history.transcript.branch)
        messages = [event.recorded.message for event in events if isinstance(event, said)]
        # The reply that holds this very search would match it.
        last_reply = max(i for i, each in enumerate(messages) if each.kind == "assistant")
        return messages[:last_reply]
