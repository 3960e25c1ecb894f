"""A client that writes its own frames, so that it can break them and outlive its sidecar."""

import asyncio
import itertools
import json
import re
import sys
from contextlib import suppress

from tests.support.client import Client, RequestError


class SidecarGoneError(Exception):
    pass


def frame(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class FrameClient(Client):
    def __init__(self, reader, writer):
        super().__init__()
        self.writer = writer
        self.unasked = asyncio.Queue()
        """Responses to frames that did not go through `request`."""
        self._ids = itertools.count(1000)
        self._waiting = {}
        self.listening = asyncio.create_task(self._listen(reader))

    @classmethod
    async def start(cls, environment, prefix=()):
        pipe = asyncio.subprocess.PIPE
        command = (*prefix, sys.executable, "-m", "thermos", "serve")
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, env=environment
        )
        self = cls(process.stdout, process.stdin)
        self.process = process
        await self.request("initialize", {})
        return self

    async def request(self, method, params):
        if self.listening.done():
            raise SidecarGoneError
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self.writer.write(frame(json.dumps(message, ensure_ascii=False).encode()))
        response = await self._waiting[number]
        if "error" in response:
            raise RequestError(response["error"]["message"])
        return response["result"]

    async def _listen(self, reader):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = re.search(rb"\d+", await reader.readuntil(b"\r\n\r\n"))
                message = json.loads(await reader.readexactly(int(length[0])))
                if "method" in message:
                    self.notified(message["method"], message.get("params"))
                elif message["id"] in self._waiting:
                    if not (waiter := self._waiting.pop(message["id"])).done():
                        waiter.set_result(message)
                else:
                    self.unasked.put_nowait(message)
        for waiter in self._waiting.values():
            if not waiter.done():
                waiter.set_exception(SidecarGoneError())

    async def close(self):
        self.writer.close()
        await self.process.wait()
        await self.listening
