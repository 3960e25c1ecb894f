"""Shows a turn in a terminal: the model's words on stdout, everything else on stderr."""

import asyncio
import re
import sys
import threading
import time

from rich.console import Console
from rich.status import Status
from rich.syntax import Syntax
from rich.text import Text

from thermos.cli.figures import dollars, percent, tokens
from thermos.task.desk import Answer
from thermos_protocol import chat
from thermos_protocol.task import Approval, Retry, TaskState

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red")}
_NOTICE_STYLES = {"info": "dim", "warning": "yellow", "error": "red"}


def plain(text: str) -> str:
    """Text from a model or a file must not drive the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


class Terminal:
    def __init__(self, *, show_replies: bool = True) -> None:
        self.console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
        self.questions: asyncio.Queue[Approval] = asyncio.Queue()
        self.items: dict[str, chat.ChatItem] = {}
        self.following = False
        self._show_replies = show_replies
        self._printed: dict[str, str] = {}
        self._mid_line = False
        self._asked: set[str] = set()
        self._retry: Retry | None = None
        self._spinner: Status | None = None

    def task_changed(self, state: TaskState) -> None:
        for approval in state.pending:
            if approval.id not in self._asked:
                self._asked.add(approval.id)
                self.questions.put_nowait(approval)
        if state.retry and state.retry != self._retry:
            wait = max(state.retry.at - time.time(), 0)
            self.warn(f"{state.retry.reason} Trying again in {wait:.0f} s.")
        self._retry = state.retry
        if state.status != "running":
            self.rest()
        elif not self._mid_line and self._spinner is None:
            self._spin("Working")

    def chat_changed(self, delta: chat.ChatDelta) -> None:
        match delta.change:
            case chat.PutItem(item=item) if self.following:
                self.items[item.id] = item
                self._show(item)
            case chat.AppendText(id=item_id, text=text) if item_id in self._printed:
                self._stream(item_id, self._printed[item_id] + text)
            case chat.RemoveItem(id=item_id):
                self.items.pop(item_id, None)

    def catalog_changed(self) -> None:
        pass

    def warn(self, message: str) -> None:
        self.say(message, "yellow")

    def say(self, text: str, style: str = "") -> None:
        self._end_line()
        self.console.print(Text(plain(text), style=style))

    def rest(self) -> None:
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    def _spin(self, text: str) -> None:
        self.rest()
        if self.console.is_terminal:
            self._end_line()
            self._spinner = self.console.status(Text(plain(text), style="dim"))
            self._spinner.start()

    def _show(self, item: chat.ChatItem) -> None:
        match item:
            case chat.AssistantItem():
                self._stream(item.id, item.text)
            case chat.ToolItem(status="running"):
                self._spin(item.title)
            case chat.ToolItem() if item.status != "waiting":
                mark, style = _MARKS.get(item.status, (f"[{item.status}]", "yellow"))
                self.say(f"{mark} {item.title}", style)
                self._spin("Working")
            case chat.NoticeItem():
                self.say(item.text, _NOTICE_STYLES[item.level])
            case chat.TurnItem():
                self.say(
                    f"{tokens(item.prompt_tokens)} tokens in ({percent(item.hit_rate)} from the "
                    f"cache), {tokens(item.output_tokens)} out, {dollars(item.usd)}",
                    "dim",
                )

    def _stream(self, item_id: str, whole: str) -> None:
        if item_id not in self._printed:
            self._end_line()
        new = whole[len(self._printed.get(item_id, "")) :]
        self._printed[item_id] = whole
        if new and self._show_replies:
            self.rest()
            print(plain(new), end="", flush=True)
            self._mid_line = not new.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            print(flush=True)
            self._mid_line = False

    async def ask(self, approval: Approval) -> Answer:
        self.rest()
        self.say(approval.title, "bold")
        self.say(approval.reason)
        if approval.command:
            self.say(approval.command, "cyan")
        if approval.edit:
            self.console.print(Syntax(plain(approval.edit.diff), "diff", word_wrap=True))
        always = f", [a]lways allow {approval.always_allow}" if approval.always_allow else ""
        self.console.print(plain(f"[y]es, [n]o{always}, or say what to do instead: "), end="")
        typed = await _read_line()
        if typed.lower() in ("y", "yes"):
            return Answer("allow")
        if typed.lower() in ("a", "always") and always:
            return Answer("always")
        return Answer("deny", None if typed.lower() in ("", "n", "no") else typed)


async def _read_line() -> str:
    """In a daemon thread, so that Ctrl+C need not wait for Enter."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()

    def read() -> None:
        loop.call_soon_threadsafe(lines.put_nowait, sys.stdin.readline())

    threading.Thread(target=read, daemon=True).start()
    return (await lines.get()).strip()
