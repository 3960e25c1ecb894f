"""A recorded session. Times are seconds since the epoch, and sizes are in characters."""

from typing import Any

from attrs import Factory, define, frozen


@frozen
class Usage:
    """Tokens, as the provider reported them."""

    uncached: int = 0
    read: int = 0
    written_5m: int = 0
    written_1h: int = 0
    output: int = 0
    """Often a first, partial count. `Step.output_size` is the better guide."""

    @property
    def prompt(self) -> int:
        return self.uncached + self.read + self.written_5m + self.written_1h


@define
class Call:
    name: str
    arguments: dict[str, Any]
    arguments_size: int
    result: str = ""
    result_size: int = 0
    succeeded: bool = False
    """False after an error or a refusal, and when the log has no result."""
    seconds: float = 0.0
    """Until its result, with any wait for approval."""
    original_file: str | None = None
    """The whole file before an edit or a write."""
    file_lines: int | None = None
    """The length of the file that was read."""


@define
class Step:
    """One request and its reply."""

    start: float
    end: float
    """Of the reply, before its calls' results."""
    model: str
    usage: Usage
    folder: str
    """What its calls' relative paths start from."""
    thinking: str = ""
    thinking_size: int = 0
    text: str = ""
    text_size: int = 0
    calls: list[Call] = Factory(list)

    @property
    def output_size(self) -> int:
        calls = sum(len(call.name) + call.arguments_size for call in self.calls)
        return self.thinking_size + self.text_size + calls


@define
class Turn:
    """It has at least one step. If the last made calls, the turn was interrupted."""

    message: str
    message_size: int
    start: float
    end: float
    steps: list[Step] = Factory(list)
    last_words: str = ""
    """The end of its last text."""
    commands: list[str] = Factory(list)
    """The start of each."""


@frozen
class Compaction:
    at: float
    after_steps: int
    """How many of the recording's steps came before it."""
    summary: str


@frozen
class Recording:
    session_id: str
    turns: list[Turn]
    compactions: list[Compaction]

    @property
    def steps(self) -> list[Step]:
        return [step for turn in self.turns for step in turn.steps]
