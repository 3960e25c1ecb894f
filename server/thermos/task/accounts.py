"""Books one conversation's requests, and keeps track of its cache."""

import asyncio
from contextlib import suppress

from attrs import define, evolve

from thermos.cache import ledger, state
from thermos.cache.budget import MID_TURN_SHARE
from thermos.cache.health import PromptCacheHealthTracker
from thermos.cache.misses import Circumstances, diagnose
from thermos.cache.retention import Situation
from thermos.cache.state import Warmth
from thermos.errors import ThermosError
from thermos.messages import Usage
from thermos.models.traits import Lifetime
from thermos.providers.base import Reply, WireRequest
from thermos.providers.difference import first_difference
from thermos.store.entries import new_id
from thermos.store.ledger import Booking
from thermos.task.context import TaskContext
from thermos.task.conversation import Conversation
from thermos.task.scope import RequestApiScope
from thermos_protocol.report import Purpose
from thermos_protocol.task import Miss


@define
class Charge:
    """One attempt at a request, from its start until it is booked for good."""

    scope: RequestApiScope
    purpose: Purpose
    request: WireRequest
    circumstances: Circumstances
    id: str
    usage: Usage
    accepted: bool = False
    closed: bool = False

    @property
    def is_step(self) -> bool:
        """Whether it carries the conversation forward, as pings and summaries do not."""
        return self.purpose in ("turn", "subagent")


def _start(booking: Booking) -> tuple[float, bool]:
    return booking.record.at, booking.record.purpose != "keepalive"


class Accounts:
    def __init__(self, context: TaskContext, *, is_main: bool) -> None:
        """Only the task's main conversation keeps its cache state in the ledger."""
        self._context = context
        self._is_main = is_main
        self._last_body: bytes | None = None
        self.health = PromptCacheHealthTracker()
        self.warmth: Warmth | None = None
        self.last_step: ledger.RequestRecord | None = None
        self.last_miss: Miss | None = None
        self.pings_in_a_row = 0
        # A ping that a turn overtook may have been booked after it.
        for booking in sorted(context.ledger.bookings.values() if is_main else (), key=_start):
            if booking.warmth is not None:
                self._remember(booking.record, booking.warmth)

    def live_warmth(self, conversation: Conversation) -> Warmth | None:
        """None once a compaction, rebuild or rewind has retired the cached prefix."""
        return self.warmth if conversation.accepted and not conversation.breaks.rewound else None

    def situation(self, scope: RequestApiScope, conversation: Conversation) -> Situation:
        return Situation(
            cache=scope.traits.cache,
            prices=scope.prices,
            warmth=self.live_warmth(conversation),
            prompt_tokens=conversation.tokens(),
            head_tokens=conversation.base.head_tokens,
            budget=scope.budget,
            pauses=self._context.services.pauses,
            pings_allowed=scope.settings.keep_alive,
            now=self._context.clock.now(),
        )

    def open(
        self,
        scope: RequestApiScope,
        purpose: Purpose,
        lifetime: Lifetime,
        request: WireRequest,
        conversation: Conversation,
    ) -> Charge:
        breaks = conversation.breaks
        # Another Profile may send the very same bytes, but to another cache.
        switched = self.last_step and self.last_step.profile != scope.profile.name
        rebuilt = breaks.rebuilt or (scope.prompt.build_reason if switched else None)
        if rebuilt or breaks.compacted:
            self.health.reset()
        first_image = scope.traits.cache.style == "markers" and conversation.sends_first_image()
        image = "the first image" if first_image else None
        circumstances = Circumstances(
            at=self._context.clock.now(),
            warmth=self.warmth,
            rebuilt=rebuilt,
            compacted=breaks.compacted,
            rewound=breaks.rewound,
            kept_tokens=conversation.last_prompt_tokens if breaks.rewound else None,
            lifetime=lifetime,
            changed_parameter="a repair of the tool calls" if breaks.repaired else image,
            previous_upstream=self.last_step.upstream if self.last_step else None,
        )
        return Charge(scope, purpose, request, circumstances, new_id(), Usage())

    def accept(self, charge: Charge) -> None:
        charge.accepted = True
        # Once the events that came with the first chunk are read, the input's count may be known.
        asyncio.get_running_loop().call_soon(self._book_so_far, charge)

    def _book_so_far(self, charge: Charge) -> None:
        if not charge.closed:
            with suppress(ThermosError):  # Booking it for good tries again, and reports.
                self._book(charge, None)

    def close(self, charge: Charge, reply: Reply | None) -> None:
        charge.closed = True
        if reply is None and not charge.accepted:
            # Given up on our side, so the provider may still bill it, for an unknown amount.
            if (task := asyncio.current_task()) and task.cancelling():
                self._book(charge, None)
            return
        record, warmth = self._book(charge, reply)
        if warmth is None:
            return
        self._remember(record, warmth)
        if charge.is_step:
            self._last_body = charge.request.body
        trigger = round(charge.scope.budget * MID_TURN_SHARE)
        self.health.observe(record, charge.scope.traits.cache, trigger)
        self._context.changed()

    def _book(
        self, charge: Charge, reply: Reply | None
    ) -> tuple[ledger.RequestRecord, Warmth | None]:
        """With the cache's new state, unless the request says nothing about it."""
        scope, usage = charge.scope, reply.usage if reply else charge.usage
        expected, miss = self._diagnose(charge, usage, reply)
        record = ledger.RequestRecord(
            at=charge.circumstances.at,
            purpose=charge.purpose,
            profile=scope.profile.name,
            model=scope.traits.model,
            usage=usage,
            lifetime=charge.circumstances.lifetime,
            expected_read=expected,
            usd=ledger.cost(usage, scope.prices),
            saved_usd=ledger.saving(usage, scope.prices, charge.purpose),
            miss=miss,
            response_id=reply.response_id if reply else None,
            upstream=reply.upstream if reply else None,
        )
        warmth = self._warmth_after(charge, record) if reply or charge.accepted else None
        self._context.ledger.book(Booking(charge.id, record, warmth if self._is_main else None))
        self._context.changed()
        return record, warmth

    def _warmth_after(self, charge: Charge, record: ledger.RequestRecord) -> Warmth | None:
        before = self.warmth
        if charge.purpose == "keepalive" and before is not charge.circumstances.warmth:
            return None  # A turn overtook it.
        warmth = state.after(before, record, charge.scope.traits.cache)
        if before and charge.purpose == "compaction":
            return evolve(warmth, tokens=min(warmth.tokens, before.tokens))
        return warmth

    def _diagnose(
        self, charge: Charge, usage: Usage, reply: Reply | None
    ) -> tuple[int, Miss | None]:
        seen, scope = charge.circumstances, charge.scope
        if reply:
            seen = evolve(seen, diagnosis=reply.diagnosis, upstream=reply.upstream)
        expected, miss = diagnose(usage, seen, scope.traits.cache, scope.prices)
        unexplained = miss and miss.cause in ("provider", "not_cached", "prefix_changed")
        if unexplained and self._last_body and charge.purpose != "keepalive":
            where = first_difference(self._last_body, charge.request.body)
            # After an overflow, a summary request leaves the newest messages out on purpose.
            cut_short = where is not None and charge.purpose == "compaction"
            seen = evolve(seen, first_difference=where, compacted=cut_short)
            return diagnose(usage, seen, scope.traits.cache, scope.prices)
        return expected, miss

    def _remember(self, record: ledger.RequestRecord, warmth: Warmth) -> None:
        self.warmth = warmth
        self.last_miss = record.miss or self.last_miss
        self.pings_in_a_row = self.pings_in_a_row + 1 if record.purpose == "keepalive" else 0
        if record.purpose in ("turn", "subagent"):
            self.last_step = record
