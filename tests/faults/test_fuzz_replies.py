"""The parsers of what models and servers send."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.fuzz import fuzz, json_values, spoilt, text_of
from tests.support.rig import APIS
from thermos.files import to_json
from thermos.mcp.schema import sanitise_schema
from thermos.messages import ToolCall
from thermos.providers.text_calls import render_call, settled_length, split_calls
from thermos.simulator import Call, Reply, delivery

CALL_SYNTAX = (
    "<tool_call>",
    "</tool_call>",
    "```",
    "json",
    "tool_call",
    "<tool_result",
    *'{}[],:"',
)
KEYWORDS = (
    *("type", "properties", "items", "required", "anyOf", "oneOf", "allOf", "$ref", "enum"),
    *("const", "description", "additionalProperties", "minimum", "default", "a"),
)
SCHEMA = {
    "$defs": {"node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}},
    "allOf": [{"required": ["a"], "properties": {"a": {"type": ["array", "null"], "items": {}}}}],
    "anyOf": [{"$ref": "#/$defs/node"}, {"properties": {"b c": {"enum": [1, 2], "minimum": 1}}}],
}


@fuzz
@given(text_of(*CALL_SYNTAX, '{"name":"a","arguments":', '"function"', "{}", " "), st.booleans())
def test_text_calls(text, cut):
    _, calls = split_calls(text, cut=cut)
    assert all(isinstance(call.name, str) and isinstance(call.arguments, str) for call in calls)
    shown = 0
    for end in range(len(text) + 1):
        shown = settled_length(text[:end], shown)
        assert shown <= end and "<tool_call>" not in text[:shown]


@fuzz
@given(text_of(*CALL_SYNTAX))
def test_a_call_in_text_survives_any_arguments(content):
    arguments = to_json({"content": content}).decode()
    prose, [call] = split_calls(f"Here.\n{render_call(ToolCall('', 'a', arguments))}", cut=False)
    assert (prose, call.name, call.arguments) == ("Here.", "a", arguments)


@fuzz
@given(spoilt(SCHEMA) | json_values(KEYWORDS))
def test_mcp_schemas(schema):
    result = sanitise_schema(schema)
    assert result["type"] == "object" and isinstance(result["properties"], dict)
    json.dumps(result, allow_nan=False)
    backwards = json.loads(json.dumps(schema), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    assert to_json(sanitise_schema(backwards)) == to_json(result)


@pytest.mark.parametrize("api", APIS)
async def test_streams(make_rig, monkeypatch, api):
    """A spoilt stream is an answer that can be stored and read back, or a named failure."""
    rig, events, frame = make_rig(api, keep_bodies=False), [], delivery._frame
    monkeypatch.setattr(delivery, "_frame", lambda event: events.append(event) or frame(event))
    rig.sim.script(Reply("Look.", "Hmm.", [Call("list_files")]), Reply(stop="max_tokens"))
    await (await rig.start()).send()
    ends = [i for i, e in enumerate(events) if e == "[DONE]" or "message_stop" in str(e)]
    ends += [i for i, e in enumerate(events) if "response.completed" in str(e)]
    good, streams, plain = events[: ends[0] + 1], [], delivery._stream

    def stream(connection, *rest):
        if not streams:
            return plain(connection, *rest)
        body = b"".join(b"data: %b\n\n" % json.dumps(each).encode() for each in streams.pop())
        connection.start_stream("text/event-stream")
        connection.write_chunk(body)
        return connection.write_chunk(b"")

    monkeypatch.setattr(delivery, "_frame", frame)
    monkeypatch.setattr(delivery, "_stream", stream)

    async def play(events):
        task = await rig.start()
        streams[:] = [events]
        state = await rig.finish(task.send())
        assert "error of its own" not in state.get("error", "")
        json.dumps([state, await task.call("getReport")], allow_nan=False)
        await task.call("closeTask")
        await task.call("openTask")
        assert "damaged" not in str(await task.chat("notice"))
        await task.call("deleteTask")

    loop = asyncio.get_running_loop()

    @settings(fuzz, max_examples=fuzz.max_examples // 4)
    @given(spoilt([each for each in good if each != "[DONE]"]))
    def check(events):
        asyncio.run_coroutine_threadsafe(play(events), loop).result()

    await asyncio.to_thread(check)
