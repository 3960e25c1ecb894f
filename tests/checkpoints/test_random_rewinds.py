"""Over random edits, commands and other writers, a rewind loses nothing and tells the truth."""

import os
import random
import re
import stat
import sys

import pytest

from tests.support.client import until
from tests.support.effort import effort
from tests.support.replies import calling
from thermos.simulator import Call, Reply

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")

FOLDERS = ("", "", "src/", "src/deep/", "lib/", "out/", "node_modules/pad/")
NAMES = ("a.txt", "b.txt", "c.py", "db.sqlite3", ".env", "id.pem")
SMALL, NAMED = 1_000, 4_000
"""The size limits, scaled down."""


class World:
    def __init__(self, rig, dice):
        self.rig, self.dice, self.root = rig, dice, rig.workspace
        self.theirs = set()
        """Every content that someone other than the agent wrote."""
        self.count = 0
        rig.write(".gitignore", "*.sqlite3\nout/\n")
        for _ in range(14):
            self.write_theirs()

    def state(self):
        paths = (path for path in self.root.rglob("*") if path.is_file())
        return {
            path.relative_to(self.root).as_posix(): (
                path.read_bytes(),
                stat.S_IMODE(path.stat().st_mode),
            )
            for path in paths
        }

    def text(self, who):
        self.count += 1
        size = self.dice.choice([0] * 6 + [SMALL, NAMED]) + self.dice.randrange(40)
        return f"{who}-{self.count}-{'x' * size}"

    def name(self):
        return self.dice.choice(FOLDERS) + self.dice.choice(NAMES)

    def existing(self):
        return self.dice.choice(sorted(self.state().keys() - {".gitignore"}) or ["a.txt"])

    def write_theirs(self, name=None):
        text = self.text("theirs")
        self.rig.write(name := name or self.name(), text).chmod(
            self.dice.choice([0o644, 0o600, 0o755])
        )
        print("Someone else writes", name, text[:12], len(text))
        self.theirs.add(text.encode())

    def command(self):
        old, new, number = self.existing(), self.name(), self.count
        folder, text = os.path.dirname(old) or "lib", self.text("own")  # noqa: PTH120
        made = f"mkdir -p ./{os.path.dirname(new)}"  # noqa: PTH120
        return self.dice.choice(
            [
                f"{made}; mv {old} {new}",
                f"mv {old} moved{number}",
                f"mv {folder} folder{number}",
                f"cp {old} copy{number}; rm {old}",
                f"cp {old} copy{number}",
                f"gzip -f {old}",
                f"rm {old}",
                f"rm -r {folder}",
                f"echo {text} > {old}",
                f"echo {text} >> {old}",
                f"{made}; echo {text} > {new}",
                f"seq {self.dice.choice([400, 2000])} > {old}",
                f"chmod {self.dice.choice([600, 640, 755])} {old}",
            ]
        )

    def edits(self):
        """One reply's calls, which may have a command among them."""
        calls = []
        for _ in range(self.dice.randint(1, 3)):
            path = self.dice.choice([f"new{self.count}/{self.name()}", self.existing()])
            calls += [Call("write_file", {"path": path, "content": self.text("own")})]
        if self.dice.random() < 0.3:
            command = Call(
                "run_command", {"command": f"echo {self.text('own')} > made{self.count}"}
            )
            calls.insert(self.dice.randint(0, len(calls)), command)
        return calls

    async def turn(self, task, editing):
        kind, script, go = self.dice.random(), self.root.with_name("run.sh"), None
        if self.dice.random() < editing:
            calls = self.edits()
            paths = filter(None, (each.arguments.get("path") for each in calls))
            self.rig.sim.script(Reply(calls=[Call("read_file", {"path": x}) for x in paths]))
            call = Reply(calls=calls)
        elif kind < 0.65:
            call = calling("run_command", command=self.command())
        elif kind < 0.8:  # Its words show nothing.
            script.write_text(self.command())
            call = calling("run_command", command="sh ../run.sh")
        else:
            go = self.root.with_name(f"go{self.count}")
            wait = f"touch {go}.began; until [ -e {go} ]; do sleep 0.01; done"
            call = calling("run_command", command=f"{self.command()}; {wait}")
        print(call.calls, script.read_text() if script.exists() else "")
        self.rig.sim.script(call)
        turn = task.begin()
        if go:
            await until(go.with_suffix(".began").exists)
            self.write_theirs(self.dice.choice([self.name, self.existing])())
            go.touch()
        await turn


def is_named(path, words):
    names = re.split(r"[:,] |\.(?: |$)", words)
    return any(name == path or (name.endswith("/") and path.startswith(name)) for name in names)


def contents(state):
    return {data for data, _ in state.values()}


def differing(one, other):
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


@pytest.mark.parametrize("seed", range(effort(18, 600)))
async def test_a_rewind_loses_nothing_and_its_words_are_true(rig, monkeypatch, seed):
    monkeypatch.setattr("thermos.checkpoints.capture.MOST_FILE_BYTES", SMALL)
    monkeypatch.setattr("thermos.checkpoints.capture.MOST_NAMED_BYTES", NAMED)
    if seed % 2:
        monkeypatch.setattr("thermos.checkpoints.capture.PACK_FROM_FILES", 2)
    if is_large := seed % 3 == 2:
        monkeypatch.setattr("thermos.checkpoints.partial.LARGE_FROM_FILES", 1)
    dice = random.Random(seed)
    world, task, turns = World(rig, dice), await rig.start(), []
    for _ in range(dice.randint(1, 7)):
        start = world.state()
        await world.turn(task, editing=0.7 if is_large else 0.2)
        turns.append((start, world.state()))
        if dice.random() < 0.3:
            world.write_theirs(dice.choice([world.name, world.existing])())

    point, chat = dice.randrange(len(turns)), dice.random() < 0.7
    message, before = (await task.chat("user"))[point]["id"], world.state()
    preview = await task.call("previewRewind", item_id=message)
    problem, conflicts = preview.get("problem", ""), preview["conflicts"]
    choice = dice.choice(["keep", "overwrite"]) if conflicts else None
    params = {"conflicts": choice} if choice else {}
    words, can_undo = "", False
    if chat or preview["files"] or problem:
        state = await task.call("rewind", item_id=message, chat=chat, files=True, **params)
        words, can_undo = (await task.chat("notice"))[-1]["text"], state["canUndoRewind"]
    after = world.state()
    print(point, choice, preview, words)

    def is_among(path, names):
        return any(path == name or path.startswith(f"{name}/") for name in names)

    # Nothing changes but what the preview listed, and nothing that the user kept.
    kept = conflicts if choice == "keep" else ()
    for path in differing(before, after):
        assert is_among(path, preview["files"]) and not is_among(path, kept)
        assert path in after or is_among(path, preview["removed"])

    # What is not the agent's own stays on disk, unless the user chose to overwrite it by name.
    for path, (data, _) in before.items():
        if data in world.theirs and data not in contents(after):
            assert choice == "overwrite" and path in conflicts

    # Whatever a turn changed is as it was before, or was named first.
    expected = {}
    for start, end in reversed(turns[point:]):
        expected |= {path: start.get(path) for path in differing(start, end)}
    unrestored = {path for path, old in expected.items() if after.get(path) != old}
    assert [p for p in unrestored if not (is_named(p, problem) or is_among(p, kept))] == []

    assert ("No file was changed" in words) <= (before == after)
    assert ("files were rewound" in words) == (before != after)
    assert words.startswith("The chat") == chat and problem in words
    assert not (unrestored and re.match("The (chat and )?files were rewound", words))

    # All that the rewind took away can be brought back.
    if before != after:
        assert can_undo
        undo = await task.call("previewRewind")
        assert undo["conflicts"] == []
        await task.call("rewind", chat=True, files=True)
        assert contents(before) <= contents(world.state())
        left = differing(before, world.state())
        assert [path for path in left if not is_named(path, undo.get("problem", ""))] == []
