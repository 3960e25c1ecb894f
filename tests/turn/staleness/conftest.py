from functools import partial

import pytest

from tests.support.inputs import PADDING, Organisation, put
from tests.support.rig import APIS
from thermos.turn import staleness


@pytest.fixture(autouse=True)
def short_debounce(monkeypatch):
    quick = partial(staleness.PromptFreshnessInvalidationCoordinator, debounce=0.01)
    monkeypatch.setattr(staleness, "PromptFreshnessInvalidationCoordinator", quick)


@pytest.fixture(autouse=True)
def always_patient(patience):
    pass


@pytest.fixture
def rig_for(make_rig):
    def make(model):
        rig = make_rig(model if model in APIS else "anthropic-messages")
        if model not in APIS:
            rig.set_profiles(main=rig.profile(rig.api, model=model))
        put(rig.home / "rules/padding.md", PADDING)
        return rig

    return make


@pytest.fixture
def rig(rig_for):
    return rig_for("anthropic-messages")


@pytest.fixture(params=[*APIS, "claude-sonnet-5"])
def any_rig(request, rig_for):
    """Each API format, and a model that takes no system messages."""
    return rig_for(request.param)


@pytest.fixture
def organisation():
    with Organisation() as server:
        yield server
        server.shutdown()
