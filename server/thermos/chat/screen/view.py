"""The bottom of the terminal: work in progress, a question, the message box and the status."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Literal

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer, DynamicCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.layout import (
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Container,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.processors import (
    ConditionalProcessor,
    PasswordProcessor,
    Processor,
    TabsProcessor,
)
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets.toolbars import SearchToolbar

from thermos.chat.screen.question import GRACE_SECONDS, Question
from thermos.rendering.streams import plain

_BOX_ROWS, _MENU_ROWS, _ROWS_BELOW_LIVE = 10, 8, 8
_UNSENT_SHOWN, _LINE_CHARACTERS = 3, 500
_NOTE_SECONDS = 2.0
_IMAGE_PATH = re.compile(r""".{1,1000}\.(?:png|jpe?g|gif|webp)['"]?""", re.IGNORECASE)
# A terminal that knows these shows the erasing and the redrawing as one frame.
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
_STYLE = {
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "noreverse bg:default ansicyan bold underline",
    "completion-menu.meta.completion": "bg:default fg:default dim",
    "completion-menu.meta.completion.current": "bg:default fg:default",
    "scrollbar.background": "bg:default",
}

Happening = Literal["stop", "take back", "typing"]


@dataclass(frozen=True)
class Entered:
    text: str
    waits: bool = False
    """It waits for the running turn to end, and does not steer it."""


class _Application(Application[None]):
    def cpr_not_supported_callback(self) -> None:
        """The layout needs no cursor position, so there is nothing to warn of."""


class Screen:
    """Whoever drives it takes from `entered`, and sets the attributes up to `listener`."""

    def __init__(self) -> None:
        self.completer: Completer | None = None
        self.status: Callable[[int], StyleAndTextTuples] = lambda width: [("dim", "Starting")]
        self.activity: Callable[[], StyleAndTextTuples] = list
        self.sending: Entered | None = None
        """Taken from `entered`, but not yet with the task."""
        self.is_busy = self.has_queued = False
        self.listener: Callable[[Happening], None] = lambda happening: None

        self.entered: deque[Entered] = deque()
        self.has_entered, self.has_left = asyncio.Event(), asyncio.Event()
        self.unrecorded: list[str] = []
        """What has left the message box, and is not yet in the stored history."""
        self.message = Buffer(
            DynamicCompleter(lambda: self.completer),
            complete_while_typing=True,
            tempfile_suffix=".md",
            on_text_insert=self._typed,
        )
        self.reply = Buffer(multiline=False, on_text_changed=self._search)
        self._questions: list[Question] = []
        self._dropped: set[str] = set()
        self._unprinted: list[str] = []
        self._live: Sequence[str] = ()
        self._note = ("", 0.0)
        self._is_in_frame = False
        self.app = _Application(
            Layout(self._layout(), self.message),
            Style.from_dict(_STYLE),
            erase_when_done=True,
            refresh_interval=1,
            before_render=self._print_above,
            after_render=self._end_frame,
        )
        # Escape also begins other keys, whose bytes arrive together.
        self.app.ttimeoutlen = self.app.timeoutlen = 0.05

    async def run(self) -> None:
        try:
            if not self.has_left.is_set():
                await self.app.run_async(set_exception_handler=False)
        finally:
            self.has_left.set()

    def leave(self) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit()
        self.has_left.set()

    @property
    def width(self) -> int:
        return self.app.output.get_size().columns

    @property
    def live_rows(self) -> int:
        return max(self.app.output.get_size().rows - _ROWS_BELOW_LIVE, 1)

    def show(self, finished: Iterable[str], live: Sequence[str]) -> None:
        """Lines with colour codes. The finished ones go into the scrollback."""
        self._unprinted += finished
        self._live = live
        self.app.invalidate()

    def print_finished(self) -> None:
        lines, self._unprinted = self._unprinted, []
        self.app.output.write_raw("".join(f"{line}\n" for line in lines))
        self.app.output.flush()

    def _print_above(self, app: Application[None]) -> None:
        """`patch_stdout` would leave raw mode for this, and garble keys that come meanwhile."""
        if self._unprinted:
            self._is_in_frame = True
            app.output.write_raw(_BEGIN_FRAME)
            app.renderer.erase()
            app.output.enable_bracketed_paste()
            self.print_finished()

    def _end_frame(self, app: Application[None]) -> None:
        if self._is_in_frame:
            self._is_in_frame = False
            app.output.write_raw(_END_FRAME)
            app.output.flush()

    def note(self, text: str) -> None:
        """Takes the status line's place for a moment."""
        self._note = (text, time.monotonic() + _NOTE_SECONDS)

    @property
    def current_note(self) -> str:
        return self._note[0] if time.monotonic() < self._note[1] else ""

    def set_history(self, earlier: Sequence[str]) -> None:
        self.message.history = InMemoryHistory([*earlier, *self.message.history.get_strings()])
        self.message.reset(self.message.document)

    @property
    def unsent(self) -> list[Entered]:
        return [*filter(None, (self.sending, *self.entered))]

    def take_message(self) -> str:
        """Empties the box. Its text stays in the history."""
        if text := self.message.text.strip():
            self.unrecorded.append(text)
        self.message.reset(append_to_history=True)
        if self.question:
            self.question.has_draft = False
        self.has_entered.set()
        return text

    def paste(self, text: str) -> None:
        if _IMAGE_PATH.fullmatch(text.strip()):
            self._dropped.add(text.strip())
        self.message.insert_text(text.replace("\r\n", "\n").replace("\r", "\n"))

    def dropped_in(self, text: str) -> list[str]:
        """Paths of images that were pasted by themselves, and not as part of a log."""
        return sorted((each for each in self._dropped if each in text), key=text.index)

    def put_back(self, *texts: str) -> None:
        self.message.document = Document("\n\n".join(filter(None, (*texts, self.message.text))))
        self.app.invalidate()

    @property
    def question(self) -> Question | None:
        return next((each for each in self._questions if not each.answer.done()), None)

    @property
    def takes_reply(self) -> bool:
        return self.question is not None and self.question.kind != "agent"

    @property
    def is_choosing(self) -> bool:
        """Whether a key would pick an option. Never while the user is writing a message."""
        if (question := self.question) is None or not question.rows:
            return False
        return self.takes_reply or not (
            self.message.text or question.is_set_aside or question.is_new
        )

    @property
    def typed_row(self) -> int | None:
        """The option whose key is all that the message box holds."""
        if (question := self.question) is None or question.has_draft:
            return None
        return question.hot_keys().get(self.message.text.strip().lower())

    async def ask(self, question: Question, text: str = "") -> int | str | None:
        """What the user has asked for goes in front of what the agent asks."""
        if question.kind == "agent":
            self._questions.append(question)
        else:
            self._questions.insert(0, question)
            self.reply.reset(Document(text))
        self._question_changed()
        try:
            return await question.answer
        finally:
            self._questions.remove(question)
            if question.kind != "agent":
                self.reply.reset()
            self._question_changed()

    def _question_changed(self) -> None:
        if self.question:
            self.question.shown_at = time.monotonic()
            self.question.is_set_aside = self.question.has_draft = bool(self.message.text)
            asyncio.get_running_loop().call_later(GRACE_SECONDS + 0.02, self.app.invalidate)
        self.refocus()
        self.app.invalidate()

    def refocus(self) -> None:
        self.app.layout.focus(self.reply if self.takes_reply else self.message)

    def _typed(self, _: Buffer) -> None:
        if self.question and self.question.kind == "agent":
            self.question.is_set_aside = True
        self.listener("typing")

    def _search(self, reply: Buffer) -> None:
        if self.question and self.question.kind == "choice":
            self.question.search = reply.text

    def _layout(self) -> Container:
        search, takes_reply = SearchToolbar(ignore_case=True), Condition(lambda: self.takes_reply)
        is_secret = Condition(lambda: bool(self.question and self.question.kind == "secret"))
        masked: list[Processor] = [ConditionalProcessor(PasswordProcessor(), is_secret)]
        message = BufferControl(
            self.message,
            [TabsProcessor(char1=" ", char2=" ")],
            search_buffer_control=search.control,
            preview_search=True,
        )
        return HSplit(
            [
                _text(lambda: ANSI("\n".join(self._live[-self.live_rows :])), lambda: self._live),
                Window(height=Dimension(max=1, preferred=1), dont_extend_height=True),
                _text(self._above_box, self._above_box),
                ConditionalContainer(self._box(message), ~takes_reply),
                ConditionalContainer(self._box(BufferControl(self.reply, masked)), takes_reply),
                search,
                CompletionsMenu(max_height=_MENU_ROWS),
                Window(FormattedTextControl(self._below_box), dont_extend_height=True),
            ]
        )

    def _box(self, control: BufferControl) -> Window:
        def prefix(line: int, wrapped: int) -> AnyFormattedText:
            is_faint = self.is_choosing and not self.takes_reply
            return [("dim" if is_faint else "ansicyan bold", "  " if line or wrapped else "> ")]

        height = Dimension(min=1, max=_BOX_ROWS)
        return Window(
            control, height=height, dont_extend_height=True, wrap_lines=True, get_line_prefix=prefix
        )

    def _above_box(self) -> StyleAndTextTuples:
        lines = self.activity()
        lines += [one_line("dim", f"Sending: {each.text}") for each in self.unsent[:_UNSENT_SHOWN]]
        if self.question:
            lines += self.question.render(self.width, is_active=self.is_choosing)
        return [*lines[:-1], (lines[-1][0], lines[-1][1].removesuffix("\n"))] if lines else []

    def _below_box(self) -> StyleAndTextTuples:
        if self.current_note:
            return [("ansiyellow", self.current_note)]
        hint = "".join(f"{line}\n" for line in wrap(self._hint(), self.width - 1))
        return [("dim", hint), *self.status(self.width)]

    def _hint(self) -> str:
        if (question := self.question) is None:
            is_ahead = self.is_busy and self.message.text
            return "Enter steers this turn · Tab waits for its end" if is_ahead else ""
        if question.kind == "choice":
            return "↑↓ and Enter choose · type to search · Esc cancels"
        if self.takes_reply:
            return "Enter accepts · Esc cancels"
        if (row := self.typed_row) is not None:
            return f"Enter chooses: {plain(question.rows[row].label)}"
        if question.has_draft:
            return "Enter sends your message · empty the box to answer · Esc stops"
        if self.is_choosing:
            return f"Choose, then Enter · type to {question.invitation} · Esc stops"
        if question.is_set_aside and question.rows and not self.message.text:
            return f"Type to {question.invitation} · Tab to choose · Esc stops"
        return f"Type, then Enter, to {question.invitation} · Esc stops"


def one_line(style: str, text: str) -> tuple[str, str]:
    """The window cuts it off at its edge."""
    return style, plain(" ".join(text[:_LINE_CHARACTERS].split())) + "\n"


def _text(read: Callable[[], AnyFormattedText], is_shown: Callable[[], object]) -> Container:
    window = Window(FormattedTextControl(read), dont_extend_height=True)
    return ConditionalContainer(window, Condition(lambda: bool(is_shown())))
