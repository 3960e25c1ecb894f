"""How `thermos acp` starts and ends."""

import asyncio
import json
import sys
from subprocess import PIPE

import pytest
from acp import RequestError, schema

from tests.support import keyrings
from tests.support.acp import Editor, acp_editor
from tests.support.client import until
from tests.support.command import launch, thermos
from tests.support.mcp import running
from tests.support.pty import ENTER, Pty, needs_pty
from tests.support.replies import calling
from tests.support.rig import KEY
from tests.support.wire import assert_each_extends
from tests.support.work import filler
from thermos.acp.agent import ThermosAgent
from thermos.simulator import Reply

NOISY = """
import os, runpy, sys
sys.addaudithook(lambda event, _: event == "socket.connect" and (print("x"), os.write(1, b"y\\n")))
sys.argv[1:] = ["acp"]
runpy.run_module("thermos", run_name="__main__")
"""
SLEEPER = "import os, time; open('pid', 'w').write(str(os.getpid())); print('Zz'); time.sleep(300)"


async def test_what_a_library_prints_stays_out_of_the_protocol(rig, capfd):
    async with acp_editor(rig, ("-u", "-c", NOISY)) as editor:
        await editor.new()
        await editor.prompt("Go.")
    assert "x\ny\n" in capfd.readouterr().err.replace("\r", "")


@pytest.mark.parametrize("megabytes", [0, 129])
def test_a_line_that_is_too_long_or_not_json_is_refused_and_the_next_is_answered(rig, megabytes):
    bad = b'{"method": "%b"}\n' % (b"x" * megabytes * 2**20) if megabytes else b"{\xff\n"
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 99}}
    with launch(rig, "acp", stdin=PIPE) as process:
        process.stdin.write(bad + json.dumps(hello).encode() + b"\r\n")
        process.stdin.flush()
        refusal, answer = (json.loads(process.stdout.readline()) for _ in range(2))
        assert process.communicate() == (b"", b"") and process.returncode == 0
    assert (refusal["error"]["code"], answer["result"]["protocolVersion"]) == (-32700, 1)


@pytest.mark.parametrize("how", ["closes stdin", "terminates"])
async def test_commands_end_when_the_client_leaves(rig, editor, how):
    rig.write("sleeper.py", SLEEPER)
    rig.sim.script(calling("run_command", command=f'"{sys.executable}" -u sleeper.py'))
    await editor.new()
    editor.decisions = ["allow"]
    turn = asyncio.ensure_future(editor.prompt("Go."))
    await until(lambda: "Zz" in json.dumps(editor.calls), 60)
    editor.process.terminate() if how == "terminates" else editor.process.stdin.close()
    await asyncio.wait_for(editor.process.wait(), 60)
    await asyncio.gather(turn, return_exceptions=True)
    await until(lambda: not running(int((rig.workspace / "pid").read_text())))
    if sys.platform != "win32":
        (transcript,) = rig.home.glob("tasks/*/transcript.jsonl")
        assert json.loads(transcript.read_bytes().splitlines()[-1])["event"]["outcome"] == "stopped"


async def test_pings_go_on_only_while_the_client_has_the_task(make_rig):
    rig = make_rig()
    agent, editor = ThermosAgent(rig.environment, rig.clock), Editor(rig)
    agent.on_connect(editor)

    async def pings_after(leave):
        session = (await agent.new_session(str(rig.workspace))).session_id
        await agent.prompt(session, [schema.TextContentBlock(text=filler(40_000))])
        before = len(rig.sim.exchanges)
        await leave(session)
        await rig.pass_time(4 * 3600)
        return len(rig.sim.exchanges) - before

    assert await pings_after(lambda _: asyncio.sleep(0)) > 0
    assert await pings_after(agent.close_session) == 0
    assert await pings_after(lambda _: agent.aclose()) == 0


async def test_a_task_moves_to_the_terminal_and_back(rig, editor):
    await editor.new()
    await editor.prompt("Here.")
    rig.sim.script(Reply("Answered there."))
    run = ("run", "--task", editor.session, "--take-over", "There.")
    assert (await asyncio.to_thread(thermos, rig, *run))[0] == 0
    await editor.prompt("Here again.")
    assert editor.text("user_message_chunk") == "There." and "Answered there." in editor.text()
    assert len(rig.steps) == 3
    assert_each_extends(rig.steps)
    for _ in range(2):
        await editor.agent.delete_session(session_id=editor.session)
    assert (await editor.agent.list_sessions()).sessions == []


async def test_a_missing_key_says_how_to_sign_in(rig):
    del rig.environment["TEST_KEY"]
    async with acp_editor(rig, auth={"terminal": True}) as editor:
        assert [(x.type, x.args) for x in editor.hello.auth_methods] == [("terminal", ["--login"])]
        with pytest.raises(RequestError, match=r'"main" has no API key.*acp --login') as refused:
            await editor.new()
        assert refused.value.code == -32000
        # Windows cannot remove the file while the sidecar happens to be reading it.
        (rig.home / "profiles.json").write_text("{}")
        with pytest.raises(RequestError, match=r"no model set up.*acp --login"):
            await editor.new()
    assert not (rig.home / "tasks").exists()


@needs_pty
async def test_a_key_entered_in_a_terminal_serves_the_running_agent(rig, tmp_path):
    def log_in():
        with Pty(rig, "acp", "--login") as screen:
            screen.expect("API key for")
            screen.paste(KEY)
            screen.expect("*" * len(KEY), ENTER)
            return screen.wait()

    del rig.environment["TEST_KEY"]
    rig.environment["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    assert log_in() == 1
    rig.environment |= keyrings.environment(tmp_path / "keyring")
    async with acp_editor(rig) as editor:
        assert not editor.hello.auth_methods
        assert log_in() == 0
        await editor.new()
        await editor.prompt("Go.")
    assert len(rig.steps) == 1 and KEY.encode() not in editor.stored()
