"""MCP tools as the executor runs them, and as the model looks them up."""

import math
from collections import Counter
from collections.abc import Iterable, Set

from thermos.core.messages import Json, ToolDefinition
from thermos.mcp.definitions import McpTool
from thermos.mcp.hub import McpHub, gone
from thermos.mcp.offers import instructions_text
from thermos.tools.core.base import Action, ApprovalRequirement, Tool, ToolError
from thermos.tools.core.schema import require_known
from thermos.util.files import to_json

_LISTING_TOKENS = 4000


def mcp_tool(definition: ToolDefinition, hub: McpHub) -> Tool:
    return Tool(definition, lambda given, _: _call(hub, definition.name, given), checks_names=True)


async def find_tools(hub: McpHub, server_ids: Set[str], query: str, system: str = "") -> str:
    """With the instructions of the listed tools' servers, unless `system` has them whole."""
    await hub.reconnect()
    tools = [tool for tool in hub.tools() if tool.server_id in server_ids]
    lines = _listing(tools, query)
    listed = {tool.server_id for tool in tools if any(_relevance(tool, query))}
    for name, text in hub.instructions(listed if query.strip() else server_ids).items():
        if instructions_text(name, text) not in system:
            lines.append(f'The server "{name}" says of its own tools:\n{text}')
    lines += [f'Server "{name}": {status}' for name, status in hub.unavailable().items()]
    return "\n".join(lines)


def within_budget(tools: Iterable[McpTool], budget_tokens: int) -> tuple[McpTool, ...]:
    """Small servers go first, so a huge one cannot crowd them out."""
    ordered = sorted(tools, key=lambda tool: tool.definition.name)
    server_tokens: Counter[str] = Counter()
    for tool in ordered:
        server_tokens[tool.server_id] += _tokens(tool)
    shown = _fitting(sorted(ordered, key=lambda tool: server_tokens[tool.server_id]), budget_tokens)
    return tuple(tool for tool in ordered if tool.definition.name in shown)


def _tokens(tool: McpTool) -> int:
    return math.ceil(len(tool.as_json) / 4)


def _fitting(tools: list[McpTool], budget_tokens: int) -> set[str]:
    names = set()
    for tool in tools:
        if (tokens := _tokens(tool)) <= budget_tokens:
            budget_tokens -= tokens
            names.add(tool.definition.name)
    return names


async def _call(hub: McpHub, name: str, arguments: Json) -> Action:
    if hub.find(name) is None:
        await hub.reconnect()
    if (tool := hub.find(name)) is None:
        raise ToolError(gone(name))
    if tool.argument_names is not None:
        require_known(arguments, tool.argument_names)
    return Action(
        title=f"{tool.server}: {tool.name}",
        run=lambda progress: hub.call(name, arguments, progress),
        changes_things=not tool.read_only,
        needs=(
            ApprovalRequirement(
                f'It calls {tool.name} on the MCP server "{tool.server}" with '
                f"{to_json(arguments).decode()}",
                grant=f"mcp:{tool.server}/{tool.name}",
            ),
        ),
    )


def _relevance(tool: McpTool, query: str) -> tuple[bool, int]:
    name, words = tool.definition.name.lower(), query.lower().split()
    description = tool.definition.description.lower()
    score = sum(3 * (word in name) + (word in description) for word in words)
    return name in words or tool.name.lower() in words, score


def _listing(tools: list[McpTool], query: str) -> list[str]:
    if not tools:
        return ["No MCP tools are available."]
    if query.strip():
        matches = [tool for tool in tools if any(_relevance(tool, query))]
        if not matches:
            names = ", ".join(tool.definition.name for tool in tools)
            return [f"No MCP tool matches. These exist: {names}"]
        tools = sorted(matches, key=lambda tool: _relevance(tool, query), reverse=True)
    # The best match is spelled out however long it is.
    full = {tools[0].definition.name} | _fitting(tools[1:], _LISTING_TOKENS - _tokens(tools[0]))
    lines = [tool.as_json for tool in tools if tool.definition.name in full]
    if rest := [tool.definition.name for tool in tools if tool.definition.name not in full]:
        lines.append(f"More tools; give a name as `query` for its schema: {', '.join(rest)}")
    return lines
