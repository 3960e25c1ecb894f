"""One scripted task sends the same requests through every front door."""

import re
import shutil

from tests.support.acp import acp_editor
from tests.support.command import thermos
from tests.support.pty import Pty, needs_pty
from tests.support.replies import calling
from tests.support.wire import assert_each_extends
from thermos.simulator import Call, Reply

MESSAGES = ("Mend @app.py please.", "Now count its lines.")
EDIT = Call("edit_file", {"path": "app.py", "old_text": "1", "new_text": "2"})
SCRIPT = (
    calling("read_file", path="notes.txt"),
    Reply("Editing.", thinking="It is the number.", calls=[EDIT]),
    Reply("It is mended."),
    calling("run_command", command="wc -l app.py"),
    Reply("It has one line."),
)
# The simulator makes its ids and signatures from the request, so they follow its time.
TIME = re.compile(r'\d{4}-\d\d-\d\dT\d\d:\d\d|(toolu|msg)_\w+|"signature":"[^"]*"')


async def rpc(rig):
    task = await rig.start("ask")
    turn = task.begin(MESSAGES[0])
    await task.answer("allow")
    await turn
    await task.send(MESSAGES[1])
    await rig.client.close()


async def run(rig):
    assert thermos(rig, "run", "--yes", MESSAGES[0])[0] == 0
    assert thermos(rig, "run", "--continue", MESSAGES[1])[0] == 0


async def chat(rig):
    with Pty(rig) as screen:
        screen.say(MESSAGES[0])
        screen.expect("Choose, then Enter", "y\r")
        screen.expect("tokens in")
        screen.say(MESSAGES[1])
        screen.expect("tokens in", times=2)
        screen.leave()


async def acp(rig):
    async with acp_editor(rig) as editor:
        await editor.new()
        editor.decisions = ["allow"]
        for text in MESSAGES:
            await editor.prompt(text)


@needs_pty
async def test_each_front_door_sends_the_same_requests(make_rig):
    sent, folder = {}, None
    for door in (rpc, run, chat, acp):
        # A new provider and home each time, but one folder, since requests name it.
        rig = make_rig(stdio=True)
        folder = rig.workspace = folder or rig.workspace
        shutil.rmtree(folder)
        for name, text in {"AGENTS.md": "Be brief.", "app.py": "x = 1\n", "notes.txt": "2"}.items():
            rig.write(name, text)
        rig.sim.script(*SCRIPT)
        await door(rig)
        assert (folder / "app.py").read_text() == "x = 2\n" and len(rig.steps) == len(SCRIPT)
        assert_each_extends(rig.steps)
        sent[door.__name__] = [TIME.sub("TIME", each.raw.decode()) for each in rig.steps]
    for name, requests in sent.items():
        assert requests == sent["rpc"], name
