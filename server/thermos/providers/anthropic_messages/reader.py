"""Reads a reply in Anthropic's Messages format."""

from collections import defaultdict

from thermos.core.messages import Json
from thermos.models.traits import Traits
from thermos.providers.common.base import Reply, StopReason, StreamListener
from thermos.providers.common.content import arguments_object, legal_name, parse_arguments
from thermos.providers.common.draft import ABRUPT, ReplyDraft, without_nulls
from thermos.providers.common.usage import anthropic_usage
from thermos.util.files import to_json

THINKING_BLOCKS = ("thinking", "redacted_thinking")

_STOPS: dict[str, StopReason] = {
    "max_tokens": "length",
    "pause_turn": "pause",
    "refusal": "refusal",
    "model_context_window_exceeded": "overflow",
}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}


class AnthropicReader:
    def __init__(self, traits: Traits, listener: StreamListener, sent: bytes) -> None:
        self._draft = ReplyDraft(listener, sent)
        self._blocks: dict[int, Json] = {}
        self._deltas: dict[int, dict[str, list[str]]] = {}
        self._usage: Json = {}
        self._stop: StopReason = "end"

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                if self._blocks:
                    raise ValueError("a gateway has joined two replies")
                self._begin(event["message"])
            case "content_block_start":
                self._open(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._note(event["delta"] | {"usage": event.get("usage")})
            case "message_stop":
                self._draft.is_closed = True
            case "message":
                self._begin(event)
                self._draft.is_closed = True

    def _begin(self, message: Json) -> None:
        """Even a stream's first event may hold whole blocks."""
        self._note(message)
        for index, block in enumerate(message.get("content") or ()):
            self._open(index, block)

    def _note(self, message: Json) -> None:
        draft = self._draft
        draft.response_id = message.get("id") or draft.response_id
        draft.upstream = message.get("provider") or draft.upstream
        if reason := (message.get("diagnostics") or {}).get("cache_miss_reason"):
            draft.diagnosis = reason["type"]
        if stop := message.get("stop_reason"):
            self._stop = _STOPS.get(stop, "end")
            draft.has_failed = stop == "schema_enforcement_failed"
        if details := message.get("stop_details"):
            draft.objection = details.get("explanation") or details.get("category")
        if usage := message.get("usage"):
            self._usage |= without_nulls(usage)
            draft.set_usage(anthropic_usage(self._usage))

    def _open(self, index: int, block: Json) -> None:
        self._blocks[index] = without_nulls(block)
        self._deltas[index] = defaultdict(list)
        # Citations split one paragraph into several text blocks.
        if block["type"] != "text":
            self._draft.new_paragraph()
        self._show(block)

    def _extend(self, index: int, delta: Json) -> None:
        if name := _DELTA_FIELDS.get(delta["type"]):
            self._deltas[index][name].append(delta[name])
            self._show(delta)
        elif delta["type"] in ("signature_delta", "compaction_delta"):  # These come whole.
            self._blocks[index] |= without_nulls(delta | {"type": None})
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*block.get("citations", ()), delta["citation"]]

    def _show(self, piece: Json) -> None:
        self._draft.add_text(piece.get("text"))
        self._draft.add_thinking(piece.get("thinking"))

    def finish(self) -> Reply:
        self._draft.require_whole()
        last = max(self._blocks, default=None)
        blocks = [
            block
            for index in self._blocks
            if (block := self._finished(index, cut=index == last and self._stop in ABRUPT))
        ]
        blocks = self._without_loose_ends(blocks)
        wire = [{"role": "assistant", "content": blocks}] if blocks else []
        return self._draft.reply(wire, self._stop)

    def _finished(self, index: int, *, cut: bool) -> Json | None:
        block = self._blocks[index]
        deltas = {name: "".join(pieces) for name, pieces in self._deltas[index].items()}
        arguments = deltas.pop("partial_json", "")
        block = block | {name: block.get(name, "") + text for name, text in deltas.items()}
        if block["type"] == "text" and not block.get("text", "").strip():
            return None
        if block["type"].endswith("tool_use"):
            if not arguments and block.get("input"):
                arguments = to_json(block["input"]).decode()
            if cut and parse_arguments(arguments) is None:
                return None
            block["input"] = arguments_object(arguments)
        if block["type"] == "tool_use":
            block["id"] = self._draft.add_call(block.get("id"), block["name"], arguments)
            block["name"] = legal_name(block["name"])
        return block

    def _without_loose_ends(self, blocks: list[Json]) -> list[Json]:
        """Leaves out server calls that will never be answered, and thinking that led nowhere."""
        goes_on = self._stop == "end" and any(block["type"] == "tool_use" for block in blocks)
        if self._stop != "pause" and not goes_on:
            answered = {block.get("tool_use_id") for block in blocks}
            blocks = [b for b in blocks if b["type"] != "server_tool_use" or b["id"] in answered]
        while blocks and blocks[-1]["type"] in THINKING_BLOCKS:
            blocks.pop()
        return blocks
