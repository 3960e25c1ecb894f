"""Real sidecars that start in milliseconds, forked by tests/faults/launcher.py."""

import asyncio
import json
import mmap
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.client import until
from tests.support.frames import FrameClient
from tests.support.stdio import clean_environment

TRIGGER = struct.Struct("qdb64s")
"""How many writes are left, what share of the last gets through, its fate and where it went."""
KILL, FAIL_ONCE, STAY_FULL = range(3)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def kill(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()
    await until(lambda: has_ended(process))


class ForkedClient(FrameClient):
    async def kill(self):
        await kill(self.process)
        await self.ended()

    async def ended(self):
        await until(lambda: has_ended(self.process))
        await self.listening
        self.writer.close()

    async def close(self):
        self.writer.close()
        await self.ended()


class Forks:
    def __init__(self, folder):
        self._socket, trigger = folder / "socket", folder / "trigger"
        trigger.write_bytes(bytes(TRIGGER.size))
        with trigger.open("r+b") as file:
            self._trigger = mmap.mmap(file.fileno(), 0)
        self._launcher = subprocess.Popen(
            [sys.executable, "-m", "tests.faults.launcher", self._socket, trigger],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=clean_environment(),
        )
        assert self._launcher.stdout.readline() == b"ready\n"

    async def fork(self, rig, *arguments, terminal=None):
        """Runs `thermos` on the streams that it returns, or else on that terminal."""
        reader, writer = await asyncio.open_unix_connection(self._socket)
        folder = rig.workspace if terminal else rig.home
        wanted = (arguments, rig.environment, str(folder), terminal)
        writer.write(json.dumps(wanted).encode() + b"\n")
        return psutil.Process(int(await reader.readline())), reader, writer

    def adopt(self, rig):
        """From now on the rig's sidecars are forks."""

        async def connect():
            process, reader, writer = await self.fork(rig, "serve")
            rig.client = ForkedClient(reader, writer)
            rig.client.process = process

        rig.connect = connect
        return rig

    def arm(self, writes, share=0.0, fate=KILL, where=""):
        """Aims at that write from now, after that share of it."""
        self._trigger[:] = TRIGGER.pack(writes, share, fate, where.encode())

    def disarm(self):
        self.arm(0, where=self.read()[1])

    def read(self):
        """How many writes are left, and where the last went."""
        left, _, _, where = TRIGGER.unpack(self._trigger)
        return left, where.rstrip(b"\0").decode()

    def close(self):
        self._launcher.communicate()
