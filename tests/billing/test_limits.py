"""A turn pauses before it spends too much, or repeats a failure for ever."""

import time

from tests.support.client import until
from tests.support.work import filler, reads, started
from thermos.simulator import Call, Reply

DAY = 24 * 3600


async def test_a_turn_asks_before_each_multiple_of_its_limit(rig):
    rig.set_settings({"limits.turnUsd": 0.05})
    task = await rig.start()
    reads(rig, 30, 2_000)
    turn = task.begin()
    first = await task.pending()
    assert task.pushed["status"] == "waiting" and first["isLimit"] and "$0.05" in first["reason"]
    assert 0.04 < rig.sim.total_usd <= 0.051
    await task.answer("allow")
    await until(lambda: task.pushed["pending"] and task.pushed["pending"][0] != first)
    assert 0.085 < rig.sim.total_usd <= 0.11
    sent = len(rig.sim.exchanges)
    await task.answer("deny")
    assert (await turn)["status"] == "idle" and len(rig.sim.exchanges) == sent
    rig.sim.respond = None
    assert (await task.call("resume"))["status"] == "idle" and len(rig.sim.exchanges) == sent + 1


async def test_the_daily_limit_counts_every_task_until_midnight(rig):
    # Ledgers that were last written before today are not read, so today must not be ahead.
    rig.clock.advance(time.time() - 3 * DAY - rig.clock.now())
    rig.set_settings({"limits.dailyUsd": 0.08})
    await (await started(rig)).call("closeTask")
    task = await rig.start()
    turn = task.begin(filler(20_000, "other"))
    assert "Daily" in (await task.answer("deny"))["title"]
    await turn
    assert len(rig.sim.exchanges) == 1
    rig.clock.advance(DAY + 3600)
    await task.call("resume")
    assert len(rig.steps) == 2


async def test_the_daily_limit_sees_a_ledger_grow(rig):
    rig.clock.advance(time.time() - 3 * DAY - rig.clock.now())
    rig.set_settings({"limits.dailyUsd": 0.05})
    task = await rig.start()
    reads(rig, 30, 2_000)
    turn = task.begin()
    assert "Daily" in (await task.answer("deny"))["title"]
    await turn
    assert 0.04 < rig.sim.total_usd <= 0.051


def missing(*names):
    return [Call("read_file", {"path": name}) for name in names]


async def test_the_fourth_same_failure_pauses_also_among_others(rig):
    task = await rig.start()
    rig.sim.respond = lambda _: Reply(calls=missing("gone", "lost"))
    turn = task.begin()
    first = await task.answer("allow")
    assert len(rig.steps) == 4 and "gone" in first["reason"]
    await until(lambda: task.pushed["pending"] and task.pushed["pending"][0] != first)
    await task.answer("deny")
    await turn
    assert len(rig.steps) == 8


async def test_failures_between_successes_do_not_pause(rig):
    rig.write("here", "x")
    task = await rig.start()
    steps = [missing("gone")] * 3 + [missing("here", "gone")] * 4 + [missing("gone")] * 3
    rig.sim.script(*(Reply(calls=calls) for calls in steps))
    assert (await task.send())["status"] == "idle" and len(rig.steps) == 11
