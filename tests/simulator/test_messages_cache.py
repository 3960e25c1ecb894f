import json
import threading

import pytest

from tests.simulator.wire import (
    CLAUDE,
    assistant,
    bill,
    image,
    marker,
    refused,
    result,
    system,
    text,
    tool,
    use,
    user,
    words,
)
from thermos.simulator import Reply

MARKED = user(text(1000, "5m"))


def test_only_the_marked_prefix_is_written_and_then_read(wire):
    request = user(text(1000, "5m"), text(10))
    first = wire.messages(request)
    assert (bill(first), first.cacheable_tokens, first.prompt_tokens) == ((0, 1000, 10), 1000, 1010)
    assert bill(wire.messages(request)) == (1000, 0, 10)
    assert bill(wire.messages(user(text(1000), text(10)))) == (0, 0, 1010)
    wire.sim.evict()
    assert wire.messages(request).read == 0


def test_string_content_equals_one_text_block(wire):
    wire.messages(MARKED)
    assert wire.messages(user(words(1000)), cache_control=marker()).read == 1000


def test_nothing_is_written_between_markers(wire):
    wire.messages(user(text(1000), text(10, "5m")))
    assert wire.messages(user(text(1000), text(10, "5m", "b"))).read == 0


@pytest.mark.parametrize(
    ("model", "minimum"),
    [(CLAUDE, 512), ("claude-sonnet-5", 1024), ("claude-haiku-4-5-20251001", 4096)],
)
def test_minimum(wire, model, minimum):
    assert wire.messages(user(text(minimum - 1, "5m")), model=model).written == 0
    assert wire.messages(user(text(minimum, "5m")), model=model).written == minimum


@pytest.mark.parametrize(("distance", "read"), [(19, 1000), (20, 0)])
def test_lookback(wire, distance, read):
    wire.messages(MARKED)
    later = user(text(1000), *[text(1)] * (distance - 1), text(1, "5m"))
    assert wire.messages(later).read == read


@pytest.mark.parametrize(("texts", "read"), [(17, 1000), (18, 0)])
def test_runs_of_calls_and_results_are_one_position_each(wire, texts, read):
    wire.messages(MARKED)
    ids = [f"t{n}" for n in range(30)]
    calls, results = assistant(*map(use, ids)), user(*map(result, ids), *[text(1)] * texts)
    assert wire.messages(user(text(1000)), calls, results, cache_control=marker()).read == read


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3600)])
def test_a_hit_restarts_the_lifetime(wire, ttl, seconds):
    request = user(text(1000, ttl))
    wire.messages(request)
    for wait, read in [(seconds - 1, 1000), (seconds - 1, 1000), (seconds, 0)]:
        wire.clock.advance(wait)
        assert wire.messages(request).read == read


def test_a_hit_through_lookback_restarts_it_too(wire):
    wire.messages(MARKED)
    wire.clock.advance(200)
    wire.messages(user(text(1000), text(1, "5m")))
    wire.clock.advance(200)
    assert wire.messages(MARKED).read == 1000


@pytest.mark.parametrize(("generating", "read"), [(299, 1000), (300, 0)])
def test_the_lifetime_runs_from_the_start_of_the_request(wire, generating, read):
    wire.sim.respond = lambda _: wire.clock.advance(generating) or Reply(text="slow")
    wire.messages(MARKED)
    assert wire.messages(MARKED).read == read


def test_an_entry_is_readable_once_its_response_begins(wire):
    arrived, go = threading.Event(), threading.Event()
    wire.sim.respond = lambda _: (arrived.set(), go.wait(), Reply(text="late"))[-1]
    slow = wire.open()
    body = {"model": CLAUDE, "max_tokens": 9, "messages": [MARKED]}
    slow.request("POST", "/v1/messages", json.dumps(body))
    assert arrived.wait(60)
    wire.sim.script(Reply(text="quick"))
    assert not wire.sim.exchanges[0].accepted
    assert bill(wire.messages(MARKED)) == (0, 1000, 0)
    go.set()
    slow.getresponse().read()
    slow.close()
    assert bill(wire.sim.exchanges[0]) == (0, 1000, 0)


def test_mixed_lifetimes_are_billed_by_stretch(wire):
    wire.messages(user(text(1000, "1h")))
    wire.sim.script(Reply(text=words(50)))
    exchange = wire.messages(user(text(1000), text(200, "1h"), text(30, "5m"), text(4)))
    assert (bill(exchange), exchange.written_long) == ((1000, 230, 4), 200)
    assert exchange.input_usd == pytest.approx((1000 * 0.1 + 200 * 4 + 30 * 2.5 + 4 * 2) / 1e6)
    assert exchange.usd == pytest.approx(exchange.input_usd + 50 * 10 / 1e6)
    assert wire.sim.total_usd == pytest.approx(exchange.usd + (1000 * 4 + 10) / 1e6)
    assert wire.answer["usage"]["input_tokens"] == 4
    assert wire.answer["usage"]["cache_creation"] == {
        "ephemeral_5m_input_tokens": 30,
        "ephemeral_1h_input_tokens": 200,
    }


@pytest.mark.parametrize(("tokens", "rate"), [(100_000, 0.1), (100_001, 0.5)])
def test_price_cliff(wire, tokens, rate):
    exchange = wire.messages(user(words(tokens)), model="claude-haiku-5-5")
    assert exchange.usd == pytest.approx((tokens * rate + 5 * rate) / 1e6)


@pytest.mark.parametrize(
    ("rule", "read_now", "read_later"),
    [("keep", 1000, 0), ("extend", 1000, 1000), ("rewrite", 0, 1000)],
)
def test_upgrading_a_short_entry(connect, rule, read_now, read_later):
    wire = connect(ttl_upgrade=rule)
    wire.messages(MARKED)
    assert wire.messages(user(text(1000, "1h"))).read == read_now
    wire.clock.advance(600)
    assert wire.messages(user(text(1000, "1h"))).read == read_later


def test_a_longer_hour_entry_covers_its_whole_prefix(wire):
    wire.messages(MARKED)
    longer = user(text(1000), text(5, "1h"))
    assert bill(wire.messages(longer)) == (1000, 5, 0)
    wire.clock.advance(600)
    assert wire.messages(longer).read == 1005


TOOLS = [tool(description=words(600), cache_control=marker())]
WEB = {"type": "web_search_20260318", "name": "web_search"}


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, "all"),
        ({"max_tokens": 7, "metadata": {"user_id": "x"}, "extra": 1}, "all"),
        ({"tool_choice": {"type": "auto"}, "output_config": {"effort": "high"}}, "all"),
        ({"tools": [*TOOLS, tool("later", defer_loading=True)]}, "all"),
        ({"tool_choice": {"type": "none"}}, "system"),
        ({"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}, "system"),
        ({"thinking": {"type": "adaptive"}}, "system"),
        ({"output_config": {"effort": "low"}}, "system"),
        ({"messages": [user(text(100, "5m"), image())]}, "system"),
        ({"system": [text(100, "5m", "b")]}, "tools"),
        ({"tools": [WEB, *TOOLS]}, "tools"),
        ({"speed": "fast"}, "tools"),
        ({"tools": [tool("first"), *TOOLS]}, "nothing"),
        ({"model": "claude-opus-5-5"}, "nothing"),
        ({"headers": {"anthropic-beta": "any-2026-01-01"}}, "nothing"),
    ],
)
def test_invalidation_levels(wire, change, kept):
    base = {"tools": TOOLS, "system": [text(100, "5m")], "messages": [user(text(100, "5m"))]}
    total = wire.messages(**base).written
    expected = {"all": total, "system": total - 100, "tools": total - 200, "nothing": 0}
    assert wire.messages(**base | change).read == expected[kept]


def test_key_order_inside_tool_input_matters(wire):
    def read(call):
        history = user(words(1000)), assistant(call), user(result())
        return wire.messages(*history, cache_control=marker()).read

    read(use(a=1, b=2))
    assert read(use(b=2, a=1)) == 0
    assert read(use(a=1, b=2)) > 1000


def test_marker_count(wire):
    four = [text(600, "5m")] * 4
    assert wire.messages(user(*four)).accepted
    assert wire.messages(user(*four[:3], text(1)), cache_control=marker()).accepted
    refused(wire.messages(user(*four, text(1, "5m"))), "maximum of 4")
    refused(wire.messages(user(*four, text(1)), cache_control=marker()), "maximum of 4")


def test_marker_lifetimes(wire):
    assert wire.messages(MARKED, cache_control=marker()).accepted
    refused(wire.messages(MARKED, cache_control=marker("1h")), "conflicts")
    refused(wire.messages(user(text(1, "5m"), text(1, "1h"))), "must not come after a ttl='5m'")
    refused(wire.messages(user(text(1, "2h"))), "ttl")


def test_unmarkable_blocks(wire):
    wire.sim.script(Reply(thinking="hm", text="yes"))
    wire.messages(user("hi"))
    marked = wire.answer["content"][0] | {"cache_control": marker()}
    refused(wire.messages(user("hi"), assistant(marked), user("go")), "thinking block")
    inner = user(result(content=[text(1, "5m")]))
    refused(wire.messages(user("hi"), assistant(use()), inner), "inside a tool_result")
    deferred = tool(defer_loading=True, cache_control=marker())
    refused(wire.messages(user("hi"), tools=[deferred]), "defer_loading")


def test_a_clearing_message_is_skipped_by_the_marker_and_later_free(wire):
    options = {
        "headers": {"anthropic-beta": "mid-conversation-system-clear-at-2026-08-21"},
        "cache_control": marker(),
    }
    history = user(words(1000)), system(words(50)) | {"clear_at": "next_user_message"}
    assert bill(wire.messages(*history, **options)) == (0, 1000, 50)
    assert bill(wire.messages(*history, assistant("ok"), user("go"), **options)) == (1000, 2, 0)
    refused(wire.messages(*history), "beta")


def test_prewarming_writes_without_output_or_script(wire):
    wire.sim.script(Reply(text="kept"))
    exchange = wire.messages(MARKED, max_tokens=0, thinking={"type": "adaptive"})
    assert (exchange.written, exchange.output, exchange.usd) == (1000, 0, exchange.input_usd)
    assert (wire.answer["content"], wire.answer["stop_reason"]) == ([], "max_tokens")
    assert wire.messages(MARKED, thinking={"type": "adaptive"}).read == 1000
    assert wire.answer["content"][0]["text"] == "kept"


@pytest.mark.parametrize(
    "fields",
    [
        {"stream": True},
        {"thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"output_config": {"format": {"type": "json_schema"}}},
        {"tool_choice": {"type": "any"}},
    ],
)
def test_prewarming_conflicts(wire, fields):
    assert wire.messages(MARKED, **fields).accepted
    refused(wire.messages(MARKED, max_tokens=0, **fields), "max_tokens: 0")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"messages": [MARKED, assistant("ok"), user("more")]}, None),
        ({"model": "claude-opus-5-5"}, "model_changed"),
        ({"tools": [tool()]}, "tools_changed"),
        ({"system": "new"}, "system_changed"),
        ({"messages": [user("other")]}, "messages_changed"),
        ({"tool_choice": {"type": "none"}}, "unavailable"),
        ({"diagnostics": {"previous_message_id": "msg_x"}}, "previous_message_not_found"),
    ],
)
def test_diagnostics(wire, change, reason):
    wire.messages(MARKED, diagnostics={"previous_message_id": None})
    assert wire.answer["diagnostics"] is None
    wire.messages(MARKED, **{"diagnostics": {"previous_message_id": wire.answer["id"]}} | change)
    expected = reason and {"cache_miss_reason": {"type": reason}}
    if reason and reason.endswith("_changed"):
        expected["cache_miss_reason"]["cache_missed_input_tokens"] = 1000
    assert wire.answer["diagnostics"] == expected


def test_an_unknown_model_caches_its_longest_prefix_and_has_no_price(wire):
    wire.messages(user(text(10), text(5)), model="local")
    exchange = wire.messages(user(text(10), text(5, letter="b")), model="local")
    assert (bill(exchange), exchange.usd, wire.sim.total_usd) == ((10, 0, 5), None, 0)
