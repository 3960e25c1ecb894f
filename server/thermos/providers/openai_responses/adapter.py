"""Requests in OpenAI's Responses format."""

from collections.abc import Sequence
from itertools import pairwise

from thermos.core.messages import (
    AssistantMessage,
    Json,
    Message,
    Recorded,
    SystemMessage,
    ToolResult,
    UserMessage,
)
from thermos.models.traits import Traits
from thermos.providers.common import assembly, content
from thermos.providers.common.base import ApiFormat, Head, HeadSpec, RequestOptions, WireRequest
from thermos.providers.common.optional import accepted_history
from thermos.providers.openai_responses.reader import ResponsesReader

_LEAST_OUTPUT_TOKENS = 16


class OpenAIResponses(ApiFormat):
    reader = ResponsesReader

    def head(self, spec: HeadSpec, traits: Traits) -> Head:
        fields: Json = {
            "model": traits.model,
            "max_output_tokens": traits.max_output_tokens,
            "store": False,
        }
        tools: list[Json] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in spec.tools
        ]
        # This one tool both searches and opens pages.
        if spec.hosted_search:
            tools.append({"type": "web_search"})
        if tools:
            fields |= {"tools": tools, "parallel_tool_calls": spec.parallel_tool_calls}
        reasoning = {"effort": traits.reasoning_effort} if traits.reasoning_effort else {}
        if traits.thinking:
            reasoning["summary"] = "auto"
        if reasoning:
            fields |= {"reasoning": reasoning, "include": ["reasoning.encrypted_content"]}
        # Not `instructions`, which cannot carry a breakpoint.
        preamble = [_message("developer", [spec.system])] if spec.system.strip() else []
        return Head(traits, fields | assembly.routing_fields(spec, traits), preamble, {})

    def encode(self, message: Message, traits: Traits) -> Recorded:
        effort = content.effort_change(message, traits)
        change = {"type": "configuration_update", "reasoning": {"effort": effort}}
        return Recorded(message, [change] * bool(effort) + _items(message, traits))

    def request(
        self, head: Head, history: Sequence[Recorded], options: RequestOptions
    ) -> WireRequest:
        traits = head.traits
        history = accepted_history(self, traits, history, options.rejected_fields)
        fields = head.fields | assembly.openai_cache_fields(traits, options)
        cache_options = fields.get("prompt_cache_options")
        if "prompt_cache_options" in options.rejected_fields:
            cache_options = None
        if cache_options and traits.cache.diagnostics and options.previous_response_id:
            cache_options["comparison_response_id"] = options.previous_response_id
        if options.purpose != "keepalive":
            fields["stream"] = True
        elif cache_options:
            cache_options["prewarm"] = True
        else:
            fields["max_output_tokens"] = _LEAST_OUTPUT_TOKENS
        items = assembly.openai_preamble(head, options)
        items += [recorded.serialised for recorded in history if recorded.wire]
        return assembly.assemble(head, options, "/responses", fields, "input", items)

    def is_mid_sentence(self, event: Json) -> bool:
        return event.get("type") == "response.output_text.delta"

    def has_hosted_call(self, reply: Recorded) -> bool:
        return any(item.get("type") == "web_search_call" for item in reply.wire)

    def hosted_call(self, event: Json) -> str | None:
        return "web_search" if (event.get("item") or {}).get("type") == "web_search_call" else None


def _items(message: Message, traits: Traits) -> list[Json]:
    match message := content.sendable(message, traits):
        case UserMessage():
            return [_message("user", content.user_parts(message, traits))]
        case SystemMessage():
            return [_message("developer", [message.text])]
        case ToolResult():
            parts = content.result_parts(message, traits, label_errors=True)
            return [
                {
                    "type": "function_call_output",
                    "call_id": content.legal_id(message.call_id),
                    "output": content.only_text(parts) or [_part(part) for part in parts],
                }
            ]
        case AssistantMessage():
            calls: list[Json] = [
                {
                    "type": "function_call",
                    "call_id": content.legal_id(call.id),
                    "name": content.legal_name(call.name),
                    "arguments": content.arguments_text(call.arguments),
                }
                for call in message.calls
            ]
            if calls and not message.text.strip():
                return calls
            return [*(_said(message) or _said(AssistantMessage(content.NO_REPLY))), *calls]


def _said(message: AssistantMessage) -> list[Json]:
    """Without its phase, a model may take its commentary for a final answer, and stop early."""
    starts = {0: ""} | dict(message.phases or ())
    return [
        {"type": "message", "role": "assistant", "content": message.text[start:end]}
        | ({"phase": starts[start]} if starts[start] else {})
        for start, end in pairwise([*starts, len(message.text)])
        if message.text[start:end].strip()
    ]


def _message(role: str, parts: list[content.Part]) -> Json:
    return {"type": "message", "role": role, "content": [_part(part) for part in parts]}


def _part(part: content.Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": content.data_url(part), "detail": "auto"}
