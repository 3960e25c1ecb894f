"""What each request cost, and what the cache saved."""

from collections.abc import Iterable
from math import fsum

from attrs import Factory, astuple, evolve, frozen

from thermos.core.messages import Usage
from thermos.models.traits import Lifetime, PriceList, Prices
from thermos_protocol.report import Purpose, RequestRow, Totals
from thermos_protocol.task import Miss

MILLION = 1_000_000


@frozen
class RequestRecord:
    """One request, as the ledger holds it."""

    at: float
    """When the request started."""
    purpose: Purpose
    profile: str
    model: str
    usage: Usage = Factory(Usage)
    lifetime: Lifetime = "short"
    """As asked for. `usage` says what was granted."""
    expected_read: int = 0
    usd: float | None = None
    saved_usd: float | None = None
    miss: Miss | None = None
    response_id: str | None = None
    upstream: str | None = None
    forecast_usd: float | None = None
    unfinished: bool | None = None
    """The response did not end, so `usage` may lack some or all of what is billed."""

    @property
    def is_partial(self) -> bool:
        return self.usd is None or bool(self.unfinished)

    @property
    def counted_usd(self) -> float:
        """For the limits, where the forecast stands in for what is unknown."""
        return max(self.usd or 0, (self.forecast_usd or 0) if self.is_partial else 0)


def cost(usage: Usage, prices: PriceList | None) -> float | None:
    """A stream that was stopped before its output was counted still books its input."""
    if usage.reported_usd is not None:
        return usage.reported_usd
    if prices is None or usage.prompt is None:
        return None
    rates = rates_for(usage, prices)
    read_and_output = (usage.read or 0) * rates.read + (usage.output or 0) * rates.output
    searches = (usage.searches or 0) * prices.search_usd
    return unread_cost(usage, rates) + read_and_output / MILLION + searches


def with_lifetimes(usage: Usage, long_end: float, prices: PriceList | None) -> Usage:
    """Where writes are not split by lifetime, each got the one that it asked for.

    The request asked for the long lifetime on its first `long_end` tokens. A reported cost
    overrules that if it is the price of short writes.
    """
    if not usage.written or usage.written_long is not None or not long_end:
        return usage
    asked = evolve(
        usage, written_long=int(min(max(long_end - (usage.read or 0), 0), usage.written))
    )
    short, long = (cost(evolve(each, reported_usd=None), prices) for each in (usage, asked))
    if (
        short
        and long
        and usage.reported_usd
        and abs(usage.reported_usd - short) < (long - short) / 20
    ):
        return usage
    return asked


def rates_for(usage: Usage, prices: PriceList) -> Prices:
    listed = dict(prices.tiers).get(usage.tier or "", prices)
    rates, factor = listed.at(usage.prompt or 0), usage.price_factor
    return Prices(*(rate * factor for rate in astuple(rates))) if factor else rates


def unread_cost(usage: Usage, rates: Prices) -> float:
    """The price of the input that did not come from the cache."""
    long = usage.written_long or 0
    short = (usage.written or 0) - long
    uncached = max(usage.uncached or 0, 0)
    return (uncached * rates.input + short * rates.write + long * rates.write_long) / MILLION


def extra_per_token(usage: Usage, prices: PriceList) -> float:
    """What each token that was not read from the cache cost, over the price of a read."""
    rates, unread = rates_for(usage, prices), (usage.prompt or 0) - (usage.read or 0)
    return unread_cost(usage, rates) / unread - rates.read / MILLION


def saving(usage: Usage, prices: PriceList | None, purpose: Purpose) -> float | None:
    """Against the same request with no cache. Without a cache there would be no ping at all."""
    if purpose == "keepalive":
        spent = cost(usage, prices)
        return None if spent is None else -spent
    if prices is None or usage.prompt is None or (usage.read is None and usage.written is None):
        return None
    rates = rates_for(usage, prices)
    without_cache = usage.prompt * rates.input / MILLION
    return without_cache - (usage.read or 0) * rates.read / MILLION - unread_cost(usage, rates)


def totals(records: Iterable[RequestRecord]) -> Totals:
    records = list(records)
    pings = [record for record in records if record.purpose == "keepalive"]
    usages, usd = [record.usage for record in records], _dollars(each.usd for each in records)
    return Totals(
        requests=len(records),
        pings=len(pings),
        misses=sum(record.miss is not None for record in records),
        unpriced_requests=sum(record.usd is None for record in records),
        read=_tokens(usage.read for usage in usages),
        written=_tokens(usage.written for usage in usages),
        uncached=_tokens(usage.uncached for usage in usages),
        output=_tokens(usage.output for usage in usages),
        hit_rate=_hit_rate(record.usage for record in records if record.purpose != "keepalive"),
        usd=usd,
        partial=(usd is not None and any(each.is_partial for each in records)) or None,
        ping_usd=_dollars(ping.usd for ping in pings) if pings else 0.0,
        saved_usd=_dollars(record.saved_usd for record in records),
    )


def row(record: RequestRecord) -> RequestRow:
    return RequestRow(
        at=record.at,
        purpose=record.purpose,
        model=record.model,
        expected_read=record.expected_read,
        read=record.usage.read,
        written=record.usage.written,
        uncached=record.usage.uncached,
        output=record.usage.output,
        usd=record.usd,
        miss=record.miss,
        partial=record.unfinished if record.usd is not None else None,
    )


def _tokens(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _dollars(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return fsum(known) if known else None


def _hit_rate(usages: Iterable[Usage]) -> float | None:
    counted = [(u.read, u.prompt) for u in usages if u.read is not None and u.prompt]
    if not counted:
        return None
    return sum(read for read, _ in counted) / sum(prompt for _, prompt in counted)
