"""Stored files that are torn, damaged or from a newer release."""

import json
import random

import pytest

from tests.support.client import RequestError
from tests.support.effort import effort
from tests.support.replies import calling
from tests.support.wire import assert_each_extends
from thermos.simulator import Call, Reply

WORDS = ("Apple.", "Banana.", "Cherry.")
SPOILT = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
    "zeros": lambda data: bytes(len(data)),
    "another shape": lambda data: b"[1, 2]",
    "nested": lambda data: b"[" * 100_000,
}
LINE_DAMAGE = (
    lambda line: line[: len(line) // 2] + b"\n",
    lambda line: bytes(len(line)) + b"\n",
    lambda line: line.replace(b'"kind"', b'"kimd"').replace(b'"formatV', b'"formatW'),
)


async def worked_on(rig):
    """A closed task of three turns, with tools and thinking."""
    task = await rig.start()
    rig.write("a.txt", "text")
    for word in WORDS:
        rig.sim.script(Reply("Reading.", "Hmm.", [Call("read_file", {"path": "a.txt"})] * 2))
        await task.send(word)
    await task.call("closeTask")
    return task, rig.home / "tasks" / task.id


async def warnings(task):
    return " ".join(n["text"] for n in await task.chat("notice") if n["level"] == "warning")


async def goes_on(rig, task):
    first = len(rig.sim.exchanges)
    assert (await task.send("Go on."))["status"] == "idle"
    await rig.restart(task)
    assert (await task.send("And on."))["status"] == "idle"
    assert [each.error for each in rig.sim.exchanges[first:]] == [None, None]
    assert_each_extends(rig.sim.exchanges[first:])


async def test_a_damaged_line_costs_that_line_alone(any_rig):
    rig, chance = any_rig, random.Random(any_rig.api)
    task, folder = await worked_on(rig)
    path = folder / "transcript.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    last = len(lines) - 1
    for index in effort({1, last, *chance.sample(range(last), 1)}, range(len(lines))):
        is_deleted = 0 < index < last and chance.random() < 0.3
        spoilt = b"" if is_deleted else chance.choice(LINE_DAMAGE)(lines[index])
        damaged = b"".join([*lines[:index], spoilt, *lines[index + 1 :]])
        path.write_bytes(damaged)

        await task.call("openTask")
        assert f"{path} is damaged{'' if is_deleted else f' at line {index + 1}'}." in (
            await warnings(task)
        )
        kept = [word for word in WORDS if word.encode() not in lines[index]]
        assert [item["text"] for item in await task.chat("user")] == kept
        assert kept[-1] in (await task.call("exportTask"))["markdown"]
        assert path.read_bytes() == damaged

        await goes_on(rig, task)
        assert [rig.sent(word) for word in kept] == [1] * len(kept)
        assert rig.sent("conversation is missing here") == (index > 0)
        assert path.read_bytes().startswith(damaged)
        await task.call("closeTask")


async def test_a_transcript_with_nothing_left_can_still_be_used(rig):
    task, folder = await worked_on(rig)
    garbage = random.Random(0).randbytes(4000) + b"\n"
    (folder / "transcript.jsonl").write_bytes(garbage)
    await task.call("openTask")
    assert "and others" in await warnings(task)
    await goes_on(rig, task)
    assert (folder / "transcript.jsonl").read_bytes().startswith(garbage)


async def test_a_rewind_to_a_message_after_the_damage(rig):
    task, folder = await worked_on(rig)
    path = folder / "transcript.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"kind":"reply"', b"?", 1))
    await task.call("openTask")
    await task.send()
    await task.call("rewind", item_id=(await task.chat("user"))[2]["id"], chat=True, files=False)
    await goes_on(rig, task)
    assert [rig.sent(word) for word in WORDS] == [1, 1, 0]


@pytest.mark.parametrize("name", ["transcript.jsonl", "ledger.jsonl"])
async def test_a_torn_line_and_an_editors_line_endings_are_not_damage(rig, name):
    task, folder = await worked_on(rig)
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b'\r\n{"id":"a')
    await task.call("openTask")
    await goes_on(rig, task)
    assert await warnings(task) == ""
    assert_each_extends(rig.steps)


async def test_a_damaged_ledger_is_not_taken_for_the_whole_bill(rig):
    task, folder = await worked_on(rig)
    damaged = (folder / "ledger.jsonl").read_bytes().replace(b'"record"', b"?", 2)
    (folder / "ledger.jsonl").write_bytes(damaged)
    await task.call("openTask")
    assert "may have cost more" in await warnings(task)
    await goes_on(rig, task)
    assert (folder / "ledger.jsonl").read_bytes().startswith(damaged)


@pytest.mark.parametrize("how", effort(["cut", "nested"], SPOILT))
async def test_damaged_documents_are_kept_and_made_anew(rig, how):
    task, folder = await worked_on(rig)
    [hints] = rig.home.glob("workspaces/*/hints.json")
    endpoints = rig.home / "cache" / "endpoints.json"
    endpoints.write_text('{"formatVersion": 1, "fields": {}}')
    own = (folder / "task.json", folder / "context.json")
    paths = (*own, hints, endpoints, endpoints.with_name("waits.json"))
    damaged = {path: SPOILT[how](path.read_bytes()) for path in paths}
    for path, data in damaged.items():
        path.write_bytes(data)

    assert (await task.call("openTask"))["workspace"] == rig.workspace.as_uri()
    assert all([f"{path.name}.damaged-1" in await warnings(task) for path in own])
    await goes_on(rig, task)
    assert_each_extends(rig.steps)
    for path, data in damaged.items():
        assert [each.read_bytes() for each in path.parent.glob(f"{path.name}.damaged-*")] == [data]


@pytest.mark.parametrize("content", ['{"formatVersion": 1, "every', '{"formatVersion": 99}'])
async def test_unreadable_toggles_are_not_taken_for_none(rig, content):
    path = rig.home / "toggles.json"
    path.write_text(content)
    with pytest.raises(RequestError, match=r"toggles\.json (is damaged|was written by a newer)"):
        await rig.start()
    assert path.read_text() == content
    path.unlink()
    await goes_on(rig, await rig.start())


@pytest.mark.parametrize("content", ['{"grants": ["ed', '{"formatVersion": 99, "grants": []}'])
async def test_unreadable_grants_allow_nothing(rig, content):
    task = await rig.start(approvals="ask")
    await task.send()
    [folder] = rig.home.glob("workspaces/*")
    (folder / "grants.json").write_text(content)
    rig.sim.script(calling("write_file", path="new.txt", content="text"))
    await task.send()
    assert "grants.json" in (await task.chat("tool"))[0]["text"]
    assert not (rig.workspace / "new.txt").exists()
    assert (folder / "grants.json").read_text() == content


async def test_what_a_newer_release_has_learnt_is_left_alone_and_stops_nothing(make_rig):
    rig = make_rig("openai-chat", dialect="gemini")  # It rejects cache fields.
    newer = json.dumps({"formatVersion": 99})
    paths = [rig.home / "cache" / name for name in ("endpoints.json", "waits.json")]
    paths[0].parent.mkdir()
    for path in paths:
        path.write_text(newer)
    task = await rig.start()
    assert (await task.send())["status"] == "idle"
    assert [path.read_text() for path in paths] == [newer, newer]


@pytest.mark.parametrize("name", ["context.json", "transcript.jsonl", "task.json", "ledger.jsonl"])
async def test_a_newer_task_hides_no_other_and_opens_once_it_can_be_read(rig, name):
    task, folder = await worked_on(rig)
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(data.replace(b'"formatVersion":1', b'"formatVersion":99'))
    before = {path: path.read_bytes() for path in folder.glob("*.json*")}
    with pytest.raises(RequestError, match="newer Thermos"):
        await task.call("openTask")
    assert (await (await rig.start()).send())["status"] == "idle"
    assert len((await rig.client.call("listTasks"))["tasks"]) == 2
    assert {path: path.read_bytes() for path in folder.glob("*.json*")} == before
    (folder / name).write_bytes(data)
    await task.call("openTask")
    await goes_on(rig, task)
