"""The list_files tool."""

import asyncio
from collections.abc import Iterator
from functools import cache, partial
from itertools import groupby, islice
from os.path import commonprefix
from pathlib import Path

from thermos.core.messages import Json, ToolDefinition
from thermos.tools.core.base import Action, Tool, ToolContext, ToolError, ToolOutput
from thermos.tools.core.paths import CheckedPath, is_denied_in, lies_in_private, show
from thermos.tools.core.schema import parameters
from thermos.tools.core.services import Progress
from thermos.tools.core.walk import glob_filter, walk
from thermos.tools.files.names import find_path
from thermos.tools.files.text_file import not_found

MOST_LISTED = 400
_MOST_VISITED = 200_000


async def _prepare(arguments: Json, context: ToolContext) -> Action:
    target = find_path(arguments.get("path", "."), context)
    glob, depth = arguments.get("glob"), arguments.get("depth", 0)
    if depth < 0:
        raise ToolError("depth must be positive.")

    async def run(progress: Progress) -> ToolOutput:
        return ToolOutput(await asyncio.to_thread(_list, target, glob, depth, context))

    title = f"List {glob} in {target.shown}" if glob else f"List {target.shown}"
    return Action(title, run, needs=target.needs)


def _list(target: CheckedPath, glob: str | None, depth: int, context: ToolContext) -> str:
    workspace, is_private = context.workspace, cache(partial(lies_in_private, context=context))

    def is_hidden(path: Path, *, is_folder: bool) -> bool:
        return is_denied_in(target, path, context, is_folder=is_folder) or (
            not target.needs and is_private(path.parent)
        )

    def is_skipped(path: Path, is_folder: bool) -> bool:
        is_too_deep = 0 < depth < len(path.parts) - len(target.path.parts)
        return is_too_deep or (is_folder and is_hidden(path, is_folder=True))

    target.confirm()
    if not target.path.exists():
        raise not_found(target.path, target.shown)
    if not target.path.is_dir():
        return target.shown
    wanted = glob_filter(glob, target.path, workspace)
    entries = walk(target.path, is_skipped)
    listed: dict[Path, str] = {}
    for entry in islice(entries, _MOST_VISITED):
        path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
        # The glob comes first, because it is quicker and rules out most files.
        is_found = not is_folder and wanted(path) and not is_hidden(path, is_folder=False)
        if is_found or (is_folder and not glob):
            # A folder gets a line of its own only while nothing in it is listed.
            listed.pop(path.parent, None)
            listed[path] = show(path, workspace) + "/" * is_folder
            if len(listed) == MOST_LISTED:
                break
    lines = list(_tree(sorted(listed.values())))
    if next(entries, None):
        lines.append("[The list stops here, deepest entries left out. Narrow the path or glob.]")
    return "\n".join(lines) or "No files found. Ignored and denied files are left out."


def _tree(names: list[str], indent: str = "") -> Iterator[str]:
    """A folder that holds one entry shares a line with it."""
    for _, group in groupby(names, lambda name: name.partition("/")[:2]):
        inside = list(group)
        shared = commonprefix(inside)  # noqa: RUF071 (cut back to a folder below)
        if inside[1:]:
            shared = shared[: shared.rfind("/") + 1]
        yield indent + shared
        yield from _tree([x.removeprefix(shared) for x in inside if x != shared], f"{indent}  ")


LIST_FILES = Tool(
    ToolDefinition(
        "list_files",
        "List a folder as a tree, or find files by name. Leaves out what .gitignore does, unless "
        "path names an ignored folder.",
        parameters(
            [],
            path="string",
            glob=("string", "Such as src/**/*.{ts,tsx}"),
            depth="integer",
        ),
    ),
    _prepare,
    concurrent=True,
)
