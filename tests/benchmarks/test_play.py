"""A short, known day through the benchmark's harness and the real sidecar process."""

import os
from xml.etree import ElementTree

import pytest

from benchmarks.bill.chart import draw
from benchmarks.bill.figures import Figures
from benchmarks.bill.play import play
from benchmarks.bill.thermos_player import Setup, ThermosPlayer
from benchmarks.bill.workload import Step, Turn

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Slow tools are named pipes.")

QUICK, TWELVE_MINUTES, HUGE = Step(50, 12_000, 1), Step(50, 500, 720), Step(50, 100_000, 1)
TASKS = [
    (Turn(100, (QUICK, TWELVE_MINUTES), 50, 7_200), Turn(100, (), 50, 600)),
    (Turn(100, (HUGE, QUICK), 50, 10), Turn(100, (), 50, 10)),
]


@pytest.fixture(scope="module")
def requests():
    return play(ThermosPlayer(Setup()), TASKS)


def of(requests, task, *kinds):
    return [request for request in requests if request.task == task and request.kind in kinds]


def test_tool_output_arrives_whole(requests):
    first, second, *_ = of(requests, 0, "step")
    assert 12_050 <= second.prompt - first.prompt < 12_150


def test_pings_bridge_a_slow_tool_but_not_two_hours(requests):
    _, before_tool, after_tool, after_pause = of(requests, 0, "step")
    assert after_tool.at - before_tool.at == pytest.approx(720, abs=10)
    assert after_tool.input_usd == pytest.approx(after_tool.floor_usd)
    assert after_pause.read == 0
    assert after_pause.input_usd > 10 * after_pause.floor_usd


def test_pings_after_the_last_turn_are_charged_and_are_no_part_of_the_floor(requests):
    last_step = of(requests, 0, "step")[-1]
    final = [ping for ping in of(requests, 0, "ping") if ping.at > last_step.at]
    figures = Figures.pooled([requests])
    assert figures.final_pings == pytest.approx(sum(ping.usd for ping in final))
    assert 0 < figures.final_pings < figures.pings
    assert {ping.floor_usd for ping in final} == {0}
    assert figures.bill == pytest.approx(sum(request.usd for request in requests))


def test_the_model_reads_15k_tokens_again_after_a_compaction(requests):
    *_, summary, reread, step = of(requests, 1, "step", "summary", "reread")
    assert (summary.kind, reread.kind) == ("summary", "reread")
    assert 15_050 <= step.prompt - reread.prompt < 15_150


def test_the_chart_shows_each_bill(requests):
    figures = Figures.pooled([requests])
    svg = ElementTree.fromstring(draw({"a < b": figures}, "a < b", "One day."))
    assert {"a < b", f"${figures.bill:.2f}"} <= set(svg.itertext())
