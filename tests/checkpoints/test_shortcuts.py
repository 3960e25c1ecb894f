"""The quick ways to take a snapshot give what the slow way gives."""

import mmap
import os
import random
import shutil
import sys
import time
import zlib

import pytest

from tests.checkpoints.test_checkpoints import Project, posix
from tests.checkpoints.test_whose_changes import message
from tests.support.effort import effort
from tests.support.replies import calling
from thermos.checkpoints import capture, survey, watch
from thermos.checkpoints.git.shadow import Shadow, blob_id
from thermos.util.errors import ThermosError


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "PACK_FROM_FILES", 2)
    return Project(tmp_path / "project", tmp_path / "checkpoints")


@pytest.fixture
def commands(monkeypatch):
    """The arguments and input of each Git command, and what is to happen after some."""

    class Commands(list):
        def __init__(self):
            self.after = {}

    seen, run = Commands(), Shadow.run

    def spy(self, *arguments, **options):
        result = run(self, *arguments, **options)
        seen.append((arguments[0], options.get("stdin", b"")))
        seen.after.pop(arguments[0], lambda: None)()
        return result

    monkeypatch.setattr(Shadow, "run", spy)
    return seen


def commit(project, *settings):
    project.git("init")
    project.git(*settings, "add", ".")
    project.git("commit", "-m", "first")


@posix
@pytest.mark.parametrize("is_packed", [True, False])
async def test_content_copied_from_the_users_git_is_exact_and_outlasts_it(
    project, commands, is_packed
):
    project.put({"plain": b"plain", "crlf": b"a\r\nb\r\n", "coded": b"abc", "hidden": b"old"})
    project.put({".gitattributes": b"coded filter=upper", ".env": b"secret", "sparse": b"gone"})
    (project.root / "link").symlink_to("plain")
    commit(project, "-c", "core.autocrlf=true", "-c", "filter.upper.clean=tr a-z A-Z")
    project.git("update-index", "--assume-unchanged", "hidden")
    project.git("update-index", "--skip-worktree", "sparse")
    if is_packed:
        project.git("gc")
    project.put({"hidden": b"new", "sparse": None, "untracked": b"untracked"})
    original = {name: data for name, data in project.files().items() if name[:5] != ".git/"}
    start = await project.snapshot()
    assert blob_id(b"plain").encode() in dict(commands)["pack-objects"]
    assert b"plain" not in dict(commands)["fast-import"]

    shutil.rmtree(project.root / ".git")
    project.put(dict.fromkeys(original.keys() - {".env"}))
    await project.undo((start, await project.snapshot()))
    assert project.files() == original and (project.root / "link").is_symlink()
    shadow = Shadow.find(project.root, project.folder, os.environ)
    for unwanted in (b"secret", b"old", b"gone"):
        assert shadow.run("cat-file", "-e", blob_id(unwanted)).returncode == 1


@pytest.mark.parametrize("damage", ["objects", "index"])
async def test_a_damaged_repository_does_not_stop_a_snapshot(project, damage):
    project.put({"a": b"1", "b": b"2"})
    commit(project)
    blob = blob_id(b"1")
    path = (
        project.root
        / ".git"
        / (f"objects/{blob[:2]}/{blob[2:]}" if damage == "objects" else "index")
    )
    path.chmod(0o600)
    path.write_bytes(b"damaged")
    await project.undo(await project.turn({"a": b"9"}))
    assert project.files()["a"] == b"1"


async def test_content_that_is_not_what_its_id_says_is_never_restored(project):
    project.put({"a": b"1", "b": b"2"})
    commit(project)
    blob = blob_id(b"1")
    (path := project.root / ".git" / "objects" / blob[:2] / blob[2:]).chmod(0o600)
    path.write_bytes(zlib.compress(b"blob 1\0X"))
    with pytest.raises(ThermosError, match="checkpoint of a is damaged"):
        await project.undo(await project.turn({"a": b"9"}))
    assert project.files()["a"] == b"9"


async def test_files_that_change_between_hashing_and_storing_are_read_again(project, commands):
    project.put({"a": b"twin", "b": b"twin", "c": b"c", "d": b"d"})
    commands.after["cat-file"] = lambda: project.put({"b": b"longer", "c": None})
    start = await project.snapshot()
    project.put({"a": None, "b": None, "d": None})
    await project.undo((start, await project.snapshot()))
    assert project.files() == {"a": b"twin", "b": b"longer", "d": b"d"}


async def test_a_second_edit_within_a_second_is_seen_however_long_hashing_took(project, commands):
    def edit_and_let_time_pass():
        project.put({"a": b"2"})
        (index,) = project.folder.glob("git/draft-*")
        time.sleep(1.05)
        index.touch()

    project.put({"a": b"1", "b": b"1"})
    commit(project)
    commands.after["pack-objects"] = edit_and_let_time_pass
    await project.snapshot()
    await project.undo(await project.turn({"a": None}))
    assert project.files()["a"] == b"2"


async def test_the_packed_trees_are_those_that_git_would_write(project):
    names = ["a.b", "a/b/c/d", "a0", "a-/x", "é/x", "twin/b/c/d", *(f"big/{n}" for n in range(90))]
    project.put(dict.fromkeys(names, b"1"))
    await project.snapshot()
    loose = (project.folder / "git" / "objects").glob("??/*")
    kinds = [zlib.decompress(path.read_bytes()).split()[0] for path in loose]
    assert b"commit" in kinds and b"tree" not in kinds


@pytest.fixture(params=["watched", "listed"])
def surveying(request, monkeypatch):
    """Each way by itself, so that neither hides a failure of the other."""
    if request.param == "listed":
        monkeypatch.setattr(watch.Watch, "begin", lambda *_: None)
    elif sys.platform == "linux":
        monkeypatch.setattr(survey, "_MOST_ENTRIES", 0)
    else:
        pytest.skip("Only Linux has inotify.")


async def test_an_unchanged_workspace_starts_no_git_and_still_records_named_files(
    project, commands, surveying
):
    project.put({".gitignore": b"*.log\nout/\n", "a": b"1", "out/b": b"1"})
    await project.snapshot()
    await project.snapshot()
    commands.clear()
    named = [project.root / "a", project.root / "new.log"]
    start = await project.snapshot(named, trusts_events=True)
    assert commands == []
    project.put({"new.log": b"1"})
    assert await project.changes((start, await project.snapshot())) == {"new.log": "added"}


@posix
async def test_a_named_file_is_seen_to_change_under_another_name(project, surveying):
    project.put({"a": b"1"})
    await project.snapshot()
    await project.snapshot()
    time.sleep(0.02)
    (other := project.root.with_name("other")).hardlink_to(project.root / "a")
    other.write_bytes(b"2")
    start = await project.snapshot([project.root / "a"], trusts_events=True)
    project.put({"a": None})
    await project.undo((start, await project.snapshot()))
    assert project.files() == {"a": b"2"}


@posix
@pytest.mark.parametrize("how", ["link", "open file", "closed map", "new ignored folder"])
async def test_a_write_that_is_hard_to_notice_is_in_the_next_snapshot(project, surveying, how):
    project.put({".gitignore": b"out/", "a": b"1", "out/old": b"1"})
    if how == "link":
        (other := project.root.with_name("other")).hardlink_to(project.root / "a")
    with (project.root / "a").open("r+b", buffering=0) as file:
        for _ in range(3):
            start = await project.snapshot()
        time.sleep(0.02)
        match how:
            case "link":
                other.write_bytes(b"2")
            case "open file":
                file.write(b"2")
            case "closed map":
                with mmap.mmap(file.fileno(), 0) as memory:
                    memory[:] = b"2"
                file.close()
            case _:
                project.put({"out/deep/b": b"1"})
                start = await project.snapshot()
                project.put({"out/deep/b": b"22"})
        assert await project.snapshot(trusts_events=True) != start


@posix
async def test_a_change_is_seen_after_someone_else_has_looked_at_its_folder(project, surveying):
    project.put({"a": b"1"})
    for _ in range(3):
        start = await project.snapshot()
    project.put({"a": b"22"})
    other = Project(project.root, project.folder.with_name("other"))
    for _ in range(2):
        await other.snapshot()
    assert await project.snapshot(trusts_events=True) != start


async def run(rig, task, *commands):
    for command in commands:
        rig.sim.script(calling("run_command", command=command))
        await task.send()


@posix
async def test_what_a_command_writes_with_no_file_event_is_rewound(rig, surveying):
    path, task = rig.write("a.txt", "old"), await rig.start()
    rig.write("build.sh", "ln a.txt ../other; echo new > ../other")
    await run(rig, task, "touch x", "touch y", "sh build.sh")
    item = await message(task, 2)
    await task.call("rewind", item_id=item, chat=True, files=True, conflicts="overwrite")
    assert path.read_text() == "old"


@posix
async def test_a_write_with_no_file_event_comes_back_with_its_moved_folder(rig, surveying):
    path, task = rig.write("src/a.txt", "old"), await rig.start()
    await run(rig, task, "touch x", "touch y")
    (other := rig.workspace.with_name("other")).hardlink_to(path)
    other.write_text("the user's")
    await run(rig, task, "mv src lib")
    await task.call("rewind", item_id=await message(task, 2), chat=True, files=True)
    assert path.read_text() == "the user's"


@posix
@pytest.mark.parametrize("seed", range(effort(4, 60)))
async def test_a_survey_misses_no_change_that_git_sees(project, monkeypatch, surveying, seed):
    if seed % 2:  # A file system whose clock stands still.
        exact = survey._Status
        monkeypatch.setattr(survey, "_Status", lambda *x: exact(*x[:2], 2**62, 2**62, x[4]))
    dice, names = random.Random(seed), ["a", "d/b", "d/e/c", "out/a", "out/f/a", "x.log", ".env"]
    project.put({".gitignore": b"out/\n", **dict.fromkeys(names, b"0")})
    for number in range(12):
        for also in ([], [project.root / dice.choice(names)], [], []):
            await project.snapshot(also, trusts_events=True)
        path = project.root / (name := dice.choice(names))
        match dice.choice("wwmrglf") if path.is_file() else "w":
            case "f" if "/" in name:
                path.parent.rename(project.root / f"moved{number}")
            case "w":
                project.put({name: b"%d" % (number % 10)})
            case "m":
                path.chmod(dice.choice([0o600, 0o644, 0o755]))
            case "r":
                path.unlink()
            case "g":
                project.put({".gitignore": dice.choice([b"out/\n", b"*.log", b"d/e/\n"])})
            case "l":
                path.unlink()
                path.symlink_to(project.root / f"{name}{number}")
        quick = await project.snapshot(trusts_events=True)
        span = quick, await Project(project.root, project.folder).snapshot()
        assert await project.changes(span) == {}
        assert (await project.plan(span)).unrecorded == ()
