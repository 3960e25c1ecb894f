"""When old tool results give way to placeholders, what that costs, and how they come back."""

import re
import sys
from itertools import pairwise

import pytest
from PIL import Image

from tests.support.rig import APIS
from tests.support.wire import assert_each_extends, extends
from tests.support.work import BY_BUDGET_ALONE, CLEARED, causes, filler, read, reads, sent_for
from thermos.simulator import Call, Reply

DAY = 24 * 3600


def only_clearing(rig, **more):
    rig.set_settings({"compaction.summariseEarly": False} | more)


async def cold_after(rig, steps=14, tokens=1_500, **settings):
    only_clearing(rig, **settings)
    task = await rig.start()
    reads(rig, steps, tokens)
    await task.send("Read them all.")
    await rig.pass_time(DAY)
    return task


async def notices(task):
    return [each["text"] for each in await task.chat("notice") if "cleared" in each["text"]]


def holds(rig, number):
    return bool(rig.sent(f"file-{number}.txt ..."))


async def test_a_cold_cache_is_written_again_without_the_old_results(any_rig):
    rig = any_rig
    task = await cold_after(rig)
    before = rig.steps[-1]
    assert_each_extends(rig.steps)
    state = await task.send("And now?")
    assert [holds(rig, n) for n in range(14)] == [False] * 5 + [True] * 9
    assert rig.sent(CLEARED) == 5 and rig.sent("Read them all.") and rig.sent("Done.")
    assert rig.steps[-1].prompt_tokens < before.prompt_tokens - 5 * 1_400
    assert state["canUndoCompaction"] and len(await notices(task)) == 1
    assert await causes(task) == ["expired"] and not sent_for(rig, "compaction")
    await rig.restart(task)
    await task.send()
    assert extends(*rig.steps[-2:]) and rig.steps[-1].read >= rig.steps[-2].cacheable_tokens


async def test_the_switch_keeps_every_result(rig):
    task = await cold_after(rig, **{"compaction.clearResults": False})
    await task.send()
    assert_each_extends(rig.steps)


async def test_a_warm_cache_is_not_broken_for_a_small_saving(rig):
    only_clearing(rig)
    task = await rig.start()
    reads(rig, 14, 1_500)
    await task.send(filler(30_000))
    await task.send()
    assert_each_extends(rig.steps)


async def test_a_long_turn_clears_while_warm_and_costs_less_for_it(make_rig):
    bills = {}
    for clears in (False, True):
        rig = make_rig()
        only_clearing(rig, **{"compaction.clearResults": clears})
        task = await rig.start()
        reads(rig, 70, 1_500)
        await task.send()
        bills[clears] = rig.sim.total_usd
    assert bills[True] < 0.95 * bills[False]
    assert set(await causes(task)) == {"compacted"}
    # A second clearing reads what the first one left.
    first, second, *_ = (b for a, b in pairwise(rig.steps) if not extends(a, b))
    assert second.read > first.read


async def test_the_notice_prices_the_clearing(make_rig):
    bills = {}
    for clears in (False, True):
        rig = make_rig()
        task = await cold_after(rig, 18, 3_000, **{"compaction.clearResults": clears})
        await task.send()
        bills[clears] = rig.steps[-1].usd
    [notice] = await notices(task)
    shown = float(re.search(r"costs \D*([\d.]+) less", notice)[1])
    assert shown == pytest.approx(bills[False] - bills[True], rel=0.1, abs=0.005)


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("steps", [14, 30])
async def test_the_cold_price_allows_for_what_will_be_taken_out(make_rig, early, steps):
    for api in APIS[:2]:
        rig = make_rig(api)
        rig.set_settings(BY_BUDGET_ALONE)
        task = await rig.start()
        reads(rig, steps, 2_500)
        await task.send()
        rig.set_settings({"compaction.summariseEarly": early})
        await rig.restart(task)
        await rig.pass_time(DAY)
        shown, first = task.pushed["cache"]["coldUsd"], len(rig.sim.exchanges)
        assert (await task.send())["canUndoCompaction"]
        assert shown == pytest.approx(rig.sim.exchanges[first].input_usd, rel=0.1)


async def test_a_result_that_a_recent_read_refers_to_is_kept(rig):
    task = await cold_after(rig, 0)
    text = "".join(f"Line {n} of the source file.\n" for n in range(300))
    rig.write("source.txt", text)
    again = Reply(calls=[Call("read_file", {"path": "source.txt"})])
    others = [Reply(calls=[read(rig, f"file-{n}.txt", 1_500)]) for n in range(14)]
    rig.sim.script(again, *others, again)
    await task.send()
    await rig.pass_time(DAY)
    await task.send()
    assert rig.sent(CLEARED) and rig.sent("Line 150 of the source") == 1


async def test_a_placeholder_says_how_to_get_its_result_back(any_rig):
    rig = any_rig
    task = await cold_after(rig)
    await task.send()
    numbers = re.findall(r"search_history number=(\d+)", rig.steps[-1].raw.decode())
    (rig.workspace / "file-2.txt").unlink()
    rig.sim.script(Reply(calls=[Call("search_history", {"number": int(numbers[2])})]))
    await task.send()
    assert rig.sent("file-2.txt ...") == 150 and not holds(rig, 1)


async def test_a_cleared_file_is_sent_whole_when_it_is_read_again(rig):
    task = await cold_after(rig)
    rig.sim.script(Reply(calls=[Call("read_file", {"path": "file-0.txt"})]))
    await task.send()
    assert rig.sent("file-0.txt ...") == 150


async def test_undo_brings_the_results_back_and_they_stay(any_rig):
    rig = any_rig
    task = await cold_after(rig)
    await task.send()
    await task.call("undoCompaction")
    await rig.pass_time(DAY)
    await task.send()
    assert all(holds(rig, n) for n in range(14)) and not rig.sent(CLEARED)
    assert all(each.accepted for each in rig.sim.exchanges)


async def test_the_users_answers_and_loaded_rules_are_never_cleared(rig):
    rig.write("api/AGENTS.md", filler(400, "rule"))
    only_clearing(rig)
    task = await rig.start("ask")
    rig.sim.script(
        Reply(calls=[read(rig, "api/notes.txt", 400)]),
        Reply(calls=[Call("ask_user", {"question": "Which?"})]),
    )
    reads(rig, 16, 1_000)
    turn = task.begin()
    await task.answer("allow", feedback=filler(400, "answer"))
    await turn
    await rig.pass_time(DAY)
    await task.send()
    assert rig.sent(CLEARED) and rig.sent("rule ...") == rig.sent("answer ...") == 40


async def test_a_model_that_reads_cleared_results_again_makes_clearing_rarer(make_rig):
    counts = {}
    for rereads in (False, True):
        rig = make_rig()
        only_clearing(rig)
        task = await rig.start()
        calls = [read(rig, f"part-{n % 12 if rereads else n}.txt", 2_000) for n in range(60)]
        for step, call in enumerate(calls):
            rig.sim.script(Reply(calls=[call]))
            if step % 12 == 11:
                rig.sim.script(*[Reply(calls=[Call("list_files")])] * 10, Reply("Done."))
                await task.send()
        counts[rereads] = len(await notices(task))
    assert counts[True] < counts[False]


@pytest.mark.parametrize("early", [True, False])
async def test_a_summary_comes_before_70_percent_when_it_pays(rig, early):
    rig.set_settings({"compaction.summariseEarly": early})
    task = await rig.start()
    reads(rig, 0, 0)
    for _ in range(18):
        rig.sim.script(Reply(filler(5_000)))
        await task.send()
        assert task.pushed["context"]["tokens"] < 0.7 * 150_000
    assert bool(sent_for(rig, "compaction")) == early
    assert all(each.prompt_tokens > 150_000 / 3 for each in sent_for(rig, "compaction"))


async def test_price_alone_does_not_summarise_what_has_only_just_arrived(rig):
    rig.set_profiles(main=rig.profile(rig.api, model="claude-sonnet-5"))
    task = await rig.start()
    reads(rig, 3, 500)
    await task.send(filler(60_000, "paper"))
    await task.send("And its second part?")
    assert not sent_for(rig, "compaction") and rig.sent("paper ...") == 6_000


def numbers(rig):
    return [int(x) for x in re.findall(r"search_history number=(\d+)", rig.steps[-1].raw.decode())]


async def test_a_fork_gets_back_what_its_parent_cleared(rig):
    task = await cold_after(rig)
    await task.send()
    fork = Call("run_subagent", {"prompt": "Look.", "fork": True})
    fetch = Call("search_history", {"number": numbers(rig)[2]})
    rig.sim.script(Reply(calls=[fork]), Reply(calls=[fetch]), Reply("Seen."))
    await task.send()
    assert b"file-2.txt ..." in sent_for(rig, "subagent")[-1].raw


async def test_a_cleared_image_comes_back_as_it_was(rig):
    task = await cold_after(rig, 0)
    for colour in ("red", "blue"):
        Image.new("RGB", (600, 600), colour).save(rig.workspace / "shot.png")
        rig.sim.script(Reply(calls=[Call("read_file", {"path": "shot.png"})]))
        await task.send()
    red = re.search(r'"data":"([^"]+)', rig.steps[-1].raw.decode())[1]
    reads(rig, 14, 1_500)
    await task.send()
    await rig.pass_time(DAY)
    await task.send()
    assert not rig.sent(red)
    rig.sim.script(Reply(calls=[Call("search_history", {"number": numbers(rig)[0]})]))
    await task.send()
    assert rig.sent(red) == 1


async def test_only_a_read_is_offered_for_repeating(rig):
    task = await cold_after(rig, 0)
    command = f'"{sys.executable}" -c "print(*range(900))"'
    rig.sim.script(Reply(calls=[Call("run_command", {"command": command})]))
    reads(rig, 14, 1_500)
    await task.send()
    await rig.pass_time(DAY)
    await task.send()
    assert (rig.sent(CLEARED), rig.sent("Repeat the call")) == (6, 5)
