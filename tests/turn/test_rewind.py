"""Rewinding the chat and the files."""

import pytest

from tests.support.client import RequestError, until
from tests.support.replies import calling
from tests.support.wire import assert_each_extends, extends
from thermos.simulator import Call, Reply
from thermos.util.atomic import move_over, replace_file
from thermos.util.errors import ThermosError


def files(rig):
    return {p.name: p.read_text().strip() for p in rig.workspace.iterdir() if p.suffix == ".txt"}


async def two_turns(rig, approvals="auto"):
    rig.write("a.txt", "one")
    rig.write("ignored.txt", "old")
    rig.write(".gitignore", "ignored.txt")
    task = await rig.start(approvals)
    await task.send("First. " + "word " * 2000)
    edits = [
        Call("run_command", {"command": "echo new > b.txt"}),
        Call("edit_file", {"path": "a.txt", "old_text": "one", "new_text": "two"}),
        Call("edit_file", {"path": "ignored.txt", "old_text": "old", "new_text": "new"}),
    ]
    rig.sim.script(Reply(thinking="Hmm.", calls=edits))
    await task.send("Second.")
    return task, (await task.chat("user"))[1]["id"]


BEFORE = {"a.txt": "one", "ignored.txt": "old"}
AFTER = {"a.txt": "two", "b.txt": "new", "ignored.txt": "new"}


async def test_a_rewind_restores_both_reuses_the_cache_and_can_be_undone(any_rig):
    rig, (task, second) = any_rig, await two_turns(any_rig)
    turn = (await task.chat("turn"))[-1]
    assert [(each["path"], each["status"]) for each in turn["files"]] == [
        ("a.txt", "changed"),
        ("b.txt", "added"),
        ("ignored.txt", "changed"),
    ]
    versions = await task.call("getVersions", item_id=turn["id"], path="a.txt")
    assert (versions["before"], versions["after"]) == ("one", "two")

    await task.call("rewind", item_id=second, chat=True, files=True)
    [state] = await rig.restart(task)
    assert (files(rig), state["canUndoRewind"], "error" in state) == (BEFORE, True, False)
    await task.send("Instead.")
    first, _, abandoned, resent = rig.steps
    assert extends(first, resent) and resent.read >= first.cacheable_tokens
    assert not rig.sent("Second.")

    await task.call("rewind", chat=True, files=True)
    await task.send()
    assert files(rig) == AFTER and not rig.sent("Instead.")
    assert extends(abandoned, rig.steps[-1]) and rig.steps[-1].read >= abandoned.cacheable_tokens


@pytest.mark.parametrize("can_put_back", [True, False])
async def test_a_restore_that_fails_says_where_things_stand(rig, monkeypatch, can_put_back):
    task, second = await two_turns(rig)

    def failing(write):
        def attempt(*arguments):
            names = {getattr(each, "name", None) for each in arguments}
            if "ignored.txt" in names or ("b.txt" in names and not can_put_back):
                raise OSError("No space left on device")
            write(*arguments)

        return attempt

    with monkeypatch.context() as patch, pytest.raises(RequestError, match="No space left"):
        for write in (move_over, replace_file):
            patch.setattr(f"thermos.checkpoints.worktree.{write.__name__}", failing(write))
        await task.call("rewind", item_id=second, chat=True, files=True)
    told = (await task.chat("notice"))[-1]["text"]
    assert ("Nothing was rewound" if can_put_back else "Undo the rewind") in told
    if not can_put_back:
        await until(lambda: task.pushed["canUndoRewind"])
        await task.call("rewind", chat=True, files=True)
    assert files(rig) == AFTER and len(await task.chat("user")) == 2


async def test_a_turn_with_more_changes_than_are_listed_says_so_and_is_rewound_whole(rig):
    task = await rig.start()
    rig.sim.script(calling("run_command", command="touch {1..520}.txt"))
    await task.send()
    assert len((await task.chat("turn"))[0]["files"]) == 500
    assert "changed 520 files" in (await task.chat("notice"))[0]["text"]
    await task.call("rewind", item_id=(await task.chat("user"))[0]["id"], chat=True, files=True)
    assert not files(rig)


async def test_the_chat_alone(rig):
    task, second = await two_turns(rig)
    await task.call("rewind", item_id=second, chat=True, files=False)
    assert files(rig) == AFTER and len(await task.chat("user")) == 1


async def test_the_files_alone_and_the_model_is_told(rig):
    task, second = await two_turns(rig)
    await task.call("rewind", item_id=second, chat=False, files=True)
    await task.send()
    assert files(rig) == BEFORE and rig.sent("Changed since you last read them: a.txt") == 1
    assert_each_extends(rig.steps)
    await task.call("rewind", chat=True, files=True)
    assert files(rig) == AFTER and len(await task.chat("user")) == 3


@pytest.mark.parametrize(("choice", "text"), [("keep", "mine"), ("overwrite", "one")])
async def test_later_edits_of_the_users_own_are_never_dropped_unasked(rig, choice, text):
    task, second = await two_turns(rig)
    rig.write("a.txt", "mine")
    rig.write("c.txt", "mine too")
    assert (await task.call("previewRewind", item_id=second))["conflicts"] == ["a.txt"]
    with pytest.raises(RequestError, match=r"a\.txt"):
        await task.call("rewind", item_id=second, chat=True, files=True)
    assert len(await task.chat("user")) == 2 and "b.txt" in files(rig)
    await task.call("rewind", item_id=second, chat=True, files=True, conflicts=choice)
    assert files(rig) == BEFORE | {"a.txt": text, "c.txt": "mine too"}


async def test_what_the_user_edits_during_an_approval_is_not_the_agents(rig):
    task = await rig.start("ask")
    rig.sim.script(*(calling("run_command", command=f"echo x > {name}.txt") for name in "ab"))
    turn = task.begin()
    await task.answer("allow")
    await task.pending()
    rig.write("mine.txt", "mine")
    await task.answer("allow")
    await turn
    await task.call("rewind", item_id=(await task.chat("user"))[0]["id"], chat=True, files=True)
    assert files(rig) == {"mine.txt": "mine"}


async def test_a_save_in_the_middle_of_a_command_asks_before_it_is_undone(rig):
    task = await rig.start()
    command = "touch started.txt; until [ -e mine.txt ]; do sleep 0.02; done"
    rig.sim.script(calling("run_command", command=command))
    turn = task.begin()
    await until((rig.workspace / "started.txt").exists)
    await rig.client.call("fileSaved", path=str(rig.workspace / "mine.txt"))
    rig.write("mine.txt", "mine")
    await turn
    preview = await task.call("previewRewind", item_id=(await task.chat("user"))[0]["id"])
    both = ["mine.txt", "started.txt"]
    assert preview == {"files": both, "conflicts": ["mine.txt"], "removed": both}


async def test_a_rewind_past_a_rebuild_and_a_compaction(rig):
    task, second = await two_turns(rig)
    rig.sim.script(Reply("Yes.", "Bound to the old prompt."))
    await task.send("Third.")
    rig.write("AGENTS.md", "A new rule.")
    await task.call("refreshPrompt", method="rebuild")
    await task.send("Fourth.")
    await task.call("compact")
    third = (await task.chat("user"))[2]["id"]
    await task.call("rewind", item_id=third, chat=True, files=True)
    assert (await task.send())["status"] == "idle"
    assert rig.sent("Second.") == rig.sent("A new rule.") == 1 and not rig.sent("Third.")
    assert all(exchange.accepted for exchange in rig.sim.exchanges)
    await task.call("rewind", item_id=second, chat=True, files=True)
    assert files(rig) == BEFORE


async def test_a_rewind_that_cannot_reach_the_disk_changes_nothing(rig, monkeypatch):
    task, second = await two_turns(rig)

    async def sync(_):
        raise ThermosError("The disk is full.")

    monkeypatch.setattr("thermos.agent.history.History.sync", sync)
    with pytest.raises(RequestError, match="disk is full"):
        await task.call("rewind", item_id=second, chat=True, files=True)
    assert files(rig) == AFTER and (await task.chat("user"))[-1]["id"] == second
