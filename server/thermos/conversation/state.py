"""A conversation's state, folded from the entries of one branch and from nothing else."""

from collections.abc import Sequence
from copy import copy

from attrs import evolve, frozen

from thermos.conversation.estimator import TokenEstimator
from thermos.conversation.old_results import OldResults
from thermos.core.messages import AssistantMessage, Recorded, ToolCall, ToolResult, UserMessage
from thermos.providers.registry import FORMATS
from thermos.store import entries
from thermos.store.entries import Entry, NoteFacts, Rebased
from thermos_protocol.task import BuildReason, ChecklistItem

_Settled = tuple[NoteFacts, dict[str, str], tuple[entries.UserSaid, ...]]
_GAP = UserMessage("[Part of this conversation is missing here, as its stored copy was damaged.]")


@frozen
class Breaks:
    """What has happened since the last accepted request that explains a cache miss."""

    rebuilt: BuildReason | None = None
    repaired: bool = False
    compacted: bool = False
    cleared: bool = False
    """The compaction only cleared old tool results."""
    rewound: bool = False


def has_image(messages: Sequence[Recorded]) -> bool:
    return any(getattr(each.message, "images", ()) for each in messages)


class Conversation:
    """What the model has been sent, what is still open, and why the cache may miss."""

    def __init__(self, start: Rebased) -> None:
        self.base = start
        self.messages: list[Recorded] = []
        self.accepted = 0
        """How many messages the last accepted request on this base held."""
        self.settled = 0
        """How many messages are binding. A provider's refusal can withdraw the rest."""
        self.breaks = Breaks()
        self.open_calls: list[ToolCall] = []
        self.delivered: set[str] = set()
        self.loaded: dict[str, str] = {}
        self.seen: dict[str, str] = {}
        self.facts = NoteFacts()
        self.old_results = OldResults()
        self.typed: tuple[entries.UserSaid, ...] = ()
        """The user's messages on this branch, without those that a provider refused."""
        self.estimator = TokenEstimator()
        self.last_cached_tokens = 0
        """What the last accepted request on this branch gave the cache."""
        self._unsent = 0
        """How many messages have been added since, whatever rebases came between."""
        self._before_compaction = (self.breaks, self.estimator)
        self.last_compaction: Entry | None = None
        self.restored_tokens = 0
        """The size that undoing a compaction left, which is not compacted again at once."""
        self.checklist: tuple[ChecklistItem, ...] = ()
        self.last_rewind: Entry | None = None
        self.said_since_rewind = 0
        self.last_end: Entry | None = None
        self.is_paused = False
        self.is_cut = False
        self.in_turn = False
        self.is_refused = False
        """The provider refused what follows `settled`, so a new message takes its place."""
        self.has_gap = False
        """Entries were lost, so nothing can be sent before a repair."""
        self._when_settled: _Settled = (self.facts, self.loaded, self.typed)
        self._rebase(start)
        self._before_acceptance = self._standing()

    def apply(self, entry: Entry) -> None:
        match event := entry.event:
            case entries.UserSaid():
                self._add(event.recorded)
                self.old_results.count_message()
                self.facts, self.in_turn = event.facts, True
                self.seen.update(event.seen)
                self.said_since_rewind += bool(event.shown)
                # A subagent's job is its first message, which nobody typed.
                if event.shown or event.images or not self.typed:
                    self.typed += (event,)
                self.loaded = self.loaded | event.loaded
            case entries.Accepted():
                self._before_acceptance = self._standing()
                self.accepted, self.breaks, self.is_refused = len(self.messages), Breaks(), False
                self.last_cached_tokens, self._unsent = self.tokens(), 0
                self._settle()
            case entries.Retracted():
                self.accepted, self.settled, self.breaks, self._when_settled = (
                    self._before_acceptance
                )
            case entries.Replied():
                self._reply(event)
            case entries.ToolAnswered():
                self._add(event.recorded)
                self.seen.update(event.seen)
                self.loaded = self.loaded | event.loaded
                self._close_call(event.recorded)
                self.old_results.add(event)
                if event.background is not None:
                    self.facts = evolve(self.facts, background=event.background)
                if event.checklist is not None:
                    # An edit that the model has not seen stands, and the next note tells of it.
                    if self.checklist == self.facts.checklist:
                        self.checklist = event.checklist
                    self.facts = evolve(self.facts, checklist=event.checklist)
            case entries.ChecklistEdited():
                self.checklist = event.items
            case entries.Withdrawn():
                self._withdraw(event)
            case entries.Rebased():
                if event.cause == "compaction" and event.cleared:
                    self.old_results.note_clearing(self.messages, event.messages)
                untouched, counts = self.is_just_compacted, copy(self.estimator)
                self._rebase(event)
                self._note_break(entry, event, counts, untouched=untouched)
            case entries.Branched():
                self.last_rewind, self.said_since_rewind = entry, 0
                if event.left:
                    self.breaks, self.in_turn = evolve(self.breaks, rewound=True), False
            case entries.TurnEnded():
                self.last_end, self.in_turn = entry, False
                self.is_refused |= event.outcome == "refused"
            case entries.Lost():
                self._add(Recorded(_GAP, []))
                self._settle()
                self.has_gap, self.open_calls, self.in_turn = True, [], False

    @property
    def awaits_reply(self) -> bool:
        return bool(self.messages) and not isinstance(self.messages[-1].message, AssistantMessage)

    @property
    def effort(self) -> str | None:
        """As the last message that changed it left it."""
        said = (each.message for each in reversed(self.messages))
        return next((x.effort for x in said if isinstance(x, UserMessage) and x.effort), None)

    @property
    def sent_before(self) -> int:
        """How many of the messages an earlier request held, in this form or another."""
        return max(len(self.messages) - self._unsent, self.breaks.compacted)

    @property
    def is_just_compacted(self) -> bool:
        untouched = not self.accepted and tuple(self.messages) == self.base.messages
        return self.base.cause == "compaction" and untouched

    def as_start(self, cause: entries.RebaseCause, end: int | None = None) -> Rebased:
        """With the same wire blocks, thinking included, so that the provider's cache matches."""
        return evolve(
            self.base,
            messages=tuple(self.messages[:end]),
            cause=cause,
            summary=None,
            loaded=self.loaded,
            delivered=tuple(sorted(self.delivered)),
            accepted=self.accepted,
        )

    def restarted(self, start: Rebased) -> "Conversation":
        """A copy to price, as it would be after that rebase."""
        other = Conversation(evolve(start, messages=()))
        other.estimator, other.old_results = copy(self.estimator), self.old_results
        other.restored_tokens = self.restored_tokens
        other._rebase(start)
        return other

    @property
    def has_open_hosted_call(self) -> bool:
        return self._after_hosted_call() is not None

    @property
    def can_append_user_text(self) -> bool:
        """Whether text may join the next request. An unanswered hosted call allows none."""
        return self.awaits_reply and not self.has_open_hosted_call

    @property
    def abandons_hosted_call(self) -> bool:
        later = self._after_hosted_call() or ()
        return any(not isinstance(each.message, ToolResult) for each in later)

    def _after_hosted_call(self) -> list[Recorded] | None:
        """The messages since the last reply, if that left a hosted call unanswered."""
        for index in reversed(range(len(self.messages))):
            if isinstance((reply := self.messages[index]).message, AssistantMessage):
                is_open = FORMATS[self.base.traits.api].has_unanswered_call(reply)
                return self.messages[index + 1 :] if is_open else None
        return None

    def sends_first_image(self) -> bool:
        new, old = self.messages[self.accepted :], self.messages[: self.accepted]
        return has_image(new) and not has_image(old)

    def _add(self, recorded: Recorded) -> None:
        self.is_paused = self.is_cut = False
        self._unsent += recorded.message.kind != "system"
        self.messages.append(recorded)
        self.estimator.add(recorded.message)

    def _close_call(self, result: Recorded) -> None:
        """By its id, since an earlier call's result may not have fitted on the disk."""
        assert isinstance(result.message, ToolResult)
        self.open_calls = [call for call in self.open_calls if call.id != result.message.call_id]

    def _standing(self) -> tuple[int, int, Breaks, _Settled]:
        return self.accepted, self.settled, self.breaks, self._when_settled

    def _settle(self) -> None:
        self.settled = len(self.messages)
        self._when_settled = (self.facts, self.loaded, self.typed)

    def _reply(self, event: entries.Replied) -> None:
        self.old_results.count_message()
        if event.delivery:
            self.accepted += self.accepted == len(self.messages)  # That request held it too.
            self._add(event.delivery.recorded)
            self.delivered.update(event.delivery.change_ids)
            self.loaded = self.loaded | event.delivery.loaded
        self._add(event.recorded)
        self.is_paused, self.is_cut = bool(event.paused), bool(event.cut)
        usage = event.usage
        cached = usage.written and usage.written + (usage.read or 0)
        self.last_cached_tokens = cached or usage.prompt or self.last_cached_tokens
        self.estimator.correct(
            usage,
            self.base.head_tokens,
            event.recorded.message,
            keeps_thinking=FORMATS[self.base.traits.api].replays_thinking(event.recorded),
        )
        assert isinstance(event.recorded.message, AssistantMessage)
        self.open_calls, self.in_turn = list(event.recorded.message.calls), True
        self._settle()

    def _withdraw(self, event: entries.Withdrawn) -> None:
        while len(self.messages) > self.settled:
            self.estimator.add(self.messages.pop().message, sign=-1)
            self._unsent = max(self._unsent - 1, 0)
        self.facts, self.loaded, self.typed = self._when_settled
        self.is_refused = False
        reply = self.messages[-1].message if self.messages else None
        self.open_calls = list(reply.calls) if isinstance(reply, AssistantMessage) else []
        for recorded in event.replacements:
            self._add(recorded)
            self._close_call(recorded)
        self.in_turn |= bool(self.open_calls)

    def _rebase(self, event: Rebased) -> None:
        self.base, self.messages, self.delivered = event, [], set(event.delivered)
        self.accepted = self.settled = event.accepted
        self.has_gap = False
        self.estimator.start_over()
        unsent = self._unsent
        for recorded in event.messages:
            self._add(recorded)
            if isinstance(recorded.message, AssistantMessage):
                self.settled = max(self.settled, len(self.messages))
        self._unsent = unsent
        if event.loaded is not None:
            self.loaded = dict(event.loaded)
            self._when_settled = (self.facts, self.loaded, self._when_settled[2])

    def _note_break(
        self, entry: Entry, event: Rebased, counts: TokenEstimator, *, untouched: bool
    ) -> None:
        match event.cause:
            case "compaction" if event.cleared:
                self._before_compaction = (self.breaks, counts)
                self.breaks = evolve(
                    self.breaks, compacted=True, cleared=not self._was_summarised()
                )
                self.last_compaction, self.restored_tokens = entry, 0
            case "compaction":
                # The request for the summary has paid for any earlier break.
                self._before_compaction, self.breaks = (self.breaks, counts), Breaks(compacted=True)
                self.settled = max(self.settled, 1)  # The summary is never withdrawn.
                self.facts = evolve(self.facts, recalled=())
                self.last_compaction, self.restored_tokens = entry, 0
            case "undo":
                if untouched:
                    self.breaks, self.estimator = self._before_compaction
                else:
                    self.breaks, self.last_cached_tokens = Breaks(rewound=True), self.tokens()
                self.last_compaction, self.restored_tokens = None, self.tokens()
            case "repair":
                self.breaks = evolve(self.breaks, repaired=True)
            case reason:
                self.breaks = evolve(self.breaks, rebuilt=reason)

    def _was_summarised(self) -> bool:
        return self.breaks.compacted and not self.breaks.cleared

    def tokens(self) -> int:
        return self.estimator.tokens(self.base.head_tokens)


def fold(branch: list[Entry]) -> Conversation:
    start = branch[0].event
    assert isinstance(start, Rebased)
    conversation = Conversation(start)
    for entry in branch[1:]:
        conversation.apply(entry)
    return conversation
