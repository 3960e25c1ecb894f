"""In a large workspace, an edit records only the files that it names."""

import asyncio
import json
import os
import random
import stat
import threading
import time

import pytest

from tests.checkpoints.test_checkpoints import Project, posix
from tests.checkpoints.test_whose_changes import files, message, writing
from tests.support.client import until
from tests.support.hooks import notices, script, set_hooks
from tests.support.replies import calling
from thermos.checkpoints import capture, partial, pruning
from thermos.checkpoints.git.shadow import Shadow, blob_id
from thermos.checkpoints.store import Checkpoints
from thermos.simulator import Call, Reply
from thermos.util.errors import ThermosError


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr(partial, "LARGE_FROM_FILES", 3)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project", tmp_path / "checkpoints")
    project.put({".gitignore": b"out/", "a": b"a", "d/b": b"b", "out/c": b"c", "rest": b"rest"})
    return project


@pytest.fixture
def crowded(rig):
    for number in range(3):
        rig.write(f"{number}.py", "")
    return rig


async def named(project, *names):
    paths = [project.root / name for name in names]
    return await project.store.snapshot("task", paths, may_be_partial=True)


def holds(project, content):
    shadow = Shadow.find(project.root, project.folder, os.environ)
    return shadow.run("cat-file", "-e", blob_id(content)).returncode == 0


async def rewind(task, **params):
    await task.call("rewind", item_id=await message(task), chat=True, files=True, **params)


async def test_edits_are_undone_and_redone_without_reading_any_other_file(project):
    original, changes = project.files(), {"a": b"1", "d/b": None, "out/c": b"3", "e/new": b"4"}
    start = await named(project, *changes)
    project.put(changes)
    span, changed = (start, await named(project, *changes)), project.files()
    undoing = await project.undo(span)
    assert project.files() == original
    await project.undo(undoing)
    assert project.files() == changed
    assert holds(project, b"a") and not holds(project, b"rest")


@posix
async def test_modes_come_back_with_a_removed_file_and_its_folder(project):
    paths = project.root / "d/b", project.root / "d"
    for path in paths:
        path.chmod(0o700)
    start = await named(project, "d/b")
    project.put({"d/b": None})
    paths[1].rmdir()
    await project.undo((start, await named(project, "d/b")))
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o700]


@posix
async def test_a_change_of_mode_alone_is_undone(project):
    (path := project.root / "a").chmod(0o600)
    start = await named(project, "a")
    path.chmod(0o644)
    await project.undo((start, await named(project, "a")))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_a_file_that_is_moved_to_an_unsaved_name_goes_back_beside_an_edit(project):
    project.put({".env": b"secret"})
    original, start = project.files(), await named(project, "a")
    project.put({"a": b"1"})
    edit, start = (start, await named(project, "a")), await project.snapshot()
    (project.root / ".env").rename(project.root / ".env.old")
    await project.undo(edit, (start, await project.snapshot()))
    assert project.files() == original


@pytest.mark.parametrize("whole_end", [0, 1])
async def test_what_only_a_whole_snapshot_holds_is_no_change(project, whole_end):
    project.put({".env": b"secret"})
    original = project.files()
    start = await (named(project, "a", "out/c") if whole_end else project.snapshot())
    project.put({"a": b"1"})
    end = await (project.snapshot() if whole_end else named(project, "a", "out/c"))
    plan = await project.plan((start, end))
    assert (plan.paths, plan.unrecorded, plan.conflicts) == (("a",), (), set())
    await project.undo((start, end))
    assert project.files() == original


@pytest.mark.parametrize("name", [".env", ".git/config", "huge"])
async def test_what_is_never_saved_is_not_saved_by_name(project, monkeypatch, name):
    monkeypatch.setattr(capture, "MOST_NAMED_BYTES", 5)
    project.put({name: b"not kept" if name == "huge" else b"key"})
    await named(project, name)
    assert not holds(project, project.files()[name])


async def test_a_name_in_another_case_than_on_disk_gets_a_whole_snapshot(project, monkeypatch):
    listdir = os.listdir
    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", lambda x: [n.replace("b", "B") for n in listdir(x)])
        await named(project, "d/b")
    assert holds(project, b"rest")


async def test_a_name_that_git_may_spell_otherwise_gets_a_whole_snapshot(project):
    await named(project, "cafe\u0301")
    assert holds(project, b"rest")


async def test_a_home_folder_has_no_snapshots_of_edits_either(project, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project.root))
    with pytest.raises(ThermosError, match="home folder"):
        await named(project, "a")


async def test_a_small_workspace_gets_whole_snapshots(project, monkeypatch):
    monkeypatch.setattr(partial, "LARGE_FROM_FILES", 6)
    project.put({f"node_modules/{number}": b"" for number in range(9)})
    await named(project, "a")
    assert holds(project, b"rest")


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_edited_ignored_file_stays_covered_during_later_commands(project, restarts):
    await project.snapshot()
    await project.snapshot()
    project.put({"rest": b"changed"} if restarts else {})
    await named(project, "out/c")
    project = Project(project.root, project.folder) if restarts else project
    await project.undo(await project.turn({"out/c": b"built"}))
    assert project.files()["out/c"] == b"c"


async def test_pruning_never_takes_a_partial_snapshot_for_the_workspace(project, tmp_path):
    kept = await named(project, "out/c")
    await project.snapshot()
    (transcript := tmp_path / "transcript").write_text(json.dumps({"before": kept}))
    await project.store.prune(lambda: {"other": transcript})
    assert holds(project, b"c") and not holds(project, b"rest")
    assert kept not in (project.folder / "git" / "HEAD").read_text()


async def test_a_full_store_keeps_an_old_snapshot_that_is_used_again(project, monkeypatch):
    await project.snapshot()
    for content in (b"1", b"2", b"3", None):
        time.sleep(0.02)
        project.put({"new": content})
        await named(project, "new")
    time.sleep(0.02)
    with monkeypatch.context() as patch:
        patch.setattr(pruning, "MOST_STORE_BYTES", 0)
        start = await project.snapshot()
    project.put({"a": b"9"})
    await project.undo((start, await project.snapshot()))
    assert project.files()["a"] == b"a"


async def test_edits_alone_do_not_fill_the_store_past_its_cap(project, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_STORE_BYTES", 200_000)
    contents = [random.Random(seed).randbytes(100_000) for seed in range(5)]
    for content in contents:
        project.put({"a": content})
        await named(project, "a")
    assert holds(project, contents[-1]) and not holds(project, contents[0])


async def test_a_store_of_the_first_format_is_marked_so_that_older_releases_leave_it(project):
    span = await project.turn({"a": b"1"})
    (marker := project.folder / "format.json").write_text('{"formatVersion": 1}')
    await project.undo(span)
    assert project.files()["a"] == b"a"
    assert json.loads(marker.read_text()) == {"formatVersion": 2}


async def test_a_command_among_edits_is_covered_whole(crowded):
    command = Call("run_command", {"command": "sh -c 'touch $0.txt' made"})
    crowded.sim.script(Reply(calls=[*writing("one").calls, command, *writing("two").calls]))
    task = await crowded.start()
    await task.send()
    listed = (await task.chat("turn"))[0]["files"]
    assert [each["path"] for each in listed] == ["made.txt", "one.txt", "two.txt"]
    await rewind(task, conflicts="overwrite")
    assert files(crowded) == []


@pytest.mark.parametrize("event", ["PostToolUse", "Stop"])
async def test_what_a_hook_changes_beside_an_edit_is_covered(crowded, event):
    set_hooks(crowded, **{event: script(crowded, "pathlib.Path('index.txt').touch()").on()})
    crowded.sim.script(writing("own"))
    task = await crowded.start()
    await task.send()
    assert files(crowded) == ["index", "own"]
    await rewind(task, conflicts="overwrite")
    assert files(crowded) == []


async def test_a_background_command_stays_covered_after_an_edit(crowded):
    late = "until [ -e go.txt ]; do sleep 0.02; done; touch late.txt"
    replies = [calling("run_command", command=late, background=True), writing("go")]

    def respond(prompt):
        while not replies and "late" not in files(crowded):
            time.sleep(0.01)
        return replies.pop(0) if replies else Reply("Done.")

    crowded.sim.respond = respond
    task = await crowded.start()
    await task.send()
    await rewind(task, conflicts="overwrite")
    assert files(crowded) == []


async def test_a_background_command_is_covered_if_it_ends_during_a_snapshot(crowded, monkeypatch):
    snapshot = Checkpoints.snapshot

    async def let_it_end(*arguments, **options):
        taken = await snapshot(*arguments, **options)
        if files(crowded) == ["own"]:
            crowded.write("go.txt", "")
            await until((crowded.workspace / "late.txt").exists)
            await asyncio.sleep(0.2)
        return taken

    monkeypatch.setattr(Checkpoints, "snapshot", let_it_end)
    late = "until [ -e go.txt ]; do sleep 0.02; done; touch late.txt"
    crowded.sim.script(calling("run_command", command=late, background=True), writing("own"))
    task = await crowded.start()
    await task.send()
    await rewind(task, conflicts="overwrite")
    assert files(crowded) == []


async def test_a_subagents_command_stays_covered_beside_its_siblings_edit(crowded):
    crowded.write(".agents/subagents/doer.md", "---\ndescription: Does\ntools: Bash, Write\n---\n.")
    # The command's words must not name the late file, or it is recorded for that reason.
    slow = "touch began.txt; until [ -e go.txt ]; do sleep 0.02; done; echo late.txt | xargs touch"

    def respond(prompt):
        if prompt.purpose == "subagent" and "Edit." in prompt.text and prompt.steps < 2:
            if not prompt.steps:  # Its sibling may be waiting for this response to begin.
                return calling("list_files")
            while "began" not in files(crowded):
                time.sleep(0.01)
            return writing("go")
        if prompt.steps:
            return Reply("Done.")
        if prompt.purpose == "turn":
            jobs = [{"prompt": each, "agent": "doer"} for each in ("Run.", "Edit.")]
            return Reply(calls=[Call("run_subagent", job) for job in jobs])
        return calling("run_command", command=slow)

    crowded.sim.respond = respond
    task = await crowded.start()
    await task.send()
    assert files(crowded) == ["began", "go", "late"]
    await rewind(task, conflicts="overwrite")
    assert files(crowded) == []


@pytest.mark.parametrize("ignored", ["", "own.txt"])
async def test_after_a_crash_an_edit_can_be_undone_and_nothing_else_is_offered(crowded, ignored):
    crowded.write(".gitignore", ignored)
    task, finish, own = await crowded.start(), threading.Event(), writing("own")
    crowded.sim.respond = lambda p: finish.wait(20) and Reply("Done.") if p.steps else own
    turn, transcript = task.begin(), crowded.home / "tasks" / task.id / "transcript.jsonl"
    await until(lambda: '"after"' in transcript.read_text())
    await crowded.client.kill()
    finish.set()
    await turn
    text = transcript.read_text()
    transcript.write_text(text[: text.rindex("\n", 0, text.index('"after"')) + 1])
    await crowded.restart(task)
    preview = await task.call("previewRewind", item_id=await message(task))
    assert preview["files"] == preview["conflicts"] == ["own.txt"]


async def test_edits_are_covered_where_commands_cannot_be(crowded, monkeypatch):
    monkeypatch.setattr(capture, "MOST_FILES", 2)
    task = await crowded.start()
    for reply in (calling("run_command", command="touch made.txt"), writing("own")):
        crowded.sim.script(reply)
        await task.send()
    told = await notices(task)
    assert "too large" in told and "work again" not in told
    await rewind(task)
    assert files(crowded) == ["made"]
    assert "ran with no checkpoint" in await notices(task)


async def test_an_edit_is_covered_before_a_command_that_cannot_be(crowded, monkeypatch):
    monkeypatch.setattr(capture, "MOST_FILES", 2)
    command = Call("run_command", {"command": "touch made.txt"})
    crowded.sim.script(Reply(calls=[*writing("own").calls, command]))
    task = await crowded.start()
    await task.send()
    await rewind(task)
    assert files(crowded) == ["made"]
    assert "ran with no checkpoint" in await notices(task)


async def test_edits_are_covered_once_a_workspace_has_grown_too_large(project, monkeypatch):
    monkeypatch.setattr(partial, "LARGE_FROM_FILES", 10)
    monkeypatch.setattr(capture, "MOST_FILES", 20)
    await project.snapshot()
    project.put({f"more/{number}": b"" for number in range(30)})
    start = await named(project, "a")
    project.put({"a": b"1"})
    await project.undo((start, await named(project, "a")))
    assert project.files()["a"] == b"a"


@pytest.mark.parametrize("other", ["folder", pytest.param("link", marks=posix)])
async def test_a_file_that_became_something_else_does_not_stop_a_rewind(
    project, monkeypatch, other
):
    monkeypatch.setattr(capture, "MOST_FILES", 2)
    original, edits = project.files(), dict.fromkeys(["odd/x", *map(str, range(150))], b"1")
    start = await named(project, *edits)
    project.put(edits)
    span = start, await named(project, *edits)
    project.put({"odd/x": None})
    if other == "folder":
        (project.root / "odd/x").mkdir()
    else:
        (project.root / "odd").rmdir()
        (project.root / "odd").symlink_to("d")
    assert (await project.plan(span)).blocked == ("odd/x",)
    await project.undo(span)
    assert project.files() == original
