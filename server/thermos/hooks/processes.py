"""Starts a hook, gives it its input, and waits for its answer."""

import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress

from thermos.core.messages import Json
from thermos.hooks.definitions import Hook
from thermos.hooks.scripts import PROJECT_VARIABLE, program_and_arguments
from thermos.hooks.verdict import Verdict, failed, read_verdict
from thermos.process.children import Child, collect, kill, spawn, wait_or_kill
from thermos.tools.commands.shells import find_program, shell_name
from thermos.tools.shell.runner import shell_command
from thermos.util.background import wait_for
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text, with_lf

_MOST_BYTES = 16 * 1024 * 1024
_DRAIN_SECONDS = 0.25
_PROJECT = re.compile(rf"\$(\{{{PROJECT_VARIABLE}\}}|{PROJECT_VARIABLE}\b)")


class HookProcesses:
    """Owns one task's hooks. What a hook leaves running ends with the task."""

    def __init__(self) -> None:
        self._children: list[Child] = []

    async def run(self, hook: Hook, given: Json, environment: Mapping[str, str]) -> Verdict:
        if hook.fault:
            return failed(hook, f"could not start: {hook.fault} in {hook.source.label}.")
        stdout, stderr = bytearray(), bytearray()
        # On Windows a program reads its input in the local code page, which spares only ASCII.
        text = json.dumps(given, ensure_ascii=sys.platform == "win32", separators=(",", ":"))
        try:
            command, variables = _command(hook)
            child = await spawn(
                command,
                hook.source.folder,
                {**environment, **variables, **_variables(hook)},
                collect(stdout, _MOST_BYTES + 1),
                stdin=f"{text}\n".encode("utf-8", "replace"),
                on_errors=collect(stderr, _MOST_BYTES + 1),
            )
        except (OSError, ValueError) as error:
            return failed(hook, f"could not start. {error}")
        self._children.append(child)
        if not await wait_or_kill(child, child.exited, hook.timeout):
            return failed(hook, f"did not finish within {hook.timeout:g} s, and was ended.")
        await wait_for(child.drained, _DRAIN_SECONDS)
        if child not in self._children:
            return failed(hook, "was stopped.")
        if len(stdout) > _MOST_BYTES:
            return failed(hook, f"printed more than {_MOST_BYTES // 2**20} MB.")
        return read_verdict(hook, child.exit_code or 0, _text(stdout), _text(stderr))

    async def stop(self) -> None:
        """Ends those that are still at work."""
        running = [each for each in self._children if not each.exited.is_set()]
        self._children = [each for each in self._children if each not in running]
        await kill(running)

    async def aclose(self) -> None:
        children, self._children = self._children, []
        await kill(children)


def _command(hook: Hook) -> tuple[list[str], dict[str, str]]:
    """The shell that the user set for commands is not used, since hooks are written for bash."""
    if hook.args is not None:
        program, *arguments = program_and_arguments(hook)
        is_path = re.search(r"[/\\]", program)
        if not (found := str(hook.source.folder / program) if is_path else find_program(program)):
            raise FileNotFoundError(f"{program} is not on PATH.")
        return [found, *arguments], {}
    shell = ("pwsh" if find_program("pwsh") else "powershell") if hook.is_powershell else None
    if shell_name(shell) == "PowerShell":
        return shell_command(shell, _PROJECT.sub(f"${{env:{PROJECT_VARIABLE}}}", hook.command))
    return shell_command(shell, hook.command)


def _variables(hook: Hook) -> dict[str, str]:
    return {
        PROJECT_VARIABLE: hook.source.folder.as_posix(),
        "PYTHONIOENCODING": "utf-8",
        "CLAUDE_ENV_FILE": "",  # Where Claude Code started Thermos, it names that one's file.
    }


def _text(data: bytearray) -> str:
    """Windows programs may print UTF-16, or text in the local code page."""
    with suppress(UnicodeDecodeError):
        if 0 not in data:
            return with_lf(data.decode("utf-8-sig")).strip()
    with suppress(ThermosError):
        return decode_text(bytes(data)).strip()
    return data.decode("utf-8", "replace").replace("\0", "").strip()
