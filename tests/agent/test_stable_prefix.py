"""Events that must leave the cached prefix alone."""

import asyncio
from datetime import datetime, timedelta
from itertools import pairwise, permutations

import pytest
from PIL import Image

from tests.support.client import until
from tests.support.effort import effort
from tests.support.inputs import define_servers, notes_server
from tests.support.mcp import Scripted
from tests.support.replies import calling
from tests.support.rig import APIS
from tests.support.wire import assert_each_extends, assert_each_reads_the_last, extends, split
from tests.support.work import BY_BUDGET_ALONE, causes, read, reads, started
from thermos.simulator import Reply


def date_of(rig):
    return datetime.fromtimestamp(rig.clock.now()).astimezone().date().isoformat()


def go_to_a_minute_before_midnight(rig):
    now = datetime.fromtimestamp(rig.clock.now()).astimezone()
    late = (now + timedelta(days=1)).replace(hour=23, minute=59, second=0)
    rig.clock.advance((late - now).total_seconds())


@pytest.mark.parametrize("killed", [False, True])
async def test_a_new_date_is_appended_and_the_old_note_is_read_from_the_cache(any_rig, killed):
    rig = any_rig
    go_to_a_minute_before_midnight(rig)
    task, yesterday = await started(rig, 2000), date_of(rig)
    if killed:
        await rig.restart(task, kill=True)
    rig.clock.advance(120)
    await task.send()
    assert yesterday != date_of(rig)
    assert rig.sent(f"Time: {yesterday}T23:59") == rig.sent(f"Time: {date_of(rig)}T00:01") == 1
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)


async def test_servers_may_connect_in_any_order(make_rig, patience):
    rig, heads = make_rig(), set()
    for run, order in enumerate(permutations("ab")):
        servers = {n: Scripted(rig.home.parent / f"{n}{run}").script("x", "y") for n in order}
        for server in servers.values():
            server.hold()
        define_servers(rig.home / "mcp.json", **servers)
        await rig.connect()
        starting = asyncio.ensure_future(rig.start())
        for name, server in servers.items():
            server.release()
            await connected(rig, name)
        await (await starting).send()
        await rig.client.close()
        assert rig.sent("mcp__a__") == rig.sent("mcp__b__") == 2
        heads.add(split(rig.steps[-1])[0])
    assert len(heads) == 1


async def connected(rig, name):
    async with asyncio.timeout(20):
        while True:
            catalog = await rig.client.call("listInputs", workspace=rig.workspace.as_uri())
            notes = {each["id"]: each.get("note", "") for each in catalog["inputs"]}
            if notes[f"mcp:{name}"].startswith("connected"):
                return
            await asyncio.sleep(0.02)


async def test_a_server_that_connects_at_the_third_step_is_callable_in_that_turn(rig, patience):
    patience(0.05)
    server = notes_server(rig, "echo")
    server.hold()
    task = await started(rig, 2000, approvals="ask")
    rig.sim.script(
        calling("list_files"),
        calling("list_files"),
        calling("run_command", command="mkdir a"),
        calling("use_tool", tool="mcp__notes__echo", arguments={}),
    )
    turn = task.begin()
    await task.pending()
    server.release()
    await task.shows("MCP tool added: mcp__notes__echo")
    await task.answer("allow")
    await until(lambda: "echo" in str(task.pushed["pending"]))
    await task.answer("allow")
    await turn
    assert "call echo" in server.events()
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)


async def test_what_a_cold_compaction_left_is_sent_again_after_a_kill(any_rig):
    rig = any_rig
    rig.set_settings({"cache.retention": "short"})
    task = await rig.start()
    reads(rig, 4, 3000)
    await task.send()
    await rig.pass_time(3600)
    await task.call("compact")
    await task.send()
    await rig.restart(task, kill=True)
    await task.send()
    assert not rig.sent("file-0.txt ...")
    assert_each_extends(rig.steps[-2:])
    assert_each_reads_the_last(rig.steps[-2:])


async def test_passing_the_budget_costs_one_large_cut_and_no_other_miss(any_rig):
    rig = any_rig
    rig.set_settings({"compaction.budgetTokens": 30_000} | BY_BUDGET_ALONE)
    task = await rig.start()
    reads(rig, 32, 1000)
    await task.send()
    [cut] = [at for at, pair in enumerate(pairwise(rig.steps), 1) if not extends(*pair)]
    before, after = rig.steps[:cut], rig.steps[cut:]
    assert after[0].prompt_tokens < before[-1].prompt_tokens / 3 and len(after) > 5
    assert_each_reads_the_last(before)
    assert_each_reads_the_last(after)


async def test_none_of_ten_screenshots_is_retired(any_rig):
    rig = any_rig
    task = await started(rig, 2000)
    for number in range(10):
        Image.new("L", (1280, 800), number).save(rig.workspace / f"{number}.png")
        rig.sim.script(calling("read_file", path=f"{number}.png"))
    await task.send()
    await rig.restart(task)
    await task.send()
    assert [each.raw.count(b"image/png") for each in rig.steps] == [0, *range(11), 10]
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps[2:])


async def test_a_marker_stays_where_the_last_request_ended(rig):
    task = await started(rig, 2000)
    for batch, count in enumerate([1, 25, 3]):
        rig.sim.script(Reply(calls=[read(rig, f"{batch}-{n}.txt", 50) for n in range(count)]))
    await task.send()
    for earlier, later in pairwise(rig.steps):
        messages = later.body["messages"]
        ends = messages[len(earlier.body["messages"]) - 1], messages[-1]
        assert all("cache_control" in message["content"][-1] for message in ends)
        assert later.raw.count(b'"cache_control"') <= 4


@pytest.mark.parametrize("api", effort(APIS[:1], APIS))
async def test_a_long_turn_edits_nothing_and_each_step_reads_more(make_rig, api):
    rig = make_rig(api)
    rig.set_settings(BY_BUDGET_ALONE)
    task = await started(rig, 2000)
    steps = 200
    reads(rig, steps, 150)
    await task.send()
    assert len(rig.steps) == steps + 2 and await causes(task) == []
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)
    assert all(later.read > earlier.read for earlier, later in pairwise(rig.steps))


async def test_twenty_five_parallel_calls_do_not_outrun_the_lookback(rig):
    task = await started(rig, 2000)
    for batch in range(2):
        rig.sim.script(Reply(calls=[read(rig, f"{batch}-{n}.txt", 50) for n in range(25)]))
    await task.send()
    assert len(await task.chat("tool")) == 50
    assert_each_reads_the_last(rig.steps)
    assert max(each.raw.count(b'"cache_control"') for each in rig.steps) <= 4
