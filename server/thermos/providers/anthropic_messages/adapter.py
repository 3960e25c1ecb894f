"""Requests in Anthropic's Messages format."""

from collections.abc import Sequence

from thermos.core.messages import (
    AssistantMessage,
    Json,
    Message,
    Recorded,
    SystemMessage,
    ToolResult,
    UserMessage,
)
from thermos.models.traits import Lifetime, Traits
from thermos.providers.anthropic_messages.reader import THINKING_BLOCKS, AnthropicReader
from thermos.providers.common import assembly, content
from thermos.providers.common.base import (
    BETA_HEADER,
    ApiFormat,
    Head,
    HeadSpec,
    RequestOptions,
    WireRequest,
)
from thermos.providers.common.optional import accepted_history
from thermos.util.files import to_json

_MESSAGE_EFFORT = "mid-conversation-output-config-2026-07-01"
# Called directly, these need no code-execution container to be carried between requests.
_WEB_SEARCH = {"type": "web_search_20260318", "name": "web_search", "allowed_callers": ["direct"]}
_WEB_FETCH = {"type": "web_fetch_20260318", "name": "web_fetch", "allowed_callers": ["direct"]}


class AnthropicMessages(ApiFormat):
    """A tool result's wire item is a block. Any other message's is a whole message."""

    sdk, client_class, client_options = "anthropic", "AsyncAnthropic", {"open_telemetry": False}
    head_fields, default_effort = ("model", "tools", "system"), "high"
    has_key_header = fetches_without_search = True
    model_list, images_path = ("/v1/models", "limit=1000"), None
    reader = AnthropicReader

    def head(self, spec: HeadSpec, traits: Traits) -> Head:
        fields: Json = {"model": traits.model, "max_tokens": traits.max_output_tokens}
        tools: list[Json] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in spec.tools
        ]
        tools += [_WEB_SEARCH] * spec.hosted_search + [_WEB_FETCH] * spec.hosted_fetch
        if tools:
            fields["tools"] = tools
            if not spec.parallel_tool_calls:
                fields["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
        if spec.system.strip():
            fields["system"] = [_block(spec.system)]
        if traits.thinking:
            fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        if traits.reasoning_effort:
            fields["output_config"] = {"effort": traits.reasoning_effort}
        # The set of betas is part of the prefix, so this one cannot wait until it is needed.
        headers = {BETA_HEADER: _MESSAGE_EFFORT} if traits.message_effort else {}
        return Head(traits, fields | assembly.routing_fields(spec, traits), [], headers)

    def encode(self, message: Message, traits: Traits) -> Recorded:
        effort = content.effort_change(message, traits)
        change = {"role": "system", "content": [], "output_config": {"effort": effort}}
        return Recorded(message, [change] * bool(effort) + [_item(message, traits)])

    def request(
        self, head: Head, history: Sequence[Recorded], options: RequestOptions
    ) -> WireRequest:
        traits = head.traits
        head_lifetime, lifetime = assembly.lifetimes(traits, options)
        history = accepted_history(self, traits, history, options.rejected_fields)
        fields = dict(head.fields)
        marked: set[int] = set()
        if assembly.uses_markers(traits, options):
            marked = assembly.marked_positions(history, options, _markable)
            # There are four markers, and the tools have the least use for theirs.
            for name in fields.keys() & ({"system"} if options.stable_end else {"tools", "system"}):
                fields[name] = _mark_last(fields[name], head_lifetime)
        if traits.cache.diagnostics:
            fields["diagnostics"] = {"previous_message_id": options.previous_response_id}
        fields |= {"max_tokens": 0} if options.purpose == "keepalive" else {"stream": True}
        messages = _messages(history, marked, lifetime, traits)
        return assembly.assemble(head, options, "/v1/messages", fields, "messages", messages)

    def is_mid_sentence(self, event: Json) -> bool:
        return event.get("type") == "content_block_delta" and event["delta"]["type"] == "text_delta"

    def hosted_call(self, event: Json) -> str | None:
        block = event.get("content_block") or {}
        return block.get("name") if block.get("type") == "server_tool_use" else None

    def has_hosted_call(self, reply: Recorded) -> bool:
        return reply.message.kind == "assistant" and b'"server_tool_use"' in reply.serialised

    def has_unanswered_call(self, reply: Recorded) -> bool:
        content = reply.wire[0].get("content") if reply.wire else None
        blocks = content if isinstance(content, list) else []
        calls = {block["id"] for block in blocks if block.get("type") == "server_tool_use"}
        return bool(calls - {block.get("tool_use_id") for block in blocks})


def _messages(
    history: Sequence[Recorded], marked: set[int], lifetime: Lifetime, traits: Traits
) -> list[bytes]:
    messages: list[bytes] = []
    results: list[bytes] = []
    for position, recorded in enumerate(history):
        if not recorded.wire:
            continue
        role = recorded.wire[-1].get("role")
        data = recorded.serialised
        if position in marked:
            data = to_json([*recorded.wire[:-1], _marked(recorded.wire[-1], lifetime)])[1:-1]
        if role is None:
            results.append(data)
            continue
        if results:
            messages.append(_user_message(results))
            results = []
        message = recorded.message
        if role == "system" and isinstance(message, SystemMessage) and _stranded(history, position):
            data = to_json(_item(content.as_user_message(message), traits))
        messages.append(data)
    return [*messages, _user_message(results)] if results else messages


def _user_message(blocks: list[bytes]) -> bytes:
    return b'{"role":"user","content":[%b]}' % b",".join(blocks)


def _stranded(history: Sequence[Recorded], position: int) -> bool:
    """A system message must follow a user turn, and be last or come before a reply."""

    def neighbour(positions: range) -> str | None:
        roles = (history[i].wire[-1].get("role", "user") for i in positions if history[i].wire)
        return next((role for role in roles if role != "system"), None)

    before = neighbour(range(position - 1, -1, -1))
    return before != "user" or neighbour(range(position + 1, len(history))) == "user"


def _markable(item: Json) -> bool:
    return "role" not in item or item["content"][-1]["type"] not in THINKING_BLOCKS


def _marked(item: Json, lifetime: Lifetime) -> Json:
    if "role" not in item:
        return assembly.with_marker(item, lifetime)
    return item | {"content": _mark_last(item["content"], lifetime)}


def _mark_last(blocks: list[Json], lifetime: Lifetime) -> list[Json]:
    return [*blocks[:-1], assembly.with_marker(blocks[-1], lifetime)]


def _item(message: Message, traits: Traits) -> Json:
    match message := content.sendable(message, traits):
        case UserMessage():
            parts = content.user_parts(message, traits)
            return {"role": "user", "content": [_block(part) for part in parts]}
        case SystemMessage():
            return {"role": "system", "content": [_block(message.text)]}
        case ToolResult():
            parts = content.result_parts(message, traits, label_errors=False)
            return {
                "type": "tool_result",
                "tool_use_id": content.legal_id(message.call_id),
                "content": [_block(part) for part in parts],
            } | ({"is_error": True} if message.is_error else {})
        case AssistantMessage():
            blocks = [_block(message.text)] if message.text.strip() else []
            blocks += [
                {
                    "type": "tool_use",
                    "id": content.legal_id(call.id),
                    "name": content.legal_name(call.name),
                    "input": content.arguments_object(call.arguments),
                }
                for call in message.calls
            ]
            return {"role": "assistant", "content": blocks or [_block(content.NO_REPLY)]}


def _block(part: content.Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": part.data}
    return {"type": "image", "source": source}
