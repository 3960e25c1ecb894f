"""Shows a turn in a terminal: the model's words on stdout, everything else on stderr."""

import asyncio
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any, BinaryIO

from rich.console import Console
from rich.status import Status
from rich.text import Text

from thermos.app.commands.answers import typed_answer
from thermos.app.controller import Client
from thermos.cli.stdin import read_line
from thermos.rendering import items
from thermos.rendering.streams import abandon, logging_to, plain
from thermos_protocol import chat
from thermos_protocol.converter import converter
from thermos_protocol.report import Progress
from thermos_protocol.task import Answer, Approval, Retry, TaskState

_CLOSED_PIPE = OSError if sys.platform == "win32" else BrokenPipeError


class Output(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, highlight=False, markup=False, emoji=False, soft_wrap=True)

    def print(self, *objects: Any, **options: Any) -> None:
        try:
            super().print(*objects, **options)
        except _CLOSED_PIPE:  # rich knows only the error that POSIX gives.
            self.on_broken_pipe()

    def on_broken_pipe(self) -> None:
        abandon(sys.stderr if self.stderr else sys.stdout)


def write(text: str) -> None:
    """A closed pipe must not break a turn off between two edits."""
    try:
        print(text, end="", flush=True)
    except _CLOSED_PIPE:
        abandon(sys.stdout)


class Terminal(Client):
    def __init__(self, *, show_replies: bool = True) -> None:
        self.console = Output(stderr=True)
        self.questions: asyncio.Queue[Approval] = asyncio.Queue()
        self.items: dict[str, chat.ChatItem] = {}
        self.following = False
        self._show_replies = show_replies
        self._printed: dict[str, str] = {}
        self._mid_line = False
        self._asking = False
        self._asked: set[str] = set()
        self._retry: Retry | None = None
        self._spinner: Status | None = None
        self._logged: SimpleQueue[logging.LogRecord] = SimpleQueue()

    @contextmanager
    def showing_log(self) -> Iterator[None]:
        """Log lines wait for Thermos's next line, so that none lands inside a streamed reply."""
        try:
            with logging_to(QueueHandler(self._logged)):
                yield
        finally:
            self._show_log()

    def _show_log(self) -> None:
        while not self._logged.empty():
            self._end_line()
            self.console.print(Text(plain(self._logged.get().getMessage()), style="yellow"))

    def task_changed(self, state: TaskState) -> None:
        for approval in state.pending:
            if approval.id not in self._asked:
                self._asked.add(approval.id)
                self.questions.put_nowait(approval)
        if state.retry and state.retry != self._retry:
            self.warn(items.retrying(state.retry))
        self._retry = state.retry
        if state.status != "running":
            self.rest()
        elif not self._mid_line and self._spinner is None:
            self._spin("Working")

    def chat_changed(self, delta: chat.ChatDelta) -> None:
        match delta.change:
            case chat.PutItem(item=item) if self.following:
                before, self.items[item.id] = self.items.get(item.id), item
                if not (isinstance(before, chat.ToolItem) and before.status not in items.UNDER_WAY):
                    self._show(item)
            case chat.AppendText(id=item_id, text=text) if item_id in self._printed:
                self._stream(item_id, self._printed[item_id] + text)
            case chat.RemoveItem(id=item_id):
                self.items.pop(item_id, None)
                self._printed.pop(item_id, None)  # A retry streams anew under the same id.

    def compare_progressed(self, progress: Progress) -> None:
        self._spin(f"Reading logs: {progress.done:,} of {progress.total:,}")

    def warn(self, message: str) -> None:
        self.say(message, "yellow")

    def say(self, text: str, style: str = "") -> None:
        self._print(items.styled(text, style))

    def _print(self, *lines: Text) -> None:
        self._show_log()
        self._end_line()
        self.console.print(Text("\n").join(lines))

    def rest(self) -> None:
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def _spin(self, text: str) -> None:
        self.rest()
        if self.console.is_terminal and not self._asking:
            self._end_line()
            line = Text(plain(" ".join(text.split())), style="dim")
            line.truncate(self.console.width - 2, overflow="ellipsis")
            self._spinner = self.console.status(line)
            self._spinner.start()

    def _show(self, item: chat.ChatItem) -> None:
        match item:
            case chat.AssistantItem():
                self._stream(item.id, item.text)
            case chat.ToolItem(status="running"):
                self._spin(item.title)
            case chat.ToolItem() if item.status != "waiting":
                self._print(*items.ended_tool(item))
                self._spin("Working")
            case chat.ThinkingItem():
                self._spin("Thinking")
            case chat.NoticeItem():
                self._print(items.notice(item))
            case chat.TurnItem():
                self.rest()
                self._print(*items.ended_turn(item))

    def _stream(self, item_id: str, whole: str) -> None:
        if item_id not in self._printed:
            self._end_line()
        new = whole[len(self._printed.get(item_id, "")) :]
        self._printed[item_id] = whole
        if new and self._show_replies:
            self.rest()
            write(plain(new))
            self._mid_line = not new.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            write("\n")
            self._mid_line = False

    async def ask(self, approval: Approval, keyboard: BinaryIO) -> Answer:
        self.rest()
        self._print(*items.to_approve(approval))
        if approval.options is None:
            always = f", [a]lways allow {approval.always_allow}" if approval.always_allow else ""
            instead = "" if approval.is_limit else ", or say what to do instead"
            prompt = f"[y]es, [n]o{always}{instead}: "
        else:
            for number, text in enumerate(approval.options, start=1):
                self.say(f"  {number}. {text}")
            what = "A number, or your own answer" if approval.options else "Your answer"
            prompt = f"{what} (Enter skips): "
        return typed_answer(approval, await self._read(prompt, keyboard))

    async def _read(self, prompt: str, keyboard: BinaryIO) -> str:
        self.console.print(plain(prompt), end="")
        self._asking = True
        try:
            return await read_line(keyboard)
        finally:
            self._asking = False


class EventStream(Terminal):
    """Prints the protocol's notifications on stdout in place of the reply, one to a line."""

    def __init__(self) -> None:
        super().__init__(show_replies=False)

    def task_changed(self, state: TaskState) -> None:
        _print_event("thermos/taskChanged", state)
        super().task_changed(state)

    def chat_changed(self, delta: chat.ChatDelta) -> None:
        _print_event("thermos/chatChanged", delta)
        super().chat_changed(delta)

    def _spin(self, text: str) -> None:
        """A spinner would take stdout over."""


def _print_event(method: str, params: object) -> None:
    write(json.dumps({"method": method, "params": converter.unstructure(params)}) + "\n")
