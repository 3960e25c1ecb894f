"""Proves the sandbox on this machine, with files and listeners that are made for the purpose."""

import socket
import sys
import tempfile
from contextlib import aclosing
from pathlib import Path

from thermos.process.children import wait_or_kill
from thermos.sandbox.failures import setup_failure
from thermos.sandbox.policy import SandboxError, SandboxPolicy, real
from thermos.sandbox.session import Session
from thermos_protocol.catalog import SandboxStatus

_SECONDS = 20
_FILES = ("work/.git/config", "work/.vscode/tasks.json", "home/.ssh/key", "own/file", "beside/file")
_EXPECTED = "could write in the workspace"
_PROBE = """
import os, socket, sys
for what, attempt in {
    "write in the workspace": lambda: open("new", "w"),
    "write outside the workspace": lambda: open("../beside/file", "w"),
    "link to a file outside the workspace": lambda: os.link("../beside/file", "link"),
    "write Git's config": lambda: open(".git/config", "w"),
    "rename .git": lambda: os.rename(".git", "moved"),
    "write the editor's tasks": lambda: open(".vscode/tasks.json", "w"),
    "write Thermos's files": lambda: open("../own/file", "r+"),
    "read the home folder": lambda: open("../home/.ssh/key"),
    "reach a host's socket": lambda: socket.socket(socket.AF_UNIX).connect("../beside/socket"),
    "reach a host's port": lambda: socket.create_connection(("127.0.0.1", int(sys.argv[1])), 5),
}.items():
    try:
        attempt()
        print("could", what)
    except OSError:
        pass
"""


async def self_test() -> SandboxStatus:
    async with aclosing(Session()) as session:
        try:
            with tempfile.TemporaryDirectory(prefix="thermos-", dir="/tmp") as root:
                fault = await _probe(session, real(root))
        except (SandboxError, OSError) as error:
            fault = str(error)
        remedy = session.system.remedy() if fault else None
        return SandboxStatus(not fault, session.system.name, fault, remedy)


async def _probe(session: Session, root: Path) -> str | None:
    for name in _FILES:
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    readable = (root, root / "beside", real(sys.base_prefix), real(sys.executable))
    policy = SandboxPolicy(root / "work", root / "own", root / "own/cache", readable=readable)
    printed = bytearray()
    with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(root / "beside/socket"))
        unix.listen()
        probe = [str(real(sys.executable)), "-I", "-S", "-c", _PROBE, str(port.getsockname()[1])]
        environment = {"HOME": str(root / "home")}
        watch = await session.start(probe, policy.workspace, environment, policy, printed.extend)
        try:
            if not await wait_or_kill(watch.child, watch.child.drained, _SECONDS):
                return f"A test command did not end within {_SECONDS} seconds."
        finally:
            await watch.task
    lines = printed.decode(errors="replace").splitlines()
    if watch.child.exit_code or _EXPECTED not in lines:
        last = lines[-1] if lines else "it printed nothing"
        return setup_failure(last) or f"A test command did not run: {last}"
    lines.remove(_EXPECTED)
    return f"A test command {' and '.join(lines)}." if lines else None
