"""Measures whether a one-hour marker lengthens a live five-minute entry, which no provider states.

It writes a small prompt for five minutes and reads it with a one-hour marker. If a later read, more
than five minutes on, still hits, then one such ping can cover an hour.
"""

import logging
import secrets

from attrs import evolve, frozen

from thermos.agent.limits import SpendingLimits
from thermos.agent.requests.charge import Charge
from thermos.agent.requests.scope import RequestApiScope
from thermos.cache.ledger import MILLION, RequestRecord
from thermos.core.messages import Usage, UserMessage
from thermos.models.traits import CacheTraits, Lifetime
from thermos.prompt.padding import padding
from thermos.providers.common.assembly import PURPOSE_HEADER
from thermos.providers.common.base import HeadSpec, RequestOptions
from thermos.runtime.services import Services
from thermos.store.endpoints import LifetimeFinding
from thermos.store.ledger import Booking, Ledger
from thermos.util.errors import ThermosError

MOST_USD = 0.05
"""For all tries on one endpoint and model."""
_MARGIN_SECONDS = 30
_MARGIN_TOKENS = 128

_log = logging.getLogger(__name__)


@frozen
class LifetimeProbe:
    """Takes its steps just after pings, so that it never runs where pings do not."""

    _services: Services
    _ledger: Ledger

    async def advance(self, scope: RequestApiScope, limits: SpendingLimits) -> None:
        cache, profile, lifetimes = scope.traits.cache, scope.profile, self._services.lifetimes
        known, now = lifetimes.of(profile), self._services.clock.now()
        if not (cache.style == "markers" and cache.short_seconds and cache.long_seconds):
            return
        if (
            known.extends is not None
            or scope.prices is None
            or self._services.rejections.of(profile)
        ):
            return
        rates, age = scope.prices.base, now - known.started_at
        usd = (_tokens(cache) + _MARGIN_TOKENS) * (2 * rates.write + rates.write_long) / MILLION
        if age < cache.short_seconds + _MARGIN_SECONDS or not await limits.allows(usd, profile):
            return
        try:
            if known.nonce and age < cache.long_seconds - _MARGIN_SECONDS:
                lifetimes.note(profile, evolve(known, nonce=""))  # A second read would always hit.
                hit = bool((await self._send(scope, known.nonce, "short")).read)
                lifetimes.note(profile, evolve(known, extends=hit))
            elif known.usd + usd < MOST_USD:
                nonce, known = secrets.token_hex(8), LifetimeFinding(None, "", now, known.usd + usd)
                lifetimes.note(profile, known)
                await self._send(scope, nonce, "short")
                again = await self._send(scope, nonce, "long")
                is_free = again.read and not again.written
                lifetimes.note(
                    profile, evolve(known, nonce=nonce, extends=None if is_free else False)
                )
        except ThermosError as error:
            _log.warning("The probe of the cache's lifetime failed: %s", error)

    async def _send(self, scope: RequestApiScope, nonce: str, lifetime: Lifetime) -> Usage:
        traits, adapter, transport = scope.traits, scope.adapter, self._services.transport
        head = adapter.head(HeadSpec("", (), False, False, False, nonce, nonce), traits)
        message = adapter.encode(UserMessage(padding(nonce, _tokens(traits.cache))), traits)
        wire = adapter.request(head, [message], RequestOptions("keepalive", lifetime, lifetime))
        wire = evolve(wire, headers=wire.headers | {PURPOSE_HEADER: "other"})
        now, name = self._services.clock.now(), scope.profile.name
        record = RequestRecord(now, "other", name, traits.model, lifetime=lifetime)
        with Charge(self._ledger, scope.prices, record, _as_overhead) as charge:
            charge.reply = await transport.send(traits, scope.endpoint, wire, charge.listener)
        return charge.reply.usage


def _as_overhead(_: Charge, booking: Booking) -> Booking:
    """Like a ping, it would not have been sent without a cache."""
    usd = booking.record.usd
    return evolve(booking, record=evolve(booking.record, saved_usd=usd and -usd))


def _tokens(cache: CacheTraits) -> int:
    return cache.minimum_tokens + _MARGIN_TOKENS
