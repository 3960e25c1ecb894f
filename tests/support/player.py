"""Takes a task through everything that it can do, and checks it after a fault."""

import asyncio
import json
import os
import re
import subprocess
from collections import Counter
from contextlib import asynccontextmanager, suppress
from itertools import pairwise

from tests.support.calls import command
from tests.support.client import RequestError, until
from tests.support.forks import has_ended, kill
from tests.support.frames import SidecarGoneError
from tests.support.hooks import NEW_CONTEXT, entry, set_hooks
from tests.support.sandbox import WHY_NOT
from tests.support.wire import split
from tests.support.work import CLEARED, SUMMARY, filler
from thermos.conversation.clearing import KEPT_STEPS
from thermos.simulator import Call, Reply

PHASES = ("stream", "tool", "build", "compact", "refresh", "rewind", "queue", "subagent", "start")
PHASES += ("clear", "hooks", "prune", *["sandbox"] * (not WHY_NOT), "acp", "chat")
SETTINGS = {"compaction.summariseEarly": False}
LARGE_FILES = [f"large-{number}.log" for number in range(4)]
NO_CHECKPOINT = "Some steps ran with no checkpoint, so what they changed is not restored."
JOB = re.compile(r"job-([a-z]+)-(\d+)\.")


def respond(prompt):
    """A model that would repeat a call if the conversation did not show that it had made it."""
    if prompt.purpose == "compaction":
        return Reply(SUMMARY, chunk_delay=0.002)
    # After a restart, a hook's context may be all that is new.
    kind, number = [("plain", ""), *JOB.findall(prompt.last_user_text)][-1]
    calls = []
    if prompt.purpose == "subagent":
        calls = [Call("read_file", {"path": "AGENTS.md"})]
    elif kind == "tool":
        calls = [
            Call("run_command", {"command": f"echo {number} >> runs.txt; sleep 0.03"}),
            Call("write_file", {"path": f"made-{number}.txt", "content": "Größe\n"}),
        ]
    elif kind == "guarded":
        calls = [command(f"echo {number} >> runs.txt"), command("touch forbidden.txt")]
    elif kind == "boxed":
        calls = [command(f"bash boxed.sh {number}")]
    elif kind == "other":
        calls = [Call("write_file", {"path": f"other-{number}.txt", "content": number})]
    elif kind in ("large", "small") and prompt.steps <= KEPT_STEPS:
        names = ["AGENTS.md"] if prompt.steps or kind == "small" else LARGE_FILES
        return Reply("", "Hmm.", [Call("read_file", {"path": name}) for name in names])
    elif kind == "subagent":
        job = f"job-read-{number}."
        calls = [Call("run_subagent", {"prompt": job, "fork": fork}) for fork in (True, False)]
    if calls and not prompt.steps:
        return Reply("On it.", "Hmm.", calls)
    return Reply("Done 🙂 " * 6, "Hmm.", chunk_delay=0.003 if kind == "stream" else 0)


class Player:
    """Each phase is a method. It keeps what the sidecar has acknowledged."""

    def __init__(self, rig, task, forks):
        self.rig, self.task, self.forks = rig, task, forks
        self.door = None
        self.jobs = 0
        self.accepted, self.rewound = set(), set()
        self.rule = self.accepted_rule = None

    @classmethod
    async def on(cls, rig, forks):
        rig.sim.respond = respond
        rig.write("AGENTS.md", "Be brief.")
        rig.set_settings(SETTINGS)
        self = cls(rig, await rig.start(), forks)
        await self.go_on()
        return self

    @property
    def steps(self):
        return [each for each in self.rig.steps if b"job-other" not in each.raw]

    def job(self, kind):
        self.jobs += 1
        return f"job-{kind}-{self.jobs}."

    def say(self, kind, **params):
        return self.task.send(self.job(kind), **params)

    async def kill(self):
        await self.rig.client.kill()
        if self.door:
            await kill(self.door)

    async def stream(self):
        await self.say("stream")

    async def tool(self):
        await self.say("tool")

    async def subagent(self):
        await self.say("subagent")

    async def start(self):
        await self.rig.start()

    async def build(self):
        await self.refresh("rebuild")

    async def refresh(self, method="append"):
        self.rule = f"Rule number {self.jobs}."
        self.rig.write("AGENTS.md", self.rule)
        await self.task.call("refreshPrompt", method=method)
        self.accepted_rule = self.rule
        await self.say("plain")

    async def compact(self):
        await self.task.call("compact")
        await self.say("plain")

    async def rewind(self):
        last = (await self.task.chat("user"))[-1]
        self.rewound.add(last["text"])
        await self.task.call(
            "rewind", item_id=last["id"], chat=True, files=True, conflicts="overwrite"
        )

    async def queue(self):
        sends = (self.say("stream"), self.say("plain"), self.say("plain", steer=True))
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def clear(self):
        for name in LARGE_FILES:
            self.rig.write(name, filler(6_000, f"bulk {self.jobs} {name}"))
        await self.say("large")

    async def hooks(self):
        set_hooks(
            self.rig,
            SETTINGS,
            SessionStart=entry(NEW_CONTEXT),
            UserPromptSubmit=entry(NEW_CONTEXT),
            PreToolUse=entry("! grep -q forbidden || exit 2", "Bash"),
            PostToolUse=entry(
                f"grep -o 'echo [0-9]*' | tr ' ' - >> runs.txt; {NEW_CONTEXT}", "Bash"
            ),
            Stop=entry("sleep 0.02"),
        )
        await self.say("guarded")

    async def sandbox(self):
        self.rig.write("boxed.sh", f"echo $1 >> runs.txt; touch {self.rig.home}/forbidden.txt")
        await self.task.call("setApprovals", approvals="sandboxed")
        await self.say("boxed")

    async def prune(self):
        other = await self.rig.start()
        await other.send(self.job("other"))
        await other.call("deleteTask")

    async def acp(self):
        async with self._through("acp") as (reader, writer):
            session = {"sessionId": self.task.id}
            for method, params in {
                "initialize": {"protocolVersion": 1},
                "session/load": session | {"cwd": str(self.rig.workspace), "mcpServers": []},
                "session/prompt": session
                | {"prompt": [{"type": "text", "text": self.job("tool")}]},
                "session/close": session,
            }.items():
                request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                writer.write(json.dumps(request).encode() + b"\n")
                while "id" not in (answer := json.loads(await reader.readuntil())):
                    pass
                if "error" in answer:
                    raise RequestError(answer["error"]["message"])

    async def chat(self):
        ours, theirs = os.openpty()
        shown, loop = bytearray(), asyncio.get_running_loop()
        loop.add_reader(ours, lambda: shown.extend(os.read(ours, 1 << 16)))

        async def answer(text, keys):
            await until(lambda: text.encode() in shown or has_ended(self.door))
            if has_ended(self.door):
                raise SidecarGoneError
            shown.clear()
            os.write(ours, f"{keys}\r".encode())

        self.rig.environment |= {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        try:
            async with self._through(terminal=os.ttyname(theirs)):
                await answer("\x1b[?2004h", "/resume job-plain-1.")
                await answer("Resume a task", "")
                await answer(f"Task {self.task.id}", job := self.job("tool"))
                await until(lambda: self._has_answered(job) or has_ended(self.door))
                await answer("", "/quit")
                await answer("is saved", "")
        except SidecarGoneError:
            if b"is saved" not in shown:
                raise
        finally:
            loop.remove_reader(ours)
            os.close(ours)
            os.close(theirs)
        await self.task.call("openTask")

    def _has_answered(self, job):
        return sum(job.encode() in each.raw for each in self.rig.steps[-2:]) == 2

    @asynccontextmanager
    async def _through(self, *arguments, **options):
        """Lends the task to another front door."""
        await self.task.call("closeTask")
        self.door, reader, writer = await self.forks.fork(self.rig, *arguments, **options)
        try:
            yield reader, writer
        except (asyncio.IncompleteReadError, ConnectionError):
            raise SidecarGoneError from None
        finally:
            await kill(self.door)
            with suppress(ConnectionError):
                await reader.read()  # Its files, and so its lock, outlast its first thread.
            writer.close()
        await self.task.call("openTask")

    def note_accepted(self):
        """A message is accepted once it was shown in the chat or the queue, or was sent."""
        client = self.rig.client
        shown = [each["change"].get("item", {}) for each in client.deltas[self.task.id]]
        queued = [each for state in client.states[self.task.id] for each in state["queued"]]
        texts = [each["text"] for each in shown if each.get("kind") == "user"]
        sent = {match[0] for match in JOB.finditer(self.steps[-1].raw.decode())}
        self.accepted |= {*texts, *(each["text"] for each in queued)}
        self.accepted |= {each for each in sent if not each.startswith("job-read")}

    async def recover(self, phase, chance, restart=True):
        self.note_accepted()
        if restart:
            await self.kill()
            await self.rig.connect()
        state = await self.task.call("openTask")
        for path in self.rig.home.glob("tasks/*/task.json") if phase == "start" else ():
            await self.rig.client.call("openTask", task_id=path.parent.name)
        kept = Counter(each["text"] for each in [*await self.task.chat("user"), *state["queued"]])
        assert self.accepted - self.rewound <= kept.keys()
        assert max(kept.values()) == 1
        if phase == "prune":
            for folder in self.rig.home.glob("tasks/*/task.json"):
                if folder.parent.name != self.task.id:
                    await self.rig.client.call("deleteTask", task_id=folder.parent.name)
        if (
            phase not in ("build", "compact", "refresh", "rewind", "queue")
            and chance.random() < 0.5
        ):
            try:
                await self.task.call("resume")
            except RequestError as error:
                assert "Nothing is waiting" in str(error)

    async def go_on(self):
        # What a kill left in the queue is held until the user sends it again.
        for held in (await self.task.call("getTask"))["queued"]:
            await self.task.call("dequeue", item_id=held["id"])
            await self.task.send(held["text"])
        state = await self.say("plain")
        if self.rig.sent(".log ..."):  # So that no clearing falls into a later phase.
            state = await self.say("small")
        assert state.get("error") is None and not self.rig.sent(".log ...")
        await until(lambda: self.task.pushed["status"] == "idle" and not self.task.pushed["queued"])

    async def check(self, phase, first):
        """`first` is the number of steps before the phase."""
        self.rig.set_settings(SETTINGS)
        await self.task.call("setApprovals", approvals="auto")
        if phase == "prune":
            await self._check_snapshots()
        rig, runs = self.rig, self.rig.workspace / "runs.txt"
        assert [each.error for each in rig.sim.exchanges if each.error] == []
        ran = runs.read_text().split() if runs.exists() else []
        assert len(ran) == len(set(ran))
        assert not any((each / "forbidden.txt").exists() for each in (rig.workspace, rig.home))
        if phase in ("build", "refresh") and self.accepted_rule == self.rule:
            assert rig.sent(self.rule) == 1
        steps = self.steps[first - 1 :]
        breaks = [later for earlier, later in pairwise(steps) if not self.extends(earlier, later)]
        assert len(breaks) <= (phase in ("build", "compact", "rewind", "clear"))
        for each in breaks:
            if phase == "rewind":
                assert self.extends(self.steps[first - 3], each)
            else:
                sign = {"build": self.rule, "compact": "Carry on.", "clear": CLEARED}[phase]
                assert sign in each.raw.decode()

    async def _check_snapshots(self):
        """Each turn can still be taken back, and no object that a snapshot needs is gone."""
        first = (await self.task.chat("user"))[0]
        preview = await self.task.call("previewRewind", item_id=first["id"])
        assert preview["files"] and preview.get("problem", NO_CHECKPOINT) == NO_CHECKPOINT
        (store,) = self.rig.home.glob("workspaces/*/checkpoints/git")
        subprocess.run(["git", "--git-dir", store, "fsck", "--no-dangling"], check=True)

    def extends(self, earlier, later):
        (old_head, old), (new_head, new) = split(earlier), split(later)
        # An appended change is last in its request, and takes its place only with a reply.
        if self.rule and self.rule in old[-1] and not JOB.search(old[-1]):
            old.pop()
        return old_head == new_head and new[: len(old)] == old
