"""Names the cause of a request that read less from the cache than it should have."""

from attrs import frozen

from thermos.cache.ledger import extra_per_token
from thermos.cache.state import CacheEntry, falls_short
from thermos.core.messages import Usage
from thermos.models.traits import CacheTraits, Lifetime, PriceList
from thermos.util.figures import estimate
from thermos_protocol.task import BuildReason, Miss, MissCause

USUAL_LIFETIME_SECONDS = 300
"""An endpoint with no stated lifetime is not blamed for a miss after a longer gap."""

_REBUILDS: dict[BuildReason, str] = {
    "task_start": "the saved prompt could not be used",
    "capability_change": "the model, Profile, effort or tool format changed",
    "manual": "you refreshed it",
    "mode_switch": "this mode uses another Profile",
    "post_compaction": "the conversation was compacted",
}
_DIAGNOSED_PARTS = {
    "system_changed": "system prompt",
    "tools_changed": "tools",
    "messages_changed": "messages",
    "input_changed": "messages",
}
_OR_THINKING = "or because this model drops its earlier thinking at each new turn"


@frozen
class MissContext:
    """What happened between the last accepted request and this one."""

    at: float
    """When this request started."""
    warmth: CacheEntry | None = None
    """As the last request left it, even if a rebuild or compaction has since retired it."""
    rebuilt: BuildReason | None = None
    compacted: bool = False
    cleared: bool = False
    """The compaction only cleared old tool results."""
    rewound: bool = False
    kept_tokens: int | None = None
    """After a rewind, a compaction or an undo, how much of the conversation was once cached."""
    new_share: float = 0
    """Of a prompt that was put together anew, the part that no earlier request stood for."""
    lifetime: Lifetime = "short"
    """As this request asked for."""
    changed_parameter: str | None = None
    """A noun phrase, such as "the first image"."""
    first_difference: str | None = None
    """The block at which this request stops extending the last one."""
    diagnosis: str | None = None
    """The provider's own reason, such as `system_changed`."""
    upstream: str | None = None
    previous_upstream: str | None = None


def diagnose(
    usage: Usage, context: MissContext, cache: CacheTraits, prices: PriceList | None
) -> tuple[int, Miss | None]:
    """The read that was expected, and the miss if the actual read fell short of it."""
    warmth = context.warmth
    if warmth is None:
        return 0, None
    due = warmth.tokens + (warmth.unstored if _stores_no_history(warmth, usage) else 0)
    expected = due = due if context.kept_tokens is None else context.kept_tokens
    if usage.prompt is not None:
        expected = min(expected, round(usage.prompt * (1 - context.new_share)))
    if expected < cache.minimum_tokens:
        return 0, None
    if usage.prompt is None or usage.read is None or not falls_short(usage.read, expected, cache):
        return expected, None
    if (tokens := min(expected, due - due % warmth.granularity) - usage.read) <= 0:
        return expected, None
    cause, why = _our_change(context, warmth, cache) or _their_change(context, warmth, usage, cache)
    usd = None if prices is None else tokens * extra_per_token(usage, prices)
    price = "" if usd is None else f", which cost {estimate(usd)} extra"
    explanation = f"{why}, so {tokens:,} tokens were not read from the cache{price}."
    return expected, Miss(cause, tokens, explanation, usd)


def _stores_no_history(warmth: CacheEntry, usage: Usage) -> bool:
    """A server with no implicit breakpoint writes nothing, however much the prompt has grown."""
    has_grown = (usage.prompt or 0) > warmth.tokens + warmth.unstored
    return bool(warmth.unstored) and has_grown and usage.written == 0


def _our_change(
    seen: MissContext, warmth: CacheEntry, cache: CacheTraits
) -> tuple[MissCause, str] | None:
    compacted = seen.rebuilt == "post_compaction" or (seen.compacted and not seen.rebuilt)
    if compacted and not seen.cleared:
        return "compacted", "Compaction replaced the conversation with a summary"
    # Once the cache has expired, no other change costs anything more.
    if warmth.expired(seen.at) and (warmth.ever_read or warmth.ever_written):
        idle, lasts = _duration(seen.at - warmth.refreshed_at), _duration(warmth.seconds or 0)
        return "expired", f"The cache lasts {lasts} and was last used {idle} earlier"
    if compacted:
        return "compacted", "Old tool results were cleared to make later requests cheaper"
    if seen.rebuilt:
        return "rebuilt", f"The prompt was rebuilt because {_REBUILDS[seen.rebuilt]}"
    if seen.rewound:
        return "rewound", "The conversation went back to a point that was no longer cached"
    if seen.changed_parameter:
        return "parameters_changed", f"The provider starts anew after {seen.changed_parameter}"
    if seen.first_difference:
        where = seen.first_difference
        return "prefix_changed", f"A bug in Thermos changed what it had already sent, at {where}"
    if cache.style == "breakpoints" and (warmth.lifetime, seen.lifetime) == ("short", "long"):
        return "parameters_changed", "The provider rewrites a cache to give it a longer lifetime"
    return None


def _their_change(
    seen: MissContext, warmth: CacheEntry, usage: Usage, cache: CacheTraits
) -> tuple[MissCause, str]:
    if seen.upstream and seen.previous_upstream and seen.upstream != seen.previous_upstream:
        return "provider", f"The router moved from {seen.previous_upstream} to {seen.upstream}"
    if usage.read and _stores_no_history(warmth, usage):
        return "not_cached", "This endpoint caches the system prompt but not the conversation"
    diagnosis = seen.diagnosis or ""
    if part := _DIAGNOSED_PARTS.get(diagnosis):
        why = f"The provider saw a change in the {part}, perhaps by a gateway"
        return "prefix_changed", f"{why} {_OR_THINKING}" if part == "messages" else why
    if diagnosis == "context_compacted":
        return "compacted", "The provider compacted the conversation"
    if diagnosis.endswith("_changed"):
        parameter = diagnosis.removesuffix("_changed").replace("_", " ")
        return "parameters_changed", f"The provider saw a change of {parameter}"
    seen_caching = warmth.ever_read or warmth.ever_written or usage.read or usage.written
    if cache.style == "none" or not seen_caching:
        return "not_cached", "This endpoint has cached nothing so far"
    idle = seen.at - warmth.refreshed_at
    if warmth.seconds is None and idle > USUAL_LIFETIME_SECONDS:
        return "expired", f"The cache probably expired in the {_duration(idle)} since its last use"
    if usage.read:
        why = "The provider lost the end of an unchanged prefix, by eviction"
        return "provider", f"{why} {_OR_THINKING}"
    return "provider", "The provider lost an unchanged prefix before it was due to expire"


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    if seconds < 7200:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.0f} hours"
