"""Tool calls, notices, turns and approvals as styled lines."""

import time
from collections.abc import Iterator

from rich.text import Text

from thermos.app.stored.markdown import doubt
from thermos.rendering.streams import plain
from thermos.util.figures import dollars, percent, tokens
from thermos_protocol import chat
from thermos_protocol.task import Approval, FileEdit, Retry

UNDER_WAY = ("running", "waiting")
_CAUSE_LINES, _LINE_CHARACTERS = 12, 200
_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red")}
_NOTICE_STYLES = {"info": "dim", "warning": "yellow", "error": "red"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def styled(text: str, style: str = "") -> Text:
    return Text(plain(text), style=style)


def excerpt(output: str, most_lines: int) -> Text:
    """A compiler puts the cause first and a test runner last, so both ends are shown."""
    lines = [line[:_LINE_CHARACTERS] for line in output.splitlines() if line.strip()]
    if (more := len(lines) - most_lines) > 1:
        head = most_lines // 3
        lines[head : head + more] = [f"[{more:,} more lines]"]
    return styled("\n".join(f"  {line}" for line in lines), "dim")


def diff_lines(edit: FileEdit) -> list[Text]:
    lines = edit.diff.rstrip("\n").split("\n")
    if lines[:2] == [f"--- a/{edit.path}", f"+++ b/{edit.path}"]:  # The title has said so.
        del lines[:2]
    return [styled(line.removesuffix("\r"), _DIFF_STYLES.get(line[:1], "")) for line in lines]


def ended_tool(item: chat.ToolItem) -> Iterator[Text]:
    status = "refused" if item.refused else item.status
    mark, style = _MARKS.get(status, (f"[{status}]", "yellow"))
    yield styled(f"{mark} {item.title}", style)
    if status in ("failed", "refused"):
        yield excerpt(item.text, _CAUSE_LINES)


def notice(item: chat.NoticeItem) -> Text:
    return styled(item.text, _NOTICE_STYLES[item.level])


def retrying(retry: Retry) -> str:
    return f"{retry.reason} Trying again in {max(retry.at - time.time(), 0):.0f} s."


def ended_turn(item: chat.TurnItem) -> Iterator[Text]:
    for file in item.files or ():
        yield styled(f"{file.status.capitalize()} {file.path}{doubt(file)}", "dim")
    yield styled(
        f"{tokens(item.prompt_tokens)} tokens in ({percent(item.hit_rate)} from the "
        f"cache), {tokens(item.output_tokens)} out, {dollars(item.usd, item.partial)}",
        "dim",
    )


def to_approve(approval: Approval) -> Iterator[Text]:
    """Nothing is shortened, since the user agrees to all of it."""
    if approval.asker:
        yield styled(f"{approval.asker} asks:", "dim")
    yield styled(approval.title, "bold")
    if approval.reason:
        yield styled(approval.reason)
    if approval.command and approval.command not in approval.title:
        yield styled(approval.command, "cyan")
    if edit := approval.edit:
        yield from diff_lines(edit)
