"""The benchmark's days follow TraceLab's table."""

from random import Random
from statistics import fmean, median

import pytest

from benchmarks.bill import workload
from benchmarks.bill.days import FIRST_SEED, light_days, near_days
from benchmarks.bill.workload import Step, Turn


def test_a_day_is_twelve_tasks_and_ninety_turns_and_repeats_with_its_seed():
    day = workload.day(1)
    assert (len(day), sum(map(len, day))) == (12, 90)
    assert day == workload.day(1) != workload.day(2)


def test_turns_have_the_published_shape():
    turns = workload.task(Random(0), [1] * 5_000)
    steps = [step for turn in turns for step in turn.steps]
    counts = [len(turn.steps) for turn in turns]
    added = sum(step.output_tokens + step.result_tokens for step in steps)
    added += sum(turn.message_tokens + turn.answer_tokens for turn in turns)
    assert median(counts) == 1
    assert fmean(counts) == pytest.approx(7.8, rel=0.1)
    assert fmean(count <= 20 for count in counts) == pytest.approx(0.9, abs=0.02)
    assert added / (len(steps) + len(turns)) == pytest.approx(1_750, rel=0.03)
    assert fmean(step.seconds for step in steps) == pytest.approx(18, rel=0.2)


def test_pauses_have_the_published_shape():
    random = Random(0)
    pauses = [workload.draw(random, workload.PAUSE_SECONDS) for _ in range(50_000)]
    assert median(pauses) == pytest.approx(86, rel=0.05)
    assert fmean(pauses) == pytest.approx(47 * 60, rel=0.2)
    assert fmean(pause < 3_600 for pause in pauses) == pytest.approx(0.96, abs=0.005)


def test_the_mean_prompt_counts_everything_before_each_call_in_its_own_task():
    turn = Turn(100, (Step(10, 1_000, 0),), 20, 0)
    assert workload.mean_prompt([(turn, turn), (turn,)]) == fmean(
        [100, 1110, 1230, 2240, 100, 1110]
    )


def test_reported_days_are_never_the_ones_for_tuning():
    near, light = near_days(), light_days()
    assert len(near) >= 5
    assert min(near + light) >= FIRST_SEED
    assert all(138_000 < workload.mean_prompt(workload.day(seed)) < 170_000 for seed in near)
