"""Tool calls and their approvals, in the protocol's form."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from thermos.app.stored.markdown import fenced, literal
from thermos_protocol.chat import ToolItem
from thermos_protocol.history import FileVersions
from thermos_protocol.task import Approval, FileEdit

Content = schema.ContentToolCallContent | schema.FileEditToolCallContent

_KINDS = {
    name: kind
    for kind, names in {
        "read": ("read_file", "list_files", "load"),
        "search": ("search", "search_history"),
        "edit": ("write_file", "edit_file", "apply_patch", "generate_image"),
        "execute": ("run_command", "check_command"),
        "fetch": ("web_fetch", "web_search"),
        "think": ("update_checklist", "run_subagent"),
    }.items()
    for name in names
}
_STATUSES = {"waiting": "pending", "running": "in_progress", "done": "completed"}
_HUNK = re.compile(r"@@ -\d+,(\d+) \+(\d+),(\d+) @@")
_CUT = re.compile(r"^\\ ([\d,]+ more characters .*)", re.MULTILINE)


def _text(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def describe(item: ToolItem, workspace: Path) -> dict[str, Any]:
    """The fields of a call or of its update. Without content, a client keeps what it shows."""
    content = [_text(fenced(item.text))] if item.text else []
    return {
        "tool_call_id": item.id,
        "title": item.title,
        "kind": _KINDS.get(item.name, "other"),
        "status": _STATUSES.get(item.status, "failed"),
        **_showing(item.edit, content, workspace),
    }


def to_approve(
    approval: Approval, versions: FileVersions | None, workspace: Path
) -> dict[str, Any]:
    """Nothing is shortened, since the user agrees to all of it."""
    content = [_text(literal(approval.reason))] if approval.reason else []
    if approval.command:
        content.append(_text(fenced(approval.command)))
    fields = _showing(approval.edit, content, workspace)
    if versions and approval.edit and _CUT.search(approval.edit.diff):
        path = workspace / (approval.edit.paths or [approval.edit.path])[0]
        fields["content"] = [_diff(path, versions.before, versions.after or ""), *content]
    return {
        "tool_call_id": approval.id,
        "title": f"{approval.asker} asks: {approval.title}" if approval.asker else approval.title,
        "kind": "edit" if approval.edit else "execute" if approval.command else None,
        "status": "pending",
        **fields,
    }


def permission_options(approval: Approval) -> Iterator[schema.PermissionOption]:
    """Their ids are the API's decisions."""
    yield schema.PermissionOption(option_id="allow", name="Allow", kind="allow_once")
    if approval.always_allow:
        name = f"Always allow {approval.always_allow}"
        yield schema.PermissionOption(option_id="always", name=name, kind="allow_always")
    yield schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once")


def _showing(edit: FileEdit | None, content: list[Content], workspace: Path) -> dict[str, Any]:
    if edit is None:
        return {"content": content or None}
    hunks = list(_hunks(edit, workspace))
    cut = [_text(f"{each}.") for each in _CUT.findall(edit.diff)]
    first_lines = {diff.path: line for diff, line in reversed(hunks)}
    return {
        "content": [*(diff for diff, _ in hunks), *cut, *content],
        "locations": [
            schema.ToolCallLocation(path=path, line=first_lines.get(path))
            for path in (str(workspace / name) for name in edit.paths or [edit.path])
        ],
    }


def _diff(path: Path, old: str | None, new: str) -> schema.FileEditToolCallContent:
    return schema.FileEditToolCallContent(path=str(path), old_text=old, new_text=new)


def _hunks(edit: FileEdit, workspace: Path) -> Iterator[tuple[schema.FileEditToolCallContent, int]]:
    """A task stores only the diff, so each hunk gives the texts before and after, and its line."""
    lines = (line for line in edit.diff.split("\n") if not line.startswith("\\"))
    names, path, is_new = iter(edit.paths or [edit.path]), workspace, False
    for line in lines:
        if line.startswith("--- "):
            path, is_new = workspace / next(names, edit.path), line == "--- /dev/null"
        elif header := _HUNK.fullmatch(line):
            old, new = list[str](), list[str]()
            while len(old) < int(header[1]) or len(new) < int(header[3]):
                if not (changed := next(lines, "")):
                    break
                old += [f"{changed[1:]}\n"] * (changed[0] != "+")
                new += [f"{changed[1:]}\n"] * (changed[0] != "-")
            yield _diff(path, None if is_new else "".join(old), "".join(new)), int(header[2]) or 1
