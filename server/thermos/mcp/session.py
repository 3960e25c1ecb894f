"""One live connection to a server. The only importer of the slow-loading `mcp` SDK."""

import asyncio
import json
import logging
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.client import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError, RequestTimeoutError
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCResponse, ToolListChangedNotification

from thermos.errors import ThermosError
from thermos.inputs.model import McpServer
from thermos.mcp.definitions import mend_listing
from thermos.messages import Json
from thermos.tools.base import Progress
from thermos.tools.processes import tethered

# A first `npx` or `uvx` run downloads the server.
CONNECT_SECONDS = 120
_MAX_PAGES = 100

# These log addresses and raw messages, which may hold tokens. Failures reach the status instead.
logging.getLogger("mcp").setLevel(logging.CRITICAL)
logging.getLogger("httpx2").setLevel(logging.WARNING)


class SessionExpiredError(ThermosError):
    """The server has forgotten the session, so it did not run the call."""


class Session:
    def __init__(self, server: McpServer, environment: Mapping[str, str], workspace: Path) -> None:
        self._server = server
        self._environment = environment
        self._workspace = workspace
        self._client: Client | None = None
        self._scope = anyio.CancelScope()
        self._list_changed = asyncio.Event()
        self._stderr: deque[str] = deque(maxlen=20)
        self._http_error: int | None = None
        self._turned_away: list[tuple[str, Json]] = []
        self.ending = False

    async def run(self, on_tools: Callable[[list[Json]], None]) -> str:
        """Reports each tool list until the connection ends, and returns why it did."""
        failure: BaseException | None = None
        try:
            with self._scope:
                await self._serve(on_tools)
        except Exception as error:
            failure = error
        self.ending = True
        return self._explain(failure)

    def stop(self) -> None:
        # The SDK's shutdown, which ends the process, is shielded from this but not Task.cancel.
        self.ending = True
        self._scope.cancel()

    async def call(self, name: str, arguments: Json, seconds: float, show: Progress) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            show(f"{message or count}\n")

        assert self._client is not None
        try:
            result = await self._client.call_tool(name, arguments, seconds, report)
        except RequestTimeoutError:
            raise ThermosError(f"it did not answer within {seconds:g} seconds") from None
        except Exception as error:
            if (name, arguments) in self._turned_away:
                self.stop()
                raise SessionExpiredError("it rejected the session") from error
            raise ThermosError(self._explain(error) if self.ending else str(error)) from error
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def _serve(self, on_tools: Callable[[list[Json]], None]) -> None:
        client = Client(
            self._transport(),
            read_timeout_seconds=CONNECT_SECONDS,
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
        )
        async with client, anyio.create_task_group() as group:
            self._client = client
            group.start_soon(self._subscribe, client)
            while True:
                self._list_changed.clear()
                on_tools(await _list_tools(client))
                await self._list_changed.wait()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._list_changed.set()

    async def _subscribe(self, client: Client) -> None:
        """Servers of the 2026 protocol announce changes only to a subscriber."""
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError, TimeoutError):
            async with client.listen(tools_list_changed=True) as events:
                async for _ in events:
                    self._list_changed.set()

    @asynccontextmanager
    async def _http(self, url: str) -> AsyncIterator[Any]:
        async def observe(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._http_error = response.status_code if response.is_error else None
                if self._http_error in (400, 404) and "mcp-session-id" in response.request.headers:
                    params = json.loads(response.request.content).get("params", {})
                    self._turned_away.append((params.get("name"), params.get("arguments")))

        http = await asyncio.to_thread(  # loading the certificates takes a while
            httpx2.AsyncClient,
            headers=self._server.headers,
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [observe]},
        )
        async with (
            http,
            streamable_http_client(url, http_client=http, max_sse_event_size=None) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        parameters = StdioServerParameters(
            command=self._server.command or "",
            args=list(self._server.args),
            env=tethered({**self._environment, **self._server.env}),
            cwd=self._server.cwd or self._workspace,
        )
        with self._captured_stderr() as stderr:
            async with stdio_client(parameters, stderr) as streams:
                yield streams

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        """Relays messages, since the SDK does not say when an idle server goes away."""
        sink, source = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: Any) -> None:
            with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in incoming:
                    if isinstance(item, SessionMessage) and isinstance(
                        item.message, JSONRPCResponse
                    ):
                        mend_listing(item.message.result)
                    await sink.send(item)
            self.stop()

        transport = self._http(self._server.url) if self._server.url else self._stdio()
        async with source, transport as (read, write), anyio.create_task_group() as group:
            group.start_soon(relay, read)
            yield source, write
            group.cancel_scope.cancel()

    @contextmanager
    def _captured_stderr(self) -> Iterator[TextIO]:
        reading, writing = os.pipe()

        def drain() -> None:
            with os.fdopen(reading, encoding="utf-8", errors="replace") as pipe:
                while line := pipe.readline(4096):
                    if line.strip():
                        self._stderr.append(line.strip())

        threading.Thread(target=drain, name="mcp-stderr", daemon=True).start()
        with os.fdopen(writing, "w") as stderr:
            yield stderr

    def _explain(self, error: BaseException | None) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._http_error in (401, 403):
            return f'HTTP {self._http_error}; check the token in its "headers"'
        if self._http_error:
            return f"HTTP {self._http_error}"
        if isinstance(error, FileNotFoundError):
            return f"{error.filename or self._server.command} was not found"
        if isinstance(error, RequestTimeoutError):
            return f"no answer within {CONNECT_SECONDS} seconds"
        if isinstance(error, httpx2.TransportError):
            return f"cannot reach it ({str(error) or type(error).__name__})"
        if error is not None and "Connection closed" not in str(error):
            return str(error) or type(error).__name__
        if self._server.url:
            return "the connection closed"
        lines = list(self._stderr)
        last_words = [line for line in lines if "error" in line.lower()] or lines
        return f"it exited ({last_words[-1]})" if last_words else "it exited"


async def _list_tools(client: Client) -> list[Json]:
    if client.server_capabilities.tools is None:
        return []
    tools: list[Json] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [
            tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools
        ]
        if not (cursor := page.next_cursor):
            return tools
    raise ThermosError(f"its tool list runs past {_MAX_PAGES} pages")
