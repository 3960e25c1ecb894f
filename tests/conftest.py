import itertools
import signal

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import no_clouds, wine  # noqa: E402
from tests.support.rig import APIS, Rig  # noqa: E402
from tests.support.tls import make_certificate  # noqa: E402

# A shell's background job ignores Ctrl+C, and so would each command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
no_clouds.cut_off()


def pytest_configure(config):
    if wine.IS_WINE:
        config.pluginmanager.register(wine)


@pytest.fixture
async def make_rig(tmp_path):
    rigs, numbers = [], itertools.count()

    def make(*args, **options):
        root = tmp_path / f"rig-{next(numbers)}"
        root.mkdir()
        rigs.append(Rig(root, *args, **options))
        return rigs[-1]

    yield make
    for each in rigs:
        await each.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture(params=APIS)
def any_rig(request, make_rig):
    """Once for each API format."""
    return make_rig(request.param)


@pytest.fixture
def patience(monkeypatch):
    """How long a new task waits for MCP servers. A busy machine must not make one late."""

    def wait(seconds):
        monkeypatch.setattr("thermos.mcp.hub.WAIT_SECONDS", seconds)

    wait(60)
    return wait


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))
