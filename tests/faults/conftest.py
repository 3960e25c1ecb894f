import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.forks import Forks
from thermos.tools.core.base import ToolContext
from thermos.tools.core.services import Resources


@pytest.fixture
def context(tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo\n")
    (tmp_path / ".env").write_text("hidden-value")
    return ToolContext(
        workspace=tmp_path,
        output_dir=tmp_path / "output",
        readable_dirs=(),
        seen={},
        environment=dict(os.environ),
        resources=Resources(),
        services=None,
        ripgrep=None,
        redact=lambda text: text,
    )


@pytest.fixture(scope="session")
def launcher():
    if sys.platform != "linux":
        pytest.skip("Forking a loaded Python is safe only on Linux.")
    with tempfile.TemporaryDirectory() as folder:  # pytest's are too long for a socket.
        launcher = Forks(Path(folder))
        yield launcher
        launcher.close()


@pytest.fixture
def forks(launcher):
    yield launcher
    launcher.disarm()


@pytest.fixture
def forked(forks, make_rig):
    """A rig whose sidecar is a real process."""
    return forks.adopt(make_rig(stdio=True))
