"""Bash is started while the model writes its command."""

import asyncio
import sys

import psutil
import pytest

from tests.support.client import until
from tests.support.forks import has_ended
from tests.support.replies import calling
from thermos.simulator import Reply

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")


async def waiting_shell():
    def shells():
        children = psutil.Process().children()
        return [each for each in children if not has_ended(each) and each.name() == "bash"]

    await until(shells)
    (shell,) = shells()
    return shell


async def awaiting_approval(rig, command):
    task = await rig.start(approvals="ask")
    rig.sim.script(calling("run_command", command=command))
    turn = task.begin()
    await task.pending()

    async def allow():
        await task.answer("allow")
        await turn
        return (await task.chat("tool"))[0]["text"]

    return allow


async def test_a_command_runs_in_the_shell_that_waited_for_it(rig):
    allow = await awaiting_approval(rig, "echo $$")
    shell = await waiting_shell()
    assert await allow() == f"{shell.pid}\n[Exit code 0.]"


async def test_a_shell_that_got_no_command_ends_with_the_turn(rig):
    task = await rig.start()
    rig.sim.script(Reply("Thinking it over.", chunk_delay=60))
    turn = task.begin()
    shell = await waiting_shell()
    await task.call("cancel")
    await turn
    await until(lambda: has_ended(shell))


@pytest.mark.parametrize("change", ["folder replaced", "shell killed"])
async def test_a_waiting_shell_that_no_longer_fits_is_not_used(rig, change):
    allow = await awaiting_approval(rig, "cat name.txt")
    shell = await waiting_shell()
    if change == "folder replaced":
        rig.write("name.txt", "old")
        rig.workspace.rename(rig.workspace.with_name("moved"))
    else:
        shell.kill()
        await until(lambda: not psutil.pid_exists(shell.pid))
    rig.write("name.txt", "new")
    assert await allow() == "new\n[Exit code 0.]"
    await until(lambda: has_ended(shell))


@pytest.mark.parametrize("how", ["BASH_ENV", "wrapper"])
async def test_what_the_user_runs_at_a_shells_start_runs_only_with_a_command(rig, how):
    log = rig.workspace / "log"
    script = f"#!/bin/sh\necho started >> '{log}'; read -r answer\n"
    if how == "wrapper":
        rig.write("bash", f'{script}exec bash "$@"').chmod(0o755)
        rig.set_settings({"tools.shell": str(rig.workspace / "bash")})
    else:
        rig.environment["BASH_ENV"] = str(rig.write("start.sh", script))
    task = await rig.start()
    rig.sim.script(Reply("No command."), calling("run_command", command="echo 1\necho 2"))
    await task.send()
    await task.send()
    assert (await task.chat("tool"))[0]["text"] == "1\n2\n[Exit code 0.]"
    await rig.client.close()
    assert log.read_text() == "started\n"


async def test_a_shell_that_cannot_be_started_ahead_does_not_hold_up_the_turn(rig, monkeypatch):
    async def fails(*_, **__):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(asyncio.get_running_loop(), "subprocess_exec", fails)
    task = await rig.start()
    assert (await task.send())["status"] == "idle"


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("cat <<'END'\n  a\\b $HOME \"é\"\nEND", '  a\\b $HOME "é"\n[Exit code 0.]'),
        ("[ -p /dev/stdin ] || echo no pipe; echo $# $LINENO", "no pipe\n0 1\n[Exit code 0.]"),
        ("set -e; false; echo never", "[No output. Exit code 1.]"),
        ("echo a\\", "a\\\n[Exit code 0.]"),
        ("echo é", "é\n[Exit code 0.]"),
        ("-x 2>/dev/null", "[No output. Exit code 127.]"),
        pytest.param(f"a={'x' * 300_000}; echo ${{#a}}", "300000\n[Exit code 0.]", id="long"),
    ],
)
async def test_a_command_arrives_as_it_was_written(host, command, printed):
    assert (await host.call("run_command", command=command)).text == printed


async def test_no_part_of_a_command_with_a_nul_is_run(host):
    output = await host.call("run_command", command="touch made\0 more")
    assert output.is_error and "NUL" in output.text and not (host.workspace / "made").exists()
