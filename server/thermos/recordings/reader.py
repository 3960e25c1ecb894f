"""Puts a log's entries together as turns and steps."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve

from thermos.recordings.lines import Entry, damaged, entries
from thermos.recordings.values import Call, Compaction, Recording, Step, Turn, Usage

_T = TypeVar("_T")

_NO_REQUEST = "<synthetic>"
"""The model of a reply that Claude Code wrote itself, such as an error."""
_EXCERPT_CHARACTERS = 500
_MOST_TOKENS = 10**9
_BAD_FIELDS = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def read_recording(path: Path, *, sizes_only: bool = False) -> Recording:
    """With `sizes_only`, texts and arguments are left empty, apart from how each turn ended."""
    builder = _Builder(sizes_only)
    for line, entry in entries(path):
        if entry.get("type") in ("user", "assistant") and not entry.get("isSidechain"):
            try:
                builder.add(entry)
            except _BAD_FIELDS:
                raise damaged(path, line, "lacks a field, or has one of the wrong kind") from None
    return Recording(builder.session_id, builder.turns, builder.compactions)


class _Builder:
    def __init__(self, sizes_only: bool) -> None:
        self.session_id = ""
        self.turns: list[Turn] = []
        self.compactions: list[Compaction] = []
        self._sizes_only = sizes_only
        self._steps = 0
        self._step: Step | None = None
        self._reply_key: object = None
        self._message: list[str] = []
        self._unanswered: list[tuple[str, Call]] = []
        self._now = 0.0
        self._asked: float | None = None
        """When the user's side last spoke, if it has since the last request."""

    def add(self, entry: Entry) -> None:
        self.session_id = self.session_id or str(entry.get("sessionId", ""))
        # A queued message bears the time at which it was typed.
        self._now = max(self._now, datetime.fromisoformat(entry["timestamp"]).timestamp())
        message = entry["message"]
        if entry["type"] == "user":
            self._add_user(entry, message["content"])
            self._asked = self._now
        elif message.get("model") != _NO_REQUEST:
            self._add_reply(entry, message)

    def _kept(self, text: str) -> str:
        return "" if self._sizes_only else text

    def _add_user(self, entry: Entry, content: Any) -> None:
        for block in _blocks(content):
            if block["type"] == "tool_result":
                self._add_result(block, entry.get("toolUseResult"))
        if not (text := _text(content)):
            return
        if entry.get("isCompactSummary"):
            self.compactions.append(Compaction(self._now, self._steps, self._kept(text)))
        elif entry.get("isMeta") and self._step and self._step.calls and not self._message:
            # What a call loaded, such as a skill.
            self._step.calls[-1].result += self._kept(text)
            self._step.calls[-1].result_size += len(text)
        else:
            self._message.append(text)

    def _add_result(self, block: Entry, details: Any) -> None:
        # Where ids were redacted, results go to the calls in order.
        pair = next((x for x in self._unanswered if x[0] == block["tool_use_id"]), None)
        if pair is None or self._step is None:
            return
        self._unanswered.remove(pair)
        call, text = pair[1], _text(block.get("content") or "")
        call.result, call.result_size = self._kept(text), len(text)
        call.succeeded, call.seconds = not block.get("is_error"), self._now - self._step.end
        self.turns[-1].end = self._now
        if isinstance(details, dict):
            if isinstance(original := details.get("originalFile"), str) and not self._sizes_only:
                call.original_file = original
            if isinstance(file := details.get("file"), dict) and "totalLines" in file:
                call.file_lines = int(file["totalLines"])

    def _add_reply(self, entry: Entry, message: Entry) -> None:
        usage = _usage(message.get("usage") or {})
        # The lines of one reply share these. Its id alone may have been redacted.
        key = (message.get("id"), evolve(usage, output=0))
        step = self._step
        if step is None or key != self._reply_key or self._message:
            step = self._begin_step(str(message.get("model", "")), usage, str(entry.get("cwd", "")))
        self._reply_key = key
        step.usage = max(step.usage, usage, key=lambda each: each.output)
        step.end = self.turns[-1].end = self._now
        for block in _blocks(message["content"]):
            match block["type"]:
                case "thinking":
                    step.thinking += self._kept(_typed(block["thinking"], str))
                    step.thinking_size += len(block["thinking"])
                case "text":
                    step.text += self._kept(_typed(block["text"], str))
                    step.text_size += len(block["text"])
                    self.turns[-1].last_words = block["text"][-_EXCERPT_CHARACTERS:]
                case "tool_use":
                    arguments = _typed(block["input"], dict)
                    kept = {} if self._sizes_only else arguments
                    call = Call(_typed(block["name"], str), kept, len(_compact(arguments)))
                    step.calls.append(call)
                    self._unanswered.append((block["id"], call))
                    if isinstance(command := arguments.get("command"), str):
                        self.turns[-1].commands.append(command[:_EXCERPT_CHARACTERS])

    def _begin_step(self, model: str, usage: Usage, folder: str) -> Step:
        start = self._now if self._asked is None else self._asked
        if self._message or not self.turns:
            text = "\n\n".join(self._message)
            self.turns.append(Turn(self._kept(text), len(text), start, start))
        self._step = Step(start, start, model, usage, folder)
        self.turns[-1].steps.append(self._step)
        self._steps += 1
        self._message, self._unanswered, self._asked = [], [], None
        return self._step


def _typed(value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _blocks(content: Any) -> list[Entry]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _text(content: Any) -> str:
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def _usage(reported: Entry) -> Usage:
    def count(name: str, within: Entry = reported) -> int:
        if not 0 <= (tokens := int(within.get(name) or 0)) <= _MOST_TOKENS:
            raise ValueError
        return tokens

    long = count("ephemeral_1h_input_tokens", reported.get("cache_creation") or {})
    short = max(count("cache_creation_input_tokens") - long, 0)
    read = count("cache_read_input_tokens")
    return Usage(count("input_tokens"), read, short, long, count("output_tokens"))
