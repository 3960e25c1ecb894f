"""Sends a conversation's requests: scope, replay, retries and the one pairing repair."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

from attrs import Factory, define, evolve

from thermos.agent.chat import LiveReply
from thermos.agent.history import History
from thermos.agent.permissions import ToolPermissions
from thermos.agent.requests.cost_tracker import CostTracker, Forecast, PricedRequest
from thermos.agent.requests.forecast import Draft, Forecaster
from thermos.agent.requests.scope import PriceBook, RequestApiScope
from thermos.agent.requests.served_window import ServedWindow
from thermos.models.profile import Profile, traits_for
from thermos.models.traits import Traits
from thermos.prompt.baseline import Target
from thermos.prompt.service import SystemPromptCacheService
from thermos.providers.common.base import (
    PINGS,
    FailureKind,
    ProviderError,
    Reply,
    RequestOptions,
    StreamListener,
)
from thermos.runtime.services import Services
from thermos.store import entries
from thermos.util.signals import Signal
from thermos_protocol.task import Retry

# A cut stream has been paid for, so it gets the fewest further tries.
_RETRIES: dict[FailureKind, int] = {
    "rate_limit": 8,  # Two minutes in all, since most limits are by the minute.
    "unavailable": 5,
    "unreachable": 3,
    "dropped": 3,
    "malformed_call": 3,
    "cut": 2,
}
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_WAIT_SECONDS = 600

Gate = Callable[[float | None, Profile], Awaitable[bool]]
"""Holds a request of that price to the spending limits, and says whether that took a question."""


@define
class Attempts:
    """What the requests for one reply have met with."""

    failures: Counter[str] = Factory(Counter)
    dropped: set[str] = Factory(set)
    """The options that were left out because an error named them."""


def _require_room(request: PricedRequest) -> None:
    """Some servers do not refuse a prompt that is too long, but drop part of it unseen."""
    tokens, window = request.forecast.outline.tokens, request.scope.traits.context_window
    if tokens > window:
        raise ProviderError(
            "overflow",
            f"The conversation is too long for the model's context window: about {tokens:,} "
            f"tokens, where it takes {window:,}.",
        )


@define(eq=False)
class Requester:
    """Turns drafts into requests, and sends them until one is answered."""

    profile: Callable[[], Profile]
    _services: Services
    _history: History
    _prompts: SystemPromptCacheService
    _permissions: ToolPermissions
    _costs: CostTracker
    _forecaster: Forecaster
    _changed: Signal
    prices: PriceBook
    _window: ServedWindow
    retry: Retry | None = None
    began: asyncio.Event = Factory(asyncio.Event)
    """Set once a response has begun, from when on its prefix can be read by others."""

    async def scope(self) -> RequestApiScope:
        config, profile = self._services.config, self.profile()
        settings, endpoint = config.settings(), config.endpoint(profile)
        prices = await self.prices.of(profile)
        extends = self._services.lifetimes.of(profile).extends
        prompt, no_pings = self._prompts.prompt, PINGS in self._services.rejections.of(profile)
        learnt = (extends, no_pings, self._window.of(profile))
        return RequestApiScope(profile, prompt, endpoint, prices, settings, *learnt)

    async def update_prompt(self) -> RequestApiScope:
        """Makes any build that is due, and brings the conversation into line with it."""
        await self._window.ask(self.profile())
        scope = await self.scope()
        prompt = await self._prompts.for_request(scope.profile)
        if self._history.conversation.has_gap or self._history.conversation.abandons_hosted_call:
            self._history.repair(prompt)
        elif not self._history.follows(prompt):
            self._history.rebase(prompt, prompt.build_reason)
        return evolve(scope, prompt=prompt)

    @property
    def traits(self) -> Traits:
        """Those of the frozen prompt, within the window that its server last reported."""
        return self._prompts.prompt.head.traits.within(self._window.latest)

    def keeps_prefix(self, profile: Profile) -> bool:
        """Whether a request with this Profile would extend the last one."""
        prompt = self._prompts.prompt
        is_same = Target.of(profile, traits_for(profile)) == prompt.target
        return is_same and self._history.follows(prompt)

    def forecast(
        self, scope: RequestApiScope, draft: Draft, options: RequestOptions | None = None
    ) -> Forecast:
        now = self._services.clock.now()
        return self._forecaster.of(scope, self._history.conversation, draft, now, options)

    def cached(self, scope: RequestApiScope) -> int:
        """How many of the conversation's tokens the next request would read."""
        conversation = self._history.conversation
        warmth = self._costs.live_warmth(conversation)
        if warmth and not warmth.expired(self._services.clock.now()):
            return warmth.tokens
        return self.forecast(scope, Draft(conversation.messages, "turn")).read

    def prepare(self, scope: RequestApiScope, draft: Draft) -> PricedRequest:
        forecast = self.forecast(scope, draft)
        wire = scope.adapter.request(scope.prompt.head, draft.messages, forecast.options)
        return PricedRequest(scope, wire, forecast)

    async def ask(
        self,
        scope: RequestApiScope,
        draft: Draft,
        gate: Gate,
        attempts: Attempts,
        live: LiveReply | None = None,
    ) -> Reply | None:
        """None where the draft has gone out of date, so that the caller must make it anew."""
        request = self.prepare(scope, draft)
        options = request.forecast.options
        while True:
            _require_room(request)
            if await gate(request.forecast.usd, scope.profile):
                return None  # Anything may have changed while the user thought.
            try:
                reply = await self.send(request, live)
            except ProviderError as error:
                if live:
                    live.discard()
                if error.kind in ("pairing", "thinking") and not attempts.failures["repair"]:
                    attempts.failures["repair"] += 1
                    self._history.repair(scope.prompt)
                    return None
                if self._drops_option(scope.profile, options, error, attempts):
                    return None
                await self._wait_to_retry(error, attempts.failures[error.kind])
                attempts.failures[error.kind] += 1
            else:
                if names := " or ".join(sorted(attempts.dropped)):
                    said = f"This server does not accept {names}, so Thermos goes on without."
                    self._history.notice("info", said)
                return reply
            scope = await self.update_prompt()
            if scope.prompt.prefix != request.scope.prompt.prefix:
                return None
            # The same bytes, but the cache may have been written or have expired since.
            request = PricedRequest(scope, request.wire, self.forecast(scope, draft, options))

    async def send(self, request: PricedRequest, live: LiveReply | None = None) -> Reply:
        """One attempt, booked however it ends."""
        scope, history = request.scope, self._history
        refused = self._permissions.refused_hosted(scope.prompt)

        def accepted() -> None:
            charge.accepted()
            self.began.set()
            if request.is_step:
                history.add(entries.Accepted())

        def retract() -> None:
            if charge.was_accepted and request.is_step:
                history.add(entries.Retracted())

        with self._costs.charge(request, history.conversation) as charge:
            shown = live or charge.listener
            stream = StreamListener(accepted, charge.usage, shown.text, shown.thinking)
            try:
                charge.reply = reply = await self._services.transport.send(
                    scope.traits, scope.endpoint, request.wire, stream, refused
                )
            except ProviderError as error:
                # OpenAI opens its stream first, and only then looks at the content.
                if error.kind in ("refused", "option", "overflow"):
                    retract()
                raise
        if reply.stop == "overflow":
            retract()
        return evolve(reply, recorded=reply.recorded.redacted(self._services.config.redact))

    def _drops_option(
        self, profile: Profile, options: RequestOptions, error: ProviderError, attempts: Attempts
    ) -> bool:
        """Whether the request is worth drafting again, without an option that the error names."""
        rejections, name = self._services.rejections, error.rejected_field
        if name and rejections.learn(profile, name, options.rejected_fields):
            attempts.dropped.add(name)
            return True
        if error.kind in ("refused", "option") and attempts.dropped:
            rejections.forget(profile, attempts.dropped)  # They may not have been the cause.
        if error.kind == "option":
            error.kind = "refused"
        return False

    async def _wait_to_retry(self, error: ProviderError, failures: int) -> None:
        """Raises the error where waiting cannot help."""
        backoff = min(_FIRST_WAIT_SECONDS * 2**failures, _LONGEST_BACKOFF_SECONDS)
        wait = backoff if error.retry_after is None else error.retry_after
        if failures >= _RETRIES.get(error.kind, 0) or wait > _LONGEST_WAIT_SECONDS:
            raise error
        if error.kind == "dropped" and not failures:
            return  # A server may close a kept connection just as it is used again.
        if error.kind in ("cut", "dropped", "malformed_call"):
            self._history.notice("warning", f"{error} The request was sent again.")
        self.retry = Retry(str(error), self._services.clock.now() + wait)
        self._changed.emit()
        try:
            await self._services.clock.sleep_until(self.retry.at)
        finally:
            self.retry = None
            self._changed.emit()
