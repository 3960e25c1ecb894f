"""A task moves from one sidecar to another, and never has two writers."""

import asyncio
import base64
import io
import json
from contextlib import asynccontextmanager, suppress

import pytest
from filelock import FileLock
from PIL import Image

from tests.support.client import RequestError, until
from tests.support.command import launch, thermos
from tests.support.disk import hold_prompt_saves
from tests.support.effort import LONG
from tests.support.rig import LocalClient
from tests.support.stdio import StdioClient
from tests.support.wire import assert_each_extends
from tests.support.work import sent_for, started
from thermos.simulator import Call, Reply
from thermos.tools.core.services import Resources
from thermos.turn.staleness import Staleness

WRITE = Reply(calls=[Call("write_file", {"path": "a.txt", "content": "x"})])


@asynccontextmanager
async def second_sidecar(rig):
    if rig.stdio:
        other = await StdioClient.start(rig.environment)
    else:
        other = LocalClient(rig.home, rig.environment, rig.clock)
    try:
        yield other
    finally:
        await other.close()


async def test_the_old_holder_stops_its_turn_and_says_why(make_rig):
    rig = make_rig(stdio=True)
    rig.sim.script(WRITE, Reply("From the second."), Reply("From the first."))
    task = await rig.start("ask")
    turn = task.begin()
    await task.pending()
    async with second_sidecar(rig) as other:
        with pytest.raises(RequestError, match="take it over") as refusal:
            await other.call("openTask", task_id=task.id)
        assert refusal.value.__cause__.data == {"openElsewhere": True}

        state = await other.call("openTask", task_id=task.id, take_over=True)
        assert (state["pending"], state.get("takenOver")) == ([], None)
        ended = await turn
        assert ended["takenOver"] and "taken this task over" in ended["error"]
        with pytest.raises(RequestError, match="not open"):
            await task.send()
        await other.call("send", task_id=task.id, text="Mine.")

        await task.call("openTask", take_over=True)
        assert other.states[task.id][-1]["takenOver"]
    await task.send()
    replies = [item["text"] for item in await task.chat("assistant")]
    assert replies == ["From the second.", "From the first."]
    assert "taken this task over" in json.dumps(await task.chat("notice"))
    assert not (rig.workspace / "a.txt").exists()
    assert_each_extends(rig.steps)


@pytest.mark.parametrize("taken", [False, True])
async def test_the_old_holder_stops_pinging(rig, taken):
    task = await started(rig)
    if taken:
        async with second_sidecar(rig) as other:
            await other.call("openTask", task_id=task.id, take_over=True)
    await rig.pass_time(600)
    assert bool(sent_for(rig, "keepalive")) != taken


async def test_work_that_began_before_a_task_closed_writes_nothing_after(rig):
    task = await started(rig)
    rig.write("AGENTS.md", "A new rule.")
    picture = io.BytesIO()
    Image.effect_noise((2500, 2500), 64).save(picture, "JPEG")
    work = [
        asyncio.ensure_future(task.send(images=[base64.b64encode(picture.getvalue()).decode()])),
        asyncio.ensure_future(task.call("refreshPrompt", method="rebuild")),
    ]
    await asyncio.sleep(0)
    await task.call("closeTask")

    def stored():
        return {path.name: path.read_bytes() for path in (rig.home / "tasks").glob("*/*.json*")}

    at_the_close = stored()
    for each in work:
        with suppress(RequestError):
            await each
    assert stored() == at_the_close


async def test_a_holder_that_does_not_answer_keeps_its_task(rig):
    task = await rig.start()
    await task.call("closeTask")
    folder = rig.home / "tasks" / task.id
    with FileLock(folder / "lock"):
        before = sorted(folder.iterdir())
        taking = task.call("openTask", take_over=True)
        if LONG:
            with pytest.raises(RequestError, match="did not let go within 10 seconds"):
                await taking
        else:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(taking, 0.7)
        assert sorted(folder.iterdir()) == before  # It would not give the task up on waking.


async def test_a_request_left_by_a_killed_process_closes_nothing(rig):
    task = await rig.start()
    await task.call("closeTask")
    (rig.home / "tasks" / task.id / "take-over").touch()
    await task.call("openTask")
    await asyncio.sleep(0.7)
    assert "takenOver" not in await task.send()


async def test_the_command_takes_a_task_over_and_gives_it_up(make_rig):
    rig = make_rig(stdio=True)
    task = await rig.start()
    code, _, err = await asyncio.to_thread(thermos, rig, "run", "--task", task.id, "Hello")
    assert code == 1 and "take it over" in err

    rig.sim.script(Reply("word " * 2000, chunk_delay=0.2))
    with launch(rig, "run", "--task", task.id, "--take-over", "Hello") as process:
        await until(lambda: rig.sim.exchanges)
        assert task.pushed["takenOver"]
        await task.call("openTask", take_over=True)
        _, err = process.communicate()
    assert process.returncode == 1 and b"taken this task over" in err


async def test_a_refresh_that_meets_a_close_is_stored_before_the_task_is_let_go(rig, monkeypatch):
    task = await rig.start()
    rig.write("AGENTS.md", "Be brief.")
    has_read, closing = asyncio.Event(), asyncio.Event()
    saving, may_save = hold_prompt_saves(monkeypatch)
    read = Staleness.read

    async def read_slowly(self, *, patiently=False):
        reading = await read(self, patiently=patiently)
        if patiently:
            has_read.set()
            await closing.wait()
        return reading

    async def close_slowly(self):
        closing.set()
        await until(saving.is_set)

    monkeypatch.setattr(Staleness, "read", read_slowly)
    monkeypatch.setattr(Resources, "aclose", close_slowly)
    refresh = asyncio.ensure_future(task.call("refreshPrompt", method="rebuild"))
    await has_read.wait()
    close = asyncio.ensure_future(task.call("closeTask"))
    await until(saving.is_set)
    let_go_early, _ = await asyncio.wait([close], timeout=0.3)
    may_save.set()
    await asyncio.gather(close, refresh, return_exceptions=True)
    assert not let_go_early
    assert (await task.call("openTask"))["buildReason"] == "manual"
