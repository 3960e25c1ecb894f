"""Says what making a conversation smaller would save, in the price list's unit.

Either way pays for a rewrite now, and for what the model then reads again, in return for smaller
requests. The sizes and the horizon were fitted on recorded work.
"""

from typing import Literal

from attrs import frozen

from thermos.models.traits import Prices

HORIZON_STEPS = 20
"""About 67 steps remain at any point of a task, but by this many the choice is made anew."""
LEAST_CLEARED_TOKENS = 3_000
SUMMARY_TOKENS = 3_300
REREAD_TOKENS = 6_000
"""After a summary."""
VERBATIM_TOKENS = 1_500
LEAST_SUMMARISED_SHARE = 1 / 3
"""Of the budget. A summary loses detail, so price alone never shortens a smaller conversation."""
LEAST_SUMMARISED_STEPS = 10
"""What is large after fewer, such as a pasted document, is what the model is working on."""


@frozen
class ContextCosts:
    """The sizes and prices of a conversation's next request."""

    rates: Prices
    tokens: int
    head: int
    cached: int
    steps: int
    """Since the start, or the last summary."""

    def clearing_extra(self, removed: int, unchanged: int) -> float:
        """What it adds to the next request. `unchanged` tokens at the start stay cached."""
        return self._input(self.tokens - removed, min(self.cached, unchanged)) - self._as_it_is()

    def clearing_gain(self, removed: int, unchanged: int, reread_share: float) -> float:
        if removed < LEAST_CLEARED_TOKENS:
            return 0
        rereading = reread_share * removed * (self.rates.write + self._carrying(1))
        return self._carrying(removed) - rereading - self.clearing_extra(removed, unchanged)

    def summary_gain(self, budget: int, chance_of_more: float = 1) -> float:
        if self.tokens < budget * LEAST_SUMMARISED_SHARE or self.steps < LEAST_SUMMARISED_STEPS:
            return 0
        rates, after = self.rates, self.head + SUMMARY_TOKENS + VERBATIM_TOKENS + REREAD_TOKENS
        asking = self.cached * rates.read + (self.tokens - self.cached) * rates.input
        restarting = self._input(after, self.head) + after * rates.read - self._as_it_is()
        saving = self._carrying(self.tokens - after) - restarting
        return chance_of_more * saving - asking - SUMMARY_TOKENS * rates.output

    def cheapest_way(
        self, budget: int, clearing_gain: float, *, may_summarise: bool
    ) -> Literal["clear", "summarise"] | None:
        """None where neither pays."""
        summary_gain = self.summary_gain(budget) if may_summarise else 0
        if clearing_gain > max(summary_gain, 0):
            return "clear"
        return "summarise" if summary_gain > 0 else None

    def _carrying(self, tokens: int) -> float:
        return tokens * self.rates.read * HORIZON_STEPS

    def _as_it_is(self) -> float:
        return self._input(self.tokens, self.cached)

    def _input(self, tokens: int, cached: int) -> float:
        return cached * self.rates.read + (tokens - cached) * self.rates.write
