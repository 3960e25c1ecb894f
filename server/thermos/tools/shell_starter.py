"""Gives each command a new shell. Bash is started ahead, while the model writes the command."""

import asyncio
from contextlib import suppress

from thermos.tools.base import ToolContext, ToolError
from thermos.tools.printout import Printout
from thermos.tools.processes import Child, spawn, wait_for
from thermos.tools.shell import NON_INTERACTIVE, shell_command, shell_input, waiting_shell

_LEAVING_SECONDS = 1.0

Shell = tuple[Child, Printout]


class ShellStarter:
    def __init__(self) -> None:
        self._ahead: asyncio.Task[tuple[object, Shell] | None] | None = None
        self._dismissed: list[Child] = []

    def expect_command(self, context: ToolContext) -> None:
        if not self._ahead and (argv := waiting_shell(context.shell, context.environment)):
            self._ahead = asyncio.create_task(_start_ahead(argv, context))

    async def run(self, command: str, context: ToolContext) -> Shell:
        try:
            if (argv := waiting_shell(context.shell, context.environment)) is None:
                return await _start(shell_command(context.shell, command), context)
            data = shell_input(command)
            shell = await self._take(_setting(context)) or await _start(argv, context, waits=True)
        except (OSError, ValueError) as error:
            program = shell_command(context.shell, "")[0]
            raise ToolError(f"The shell {program} could not be started: {error}") from error
        shell[0].give(data)
        return shell

    async def dismiss(self) -> None:
        await self._take(None)

    async def aclose(self) -> None:
        await self.dismiss()
        for child in self._dismissed:
            await wait_for(child.drained, _LEAVING_SECONDS)

    async def _take(self, setting: object) -> Shell | None:
        """The waiting shell, if one started now would be the same. Otherwise it is ended."""
        ahead = self._ahead
        started = await asyncio.shield(ahead) if ahead else None
        if ahead is not self._ahead:  # A subagent took it meanwhile.
            return None
        self._ahead = None
        if not started:
            return None
        its_setting, (child, printout) = started
        if its_setting == setting and not child.exited.is_set():
            return child, printout
        child.give(b"")
        self._dismissed = [*(each for each in self._dismissed if not each.drained.is_set()), child]
        return None


def _setting(context: ToolContext) -> object:
    """With the folder's identity, since another may have taken its name."""
    return context.environment, context.workspace.stat().st_ino


async def _start_ahead(argv: list[str], context: ToolContext) -> tuple[object, Shell] | None:
    with suppress(Exception):  # A command starts its own, and reports any error.
        return _setting(context), await _start(argv, context, waits=True)
    return None


async def _start(argv: list[str], context: ToolContext, *, waits: bool = False) -> Shell:
    printout, environment = Printout(context), {**context.environment, **NON_INTERACTIVE}
    child = await spawn(argv, context.workspace, environment, printout.feed, takes_input=waits)
    return child, printout
