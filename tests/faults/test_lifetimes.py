"""However the sidecar ends, its commands, MCP servers, browser and pings end with it."""

import asyncio
import json
import os
import shlex
import shutil
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.client import until
from tests.support.effort import effort
from tests.support.forks import has_ended
from tests.support.frames import SidecarGoneError
from tests.support.mcp import Scripted
from tests.support.replies import calling
from tests.support.work import sent_for, started

ENDINGS = ("stdin closed", "SIGTERM", "SIGKILL")
STUBBORN = "trap '' TERM HUP; sleep 600"


async def end(rig, ending):
    if ending == "stdin closed":
        rig.client.writer.write_eof()
    else:
        rig.client.process.send_signal(signal.Signals[ending])
    await rig.client.ended()


@pytest.mark.parametrize("ending", ENDINGS)
async def test_no_command_or_mcp_server_outlives_it(forked, tmp_path, ending):
    rig, server = forked, Scripted(tmp_path / "server").script("echo", linger=True)
    (rig.home / "mcp.json").write_text(json.dumps({"servers": {"stubborn": server.entry}}))
    task = await rig.start()
    daemon = f"(setsid sh -c {shlex.quote(f'echo $$ > daemon.pid; {STUBBORN}')} >/dev/null 2>&1 &)"
    rig.sim.script(calling("run_command", command=f"{daemon}; {STUBBORN}"))
    turn, marker = task.begin(), rig.workspace / "daemon.pid"
    await until(lambda: server.pids() and marker.exists() and marker.read_text())
    named = [psutil.Process(pid) for pid in (*server.pids(), int(marker.read_text()))]
    started_by_it = [*named, *rig.client.process.children(recursive=True)]

    await end(rig, ending)
    await until(lambda: all(map(has_ended, started_by_it)))
    with suppress(SidecarGoneError):
        await turn


@pytest.mark.parametrize("ending", effort(ENDINGS[1:2], ENDINGS))
async def test_no_browser_outlives_it(forked, tmp_path, ending):
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    rig, offline = forked, tmp_path / "chromium"
    command = shlex.join([program, "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"])
    offline.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    offline.chmod(0o755)
    rig.set_settings({"browser.enabled": True, "browser.path": str(offline)})
    page = rig.write("page.html", "<p>Opened</p>")
    task = await rig.start()
    rig.sim.script(calling("browser", action="open", url=page.as_uri()))
    await task.send()
    assert "Opened" in (await task.chat("tool"))[0]["text"]
    started_by_it = rig.client.process.children(recursive=True)
    assert any("chrom" in each.name() for each in started_by_it)

    await end(rig, ending)
    await until(lambda: all(map(has_ended, started_by_it)))


async def test_pings_end_with_the_window_and_leave_no_timer(rig):
    await started(rig)
    await rig.pass_time(300)
    assert len(sent_for(rig, "keepalive")) == 1 and rig.clock.next_deadline()
    await rig.client.close()
    await asyncio.sleep(0)
    assert rig.clock.next_deadline() is None
    await rig.pass_time(3600)
    assert len(sent_for(rig, "keepalive")) == 1


async def test_a_sidecar_with_a_ping_due_exits_when_its_window_goes(forked):
    task = await started(forked)
    await until(lambda: "until" in (task.pushed["cache"].get("keepAlive") or ""))
    await forked.client.close()
    assert has_ended(forked.client.process) and not sent_for(forked, "keepalive")
