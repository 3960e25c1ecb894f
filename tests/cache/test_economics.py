"""Simulated bills of the three retention policies."""

import pytest

from tests.cache.cost_model import ANTHROPIC, OPENAI, Run, make_tasks, prices_for

RULES = pytest.mark.parametrize("cache", [ANTHROPIC, OPENAI], ids=["anthropic", "openai"])
USERS = {
    "never pauses": (10, 0.11),
    "pauses 40 minutes": (2400, 0.11),
    "pauses 40 minutes in one long task": (2400, 0),
    "never comes back": (7200, 1),
}


def over_floor(policy, cache):
    days = [make_tasks(seed, 90) for seed in range(1000, 1010)]
    runs = [Run(policy, cache, prices_for(cache, 0.05)).play(day) for day in days]
    return sum(run.usd for run in runs) / sum(run.floor for run in runs)


# On five-minute rules the pauses of over an hour, which no allowed pings can bridge, keep the
# pooled figure near 1.11.
@pytest.mark.parametrize(("cache", "bound"), [(ANTHROPIC, 1.13), (OPENAI, 1.05)])
def test_on_usual_days_auto_has_at_most_half_the_excess_of_either_fixed_policy(cache, bound):
    auto, short, long = (over_floor(policy, cache) for policy in ("auto", "short", "long"))
    assert 1 < auto <= bound
    assert auto - 1 <= (min(short, long) - 1) / 2


@RULES
@pytest.mark.parametrize("read_share", [0.1, 0.05, 0.025])
@pytest.mark.parametrize("user", USERS)
def test_after_thirty_turns_auto_matches_the_better_fixed_policy(cache, read_share, user):
    seconds, ends = USERS[user]
    prices = prices_for(cache, read_share)
    learnt = Run("auto", cache, prices).play(make_tasks(1000, 30, lambda _: seconds, ends)).seen
    tasks = make_tasks(1001, 60, lambda _: seconds, ends)
    auto, short, long = (
        Run(policy, cache, prices, list(learnt)).play(tasks).usd
        for policy in ("auto", "short", "long")
    )
    assert auto <= 1.03 * min(short, long)
