"""What a check is, and how it sends a request of its own."""

import secrets
from collections.abc import Awaitable, Callable

from attrs import Factory, define, evolve, frozen

from live.meter import Meter
from thermos.app.controller import TaskController
from thermos.app.task import Task
from thermos.core.messages import Json, Message, ToolDefinition, Usage
from thermos.models.profile import Profile, traits_for
from thermos.models.traits import Traits
from thermos.prompt.padding import padding
from thermos.providers.common.assembly import PURPOSE_HEADER
from thermos.providers.common.base import (
    HeadSpec,
    ProviderError,
    RequestOptions,
    StreamListener,
    WireRequest,
)
from thermos.providers.registry import adapter_for
from thermos.util.files import to_json

OUTPUT_TOKENS = 16
"""The least that every provider takes."""
UNHEARD = StreamListener(lambda: None, lambda _: None)
_SETTLE_SECONDS = 1
_MARGIN_TOKENS = 200
_PATHS = {"anthropic-messages": "/v1/messages", "openai-responses": "/responses"}


class Differs(Exception):
    """The provider did something else."""


class Unchecked(Exception):
    """Nothing can be concluded."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Differs(otherwise)


def counts(usage: Usage) -> str:
    written = "" if usage.written is None else f" and wrote {usage.written:,}"
    return f"it read {usage.read or 0:,}{written} of {usage.prompt or 0:,} tokens"


@define(eq=False)
class Lab:
    """One Profile, in a scratch home."""

    controller: TaskController
    profile: Profile
    meter: Meter
    task: Task | None = None
    nonce: str = Factory(lambda: secrets.token_hex(8))

    @property
    def traits(self) -> Traits:
        return traits_for(self.profile)

    def now(self) -> float:
        return self.controller.services.clock.now()

    async def wait_until(self, time: float) -> None:
        await self.controller.services.clock.sleep_until(time)

    def fresh_text(self) -> str:
        """Long enough to be cached, and never sent before."""
        cache = self.traits.cache
        tokens = max(cache.minimum_tokens, 512) + cache.granularity + _MARGIN_TOKENS
        return padding(secrets.token_hex(8), tokens)

    async def settle(self) -> None:
        """A cache may take a moment to offer what was just written."""
        await self.wait_until(self.now() + _SETTLE_SECONDS)

    async def send(
        self, request: WireRequest, traits: Traits | None = None, listener: StreamListener = UNHEARD
    ) -> Usage:
        await self.settle()
        endpoint = self.controller.config.endpoint(self.profile)
        sending = (traits or self.traits, endpoint, request, listener)
        return (await self.meter.send(*sending)).usage

    def written(self, fields: Json, headers: dict[str, str] | None = None) -> WireRequest:
        """A request that Thermos itself would never make."""
        body = to_json({"model": self.profile.model, "stream": True} | fields)
        return WireRequest(
            _PATHS[self.profile.api], body, {PURPOSE_HEADER: "other"} | (headers or {})
        )

    def built(
        self,
        messages: list[Message],
        tools: tuple[ToolDefinition, ...] = (),
        output: int = OUTPUT_TOKENS,
    ) -> WireRequest:
        """By the Profile's adapter."""
        traits = evolve(self.traits, max_output_tokens=output)
        adapter = adapter_for(traits)
        head = adapter.head(HeadSpec("", tools, True, False, False, self.nonce, self.nonce), traits)
        history = [adapter.encode(each, traits) for each in messages]
        return adapter.request(head, history, RequestOptions("other"))

    async def store(self, request: WireRequest) -> int:
        """Sends it for the first time, and gives the tokens that it left in the cache."""
        usage = await self.send(request)
        if not usage.written:
            raise Unchecked(f"Nothing was cached to begin with: {counts(usage)}.")
        return usage.written + (usage.read or 0)

    async def refusal(self, request: WireRequest, traits: Traits | None = None) -> str | None:
        """The provider's objection to its content, if there is one."""
        try:
            await self.send(request, traits)
        except ProviderError as error:
            if not is_objection(error):
                raise
            return str(error)
        return None


def is_objection(error: ProviderError) -> bool:
    return error.kind in ("refused", "option", "thinking", "pairing", "overflow")


@frozen
class Need:
    """The kind of Profile that a check is about."""

    description: str
    is_met: Callable[[Profile], bool]


@frozen
class Check:
    name: str
    run: Callable[[Lab], Awaitable[str]]
    """Gives what it saw, or raises `Differs` or `Unchecked`."""
    quote: str | None = None
    """Words from the assumption that it checks, as the simulator's page has them."""
    needs: Need | None = None
    minutes: int = 0
    """How long it has to wait."""
