"""Seeded working days, drawn from TraceLab's published figures.

TraceLab is by the University of Washington (uw-syfi/TraceLab, CC BY 4.0).
"""

import itertools
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from math import log, sqrt
from random import Random
from statistics import fmean

from attrs import frozen

Quantiles = Sequence[tuple[float, float]]

# A share of the draws, and the value that they stay under. Besides the medians and the 90th and
# 99th percentiles, TraceLab gives the pauses' 75% and 96%. The rest are set to give its means.
TURNS_PER_TASK: Quantiles = ((0, 1), (0.5, 1), (0.9, 18), (0.99, 137), (1, 150))
STEPS_PER_TURN: Quantiles = ((0, 0.25), (0.5, 1), (0.9, 20), (0.99, 86), (1, 120))
PAUSE_SECONDS: Quantiles = (
    (0, 5),
    (0.5, 86),
    (0.75, 300),
    (0.9, 1_260),
    (0.96, 3_600),
    (0.99, 50_400),
    (1, 500_000),
)
TOOL_SECONDS: Quantiles = (
    (0, 0.01),
    (0.5, 0.3),
    (0.9, 14),
    (0.99, 216),
    (0.999, 1_800),
    (1, 9_000),
)
MEAN_CALL_TOKENS, MEDIAN_CALL_TOKENS, MOST_CALL_TOKENS = 1_750, 875, 40_000
OUTPUT_SHARE = 1 / 6
"""Of what a call adds. It makes output about a tenth of an uncompacted bill, as in TraceLab."""

TASKS_PER_DAY, TURNS_PER_DAY = 12, 90
DISPLAY_SECONDS = 3_600
"""A finished task stays on display this long, and the day's last one overnight."""
NIGHT_SECONDS = 12 * 3_600


@frozen
class Step:
    """The model calls a tool."""

    output_tokens: int
    result_tokens: int
    seconds: float


@frozen
class Turn:
    message_tokens: int
    steps: tuple[Step, ...]
    answer_tokens: int
    pause: float
    """Until the next turn or, after a task's last, until the task is closed."""


Task = tuple[Turn, ...]


def draw(random: Random, quantiles: Quantiles) -> float:
    """Log-linear between the points."""
    share = random.random()
    upper = bisect_right(quantiles, share, key=lambda point: point[0])
    (low, start), (high, end) = quantiles[upper - 1], quantiles[upper]
    return float(start * (end / start) ** ((share - low) / (high - low)))


def _call(random: Random) -> tuple[int, int]:
    """What the model is given, and what it writes."""
    spread = sqrt(2 * log(MEAN_CALL_TOKENS / MEDIAN_CALL_TOKENS))
    added = min(random.lognormvariate(log(MEDIAN_CALL_TOKENS), spread), MOST_CALL_TOKENS)
    output = round(added * OUTPUT_SHARE)
    return max(round(added) - output, 5), max(output, 5)


def _turn(random: Random, pause: float) -> Turn:
    calls = [_call(random) for _ in range(round(draw(random, STEPS_PER_TURN)) + 1)]
    steps = (
        Step(output, result, draw(random, TOOL_SECONDS))
        for (_, output), (result, _) in itertools.pairwise(calls)
    )
    return Turn(calls[0][0], tuple(steps), calls[-1][1], pause)


def task(random: Random, pauses: Sequence[float], display: float = DISPLAY_SECONDS) -> Task:
    return tuple(_turn(random, pause) for pause in (*pauses, display))


def day(seed: int) -> tuple[Task, ...]:
    random, lengths = Random(seed), list[int]()
    while sum(lengths) != TURNS_PER_DAY:
        lengths = [round(draw(random, TURNS_PER_TASK)) for _ in range(TASKS_PER_DAY)]
    displays = [*[DISPLAY_SECONDS] * (TASKS_PER_DAY - 1), NIGHT_SECONDS]
    return tuple(
        task(random, [draw(random, PAUSE_SECONDS) for _ in range(turns - 1)], display)
        for turns, display in zip(lengths, displays, strict=True)
    )


def _prompts(turns: Task) -> Iterator[int]:
    tokens = 0
    for turn in turns:
        tokens += turn.message_tokens
        for step in turn.steps:
            yield tokens
            tokens += step.output_tokens + step.result_tokens
        yield tokens
        tokens += turn.answer_tokens


def mean_prompt(tasks: Sequence[Task]) -> float:
    """If nothing were ever compacted, and without any agent's instructions."""
    return fmean(tokens for turns in tasks for tokens in _prompts(turns))
