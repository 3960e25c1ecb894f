"""Requests in the Chat Completions format, which most compatible servers speak."""

import json
from collections.abc import Sequence

from thermos.core.messages import (
    AssistantMessage,
    Image,
    Json,
    Message,
    Recorded,
    SystemMessage,
    ToolResult,
    UserMessage,
)
from thermos.models.traits import Lifetime, Traits
from thermos.providers.common import assembly, content
from thermos.providers.common.base import ApiFormat, Head, HeadSpec, RequestOptions, WireRequest
from thermos.providers.common.optional import accepted_history
from thermos.providers.openai_chat.reader import ChatReader, assistant_item, call_item
from thermos.util.files import to_json


class OpenAIChat(ApiFormat):
    reader = ChatReader

    def head(self, spec: HeadSpec, traits: Traits) -> Head:
        quirks = traits.quirks
        fields: Json = {"model": traits.model, quirks.output_limit_field: traits.max_output_tokens}
        if quirks.stores:
            fields["store"] = False
        if spec.tools:
            fields["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in spec.tools
            ]
            # Parallel is the default, and some servers refuse the field.
            if not spec.parallel_tool_calls:
                fields["parallel_tool_calls"] = False
        if traits.reasoning_effort and quirks.effort_in_reasoning:
            fields["reasoning"] = {"effort": traits.reasoning_effort}
        elif traits.reasoning_effort:
            fields["reasoning_effort"] = traits.reasoning_effort
        preamble = [_message("system", [spec.system], traits)] if spec.system.strip() else []
        return Head(traits, fields | assembly.routing_fields(spec, traits), preamble, {})

    def encode(self, message: Message, traits: Traits) -> Recorded:
        return Recorded(message, _items(message, traits))

    def request(
        self, head: Head, history: Sequence[Recorded], options: RequestOptions
    ) -> WireRequest:
        traits = head.traits
        history = accepted_history(self, traits, history, options.rejected_fields)
        fields = head.fields | assembly.openai_cache_fields(traits, options)
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
        if options.purpose == "keepalive":
            fields[traits.quirks.output_limit_field] = 1
        marked: set[int] = set()
        if assembly.uses_markers(traits, options):
            marked = assembly.marked_positions(history, options, _markable)
        messages = assembly.openai_preamble(head, options)
        messages += _messages(history, marked, assembly.lifetimes(traits, options)[1])
        return assembly.assemble(head, options, "/chat/completions", fields, "messages", messages)

    def replays_thinking(self, reply: Recorded) -> bool:
        """Only where the server has a field for it."""
        return any(name.startswith("reasoning") for item in reply.wire for name in item)


def _messages(history: Sequence[Recorded], marked: set[int], lifetime: Lifetime) -> list[bytes]:
    """A result's images travel in a user message, which must wait for the other results."""
    messages: list[bytes] = []
    images: list[bytes] = []
    for position, recorded in enumerate(history):
        if not recorded.wire:
            continue
        if images and recorded.wire[0]["role"] != "tool":
            messages += images
            images = []
        if len(recorded.wire) == 1:
            messages.append(recorded.serialised)
        else:
            messages.append(to_json(recorded.wire[0]))
            images.append(recorded.serialised[len(messages[-1]) + 1 :])
        if position in marked:
            latest = images or messages
            latest[-1] = to_json(_marked(json.loads(latest[-1]), lifetime))
    return messages + images


def _markable(item: Json) -> bool:
    return isinstance(item.get("content"), list)


def _marked(item: Json, lifetime: Lifetime) -> Json:
    *earlier, last = item["content"]
    return item | {"content": [*earlier, assembly.with_marker(last, lifetime)]}


def _items(message: Message, traits: Traits) -> list[Json]:
    match message := content.sendable(message, traits):
        case UserMessage():
            return [_message("user", content.user_parts(message, traits), traits)]
        case SystemMessage():
            return [_message("system", [message.text], traits)]
        case ToolResult():
            call_id = content.legal_id(message.call_id)
            parts = content.result_parts(message, traits, label_errors=True)
            texts: list[content.Part] = [part for part in parts if isinstance(part, str)]
            items = [_message("tool", texts, traits) | {"tool_call_id": call_id}]
            if images := [part for part in parts if isinstance(part, Image)]:
                caption = f"(From the result of tool call {call_id}.)"
                items.append(_message("user", [*images, caption], traits))
            return items
        case AssistantMessage():
            calls = [call_item(content.legal_id(c.id), c.name, c.arguments) for c in message.calls]
            text = message.text if message.text.strip() or calls else content.NO_REPLY
            return [assistant_item(text, calls, {}, traits)]


def _message(role: str, parts: list[content.Part], traits: Traits) -> Json:
    """A string suits every server, but only a part can carry a marker or a breakpoint."""
    text = content.only_text(parts)
    if text is None or traits.cache.style in ("markers", "breakpoints"):
        return {"role": role, "content": [_part(part) for part in parts]}
    return {"role": role, "content": text}


def _part(part: content.Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": content.data_url(part)}}
