"""Which days are reported. The choice depends on the workload alone, never on a bill."""

import itertools
from collections.abc import Callable

from benchmarks.bill.workload import day, mean_prompt

TRACELAB_MEAN_PROMPT = 154_000
FIRST_SEED = 1_000
"""Tune only on the seeds below this one."""


def near_days() -> list[int]:
    return _first(8, lambda share: abs(share - 1) <= 0.1)


def light_days() -> list[int]:
    return _first(3, lambda share: share <= 0.75)


def _first(count: int, fits: Callable[[float], bool]) -> list[int]:
    seeds = itertools.count(FIRST_SEED)
    fitting = (seed for seed in seeds if fits(mean_prompt(day(seed)) / TRACELAB_MEAN_PROMPT))
    return list(itertools.islice(fitting, count))
