"""A home that a released Thermos wrote is used by this one, against the same provider cache."""

import asyncio
import io
import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support.command import thermos
from tests.support.replies import calling
from tests.support.wire import assert_each_extends
from tests.support.work import SUMMARY, filler
from thermos.simulator import Reply

RELEASES = {1: "10ca725"}
"""A commit for each released format version."""


@pytest.fixture(params=RELEASES.values())
def release(request, tmp_path):
    """The PYTHONPATH that runs it."""
    command = ["git", "archive", "--format=zip", request.param, "server", "protocol"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"This checkout's history does not reach {request.param}.")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(tmp_path / "release")
    return os.pathsep.join(str(tmp_path / "release" / part) for part in ("server", "protocol"))


async def work_in_the_release(rig):
    task = await rig.start("ask")
    rig.sim.script(calling("write_file", path="new.txt", content="one"))
    turn = task.begin(filler(6_000))
    await task.answer("always")
    await turn
    rig.sim.script(calling("run_subagent", prompt="Look.", fork=True), Reply("A report."))
    await task.send("Ask a subagent.")
    rig.sim.script(Reply(SUMMARY))
    await task.call("compact")
    rig.sim.script(calling("run_command", command="rm old.txt"))
    turn = task.begin("Remove the old file.")
    await task.answer("allow")
    assert "canResume" not in await turn, "This must be the release, not the checkout."
    return task


async def test_an_ignored_file_of_an_old_task_outlives_pruning(make_rig, release):
    rig = make_rig(stdio=True)
    rig.write(".gitignore", "*.log")
    ignored = rig.write("a.log", "old")
    rig.environment["PYTHONPATH"] = release
    task = await rig.start()
    write = calling("write_file", path="b.txt", content="new")
    edit = calling("edit_file", path="a.log", old_text="old", new_text="new")
    rig.sim.script(Reply(calls=[*write.calls, *edit.calls]))
    await task.send()

    del rig.environment["PYTHONPATH"]
    await rig.restart(task)
    await rig.client.call("deleteTask", task_id=(await rig.start()).id)
    assert ignored.read_text() == "new"
    await task.call("rewind", item_id=(await task.chat("user"))[0]["id"], chat=True, files=True)
    assert ignored.read_text() == "old"


async def test_chat_cost_cache_grants_and_checkpoints_survive_an_upgrade(make_rig, release):
    rig = make_rig(stdio=True)
    old, new = rig.write("old.txt", "old"), rig.workspace / "new.txt"
    rig.environment["PYTHONPATH"] = release
    task = await work_in_the_release(rig)
    chat, report, last = await task.chat(), await task.call("getReport"), rig.steps[-1]

    del rig.environment["PYTHONPATH"]
    [state] = await rig.restart(task)
    assert await task.chat() == chat
    assert (await task.call("getReport"))["rows"] == report["rows"]
    assert state["cost"] == {"totalUsd": pytest.approx(rig.sim.total_usd)}
    assert state["canUndoCompaction"]

    # The grant spares the approval, and the frozen definition of the tool still works.
    rig.sim.script(calling("edit_file", path="new.txt", old_text="one", new_text="two"))
    assert (await task.send())["status"] == "idle"
    assert new.read_text() == "two"
    assert_each_extends([last, *rig.steps[-2:]])
    assert rig.steps[-2].read >= last.cacheable_tokens > 0

    await rig.client.call("deleteTask", task_id=(await rig.start()).id)
    await task.call("rewind", item_id=chat[0]["id"], chat=True, files=True, conflicts="overwrite")
    assert (old.read_text(), new.exists()) == ("old", False)
    await task.call("rewind", chat=True, files=True)
    assert (old.exists(), new.read_text()) == (False, "two")
    assert not list(rig.home.rglob("*.damaged-*"))


def fields(value, path):
    """The path and type of each field. A chat item's kind is part of its path."""
    if isinstance(value, list):
        return {field for each in value for field in fields(each, f"{path}[]")}
    if isinstance(value, dict):
        path += str(value.get("kind", ""))
        return {field for name, each in value.items() for field in fields(each, f"{path}.{name}")}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


async def run_a_script_from_the_release_docs(rig):
    """What it saw: the fields of each answer, its statuses, and the commands' exit codes."""
    seen, workspace = set(), rig.workspace.as_uri()
    rig.set_settings({"limits.turnUsd": 2, "cache": {"keepAlive": False}})
    rule = rig.write("AGENTS.md", "Be brief.")
    task = await rig.start("ask")

    async def call(name, on=task, /, **params):
        result = await (on or rig.client).call(name, **params)
        seen.update(fields(result, name), [f"{name} is {result.get('status')}"])
        return result

    await call("configure", None, user={"limits.dailyUsd": 5}, workspace={})
    await call("setKeys", None, keys={})
    url = rig.sim.base_url(rig.api)
    await call("saveProfile", None, name="new", api=rig.api, model="local", base_url=url)
    await call("listProfiles", None)
    await call("testProfile", None, profile="main")
    rig.sim.script(calling("write_file", path="a.txt", content="one"))
    turn = asyncio.ensure_future(call("send", text=filler(6_000)))
    approval = await task.pending()
    await call("getTask")
    await call("getVersions", item_id=approval["id"], path="a.txt")
    await call("answer", approval_id=approval["id"], decision="allow")
    await turn
    first = (await call("getChat"))["items"][0]["id"]
    rule.write_text("Be thorough.")
    await task.becomes("stale")
    for name in ("getTask", "quoteRefresh", "getReport", "exportTask", "cancel"):
        await call(name)
    await call("refreshPrompt", method="append")
    await call("quoteSwitch", mode="plan")
    await call("setMode", mode="plan")
    await call("setProfile", profile="main")
    await call("setChecklist", items=[{"text": "Test it", "done": False}])
    await call("send", text="Go on.")
    for name in ("compact", "undoCompaction"):
        await call(name)
    await call("getImages", item_id=first)
    await call("previewRewind", item_id=first)
    await call("rewind", item_id=first, chat=True, files=True)
    assert not (rig.workspace / "a.txt").exists()
    await call("rewind", chat=True, files=True)
    listed = (await call("listInputs", workspace=workspace))["inputs"][0]["id"]
    await call("toggleInput", workspace=workspace, input_id=listed, enabled=False, scope="task")
    await call("complete", workspace=workspace, word="@a")
    await call("fileSaved", None, path=str(rule))
    await call("renameTask", title="Renamed")
    await call("listTasks", None, query="renamed")
    for name in ("closeTask", "openTask", "closeTask"):
        await call(name)

    def command(*arguments, piped=b""):
        code, out, _ = thermos(rig, *arguments, "--json", piped=piped)
        name = " ".join(arguments).replace(task.id, "TASK")
        seen.update(fields(json.loads(out), name), [f"{name} exits with {code}"])

    command("run", "--task", task.id, "--mode", "act", "--refresh", "rebuild", "Go on.")
    for options in ((), ("--yes", "--max-usd", "2")):
        rig.sim.script(calling("run_command", command="mkdir made"))
        command("run", *options, piped=b"Make a folder.")
    command("tasks", "--here", "--limit", "5")
    command("report", task.id)
    command("doctor", "--profile", "main")
    await call("deleteTask")
    return seen


async def test_a_script_from_the_release_docs_gets_all_that_it_got_then(make_rig, release):
    old, new = make_rig(stdio=True), make_rig(stdio=True)
    old.environment["PYTHONPATH"] = release
    before = await run_a_script_from_the_release_docs(old)
    now = await run_a_script_from_the_release_docs(new)
    assert not before - now
    assert now - before, "The first run must be of the release, not of the checkout."
