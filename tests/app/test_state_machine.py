"""Invariant 1 under any order of events, on captured HTTP bodies, for each API format."""

import asyncio
import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from acp.schema import TextContentBlock
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.acp import Editor
from tests.support.calls import command
from tests.support.client import until
from tests.support.effort import LONG
from tests.support.hooks import NEW_CONTEXT, entry
from tests.support.pty import ENTER, Pty
from tests.support.replies import as_text, png
from tests.support.rig import APIS, Rig
from tests.support.sandbox import WHY_NOT
from tests.support.wine import IS_WINE
from tests.support.wire import extends
from tests.support.work import CLEARED, read
from thermos.acp.agent import ThermosAgent
from thermos.conversation.clearing import KEPT_STEPS
from thermos.simulator import Call, Fault, Reply

EXAMPLES = int(os.environ.get("THERMOS_TEST_EXAMPLES", "5"))
IN_TERMINAL = LONG and sys.platform != "win32"

texts = st.text(min_size=1, max_size=30).filter(str.strip)
thinking = st.sampled_from([None, "", "Let me think."])
calls = st.sampled_from(
    [
        Call("read_file", {"path": "a.txt"}),
        Call("read_file", {"path": "missing.txt"}),
        Call("list_files"),
        Call("search_history", {"query": "a"}),
        Call("update_checklist", {"items": "- [ ] one"}),
        Call("run_subagent", {"prompt": "Look."}),
        Call("run_subagent", {"prompt": "Look.", "fork": True}),
        Call("web_search", {"query": "a"}),
        Call("browser", {"action": "close"}),
        Call("use_tool", {"tool": "list_files"}),
        Call("no_such_tool", {"ü": 1.0}),
        Call("read_file", '{"path": '),
    ]
)
COMMAND = Call("run_command", {"command": "echo ran >> runs.txt"})
ASKING_CALLS = [
    Call("remember", {"fact": "Use it with care."}),
    Call("ask_user", {"question": "Which?"}),
    Call("web_fetch", {"url": "ftp://localhost/"}),
    Call("generate_image", {"prompt": "A flask.", "path": "flask.png"}),
]
CAPABILITY_SETTINGS = [
    *((f"{name}.enabled", False) for name in ("subagents", "focusChain", "memory", "diagnostics")),
    ("web.enabled", False),
    ("web.searchRoute", "hosted"),
    ("web.fetchRoute", "off"),
    ("browser.enabled", True),
    ("browser.width", 640),
    ("images.profile", "main"),
    ("tools.parallel", False),
]
HOOKS = {
    "SessionStart": [entry(NEW_CONTEXT)],
    "UserPromptSubmit": [entry(NEW_CONTEXT)],
    "PreToolUse": [entry(NEW_CONTEXT, "Bash"), entry("! grep -q forbidden || exit 2", "Bash")],
    "PostToolUse": [entry(NEW_CONTEXT, "Bash")],
    "Stop": [entry("""grep -q 'stop_hook_active": *true' || { echo Go on, $$. >&2; exit 2; }""")],
}
endings = st.sampled_from(["cancel", "kill", "close"])


class Conversation(RuleBasedStateMachine):
    api = native_tools = None

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.runner = asyncio.Runner()
        self.run = self.runner.run
        self.rig = Rig(Path(self.folder.name), self.api)
        self.rig.write("a.txt", "some text\n")
        self.rig.set_profiles(main=self.rig.profile(self.api, nativeTools=self.native_tools))
        self.settings = {"web.searchRoute": "hosted", "compaction.summariseEarly": False}
        self.rig.set_settings(self.settings)
        self.task = self.run(self.rig.start("ask"))
        self.said = []
        self.allowed_runs = 0
        self.checked = self.clearings = 0

    def teardown(self):
        try:
            self.send("The end.", None)
            self.every_request_extends_the_last()
            assert all(self.rig.sent(text) for text in self.said)
        finally:
            self.run(self.rig.close())
            self.runner.close()
            self.folder.cleanup()

    def script(self, *replies):
        """The replies are for the next turn alone, however early it ends."""
        script = [reply if self.native_tools else as_text(reply) for reply in replies]
        self.rig.sim.respond = lambda prompt: (
            script.pop(0) if script and prompt.purpose == "turn" else Reply("OK")
        )

    def say(self, text):
        self.said.append(f"{len(self.said)}:{text.strip()}")
        return self.said[-1]

    def begin(self, text, *replies):
        self.script(*replies)
        return self.task.begin(self.say(text))

    def turn(self, text, *replies):
        async def play():
            return await self.rig.finish(self.begin(text, *replies))

        return self.run(play())

    async def end(self, turn, how):
        if how == "cancel":
            await self.task.call("cancel")
        else:
            await self.rig.restart(self.task, kill=how == "kill")
        await turn
        self.rig.sim.release()

    @rule(text=texts, thought=thinking)
    def send(self, text, thought):
        assert self.turn(text, Reply(text, thought))["status"] == "idle"

    @rule(
        some=st.lists(calls, min_size=1, max_size=3),
        times=st.sampled_from([1, 12]),
        thought=thinking,
    )
    def parallel_tools(self, some, times, thought):
        wide = [*some, Call("list_files")] * times
        assert self.turn("Look.", Reply("", thought, wide))["status"] == "idle"

    @rule(decision=st.sampled_from(["allow", "deny"]), thought=thinking)
    def approve_or_deny(self, decision, thought):
        async def play():
            turn = self.begin("Run it.", Reply("", thought, [COMMAND]))
            await self.task.answer(decision)
            await turn

        self.run(play())
        self.allowed_runs += decision == "allow"

    @rule(how=endings, thought=thinking)
    def interrupt_an_approval(self, how, thought):
        async def play():
            turn = self.begin("Run it.", Reply("", thought, [Call("list_files"), COMMAND, COMMAND]))
            await self.task.pending()
            await self.end(turn, how)

        self.run(play())

    @rule(how=endings, events=st.integers(0, 12), thought=thinking)
    def interrupt_a_stream(self, how, events, thought):
        async def play():
            before = len(self.rig.steps)
            self.rig.sim.fail(Fault.stall(after_events=events))
            turn = self.begin("Talk.", Reply("word " * 300, thought))
            await until(lambda: len(self.rig.steps) > before)
            await asyncio.sleep(0.01)
            await self.end(turn, how)

        self.run(play())

    @rule(
        fault=st.sampled_from(
            [
                Fault.status(429, retry_after=400),
                Fault.status(529),
                Fault.status(401),
                Fault.cut(2),
                Fault.reset(3),
                Fault.error_event(2),
            ]
        )
    )
    def fail_and_retry(self, fault):
        self.rig.sim.fail(fault)
        self.turn("Try.", Reply("word " * 100, "Hmm."))

    @rule(kill=st.booleans())
    def restart(self, kill):
        self.run(self.rig.restart(self.task, kill=kill))

    @rule(seconds=st.sampled_from([-3600, 61, 400, 86_400]))
    def jump_the_clock(self, seconds):
        async def jump():
            self.rig.clock.advance(seconds)
            await self.rig.pass_time(0)

        self.run(jump())

    @rule(name=st.sampled_from(["a.txt", "AGENTS.md", ".agents/rules/new.md"]), text=texts)
    def edit_a_file(self, name, text):
        self.rig.write(name, text)

    @rule(flip=st.sampled_from(CAPABILITY_SETTINGS))
    def flip_a_capability(self, flip):
        key, value = flip
        if self.settings.pop(key, None) is None:
            self.settings[key] = value
        self.rig.set_settings(self.settings)

    @rule()
    def append_the_changes(self):
        # Its place is fixed by a reply. Before that, Stop may move it, as other tests show.
        self.run(self.task.call("refreshPrompt", method="append"))
        self.send("Noted?", None)

    @rule(mode=st.sampled_from(["plan", "act"]), text=texts)
    def switch_mode_and_edit_the_checklist(self, mode, text):
        self.run(self.task.call("setMode", mode=mode))
        self.run(self.task.call("setChecklist", items=[{"text": text, "done": False}]))
        self.send("And now?", None)
        self.run(self.task.call("setMode", mode="act"))

    @rule(decision=st.sampled_from(["allow", "deny"]), call=st.sampled_from(ASKING_CALLS))
    def use_a_capability_that_asks(self, decision, call):
        async def play():
            turn = self.begin("Use it.", Reply(calls=[call]))
            if await self.task.pending_or(turn):
                await self.task.answer(decision, feedback="This one.")
            await turn

        self.run(play())

    @rule(thought=thinking)
    def steer_with_an_image(self, thought):
        async def play():
            turn = self.begin("Run it.", Reply("", thought, [COMMAND]))
            await self.task.pending()
            steered = asyncio.ensure_future(self.task.send("Wait.", steer=True, images=[png()]))
            await asyncio.gather(turn, steered)

        self.run(play())

    @precondition(lambda self: self.api != "openai-chat")
    @rule(thought=thinking)
    def search_on_the_provider(self, thought):
        self.turn("Search.", Reply("", thought, searches=["a"], stop=self.pause))

    @rule(thought=thinking)
    def let_old_results_be_cleared(self, thought):
        old = Reply("", thought, [read(self.rig, f"old-{len(self.said)}.txt", 8_000)])
        self.turn("Read.", old, *[Reply("", thought, [Call("list_files")])] * KEPT_STEPS)
        self.jump_the_clock(86_400)
        self.send("And now?", thought)
        assert self.rig.sent(CLEARED)

    @precondition(lambda _: not IS_WINE)
    @rule(how=endings, keep=st.booleans())
    def use_hooks(self, how, keep):
        async def interrupt():
            turn = self.begin("Run it.", Reply(calls=[COMMAND]))
            await until(begun.exists)
            await self.end(turn, how)

        (begun := self.rig.workspace / "begun").unlink(missing_ok=True)
        slow = {"PreToolUse": [entry("touch begun; sleep 60", "Bash")]}
        self.rig.set_settings(self.settings | {"hooks": HOOKS | slow})
        self.run(interrupt())
        self.settings["hooks"] = HOOKS
        self.rig.set_settings(self.settings)
        self.unasked("auto", COMMAND, command("echo ran forbidden >> runs.txt"))
        assert self.rig.sent("Hook ") and self.rig.sent("Go on, ")
        if not keep:
            self.flip_a_capability(("hooks", HOOKS))

    def unasked(self, approvals, *some):
        self.run(self.task.call("setApprovals", approvals=approvals))
        self.turn("Run them.", Reply(calls=some))
        self.run(self.task.call("setApprovals", approvals="ask"))
        self.allowed_runs += COMMAND in some

    @precondition(lambda _: not WHY_NOT)
    @rule()
    def use_the_sandbox(self):
        self.rig.write("out.sh", f"touch {self.rig.home}/escaped")
        self.unasked("sandboxed", COMMAND, command("bash out.sh"))
        assert not (self.rig.home / "escaped").exists()

    @rule()
    def delete_another_task_and_take_back_an_edit(self):
        def write(name):
            return Call("write_file", {"path": f"{name}-{len(self.said)}.txt", "content": name})

        async def prune():
            other = await self.rig.start()
            self.script(Reply(calls=[write("theirs")]))
            await other.send("Another task.")
            await other.call("deleteTask")

        self.unasked("auto", write("mine"))
        self.run(prune())
        last = self.run(self.task.chat("user"))[-1]
        assert [*self.rig.workspace.glob("mine-*")]
        self.run(self.task.call("rewind", item_id=last["id"], chat=False, files=True))
        assert not [*self.rig.workspace.glob("mine-*")]

    @rule(decision=st.sampled_from(["allow", "deny", None]), thought=thinking)
    def go_on_in_another_editor(self, decision, thought):
        async def play():
            agent, editor = ThermosAgent(self.rig.environment, self.rig.clock), Editor(self.rig)
            agent.on_connect(editor)
            editor.decisions = [decision]
            await agent.load_session(self.task.id, cwd=str(self.rig.workspace))
            await agent.prompt(self.task.id, [TextContentBlock(text=self.say("Run it."))])
            await agent.aclose()

        self.script(Reply("", thought, [COMMAND]))
        self.run(self.task.call("closeTask"))
        self.run(play())
        self.run(self.task.call("openTask"))
        self.allowed_runs += decision == "allow"

    @precondition(lambda self: IN_TERMINAL and self.said)
    @rule(thought=thinking)
    def go_on_in_the_terminal(self, thought):
        """Each takes seconds, since it is a process of its own."""
        self.script(Reply("", thought, [COMMAND]), Reply(done := f"Done {len(self.said)}."))
        self.run(self.task.call("closeTask"))
        with Pty(self.rig) as screen:
            screen.say("/resume")
            screen.expect("Resume a task", ENTER)
            screen.expect(f"Task {self.task.id}")
            screen.say(self.say("Run it."))
            screen.expect("Press a key", "y")
            screen.expect(done)
            screen.leave()
        self.run(self.task.call("openTask"))
        self.allowed_runs += 1

    @property
    def pause(self):
        return "pause_turn" if self.api == "anthropic-messages" else None

    @invariant()
    def every_request_extends_the_last(self):
        """Apart from one for each clearing that the chat tells of."""
        steps = [each for each in self.rig.steps if b"Another task." not in each.raw]
        for earlier, later in pairwise(steps[max(self.checked - 1, 0) :]):
            if not extends(earlier, later):
                self.clearings += 1
                assert later.raw.count(CLEARED.encode()) > earlier.raw.count(CLEARED.encode())
                notices = str(self.run(self.task.chat("notice")))
                assert self.clearings <= notices.count("results were cleared")
        self.checked = len(steps)

    @invariant()
    def no_request_is_invalid(self):
        assert [e.error for e in self.rig.sim.exchanges if e.status == 400] == []

    @invariant()
    def each_approved_command_ran_once(self):
        runs = self.rig.workspace / "runs.txt"
        assert (runs.read_text().count("ran") if runs.exists() else 0) == self.allowed_runs


@pytest.mark.timeout(60 + 15 * EXAMPLES)
@pytest.mark.parametrize(
    ("api", "native_tools"), [*((api, True) for api in APIS), ("openai-chat", False)]
)
def test_every_request_extends_the_last_accepted_one(api, native_tools):
    run_state_machine_as_test(
        type("Conversation", (Conversation,), {"api": api, "native_tools": native_tools}),
        settings=settings(
            max_examples=EXAMPLES,
            stateful_step_count=20,
            phases=[
                Phase.generate
            ],  # Shrinking would outlast the time limit, and hide the failure.
            deadline=None,
            derandomize=True,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_the_longer_steps_in_one_order():
    """A few random examples may miss any of them."""
    state = type("Conversation", (Conversation,), {"api": APIS[0], "native_tools": True})()
    steps = [
        *[lambda: state.use_hooks("kill", keep=True)] * (not IS_WINE),
        *[state.use_the_sandbox] * (not WHY_NOT),
        state.delete_another_task_and_take_back_an_edit,
        lambda: state.let_old_results_be_cleared("Hmm."),
        lambda: state.go_on_in_another_editor("allow", "Hmm."),
        *[lambda: state.go_on_in_the_terminal("Hmm.")] * IN_TERMINAL,
    ]
    try:
        for step in steps:
            step()
            state.every_request_extends_the_last()
            state.each_approved_command_ran_once()
        state.no_request_is_invalid()
    finally:
        state.teardown()
