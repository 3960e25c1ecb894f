"""`thermos run` among pipes, signals and a real terminal."""

import json
import signal
import sys
from subprocess import PIPE

import pytest

from tests.support.client import until
from tests.support.command import launch, thermos
from tests.support.pty import Pty
from thermos.simulator import Call, Fault, Reply

WRITE = Reply("Writing.\n", calls=[Call("write_file", {"path": "a.txt", "content": "x"})])
ASK = Reply(calls=[Call("ask_user", {"question": "Which one?", "options": ["Elm", "Oak"]})])
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and pseudo-terminals")


@pytest.fixture
def rig(make_rig):
    return make_rig(stdio=True)


def last_entry(rig):
    (transcript,) = rig.home.glob("tasks/*/transcript.jsonl")
    return transcript.parent.name, json.loads(transcript.read_bytes().splitlines()[-1])["event"]


def test_an_idle_stdin_does_not_hold_the_turn_up(rig):
    with launch(rig, "run", "Go.", stdin=PIPE) as process:
        assert process.wait(60) == 0
        assert b"Add - to wait" in process.stderr.read()


def test_a_dash_waits_for_a_slow_pipe(rig):
    with launch(rig, "run", "Explain:", "-", stdin=PIPE) as process:
        assert b"Waiting" in process.stderr.readline()
        process.communicate(b"late\n")
    assert (process.returncode, rig.sent("Explain:\n\n```\nlate\n```")) == (0, 1)


@pytest.mark.parametrize(
    ("piped", "cause"),
    [(b"", "Say what"), (b"\x7fELF\0\0\0\x81\x8d", "not text"), (b"x" * 9_000_000, "8 MB")],
    ids=["empty", "binary", "huge"],
)
def test_unusable_input_is_refused(rig, piped, cause):
    code, _, err = thermos(rig, "run", "-", piped=piped)
    assert (code, cause in err, rig.sim.exchanges) == (1, True, [])


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]], ids=["stdout", "both"])
def test_a_closed_pipe_does_not_break_the_turn(rig, closed):
    rig.sim.script(WRITE)
    with launch(rig, "run", "--yes", "Go.") as process:
        for name in closed:
            getattr(process, name).close()
        assert process.wait(60) == 0
    assert (rig.workspace / "a.txt").exists() and last_entry(rig)[1]["outcome"] == "done"


def test_a_reply_that_was_cut_is_shown_whole_on_its_retry(rig):
    text = "One two three. " * 40
    rig.sim.script(Reply(text))
    rig.sim.fail(Fault.cut(4))
    assert thermos(rig, "run", "Go.")[1].splitlines()[-1] == text


def test_with_no_terminal_a_question_goes_unanswered(rig):
    rig.sim.script(ASK)
    code, _, err = thermos(rig, "run", "Go.")
    assert (code, "--yes" in err, rig.sent("No answer.")) == (0, False, 1)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
async def test_an_interrupted_turn_is_stored_as_stopped(rig, name):
    rig.sim.script(Reply(calls=[Call("run_command", {"command": "touch began; sleep 60"})]))
    with launch(rig, "run", "--yes", "--json", "Go.") as process:
        await until((rig.workspace / "began").exists, 60)
        process.send_signal(signal.Signals[name])
        out, err = process.communicate()
    task_id, end = last_entry(rig)
    assert (process.returncode, end["outcome"], json.loads(out)["taskId"]) == (
        130,
        "stopped",
        task_id,
    )
    assert b"Traceback" not in err


@posix
def test_the_terminal_answers_while_stdin_is_a_pipe(rig):
    rig.sim.script(ASK, WRITE, WRITE)
    with Pty(rig, "run", "Review:", stdin=PIPE) as screen:
        screen.process.stdin.write(b"a diff")
        screen.process.stdin.close()
        screen.expect("2. Oak", "2\n")
        screen.expect("[y]es", "Not yet\n")
        screen.expect("[y]es", "y\n", times=2)
        screen.expect("Go on with")
        assert screen.wait() == 3
    assert (rig.sent("a diff"), rig.sent("Not yet"), rig.sent("Oak") - rig.sent("Elm")) == (1, 1, 1)
    assert (rig.workspace / "a.txt").exists()


@posix
def test_ctrl_c_at_an_approval_names_the_task(rig):
    rig.sim.script(WRITE)
    with Pty(rig, "run", "Go.") as screen:
        screen.expect("[y]es", "\x03")
        screen.expect(f"--task {last_entry(rig)[0]}")
        assert screen.wait() == 130
    assert last_entry(rig)[1]["outcome"] == "stopped" and not (rig.workspace / "a.txt").exists()


@posix
def test_the_sdk_loads_during_the_wait_for_a_pipe_and_ctrl_c_ends_that_wait(rig):
    rig.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    with launch(rig, "run", "Explain.", "-", stdin=PIPE) as process:
        process.stdin.write(b"The start of a log.")
        process.stdin.flush()
        assert any(b" anthropic." in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"Fatal" not in process.stderr.read()
        assert process.wait() == 130 and not rig.sim.exchanges
