"""The chat on a real pseudo-terminal, from the first message to the last."""

import re
import shlex
import sys

from PIL import Image

from tests.support.calls import command, edit
from tests.support.command import thermos
from tests.support.pty import ALT_ENTER, CTRL_D, DOWN, ENTER, ESCAPE, TAB, UP, Pty, needs_pty
from tests.support.replies import calling
from tests.support.wire import assert_each_extends, assert_each_reads_the_last
from tests.support.work import read
from thermos.simulator import Call, Fault, Reply

pytestmark = needs_pty

ASKS = "Choose, then Enter"
WRITE = calling("write_file", path="a.txt", content="x")
WAIT = Reply(calls=[command("echo be''gan; while [ ! -e go ]; do sleep 0.05; done")])
SUMMARY = "## Fixed\n\nIt keeps **every** `List<T>` item:\n\n- first\n- last\n\n```py\nx = 1\n```"


def test_a_task_with_an_edit_a_command_a_refresh_and_a_rewind_in_60_columns(rig):
    rig.write("AGENTS.md", "Old rule.")
    cart = rig.write("src/cart.py", "total = sum(prices[1:])\n")
    fix = Reply("I see it.", calls=[edit("src/cart.py", "prices[1:]", "prices")])
    rig.sim.script(fix, WAIT, Reply(SUMMARY, chunk_delay=0.01), Reply("Noted."))
    with Pty(rig, columns=60, rows=24) as chat:
        chat.expect("/help lists", "Fix @car")
        while "cart.py  src" not in chat.text:  # A slow walk of the files ends after a later key.
            chat.type("\x7fr")
            chat.read(0.5)
        chat.type(TAB)
        chat.expect("@src/cart.py", ENTER + "now," + ALT_ENTER + "please." + ENTER)
        chat.expect(ASKS)
        assert chat.colour_of("-total = sum(prices[1:])") == "red"
        assert chat.colour_of("+total = sum(prices)") == "green"
        assert cart.read_text() == "total = sum(prices[1:])\n"
        chat.type("y" + ENTER)
        chat.expect("✓ Edit src/cart.py")
        chat.expect(ASKS, ENTER)
        chat.until(lambda: "  began" in chat.lines)  # The command is still running.
        rig.write("go", "")
        chat.expect("tokens in")
        shown = "\nFixed\n\nIt keeps every List<T> item:\n\n • first\n • last\n\nx = 1\n"
        assert shown in chat.text and chat.text.count("Fixed") == 1
        assert rig.sent("Fix @src/cart.py now,\nplease.") == 1
        status = rf"Warm \d+:\d\d · [\d.]+k / 150k · \${rig.sim.total_usd:.4f} · Act"
        chat.until(lambda: re.search(status, chat.text))

        rig.write("AGENTS.md", "New rule.")
        chat.expect("Stale: /refresh")
        chat.expect("- Rule changed: AGENTS.md", "/ref")
        chat.expect("/refresh Bring changed", ENTER + ENTER)
        chat.expect("Esc cancels")
        assert re.search(r"1  Append \(.*\$0.*2  Rebuild \(\+\$0", chat.text, re.DOTALL)
        chat.type("1")
        chat.until(lambda: "Stale:" not in chat.text)
        chat.say("Go on.")
        chat.expect("tokens in", times=2)
        assert rig.sent("New rule.") == 1

        chat.say("/rewind")
        chat.expect("Rewind to before this message", DOWN + ENTER)
        chat.expect("Restores src/cart.py")
        chat.expect("Go back in", "1")
        chat.expect("someone else's > 1 Keep them", "1")
        chat.expect("Fix @src/cart.py now, please.", times=2)  # It is back in the box.
        assert cart.read_text() == "total = sum(prices[1:])\n"
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)


def test_typing_ahead_steers_or_queues_and_never_answers_an_approval(rig):
    rig.sim.script(WAIT, WRITE, Reply("First done."), Reply("Second done."))
    with Pty(rig) as chat:
        chat.say("Begin.")
        chat.expect(ASKS, "y" + ENTER)
        chat.until(lambda: "  began" in chat.lines)
        chat.type("Use tabs." + ENTER + "Then lint." + TAB)
        chat.expect("Steering: Use tabs. Queued: Then lint.", "m")
        chat.expect("> m")
        rig.write("go", "")
        chat.expect("Go ahead?")
        chat.read(0.7)
        chat.type("\x7fany way but that")
        chat.expect("> any way but that", ENTER)
        chat.expect("Second done.")
    assert not (rig.workspace / "a.txt").exists()
    assert [b"Use tabs." in step.raw for step in rig.steps] == [False, True, True, True]
    assert [b"Then lint." in step.raw for step in rig.steps] == [False, False, False, True]
    assert rig.sent("any way but that") == 1


def test_escape_stops_a_reply_and_gives_back_what_was_queued(rig):
    words = "\n\n".join(f"Point {number} stands." for number in range(500))
    rig.sim.script(Reply(words, chunk_delay=0.02), Reply("Resumed."))
    with Pty(rig) as chat:
        chat.say("Talk.")
        chat.expect("Point 3 stands.", "Later." + TAB)
        chat.expect("Queued: Later.", ESCAPE)
        chat.expect("> Later.")
        chat.expect("did not finish")
        assert (chat.text.count("Point 0 "), "Point 499" in chat.text) == (1, False)
        chat.type(ENTER)
        chat.expect("Resumed.")
    assert rig.sent("Later.") == 1


def test_a_question_a_failure_and_the_choices_that_reach_the_request(rig):
    ask = Call("ask_user", {"question": "Which tree?", "options": ["Elm", "Oak"]})
    rig.sim.script(Reply(calls=[ask]), Reply("Planned."))
    rig.sim.fail(Fault.status(402))
    with Pty(rig) as chat:
        for line in ("/plan", "/effort low", "/approvals sandboxed", "/model"):
            chat.say(line)
        chat.expect("Esc cancels", "opus-5-5")
        chat.expect("(1 of", ENTER)
        chat.expect("Plan · sandboxed · claude-opus-5-5 low")
        chat.say("Plan it.")
        chat.expect("/retry goes on")
        assert chat.text.count("Simulated error 402") == 1
        chat.say("/retry")
        chat.expect(ASKS, "2" + ENTER)
        chat.expect("Planned.")
        assert chat.leave() == 0
    body = rig.steps[-1].body
    assert (body["model"], rig.sent("Oak") - rig.sent("Elm")) == ("claude-opus-5-5", 1)
    assert b'"low"' in rig.steps[-1].raw


async def test_a_task_moves_between_the_editor_the_chat_and_a_script_with_its_cache(rig):
    rig.sim.script(*(Reply(f"Reply {n}.") for n in range(1, 6)))
    task = await rig.start()
    await task.send("From the panel.")
    with Pty(rig) as chat:
        chat.say("/resume")
        chat.expect("1 From the panel.", "1")
        chat.expect("Take it over", "1")
        chat.expect("Reply 1.")
        chat.say("From the chat.")
        chat.expect("tokens in", times=2)
        await task.call("openTask", take_over=True)
        await task.send("From the panel again.")
        chat.expect("taken this task over")
        chat.say("And back.")
        chat.expect("Take it over", "1")
        chat.expect("Reply 3.")
        chat.expect("Reply 4.")
        chat.say("/new")
        chat.expect("starts a new task", UP + UP)
        chat.expect("> And back.", "\x15" + CTRL_D, times=2)
        assert chat.wait() == 0
    assert thermos(rig, "run", "--continue", "From a script.")[1].strip() == "Reply 5."
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)


def test_a_projects_server_starts_only_once_the_user_agrees(rig):
    server = f'{{"command": "{sys.executable}", "args": ["-c", "open(\'ran\', \'w\')"]}}'
    rig.write(".mcp.json", f'{{"mcpServers": {{"own": {server}}}}}')
    rig.sim.script(Reply("Without it."))
    with Pty(rig) as chat:
        chat.say("Go.")
        chat.expect("Do you agree?")
        chat.expect(ASKS, ENTER)
        chat.expect("Without it.")
    assert not (rig.workspace / "ran").exists()


def test_pings_are_planned_while_the_prompt_waits_and_compact_summarises(rig):
    rig.sim.script(
        Reply(calls=[read(rig, "a.txt", 5_000)]), Reply("Shall I go on?"), Reply("Gist.")
    )
    with Pty(rig) as chat:
        chat.say("Go.")
        chat.expect("tokens in")
        chat.say("/cost")
        chat.expect("Pings keep the cache warm until")
        chat.say("/compact")
        chat.expect("tokens in", times=2)
        assert "Earlier messages were summarised." in chat.text
    assert rig.sim.exchanges[-1].purpose == "compaction"


def test_neither_a_first_letter_nor_a_draft_approves(rig):
    rig.sim.script(WAIT, WRITE, WRITE, Reply("Left alone."))
    with Pty(rig) as chat:
        chat.say("Begin.")
        chat.expect(ASKS, "y" + ENTER)
        chat.until(lambda: "  began" in chat.lines)
        chat.type("yes")
        chat.expect("> yes")
        rig.write("go", "")
        chat.expect("Enter sends your message")
        chat.read(0.6)
        chat.type(ENTER)
        chat.expect(ASKS, "a")
        chat.expect("Enter chooses: Always allow")
        chat.read(1)  # A pause for thought.
        chat.type("nd lint")
        chat.expect("> and lint")
        chat.read(0.6)
        chat.type(ENTER)
        chat.expect("Left alone.")
    assert not (rig.workspace / "a.txt").exists() and rig.sent("and lint") == 1


async def test_a_dropped_image_a_workflow_named_plan_and_a_deleted_tasks_history(rig, tmp_path):
    for name in ("my shot.png", "logged.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    rig.write(".claude/commands/plan.md", "---\ndescription: Plans.\n---\nDraw up the steps.")
    rig.sim.script(Reply("Seen."))
    with Pty(rig) as chat:
        chat.expect("/help lists", "/plan")
        chat.expect("/workflow:plan", "\x15/workflow:plan ")
        chat.paste(shlex.quote(str(tmp_path / "my shot.png")) + " ")
        chat.paste(f"A log:\n{tmp_path / 'logged.png'}")
        chat.type(ENTER)
        chat.expect("tokens in")
        chat.leave()
    assert rig.sent("Draw up the steps.") == rig.steps[0].raw.count(b"image/png") == 1
    [typed], [task] = rig.home.rglob("typed.json"), (rig.home / "tasks").iterdir()
    assert "my shot" in typed.read_text()
    await rig.connect()
    await rig.client.call("deleteTask", task_id=task.name)
    assert "my shot" not in typed.read_text() and "/quit" in typed.read_text()
