"""Checkpoints over real folders and real Git."""

import asyncio
import os
import random
import shutil
import subprocess
import sys

import pytest

from thermos.checkpoints import capture
from thermos.checkpoints.git import bulk
from thermos.checkpoints.store import Checkpoints
from thermos.store.entries import FileSpan
from thermos.util.atomic import replace_file
from thermos.util.errors import ThermosError

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and permission bits")


class Project:
    def __init__(self, root, folder, **environment):
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.folder = root, folder
        self.store = Checkpoints(root, folder, lambda: {**os.environ, **environment})

    async def snapshot(self, also=(), **options):
        return await self.store.snapshot("task", also, **options)

    async def plan(self, *spans):
        return await self.store.plan([FileSpan(*span) for span in spans])

    async def versions(self, span, path):
        return await self.store.versions([FileSpan(*span)], path)

    def put(self, files):
        for name, data in files.items():
            path = self.root / name
            if data is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)

    def files(self):
        found = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in found}

    def git(self, *arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True
        )

    async def turn(self, files):
        start = await self.snapshot()
        self.put(files)
        return start, await self.snapshot()

    async def changes(self, span):
        return {each.path: each.status for each in await self.store.changes([FileSpan(*span)])}

    async def undo(self, *spans, skip_conflicts=False):
        return await self.restore(await self.plan(*spans), skip_conflicts=skip_conflicts)

    async def restore(self, plan, skip_conflicts):
        prepared = await self.store.prepare("task", plan, plan.conflicts if skip_conflicts else ())
        await self.store.restore(prepared)
        return prepared.span


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", tmp_path / "checkpoints")


async def test_a_turn_is_undone_and_so_is_the_undoing(project):
    project.put({"a": b"1", "gone/b": b"2", "same": b"3"})
    original = project.files()
    span = await project.turn({"a": b"9", "gone/b": None, "new/deep/c é[1]": b""})
    changed = project.files()
    assert await project.changes(span) == {
        "a": "changed",
        "gone/b": "removed",
        "new/deep/c é[1]": "added",
    }
    assert await project.versions(span, "gone/b") == [b"2", None]
    undoing = await project.undo(span)
    assert project.files() == original
    assert not (project.root / "new").exists()
    assert undoing == span[::-1]
    await project.undo(undoing)
    assert project.files() == changed


@pytest.mark.parametrize("skip", [True, False])
async def test_only_edits_that_would_be_lost_are_conflicts(project, skip):
    project.put(dict.fromkeys(["between", "since", "earlier", "mine"], b"0"))
    one = await project.turn({"between": b"1", "since": b"1"})
    project.put({"between": b"user", "earlier": b"user", "mine": b"user"})
    two = await project.turn({"between": b"2", "earlier": b"2"})
    project.put({"since": b"user"})
    plan = await project.plan(one, two)
    assert plan.paths == ("between", "earlier", "since")
    assert plan.conflicts == {"between", "since"}
    await project.restore(plan, skip_conflicts=skip)
    kept = {"between": b"2", "since": b"user"} if skip else {"between": b"0", "since": b"0"}
    assert project.files() == {"earlier": b"user", "mine": b"user", **kept}


async def test_a_stale_plan_is_refused(project):
    plan = await project.plan(await project.turn({"a": b"1", "b": b"1"}))
    project.put({"b": b"2"})
    with pytest.raises(ThermosError, match="b has changed"):
        await project.restore(plan, skip_conflicts=False)
    assert project.files() == {"a": b"1", "b": b"2"}


async def test_a_failed_restore_is_rolled_back(project, monkeypatch):
    project.put({"a": b"0", "b": b"0"})
    span = await project.turn({"a": b"1", "b": b"1", "c": b"1"})

    def failing(path, data):
        if path.name == "b":
            raise PermissionError("b is in use")
        replace_file(path, data)

    monkeypatch.setattr("thermos.checkpoints.worktree.replace_file", failing)
    with pytest.raises(ThermosError, match=r"b is in use.*as they were"):
        await project.undo(span)
    assert project.files() == {"a": b"1", "b": b"1", "c": b"1"}


@pytest.mark.parametrize("rules", [b"*.log\n", b"*.log\n!*/\n", "*.log\r\n".encode("utf-16")])
async def test_what_is_left_out(tmp_path, rules):
    home = tmp_path / "project" / "home"
    project = Project(tmp_path / "project", home / "checkpoints", THERMOS_HOME=str(home))
    project.put({".gitignore": rules})
    names = ["a.log", "x/node_modules/a.js", ".venv/a", "env/pyvenv.cfg", "env/a", ".env", "home/t"]
    big = b"x" * (capture.MOST_FILE_BYTES + 1)
    span = await project.turn({**dict.fromkeys(names, b"1"), "big": big, "kept": b"1"})
    assert await project.changes(span) == {"kept": "added"}
    asked = await project.snapshot([home / "t", project.root / ".env", tmp_path / "far"])
    assert await project.changes((span[0], asked)) == {"kept": "added"}


async def test_a_file_that_crosses_a_rule_or_the_size_limit_is_restored_if_it_was_recorded(
    project, monkeypatch
):
    monkeypatch.setattr(capture, "MOST_FILE_BYTES", 20)
    project.put({".gitignore": b"a\nd/\n", "grows": b"1", "shrinks": b"x" * 21})
    project.put(dict.fromkeys(["a", "b", "c", "d/e"], b"1"))
    edits = {".gitignore": b"b\nc\n", "c": b"2", "grows": b"x" * 21, "shrinks": b"1"}
    span = await project.turn(edits)
    expected = project.files() | {".gitignore": b"a\nd/\n", "c": b"1", "grows": b"1"}
    assert await project.changes(span) == dict.fromkeys([".gitignore", "c", "grows"], "changed")
    assert (await project.plan(span)).unrecorded == ("shrinks",)
    await project.undo(span)
    assert project.files() == expected


async def test_content_that_no_snapshot_holds_is_never_destroyed(project, monkeypatch):
    monkeypatch.setattr(capture, "MOST_FILE_BYTES", 20)
    monkeypatch.setattr(capture, "MOST_NAMED_BYTES", 20)
    project.put({"a": b"0", "b": b"0"})
    span = await project.turn({"a": b"1", "b": None, "c": b"1"})
    project.put({"a": b"x" * 21, "b/.env": b"secret", "c": b"x" * 21})
    files = project.files()
    plan = await project.plan(span)
    assert (plan.paths, plan.blocked) == ((), ("a", "b", "c"))
    await project.restore(plan, skip_conflicts=False)
    assert project.files() == files


async def test_ignored_files_named_during_a_turn_are_covered(project):
    project.put({".gitignore": b"out/\n", "out/a": b"0", "out/b": b"0", "out/other": b"00"})
    original = project.files()
    start = await project.snapshot()
    await project.snapshot(project.root / "out" / name for name in ("a", "b", "new"))
    project.put({"out/a": b"1", "out/b": None, "out/new": b"1", "out/other": b"1"})
    span = (start, await project.snapshot())
    changed = project.files()
    assert await project.changes(span) == {
        "out/a": "changed",
        "out/b": "removed",
        "out/new": "added",
    }
    assert await project.versions(span, "out/a") == [b"0", b"1"]
    undoing = await project.undo(span)
    assert project.files() == original | {"out/other": b"1"}
    await project.undo(undoing)
    assert project.files() == changed
    later = Project(project.root, project.folder)
    assert await later.changes(await later.turn({"out/b": b"2"})) == {"out/b": "added"}


@posix
async def test_bytes_are_exact_and_the_users_git_is_untouched(tmp_path):
    root = tmp_path / "project"
    project = Project(root, tmp_path / "checkpoints", GIT_INDEX_FILE=str(root / ".git/index"))
    project.put({"a": b"one\r\n$Id: x $\n"})
    project.git("init")
    project.git("add", "a")
    for key in ("filter.f.clean", "filter.f.smudge", "core.fsmonitor"):
        project.git("config", key, f"touch {root}/ran")
    project.put({".gitattributes": b"* text eol=crlf ident filter=f working-tree-encoding=UTF-16"})
    original = project.files()
    await project.undo(await project.turn({"a": b"two"}))
    assert project.files() == original


@posix
async def test_modes_links_and_changes_of_kind(project, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "f").write_bytes(b"outside")
    project.put({"run": b"1", "d/f": b"1", "file": b"1", ":odd\n*": b"1"})
    (project.root / "run").chmod(0o700)
    (project.root / "link").symlink_to("./run")
    original = project.files()
    start = await project.snapshot()
    (project.root / "run").chmod(0o600)
    shutil.rmtree(project.root / "d")
    (project.root / "d").symlink_to(outside)
    project.put({"link": None, "file": None, "file/inner/x": b"1", ":odd\n*": b"2"})
    await project.undo((start, await project.snapshot()))
    assert project.files() == original
    assert (project.root / "run").stat().st_mode & 0o777 == 0o700
    assert os.readlink(project.root / "link") == "./run"  # noqa: PTH115
    assert (outside / "f").read_bytes() == b"outside"


@posix
async def test_nothing_is_written_through_a_linked_folder(project, tmp_path):
    project.put({"d/f": b"0"})
    span = await project.turn({"d/f": None})
    early = await project.plan(span)
    (project.root / "d").rename(tmp_path / "outside")
    (project.root / "d").symlink_to(tmp_path / "outside")
    with pytest.raises(ThermosError, match="has changed"):
        await project.restore(early, skip_conflicts=False)
    assert (await project.plan(span)).blocked == ("d/f",)
    assert not list((tmp_path / "outside").iterdir())


async def test_nested_repositories_and_submodules(project, tmp_path):
    project.put({"lib/a": b"0", "lib/inner/b": b"0", "lib/.gitignore": b"*.o"})
    project.git("init", "lib/inner", f"--separate-git-dir={tmp_path / 'module'}")
    project.git("init", "lib")
    project.git("-C", "lib", "commit", "--allow-empty", "-m", "first")
    project.git("init", "empty")
    original = project.files()
    span = await project.turn({"lib/a": b"1", "lib/inner/b": None, "lib/x.o": b"", "empty/c": b""})
    assert list(await project.changes(span)) == ["empty/c", "lib/a", "lib/inner/b"]
    await project.undo(span)
    assert project.files() == original | {"lib/x.o": b""}


@pytest.mark.parametrize(
    ("rules", "seen"),
    [
        (b"*.log\n/apps/*/out/\n**/web/gen\n/top\n", ["a", "top"]),
        (b"*\n", ["a", "a.log", "gen", "out/a", "top"]),
    ],
)
async def test_a_subfolder_follows_its_repositorys_rules(project, rules, seen):
    project.git("init")
    project.put({".gitignore": rules})
    inner = Project(project.root / "apps" / "web", project.folder)
    span = await inner.turn(dict.fromkeys(["a", "a.log", "gen", "out/a", "top", "../far"], b"1"))
    assert list(await inner.changes(span)) == seen


async def test_refusals_name_their_cause(project, tmp_path, monkeypatch):
    with pytest.raises(ThermosError, match="need Git"):
        await Project(project.root, project.folder, PATH=str(tmp_path)).snapshot()
    with pytest.raises(ThermosError, match="is not in"):
        await project.changes(("0" * 40, "--help"))
    monkeypatch.setattr(capture, "MOST_FILES", 2)
    project.put({"d/a": b"", "d/b": b"", "d/c": b""})
    with pytest.raises(ThermosError, match="over 2 files"):
        await project.snapshot()
    project.put({".gitignore": b"d"})
    await project.snapshot()
    with monkeypatch.context() as patch:
        for name in ("HOME", "USERPROFILE"):
            patch.setenv(name, str(project.root))
        with pytest.raises(ThermosError, match="home folder"):
            await project.snapshot()
    (project.folder / "format.json").write_text('{"formatVersion": 3}')
    with pytest.raises(ThermosError, match="newer Thermos"):
        await project.snapshot()


async def test_concurrent_and_cancelled_callers_agree(project):
    project.put({f"f{number}": b"%d" % number for number in range(600)})
    callers = [Project(project.root, project.folder) for _ in range(3)] * 2
    cancelled, *others = [asyncio.create_task(each.snapshot()) for each in callers]
    await asyncio.sleep(0.01)
    cancelled.cancel()
    (snapshot,) = set(await asyncio.gather(*others))
    project.put({"f599": None})
    assert await project.versions((snapshot, await project.snapshot()), "f599") == [b"599", None]


async def test_snapshots_outlast_a_kill_a_damaged_index_and_gc(project):
    project.put({"a": b"0"})
    span = await project.turn({"a": b"1"})
    project.put({f"f{number}": b"%d" % number for number in range(600)})
    script = """
import asyncio, itertools, os, pathlib, sys
from thermos.checkpoints.store import Checkpoints
root, folder = map(pathlib.Path, sys.argv[1:])
store = Checkpoints(root, folder, lambda: os.environ)
for number in itertools.count():
    (root / "busy").write_text(str(number))
    asyncio.run(store.snapshot("other"))
"""
    with subprocess.Popen([sys.executable, "-c", script, project.root, project.folder]) as child:
        while child.poll() is None and not list(project.folder.glob("git/draft-*.lock")):
            await asyncio.sleep(0.001)
        assert child.poll() is None
        child.kill()
    now = await project.snapshot()
    assert await project.versions((span[1], now), "f599") == [None, b"599"]
    (project.folder / "git" / "index").write_bytes(b"damaged")
    assert await project.snapshot() == now
    project.git(f"--git-dir={project.folder / 'git'}", "gc", "--prune=now")
    await project.undo(span)
    assert project.files()["a"] == b"0"


@pytest.mark.parametrize("seed", range(4))
async def test_random_turns_rewind_to_any_point(project, seed):
    dice = random.Random(seed)
    states, spans = [], []
    for _ in range(5):
        states.append(project.files())
        start = await project.snapshot()
        for _ in range(4):
            name = "/".join(dice.choices("ab", k=dice.randint(1, 3)))
            for other in project.files():
                if f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/"):
                    project.put({other: None})
            shutil.rmtree(project.root / name, ignore_errors=True)
            if dice.random() < 0.7:
                project.put({name: dice.randbytes(1)})
        spans.append((start, await project.snapshot()))
    final, point = project.files(), dice.randrange(5)
    undoing = await project.undo(*spans[point:], skip_conflicts=True)
    assert project.files() == states[point]
    await project.undo(undoing)
    assert project.files() == final


async def test_a_snapshot_that_fills_several_packs_holds_every_file(project, monkeypatch):
    monkeypatch.setattr(capture, "PACK_FROM_FILES", 2)
    monkeypatch.setattr(bulk, "_BYTES_PER_PACK", 3)
    files = {f"{number}.txt": b"%d" % number for number in range(7)}
    span = await project.turn(files)
    assert {name: (await project.versions(span, name))[1] for name in files} == files


async def test_an_index_that_a_crash_left_behind_is_not_taken_for_the_latest_snapshot(project):
    project.put({"a": b"old"})
    old, index = await project.snapshot(), project.folder / "git" / "index"
    left_behind = index.read_bytes()
    project.put({"b": b"new"})
    new = await project.snapshot()
    assert await project.snapshot() == new != old
    index.write_bytes(left_behind)
    project.put({"b": None})
    assert await project.snapshot() == old
