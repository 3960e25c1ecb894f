"""Interruptions, odd terminals and hostile text."""

import re
import subprocess
import sys

import psutil

from tests.support.calls import command
from tests.support.command import thermos
from tests.support.pty import CTRL_C, ENTER, UP, Pty, needs_pty
from tests.support.replies import calling
from tests.support.rig import KEY
from thermos.simulator import Fault, Reply


def test_the_prompt_loads_nothing_slow():
    code = "import sys, thermos.__main__, thermos.chat.start; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    slow = {"thermos.app", "thermos_protocol", "rich", "typer", "attrs", "keyring", "anthropic"}
    assert "prompt_toolkit" in loaded and not loaded & slow


def test_without_a_terminal_it_prints_the_help(rig):
    _, out, err = thermos(rig)
    assert "Usage:" in out + err


@needs_pty
def test_ctrl_c_stops_then_clears_then_leaves_and_nothing_typed_is_lost(rig):
    rig.sim.script(calling("write_file", path="a.txt", content="x"))
    with Pty(rig) as chat:
        chat.type("Typed at onc")  # Python has not even started.
        chat.say("e.")
        chat.expect("Choose, then Enter", CTRL_C)
        chat.expect("did not finish")
        chat.paste(f"A pasted line\r\nand {KEY}.")
        chat.expect("> A pasted line and", CTRL_C)
        chat.expect("Cleared.", CTRL_C)
        chat.expect("Ctrl+C again", CTRL_C)
        assert chat.wait() == 0 and "is saved" in chat.text
    assert (len(rig.steps), rig.sent("Typed at once.")) == (1, 1)
    with Pty(rig) as chat:
        chat.expect("/help lists", UP)
        chat.expect("> A pasted line and [API key removed].")


@needs_pty
def test_a_closed_terminal_ends_the_command_and_keeps_the_draft(rig):
    rig.sim.script(Reply(calls=[command("echo $$ > pid; echo be''gan; sleep 60")]))
    with Pty(rig) as chat:
        chat.say("/approvals auto")
        chat.say("Go.")
        chat.expect("began", "Half a thought")
        chat.expect("> Half a thought")
        chat.hang_up()
        assert chat.wait() == 130
    assert not psutil.pid_exists(int((rig.workspace / "pid").read_text()))
    with Pty(rig) as chat:
        chat.expect("/help lists", UP)
        chat.expect("> Half a thought")


@needs_pty
def test_escape_codes_stay_text_with_no_colour_and_across_a_resize(rig):
    rig.environment["NO_COLOR"] = "1"
    codes = "\x1b]0;owned\x07 \x1b[2J \x9b2J &#27;[2J &#x202e; <http://a.b/%1b[2J>"
    long_line = "Every word of this sentence stays in sight when the window is narrow. " * 3
    rig.sim.script(
        Reply(codes, thinking=codes, calls=[command(r"printf '\033]0;owned\007\033[2Jout'")]),
        calling("write_file", path="a.txt", content=codes),
        Reply(long_line),
    )
    with Pty(rig) as chat:
        chat.say("/approvals auto")
        chat.expect("no sandbox", "Keep this")
        chat.expect("> Keep this")
        chat.resize(40, 30)
        chat.type(" draft." + ENTER)
        chat.expect(long_line)
        assert chat.leave() == 0
    assert rig.sent("Keep this draft.") == 1 and "\ufffd]0;owned" in chat.text
    assert not re.search("\x1b]|\x1b\\[2J|\x9b|\x07|\u202e", chat.raw.decode())
    styles = {n for each in re.findall(rb"\x1b\[([\d;]*)m", chat.raw) for n in each.split(b";")}
    assert all(int(each or 0) < 30 for each in styles)


@needs_pty
def test_a_reply_that_broke_off_is_shown_whole_on_its_retry(rig):
    text = " ".join(f"word{number}" for number in range(60))
    rig.sim.script(Reply(text, chunk_delay=0.01))
    rig.sim.fail(Fault.cut(6))
    with Pty(rig) as chat:
        chat.say("Go.")
        chat.expect("tokens in")
        assert re.search(f"Trying again in .* {text}", " ".join(chat.text.split()))
