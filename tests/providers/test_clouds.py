"""Tasks on each simulated cloud: the prefix, pings, the bill, and credentials that expire."""

import json
import socket
import sys
from types import SimpleNamespace

import pytest

from tests.support.clouds import CLOUDS, CloudUser
from tests.support.replies import calling
from tests.support.rig import KEY
from tests.support.wire import assert_each_extends, assert_each_reads_the_last, extends
from tests.support.work import causes, sent_for, started
from thermos.app.doctor import run_checks
from thermos.models.profile import traits_for
from thermos.providers.common.base import ProviderError, WireRequest
from thermos.providers.sign_in import CloudSignIn
from thermos.simulator import Fault, Reply

REMEDIES = {
    "bedrock": "aws sso login",
    "vertex": "gcloud auth application-default login",
    "foundry": "az login",
    "azure": "az login",
}


@pytest.fixture(params=CLOUDS)
def user(request, make_rig, monkeypatch):
    rig = make_rig(CLOUDS[request.param][0], dialect=request.param)
    user = CloudUser(rig, request.param, monkeypatch)
    user.sign_in()
    yield user
    user.close()


def only(*clouds):
    return pytest.mark.parametrize("user", clouds, indirect=True)


def assert_no_secret(user):
    rig = user.rig
    stored = b"".join(path.read_bytes() for path in rig.home.rglob("*") if path.is_file())
    shown = json.dumps([rig.client.states, rig.client.deltas]).encode()
    assert not [each for each in user.secrets if each.encode() in stored + shown]


async def test_a_task_keeps_its_prefix_is_pinged_and_is_billed_as_the_cloud_bills(user):
    rig = user.rig
    rig.write("a.txt", "Some text.")
    task = await started(rig)
    await rig.pass_time(1)
    await rig.pass_time(task.pushed["cache"]["expiresAt"] - rig.clock.now() + 60)
    [ping] = sent_for(rig, "keepalive")
    assert extends(rig.steps[0], ping) and ping.read == rig.steps[0].cacheable_tokens
    rig.write("AGENTS.md", "Keep prices in cents.")
    await task.call("refreshPrompt", method="append")
    rig.sim.script(Reply(calls=calling("read_file", path="a.txt").calls, thinking="Hmm."))
    await task.send()
    await rig.restart(task)
    state = await task.send()
    assert state["status"] == "idle" and rig.sent("Keep prices in cents.") == 1
    assert all(each.accepted for each in rig.sim.exchanges)
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)
    assert await causes(task) == []
    assert state["cost"]["totalUsd"] == pytest.approx(rig.sim.total_usd)
    assert_no_secret(user)


async def test_an_expired_sign_in_says_what_to_do_and_a_new_one_needs_no_restart(user):
    rig, task = user.rig, await started(user.rig)
    user.expire()
    state = await task.send()
    assert state["status"] == "failed" and REMEDIES[user.cloud] in state["error"]
    assert len(rig.sim.exchanges) == 2
    user.sign_in()
    await task.call("resume")
    state = await task.send()
    assert state["status"] == "idle" and await causes(task) == []
    assert state["cost"]["totalUsd"] == pytest.approx(rig.sim.total_usd)
    assert_each_reads_the_last(rig.steps)
    assert_no_secret(user)


async def test_credentials_that_were_replaced_meanwhile_are_found_unnoticed(user):
    rig, task = user.rig, await started(user.rig)
    user.expire()
    user.sign_in()
    assert (await task.send())["status"] == "idle"
    _, refused, accepted = rig.sim.exchanges
    assert refused.status in (401, 403) and refused.raw == accepted.raw


@only("vertex")
@pytest.mark.parametrize(("seconds", "tokens"), [(3600, 1), (5, 2)])
async def test_a_token_is_kept_until_it_is_about_to_expire(user, seconds, tokens):
    user.token_seconds = seconds
    await (await started(user.rig)).send()
    assert len({each.headers["authorization"] for each in user.rig.sim.exchanges}) == tokens


async def test_doctor_and_the_profile_test_sign_in(user, monkeypatch):
    rig = user.rig
    monkeypatch.chdir(rig.workspace)
    await rig.connect()
    checks = (await rig.client.call("testProfile", profile="main"))["checks"]
    assert {each["status"] for each in checks} == {"ok"} and len(checks) == 4

    async def profile_check():
        await rig.restart()
        checks = run_checks(rig.client.controller, None, False)
        return await anext(each async for each in checks if each.name == "Profile main")

    assert "credentials" in (await profile_check()).detail
    rig.home.with_name("sign-in").unlink()
    check = await profile_check()
    assert check.status == "failed" and REMEDIES[user.cloud] in check.detail


@only("bedrock", "foundry", "azure")
async def test_an_api_key_needs_no_extra(user, monkeypatch):
    for module in ("boto3", "azure.identity"):
        monkeypatch.setitem(sys.modules, module, None)
    rig = user.rig
    task = await rig.start()
    [profile] = (await rig.client.call("listProfiles"))["profiles"]
    error = (await task.send())["error"]
    assert (
        f"its {profile['extra']} extra" in error and f'"{sys.executable}" -m pip install' in error
    )
    assert not profile["needsKey"] and not rig.sim.exchanges

    await rig.client.call("setKeys", keys={"main": KEY})
    assert not (await rig.client.call("listProfiles"))["profiles"][0].get("extra")
    assert (await task.send())["status"] == "idle"


@only("bedrock")
async def test_a_named_aws_profile_is_used_and_its_secrets_are_masked(user):
    rig = user.rig
    user.sign_in("work")
    user.set_profile(awsProfile="work")
    rig.write("notes.txt", " ".join(user.secrets[-2:]))
    task = await rig.start()
    rig.sim.script(calling("read_file", path="notes.txt"), Reply("Done."))
    assert (await task.send())["status"] == "idle"
    assert rig.sent("[API key removed] [API key removed]") == 1
    assert rig.steps[0].headers["x-amz-security-token"] == user.secrets[-1]


@only("bedrock", "vertex")
async def test_a_regional_endpoint_is_booked_at_its_own_price(user):
    rig = user.rig
    url = rig.sim.base_url(rig.api).replace("/global", "/us-east5")
    user.set_profile(baseUrl=url, model=CLOUDS[user.cloud][1].replace("global.", "us."))
    state = await (await rig.start()).send()
    [step] = rig.steps
    assert step.input_usd == pytest.approx(1.1 * (2 * step.uncached + 2.5 * step.written) / 1e6)
    assert state["cost"]["totalUsd"] == pytest.approx(step.usd)


@only("bedrock")
async def test_a_cloud_that_refuses_pings_gets_no_more(user):
    rig, task = user.rig, await started(user.rig)
    rig.sim.fail(Fault.status(400, "max_tokens: Input should be greater than or equal to 1"))
    await rig.pass_time(290)
    await rig.restart(task)
    await task.send()
    await rig.pass_time(3600)
    assert [each.status for each in sent_for(rig, "keepalive")] == [400]


@only("bedrock")
async def test_a_request_past_the_clouds_limit_is_not_sent(user):
    await user.rig.connect()
    services = user.rig.client.controller.services
    profile, request = services.config.profile(None), WireRequest("/", b" " * 21_000_000, {})
    endpoint = services.config.endpoint(profile)
    with pytest.raises(ProviderError, match=r"21\.0 MB, where this cloud takes 20 MB") as raised:
        await services.transport.send(traits_for(profile), endpoint, request, None)
    assert raised.value.kind == "overflow" and not user.rig.sim.exchanges


@only("vertex")
async def test_loading_and_listing_look_for_no_credentials(user):
    await user.rig.start()
    await user.rig.client.controller.services.preload(None)
    listed = await user.rig.client.call("listModels", profile="main")
    assert "does not list" in json.dumps(listed)
    assert len(user.secrets) == 1 and not user.rig.sim.listings


@only("vertex")
async def test_google_is_given_its_own_request_object(user, monkeypatch):
    """It mounts the certificates for a Compute Engine machine on that object's session."""
    from google.auth.transport.requests import Request

    given = []
    found = SimpleNamespace(valid=False, token="dummy-token", refresh=given.append)
    monkeypatch.setattr("google.auth.default", lambda scopes: (found, None))
    await user.rig.connect()
    profile = user.rig.client.controller.config.profile("main")
    await CloudSignIn("vertex", profile, lambda _: None).current()
    assert [type(each) for each in given] == [Request]


@only("bedrock")
async def test_a_credentials_service_that_is_down_is_no_reason_to_sign_in(user, monkeypatch):
    from botocore import credentials, utils

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        source = credentials.ContainerProvider({"AWS_CONTAINER_CREDENTIALS_FULL_URI": address})
        resolver = credentials.CredentialResolver([source])
        monkeypatch.setattr(credentials, "create_credential_resolver", lambda *_, **__: resolver)
        monkeypatch.setattr(utils.ContainerMetadataFetcher, "RETRY_ATTEMPTS", 1)
        await user.rig.connect()
        config = user.rig.client.controller.config
        with pytest.raises(ProviderError, match="Check the network") as raised:
            await config.endpoint(config.profile("main")).source.current()
    assert raised.value.kind == "unreachable"
