"""A question above the message box, with its options."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import wrap
from typing import Literal

from prompt_toolkit.formatted_text import StyleAndTextTuples

from thermos.rendering.streams import plain

GRACE_SECONDS = 0.5
"""A key that comes this soon after the agent's question was meant for the message box."""
_MOST_SHOWN = 9


@dataclass(frozen=True)
class Row:
    label: str
    note: str = ""
    key: str | None = None
    """By default, its number."""


@dataclass(eq=False)
class Question:
    kind: Literal["agent", "choice", "text", "secret"]
    """The agent's shares the message box. The others, which the user asked for, have their own."""
    title: str
    rows: Sequence[Row] = ()
    selected: int = 0
    invitation: str = ""
    """What typing does."""
    stops_turn: bool = False
    """Escape stops the turn that asks, which withdraws the question."""
    search: str = ""
    is_set_aside: bool = False
    """The user has been writing. Emptying the box must not turn the next letter into an answer."""
    has_draft: bool = False
    """What is in the box was begun before the user could read this, so it is no answer."""
    shown_at: float = 0.0
    answer: asyncio.Future[int | str | None] = field(default_factory=asyncio.Future)
    """A row's index, typed text, or None where the user has cancelled."""

    @property
    def is_new(self) -> bool:
        return self.kind == "agent" and time.monotonic() - self.shown_at < GRACE_SECONDS

    def settle(self, answer: int | str | None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)

    def matches(self) -> list[int]:
        words = self.search.casefold().split()
        texts = (f"{row.label} {row.note}".casefold() for row in self.rows)
        return [index for index, text in enumerate(texts) if all(word in text for word in words)]

    def highlighted(self) -> int | None:
        matches = self.matches()
        return self.selected if self.selected in matches else next(iter(matches), None)

    def move(self, step: int) -> None:
        if (now := self.highlighted()) is not None:
            matches = self.matches()
            self.selected = matches[(matches.index(now) + step) % len(matches)]

    def hot_keys(self) -> dict[str, int]:
        """A list that must be searched has none, since a search may begin with a digit."""
        if self.search or len(self.rows) > _MOST_SHOWN:
            return {}
        return {row.key or str(index + 1): index for index, row in enumerate(self.rows)}

    def render(self, width: int, *, is_active: bool) -> StyleAndTextTuples:
        matches, highlighted = self.matches(), self.highlighted()
        keys = {index: key for key, index in self.hot_keys().items()}
        first = max(matches.index(highlighted or matches[0]) - _MOST_SHOWN + 1, 0) if matches else 0
        lines = [("bold", line) for line in wrap(plain(self.title), width - 1)]
        for index in matches[first : first + _MOST_SHOWN]:
            row, is_chosen = self.rows[index], is_active and index == highlighted
            lead = f"{'>' if is_chosen else ' '} {keys[index] + '  ' if keys else ''}"
            style = "ansicyan bold" if is_chosen else "" if is_active else "dim"
            hanging = " " * len(lead)
            label = wrap(
                plain(row.label), width - 1, initial_indent=lead, subsequent_indent=hanging
            )
            note = wrap(plain(row.note), width - 1 - len(lead))
            lines += [(style, line) for line in label]
            if index == highlighted or len(self.rows) <= _MOST_SHOWN // 2:
                lines += [("dim", hanging + line) for line in note]
        if len(matches) != len(self.rows) or len(matches) > _MOST_SHOWN:
            found = f"{len(matches):,} of " if self.search else ""
            lines.append(("dim", f"  ({found}{len(self.rows):,} in all)"))
        return [(style, f"{line}\n") for style, line in lines]
