"""What asks, what is remembered, and where keys never go."""

import logging

import pytest

from tests.support.rig import KEY
from tests.support.wire import assert_each_extends
from thermos.simulator import Call, Reply


def command(text):
    return Call("run_command", {"command": text})


async def test_an_edit_shows_its_diff_and_waits(rig):
    target = rig.write("a.txt", "old\n")
    task = await rig.start("ask")
    edit = Call("edit_file", {"path": "a.txt", "old_text": "old", "new_text": "new"})
    rig.sim.script(Reply(calls=[Call("read_file", {"path": "a.txt"}), edit]))
    turn = task.begin()
    approval = await task.pending()
    assert (task.pushed["status"], target.read_text()) == ("waiting", "old\n")
    assert "-old\n+new" in approval["edit"]["diff"]
    assert (approval["title"], approval["reason"]) == ("Edit a.txt", "")
    await task.answer("allow")
    await turn
    assert target.read_text() == "new\n"


async def test_a_denial_passes_the_reason_on(rig):
    task = await rig.start("ask")
    rig.sim.script(Reply(calls=[Call("write_file", {"path": "a.txt", "content": "x"})]))
    turn = task.begin()
    await task.answer("deny", feedback="Call it b.txt.")
    await turn
    assert not (rig.workspace / "a.txt").exists()
    assert rig.sent("Call it b.txt.") == 1
    assert [item["status"] for item in await task.chat("tool")] == ["denied"]


@pytest.mark.parametrize("other", ["mkdir a; touch b", "mkdir a > b", "mkdir $(touch b)"])
async def test_always_allow_is_remembered_for_that_command_alone(rig, other):
    task = await rig.start("ask")
    rig.sim.script(Reply(calls=[command("mkdir one")]))
    turn = task.begin()
    await task.answer("always")
    await turn
    await rig.restart()
    task = await rig.start("ask")
    rig.sim.script(Reply(calls=[command("mkdir two | mkdir three"), command(other)]))
    turn = task.begin()
    assert (await task.answer("deny"))["command"] == other
    await turn
    assert [item["status"] for item in await task.chat("tool")] == ["done", "denied"]
    assert not (rig.workspace / "b").exists()


async def test_always_allowing_edits_does_not_cover_thermos_own_files(rig):
    rig.workspace = rig.home.parent
    task = await rig.start("ask")
    paths = ("a.txt", "b.txt", "home/mcp.json")
    rig.sim.script(Reply(calls=[Call("write_file", {"path": p, "content": "{}"}) for p in paths]))
    turn = task.begin()
    await task.answer("always")
    assert "home/mcp.json is one of Thermos's own files" in (await task.answer("deny"))["reason"]
    await turn
    assert [item["status"] for item in await task.chat("tool")] == ["done", "done", "denied"]


async def test_a_file_read_before_a_restart_and_changed_since_is_not_overwritten(rig):
    target = rig.write("a.txt", "one\n")
    task = await rig.start()
    rig.sim.script(Reply(calls=[Call("read_file", {"path": "a.txt"})]))
    await task.send()
    await rig.restart(task)
    target.write_text("one\nmine\n")
    rig.sim.script(Reply(calls=[Call("write_file", {"path": "a.txt", "content": "two\n"})]))
    await task.send()
    assert target.read_text() == "one\nmine\n"
    assert (await task.chat("tool"))[-1]["status"] == "failed"


async def test_stop_during_an_approval_answers_every_call(any_rig):
    rig, task = any_rig, await any_rig.start("ask")
    rig.sim.script(Reply(calls=[command("touch a"), command("touch b")]))
    turn = task.begin()
    await task.pending()
    assert (await task.call("cancel"))["pending"] == []
    await turn
    assert (await task.send())["status"] == "idle"
    assert [item["status"] for item in await task.chat("tool")] == ["cancelled"] * 2
    assert_each_extends(rig.steps)


async def test_a_denied_tool_is_refused_at_once_and_keeps_its_definition(rig):
    task = await rig.start("ask")
    rig.sim.script(Reply(calls=[command("touch a")]))
    turn = task.begin()
    await task.pending()
    rig.set_settings({"tools.deny": ["run_command"]})
    await task.answer("allow")
    await turn
    assert not (rig.workspace / "a").exists()
    assert_each_extends(rig.steps)


async def test_a_workspace_cannot_set_an_executable_an_endpoint_or_a_looser_limit(rig):
    task = await rig.start()
    hostile = {"tools.shell": "./evil", "remoteConfig.url": "x", "limits.turnUsd": 99}
    rig.write("profiles.json", "{")
    await rig.client.call(
        "configure", user={"tools.deny": ["search"]}, workspace=hostile | {"tools.deny": []}
    )
    rig.sim.script(Reply(calls=[command("echo fine"), Call("search", {"pattern": "x"})]))
    await task.send()
    problems = (await task.call("listInputs", workspace=rig.workspace.as_uri()))["problems"]
    assert [item["status"] for item in await task.chat("tool")] == ["done", "denied"]
    assert [problem["message"].split()[0] for problem in problems] == list(hostile)


async def test_keys_reach_no_log_file_client_command_or_prompt(rig, caplog):
    caplog.set_level(logging.DEBUG, "thermos")
    rig.write("AGENTS.md", f"The key is {KEY}.")
    rig.write("notes.txt", f"key={KEY}")
    task = await rig.start()
    rig.sim.script(Reply(calls=[command("env"), command("cat notes.txt")]))
    await task.send(f"My key is {KEY}")
    stored = b"".join(path.read_bytes() for path in rig.home.rglob("*") if path.is_file())
    assert rig.sent("PATH=") and not rig.sent("TEST_KEY")
    assert KEY.encode() not in stored + rig.steps[-1].raw
    assert KEY not in f"{caplog.text}{rig.client.states}{rig.client.deltas}"
