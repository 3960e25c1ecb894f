"""Seeded inputs of uneven shape. Their text is cut from Python's standard library."""

import json
import random
import sysconfig
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from benchmarks.process import Json
from thermos.simulator.models import Model, Prices

_PARTS = 20
_FILES_PER_FOLDER = 12
_WORDS = ("core", "api", "util", "view", "test", "data", "net", "auth", "io", "model")


def dice() -> random.Random:
    return random.Random(0)


@cache
def _library() -> str:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_bytes().decode("ascii", "ignore") for path in paths)


def code(rolls: random.Random, size: int) -> str:
    start = rolls.randrange(len(_library()) - size)
    return _library()[start : start + size]


def _size(rolls: random.Random) -> int:
    """Half are under 2 kB, and the mean is about twice that."""
    return min(int(rolls.lognormvariate(7.6, 1.2)) + 20, 500_000)


def source_tree(root: Path, count: int) -> None:
    """In folders up to five deep. Each `part_N` at the top holds about a twentieth."""
    rolls, folder = dice(), root
    for number in range(count):
        if number % _FILES_PER_FOLDER == 0:
            way = rolls.choices(_WORDS, k=rolls.randint(1, 4))
            folder = root.joinpath(f"part_{number // _FILES_PER_FOLDER % _PARTS}", *way)
            folder.mkdir(parents=True, exist_ok=True)
        name = f"{rolls.choice(_WORDS)}_{number}.{rolls.choice(['py', 'ts', 'md', 'json'])}"
        (folder / name).write_text(code(rolls, _size(rolls)))


def rules(count: int) -> dict[str, list[str]]:
    forms = (
        ("deny", "Read(private_{}/**)"),
        ("allow", "Bash(npm run job{} *)"),
        ("deny", "Read(**/*.hidden{})"),
        ("allow", "Edit(docs_{}/**)"),
        ("ask", "Bash(deploy{} *)"),
    )
    found: dict[str, list[str]] = {}
    for number in range(count):
        kind, form = forms[number % len(forms)]
        found.setdefault(kind, []).append(form.format(number))
    return found


def other_agents_inputs(root: Path, count: int) -> None:
    """The first is a skill named `input-0`."""
    forms = (
        (".claude/skills/input-{}/SKILL.md", "name: input-{}"),
        (".claude/commands/input-{}.md", "argument-hint: file {}"),
        (".claude/agents/input-{}.md", "name: input-{}"),
        (".claude/rules/input-{}.md", "paths: ['src/{}/**']"),
        (".codex/skills/input-{}/SKILL.md", "name: input-{}"),
        (".cursor/rules/input-{}.mdc", "globs: lib/{}/*.ts"),
        (".github/instructions/input-{}.instructions.md", "applyTo: 'app/{}/**'"),
        (".github/prompts/input-{}.prompt.md", "name: input-{}"),
    )
    rolls = dice()
    for number in range(count):
        name, field = (each.format(number) for each in forms[number % len(forms)])
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        head = f"---\n{field}\ndescription: Use it for job {number}.\n---\n"
        (root / name).write_text(f"{head}Steps for job {number}:\n{code(rolls, 2_000)}")


def models(count: int) -> list[Model]:
    rolls = dice()
    names = (f"{'-'.join(rolls.sample(_WORDS, 2))}-{number}" for number in range(count))
    return [Model(name, Prices(1, 0.1, 1.25, 2, 5), window=200_000) for name in names]


def claude_logs(folder: Path, count: int) -> int:
    """Sessions in Claude Code's form. Gives the number of their requests."""
    rolls, requests = dice(), 0
    for session in range(count):
        steps, now = int(rolls.expovariate(1 / 40)) + 1, 1_770_000_000.0 + session * 5_000
        path = folder / f"project-{session % 7}" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as log:
            for kind, message, wait in _messages(rolls, session, steps):
                stamp = datetime.fromtimestamp(now := now + wait, UTC).isoformat()
                common = {"sessionId": str(session), "cwd": "/project", "timestamp": stamp}
                print(json.dumps({"type": kind, "message": message} | common), file=log)
        requests += steps
    return requests


def _messages(rolls: random.Random, session: int, steps: int) -> Iterator[tuple[str, Json, float]]:
    """Each with the seconds that passed before it."""
    tokens, text, name = 15_000, "", ""
    for step in range(steps):
        if text:
            result = {"type": "tool_result", "tool_use_id": name, "content": text}
            yield "user", {"content": [result]}, 2
        else:
            yield "user", {"content": "Go on."}, rolls.expovariate(1 / 300)
        name, added = f"{session}-{step}", len(text) // 4 + 90
        ends = step == steps - 1 or rolls.random() < 0.1
        text = "" if ends else code(rolls, min(_size(rolls), 20_000))
        call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": "make"}}
        usage = {"cache_read_input_tokens": tokens, "cache_creation_input_tokens": added}
        reply = {"id": name, "model": "claude-sonnet-4-5", "usage": usage | {"output_tokens": 90}}
        content = [{"type": "text", "text": "Done."} if ends else call]
        yield "assistant", reply | {"content": content}, 4
        tokens += added
