"""What reaches the server, and what the user is told when a request fails."""

import asyncio
import json
import socket
import traceback

import pytest

from tests.support.providers import KEY, Conversation, canned_server
from thermos.providers.common.base import Endpoint, ProviderError
from thermos.providers.failures import Failures
from thermos.providers.transport import Timeouts, Transport
from thermos.simulator import Call, Fault, Reply


async def failure(chat, *messages, **options):
    with pytest.raises(ProviderError) as caught:
        await chat.send(*messages, **options)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    return caught.value


def talking_to(url, transport, api="openai-responses", key=KEY):
    return Conversation(api, transport=transport, endpoint=Endpoint(url, key))


async def test_the_bytes_arrive_unchanged(start, api):
    sim, chat = start(api)
    chat.add("Héllo ☕")
    body = chat.request("subagent").body
    await chat.send(purpose="subagent")
    assert (sim.exchanges[0].raw, sim.exchanges[0].purpose) == (body, "subagent")
    assert chat.heard.acceptances == 1


@pytest.mark.parametrize(
    ("fault", "kind", "accepted"),
    [
        (Fault.status(401, f"Incorrect key: {KEY}"), "auth", 0),
        (Fault.status(429, retry_after=7), "rate_limit", 0),
        (Fault.status(400, "Your credit balance is too low"), "billing", 0),
        (Fault.status(404), "not_found", 0),
        (Fault.status(529), "unavailable", 0),
        (Fault.cut(0), "cut", 0),
        (Fault.cut(2), "cut", 1),
        (Fault.reset(2), "cut", 1),
        (Fault.malformed(2), "cut", 1),
        (Fault.error_event(0), "unavailable", 0),
        (Fault.error_event(2), "unavailable", 1),
    ],
    ids=lambda value: getattr(value, "kind", value),
)
async def test_a_fault_fails_one_attempt(start, api, fault, kind, accepted):
    sim, chat = start(api)
    sim.fail(fault)
    error = await failure(chat, "Hello.")
    assert (error.kind, error.retry_after) == (kind, fault.retry_after)
    assert (chat.heard.acceptances, len(sim.exchanges)) == (accepted, 1)
    assert (await chat.send()).stop == "end"


async def test_the_simulators_own_objections_are_recognised(start, api):
    sim, chat = start(api)
    sim.script(Reply(calls=[Call("read_file")]))
    await chat.send("Hello.")
    assert (await failure(chat, "No result was given.")).kind == "pairing"
    del chat.history[1:]
    sim.window = 100
    assert (await failure(chat)).kind == "overflow"


async def test_thinking_behind_an_edit_is_recognised(start):
    sim, chat = start("anthropic-messages")
    sim.script(Reply("Yes.", "Hm."))
    await chat.send("Hello.")
    chat.add("Edited.")
    chat.history[0] = chat.history[-1]
    assert (await failure(chat)).kind == "thinking"


async def test_a_strict_server_sheds_cache_fields_one_by_one(start):
    _, chat = start("openai-chat", "gpt-5.5", server="gemini")
    chat.add("Hello.")
    rejected = set()
    for _ in range(2):
        error = await failure(chat, rejected_fields=rejected)
        assert error.kind == "option"
        rejected.add(error.rejected_field)
    assert rejected == {"store", "prompt_cache_key"}
    assert (await chat.send(rejected_fields=rejected)).stop == "end"


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (429, {"error": {"code": "insufficient_quota", "message": "Quota."}}, "billing", "Quota"),
        (429, {"error": {"message": "You reached your monthly spend cap"}}, "billing", "cap"),
        (400, {"error": {"type": "exceed_context_size_error"}}, "overflow", "too long"),
        (400, [{"error": {"message": "API key not valid."}}], "auth", "API key"),
        (400, {"error": {"message": "At most 4 prompt_cache_breakpoint"}}, "refused", "At most"),
        (400, {"error": {"message": "Unknown parameter: session_id"}}, "refused", "session_id"),
        (404, {"error": "model 'x' not found"}, "not_found", "model 'x'"),
        (200, {"error": {"code": 402, "message": "Add credits"}}, "billing", "Add credits"),
        (502, "<html><title>Bad Gateway</title><body>…", "unavailable", "Bad Gateway"),
        (200, "<html><title>Wi-Fi sign-in</title>", "not_found", "Wi-Fi sign-in"),
    ],
)
async def test_errors_as_servers_word_them(transport, status, body, kind, words):
    headers = {"content-type": "text/html"} if isinstance(body, str) else {}
    with canned_server(status, body, headers) as (url, _):
        error = await failure(talking_to(url, transport), "Hello.")
    assert error.kind == kind
    assert words in str(error)
    assert "<" not in str(error)


def test_a_date_to_retry_at_is_read_on_the_servers_clock():
    failures = Failures("https://api.anthropic.com", KEY, b"")
    dates = {"retry-after": "Sat, 02 Jan 2027 10:00:30 GMT", "date": "Sat, 02 Jan 2027 10:00 GMT"}
    limited = failures.from_response(429, dates, "{}")
    assert (limited.kind, limited.retry_after) == ("rate_limit", 30)


async def test_a_failed_response_still_reports_its_cost(transport):
    response = {"error": {"code": "context_length_exceeded"}, "usage": {"input_tokens": 9}}
    stream = f"data: {json.dumps({'type': 'response.failed', 'response': response})}\n\n"
    with canned_server(200, stream, {"content-type": "text/event-stream"}) as (url, _):
        chat = talking_to(url, transport)
        assert (await failure(chat, "Hello.")).kind == "overflow"
    assert chat.heard.usages[-1].prompt == 9


async def test_an_unreachable_host_is_named(transport, api):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        error = await failure(talking_to(f"http://{host}", transport, api), "Hello.")
    assert error.kind == "unreachable"
    assert host in str(error)


async def test_a_failed_handshake_is_explained(transport):
    async def refuse(_, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        await writer.drain()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        error = await failure(talking_to(url, transport), "Hello.")
    assert error.kind == "unreachable"
    assert "TLS" in str(error)


async def test_a_redirect_is_not_followed(transport, api):
    with (
        canned_server(200, {}) as (elsewhere, followed),
        canned_server(307, "", {"location": elsewhere}) as (url, _),
    ):
        error = await failure(talking_to(url, transport, api), "Hello.")
    assert elsewhere in str(error)
    assert followed == []


@pytest.mark.parametrize("key", [KEY, None])
async def test_the_sdks_take_nothing_from_the_environment(transport, monkeypatch, api, key):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        value = "X-Extra: ambient\nAuthorization: ambient" if "HEADERS" in name else "ambient"
        monkeypatch.setenv(f"ANTHROPIC_{name}", value)
        monkeypatch.setenv(f"OPENAI_{name}", value)
    with canned_server(401, {}) as (url, seen), canned_server(401, {}) as (elsewhere, _):
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "HTTP_PROXY"):
            monkeypatch.setenv(name, elsewhere)
        await failure(talking_to(url, transport, api, key), "Hello.")
    assert "ambient" not in str(seen)
    assert seen[0].get("authorization") == (key and f"Bearer {key}")


async def test_a_stalled_stream_is_cut(start):
    sim, chat = start("openai-chat")
    chat.transport = Transport(Timeouts(self_hosted=0.2))
    sim.fail(Fault.stall(1))
    error = await failure(chat, "Hello.")
    await chat.transport.aclose()
    assert error.kind == "cut"
    assert "stopped responding" in str(error)


async def test_cancelling_does_not_wait_for_the_server(start, api):
    sim, chat = start(api)
    sim.fail(Fault.stall(1))
    sending = asyncio.create_task(chat.send("Hello."))
    while not chat.heard.acceptances and not sending.done():
        await asyncio.sleep(0.005)
    sending.cancel()
    with pytest.raises(asyncio.CancelledError):
        await sending
    assert (await chat.send()).stop == "end"


async def test_post_json(transport):
    with canned_server(200, {"data": [1]}) as (url, seen):
        answer = await transport.post_json("openai-chat", Endpoint(url, KEY), "/x", {})
    assert (answer, seen[0]["x-thermos-purpose"]) == ({"data": [1]}, "other")
