"""Tests a Profile with two small requests: does it answer, report usage and really cache?"""

import asyncio
import secrets
from collections.abc import Iterator

from attrs import evolve

from thermos.agent.requests.charge import Charge
from thermos.agent.requests.scope import PriceBook
from thermos.app.controller import TaskController
from thermos.cache import ledger, state
from thermos.cache.misses import MissContext, diagnose
from thermos.core.messages import AssistantMessage, Message, UserMessage
from thermos.models.profile import Profile, traits_for
from thermos.models.traits import CacheTraits, PriceList
from thermos.prompt.padding import padding
from thermos.providers.common.base import (
    Endpoint,
    HeadSpec,
    ProviderError,
    RequestOptions,
    WireRequest,
)
from thermos.providers.registry import adapter_for
from thermos.runtime.services import Services
from thermos.store.ledger import Booking, Ledger
from thermos.store.tasks import TaskChoices, TaskFolder
from thermos.util.errors import ThermosError
from thermos.util.figures import dollars
from thermos_protocol.catalog import Check, Checks

_USUAL_MINIMUM_TOKENS = 1_024
_MARGIN_TOKENS = 128
_OUTPUT_TOKENS = 64
_TIMEOUT_SECONDS = 120
_ASK = UserMessage("Reply with the one word OK.")


async def test_profile(controller: TaskController, name: str) -> Checks:
    config = controller.config
    try:
        profile = config.profile(name)
        endpoint = config.endpoint(profile)
    except ThermosError as error:
        return Checks((Check("Profile", "failed", str(error)),))
    prices = await PriceBook(controller.services.clock).of(profile)
    probe = _Probe(controller.services, profile, endpoint, prices)
    try:
        await probe.ask([_ASK])
        await probe.ask([_ASK, AssistantMessage("OK"), _ASK])
    except ThermosError as error:
        checks = [Check("Connection", "failed", config.redact(str(error)))]
    else:
        checks = [Check("Connection", "ok", f"{profile.model} answered."), *_findings(probe)]
    if probe.records:
        checks.append(_cost(probe.records))
    return Checks(tuple(checks))


class _Probe:
    """Its requests are booked to a task with no messages: reports count it, lists leave it out."""

    def __init__(
        self, services: Services, profile: Profile, endpoint: Endpoint, prices: PriceList | None
    ) -> None:
        self._services = services
        self._profile = profile
        self._endpoint = endpoint
        self._prices = prices
        self._folder = TaskFolder.new(services.home, services.clock.now())
        self._warmth: state.CacheEntry | None = None
        traits = traits_for(profile)
        output = min(traits.max_output_tokens, _OUTPUT_TOKENS)
        self.traits = evolve(traits, max_output_tokens=output)
        self.records: list[ledger.RequestRecord] = []
        self._adapter = adapter_for(traits)
        nonce = secrets.token_hex(8)
        spec = HeadSpec(_system(nonce, traits.cache), (), False, False, False, nonce, nonce)
        self._head = self._adapter.head(spec, self.traits)

    @property
    def rejected_fields(self) -> frozenset[str]:
        return self._services.rejections.of(self._profile)

    async def ask(self, messages: list[Message]) -> None:
        history, was_dropped = [self._adapter.encode(each, self.traits) for each in messages], False
        while True:
            left_out, end = self.rejected_fields, max(len(history) - 2, 0)
            options = RequestOptions("other", previous_end=end, rejected_fields=left_out)
            try:
                return await self._send(self._adapter.request(self._head, history, options))
            except TimeoutError:
                raise ThermosError(f"There was no answer in {_TIMEOUT_SECONDS} seconds.") from None
            except ProviderError as error:
                if error.kind == "dropped" and not was_dropped:
                    was_dropped = True
                elif not self._services.rejections.learn(
                    self._profile, error.rejected_field, left_out
                ):
                    raise

    async def _send(self, request: WireRequest) -> None:
        now, send = self._services.clock.now(), self._services.transport.send
        record = ledger.RequestRecord(now, "other", self._profile.name, self.traits.model)
        with Charge(Ledger(self._folder.ledger), self._prices, record, self._explain) as charge:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                charge.reply = await send(self.traits, self._endpoint, request, charge.listener)

    def _explain(self, charge: Charge, booking: Booking) -> Booking:
        record, name, cache = booking.record, self._profile.name, self.traits.cache
        if not self._folder.choices.exists():
            home, title = str(self._services.home), f"Test of the Profile {name}"
            self._folder.save(TaskChoices(home, name, name, "plan", "ask", record.at, title))
        seen = MissContext(record.at, self._warmth)
        expected, miss = diagnose(record.usage, seen, cache, self._prices)
        record = evolve(record, expected_read=expected, miss=miss)
        if charge.has_ended:
            self._warmth = state.after(self._warmth, record, cache)
            self.records.append(record)
        return evolve(booking, record=record)


def _system(nonce: str, cache: CacheTraits) -> str:
    tokens = max(cache.minimum_tokens, _USUAL_MINIMUM_TOKENS) + cache.granularity + _MARGIN_TOKENS
    return padding(nonce, tokens)


def _findings(probe: _Probe) -> Iterator[Check]:
    if probe.rejected_fields:
        fields = ", ".join(sorted(probe.rejected_fields))
        yield Check("Cache fields", "warning", f"The server refuses {fields}. Tasks go without.")
    last = probe.records[-1]
    prompt, read = last.usage.prompt, last.usage.read
    if prompt is None:
        detail = "It reports no token counts, so costs are unknown and no spending limit applies."
        yield Check("Usage", "warning", detail)
    else:
        yield Check("Usage", "ok", "It reports token counts.")
    if prompt is None or read is None:
        yield Check("Cache", "warning", "It reports no cache counts, so caching cannot be seen.")
        return
    counts = f"The second request read {read:,} of its {prompt:,} tokens from the cache."
    if read:
        yield Check("Cache", "warning" if last.miss else "ok", counts)
    elif probe.traits.cache.style == "none":
        yield Check("Cache", "warning", "This model has no cache: every request is paid in full.")
    elif probe.traits.cache.style == "automatic":
        advice = "An automatic cache may be slow to fill or need a longer prompt. Test it again."
        yield Check("Cache", "failed", f"{counts} {advice}")
    else:
        advice = "A gateway may be dropping the cache markers, or changing the prompt."
        yield Check("Cache", "failed", f"{counts} {advice}")


def _cost(records: list[ledger.RequestRecord]) -> Check:
    sums = ledger.totals(records)
    if sums.usd is None:
        counted = any(record.usage.prompt is not None for record in records)
        why = 'Add "prices" to the Profile.' if counted else "No token counts were reported."
        return Check("Cost", "warning", f"The cost of the test is unknown. {why}")
    return Check("Cost", "ok", f"The test cost {dollars(sums.usd, sums.partial)}.")
