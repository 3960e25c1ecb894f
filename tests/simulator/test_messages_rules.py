import pytest

from tests.simulator.wire import (
    assistant,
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

HI = user("hi")
UNPAIRED = "`tool_use` ids were found without `tool_result` blocks immediately after"
BOUND = "The block is bound to a different conversation"
SEARCHING = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.mark.parametrize(
    "messages",
    [
        [HI, assistant(use("a"), use("b")), user(result("b"), result("a"), text(1))],
        [HI, assistant(use("a"), use("b")), user(result("a")), user(result("b", ""))],
        [HI, system("rule")],
        [HI, system("rule"), system("more"), assistant("ok"), HI],
        [HI, assistant(use()), user(result()), system("rule")],
        [HI, assistant(SEARCHING, use()), user(result())],
    ],
)
def test_accepted_conversations(wire, messages):
    assert wire.messages(*messages).error is None


@pytest.mark.parametrize(
    ("messages", "wording"),
    [
        ([], "at least one message"),
        ([HI, assistant(use()), HI], UNPAIRED),
        ([HI, assistant(use("a"), use("b")), user(result("a"))], UNPAIRED),
        ([HI, assistant(use()), user(text(1), result())], UNPAIRED),
        ([HI, assistant(use()), system("rule"), user(result())], UNPAIRED),
        ([HI, assistant("ok"), user(result())], "unexpected `tool_use_id`"),
        ([HI, assistant(use()), user(result(), result())], "unexpected `tool_use_id`"),
        ([HI, *[assistant(use()), user(result())] * 2], "must be unique"),
        ([HI, assistant(use("a|b")), user(result("a|b"))], "should match pattern"),
        ([HI, assistant(use() | {"input": "{"}), user(result())], "valid dictionary"),
        ([HI, assistant(SEARCHING, use()), user(result(), text(1))], "unanswered"),
        ([user("")], "non-empty content"),
        ([HI, assistant(), HI], "non-empty content"),
        ([user(text(0))], "must be non-empty"),
        ([user(" \n")], "non-whitespace"),
        ([user({"type": "input_text", "text": "x"})], "input_text"),
        ([user({"type": "text"})], "missing"),
        ([HI, assistant("The answer is")], "prefill"),
        ([system("rule"), HI], "must follow"),
        ([HI, assistant("ok"), system("rule")], "must follow"),
        ([HI, system("rule"), HI], "must precede"),
    ],
)
def test_refused_conversations(wire, messages, wording):
    refused(wire.messages(*messages), wording)
    assert wire.answer["error"]["type"] == "invalid_request_error"


def test_features_vary_by_model(wire):
    refused(wire.messages(HI, system("rule"), model="claude-sonnet-5"), "not supported")
    assert wire.messages(HI, assistant("The answer is"), model="claude-haiku-4-5").accepted
    effort = system() | {"output_config": {"effort": "low"}}
    beta = {"anthropic-beta": "mid-conversation-output-config-2026-07-01"}
    assert wire.messages(effort, HI, headers=beta).accepted
    refused(wire.messages(effort, HI), "beta")
    refused(wire.messages(effort, HI, headers=beta, model="claude-opus-4-8"), "not supported")


def test_tool_changes_need_their_beta_and_a_known_tool(wire):
    def change(name, **options):
        removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": name}}
        return wire.messages(HI, system(removal), tools=[tool()], **options)

    beta = {"anthropic-beta": "inline-tools-2026-09-15"}
    assert change("read", headers=beta).accepted
    refused(change("read"), "beta")
    refused(change("other", headers=beta), "No tool")
    assert wire.answer["error"]["details"] == {"error_code": "tool_reference_unresolved"}


def test_tool_definitions(wire):
    nested = {"type": "object", "properties": {"a": {"oneOf": []}}}
    assert wire.messages(HI, tools=[tool("a" * 128, input_schema=nested)]).accepted
    refused(wire.messages(HI, tools=[tool("a" * 129)]), "pattern")
    refused(wire.messages(HI, tools=[tool("a.b")]), "pattern")
    refused(wire.messages(HI, tools=[tool(), tool()]), "unique")
    refused(wire.messages(HI, tools=[tool(input_schema={"oneOf": []})]), "top level")


def test_sampling_is_refused_from_the_current_version(wire):
    refused(wire.messages(HI, temperature=0), "temperature")
    assert wire.messages(HI, temperature=0, headers={"anthropic-version": "2023-06-01"}).accepted


def test_size_limits(wire):
    assert wire.messages(user(words(200_000)), model="claude-haiku-4-5").accepted
    refused(wire.messages(user(words(200_001)), model="claude-haiku-4-5"), "prompt is too long")
    assert wire.messages(user(image("A" * 5 * 2**20))).prompt_tokens == 1600
    large = user(result(content=[image("A" * (5 * 2**20 + 1))]))
    refused(wire.messages(HI, assistant(use()), large), "exceeds 5 MB")
    refused(wire.post("/v1/messages", b" " * (32 * 2**20)), "not valid JSON")
    refused(wire.post("/v1/messages", b" " * (32 * 2**20 + 1)), "maximum", 413)


def think(wire, turns=3, **options):
    history = [user(words(5000))]
    for turn in range(turns):
        wire.sim.script(Reply(thinking=f"thought {turn}", text="said"))
        assert wire.messages(*history, **options).accepted
        history += [assistant(*wire.answer["content"]), user(f"next {turn}")]
    return history


def without_thinking(history, *turns):
    dropped = [2 * turn + 1 for turn in turns]
    return [assistant(*m["content"][1:]) if i in dropped else m for i, m in enumerate(history)]


@pytest.mark.parametrize("dropped", [(), (0,), (0, 1), (2,), (0, 2), (0, 1, 2)])
def test_the_oldest_newest_or_all_thinking_may_go(wire, dropped):
    assert wire.messages(*without_thinking(think(wire), *dropped)).accepted


def test_a_middle_block_may_not(wire):
    refused(wire.messages(*without_thinking(think(wire), 1)), BOUND)


def test_dropped_thinking_stays_out(wire):
    history = think(wire, 2)
    wire.sim.script(Reply(thinking="later", text="said"))
    wire.messages(*without_thinking(history, 0))
    more = assistant(*wire.answer["content"]), HI
    assert wire.messages(*without_thinking(history, 0), *more).accepted
    refused(wire.messages(*history, *more), BOUND)


def test_thinking_is_bound_to_content_but_not_to_parameters(wire, connect):
    history = think(wire)
    refused(wire.messages(*history, system="new"), BOUND)
    refused(wire.messages(*history, tools=[tool()]), BOUND)
    refused(wire.messages(user("edited"), *history[1:]), BOUND)
    safe = {
        "tool_choice": {"type": "none"},
        "output_config": {"effort": "low"},
        "cache_control": marker(),
        "tools": [tool(defer_loading=True)],
    }
    assert wire.messages(*history, **safe).accepted
    assert connect().messages(*history).accepted


def test_older_models_check_the_signature_but_not_the_prefix(wire):
    history = think(wire, model="claude-opus-5")
    assert wire.messages(*history, system="new", model="claude-opus-5").accepted
    history[1]["content"][0]["thinking"] += "!"
    refused(wire.messages(*history, model="claude-opus-5"), "Invalid `signature`")


def test_unreadable_and_stripped_thinking_is_not_billed(wire):
    history = think(wire)
    bare = wire.messages(*without_thinking(history, 0, 1, 2)).prompt_tokens
    assert wire.messages(*history).prompt_tokens == bare + 9
    assert wire.messages(*history, model="claude-opus-5-5").prompt_tokens == bare
    old = {"model": "claude-haiku-4-5"}
    assert wire.messages(*think(wire, **old), **old).prompt_tokens == bare


def test_the_escape_drops_the_failing_and_later_blocks(wire):
    history = think(wire)
    history[2] = user("edited")
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    beta = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
    assert wire.messages(*history, thinking=thinking, headers=beta).accepted
    paths = [change["path"] for change in wire.answer["input_transformations"]]
    assert paths == ["messages.3.content.0", "messages.5.content.0"]


def test_a_paused_search_is_resent_untouched(wire):
    wire.sim.script(Reply(thinking="", redacted=True, searches=["tea"], stop="pause_turn"))
    exchange = wire.messages(HI)
    assert exchange.usd - exchange.input_usd == pytest.approx(0.01 + 10 / 1e6)
    assert wire.answer["stop_reason"] == "pause_turn"
    paused = assistant(*wire.answer["content"])
    assert wire.messages(HI, paused).accepted
    assert wire.messages(HI, paused, system("rule")).accepted
    paused["content"][-1]["content"][0]["encrypted_content"] = "trimmed"
    refused(wire.messages(HI, paused), "encrypted_content")
