"""A sandboxed write never reaches a file elsewhere through a hard link."""

import asyncio
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.calls import command, edit, git
from tests.support.client import until
from thermos.sandbox import hard_links
from thermos.simulator import Reply

UV = shutil.which("uv", path=Path(sys.executable).parent)
REWRITE = 'for f in {}; do chmod u+w "$f"; echo "# changed" >> "$f"; done\n'


def link(box, name, source=None):
    """Gives the name outside the workspace."""
    source = source or box.in_home(f".cache/{name}", "clean\n")
    (box.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (box.workspace / name).hardlink_to(source)
    return source


def wheel(box, name):
    path = box.workspace / f"{name}-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", f"print('{name} works')\n")
        for file, text in {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"{name}-1.dist-info/{file}", text)
    return path.name


async def notices(box):
    return [each["text"] for each in await box.task.chat("notice")]


@pytest.mark.skipif(not UV, reason="uv is not installed")
async def test_uvs_cache_is_safe_whenever_the_user_installs(box):
    def uv(*words):
        environment = box.environment | {"UV_LINK_MODE": "hardlink", "UV_OFFLINE": "1"}
        subprocess.run([UV, "-q", *words], cwd=box.workspace, env=environment, check=True)

    uv("venv", "--python", sys.executable)
    for name, options in (("one", ()), ("two", ()), ("three", ("--target", "lib"))):
        uv("pip", "install", wheel(box, name), *options)
        (installed,) = box.workspace.rglob(f"{name}/__init__.py")
        (cached,) = (box.user / ".cache").rglob(f"{name}/__init__.py")
        assert installed.samefile(cached)
        await box.script(REWRITE.format(installed))
        assert "changed" in installed.read_text() and "changed" not in cached.read_text()
    line = f"uv pip install --offline {wheel(box, 'four')} && uv pip uninstall one"
    text = await box.script(f"{line} && .venv/bin/python -c 'import two, four'")
    assert "two works\nfour works" in text and "with copies" in (await notices(box))[0]
    assert "Failed to hardlink" not in text


async def test_later_packages_become_copies_with_their_modes_and_times(box):
    store = "web/node_modules/.pnpm"
    for name in (
        f"{store}/a@1/node_modules/a/lib/x.js",
        f"{store}/b@1/node_modules/b/x.js",
        "web/node_modules/@scope/a/x.js",
        "web/node_modules/@scope/b/x.js",
    ):
        (cached := link(box, name)).chmod(0o555)
        os.utime(cached, (1000, 1000))
        assert "555 1000 1\nclean" in await box.run(f"stat -c '%a %Y %h' {name}; cat {name}")
        await box.script(REWRITE.format(name))
        assert (cached.read_text(), cached.stat().st_mode & 0o777) == ("clean\n", 0o555)
        await box.run("true")


async def test_a_local_clone_commits_and_spares_its_origin(box):
    box.repository("../origin")
    git(box, "clone", "../origin", ".", check=True)
    await box.script(
        "git commit --allow-empty -qm second && git log --format=%s > log\n"
        + REWRITE.format(".git/objects/??/*")
    )
    assert (box.workspace / "log").read_text() == "second\nfirst\n"
    assert git(box, "-C", "../origin", "fsck").returncode == 0


async def test_the_users_own_links_stay_links_and_are_only_read(box):
    box.write(".vscode/tasks.json", "clean\n")
    box.write("a", "a\n")
    link(box, "b", box.workspace / "a")
    await box.run("true")
    others = {"docs/notes": None, "tasks": box.workspace / ".vscode/tasks.json"}
    others = {name: link(box, name, source) for name, source in others.items()}
    await box.script("mv docs moved; " + REWRITE.format("a tasks docs/notes moved/notes"))
    for name, other in others.items():
        assert other.read_text() == "clean\n" and other.samefile(box.workspace / name)
    assert "changed" in (box.workspace / "b").read_text()
    assert "can only read" in (await notices(box))[-1]


async def test_a_command_cannot_make_a_link_to_what_it_may_only_read(box):
    tool = box.in_home("sdk/bin/tool", "clean\n")
    box.environment["PATH"] += f":{tool.parent}"
    names = "link $TMPDIR/link $XDG_CACHE_HOME.link"
    await box.script(f"for f in {names}; do ln {tool} $f; done\n" + REWRITE.format(names))
    assert (tool.read_text(), tool.stat().st_nlink) == ("clean\n", 1)


async def test_without_room_for_copies_very_many_links_close_their_folder(box, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    cached = [link(box, f"node_modules/a/{number}.js") for number in range(150)]
    await box.script(REWRITE.format("node_modules/a/* node_modules/new"))
    assert {each.read_text() for each in cached} == {"clean\n"}
    assert (box.workspace / "node_modules/new").exists()


async def test_stop_ends_the_copying_and_the_next_command_finishes_it(box, monkeypatch):
    cached = [link(box, f"node_modules/a/{number}.js") for number in range(6)]
    copy_all, began, go_on, ended = hard_links._copy_all, *(threading.Event() for _ in range(3))

    def slowly(*arguments):
        began.set()
        go_on.wait()
        failed = copy_all(*arguments)
        ended.set()
        return failed

    monkeypatch.setattr(hard_links, "_BATCH", 2)
    monkeypatch.setattr(hard_links, "_copy_all", slowly)
    box.task = await box.start("sandboxed")
    box.sim.script(Reply(calls=[command("touch ran")]))
    turn = asyncio.ensure_future(box.task.send("Go on."))
    try:
        await until(began.is_set)
        await box.task.call("cancel")
        await turn
    finally:
        go_on.set()
    await until(ended.is_set)
    assert sorted(each.stat().st_nlink for each in cached) == [1, 1, 2, 2, 2, 2]
    assert "6 hard links" in (await notices(box))[0] and not (box.workspace / "ran").exists()
    await box.script(REWRITE.format("node_modules/a/*"))
    assert {each.read_text() for each in cached} == {"clean\n"}
    assert len([*(box.workspace / "node_modules/a").iterdir()]) == len(cached)


async def test_a_disk_that_fills_up_leaves_the_link_whole(box, monkeypatch):
    def fill(old, new):
        new.write(old.read(2))
        raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", fill)
    cached = link(box, "node_modules/a/x.js")
    await box.script(REWRITE.format("node_modules/a/x.js"))
    (left,) = (box.workspace / "node_modules/a").iterdir()
    assert left.samefile(cached) and cached.read_text() == "clean\n"


async def test_a_link_made_from_the_workspace_is_found_in_time(box, monkeypatch):
    box.write("a", "clean\n")
    await box.run("true")
    (other := box.user / "other").hardlink_to(box.workspace / "a")
    monkeypatch.setattr(hard_links, "time", SimpleNamespace(monotonic=lambda: 1e12))
    await box.script(REWRITE.format("a"))
    assert other.read_text() == "clean\n"


async def test_steps_do_not_walk_the_dependencies(box, monkeypatch):
    link(box, "node_modules/a/x.js")
    for _ in range(2):
        await box.run("true")
    monkeypatch.setattr(hard_links, "_search", None)
    await box.run("mkdir src; touch src/a node_modules/a/built")
    assert "clean" in await box.run("cat node_modules/a/x.js")


async def test_the_file_tools_copy_or_ask(box):
    await box.run("true")
    for name, asks in (("node_modules/a/x.js", False), ("notes.md", True)):
        other = link(box, name)
        await box.call(edit(name, "clean", "changed"), "deny")
        assert other.read_text() == "clean\n" and bool(box.asked) == asks
        assert ("changed" in (box.workspace / name).read_text()) != asks
    assert "hard link" in box.asked[0]["reason"]
