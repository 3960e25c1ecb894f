import pytest

from tests.simulator.wire import assistant, bill, message, refused, system, text, user, words
from thermos.simulator import Call, Reply

HI = user("hi")
EXPLICIT = {"prompt_cache_options": {"mode": "explicit"}}
CALL = {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "done"}
CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
CALLING = {"role": "assistant", "content": None, "tool_calls": [CHAT_CALL]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "done"}
CHAT_TOOLS = [{"type": "function", "function": {"name": "read"}}]


def part(tokens, ttl=None, letter="a"):
    plain = {"type": "input_text", "text": words(tokens, letter)}
    return plain | {"prompt_cache_breakpoint": {"mode": "explicit", "ttl": ttl}} if ttl else plain


@pytest.fixture(params=["responses", "chat"])
def send(request, wire):
    return getattr(wire, request.param)


def test_implicit_mode_writes_at_the_latest_message(send):
    assert bill(send(user(words(1023)))) == (0, 0, 1023)
    assert bill(send(user(words(1024)))) == (0, 1024, 0)
    assert bill(send(user(words(1024)), assistant("ok"), HI)) == (1024, 2, 0)


def test_thirty_minutes_from_the_last_read(send, wire):
    for wait, read in [(0, 0), (1799, 2000), (1799, 2000), (1800, 0)]:
        wire.clock.advance(wait)
        assert send(user(words(2000))).read == read


@pytest.mark.parametrize(("later", "read"), [(20, 2000), (21, 0)])
def test_twenty_earlier_endings_are_tried(send, later, read):
    send(user(words(2000)))
    assert send(user(words(2000)), *[HI] * later).read == read


def test_the_opening_developer_run_is_always_tried(send):
    send(system(words(2000)))
    assert send(system(words(2000)), *[HI] * 30).read == 2000


def test_keys_partition_the_cache(send):
    send(user(words(2000)), prompt_cache_key="a" * 64)
    assert send(user(words(2000)), prompt_cache_key="a" * 64).read == 2000
    assert send(user(words(2000)), prompt_cache_key="b").read == 0
    refused(send(HI, prompt_cache_key="a" * 65), "prompt_cache_key")


def test_older_models_cache_free_at_intervals(send, wire):
    old = {"model": "gpt-5.5"}
    assert bill(send(user(words(4095)), **old)) == (0, 0, 4095)
    assert bill(send(user(words(4095)), HI, **old)) == (2048, 0, 2048)
    assert bill(send(user(words(4095)), HI, HI, **old)) == (4096, 0, 1)
    wire.clock.advance(1800)
    assert send(user(words(4095)), **old).read == 0
    refused(send(HI, **old, **EXPLICIT), "prompt_cache_options")
    refused(send(HI, **old, prompt_cache_retention="in_memory"), "prompt_cache_retention")


def test_overflow(send, wire):
    wire.sim.window = 100
    assert send(user(words(100))).accepted
    refused(send(user(words(101))), "context window")
    assert wire.answer["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize(("tokens", "rate", "out"), [(272_000, 0.125, 0.5), (272_001, 0.25, 0.75)])
def test_price_cliff(wire, tokens, rate, out):
    assert wire.responses(user(words(tokens))).usd == pytest.approx((tokens * rate + out) / 1e6)


def test_a_shared_head_needs_an_explicit_breakpoint(wire):
    for head, read in [(part(2000), 0), (part(2000, "30m"), 2000)]:
        wire.responses(message("developer", head), user("one"))
        assert wire.responses(message("developer", head), user(f"two {read}")).read == read


def test_extending_a_message_hides_its_ending(wire):
    wire.responses(user(part(2000)))
    assert wire.responses(user(part(2000), part(1))).read == 0


def test_tool_outputs_end_a_prefix_but_later_developer_messages_do_not(wire):
    exchange = wire.responses(user(words(2000)), CALL, OUTPUT, message("developer", words(7)))
    assert (bill(exchange), exchange.cacheable_tokens) == ((0, 2003, 7), 2003)


@pytest.mark.parametrize(("options", "oldest_written"), [(EXPLICIT, 2), ({}, 3)])
def test_only_the_latest_explicit_breakpoints_are_written(wire, options, oldest_written):
    parts = [part(2000, "30m")] * 5
    wire.responses(user(*parts), HI, **options)
    assert wire.responses(user(*parts[: oldest_written - 1]), **options).read == 0
    assert wire.responses(user(*parts[:oldest_written]), **options).read == 2000 * oldest_written


@pytest.mark.parametrize(("later", "read"), [(49, 3000), (50, 2000)])
def test_the_first_two_and_latest_fifty_breakpoints_are_tried(wire, later, read):
    head = [part(1000, "30m")] * 3
    wire.responses(user(*head), **EXPLICIT)
    assert wire.responses(user(*head, *[part(1, "30m")] * later), **EXPLICIT).read == read


def test_explicit_mode_without_breakpoints_caches_nothing(send):
    assert bill(send(user(words(2000)), **EXPLICIT)) == (0, 0, 2000)


def test_upgrading_to_twelve_hours_rebills_and_outlasts_short_reads(wire):
    wire.responses(user(part(2000), part(100)))
    upgraded = wire.responses(user(part(2000, "12h"), part(100)), HI)
    assert (bill(upgraded), upgraded.written_long) == ((100, 2001, 0), 2000)
    assert upgraded.input_usd == pytest.approx((100 * 0.01 + 2000 * 0.25 + 0.125) / 1e6)
    assert bill(wire.responses(user(part(2000, "12h"), part(100)), HI)) == (2101, 0, 0)
    for wait, read in [(3600, 2000), (39_599, 2000), (1800, 0)]:
        wire.clock.advance(wait)
        assert wire.responses(user(part(2000, "30m"))).read == read


def test_prewarm_is_for_responses_only(wire):
    wire.sim.script(Reply(text="kept"))
    warm = wire.responses(user(words(2000)), prompt_cache_options={"prewarm": True})
    assert (warm.written, warm.output, wire.answer["output"]) == (2000, 0, [])
    assert wire.responses(user(words(2000))).read == 2000
    assert wire.answer["output"][0]["content"][0]["text"] == "kept"
    refused(wire.chat(HI, prompt_cache_options={"prewarm": True}), "prewarm")
    refused(wire.chat(HI, prompt_cache_options={"ttl": "12h"}), "12h")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tool_choice": "none", "parallel_tool_calls": True}, None),
        ({"model": "gpt-6.2-sol"}, "model_changed"),
        ({"prompt_cache_key": "k"}, "prompt_cache_key_changed"),
        ({"tools": [{"type": "function", "name": "read"}]}, "tools_changed"),
        ({"parallel_tool_calls": False}, "tools_changed"),
        ({"text": {"format": {"type": "json_object"}}}, "text_format_changed"),
        ({"text": {"verbosity": "low"}}, "verbosity_changed"),
        ({"reasoning": {"effort": "low"}}, "reasoning_effort_changed"),
        ({"instructions": "new"}, "input_changed"),
    ],
)
def test_prefix_inputs_and_their_diagnostics(wire, change, reason):
    wire.responses(user(words(2000)))
    options = {"comparison_response_id": wire.answer["id"]}
    exchange = wire.responses(user(words(2000)), HI, prompt_cache_options=options, **change)
    missed = {"type": "cache_miss", "reason": reason, "cache_missed_tokens": 2000}
    expected = (0, missed) if reason else (2000, {"type": "cache_hit"})
    assert (exchange.read, wire.answer["prompt_cache_diagnostics"]) == expected


def test_reasoning_replay(wire):
    wire.sim.script(Reply(thinking=words(40)))
    wire.responses(HI)
    (reasoning,) = wire.answer["output"]
    assert wire.responses(HI, reasoning, HI).prompt_tokens == 42
    assert wire.responses(user("ho"), reasoning, HI).prompt_tokens == 2
    assert wire.answer["input_transformations"][0]["reason"] == "prefix_mismatch"
    current = {"context": "current_turn"}
    assert wire.responses(HI, reasoning, HI, reasoning=current).prompt_tokens == 2
    refused(wire.responses(HI, reasoning | {"encrypted_content": "x"}), "could not be verified")
    refused(wire.responses(HI, reasoning | {"encrypted_content": None}), "not persisted", 404)


@pytest.mark.parametrize(
    ("items", "wording"),
    [
        ([HI, CALL, HI], "No tool output found"),
        ([HI, OUTPUT], "No tool call found"),
        ([HI, assistant(part(1))], "output_text"),
        ([HI, assistant(part(1, "30m") | {"type": "output_text"})], "prompt_cache_breakpoint"),
        ([HI, *[{"type": "configuration_update", "reasoning": {"effort": "low"}}] * 2], "Adjacent"),
    ],
)
def test_refused_responses_input(wire, items, wording):
    refused(wire.responses(*items), wording)


def test_chat_pairing(wire):
    assert wire.chat(HI, CALLING, RESULT).accepted
    refused(wire.chat(HI, CALLING), "must be followed by tool messages")
    refused(wire.chat(HI, CALLING, HI, RESULT), "must be followed by tool messages")
    refused(wire.chat(HI, RESULT), "must be a response")
    refused(wire.chat(HI, {"role": "assistant", "content": None}, HI), "content")


def test_chat_tools(wire):
    def named(name):
        return [{"type": "function", "function": {"name": name}}]

    assert wire.chat(HI, tools=named("a" * 64)).accepted
    refused(wire.chat(HI, tools=named("a" * 65)), "pattern")
    assert wire.chat(HI, model="gpt-6.1-terra").accepted
    refused(wire.chat(HI, model="gpt-6.1-terra", tools=CHAT_TOOLS), "use /v1/responses")


def test_deepseek(connect):
    wire = connect(dialect="deepseek")
    options = {"model": "deepseek-chat", "tools": CHAT_TOOLS, "prompt_cache_key": "k"}
    first = wire.chat(HI, **options)
    refused(wire.chat(HI, CALLING, RESULT, **options), "reasoning_content")
    wire.chat(HI, CALLING | {"reasoning_content": ""}, RESULT, **options)
    usage = wire.answer["usage"]
    assert usage["prompt_cache_hit_tokens"] == first.prompt_tokens
    assert usage["prompt_cache_miss_tokens"] == 3
    assert "prompt_tokens_details" not in usage


def test_gemini(connect):
    wire = connect(dialect="gemini")
    gemini = {"model": "gemini-3-pro"}
    refused(wire.chat(HI, store=False, **gemini), '"store"')
    refused(wire.chat(HI, prompt_cache_key="k", **gemini), '"prompt_cache_key"')
    refused(wire.chat(HI, CALLING, RESULT, **gemini), "thought_signature")
    wire.sim.script(Reply(calls=[Call("read")]))
    wire.chat(HI, **gemini)
    signed = wire.answer["choices"][0]["message"]
    answered = RESULT | {"tool_call_id": signed["tool_calls"][0]["id"]}
    assert wire.chat(HI, signed, answered, **gemini).accepted
    for tokens, read in [(4095, 0), (4096, 4096)]:
        assert [wire.chat(user(words(tokens)), **gemini).read for _ in "12"] == [0, read]


def test_openrouter_caches_claude_only_at_markers(connect):
    wire = connect(dialect="openrouter")
    claude = {"model": "anthropic/claude-sonnet-5.5"}
    assert bill(wire.chat(user(text(1000)), **claude)) == (0, 0, 1000)
    assert bill(wire.chat(user(text(1000, "5m")), **claude)) == (0, 1000, 0)
    assert wire.answer["usage"]["prompt_tokens_details"]["cache_write_tokens"] == 1000
    assert wire.answer["usage"]["cost"] == pytest.approx((1000 * 2.5 + 10) / 1e6)
    assert wire.chat(user(text(1000, "5m")), **claude).read == 1000
    refused(wire.chat(user(*[text(1, "5m")] * 5), **claude), "maximum of 4")


def test_a_server_without_usage_still_bills(connect):
    wire = connect(dialect="no-usage")
    assert wire.chat(HI).usd > 0
    assert "usage" not in wire.answer
    wire.chat(HI, stream=True, stream_options={"include_usage": True})
    assert "usage" not in wire.answer


def test_a_proxy_that_strips_markers_never_caches_claude(connect):
    wire = connect(dialect="marker-stripping")
    assert [bill(wire.messages(user(text(1000, "5m")))) for _ in "12"] == [(0, 0, 1000)] * 2
