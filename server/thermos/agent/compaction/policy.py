"""Decides when a conversation is made smaller."""

from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from attrs import define

from thermos.agent.compaction.summariser import Summariser
from thermos.agent.history import History
from thermos.agent.limits import SpendingLimits, TurnDeclinedError
from thermos.agent.requests.context_plan import ContextPlan, plan_context
from thermos.agent.requests.keep_alive import KeepAlive
from thermos.agent.requests.requester import Gate, Requester
from thermos.agent.requests.scope import RequestApiScope
from thermos.cache.budget import MID_TURN_SHARE, TURN_END_SHARE, WORTHWHILE_SHARE
from thermos.cache.economics import ContextCosts
from thermos.cache.ledger import MILLION
from thermos.conversation.clearing import Clearing
from thermos.models.profile import Profile
from thermos.prompt.service import SystemPromptCacheService
from thermos.store.entries import Entry
from thermos.util.errors import ThermosError
from thermos.util.figures import estimate


@define(eq=False)
class ContextPolicy:
    """Asked before each request, after each turn and on an overflow."""

    _history: History
    _prompts: SystemPromptCacheService
    _requester: Requester
    _summariser: Summariser
    _limits: SpendingLimits
    _keep_alive: KeepAlive
    _failed_at: tuple[Entry | None, int] = (None, 0)
    """The last compaction and the conversation's size when a summary failed."""

    async def before_request(self, scope: RequestApiScope) -> None:
        """Clears or summarises, whichever saves more, and in any case near the budget."""
        plan = self._plan(scope)
        if plan and plan.clearing:
            self._clear(plan.clearing, plan.costs)
            if any(not change.loaded for change in self._prompts.prompt.appended):
                await self._prompts.set_pending("post_compaction")
        share = 0 if plan and plan.summarises else MID_TURN_SHARE
        await self._summarise_past(share, scope, self._keep_alive.gate)

    async def after_turn(self) -> None:
        """The work is done, so a summary that would pass a limit is left for a later turn."""

        async def gate(usd: float | None, profile: Profile) -> bool:
            if not await self._limits.allows(usd, profile):
                raise TurnDeclinedError
            return False

        with suppress(TurnDeclinedError):
            scope = await self._requester.scope()
            plan = self._plan(scope) if scope.settings.early_summary else None
            pays = (
                plan
                and plan.costs.summary_gain(scope.budget, self._keep_alive.chance_of_return()) > 0
            )
            await self._summarise_past(0 if pays else TURN_END_SHARE, scope, gate)

    async def on_overflow(self) -> bool:
        """Whether it could help again: a summary may not take all that a larger model had."""
        before = self._history.conversation.tokens()
        await self._summariser.summarise(self._keep_alive.gate, overflowed=True)
        after = self._history.conversation
        return self._requester.traits.context_window < after.tokens() < before

    def require_something(self) -> None:
        conversation = self._history.conversation
        is_summary = conversation.is_just_compacted and not conversation.base.cleared
        if is_summary or not self._summariser.summarisable():
            raise ThermosError("There is nothing to compact yet.")

    def on_request(self) -> Coroutine[Any, Any, None]:
        """The user has asked for a summary."""
        return self._summariser.summarise(self._keep_alive.gate, manual=True)

    def _plan(self, scope: RequestApiScope) -> ContextPlan | None:
        if self._history.speaker:  # The sums assume a whole task, and a subagent's job is short.
            return None
        return plan_context(scope, self._history.conversation, self._requester.cached(scope))

    def _clear(self, clearing: Clearing, costs: ContextCosts) -> None:
        history, prompt, removed = self._history, self._prompts.prompt, clearing.removed_tokens
        history.rebase(prompt, "compaction", clearing.messages(), cleared=clearing.place)
        extra = costs.clearing_extra(removed, clearing.unchanged_tokens) / MILLION
        history.notice(
            "info",
            f"Old tool results were cleared: {len(clearing.numbers)} in all, about {removed:,} "
            f"tokens. The model can fetch them again. The next request costs "
            f"{estimate(abs(extra))} {'more' if extra > 0 else 'less'}, and each later one "
            f"{estimate(removed * costs.rates.read / MILLION)} less.",
        )

    async def _summarise_past(self, share: float, scope: RequestApiScope, gate: Gate) -> None:
        """A failure is shown, and the work goes on without the summary."""
        conversation, (compaction, failed_at) = self._history.conversation, self._failed_at
        tokens, worthwhile = conversation.tokens(), scope.budget * WORTHWHILE_SHARE
        failed_at *= compaction is conversation.last_compaction
        held_at = max(failed_at, conversation.restored_tokens)
        if tokens < max(scope.budget * share, held_at + worthwhile):
            return
        if self._summariser.removable_tokens(scope) < worthwhile:
            return
        try:
            await self._summariser.summarise(gate)
        except TurnDeclinedError:
            raise
        except ThermosError as error:
            self._failed_at = (conversation.last_compaction, tokens)
            self._history.notice("warning", str(error))
