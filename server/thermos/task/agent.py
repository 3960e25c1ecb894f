"""The loop: ask the model, run its tools, and repeat until it has nothing more to call."""

import asyncio
from collections.abc import Awaitable, Callable

from attrs import evolve

from thermos.cache.budget import MID_TURN_SHARE
from thermos.cache.state import input_price
from thermos.errors import ThermosError
from thermos.messages import AssistantMessage, Recorded, Usage, UserMessage
from thermos.models.profile import Profile
from thermos.prompt.note import render_note
from thermos.prompt.service import SystemPromptCacheService
from thermos.providers.base import ProviderError, Reply, StopReason
from thermos.store import entries
from thermos.store.entries import Delivery, NoteFacts
from thermos.store.waits import Wait
from thermos.task.accounts import Accounts
from thermos.task.chat import LiveReply
from thermos.task.compaction import Compactor
from thermos.task.context import TaskContext
from thermos.task.history import History
from thermos.task.keepalive import Keeper
from thermos.task.limits import FailureStreak, TurnLimits
from thermos.task.requester import Draft, Requester
from thermos.task.scope import RequestApiScope, refused_hosted_tools
from thermos.task.tool_step import ToolStep
from thermos.task.toolset import Toolset
from thermos_protocol.report import Purpose

_STOP_NOTICES: dict[StopReason, str] = {
    "length": "The reply was cut off at the model's output limit.",
    "refusal": "The model declined to answer.",
}


class Agent:
    """One conversation with a model."""

    def __init__(
        self,
        context: TaskContext,
        history: History,
        prompts: SystemPromptCacheService,
        profile: Callable[[], Profile],
        purpose: Purpose,
    ) -> None:
        self.context = context
        self.history = history
        self.prompts = prompts
        self.accounts = Accounts(context, is_main=purpose == "turn")
        self.requester = Requester(context, history, prompts, self.accounts, profile)
        self.compactor = Compactor(context, history, prompts, self.accounts, self.requester)
        self.keeper = Keeper(context, history, self.accounts, self.requester)
        self.tool_waits: list[Wait] = []
        self._purpose: Purpose = purpose

    def live_facts(self, facts: NoteFacts) -> NoteFacts:
        """With what can change at any moment."""
        return evolve(
            facts,
            mode=self.context.choices.mode,
            checklist=self.history.conversation.checklist,
            refused_tools=refused_hosted_tools(
                self.prompts.prompt, self.context.config.last_settings(), self.requester.refusal
            ),
        )

    def note(self, facts: NoteFacts) -> str:
        return render_note(self.context.clock.now(), self.history.conversation.facts, facts)

    def tell(self, text: str, facts: NoteFacts) -> None:
        """A message of Thermos's own, which the chat does not show."""
        facts = self.live_facts(facts)
        message = self.history.encode(UserMessage(text, self.note(facts)))
        self.history.add(entries.UserSaid(message, "", facts))

    async def work(
        self,
        toolset: Toolset,
        limits: TurnLimits,
        steer: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.requester.refusal = toolset.refusal
        try:
            await self._loop(toolset, limits, steer)
        finally:
            self.requester.refusal = None

    async def _loop(
        self, toolset: Toolset, limits: TurnLimits, steer: Callable[[], Awaitable[None]] | None
    ) -> None:
        history, failures = self.history, FailureStreak()
        while True:
            if steer and history.conversation.takes_words:
                await steer()
            self.context.workspace.require_folder()
            self._announce_changes()
            scope = await self.requester.scope()
            tokens = history.conversation.tokens()
            await limits.before_request(
                input_price(tokens, self.cached_tokens(), scope.prices, "short"),
                self.keeper.hold,
            )
            self.keeper.stop()
            await self.compactor.compact_past(MID_TURN_SHARE, scope)
            reply = await self._reply_or_recover()
            if reply.stop == "refusal":
                history.close_calls("Not run: the reply that made this call was declined.")
            if calls := history.conversation.open_calls:
                since = self.context.clock.now()
                self.keeper.start("tool", since)
                step = ToolStep(self.context, history, toolset, self.prompts.prompt)
                await step.run(calls)
                self.tool_waits.append(Wait("tool", since, self.context.clock.now()))
                for _, outcome in step.outcomes:
                    self.prompts.reloaded(outcome.output.loaded)
                failures.observe(step.outcomes)
                await limits.after_tools(failures)
            elif notice := _STOP_NOTICES.get(reply.stop):
                objection = self.context.config.redact(reply.objection or "")
                return history.notice("warning", f"{notice} {objection}".rstrip())
            elif not reply.recorded.wire:
                return history.notice("warning", "The model gave an empty reply.")
            elif reply.stop != "pause":
                return None

    def cached_tokens(self) -> int:
        """What the next request can expect to read."""
        warmth = self.accounts.live_warmth(self.history.conversation)
        usable = self.history.follows(self.prompts.prompt)
        return (
            warmth.tokens
            if warmth and usable and not warmth.expired(self.context.clock.now())
            else 0
        )

    def _announce_changes(self) -> None:
        """A switch of mode in the middle of a turn, say, cannot wait for the next message."""
        conversation = self.history.conversation
        if conversation.takes_words and self.live_facts(conversation.facts) != conversation.facts:
            self.tell("", conversation.facts)

    async def _reply_or_recover(self) -> Reply:
        """Tries a compaction for an overflow, then withdraws tool output that cannot be sent."""
        can_compact = can_withdraw = can_remind = True
        while True:
            try:
                return await self._reply()
            except ProviderError as error:
                if error.kind == "switched_off" and can_remind:
                    can_remind = False
                    self.history.notice("warning", str(error))
                    self.tell(f"{error} Go on without it.", self.history.conversation.facts)
                    continue
                if error.kind == "overflow" and can_compact:
                    can_compact = False
                    try:
                        await self.compactor.compact(overflowed=True)
                        continue
                    except ThermosError as failure:
                        self.history.notice("warning", f"Compaction did not help. {failure}")
                if not (error.kind in ("overflow", "refused") and can_withdraw):
                    raise
                if not self.history.withdraw_results(error, self.context.folder.output):
                    raise
                can_withdraw = False
                self.history.notice("warning", f"A tool's result could not be sent. {error}")

    async def _reply(self) -> Reply:
        history = self.history
        live = LiveReply(history.chat, self.context.config.key_openings())
        delivery: Delivery | None = None

        def draft(scope: RequestApiScope) -> Draft:
            nonlocal delivery
            if not (history.conversation.awaits_reply or history.conversation.is_paused):
                # A build or a compaction came after a pause, and took the provider's blocks out.
                self.tell("Go on.", history.conversation.facts)
            delivery, stored = history.delivery(scope.prompt), history.conversation.messages
            return Draft([*stored, delivery.recorded] if delivery else stored, self._purpose)

        def store(recorded: Recorded, usage: Usage, *, paused: bool = False) -> None:
            history.add(entries.Replied(recorded, usage, delivery, paused or None), live.id)

        try:
            reply = await self.requester.ask(draft, live)
            if reply.stop == "overflow":
                raise ProviderError("overflow", "The reply did not fit in the context window.")
        except asyncio.CancelledError:
            # The user has read this much, so the model should know that it said it.
            said = live.text_so_far.strip()
            live.discard()
            if said:
                if history.conversation.has_open_hosted_call:  # Its answer is lost with the stream.
                    history.repair(self.prompts.prompt)
                store(history.encode(AssistantMessage(said)), Usage())
            raise
        except ProviderError:
            live.discard()
            raise
        if reply.recorded.wire:
            store(reply.recorded, reply.usage, paused=reply.stop == "pause")
        else:
            live.discard()
        return reply
