"""Connects the agent to stdio, and ends all work when the client leaves."""

import asyncio
import os
import socket
import threading
from contextlib import aclosing, suppress
from typing import BinaryIO, cast

import acp

from thermos.acp.agent import ThermosAgent
from thermos.util.interpreter import (
    cancel_when_terminated,
    take_stdio,
    watch_children_without_threads,
)

_CHUNK_BYTES = 2**16
_LONGEST_LINE = 128 * 2**20
_LAST_WRITE_SECONDS = 2.0


def _copy_in(stdin: BinaryIO, link: socket.socket) -> None:
    """The SDK would keep a line of any length. It refuses one that has been cut short."""
    length = 0
    with suppress(OSError):
        # Not through its buffer, whose lock would hold up the exit.
        while data := os.read(stdin.fileno(), _CHUNK_BYTES):
            start, newline, rest = data.partition(b"\n")
            link.sendall(newline + rest if length + len(start) > _LONGEST_LINE else data)
            length = len(rest.rpartition(b"\n")[2]) if newline else length + len(data)
    _hang_up(link)


def _copy_out(link: socket.socket, stdout: BinaryIO) -> None:
    with suppress(OSError):
        while data := link.recv(_CHUNK_BYTES):
            stdout.write(data)
            stdout.flush()
    _hang_up(link)


def _hang_up(link: socket.socket) -> None:
    with suppress(OSError):
        link.shutdown(socket.SHUT_WR)


async def _serve(link: socket.socket) -> None:
    watch_children_without_threads()
    if serving := asyncio.current_task():
        cancel_when_terminated(serving)
    reader, writer = await asyncio.open_connection(sock=link)
    async with aclosing(ThermosAgent()) as agent:
        await acp.run_agent(cast(acp.Agent, agent), writer, reader)
    writer.transport.abort()


def serve() -> None:
    # The SDK's own streams use sys.stdout on Windows, where any print would break the protocol.
    stdin, stdout = take_stdio()
    ours, theirs = socket.socketpair()
    writing = threading.Thread(target=_copy_out, args=(theirs, stdout), daemon=True)
    writing.start()
    threading.Thread(target=_copy_in, args=(stdin, theirs), daemon=True).start()
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_serve(ours))
    writing.join(_LAST_WRITE_SECONDS)
