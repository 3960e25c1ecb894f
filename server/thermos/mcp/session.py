"""One live connection to a server. Importing this loads the `mcp` SDK, which is slow."""

import json
import logging
import math
import shlex
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from attrs import Factory, define, evolve
from mcp.client.client import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp.shared.message import SessionMessage
from mcp.types import (
    INVALID_PARAMS,
    Implementation,
    JSONRPCError,
    JSONRPCNotification,
    JSONRPCResponse,
    PromptReference,
    ResourceTemplateReference,
)

from thermos import __version__
from thermos.core.messages import Json
from thermos.inputs.model import McpServer
from thermos.mcp import oauth
from thermos.mcp.http import LastPost, http_transport, observing
from thermos.mcp.lists import Kind, Lists, Report, fetch
from thermos.mcp.results import mend
from thermos.mcp.sign_ins import SignIns, takes_sign_in
from thermos.mcp.stdio import stdio_transport
from thermos.tools.core.services import Progress
from thermos.util.errors import ThermosError
from thermos.util.files import to_json

T = TypeVar("T")

# A first `npx` or `uvx` run downloads the server.
CONNECT_SECONDS = 120
_GUESS_SECONDS = 10
# What the SDK says for a server that gave only a status.
_STAND_INS = ("Server returned an error response", "Not Found", "Session terminated")

# These log addresses and raw messages, which may hold tokens. Failures reach the status instead.
logging.getLogger("mcp").setLevel(logging.CRITICAL)
logging.getLogger("client").setLevel(logging.CRITICAL)  # mcp.client.session
logging.getLogger("httpx2").setLevel(logging.WARNING)


class SessionExpiredError(ThermosError):
    """The server has forgotten the session, so it did not run the call."""


@define(eq=False, repr=False)
class Session:
    _server: McpServer
    _environment: Mapping[str, str]
    _workspace: Path
    _sign_ins: SignIns
    _began_signed_in: bool
    _client: Client | None = None
    _scope: anyio.CancelScope = Factory(anyio.CancelScope)
    _lists: Lists = Factory(Lists)
    _stderr: deque[str] = Factory(lambda: deque(maxlen=20))
    _failure: BaseException | None = None
    ending: bool = False
    needs_sign_in: bool = False

    @property
    def instructions(self) -> str:
        return (self._client and self._client.instructions) or ""

    @property
    def lacks_sign_in(self) -> bool:
        """Another process has signed in since the server refused this session."""
        return self.needs_sign_in and not self._began_signed_in and self._sign_ins.has(self._server)

    async def run(self, report: Report) -> str:
        """Reports each list until the connection ends, and returns why it did."""
        with self._scope, observing() as post:
            await self._serve(report, "legacy" if self._server.sse else "auto")
            if not (self._client or self.ending or self._server.sse):
                await self._serve_older(report, post)
        self.ending = True
        return self._explain(self._failure, post)

    async def _serve_older(self, report: Report, post: LastPost) -> None:
        failure, status = self._failure, post.error_status
        if status in (400, 404, 405):
            # The protocol's test for the SSE transport, whose type many files leave out.
            self._server, self._failure = evolve(self._server, sse=True), None
            try:
                await self._serve(report, "legacy", _GUESS_SECONDS)
            finally:  # The deadline cancels it.
                if not (self._client or post.challenge or isinstance(self._failure, OAuthError)):
                    self._failure, post.error_status = failure, status
        elif isinstance(failure, ConnectionClosedError) and not self._server.url:
            # Many servers from before 2026 exit when the version probe precedes their handshake.
            self._failure = None
            self._stderr.clear()
            await self._serve(report, "legacy")

    def stop(self) -> None:
        # The SDK's shutdown, which ends the process, is shielded from this but not Task.cancel.
        self.ending = True
        self._scope.cancel()

    async def call(self, name: str, arguments: Json, seconds: float, show: Progress) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            show(f"{message or count}\n")

        try:
            result = await self._ask(
                lambda client: client.call_tool(name, _writable(arguments), seconds, report)
            )
        except TimeoutError:
            raise ThermosError(f"it did not answer within {seconds:g} seconds") from None
        as_written: Json = result.structured_content
        return as_written

    async def entries(self, kind: Kind) -> list[Json]:
        return await self._ask(lambda client: fetch(client, kind))

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> Json:
        result = await self._ask(lambda client: client.get_prompt(name, _writable(arguments)))
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def read_resource(self, uri: str) -> Json:
        result = await self._ask(lambda client: client.read_resource(_writable(uri)))
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def complete(
        self, kind: Kind, of: str, name: str, typed: str, given: dict[str, str]
    ) -> list[str]:
        """`of` is a prompt's name or a resource's template."""
        if not self._client or self._client.server_capabilities.completions is None:
            return []
        ref = PromptReference(name=of) if kind == "prompts" else ResourceTemplateReference(uri=of)
        argument = _writable({"name": name, "value": typed})
        result = await self._ask(lambda client: client.complete(ref, argument, _writable(given)))
        return result.completion.values

    async def _ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        assert self._client is not None
        try:
            with observing() as post:
                return await request(self._client)
        except RequestTimeoutError:
            raise TimeoutError from None
        except Exception as error:
            if _has_expired(error, post):
                self.stop()
                raise SessionExpiredError(self._explain(error, post)) from error
            raise ThermosError(self._explain(error, post)) from error

    async def _serve(self, report: Report, mode: str, seconds: float | None = None) -> None:
        client = Client(
            self._transport(),
            mode=mode,
            client_info=Implementation(name="thermos", version=__version__),
            read_timeout_seconds=CONNECT_SECONDS,
            message_handler=self._lists.on_message,
            validate_tool_results=False,
            cache=None,
        )
        if self._server.sse:  # The SDK would wait for the stream's first event for ever.
            self._scope.deadline = anyio.current_time() + (seconds or CONNECT_SECONDS)
            self._failure = TimeoutError()
        try:
            async with client:
                self._client, self._failure, self._scope.deadline = client, None, math.inf
                try:
                    await self._lists.follow(client, report)
                except Exception as error:
                    # Kept here, since closing the transport can replace it with a cancellation.
                    self._failure = _first(error)
                    self.stop()
        except Exception as error:
            self._failure = _first(error)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        """Relays messages, since the SDK does not say when an idle server goes away."""
        sink, source = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: Any) -> None:
            with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in incoming:
                    if isinstance(item, SessionMessage):
                        self._clean(item.message)
                    await sink.send(item)
            if self._client:  # Until then, the handshake fails by itself.
                self.stop()

        server, sign_ins = self._server, self._sign_ins
        auth = oauth.auth_for(sign_ins, server) if self._began_signed_in else None
        transport = (
            http_transport(server, auth, self.stop)
            if server.url
            else stdio_transport(server, self._environment, self._workspace, self._stderr.append)
        )
        async with source, sink, transport as (read, write), anyio.create_task_group() as group:
            group.start_soon(relay, read)
            yield source, write
            group.cancel_scope.cancel()

    def _clean(self, message: object) -> None:
        hide = self._sign_ins.without_tokens
        match message:
            case JSONRPCResponse():
                message.result = mend(hide(message.result))
            case JSONRPCNotification():
                message.params = hide(message.params)
            case JSONRPCError(error=error):
                error.message, error.data = hide(error.message), hide(error.data)

    def _sign_in_advice(self, post: LastPost) -> str:
        server, need = self._server, "it needs you to sign in"
        self.needs_sign_in = True
        if post.challenge and post.challenge.insufficient_scope:
            self._sign_ins.want_scopes(server, post.challenge.scopes)
            need = "it needs you to sign in again, for more access"
        check = ', or check the token in its "headers"' if server.headers else ""
        command = f"thermos mcp login {shlex.quote(server.name)}"
        return f"{need}, in the Inputs view or with `{command}`{check}"

    def _explain(self, error: BaseException | None, post: LastPost) -> str:
        if isinstance(error, OAuthError) and not isinstance(error, AuthorizationRequiredError):
            return f"its sign-in cannot be used: {oauth.explain(error)}"
        if isinstance(error, OAuthError) or (post.challenge and takes_sign_in(self._server)):
            return self._sign_in_advice(post)
        said = str(error) or type(error).__name__
        if isinstance(error, MCPError) and error.data:
            said += f" {to_json(error.data).decode()}"
        if status := post.error_status:
            if status in (401, 403):
                return f'HTTP {status}; check the token in its "headers"'
            if status in (404, 405) and not self._client:
                return f"HTTP {status}; give its streamable HTTP address, which often ends in /mcp"
            return f"HTTP {status}" + (f": {said}" if error and said not in _STAND_INS else "")
        if isinstance(error, FileNotFoundError):
            return f"{error.filename or self._server.command} was not found"
        if isinstance(error, RequestTimeoutError | TimeoutError):
            return f"no answer within {CONNECT_SECONDS} seconds"
        if isinstance(error, httpx2.TransportError):
            return f"cannot reach it ({said})"
        if error is not None and not isinstance(error, ConnectionClosedError):
            return said
        if self._server.url:
            return "the connection closed"
        lines = list(self._stderr)
        last_words = [line for line in lines if "error" in line.lower()] or lines
        return f"it exited ({last_words[-1]})" if last_words else "it exited"


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _has_expired(error: Exception, post: LastPost) -> bool:
    """The protocol says 404, but the reference server and its many copies answer 400."""
    bad_arguments = isinstance(error, MCPError) and error.code == INVALID_PARAMS
    return post.in_session and post.error_status in ((404,) if bad_arguments else (400, 404))


def _writable(value: T) -> T:
    """The SDK cannot write a lone surrogate."""
    mended: T = json.loads(to_json(value))
    return mended
