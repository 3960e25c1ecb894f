"""Installing Thermos outside the checkout gives a working command."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.recordings.logs import BilledLog
from tests.support.acp import acp_editor
from tests.support.pty import Pty
from tests.support.stdio import StdioClient, clean_environment
from thermos.simulator import Call, Reply

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd, env=None):
    done = subprocess.run(
        command, cwd=cwd, env=env or clean_environment(), input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(find_uv_bin(), "build", "--wheel", "--out-dir", folder, CHECKOUT, cwd=folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the sources as they are now, committed or not."""
    repository = folder / "repository"
    for name in ("server", "protocol"):
        shutil.copytree(CHECKOUT / name, repository / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, repository)
    settings = ("user.name=Test", "user.email=test@example.com", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Sources"]):
        run("git", *(word for each in settings for word in ("-c", each)), *step, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
async def test_each_front_door_runs_once_installed(make_rig, tmp_path, source, monkeypatch):
    uv, venv = find_uv_bin(), tmp_path / "venv"
    programs = venv / ("Scripts" if sys.platform == "win32" else "bin")
    run(uv, "venv", "--no-project", "--python", sys.executable, venv, cwd=tmp_path)
    run(uv, "pip", "install", "--python", venv, source(tmp_path), cwd=tmp_path)

    rig = make_rig(stdio=True)
    rig.environment.pop("PYTHONPATH", None)
    outside = {"cwd": rig.workspace, "env": rig.environment}
    where = run(programs / "python", "-c", "import thermos; print(thermos.__file__)", **outside)
    assert Path(where.strip()).is_relative_to(venv)

    rig.write("AGENTS.md", "A rule.")
    write = Call("write_file", {"path": "a.txt", "content": "written"})
    rig.sim.script(Reply(calls=[write, Call("run_command", {"command": "echo $((6*7))ran"})]))
    result = json.loads(run(programs / "thermos", "run", "--yes", "--json", "Go.", **outside))
    assert result["cost"]["totalUsd"] == pytest.approx(rig.sim.total_usd)
    assert (rig.workspace / "a.txt").read_text() == "written"
    assert (result["text"], rig.sent("A rule."), rig.sent("42ran")) == ("OK", 1, 1)
    assert "Browser" in run(programs / "thermos", "doctor", **outside)
    assert result["taskId"] in run(programs / "thermos", "report", **outside)
    assert "Both tests pass" in run(programs / "thermos", "demo", **outside)
    BilledLog().turn().save(tmp_path / "logs" / "project" / "a.jsonl")
    assert "(estimate)" in run(programs / "thermos", "compare", tmp_path / "logs", **outside)

    rig.sim.script(Reply("Served."), Reply("Over ACP."), Reply("In the terminal."))
    monkeypatch.chdir(rig.workspace)
    rig.client = await StdioClient.start(rig.environment, (str(programs / "thermos"), "serve"))
    task = await rig.client.request("thermos/startTask", {"workspace": rig.workspace.as_uri()})
    state = await rig.client.request("thermos/send", {"taskId": task["taskId"], "text": "Serve."})
    assert (state["status"], rig.sent("Serve.")) == ("idle", 1)

    # These two helpers start `sys.executable`.
    monkeypatch.setattr(sys, "executable", shutil.which("python", path=programs))
    async with acp_editor(rig) as editor:
        await editor.new()
        assert (await editor.prompt("Go."), editor.text()) == ("end_turn", "Over ACP.")
    if sys.platform != "win32":
        with Pty(rig) as chat:
            chat.say("Go.")
            chat.expect("In the terminal.")
            assert chat.leave() == 0
