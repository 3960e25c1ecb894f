"""Each dialect's token counts as one Usage."""

from typing import Any

from thermos.core.messages import Json, Usage

_IMPLAUSIBLE = 10**12
_STANDARD_TIERS = ("default", "standard", "auto", "on_demand")
_US_ONLY_FACTOR = 1.1
"""An organisation can make US-only inference its default, so no request need ask for it."""


def anthropic_usage(usage: Json) -> Usage:
    """`input_tokens` leaves out what was read from the cache or written to it."""
    uncached = _count(usage, "input_tokens")
    read = _count(usage, "cache_read_input_tokens")
    written = _count(usage, "cache_creation_input_tokens")
    return Usage(
        prompt=None if uncached is None else uncached + (read or 0) + (written or 0),
        read=read,
        written=written,
        written_long=_count(usage, "cache_creation.ephemeral_1h_input_tokens"),
        output=_count(usage, "output_tokens"),
        searches=_count(usage, "server_tool_use.web_search_requests"),
        reported_usd=_cost(usage),
        price_factor=_US_ONLY_FACTOR if usage.get("inference_geo") == "us" else None,
        tier=_tier(usage.get("speed")) or _tier(usage.get("service_tier")),
    )


def openai_usage(usage: Json, searches: int | None = None, tier: object = None) -> Usage:
    """For Responses and Chat Completions, whose input count includes the cached tokens."""
    details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details")
    usage = usage | {"details": details}
    prompt = _count(usage, "input_tokens", "prompt_tokens")
    output = _count(usage, "output_tokens", "completion_tokens")
    if prompt is not None and output is not None:
        # Gemini bills thinking as output, but counts it only in the total.
        output = max(output, (_count(usage, "total_tokens") or 0) - prompt)
    return Usage(
        prompt=prompt,
        read=_count(
            usage,
            "details.cached_tokens",
            "prompt_cache_hit_tokens",  # DeepSeek
            "cache_read_input_tokens",  # LiteLLM
            "num_cached_tokens",  # Mistral
            "cached_tokens",  # Moonshot, Together
        ),
        written=_count(
            usage,
            "details.cache_write_tokens",
            "cache_creation_input_tokens",
            "details.cache_creation_input_tokens",
        ),
        written_long=_count(
            usage,
            "details.cache_write_tokens_details.ttl_12h_tokens",
            "details.cache_creation_token_details.ephemeral_1h_input_tokens",
        ),
        output=output,
        searches=searches,
        reported_usd=_cost(usage),
        tier=_tier(tier),
    )


def billed_searches(response: Json, seen: int) -> int | None:
    """OpenAI's own count, where it gives one."""
    billed = _count(response, "tool_usage.web_search.num_requests")
    return (seen if billed is None else billed) or None


def value_at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _count(usage: Json, *paths: str) -> int | None:
    for path in paths:
        if type(value := value_at(usage, path)) is int and 0 <= value < _IMPLAUSIBLE:
            return value
    return None


def _tier(name: object) -> str | None:
    return name if isinstance(name, str) and name not in _STANDARD_TIERS else None


def _cost(usage: Json) -> float | None:
    cost = usage.get("cost")
    # With the user's own upstream key, a router's figure is only its fee.
    if isinstance(cost, int | float) and 0 <= cost < _IMPLAUSIBLE and not usage.get("is_byok"):
        return float(cost)
    return None
