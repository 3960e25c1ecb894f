"""One configured server across its connections, with what it last offered."""

import asyncio
import importlib
import logging
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from attrs import evolve, frozen

from thermos.core.messages import Json
from thermos.inputs.model import McpServer
from thermos.mcp.definitions import define_tools
from thermos.mcp.offers import MOST_INSTRUCTIONS, Offer, define_prompts, define_resources
from thermos.mcp.sign_ins import SignIns
from thermos.store import document
from thermos.util.errors import ThermosError
from thermos.util.files import digest
from thermos.util.interpreter import loading

if TYPE_CHECKING:
    from thermos.mcp.lists import Kind
    from thermos.mcp.session import Session

T = TypeVar("T")

log = logging.getLogger(__name__)

_MAX_REASON = 300
_SHORTEST_SECRET = 8


@frozen
class _Known(Offer):
    definition: str = ""
    """A digest of the definition that reported it."""


class OfferCache:
    """What each server last offered, so that an outage or a restart changes nothing."""

    def __init__(self, folder: Path, workspace: Path) -> None:
        self._folder = folder
        self._workspace = workspace

    def recall(self, server: McpServer) -> Offer:
        try:
            known = document.load(self._file(server), _Known)
        except (ThermosError, OSError) as error:
            log.warning("Ignoring the saved tools of %s: %s", server.id, error)
            known = None
        empty = _Known(definition=self._definition(server))
        return known if known and known.definition == empty.definition else empty

    def remember(self, server: McpServer, offer: Offer) -> None:
        """For one that came from `recall`."""
        try:
            document.save(self._file(server), offer)
        except ThermosError as error:
            log.warning("Could not save the tools of %s: %s", server.id, error)

    def _file(self, server: McpServer) -> Path:
        return self._folder / f"{digest([str(self._workspace), server.id])[:32]}.json"

    def _definition(self, server: McpServer) -> str:
        """Without the values of variables and headers, so that a new token keeps the lists."""
        return digest([server.command, server.args, server.cwd, server.url])


class Link:
    def __init__(
        self,
        environment: Callable[[], Mapping[str, str]],
        workspace: Path,
        cache: OfferCache,
        sign_ins: SignIns,
        on_change: Callable[[], None],
        server: McpServer,
    ) -> None:
        self.server = server
        self._environment = environment
        self._workspace = workspace
        self._on_change = on_change
        self._cache = cache
        self._sign_ins = sign_ins
        self._unlisted: set[Kind] = set()
        self._session: Session | None = None
        self._stopped = False
        self.connected = False
        self._decided = asyncio.Event()
        self.offer = cache.recall(server)
        self.status = "connecting"
        self.started_at = asyncio.get_running_loop().time()
        self.first_attempt = self._decided
        self._running = asyncio.create_task(self._run())

    @property
    def needs_sign_in(self) -> bool:
        return bool(self._session and self._session.needs_sign_in)

    async def connect(self) -> bool:
        """Tries again if the last connection has ended. Concurrent callers share the attempt."""
        if self._session and (self._session.ending or self._session.lacks_sign_in):
            self._session.stop()
            await asyncio.wait([self._running])
        if self._running.done() and not self._stopped:
            self._session, self._decided = None, asyncio.Event()
            self._running = asyncio.create_task(self._run())
            self._publish("connecting", self.offer)
        await self._decided.wait()
        return self.connected

    async def ask(self, request: Callable[["Session"], Awaitable[T]]) -> T:
        session = await self._live_session()
        from thermos.mcp.session import SessionExpiredError

        try:
            try:
                return await request(session)
            except SessionExpiredError:
                return await request(await self._live_session())
        except ThermosError as error:
            if self.needs_sign_in:
                asyncio.get_running_loop().call_soon(self._on_change)
            raise ThermosError(self._redact(str(error))) from None

    def stop(self) -> "asyncio.Task[None]":
        """The result is done once the server's process has ended."""
        self._stopped = True
        if self._session:
            self._session.stop()
        return self._running

    async def _live_session(self) -> "Session":
        if not await self.connect() or self._session is None:
            raise ThermosError(self.status.removeprefix("failed: "))
        return self._session

    async def _run(self) -> None:
        reason = "it was stopped"
        try:
            load = loading()(importlib.import_module)
            module = await asyncio.to_thread(load, "thermos.mcp.session")
            if not self._stopped:
                where = (self.server, self._environment(), self._workspace, self._sign_ins)
                self._session = session = module.Session(*where, self._sign_ins.has(self.server))
                reason = await session.run(self._on_list)
        except Exception as error:
            log.exception("The MCP client failed")
            reason = str(error)
        finally:
            self.connected = False
            self._decided.set()
        self._publish("failed: " + " ".join(self._redact(reason).split())[:_MAX_REASON], self.offer)

    def _on_list(self, kind: "Kind", listing: list[Json] | None) -> None:
        offer = self.offer if listing is None else self._with(kind, listing)
        self._unlisted = self._unlisted | {kind} if listing is None else self._unlisted - {kind}
        if offer != self.offer:
            self._cache.remember(self.server, offer)
        self.connected = True
        self._decided.set()
        resources = len(offer.resources) + len(offer.templates)
        counts = {"prompt": len(offer.prompts), "resource": resources, "tool": len(offer.tools)}
        said = [
            f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n or noun == "tool"
        ]
        failed = [f"cannot list {x.replace('_', ' ')}" for x in sorted(self._unlisted - {"tools"})]
        self._publish(", ".join(["connected", *failed, *said]), offer)

    def _with(self, kind: "Kind", listing: list[Json]) -> Offer:
        match kind:
            case "tools":
                assert self._session
                text = self._session.instructions.replace("\r\n", "\n").strip()[:MOST_INSTRUCTIONS]
                tools = define_tools(self.server, listing)
                return evolve(self.offer, tools=tools, instructions=text)
            case "prompts":
                return evolve(self.offer, prompts=define_prompts(listing))
            case "resources":
                return evolve(self.offer, resources=define_resources(listing))
            case "resource_templates":
                return evolve(self.offer, templates=define_resources(listing))

    def _publish(self, status: str, offer: Offer) -> None:
        changed = (status, offer) != (self.status, self.offer)
        self.status, self.offer = status, offer
        if changed and not self._stopped:
            # Scheduled, so that a failing listener cannot take the connection down.
            asyncio.get_running_loop().call_soon(self._on_change)

    def _redact(self, text: str) -> str:
        """Servers repeat their tokens in error messages."""
        server = self.server
        line = " ".join([*server.args, server.url or ""])
        values = [server.url or "", *server.env.values()]
        values += [word for header in server.headers.values() for word in header.split()]
        values += [value for value in self._environment().values() if value in line]
        for value in sorted(values, key=len, reverse=True):
            if len(value) >= _SHORTEST_SECRET and not Path(value).is_absolute():
                text = text.replace(value, "[hidden]")
        return text
