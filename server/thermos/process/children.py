"""Child processes that can be killed as a tree and that never outlive the sidecar."""

import asyncio
import itertools
import os
import secrets
import subprocess
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from thermos.process.reaper import kill_trees
from thermos.util.background import wait_for

# Its name is unique, so a sidecar started by another's command keeps both marks.
MARK_VARIABLE = f"THERMOS_CHILD_{secrets.token_hex(6).upper()}"
_LINGER_POLL_SECONDS = 1.0
_marks = itertools.count(1)

_DETACHED: dict[str, Any]
if sys.platform == "win32":
    _DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
else:
    _DETACHED = {"start_new_session": True}


def python_module(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of Thermos's modules, never a workspace's."""
    environment = {name: os.environ[name] for name in ("SYSTEMROOT", "LANG") if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, sys.path))
    return [sys.executable, "-P", "-X", "utf8", "-m", module], environment


class _Reaper:
    """One process that waits for the end of its input, which comes when the sidecar dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self.groups: set[int] = set()

    def ensure_running(self) -> None:
        if self._process and self._process.poll() is None:
            return
        command, environment = python_module("thermos.process.reaper")
        self._process = subprocess.Popen(
            [*command, MARK_VARIABLE],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).anchor,
            env=environment,
            **_DETACHED,
        )
        for group in self.groups:
            self._send(group)

    def guard(self, group: int) -> None:
        self.groups.add(group)
        self._send(group)

    def forget(self, group: int) -> None:
        self.groups.discard(group)
        self._send(-group)

    def _send(self, number: int) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError):
            self._process.stdin.write(b"%d\n" % number)


_reaper = _Reaper()


def tethered(environment: Mapping[str, str]) -> dict[str, str]:
    """Any process started with the result dies with the sidecar, as do its descendants."""
    _reaper.ensure_running()
    return {**environment, MARK_VARIABLE: str(next(_marks))}


class Child(asyncio.SubprocessProtocol):
    """A running process, with its output and exit."""

    def __init__(
        self,
        mark: str,
        on_output: Callable[[bytes], None],
        on_errors: Callable[[bytes], None] | None = None,
        given: bytes = b"",
    ) -> None:
        self._mark = mark
        self._receivers = {1: on_output, 2: on_errors or on_output}
        self._given = given
        self._group: int | None = None
        self.exit_code: int | None = None
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        """Set when it has exited and its output has ended, which a descendant can put off."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        self._group = transport.get_pid()
        _reaper.guard(self._group)
        if stdin := cast(asyncio.WriteTransport | None, transport.get_pipe_transport(0)):
            stdin.write(self._given)
            stdin.close()

    def pipe_data_received(self, fd: int, data: bytes | bytearray) -> None:
        self._receivers[fd](bytes(data))  # On Windows, Python 3.11 hands over a bytearray.

    def process_exited(self) -> None:
        self.exit_code = self._transport.get_returncode()
        self.exited.set()
        self._release_group()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self.drained.set()

    def _release_group(self) -> None:
        """An empty group's number may be given to a stranger, so it is not kept."""
        if self._group is None:
            return
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._group, 0)
                asyncio.get_running_loop().call_later(_LINGER_POLL_SECONDS, self._release_group)
                return
        _reaper.forget(self._group)
        self._group = None


async def spawn(
    command: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    on_output: Callable[[bytes], None],
    *,
    stdin: int | bytes = subprocess.DEVNULL,
    on_errors: Callable[[bytes], None] | None = None,
) -> Child:
    """Starts a command. By default it has no input, and both output streams are one."""
    environment = tethered(environment)
    given, source = (stdin, subprocess.PIPE) if isinstance(stdin, bytes) else (b"", stdin)
    child = Child(environment[MARK_VARIABLE], on_output, on_errors, given)
    starting = asyncio.ensure_future(
        asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *command,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_errors else subprocess.STDOUT,
            cwd=cwd,
            env=environment,
            **_DETACHED,
        )
    )
    try:
        await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError):
            await starting
            await kill([child])
        raise
    return child


async def kill(children: Collection[Child]) -> None:
    """Ends each child and everything that it started."""
    if not children:
        return
    groups = {child._group for child in children if child._group}
    marks = {child._mark for child in children}
    await asyncio.shield(asyncio.to_thread(kill_trees, groups, MARK_VARIABLE, marks))
    for child in children:
        await wait_for(child.drained, 0.2)
        child._transport.close()


async def wait_or_kill(child: Child, ended: asyncio.Event, seconds: float) -> bool:
    """Whether that event of the child's came in time. A cancelled wait kills it too."""
    try:
        return await wait_for(ended, seconds)
    finally:
        if not ended.is_set():
            await kill([child])


def collect(buffer: bytearray, most: int) -> Callable[[bytes], None]:
    return lambda data: buffer.extend(data[: most - len(buffer)])
