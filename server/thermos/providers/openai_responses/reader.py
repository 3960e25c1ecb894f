"""Reads a reply in OpenAI's Responses format."""

from thermos.core.messages import Json
from thermos.models.traits import Traits
from thermos.providers.common.base import Reply, StopReason, StreamListener
from thermos.providers.common.content import arguments_text, legal_name, parse_arguments
from thermos.providers.common.draft import ABRUPT, ReplyDraft, without_nulls
from thermos.providers.common.usage import billed_searches, openai_usage


class ResponsesReader:
    def __init__(self, traits: Traits, listener: StreamListener, sent: bytes) -> None:
        self._draft = ReplyDraft(listener, sent)
        self._done: list[tuple[int, Json]] = []
        """Each finished item with its place in the output. They may finish in any order."""
        self._stop: StopReason = "end"

    @property
    def _items(self) -> list[Json]:
        return [item for _, item in sorted(self._done, key=lambda each: each[0])]

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._draft.add_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._draft.add_thinking(event["delta"])
            case "response.output_item.added" | "response.reasoning_summary_part.added":
                self._draft.new_paragraph()
            case "response.output_item.done":
                # Only here is a reasoning item's encrypted content complete.
                index = event.get("output_index")
                self._done.append((len(self._done) if index is None else index, event["item"]))
            case "response.completed" | "response.incomplete":
                self._close(event["response"])
            case "response.failed":
                self._count(event["response"])
            case None if event.get("object") == "response":
                self._close(event)

    def _close(self, response: Json) -> None:
        output, known = response.get("output") or [], dict(self._done)
        if len(output) > len(self._done):
            self._done += [each for each in enumerate(output) if each[0] not in known]
        self._count(response)
        self._draft.has_failed = response.get("status") in ("failed", "cancelled")
        self._draft.response_id = response.get("id")
        self._draft.upstream = response.get("provider")
        diagnostics = response.get("prompt_cache_diagnostics") or {}
        self._draft.diagnosis = diagnostics.get("reason")
        parts = [part for item in self._items for part in _message_parts(item)]
        if not self._draft.text:
            self._draft.add_text("\n\n".join(filter(None, map(_text, parts))))
        if not self._draft.thinking:
            self._draft.add_thinking("\n\n".join(filter(None, map(_thought, self._items))))
        self._note_phases()
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
            self._stop = "refusal"
        else:
            self._stop = "length" if reason or response.get("status") == "incomplete" else "end"
        self._draft.is_closed = True

    def _note_phases(self) -> None:
        text, end = self._draft.text, 0
        for item in self._items:
            opening = next(filter(None, map(_text, _message_parts(item))), "")
            if opening and item.get("phase") and (start := text.find(opening, end)) >= 0:
                self._draft.phases[start], end = str(item["phase"]), start + len(opening)

    def _count(self, response: Json) -> None:
        if usage := response.get("usage"):
            searches = sum(
                item["type"] == "web_search_call"
                and (item.get("action") or {}).get("type", "search") == "search"
                for item in self._items
            )
            billed = billed_searches(response, searches)
            self._draft.set_usage(openai_usage(usage, billed, response.get("service_tier")))

    def finish(self) -> Reply:
        self._draft.require_whole()
        wire: list[Json] = []
        reasoning: list[Json] = []
        for item in map(without_nulls, self._items):
            if item["type"] == "reasoning":
                reasoning.append(item)
                continue
            # A reasoning item is valid only with the item that it led to.
            if self._replayable(item):
                kept = [r for r in reasoning if r.get("encrypted_content") or r.get("content")]
                if len(kept) < len(reasoning):
                    # Nothing is stored, so the id would name an item that lacks its reasoning.
                    item.pop("id", None)
                wire += [*kept, self._finished(item)]
            reasoning = []
        return self._draft.reply(wire, self._stop)

    def _replayable(self, item: Json) -> bool:
        if item["type"] == "message":
            return any(_text(part).strip() for part in _message_parts(item))
        if item["type"] == "function_call" and self._stop in ABRUPT:
            return parse_arguments(item.get("arguments", "")) is not None
        return True

    def _finished(self, item: Json) -> Json:
        if item["type"] != "function_call":
            return item
        arguments = item.get("arguments", "")
        return item | {
            "call_id": self._draft.add_call(item.get("call_id"), item["name"], arguments),
            "name": legal_name(item["name"]),
            "arguments": arguments_text(arguments),
        }


def _message_parts(item: Json) -> list[Json]:
    return (item.get("content") or []) if item["type"] == "message" else []


def _thought(item: Json) -> str:
    parts = (item.get("summary") or item.get("content")) if item["type"] == "reasoning" else ()
    return "\n\n".join(map(_text, parts or ()))


def _text(part: Json) -> str:
    return part.get("text") or part.get("refusal") or ""
