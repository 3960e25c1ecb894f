"""Books one attempt at any paid request."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from attrs import Factory, define, evolve

from thermos.cache.ledger import RequestRecord, cost, saving, with_lifetimes
from thermos.core.messages import Usage
from thermos.models.traits import PriceList
from thermos.providers.common.base import ProviderError, Reply, StreamListener
from thermos.store.entries import new_id
from thermos.store.ledger import Booking, Ledger
from thermos.util.errors import ThermosError


@define(eq=False)
class Charge:
    """As a context manager, it books the attempt however that ends, unless it was turned down."""

    _ledger: Ledger
    _prices: PriceList | None
    record: RequestRecord
    """As far as it is known."""
    _explain: Callable[["Charge", Booking], Booking] = lambda _, booking: booking
    """Adds what the request means for the cache."""
    _long_end: float = 0
    """How many of the request's tokens ask for the long lifetime."""
    reply: Reply | None = None
    was_accepted: bool = False
    has_ended: bool = False
    _id: str = Factory(new_id)

    def __enter__(self) -> Self:
        self._ledger.under_way[self._id] = self.record.forecast_usd or 0
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.has_ended = True
        del self._ledger.under_way[self._id]
        if self.was_accepted or not isinstance(error, ProviderError) or error.may_be_billed:
            self._book(finished=error is None)

    def accepted(self) -> None:
        self.was_accepted = True
        # Once the events that came with the first chunk are read, the input's count may be known.
        asyncio.get_running_loop().call_soon(self._book_so_far)

    def usage(self, so_far: Usage) -> None:
        self.record = evolve(self.record, usage=so_far)

    @property
    def listener(self) -> StreamListener:
        return StreamListener(self.accepted, self.usage)

    def _book_so_far(self) -> None:
        if not self.has_ended:
            with suppress(ThermosError):  # Booking it for good tries again, and reports.
                self._book(finished=False)

    def _book(self, *, finished: bool) -> None:
        record, reply = self.record, self.reply
        usage = with_lifetimes(reply.usage if reply else record.usage, self._long_end, self._prices)
        record = evolve(
            record,
            usage=usage,
            usd=cost(usage, self._prices),
            saved_usd=saving(usage, self._prices, record.purpose),
            response_id=reply.response_id if reply else None,
            upstream=reply.upstream if reply else None,
            unfinished=not finished or None,
        )
        self._ledger.book(self._explain(self, Booking(self._id, record)))
