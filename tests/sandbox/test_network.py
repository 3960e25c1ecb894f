"""Sockets, servers and processes. Every listener here is the test's own."""

import asyncio
import platform
import re
import socket
import urllib.request
import uuid
from contextlib import suppress

import psutil
import pytest

from tests.support.calls import command
from tests.support.client import until
from thermos.simulator import Call, Reply

CONNECT = """
import socket, sys
for address in {!r}:
    try:
        family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        socket.socket(family).connect(address)
        print("reached", repr(address))
    except OSError as error:
        print(error)
"""
SERVE = "python -m http.server {} --bind {}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


async def fetch(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return (await asyncio.to_thread(opener.open, f"http://127.0.0.1:{port}/page", None, 20)).read()


def listeners(port):
    found = psutil.net_connections("tcp")
    return [x.laddr.ip for x in found if x.laddr.port == port and x.status == "LISTEN"]


@pytest.fixture
def listen():
    made = []

    def make(address):
        made.append(socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET))
        made[-1].bind(address)
        made[-1].listen()
        return address if isinstance(address, str) else made[-1].getsockname()

    yield make
    for each in made:
        each.close()


async def test_the_hosts_sockets_are_out_of_reach(box, listen):
    (visible := box.root / "visible").mkdir()
    box.environment["PATH"] += f":{visible}"
    on_disk = [listen(str(x / "s")) for x in (visible, box.workspace, box.user, box.root)]
    (box.workspace / "link").symlink_to(on_disk[0])
    port, abstract = listen(("127.0.0.1", 0)), listen(f"\0{uuid.uuid4()}")
    box.write("connect.py", CONNECT.format([*on_disk, "link", abstract, port]))
    text = await box.run("python connect.py")
    assert "reached" not in text and text.count("Errno") == 7 and 'access=["network"]' in text

    text = await box.ask("python connect.py", "network")
    assert f"reached {port}" in text and not re.search("reached '[/l]", text)
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    assert text.count("reached") == 1 or kernel < (6, 12)
    assert (await box.ask("python connect.py", "unsandboxed")).count("reached") == 7


async def test_there_is_no_interface_but_loopback_and_own_sockets_work(box):
    box.write(
        "own.py",
        "import multiprocessing as m, socket\n"
        "print(socket.if_nameindex()[0], m.get_context('fork').Manager().list([7])[0])",
    )
    text = await box.run("python own.py; tail -n +2 /proc/net/route | wc -l")
    assert "(1, 'lo') 7\n0\n" in text


async def test_calls_that_no_namespace_confines_are_refused(box):
    box.write(
        "calls.py",
        "import ctypes, errno, platform\n"
        "libc = ctypes.CDLL(None, use_errno=True)\n"
        "keyctl = {'x86_64': 250, 'aarch64': 219}[platform.machine()]\n"
        "for call in (lambda: libc.socket(40, -1, 0), lambda: libc.syscall(keyctl, -1)):\n"
        "    call(); print(errno.errorcode[ctypes.get_errno()])",
    )
    assert (await box.run("python calls.py")).startswith("ENOSYS\nENOSYS\n")
    assert (await box.ask("python calls.py", "network")).startswith("ENOSYS\nENOSYS\n")


@pytest.mark.parametrize("address", ["0.0.0.0", "127.0.0.1"])
async def test_a_server_is_reached_by_the_next_command_and_on_the_hosts_loopback(box, address):
    port = free_port()
    box.write("page", "served")
    await box.run(SERVE.format(port, address), until="Serving")
    assert await fetch(port) == b"served" and listeners(port) == ["127.0.0.1"]
    box.write("connect.py", CONNECT.format([("127.0.0.1", port)]))
    assert "reached" in await box.run("python connect.py")

    first, box.task = box.task, None
    assert "refused" in await box.run("python connect.py")
    box.task = first
    await box.call(Call("check_command", {"id": 1, "stop": True}))
    await until(lambda: not listeners(port))


async def test_a_port_that_is_taken_outside_gets_another(box, listen):
    _, port = listen(("127.0.0.1", 0))
    box.write("page", "served")
    text = await box.run(f"{SERVE.format(port, '127.0.0.1')} &", until="Serving")
    assert await fetch(re.search(r"must use 127.0.0.1:(\d+)", text)[1]) == b"served"


def running(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.cmdline() == ["sleep", mark])
    return found


@pytest.mark.parametrize("ending", ["stop", "close", "kill"])
async def test_nothing_is_left_running(make_box, ending):
    box, port, mark = make_box(stdio=True), free_port(), f"999.{uuid.uuid4().int % 10**9}"
    task = await box.start("sandboxed")
    daemon = f"(trap '' TERM; setsid env -i sleep {mark} >/dev/null 2>&1 &)"
    box.sim.script(Reply(calls=[command(f"{daemon}; {SERVE.format(port, '127.0.0.1')}")]))
    turn = task.begin()
    await until(lambda: running(mark) and listeners(port), poll=0.05)
    started = psutil.Process(box.client.process.pid).children(recursive=True)
    if ending == "kill":
        await box.client.kill()
        turn.cancel()
        await until(lambda: not any(map(is_alive, started)))
    else:
        await task.call("cancel" if ending == "stop" else "closeTask")
        assert not running(mark)
    await asyncio.gather(turn, return_exceptions=True)
    await until(lambda: not (running(mark) or listeners(port)), poll=0.05)


def is_alive(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
