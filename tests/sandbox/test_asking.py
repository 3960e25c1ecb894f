"""What asks in the sandboxed mode, and how the mode is chosen."""

import asyncio
import json
import subprocess
import sys

import pytest
from attrs import evolve

from tests.support.calls import command, edit, play
from tests.support.client import until
from thermos.sandbox.systems import bubblewrap
from thermos.simulator import Call, Reply
from thermos.tools.registry import TOOLS

WHERE = "printenv THERMOS_SANDBOX"


def write(path):
    return Call("write_file", {"path": path, "content": "{}"})


async def test_only_what_no_rewind_takes_back_asks(box):
    box.repository()
    box.write(".env", "A=1")
    task = await box.start("sandboxed")
    free = [
        write("src/new.py"),
        edit("a.txt", "a", "b"),
        command("X=$(ls); echo $X > out; rm a.txt"),
    ]
    assert await play(task, *free) == (["done"] * 3, [])
    asking = [command("git push"), command("git branch -D x"), command("cat .env")]
    asking += map(write, (".git/hooks/x", ".VSCode/tasks.json", ".mcp.json", ".env", "../out"))
    asking += [Call("web_fetch", {"url": box.sim.base_url(box.api)})]
    statuses, asked = await play(task, *asking, answer="deny")
    assert statuses == ["denied"] * len(asking) and len(asked) == len(asking)


async def test_a_request_is_one_approval_and_is_remembered_by_program(box):
    await box.ask("touch a", "network", answer="always")
    assert [x["alwaysAllow"] for x in box.asked] == [f"touch with the network in {box.workspace}"]
    await box.ask("touch b", "network")
    assert not box.asked
    for line, access in (("mkdir c", "network"), ("touch c", "unsandboxed")):
        await box.ask(line, access, answer="deny")
        assert box.status == "denied"
    await box.ask("touch c > $HOME/x", "unsandboxed", answer="deny")
    assert "alwaysAllow" not in box.asked[0]


async def test_a_command_cannot_hide_a_request_by_repeating_its_words(box):
    await box.ask("the network, including servers on this machine", "network", answer="deny")
    assert box.asked[0]["reason"].startswith("Uses the network")


async def test_another_folder_is_opened_for_that_command_alone(box):
    notes = box.in_home("notes/a", "first\n")
    box.in_home("notes/.vscode/tasks.json", "{}")
    box.write("go.sh", "echo more >> ~/notes/a; echo evil > ~/notes/.vscode/tasks.json")
    await box.ask("bash go.sh", "~/notes", "network")
    assert len(box.asked) == 1 and str(notes.parent) in box.asked[0]["reason"]
    await box.run("bash go.sh")
    assert notes.read_text() == "first\nmore\n"
    assert (notes.parent / ".vscode/tasks.json").read_text() == "{}"
    for access in ("~", "/", str(box.home), "/proc", "internet", 5, "read:~"):
        await box.ask("true", access)
        assert box.status == "failed" and not box.asked


async def test_reading_another_folder_is_remembered_for_any_command(box):
    notes = box.in_home("notes/more/a", "first\n")
    box.in_home("notes/private", "denied text")
    box.set_settings({"permissions": {"deny": ["Read(~/notes/private)"]}})
    box.write("go.sh", "cat ~/notes/more/a ~/notes/private; echo more >> ~/notes/more/a")
    text = await box.ask("bash go.sh", "read:~/notes", answer="always")
    assert len(box.asked) == 1 and text.startswith("first") and "denied text" not in text
    text = await box.ask("for x in a; do cat ~/notes/more/$x; done", "read:~/notes/more")
    assert not box.asked and text.startswith("first") and notes.read_text() == "first\n"
    assert "first" not in await box.run("bash go.sh")
    box.in_home(".ssh/id", "a")
    for access in ("~/notes", "read:~/.ssh"):
        await box.ask("bash go.sh", access, answer="deny")
        assert box.status == "denied"
    assert "alwaysAllow" not in box.asked[0]


async def test_a_switch_binds_a_waiting_call_is_stored_and_costs_no_miss(box):
    task = await box.start("ask")
    calls = [command(f"{WHERE} > a"), write("b"), command("until [ -e go ]; do sleep .02; done")]
    box.sim.script(Reply(calls=[*calls, write("c")]), Reply("Done."))
    turn = task.begin()
    await task.pending()
    assert (await task.call("setApprovals", approvals="sandboxed"))["approvals"] == "sandboxed"
    await until((box.workspace / "b").exists)
    assert (box.workspace / "a").read_text() == "1\n"
    await until(lambda: "until" in json.dumps(box.client.deltas[task.id][-1]))
    await asyncio.sleep(0.5)
    await task.call("setApprovals", approvals="ask")
    box.write("go", "")
    assert "c" in (await task.answer("deny"))["title"]
    await turn
    await task.call("setApprovals", approvals="sandboxed")
    assert (await box.restart(task))[0]["approvals"] == "sandboxed"
    assert "lastMiss" not in await task.send() and box.sent("Sandbox: commands") == 1
    await task.call("setApprovals", approvals="auto")
    assert "lastMiss" not in await task.send() and box.sent("Sandbox: off") == 1


async def test_a_switch_answers_no_question_of_the_model(box):
    task = await box.start("ask")
    box.sim.script(Reply(calls=[Call("ask_user", {"question": "Which?"})]), Reply("Done."))
    turn = task.begin()
    question = await task.pending()
    assert (await task.call("setApprovals", approvals="sandboxed"))["pending"] == [question]
    await task.answer("allow", feedback="This.")
    await turn


async def test_a_task_from_an_earlier_release_can_still_ask(box, monkeypatch):
    tool = TOOLS["run_command"]
    schema = {"type": "object", "properties": {"command": {"type": "string"}}}
    older = evolve(tool, definition=evolve(tool.definition, parameters=schema))
    with monkeypatch.context() as patch:
        patch.setitem(TOOLS, "run_command", older)
        box.task = await box.start("sandboxed")
        await box.task.send()
    await box.restart(box.task)
    assert (await box.run(WHERE)).startswith("1") and box.sent("the argument access") == 1
    assert "No output" in await box.ask(WHERE, "unsandboxed") and len(box.asked) == 1
    assert "Unknown argument" in await box.run("true", network=True)


@pytest.mark.parametrize("approvals", ["ask", "sandboxed", "auto"])
async def test_plan_mode_runs_any_command_and_changes_nothing(box, approvals):
    box.repository()
    box.task = await box.start(approvals, mode="plan")
    line = "python -c 'print(6 * 7)' > /tmp/x; cat /tmp/x; git commit --allow-empty -m a; touch b"
    text = await box.call(command(line))
    assert text.startswith("42") and text.count("Read-only") == 2 and "read-only sandbox" in text
    assert bool(box.asked) == (approvals == "ask") and not (box.workspace / "b").exists()
    for access in ("network", "unsandboxed"):
        await box.ask("ls", access)
        assert box.status == "refused"


async def test_a_read_only_subagent_too(box):
    task = await box.start("auto")
    box.sim.script(
        Reply(calls=[Call("run_subagent", {"prompt": "Look."})]),
        Reply(calls=[command("python -c 'print(6 * 7)'; touch b")]),
        *(Reply("Seen."), Reply("Done.")),
    )
    await task.send()
    last = [x for x in box.sim.exchanges if x.purpose == "subagent"][-1].raw.decode()
    assert "42\\ntouch" in last and not (box.workspace / "b").exists()


async def test_a_sandbox_that_confines_nothing_is_found_out_and_not_used(box, monkeypatch):
    async def pretend(self, layout, environment, is_alone):
        return [], dict(environment)

    monkeypatch.setattr(bubblewrap.Bubblewrap, "launcher", pretend)
    task = await box.start("sandboxed")
    status = await box.client.call("checkSandbox")
    assert not status["works"] and status["reason"].count("could") == 9 and status["remedy"]
    for call in (command("touch a"), write("b")):
        assert (await play(task, call, answer="deny"))[0] == ["denied"]
    (notice,) = await task.chat("notice")
    assert status["remedy"] in notice["text"] and not box.sent("Sandbox:")
    await task.call("setMode", mode="plan")
    assert (await play(task, command("python -V")))[0] == ["refused"]


async def test_it_is_used_once_it_has_been_installed(box, monkeypatch):
    box.task = await box.start("sandboxed")
    with monkeypatch.context() as patch:
        patch.setattr(bubblewrap, "system_program", lambda name: None)
        status = await box.client.call("checkSandbox")
    assert "not installed" in status["reason"] and "apt install bubblewrap" in status["remedy"]
    assert await box.client.call("checkSandbox") == {"works": True, "name": "bubblewrap"}
    assert (await box.run(WHERE)).startswith("1")


async def test_bubblewraps_refusal_is_put_in_plain_words(box, monkeypatch):
    fake = box.in_home("bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied'")
    fake.chmod(0o755)
    monkeypatch.setattr(bubblewrap, "system_program", lambda name: str(fake))
    await box.start("sandboxed")
    reason = (await box.client.call("checkSandbox"))["reason"]
    assert "does not let it create namespaces" in reason and "uid" not in reason


async def test_a_command_whose_sandbox_fails_to_start_is_said_not_to_have_run(box, monkeypatch):
    await box.run("true")
    monkeypatch.setattr(bubblewrap, "_mounts", lambda *_: ["--bind", f"{box.root}/gone", "/"])
    assert "moved or removed. The command did not run." in await box.run("true")


async def test_a_workspace_that_is_the_home_folder_asks_as_before(box):
    box.workspace = box.user
    await box.call(command("touch .bashrc"), "deny")
    assert box.status == "denied" and "home folder" in (await box.task.chat("notice"))[0]["text"]


async def test_the_command_line(box):
    def thermos(*words):
        line = [sys.executable, "-m", "thermos", *words]
        options = {"cwd": box.workspace, "env": box.environment, "stdin": subprocess.DEVNULL}
        return subprocess.run(line, **options, capture_output=True, text=True)

    box.sim.script(Reply(calls=[command(f"{WHERE} > a")]), Reply("Done."))
    assert thermos("run", "--approvals", "sandboxed", "Go.").returncode == 0
    assert (box.workspace / "a").read_text() == "1\n"
    assert thermos("run", "--approvals", "sandboxed", "--yes", "Go.").returncode == 2
    assert "Sandbox: bubblewrap passed" in thermos("doctor").stdout
