"""What a refresh or a switch of Profile would add to the cost of the next request."""

from thermos.cache.state import input_price
from thermos.freshness.comparison import Reading, compare
from thermos.models.traits import PriceList
from thermos.prompt.changes import describe_loaded, describe_parts, part_changes
from thermos.task.agent import Agent
from thermos.task.estimator import text_tokens
from thermos.task.scope import PriceBook
from thermos_protocol.task import RefreshQuote, SwitchQuote


def _extra_for_rewrite(agent: Agent, prices: PriceList | None) -> float | None:
    tokens = agent.history.conversation.tokens()
    cold = input_price(tokens, 0, prices, "short")
    warm = input_price(tokens, agent.cached_tokens(), prices, "short")
    return None if cold is None or warm is None else cold - warm


async def quote_refresh(agent: Agent, reading: Reading) -> RefreshQuote:
    prompt, cached = agent.prompts.prompt, agent.cached_tokens()
    prices = await agent.requester.prices.of(agent.requester.profile())
    changes, parts = compare(reading, prompt).changes, part_changes(prompt.accepted, reading.inputs)
    appended = [change for change in parts if change.appendable]
    loaded_tokens = text_tokens(describe_loaded(reading.loaded_changes))
    tokens = loaded_tokens + text_tokens(describe_parts(appended) if appended else "")
    stuck = [change.summary for change in changes if not change.appendable]
    rule_deleted = any(each.verb == "removed" and each.part.kind == "rule" for each in parts)
    append_note = f"Adds about {tokens:,} tokens at the end of the conversation. No cache miss."
    if stuck:
        append_note += f" Cannot be appended, and stays stale: {'; '.join(stuck)}."
    folds_earlier_appends = any(not change.loaded for change in prompt.appended)
    if not (parts or stuck or folds_earlier_appends):
        rebuild_note, cached = "The system prompt and tools come out the same.", 0
    elif cached:
        rebuild_note = f"One cache miss of {cached:,} tokens. Earlier thinking is dropped."
    else:
        rebuild_note = "Nothing is cached, so it costs nothing extra. Earlier thinking is dropped."
    # What the conversation holds is superseded at its end, whichever way is chosen.
    rebuild_usd = input_price(loaded_tokens, 0, prices, "short")
    if cached and rebuild_usd is not None:
        rebuild_usd += _extra_for_rewrite(agent, prices) or 0
    return RefreshQuote(
        changes=changes,
        preselected="rebuild" if stuck or rule_deleted or not agent.cached_tokens() else "append",
        append_note=append_note,
        rebuild_note=rebuild_note,
        can_append=len(stuck) < len(changes) or not changes,
        append_usd=input_price(tokens, 0, prices, "short"),
        rebuild_usd=rebuild_usd,
    )


async def quote_switch(agent: Agent, profile_name: str) -> SwitchQuote:
    profile, cached = agent.context.config.profile(profile_name), agent.cached_tokens()
    if not cached or profile_name == agent.prompts.prompt.target.profile:
        return SwitchQuote()
    new_prices = await PriceBook().of(profile)
    cold = input_price(agent.history.conversation.tokens(), 0, new_prices, "short")
    price = "" if cold is None else f" The next request's input will cost about ${cold:.2f}."
    return SwitchQuote(
        f"Switching to {profile_name} leaves {cached:,} cached tokens behind, and drops the "
        f"model's earlier thinking.{price}"
    )
