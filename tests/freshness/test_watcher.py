import asyncio
import errno
import os
import shutil
import sys
import threading
from itertools import product

import pytest
from watchdog.events import EventsLostEvent
from watchdog.observers.api import BaseObserver

from thermos.freshness import watcher
from thermos.freshness.registry import WorkspacePromptInputWatcherRegistry
from thermos.freshness.survey import survey
from thermos.inputs.discovery import discover

QUIET_SECONDS = 0.2


class Rig:
    def __init__(self, base):
        self.root, self.home = base / "ws", base / "data" / "home"
        self.root.mkdir()
        self.notices, self.heard = [], []
        self.registry = WorkspacePromptInputWatcherRegistry(self.home, self.notices.append)

    def write(self, file, text="Some text."):
        path = self.root / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def subscribe(self):
        return self.registry.subscribe(self.root, self.heard.append)

    async def settle(self):
        """What was heard, once nothing more arrives."""
        count = -1
        while count != len(self.heard):
            count = len(self.heard)
            await asyncio.sleep(QUIET_SECONDS)
        heard = set(self.heard)
        self.heard.clear()
        return heard

    async def hears(self, source="prompt_input_file"):
        async with asyncio.timeout(15):
            while source not in self.heard:
                await asyncio.sleep(0.005)
        assert await self.settle() == {source}


@pytest.fixture
async def rig(tmp_path):
    rig = Rig(tmp_path.resolve())
    yield rig
    rig.registry.close()


async def test_edits_rename_saves_and_deletions(rig):
    rule = rig.write("agents.md")
    rig.subscribe()
    rule.write_text("An edit.")
    await rig.hears()
    for _ in range(2):
        rig.write("draft.tmp").replace(rule)
        await rig.hears()
    rule.unlink()
    await rig.hears()


async def test_a_file_moved_away_just_after_its_edit_was_announced(rig):
    rule, was_there = rig.write("AGENTS.md"), []

    def move_away(source):
        was_there.append(rule.exists())
        if rule.exists():
            rule.rename(rig.root.parent / "away")

    rig.subscribe()
    await rig.settle()
    rig.registry.subscribe(rig.root, move_away)
    os.truncate(rule, 1)
    await rig.hears()
    assert was_there[0] and not was_there[-1]


@pytest.mark.parametrize(
    ("file", "source"),
    [
        (".vscode/mcp.json", "mcp_registry"),
        ("../data/home/mcp.json", "mcp_registry"),
        ("../data/home/profiles.json", "profile_catalog"),
        ("../data/home/settings.json", "settings"),
        ("../data/home/toggles.json", "capability_mutation"),
        ("../data/home/skills/a/SKILL.md", "prompt_input_file"),
    ],
)
async def test_files_in_folders_made_later_name_their_source(rig, file, source):
    rig.subscribe()
    await rig.settle()
    rig.write(file)
    await rig.hears(source)


@pytest.mark.parametrize(
    ("folder", "renamed"),
    [*product([".claude/skills/a", ".claude/skills", ".claude"], [False, True]), (".", False)],
)
async def test_a_folder_that_is_replaced_is_still_watched(rig, folder, renamed):
    rig.write(".claude/skills/a/SKILL.md")
    rig.subscribe()
    await rig.settle()
    if renamed:
        (rig.root / folder).rename(rig.root.parent / "old")
    else:
        shutil.rmtree(rig.root / folder)
    rig.write(".claude/skills/a/SKILL.md", "Made again.")
    await rig.hears()
    rig.write(".claude/skills/a/SKILL.md", "And edited.")
    await rig.hears()


@pytest.mark.skipif(os.name == "nt", reason="symlinks need a privilege on Windows")
async def test_link_targets_are_watched(rig):
    (rig.root / ".agents").mkdir()
    (rig.root / ".agents/rules").symlink_to(rig.write("../shared/a.md").parent)
    (rig.root / "AGENTS.md").symlink_to("docs/later/guide.md")
    rig.subscribe()
    for file in ["../shared/a.md", "../shared/new.md", "docs/later/guide.md"]:
        rig.write(file, "New text.")
        await rig.hears()


async def test_following_replaces_the_extra_files(rig):
    nested = rig.write("src/AGENTS.md")
    subscription = rig.subscribe()
    subscription.follow([nested])
    await rig.hears()
    nested.write_text("An edit.")
    await rig.hears()
    subscription.follow([])
    await rig.hears()
    nested.write_text("Another edit.")
    assert await rig.settle() == set()


async def test_moving_a_folder_above_a_followed_file(rig):
    rig.subscribe().follow([rig.write("src/app/views/AGENTS.md")])
    await rig.hears()
    (rig.root / "src/app").rename(rig.root / "src/old")
    await rig.hears()


@pytest.mark.skipif(sys.platform != "linux", reason="only an inotify watch dies unannounced")
async def test_watches_are_renewed_after_events_were_lost(rig, monkeypatch):
    rule = rig.write(".agents/rules/a.md")
    rig.subscribe()
    await rig.settle()
    handlers = []
    with monkeypatch.context() as lossy:
        lossy.setattr(watcher.PromptInputFileWatcher, "dispatch", lambda h, _: handlers.append(h))
        shutil.rmtree(rule.parent)
        rig.write(rule, "Made again.")
        await rig.settle()
    for folder in rule.parents[:3]:
        handlers[0].dispatch(EventsLostEvent(str(folder), is_directory=True))
    await rig.hears()
    rule.write_text("And edited.")
    await rig.hears()


async def test_reads_and_other_files_are_silent(rig):
    for file in ["AGENTS.md", ".claude/skills/a/SKILL.md", "../data/home/rules/a.md"]:
        rig.write(file)
    rig.subscribe()
    assert len(discover(rig.root, rig.home, ()).inputs) == 3
    for file in ["a.py", "src/AGENTS.md", ".claude/skills/a/run.py", "../data/home/tasks/1/log"]:
        rig.write(file)
    assert await rig.settle() == set()


def live_watches():
    observers = [each for each in threading.enumerate() if isinstance(each, BaseObserver)]
    return sum(len(each.emitters) for each in observers)


async def test_watches_are_shared_few_and_released(rig):
    rig.write(".claude/skills/a/SKILL.md")
    rig.write("../data/home/tasks/1/context.json")
    rig.subscribe().close()
    threads = set(threading.enumerate())
    for number in range(50):
        rig.write(f"src/{number}/a.py")
        rig.write(f".claude/skills/{number}/SKILL.md")
    subscriptions = [rig.subscribe() for _ in range(50)]
    # The workspace, THERMOS_HOME and, except on Windows, .claude and .claude/skills.
    watches = 2 if sys.platform == "win32" else 4
    assert live_watches() == watches
    for subscription in subscriptions[1:]:
        subscription.close()
    rig.write("AGENTS.md")
    await rig.hears()
    subscriptions[0].close()
    assert live_watches() == 0
    assert [t for t in set(threading.enumerate()) - threads if "asyncio" not in t.name] == []


def test_a_watch_outlasts_changes_in_its_folder(tmp_path):
    """A watch that is placed anew loses the events that it still held."""
    rule = tmp_path / "AGENTS.md"
    before = survey(tmp_path, (), [rule]).watches
    rule.touch()
    os.utime(tmp_path, (1, 1))
    assert before and survey(tmp_path, (), [rule]).watches == before


async def test_a_failing_subscriber_blocks_no_other(rig):
    rig.registry.subscribe_home(lambda source: 1 / 0)
    rig.registry.subscribe_home(rig.heard.append)
    rig.write("../data/home/profiles.json")
    await rig.hears("profile_catalog")


async def test_with_no_watches_left_it_says_so_once_and_polls(rig, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", refuse)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.02)
    rig.subscribe()
    for text in ["One.", "And two."]:
        rig.write(".agents/rules/a.md", text)
        await rig.hears()
    assert (len(rig.notices), live_watches()) == (1, 0)
