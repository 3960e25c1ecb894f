"""The network that a task's commands share on Linux. It has a loopback interface and no other."""

import asyncio
import re
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from contextlib import suppress
from pathlib import Path

from thermos.process.children import tethered
from thermos.sandbox.failures import setup_failure
from thermos.sandbox.policy import SandboxError
from thermos.sandbox.systems import relay

_LISTENING = re.compile(r"^ *\d+: \w+:(\w+) \w+:\w+ 0A ", re.MULTILINE)
_IN_USE = re.compile(r"^TCP6?: inuse [1-9]", re.MULTILINE)
_MOST_PORTS = 16
_HOLDER = "--unshare-user --unshare-net --cap-drop ALL --ro-bind / / /bin/sh -c"


class PrivateNetwork:
    """It lasts as long as a shell that waits for the end of its input."""

    def __init__(self, bwrap: str, nsenter: str) -> None:
        self._bwrap, self._nsenter = bwrap, nsenter
        self._holder: Process | None = None
        self._pid = 0
        self._relays: dict[int, tuple[int, Process]] = {}
        self._lock = asyncio.Lock()

    async def entry(self) -> list[str]:
        """The words that run a program in it."""
        async with self._lock:
            if not self._pid or not self._holder or self._holder.returncode is not None:
                await self._create()
        return self._entry()

    def _entry(self) -> list[str]:
        return [self._nsenter, "-t", str(self._pid), "-U", "-n", "--preserve-credentials", "--"]

    async def _create(self) -> None:
        await self._close()
        self._holder = await asyncio.create_subprocess_exec(
            *(self._bwrap, *_HOLDER.split(), "echo $$; read _"),
            stdin=PIPE, stdout=PIPE, stderr=STDOUT, cwd="/", env={}, start_new_session=True,
        )  # fmt: skip
        assert self._holder.stdout
        line = (await self._holder.stdout.readline()).decode(errors="replace").strip()
        if not line.isdigit():
            raise SandboxError(setup_failure(line) or f"bubblewrap did not start. {line}".strip())
        self._pid = int(line)

    async def forward_ports(self) -> dict[int, int]:
        async with self._lock:
            ports = await asyncio.to_thread(self._listening) if self._pid else set()
            for port in self._relays.keys() - ports:
                await _end(self._relays.pop(port)[1])
            for port in sorted(ports - self._relays.keys())[: _MOST_PORTS - len(self._relays)]:
                with _listen(port) as listener:
                    process = await asyncio.create_subprocess_exec(
                        *self._entry(), sys.executable, "-I", "-S", relay.__file__, str(port),
                        stdin=listener.fileno(), stdout=DEVNULL, stderr=DEVNULL, cwd="/",
                        env=tethered({}), start_new_session=True,
                    )  # fmt: skip
                    self._relays[port] = (listener.getsockname()[1], process)
            return {port: outer for port, (outer, _) in self._relays.items()}

    def _listening(self) -> set[int]:
        ports: set[int] = set()
        tables = Path(f"/proc/{self._pid}/net")
        for version in ("", "6"):
            with suppress(OSError):
                # The counts are read at once, but the table takes milliseconds.
                if _IN_USE.search((tables / f"sockstat{version}").read_text()):
                    found = _LISTENING.findall((tables / f"tcp{version}").read_text())
                    ports.update(int(each, 16) for each in found)
        return ports

    async def aclose(self) -> None:
        async with self._lock:
            await self._close()

    async def _close(self) -> None:
        self._pid = 0
        while self._relays:
            await _end(self._relays.popitem()[1][1])
        if self._holder and self._holder.stdin:
            self._holder.stdin.close()
            await self._holder.wait()


def _listen(port: int) -> socket.socket:
    """On the host's loopback alone, whatever address the server chose."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
