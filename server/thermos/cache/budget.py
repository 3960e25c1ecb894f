"""How large a conversation may grow before it is compacted."""

from thermos.models.traits import PriceList, Traits

WINDOW_SHARE = 0.8
TURN_END_SHARE = 0.7
MID_TURN_SHARE = 0.9
WORTHWHILE_SHARE = 0.2
"""Less than this is not worth a summary."""


def compaction_budget(setting: int, traits: Traits, prices: PriceList | None) -> int:
    limits = [setting, int(WINDOW_SHARE * (traits.context_window - traits.max_output_tokens))]
    if prices is not None and prices.cliff_tokens is not None:
        limits.append(prices.cliff_tokens)
    return min(limits)
