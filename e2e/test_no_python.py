"""The Linux package on a machine that has neither Python nor uv."""

import hashlib
import json
import os
import platform
import shutil
import sys
import tarfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from e2e.code_server import ENTRY, ROOT, VSIX, CodeServer
from e2e.conftest import missing
from e2e.scenario import last_message
from thermos.simulator import Call, Reply

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="It needs x86-64 Linux."
)

PACKAGE = VSIX.with_name("thermos-linux-x64.vsix")
PYTHON = ROOT / ".tools" / "served-python"
# uv puts the mirror in the place of this.
RELEASES = "https://github.com/astral-sh/python-build-standalone/releases/download"
ARCHIVE = "/1/cpython.tar.gz"


class Mirror(ThreadingHTTPServer):
    """Answers with `status`, and holds back half of the archive until `go` is set."""

    def __init__(self, archive):
        super().__init__(("127.0.0.1", 0), Download)
        self.archive, self.status, self.go, self.served = archive, 200, threading.Event(), []


class Download(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, half = self.server, len(self.server.archive) // 2
        if mirror.status != 200:
            return self.send_error(mirror.status)
        mirror.served.append(self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(mirror.archive)))
        self.end_headers()
        self.wfile.write(mirror.archive[:half])
        mirror.go.wait()
        return self.wfile.write(mirror.archive[half:])


@pytest.fixture
def mirror(tmp_path):
    for needed in (ENTRY, PACKAGE, PYTHON):
        if not needed.exists():
            missing(f"{needed} does not exist.")
    with tarfile.open(tmp_path / "python.tar.gz", "w:gz", compresslevel=0) as archive:
        for part in ("bin", "lib"):
            archive.add(PYTHON / part, f"python/{part}")
    with Mirror((tmp_path / "python.tar.gz").read_bytes()) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.go.set()
        server.shutdown()


@pytest.fixture
def code_server(tmp_path, mirror):
    # uv knows the hashes of its makers' archives, so this one needs a list of its own.
    entry = {"name": "cpython", "major": 3, "minor": 13, "patch": 0, "url": RELEASES + ARCHIVE}
    entry |= {"os": "linux", "libc": "gnu", "arch": {"family": "x86_64"}}
    entry["sha256"] = hashlib.sha256(mirror.archive).hexdigest()
    (listing := tmp_path / "pythons.json").write_text(json.dumps({"cpython": entry}))
    (programs := tmp_path / "bin").mkdir()
    for name in ("sh", "bash", "git"):
        (programs / name).symlink_to(shutil.which(name))
    hidden = ("UV_PYTHON", "XDG_DATA_HOME", "XDG_BIN_HOME")
    environ = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    environ |= {
        "PATH": str(programs),
        "SHELL": shutil.which("false"),  # A login shell would bring back the system's PATH.
        "UV_PYTHON_DOWNLOADS": "automatic",
        "UV_PYTHON_DOWNLOADS_JSON_URL": str(listing),
        "UV_PYTHON_INSTALL_MIRROR": f"http://127.0.0.1:{mirror.server_port}",
        "UV_HTTP_TIMEOUT": "300",
    }
    with closing(CodeServer(tmp_path, environ=environ, vsix=PACKAGE)) as server:
        yield server


def test_python_is_downloaded_and_a_turn_runs(open_window, code_server, mirror, provider, tmp_path):
    mirror.status = 403
    window = open_window(provider)
    page, panel = window.page, window.panel
    expect(panel.get_by_role("alert")).to_contain_text("Python could not be downloaded")
    expect(panel.get_by_role("alert")).to_contain_text("403 Forbidden")
    expect(panel.get_by_role("alert")).to_contain_text("HTTPS_PROXY")

    mirror.status = 200
    window.button("Try again").click()
    expect(panel.get_by_text("Downloading Python 3.13")).to_be_visible()
    mirror.go.set()
    window.wait_until_started()
    provider.script(Reply(calls=[Call("read_file", {"path": "cart.py"})]), Reply("It subtracts."))
    window.send("What does total do?")
    window.expect_reply("It subtracts.")
    assert "sum(prices)" in last_message(provider)

    (sidecar,) = code_server.sidecars()
    assert Path(sidecar.exe()).is_relative_to(code_server.storage / "python")
    assert sidecar.environ()["PATH"].endswith(str(tmp_path / "bin"))
    assert list((tmp_path / "user").rglob("python*")) == []
    licences = tmp_path.glob("extensions/thermos.*/dist/sidecar/uv/LICENSE-*")
    assert sorted(each.name for each in licences) == ["LICENSE-APACHE", "LICENSE-MIT"]

    window.reload()
    window.expect_reply("It subtracts.")
    assert mirror.served == [ARCHIVE]
    assert code_server.extension_log().count("Installing dependencies") == 1

    # The walkthrough knows what was done before it was first opened.
    window.command("Welcome: Open Walkthrough")
    window.choose("Get started with Thermos")
    done = page.locator(".getting-started-step:has(.codicon.complete) .step-title")
    expect(done).to_have_text(["Open the panel", "Connect a model", "Give it a task"])
