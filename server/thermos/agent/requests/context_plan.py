"""What price alone would do to a conversation before its next request."""

from attrs import evolve, frozen

from thermos.agent.requests.scope import RequestApiScope
from thermos.cache.budget import WORTHWHILE_SHARE
from thermos.cache.economics import ContextCosts
from thermos.conversation.clearing import Clearing, plan_clearing
from thermos.conversation.state import Conversation


@frozen
class ContextPlan:
    """The context policy carries it out, and forecasts allow for it."""

    costs: ContextCosts
    clearing: Clearing | None
    summarises: bool


def plan_context(
    scope: RequestApiScope, conversation: Conversation, cached: int
) -> ContextPlan | None:
    """None where price must not decide: it is unknown, or the user has just undone this."""
    tokens, undone, settings = conversation.tokens(), conversation.restored_tokens, scope.settings
    is_held = undone and tokens < undone + scope.budget * WORTHWHILE_SHARE
    if scope.prices is None or is_held or conversation.is_paused:
        return None
    rates, head = scope.prices.at(tokens), conversation.base.head_tokens
    if scope.cache.style == "none":
        rates = evolve(rates, read=rates.input, write=rates.input)
    elif settings.retention == "long" and scope.cache.long_seconds:
        rates = evolve(rates, write=rates.write_long)
    steps = sum(each.message.kind == "assistant" for each in conversation.messages)
    costs, gain = ContextCosts(rates, tokens, head, max(min(cached, tokens), head), steps), 0.0
    clearing = plan_clearing(conversation) if settings.clearing else None
    if clearing:
        sizes = (clearing.removed_tokens, clearing.unchanged_tokens)
        gain = costs.clearing_gain(*sizes, conversation.old_results.rereading.share)
    way = costs.cheapest_way(scope.budget, gain, may_summarise=settings.early_summary)
    return ContextPlan(costs, clearing if way == "clear" else None, way == "summarise")
