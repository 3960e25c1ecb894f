"""Estimates a prompt's size without a tokenizer, corrected by what the provider reports."""

from thermos.files import to_json
from thermos.messages import AssistantMessage, Message, SystemMessage, ToolResult, Usage
from thermos.providers.base import Head

CHARACTERS_PER_TOKEN = 4
_IMAGE_TOKENS = 1_600
_MESSAGE_TOKENS = 4
# Hidden reasoning and a server's own preamble distort the ratio, so it is trusted only this far.
_RATIO_RANGE = (0.8, 1.8)


def text_tokens(text: str) -> int:
    """By bytes, since a character outside ASCII costs more."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return -(-size // CHARACTERS_PER_TOKEN)


def head_tokens(head: Head) -> int:
    return len(to_json([head.fields, head.preamble])) // CHARACTERS_PER_TOKEN


def message_tokens(message: Message) -> int:
    tokens = _MESSAGE_TOKENS + text_tokens(message.text)
    if isinstance(message, AssistantMessage):
        return tokens + sum(text_tokens(call.name + call.arguments) for call in message.calls)
    if isinstance(message, SystemMessage):
        return tokens
    tokens += _IMAGE_TOKENS * len(message.images)
    return tokens if isinstance(message, ToolResult) else tokens + text_tokens(message.note)


class TokenEstimator:
    """Counts a conversation: exactly up to the last reply, and by estimate after it."""

    def __init__(self) -> None:
        self._reported: int | None = None
        self._unreported = 0
        self._estimated = 0
        self._ratio = 1.0

    def add(self, message: Message, sign: int = 1) -> None:
        tokens = sign * message_tokens(message)
        self._unreported += tokens
        self._estimated += tokens

    def correct(self, usage: Usage, head: int) -> None:
        """Takes the usage of the request whose reply was added last."""
        # With hosted tools, the counts cover several passes over the prompt.
        if usage.prompt is None or usage.output is None or usage.searches:
            return
        self._reported, self._unreported = usage.prompt + usage.output, 0
        low, high = _RATIO_RANGE
        self._ratio = min(max(self._reported / (head + self._estimated), low), high)

    def start_over(self) -> None:
        self._reported, self._unreported, self._estimated = None, 0, 0

    def tokens(self, head: int) -> int:
        if self._reported is None:
            return round((head + self._unreported) * self._ratio)
        return self._reported + round(self._unreported * self._ratio)
