"""Hooks for tests: Python scripts that record what they were given."""

import json
import sys
from pathlib import Path

from attrs import frozen

from tests.support.wine import IS_WINE

NEW_CONTEXT = """echo '{"hookSpecificOutput": {"additionalContext": "Hook '$$'."}}'"""
"""A command whose context differs at each run."""
_OPENING = """\
import json, os, pathlib, sys, time
given = json.load(sys.stdin)
with open(__file__ + ".log", "a") as log:
    log.write(json.dumps(given | {"pid": os.getpid()}) + "\\n")
def answer(**fields): print(json.dumps(fields))
def specific(**fields): answer(hookSpecificOutput=fields)
def block(reason): print(reason, file=sys.stderr); sys.exit(2)
"""


@frozen
class Script:
    path: Path

    @property
    def command(self):
        return f'"{Path(sys.executable).as_posix()}" -S "{self.path.as_posix()}"'

    def on(self, matcher=None, **fields):
        """An entry of an event's list."""
        if IS_WINE:  # Its stand-in for bash cannot start a Windows program.
            return entry(sys.executable, matcher, args=["-S", str(self.path)], **fields)
        return entry(self.command, matcher, **fields)

    @property
    def runs(self):
        log = Path(f"{self.path}.log")
        return [json.loads(x) for x in log.read_text().split("\n")[:-1]] if log.exists() else []

    def given(self, *keys):
        return [tuple(map(each.get, keys)) if keys[1:] else each[keys[0]] for each in self.runs]


def script(rig, body="", *, folder=None):
    """Outside the workspace, unless a folder is given."""
    folder = folder or rig.home.parent / "scripts"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"hook{len(list(folder.glob('*.py')))}.py"
    path.write_text(_OPENING + body, "utf-8")
    return Script(path)


def entry(command, matcher=None, **fields):
    hooks = {"hooks": [{"type": "command", "command": command, **fields}]}
    return hooks if matcher is None else hooks | {"matcher": matcher}


def set_hooks(rig, settings=None, **events):
    listed = {name: each if isinstance(each, list) else [each] for name, each in events.items()}
    rig.set_settings({"hooks": listed} | (settings or {}))


async def notices(task):
    return "\n".join(each["text"] for each in await task.chat("notice"))
