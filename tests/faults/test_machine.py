"""Trouble around the sidecar: its disk, its neighbours, its workspace and its clock."""

import asyncio
import errno
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from tests.support.client import RequestError, TaskHandle, until
from tests.support.disk import hold_prompt_saves
from tests.support.frames import FrameClient
from tests.support.replies import calling
from tests.support.rig import LocalClient
from tests.support.tls import serve_over_tls
from tests.support.wine import IS_WINE
from tests.support.wire import assert_each_extends, assert_each_reads_the_last
from tests.support.work import causes, filler, sent_for, started
from thermos.simulator import Fault
from thermos.store import document
from thermos.store.tasks import TaskFolder
from thermos.util import clock
from thermos.util.errors import ThermosError

HOUR = 3600
PRIVATE_MOUNTS = ("unshare", "--user", "--map-root-user", "--mount")


async def connect_with_mount(rig, mount):
    """The mount, of the home as $0, is seen by this sidecar alone."""
    if not shutil.which("unshare") or subprocess.run([*PRIVATE_MOUNTS, "true"]).returncode:
        pytest.skip("This system has no private mount namespaces.")
    prefix = (*PRIVATE_MOUNTS, "sh", "-c", f'{mount} && exec "$@"', rig.home)
    rig.client = await FrameClient.start(rig.environment, prefix)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_a_disk_that_is_really_full(make_rig):
    rig = make_rig(stdio=True)
    await connect_with_mount(rig, 'mount -t tmpfs -o size=2m tmpfs "$0"')
    home = Path(f"/proc/{rig.client.process.pid}/root{rig.home}")
    shutil.copy(rig.home / "profiles.json", home)
    rig.set_settings({})
    task, other = await started(rig, 100), await rig.start()
    before = contents(home / "tasks" / other.id)
    with pytest.raises(OSError, match=str(errno.ENOSPC)):
        (home / "ballast").write_bytes(bytes(2**22))

    with pytest.raises(RequestError, match=r"not sent\. Cannot write .*No space left on device"):
        await task.send(filler(5000, "unsent"))
    with pytest.raises(RequestError, match=r"Cannot write .*No space left on device"):
        await task.call("setMode", mode="plan")
    with pytest.raises(RequestError, match=r"Cannot write .*No space left on device"):
        await rig.start()
    assert len((await rig.client.call("listTasks"))["tasks"]) == 1
    assert contents(home / "tasks" / other.id) == before

    (home / "ballast").unlink()
    await task.call("closeTask")
    assert (await task.call("openTask"))["mode"] == "act"
    assert (await task.send())["status"] == "idle"
    assert "damaged" not in str(await task.chat("notice"))
    assert_each_extends(rig.steps)
    assert (await other.send())["status"] == "idle"


async def test_a_sent_message_is_not_queued_too_when_the_queue_cannot_be_saved(rig, monkeypatch):
    def full(*_):
        raise ThermosError("No space left on device.")

    task = await started(rig, 100)
    rig.sim.fail(Fault.stall(1))
    first = task.begin()
    await until(lambda: len(rig.steps) == 2)
    second = task.begin("Queued.")
    await until(lambda: task.pushed["queued"])
    with monkeypatch.context() as patch:
        patch.setattr(TaskFolder, "save", full)
        rig.sim.release()
        _, state = await asyncio.gather(first, second)
    assert "No space" in state["error"] and state["queued"] == []
    await task.call("resume")
    assert rig.sent("Queued.") == 1


async def test_a_home_that_is_read_only(forked):
    rig = forked
    task = await started(rig, 100)
    await rig.client.close()
    before = contents(rig.home)
    await connect_with_mount(rig, 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"')
    for request in (rig.start(), task.call("openTask"), task.call("renameTask", title="New")):
        with pytest.raises(RequestError, match=r"Cannot write .*Read-only file system"):
            await request
    assert len((await rig.client.call("listTasks"))["tasks"]) == 1
    assert "text ." in (await task.call("exportTask"))["markdown"]
    assert (await task.call("getReport"))["totals"]["requests"] == 1
    assert contents(rig.home) == before

    await rig.restart(task)
    assert (await task.send())["status"] == "idle"
    assert_each_extends(rig.steps)


async def test_two_sidecars_share_a_home_and_one_takes_over_from_the_other(forked):
    rig = forked
    first = TaskHandle(SimpleNamespace(), (await rig.start()).id)
    first.connection.client = rig.client
    await rig.connect()
    second = await rig.start()

    async def work(task):
        for number in range(4):
            assert (await task.send(f"{task.id} {number}"))["status"] == "idle"

    await asyncio.gather(work(first), work(second))
    waits = (rig.home / "cache" / "waits.json").read_text()
    assert waits.count('"kind":"turn"') == 8
    with pytest.raises(RequestError, match="another window"):
        await rig.client.call("openTask", task_id=first.id)

    await first.connection.client.kill()
    first.connection = rig
    await first.call("openTask")
    await first.send()
    assert_each_extends([each for each in rig.steps if first.id.encode() in each.raw])
    assert rig.sent(first.id) == 4


async def test_a_sidecar_that_hangs_with_a_lock_hangs_no_other(rig, monkeypatch):
    monkeypatch.setattr(document, "LOCK_SECONDS", 0.05)
    task = await started(rig, 100)
    with FileLock(rig.home / "cache" / ".waits.json.lock"):
        assert (await task.send())["status"] == "idle"


@pytest.mark.parametrize("restart", [False, True])
async def test_a_deleted_workspace(rig, tmp_path, restart):
    rig.write("AGENTS.md", "Be brief.")
    task = await started(rig, 100)
    other = await rig.client.call("startTask", workspace=tmp_path.as_uri())
    shutil.rmtree(rig.workspace)
    if restart:
        await rig.restart(task)
        await rig.client.call("openTask", task_id=other["taskId"])
    if IS_WINE and rig.workspace.exists():
        pytest.skip("Wine lacks POSIX deletion, so a watched folder stays until its watch ends.")
    rig.sim.script(calling("write_file", path="new.txt", content="text"))

    state = await task.send("Still there?")
    assert f"{rig.workspace} is gone" in state["error"]
    assert not rig.workspace.exists() and len(rig.steps) == 1

    rig.write("AGENTS.md", "Be brief.")
    state = await task.call("resume")
    assert state["status"] == "idle" and (rig.workspace / "new.txt").exists()
    assert rig.sent("Still there?") == 1
    assert_each_extends(rig.steps)
    rig.write("AGENTS.md", "Be thorough.")
    await task.becomes("stale")
    shutil.rmtree(rig.workspace)
    assert (await TaskHandle(rig, other["taskId"]).send())["status"] == "idle"


async def test_a_laptop_that_sleeps_in_mid_stream(rig):
    task = await started(rig)
    rig.sim.fail(Fault.stall(2))
    turn = task.begin()
    await until(lambda: len(rig.steps) == 2)
    rig.clock.advance(8 * HOUR)
    rig.sim.release()
    assert (await turn)["status"] == "idle"
    await rig.pass_time(HOUR)
    await task.send()
    assert not sent_for(rig, "keepalive")
    assert await causes(task) == ["expired"]
    assert_each_extends(rig.steps)


@pytest.mark.parametrize("jump", [-HOUR, HOUR])
async def test_a_wait_is_never_prolonged_by_a_change_of_the_clock(monkeypatch, jump):
    offset = 0
    changed = SimpleNamespace(time=lambda: time.time() + offset, monotonic=time.monotonic)
    monkeypatch.setattr(clock, "time", changed)
    monkeypatch.setattr(clock, "WAKE_CHECK_SECONDS", 0.01)
    monkeypatch.setattr(clock, "DRIFT_SECONDS", 0.01)
    system = clock.SystemClock()
    wait = asyncio.create_task(system.sleep_until(system.now() + max(jump / 2, 0.05)))
    await asyncio.sleep(0)
    offset = jump
    await asyncio.wait_for(wait, 60)


async def test_a_clock_that_is_set_back_stops_the_pings_and_not_the_task(rig, monkeypatch):
    task = await started(rig)
    set_back = asyncio.Event()

    async def sleep_until(deadline):
        await set_back.wait()
        set_back.clear()

    monkeypatch.setattr(rig.clock, "sleep_until", sleep_until)
    await task.send()
    await until(lambda: "until" in (task.pushed["cache"].get("keepAlive") or ""))
    rig.clock.advance(-HOUR)
    set_back.set()
    await until(lambda: "set back" in task.pushed["cache"]["keepAlive"])
    assert not sent_for(rig, "keepalive")
    await rig.restart(task)
    assert (await task.send())["status"] == "idle"
    assert_each_extends(rig.steps)


async def test_everyday_writes_wait_for_the_disk_off_the_event_loop(rig, monkeypatch):
    on_the_loop, fsync = [], os.fsync

    def noted(descriptor):
        on_the_loop.append(threading.current_thread() is threading.main_thread())
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noted)
    task = await rig.start("ask")
    rig.sim.script(calling("write_file", path="a.txt", content="a"))
    turn = task.begin()
    await task.pending()
    queued = task.begin("Queued.")
    await until(lambda: task.pushed["queued"])
    await task.answer("allow")
    await asyncio.gather(turn, queued)
    await task.call("setMode", mode="plan")
    await task.call("renameTask", title="Renamed")
    assert len(on_the_loop) > 8 and not any(on_the_loop)

    await task.call("setMode", mode="act")
    await task.send(filler(20_000))
    rig.sim.script(calling("run_command", command="git init"))
    turn = task.begin()
    await task.pending()
    rig.write("AGENTS.md", "Be brief.")
    first = (await task.chat("user"))[0]["id"]
    for name, params in (
        ("answer", {}),
        ("refreshPrompt", {"method": "append"}),
        ("refreshPrompt", {"method": "rebuild"}),
        ("compact", {}),
        ("undoCompaction", {}),
        ("setChecklist", {"items": [{"text": "Test it", "done": False}]}),
        ("rewind", {"itemId": first, "chat": True, "files": True, "conflicts": "keep"}),
    ):
        on_the_loop.clear()
        await (task.answer("always") if name == "answer" else task.call(name, **params))
        await turn
        assert on_the_loop and not any(on_the_loop), name


async def test_a_message_waits_for_a_refresh_that_is_on_its_way_to_a_slow_disk(rig, monkeypatch):
    task, other = await started(rig, 100), await started(rig, 100)
    saving, may_save = hold_prompt_saves(monkeypatch)
    rig.write("AGENTS.md", "Answer in Welsh.")
    refreshing = asyncio.ensure_future(task.call("refreshPrompt", method="rebuild"))
    await until(saving.is_set)
    turn = task.begin()
    assert (await other.send())["status"] == "idle" and len(rig.steps) == 3
    may_save.set()
    await asyncio.gather(refreshing, turn)
    assert rig.sent("Answer in Welsh.") == 1


async def test_requests_keep_their_order_on_a_slow_disk(rig, monkeypatch):
    task, other = await started(rig, 100), await started(rig, 100)
    may_save, save = threading.Event(), TaskFolder.save

    def slowly(folder, choices):
        assert may_save.wait(10), "The sidecar stood still meanwhile."
        save(folder, choices)

    monkeypatch.setattr(TaskFolder, "save", slowly)
    modes = [task.call("setMode", mode=mode) for mode in ("plan", "act", "plan")]
    planning = asyncio.gather(task.call("renameTask", title="Renamed"), *modes)
    sends = [task.begin("First."), task.begin("Second.")]
    assert (await other.send())["status"] == "idle" and len(rig.steps) == 3
    rig.sim.script(calling("write_file", path="a.txt", content="a"))
    may_save.set()
    await asyncio.gather(planning, *sends)
    assert [each["text"] for each in await task.chat("user")][1:] == ["First.", "Second."]
    assert not (rig.workspace / "a.txt").exists() and rig.sent("Plan mode allows only reading")


async def test_a_corporate_certificate_is_explained_then_trusted(any_rig, certificate, monkeypatch):
    rig = any_rig
    serve_over_tls(rig, certificate)
    task = await rig.start()
    assert "SSL_CERT_FILE" in (await rig.finish(task.send()))["error"]
    assert rig.sim.exchanges == []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    await rig.restart(task)
    assert (await task.call("resume"))["status"] == "idle"


async def test_a_home_that_is_moved_to_a_new_container_keeps_its_tasks(rig, tmp_path):
    rig.sim.script(calling("list_files"))
    task = await started(rig)
    await rig.client.close()
    moved = shutil.move(rig.home, tmp_path / "volume")
    rig.client = LocalClient(moved, rig.environment | {"THERMOS_HOME": str(moved)}, rig.clock)
    [listed] = (await rig.client.call("listTasks"))["tasks"]
    task = TaskHandle(rig, listed["taskId"])
    await task.call("openTask")
    await task.send()
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)
