"""The read_file tool."""

import asyncio

from thermos.files import digest
from thermos.images import is_image, prepare_image
from thermos.messages import Json, ToolDefinition
from thermos.tools.base import Action, Progress, Tool, ToolContext, ToolError, ToolOutput
from thermos.tools.paths import CheckedPath, check_path
from thermos.tools.schema import parameters
from thermos.tools.text_file import decode, not_found, read_bytes, with_lf

PAGE_CHARACTERS = 50_000


async def _prepare(arguments: Json, context: ToolContext) -> Action:
    target = check_path(arguments["path"], context)

    async def run(progress: Progress) -> ToolOutput:
        return await asyncio.to_thread(_read, target, arguments, context)

    return Action(f"Read {target.shown}", run, needs=target.needs, paths=(target.path,))


def _read(target: CheckedPath, arguments: Json, context: ToolContext) -> ToolOutput:
    target.confirm()
    data = read_bytes(target.path, target.shown)
    if data is None:
        raise not_found(target.path, target.shown)
    if is_image(data):
        return ToolOutput(f"The image {target.shown}", images=(prepare_image(data),))
    # Redacted first, since a page may end inside a key.
    text = context.redact(with_lf(decode(data, target.shown).text))
    page = _page(text, arguments) if text else "[The file is empty.]"
    return ToolOutput(page, seen={str(target.path): digest(data)}, bounded=True)


def _page(text: str, arguments: Json) -> str:
    lines = text.removesuffix("\n").split("\n")
    offset = arguments.get("offset") or 1
    limit = arguments.get("limit") or len(lines)
    column = arguments.get("column") or 1
    if limit < 0 or column < 0:
        raise ToolError("limit and column must be positive.")
    if offset > len(lines):
        raise ToolError(f"offset {offset} is past the end: the file has {len(lines)} lines.")
    start = offset - 1 if offset > 0 else max(0, len(lines) + offset)
    first = lines[start][column - 1 :]
    if len(first) > PAGE_CHARACTERS:
        return (
            f"{first[:PAGE_CHARACTERS]}\n[Line {start + 1} of {len(lines)} has "
            f"{len(lines[start]):,} characters. "
            f"Continue with offset={start + 1}, column={column + PAGE_CHARACTERS}.]"
        )
    end, size = start + 1, len(first)
    while end < min(len(lines), start + limit):
        size += len(lines[end]) + 1
        if size > PAGE_CHARACTERS:
            break
        end += 1
    if (start, end, column) == (0, len(lines), 1):
        return text
    onward = f" Continue with offset={end + 1}." if end < len(lines) else ""
    footer = f"[Lines {start + 1}-{end} of {len(lines)}.{onward}]"
    return "\n".join([first, *lines[start + 1 : end], footer])


READ_FILE = Tool(
    ToolDefinition(
        "read_file",
        "Read a text or image file. "
        "In every tool, a path is relative to the workspace root, or absolute. "
        "A long file comes in pages that say how to continue. Read several files in one reply; "
        "in a large one, search first and read only the part that you need.",
        parameters(
            ["path"],
            path="string",
            offset=("integer", "First line, from 1. Negative counts from the end."),
            limit=("integer", "Most lines to return."),
            column=("integer", "Only to continue a very long line."),
        ),
    ),
    _prepare,
    concurrent=True,
)
