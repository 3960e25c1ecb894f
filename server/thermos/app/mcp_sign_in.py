"""Signs the user in to MCP servers, and out again."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from thermos.app.controller import TaskController
from thermos.inputs.model import McpServer
from thermos.mcp.sign_ins import takes_sign_in
from thermos.util.errors import ThermosError
from thermos.util.interpreter import loading
from thermos_protocol.editor import SignInPage


async def sign_in(
    controller: TaskController,
    workspace: Path,
    input_id: str,
    show: Callable[[SignInPage], Awaitable[str | None]],
) -> bool:
    """`show` gives an address that the user pastes, or None to give up. Then this is False."""
    server = await _server(controller, workspace, input_id)
    if server.consent:
        raise ThermosError(
            f'First agree to the server "{server.name}", in the Inputs view or `thermos run`.'
        )
    from thermos.mcp import oauth

    if is_done := await oauth.sign_in(controller.config.mcp_sign_ins, server, show):
        _reconnect(controller, server)
    return is_done


async def sign_out(controller: TaskController, workspace: Path, input_id: str) -> bool:
    """False if there was no sign-in."""
    server = await _server(controller, workspace, input_id)
    sign_ins = controller.config.mcp_sign_ins
    from thermos.mcp import oauth

    if was_signed_in := sign_ins.has(server):
        await oauth.sign_out(sign_ins, server)
        _reconnect(controller, server)
    return was_signed_in


async def _server(controller: TaskController, workspace: Path, input_id: str) -> McpServer:
    found = (await controller.visit(workspace).read()).mcp
    if not (server := next((each for each in found.servers if each.id == input_id), None)):
        names = ", ".join(each.name for each in found.servers) or "none"
        problems = "".join(f" {each.message}" for each in found.problems)
        name = input_id.removeprefix("mcp:")
        raise ThermosError(f'No MCP server is named "{name}". There are: {names}.{problems}')
    if not takes_sign_in(server):
        why = "its definition has credentials of its own" if server.url else "it is a local program"
        raise ThermosError(f'The MCP server "{server.name}" takes no sign-in: {why}.')
    await asyncio.to_thread(loading()(importlib.import_module), "thermos.mcp.session")
    return server


def _reconnect(controller: TaskController, server: McpServer) -> None:
    for workspace in {task.workspace for task in controller.tasks_in(None)}:
        workspace.hub.restart(server.url)
    controller.services.client.catalog_changed()
