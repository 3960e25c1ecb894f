"""Signing in, end to end, against a server and an authorisation server from the SDK."""

import asyncio
import json
import logging
import socket
from contextlib import ExitStack, closing

import keyring.core
import pytest
from keyring.backends import fail
from mcp.shared.auth import OAuthClientInformationFull

from tests.support import keyrings
from tests.support.client import RequestError
from tests.support.inputs import compared, listed, put, run
from tests.support.mcp import definition
from tests.support.mcp_web import Authority, Tracker, browse
from tests.support.pty import Pty, needs_pty
from tests.support.wire import assert_each_extends
from thermos.mcp import oauth
from thermos.mcp.sign_ins import SignIns
from thermos.simulator import Call

WHOAMI = Call("use_tool", {"tool": "mcp__tracker__whoami"})


@pytest.fixture(autouse=True)
def ring(monkeypatch, tmp_path, rig, patience):
    rig.environment |= keyrings.environment(tmp_path / "keyring")
    monkeypatch.setenv("TEST_KEYRING", rig.environment["TEST_KEYRING"])
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring := keyrings.FolderKeyring())
    return ring


@pytest.fixture
def site():
    with ExitStack() as stack:
        yield lambda made: stack.enter_context(closing(made))


@pytest.fixture
def authority(site):
    return site(Authority())


@pytest.fixture
def tracker(site, authority, rig):
    return define(rig, site(Tracker(authority)))


def define(rig, tracker, **fields):
    servers = {"tracker": {"url": tracker.url, **fields}}
    put(rig.home / "mcp.json", json.dumps({"mcpServers": servers}))
    return tracker


async def in_browser(page):
    await asyncio.to_thread(browse, page["url"])
    await asyncio.Event().wait()


async def sign(rig, method="signIn", show=in_browser):
    rig.client.answers["thermos/showSignIn"] = show
    await rig.client.call(method, workspace=rig.workspace.as_uri(), input_id="mcp:tracker")


async def signed_in(rig):
    task = await rig.start()
    await sign(rig)
    return task


async def row(task):
    await task.connection.client.controller.task(task.id).workspace.hub.settle(60)
    return (await listed(task))[0]["mcp:tracker"]


async def whoami(task):
    return (await run(task, WHOAMI))[0]["text"]


def files_in(folder):
    return "".join(path.read_text("latin-1") for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("sse", [False, True])
async def test_from_refusal_to_sign_out(rig, site, authority, ring, tmp_path, caplog, sse):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "sse_starlette")  # The test's own server.
    caplog.handler.setLevel(logging.DEBUG)
    tracker = define(rig, site(Tracker(authority, sse=sse)))
    task = await rig.start()
    assert (await row(task))["signIn"] == "needed"
    assert "thermos mcp login tracker" in (await run(task, Call("use_tool", {})))[0]["text"]
    assert (authority.asked, authority.clients, ring.reads) == ([], {}, 0)

    await sign(rig)
    assert (await row(task)).keys() & {"signIn", "signedIn"} == {"signedIn"}
    assert await whoami(task) == "read by [hidden]"
    assert authority.asked[0].resource == tracker.url

    await rig.restart(task)
    authority.access.clear()
    assert await whoami(task) == "read by [hidden]"
    assert (len(authority.asked), authority.refreshes) == (1, 1)
    assert authority.issued[-1] in files_in(tmp_path / "keyring")

    await sign(rig, "signOut")
    assert (authority.refresh, files_in(tmp_path / "keyring")) == ({}, "")
    assert "it needs you to sign in" in await whoami(task)
    assert (await row(task)).keys() & {"signIn", "signedIn"} == {"signIn"}

    assert_each_extends(rig.steps)
    told = json.dumps([rig.client.states, rig.client.deltas])
    seen = [files_in(rig.home), caplog.text, told, *(x.raw.decode() for x in rig.steps)]
    assert [token for token in authority.issued if token in "".join(seen)] == []


async def test_an_editor_keeps_the_tokens_itself(rig, tracker, authority, tmp_path):
    kept, ended = {}, asyncio.Event()

    def write(secret):
        kept[secret["key"]] = secret.get("value")

    async def show(page):
        await asyncio.to_thread(browse, page["url"])
        await ended.wait()  # As VS Code does, it answers after the sign-in has ended.
        return {}

    rig.stdio = True
    await rig.connect()
    answer = rig.client.lsp.feature
    answer("thermos/readSecret")(lambda secret: secret | {"value": kept.get(secret["key"])})
    answer("thermos/writeSecret")(write)
    answer("thermos/showSignIn")(show)
    await rig.client.call("configure", user={}, workspace={}, keeps_secrets=True)
    server = {"workspace": rig.workspace.as_uri(), "input_id": "mcp:tracker"}
    await rig.client.call("signIn", **server)  # With no task open.
    ended.set()
    assert authority.issued[0] in str(kept) and files_in(tmp_path / "keyring") == ""
    await rig.client.call("signOut", **server)
    assert (list(kept.values()), authority.refresh) == ([None], {})


async def test_a_token_is_renewed_before_it_expires_and_once_for_all(
    rig, tracker, authority, tmp_path
):
    authority.lifetime = 1
    await rig.connect()
    await sign(rig)
    authority.lifetime = 3600
    await asyncio.sleep(1)
    (other := tmp_path / "other").mkdir()
    tasks = await asyncio.gather(*map(rig.client.controller.start, (rig.workspace, other)))
    hubs = [task.workspace.hub for task in tasks] * 3
    results = await asyncio.gather(*(hub.call("mcp__tracker__whoami", {}) for hub in hubs))
    assert {each.text for each in results} == {"read by [hidden]"}
    assert authority.refreshes == 1 and set(tracker.bearers) == {f"Bearer {authority.issued[2]}"}


async def test_a_revoked_sign_in_is_not_drift_and_opens_nothing(rig, tracker, authority):
    await rig.connect()
    await sign(rig)
    task = await rig.start()
    await authority.revoke_token(None)
    assert "it needs you to sign in" in await whoami(task)
    assert (await row(task))["signIn"] == "needed" and len(authority.asked) == 1
    assert (await compared(task))["status"] == "fresh"
    await sign(rig)
    assert await whoami(task) == "read by [hidden]"


async def test_the_next_sign_in_asks_for_the_scope_that_a_call_lacked(rig, tracker):
    task = await signed_in(rig)
    await row(task)
    tracker.refusal = (403, 'Bearer error="insufficient_scope", scope="write"')
    assert "sign in again, for more access" in await whoami(task)
    tracker.refusal = None
    await rig.restart(task)
    await sign(rig)
    assert sorted((await whoami(task)).split()[:2]) == ["read", "write"]


async def test_a_session_takes_up_a_sign_in_from_elsewhere(
    rig, site, authority, hub, connect, tmp_path
):
    """The server lists its tools for anyone, and refuses only a call."""
    tracker = define(rig, site(Tracker(authority)))
    await signed_in(rig)
    server = definition("tracker", url=tracker.url)
    tracker.guest = authority.issued[0]
    await connect(server)
    tracker.guest = None
    assert "it needs you to sign in" in (await hub.call("mcp__tracker__whoami", {})).text
    await oauth.sign_in(
        SignIns(tmp_path / "sign-ins"), server, lambda x: in_browser({"url": x.url})
    )
    assert (await hub.call("mcp__tracker__whoami", {})).text == "read by [hidden]"


async def test_tokens_do_not_follow_a_name_to_another_address(rig, site, tracker, authority):
    task = await signed_in(rig)
    moved = define(rig, site(Tracker(authority)))
    await listed(task)
    assert (await row(task))["signIn"] == "needed"
    assert moved.bearers == []


async def test_a_browser_on_another_machine_and_a_wrong_paste(rig, tracker):
    task, pages = await rig.start(), []

    async def paste(page):
        pages.append(page)
        if len(pages) < 3:
            return {"address": ["http://[", page["url"]][len(pages) - 1]}
        address = await asyncio.to_thread(browse, page["url"], comes_back=False)
        return {"address": f" {address.removeprefix('http://')}\n"}

    await sign(rig, show=paste)
    assert ["problem" in page for page in pages] == [False, True, True]
    assert await whoami(task) == "read by [hidden]"


async def test_giving_up_and_being_denied_store_nothing(rig, tracker, authority, tmp_path):
    async def give_up(_):
        return {}

    task = await rig.start()
    await sign(rig, show=give_up)
    authority.denies = True
    with pytest.raises(RequestError, match="access was denied"):
        await sign(rig)
    assert "signedIn" not in await row(task) and files_in(tmp_path / "keyring") == ""


async def test_a_client_that_was_registered_by_hand(rig, site):
    authority = site(Authority(registers=False))
    tracker = define(rig, site(Tracker(authority)))
    task = await rig.start()
    with pytest.raises(RequestError, match='"clientId" and "callbackPort"'):
        await sign(rig)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    authority.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret=(secret := "a-client-secret"),
        token_endpoint_auth_method="client_secret_post",
        redirect_uris=[f"http://localhost:{port}/callback"],
        scope="read write",
    )
    rig.environment["TRACKER_SECRET"] = secret
    client = {"clientId": "ours", "clientSecret": "${TRACKER_SECRET}", "callbackPort": port}
    define(rig, tracker, oauth=client | {"scopes": "read write"})
    await rig.restart(task)
    await sign(rig)
    await rig.restart(task)
    authority.access.clear()
    assert await whoami(task) == "read write by [hidden]"


async def test_a_keyring_with_small_entries(rig, tracker, ring, monkeypatch, tmp_path):
    monkeypatch.setattr("thermos.store.system_keyring.PIECE_CHARACTERS", 300)
    ring.longest = 300
    assert await whoami(await signed_in(rig)) == "read by [hidden]"
    await sign(rig, "signOut")
    assert list((tmp_path / "keyring").iterdir()) == []


@pytest.mark.parametrize("is_plain", [False, True])
async def test_without_a_secure_keyring(rig, tracker, authority, ring, monkeypatch, is_plain):
    ring.priority = 0.5
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring if is_plain else fail.Keyring())
    with pytest.raises(RequestError, match=r"keyring.*none that is secure"):
        await signed_in(rig)
    assert authority.clients == {}


async def test_only_a_server_that_the_user_agreed_to_and_that_has_no_header(rig, tracker):
    (rig.home / "mcp.json").rename(rig.workspace / ".mcp.json")
    with pytest.raises(RequestError, match="First agree"):
        await signed_in(rig)
    (rig.workspace / ".mcp.json").unlink()
    define(rig, tracker, headers={"authorization": "Bearer wrong"})
    with pytest.raises(RequestError, match="credentials of its own"):
        await signed_in(rig)
    entry = await row(await rig.start())
    assert "signIn" not in entry and 'check the token in its "headers"' in entry["note"]


@needs_pty
async def test_in_a_terminal(rig, tracker, authority, tmp_path):
    def log_in():
        with Pty(rig, "mcp", "login", "tracker", "--no-browser", columns=900) as terminal:
            terminal.expect("Paste that page's address")
            url = next(line for line in terminal.lines if line.startswith("http"))
            terminal.type(browse(url, comes_back=False) + "\r")
            terminal.expect("Signed in to tracker.")

    def log_out():
        with Pty(rig, "mcp", "logout", "tracker") as terminal:
            terminal.expect("Signed out of tracker.")

    task = await rig.start()
    await asyncio.to_thread(log_in)
    assert await whoami(task) == "read by [hidden]"
    await asyncio.to_thread(log_out)
    assert "it needs you to sign in" in await whoami(task)
    assert authority.refresh == {}
