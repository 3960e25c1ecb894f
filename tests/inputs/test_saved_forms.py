"""Prompt inputs in any encoding, in large trees, and saved behind the watcher's back."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from watchdog.observers.api import BaseObserver

from tests.support.inputs import described, load, read, run
from tests.support.mcp import Scripted
from tests.support.replies import calling
from tests.support.wire import split

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "mixed endings": lambda text: text.replace("\n", "\r\n", 2).encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
async def test_every_input_gives_the_same_request_however_it_was_saved(rig, form, patience):
    server = Scripted(rig.home.parent / "notes").script("echo")
    documents = {
        "profiles.json": {"profiles": {"café": rig.profile(rig.api)}},
        "settings.json": {"memory.enabled": False},
        "mcp.json": {"mcpServers": {"notes": server.entry}},
    }
    files = {rig.home / name: json.dumps(value, indent=1) for name, value in documents.items()}
    files |= {
        rig.write(name, ""): text
        for name, text in {
            "AGENTS.md": "Café rule.\nTwo.\nThree.\n",
            "src/AGENTS.md": "Café nested.\nTwo.\nThree.\n",
            ".cursor/rules/a.mdc": "---\nglobs: '*.py'\n---\nCafé scoped.\n",
            ".agents/skills/ship/SKILL.md": described("Café skill: ships", "Café body."),
            ".agents/workflows/fix.md": described("Café workflow"),
            ".agents/subagents/scout.yaml": "description: Café scout\nprompt: Look.\n",
        }.items()
    }
    rig.write("src/a.py", "")
    seen = []
    for save in (str.encode, SAVED[form]):
        for path, text in files.items():
            path.write_bytes(save(text))
        await rig.connect()
        calls = await run(await rig.start(), read("src/a.py"), load("ship"))
        await rig.client.close()
        assert (rig.sent("Café"), rig.sent("mcp__notes__echo"), rig.sent("remember")) == (7, 1, 0)
        seen.append((split(rig.steps[-1])[0], [each["text"] for each in calls]))
    assert seen[0] == seen[1]


def kernel_watches():
    count = 0
    for info in Path("/proc/self/fdinfo").iterdir():
        with suppress(OSError):
            count += info.read_text().count("inotify wd:")
    return count


@pytest.mark.skipif(sys.platform != "linux", reason="Counts inotify's watches.")
async def test_watches_and_folders_listed_do_not_depend_on_the_tree(make_rig, monkeypatch):
    listed = set()

    def noting(original):
        return lambda path=".": listed.add(str(path)) or original(path)

    costs = []
    for folders in (1, 500):
        rig = make_rig()
        rig.write("AGENTS.md", "A rule.")
        rig.write(".claude/skills/ship/SKILL.md", described("Ships"))
        for number in range(folders):
            for parent in ("src", "node_modules", ".claude/worktrees"):
                (rig.workspace / parent / str(number)).mkdir(parents=True)
        before = kernel_watches()
        with monkeypatch.context() as patch:
            patch.setattr(os, "listdir", noting(os.listdir))
            patch.setattr(os, "scandir", noting(os.scandir))
            task = await rig.start()
            rig.write("AGENTS.md", "Another rule.")
            await task.becomes("stale")
        inside = [each for each in listed if each.startswith(str(rig.workspace))]
        costs.append((kernel_watches() - before, len(inside)))
        await rig.client.close()
    assert costs[0] == costs[1] and 0 < costs[0][0] < 20


async def test_a_rename_save_that_no_watch_reported_shows_when_the_next_message_is_sent(
    rig, monkeypatch
):
    monkeypatch.setattr(BaseObserver, "dispatch_events", lambda _, queue: queue.get())
    rule = rig.write("AGENTS.md", "Old rule.")
    task = await rig.start()
    await task.send()
    rig.write("AGENTS.md.tmp", "New rule.").replace(rule)
    rig.sim.script(calling("list_files"))
    await task.send()
    assert await task.becomes("stale") == ["Rule changed: AGENTS.md"]
    assert not rig.sent("New rule.")
