"""An accepted change reaches the model whatever happens next, at the price that was quoted."""

import asyncio

import pytest

from tests.support.client import until
from tests.support.disk import hold_prompt_saves
from tests.support.inputs import compared, described, load, read, run, write
from tests.support.wire import assert_each_extends, assert_each_reads_the_last
from thermos.prompt.service import Namespace, SystemPromptCacheService
from thermos.runtime.task_inputs import TaskInputs
from thermos.simulator import Fault, Reply

SKILL = ".agents/skills/ship/SKILL.md"


async def edited_task(rig, approvals="auto"):
    """A rule in the head and a loaded skill have both changed."""
    rig.write("AGENTS.md", "OLD-RULE")
    rig.write(SKILL, described("Ships", "OLD-SKILL"))
    task = await rig.start(approvals)
    await run(task, load("ship"))
    rig.write("AGENTS.md", "NEW-RULE")
    rig.write(SKILL, described("Ships", "NEW-SKILL"))
    return task


def assert_told_once(rig, task):
    assert (rig.sent("NEW-RULE"), rig.sent("NEW-SKILL")) == (1, 1)
    assert task.pushed["freshness"]["status"] == "fresh"
    assert all(each.accepted for each in rig.sim.exchanges)


async def test_an_append_is_a_system_message_only_where_the_model_takes_one(any_rig):
    task = await edited_task(any_rig)
    await task.call("refreshPrompt", method="append")
    await run(task)
    body = any_rig.steps[-1].body
    last = (body.get("input") or body["messages"])[-1]
    assert "NEW-RULE" in str(last) and "Superseded" in str(last)
    assert (last["role"] == "user") == (task.pushed["model"] == "claude-sonnet-5")


@pytest.mark.parametrize("mishap", ["stop", "restart", "kill"])
async def test_an_append_survives(any_rig, mishap):
    rig, task = any_rig, await edited_task(any_rig)
    await task.call("refreshPrompt", method="append")
    settled = list(rig.steps)
    if mishap == "stop":
        rig.sim.fail(Fault.stall(1))
        turn = task.begin()
        await until(lambda: len(rig.steps) > len(settled))
        await task.call("cancel")
        await turn
    else:
        await rig.restart(task, kill=mishap == "kill")
    await run(task)
    await rig.restart(task)
    await run(task)
    assert_told_once(rig, task)
    assert_each_extends([*settled, *rig.steps[-2:]])
    assert_each_reads_the_last([*settled, *rig.steps[-2:]])
    assert "lastMiss" not in task.pushed


@pytest.mark.parametrize(
    "order", ["append turn compact", "append compact", "compact append", "compact rebuild"]
)
async def test_a_compaction_keeps_what_was_accepted(any_rig, order):
    rig, task = any_rig, await edited_task(any_rig)
    for step in order.split():
        if step == "turn":
            await run(task)
        elif step == "compact":
            await task.call("compact")
        else:
            await task.call("refreshPrompt", method=step)
    await run(task)
    await run(task)
    assert (rig.sent("OLD-RULE"), rig.sent("NEW-RULE")) == (0, 1)
    sent = rig.steps[-1].raw
    assert sent.rfind(b"OLD-SKILL") < sent.rfind(b"NEW-SKILL")
    assert task.pushed["freshness"]["status"] == "fresh"
    assert_each_reads_the_last(rig.steps[-2:])


async def test_a_compaction_accepts_nothing(rig):
    task = await edited_task(rig)
    await task.call("compact")
    await run(task)
    assert (task.pushed["buildReason"], rig.sent("NEW-")) == ("post_compaction", 0)
    assert rig.steps[-1].body["system"] == rig.steps[0].body["system"]
    assert await task.becomes("stale") == ["Rule changed: AGENTS.md", "Skill changed: ship"]


@pytest.mark.parametrize("method", ["append", "rebuild"])
@pytest.mark.parametrize("during", ["approval", "stream"])
async def test_a_refresh_in_mid_turn_reaches_the_next_request(any_rig, method, during):
    rig, task = any_rig, await edited_task(any_rig, "ask")
    before = len(rig.steps)
    rig.sim.script(Reply(calls=[write("a.py")], thinking="Hmm."))
    if during == "stream":
        rig.sim.fail(Fault.stall(1))
    turn = task.begin()
    await (until(lambda: len(rig.steps) > before) if during == "stream" else task.pending())
    await task.call("refreshPrompt", method=method)
    rig.sim.release()
    await task.answer("allow")
    await turn
    assert_told_once(rig, task)
    await run(task)
    assert_each_reads_the_last(rig.steps if method == "append" else rig.steps[-2:])


async def test_quotes_and_preselection(rig):
    rig.set_settings({"cache.retention": "short"})
    task = await edited_task(rig)
    warm = await task.call("quoteRefresh")
    assert (warm["preselected"], warm["canAppend"]) == ("append", True)
    assert 0 < warm["appendUsd"] < warm["rebuildUsd"] / 5

    (rig.workspace / "AGENTS.md").unlink()
    assert (await task.call("quoteRefresh"))["preselected"] == "rebuild"
    rig.write("AGENTS.md", "NEW-RULE")
    rig.clock.advance(301)
    cold = await task.call("quoteRefresh")
    assert cold["preselected"] == "rebuild" and cold["rebuildUsd"] < cold["appendUsd"]


async def test_a_rebuild_after_an_append_is_quoted_as_the_miss_that_it_is(rig):
    task = await edited_task(rig)
    await task.call("refreshPrompt", method="append")
    await run(task)
    quote = await task.call("quoteRefresh")
    await task.call("refreshPrompt", method="rebuild")
    await run(task)
    assert "One cache miss" in quote["rebuildNote"]
    assert quote["rebuildUsd"] >= task.pushed["lastMiss"]["usd"] * 0.9 > 0


async def test_a_rebuild_of_a_fresh_prompt_is_free(rig):
    task = await rig.start()
    await run(task)
    assert (await task.call("quoteRefresh"))["rebuildUsd"] == 0
    await task.call("refreshPrompt", method="rebuild")
    await run(task)
    assert_each_reads_the_last(rig.steps)


async def test_comparing_and_quoting_store_nothing(rig):
    def stored():
        files = (rig.home / "tasks").rglob("*.json*")
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}

    task = await rig.start()
    await run(task, read("absent"))
    before = stored()
    rig.write("AGENTS.md", "New.")
    await task.becomes("stale")
    await task.call("quoteRefresh")
    assert before and stored() == before


@pytest.mark.parametrize("ends", ["during the write", "as the write ends"])
async def test_a_slow_comparison_cannot_overwrite_a_refresh(rig, monkeypatch, ends):
    task, held, read_inputs = await rig.start(), asyncio.Event(), TaskInputs.read
    opened = rig.client.controller.task(task.id)
    saving, may_save = hold_prompt_saves(monkeypatch)
    may_end = {
        "during the write": saving.is_set,
        "as the write ends": lambda: opened.state().build_reason == "manual",
    }[ends]

    async def slow_read(context, **options):
        inputs = await read_inputs(context, **options)
        if not held.is_set():
            held.set()
            await until(may_end, poll=0)
        return inputs

    monkeypatch.setattr(TaskInputs, "read", slow_read)
    comparison = asyncio.ensure_future(compared(task))
    await held.wait()
    rig.write("AGENTS.md", "NEW-RULE")
    others = asyncio.gather(compared(task), task.call("refreshPrompt", method="rebuild"))
    await until(saving.is_set)
    await asyncio.sleep(0.3)  # Time for a comparison to end too early.
    may_save.set()
    await asyncio.gather(comparison, others)
    assert {state["freshness"]["status"] for state in rig.client.states[task.id][1:]} == {"fresh"}


@pytest.mark.parametrize("method", ["append", "rebuild"])
async def test_a_refresh_whose_caller_left_during_the_write_is_shown_as_fresh(
    rig, monkeypatch, method
):
    task = await rig.start()
    rig.write("AGENTS.md", "NEW-RULE")
    await task.becomes("stale")
    saving, may_save = hold_prompt_saves(monkeypatch)
    refresh = asyncio.ensure_future(task.call("refreshPrompt", method=method))
    await until(saving.is_set)
    refresh.cancel()
    await asyncio.wait([refresh])
    may_save.set()
    assert await task.becomes("fresh") == []


async def test_concurrent_callers_share_one_build(rig, tmp_path):
    task, reads = await rig.start(), []
    accepted = await rig.client.controller.task(task.id).inputs.read()

    async def read_inputs():
        reads.append(await asyncio.sleep(0))
        return accepted

    def profile():
        return rig.client.controller.config.profile(None)

    service = SystemPromptCacheService(tmp_path / "context.json", Namespace("w", "t"), rig.clock)
    prompts = await asyncio.gather(*(service.start(profile, read_inputs, print) for _ in range(5)))
    assert len(reads) == len(set(map(id, prompts))) == 1


LONG_RULE = "".join(f"Rule number {n} says what to do.\n" for n in range(600))


async def test_a_small_change_to_a_long_rule_is_appended_as_its_difference(any_rig):
    rig = any_rig
    rig.write("AGENTS.md", LONG_RULE)
    task = await rig.start()
    await task.send()
    for old, new in (("number 300 ", "NEW-300 "), ("NEW-300 ", "NEWER-300 ")):
        rig.write("AGENTS.md", (rig.workspace / "AGENTS.md").read_text().replace(old, new))
        await task.call("refreshPrompt", method="append")
        await task.send()
        assert rig.sent(f"-Rule {old}says") == rig.sent(f"+Rule {new}says") == 1
        assert rig.steps[-1].prompt_tokens - rig.steps[-2].prompt_tokens < 200
    assert_each_extends(rig.steps)


async def test_an_appended_rule_is_cached_by_the_request_that_first_holds_it(rig):
    task = await rig.start()
    await task.send()
    rig.write("AGENTS.md", LONG_RULE)
    await task.call("refreshPrompt", method="append")
    await task.send()
    await task.send()
    appended, after = rig.steps[1:]
    assert appended.written > 4_000 > after.prompt_tokens - after.read
