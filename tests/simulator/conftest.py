import os
from contextlib import ExitStack

import pytest

from tests.simulator.wire import Wire


@pytest.fixture(autouse=True)
def no_real_providers(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Wire(**options))


@pytest.fixture
def wire(connect):
    return connect()
