"""The scan that is kept between steps finds what a new one would."""

import os
import random
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox.")
NAMES = ("a", "b", "target", ".git", "x.code-workspace", ".cursorignore")


@pytest.fixture
def scanner(monkeypatch):
    from thermos.permissions.denials import Denials
    from thermos.sandbox import scan

    def make(root):
        kept = scan.Scanner()
        return lambda: kept.scan(root, Denials(), ())

    monkeypatch.setattr(scan, "_SETTLED_NS", 0)
    return make


@pytest.mark.parametrize("seed", range(2))
def test_over_random_changes(tmp_path, scanner, seed):
    dice, root = random.Random(seed), tmp_path / "above/root"
    root.mkdir(parents=True)
    kept = scanner(root)

    def place():
        folders = sorted(folder for folder, _, _ in os.walk(root))
        return Path(dice.choice(folders), dice.choice(NAMES))

    def swap(first, second):
        for old, new in (
            (first, tmp_path / "aside"),
            (second, first),
            (tmp_path / "aside", second),
        ):
            old.rename(new)

    def replace_above():
        shutil.copytree(root.parent, tmp_path / "copy")
        swap(root.parent, tmp_path / "copy")
        shutil.rmtree(tmp_path / "copy")

    changes = [
        *[lambda: (place() / "a/b").mkdir(parents=True)] * 3,
        lambda: place().touch(),
        lambda: place().rename(place()),
        lambda: swap(place(), place()),
        lambda: place().unlink(),
        lambda: shutil.rmtree(place()),
        replace_above,
    ]
    for _ in range(50):
        for change in dice.choices(changes, k=2):
            with suppress(OSError):
                change()
            shutil.rmtree(tmp_path / "aside", ignore_errors=True)
        root.mkdir(parents=True, exist_ok=True)
        time.sleep(0.005)  # The file system's clock may tick only so often.
        assert kept() == scanner(root)()


def test_folders_that_swap_names_are_not_taken_for_each_other(tmp_path, scanner):
    for name in ("a/inner/.git", "b/inner"):
        (tmp_path / name).mkdir(parents=True)
    (kept := scanner(tmp_path))()
    time.sleep(0.01)
    for old, new in ("ac", "ba", "cb"):
        (tmp_path / old).rename(tmp_path / new)
    assert kept() == {("git folder", tmp_path / "b/inner/.git")}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")
def test_more_tasks_take_no_more_of_the_users_watches(tmp_path, scanner):
    def watches():
        queues = [each for each in Path("/proc/self/fdinfo").iterdir() if each.exists()]
        return sum(each.read_text().count(f" ino:{tmp_path.stat().st_ino:x} ") for each in queues)

    tasks = [scanner(tmp_path) for _ in range(3)]
    for scan in tasks:
        scan()
    assert watches() <= 1
