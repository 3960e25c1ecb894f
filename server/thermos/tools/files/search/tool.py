"""The search tool. It counts first, so that what it shows can come from every folder."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from thermos.core.messages import Json, ToolDefinition
from thermos.core.secret_files import is_secret
from thermos.tools.core.base import Action, Tool, ToolContext, ToolError, ToolOutput
from thermos.tools.core.paths import CheckedPath, is_denied_in, may_hold_secrets, show
from thermos.tools.core.schema import parameters
from thermos.tools.core.services import Progress
from thermos.tools.core.walk import glob_filter
from thermos.tools.files.names import find_path
from thermos.tools.files.search.engine import Engine
from thermos.tools.files.search.sample import MOST_MATCHES, by_folder, sample
from thermos.tools.files.text_file import not_found

_OUTPUTS = ("files", "count")
_SHOWN_LINE = 300
_BEFORE_MATCH = 100
_MOST_CONTEXT = 100_000
_MOST_MESSAGES = 6
_FILES_PER_RUN = 70
"""Their names fit on a Windows command line."""
_ROW = re.compile(rb"(\d+)(?::(\d+):|-)(.*)", re.DOTALL)
_CLASS_OR_ESCAPE = re.compile(r"\[(?:\\.|[^\]\\])*\]|\\.|\n")
_NO_MATCHES = "No matches. Ignored, denied, binary and secret files are not searched."


async def _prepare(arguments: Json, context: ToolContext) -> Action:
    target = find_path(arguments.get("path", "."), context)
    if arguments.get("output") not in (None, "", *_OUTPUTS):
        raise ToolError('output must be "files" or "count". Leave it out to get the lines.')
    if not all(0 <= arguments.get(side, 0) <= _MOST_CONTEXT for side in ("before", "after")):
        raise ToolError(f"before and after must be from 0 to {_MOST_CONTEXT:,}.")

    async def run(progress: Progress) -> ToolOutput:
        return ToolOutput(await _search(target, arguments, context))

    return Action(f"Search {target.shown} for {arguments['pattern']}", run, needs=target.needs)


async def _search(target: CheckedPath, arguments: Json, context: ToolContext) -> str:
    root, glob = target.path, arguments.get("glob")
    target.confirm()
    if not root.exists():
        raise not_found(root, target.shown)
    if not (root.is_dir() or root.is_file()):
        raise ToolError(f"{target.shown} is neither a file nor a folder.")
    wanted, engine = _filter(target, glob, context), Engine(root, glob, context)
    counting = "--count-matches" if arguments.get("multiline") else "--count"
    rows = await engine.run([*_pattern(arguments), counting], [str(root)])
    counts = await asyncio.to_thread(
        lambda: {
            show(path, context.workspace): int(found[0])
            for name, found in rows.items()
            if wanted(path := Path(name))
        }
    )
    base = f"{target.shown}/"
    base = base if all(name.startswith(base) for name in counts) else ""
    lines = await _report(counts, base, engine, arguments, context) if counts else []
    messages = list(_messages(engine, wanted))[:_MOST_MESSAGES]
    if engine.stopped:
        messages = [f"[Stopped after {engine.stopped}. Simplify the pattern or the path.]"]
    elif messages and engine.failed and not lines:
        raise ToolError("\n".join(["The search failed:", *messages]))
    return "\n".join([*lines, *messages]) or _NO_MATCHES


def _filter(target: CheckedPath, glob: str | None, context: ToolContext) -> Callable[[Path], bool]:
    root = target.path
    named = glob_filter(glob, root, context.workspace)

    def is_open(path: Path) -> bool:
        # The tail of a name that holds a line break is no path in the folder.
        if not path.is_relative_to(root) or is_denied_in(target, path, context, is_folder=False):
            return False
        if target.needs:  # The user was asked about this folder, but not about its secret files.
            return not is_secret(show(path, context.workspace))
        return not may_hold_secrets(path, context)

    return lambda path: path == root or (named(path) and is_open(path))


def _pattern(arguments: Json) -> list[str]:
    pattern = "(?i)" * arguments.get("ignore_case", False) + arguments["pattern"]
    if not arguments.get("multiline"):
        return [f"--regexp={pattern}"]
    # The model is never shown a CR, so its line breaks stand for either kind.
    pattern = _CLASS_OR_ESCAPE.sub(
        lambda x: r"(?:\r?\n)" if x[0] in (r"\n", "\n") else x[0], pattern
    )
    return ["--multiline", f"--regexp=(?s){pattern}"]


async def _report(
    counts: dict[str, int], base: str, engine: Engine, arguments: Json, context: ToolContext
) -> list[str]:
    total, output = sum(counts.values()), arguments.get("output")
    weights = dict.fromkeys(counts, 1) if output else counts
    names, most = await asyncio.to_thread(sample, weights, base)
    if output:
        lines = [name if output == "files" else f"{name}:{counts[name]}" for name in names]
    else:
        lines = await _matching_lines(names, most, engine, arguments, context)
    found = f"{total:,} match{'es' * (total > 1)} in {len(counts):,} file{'s' * (len(counts) > 1)}"
    if sum(weights.values()) > MOST_MATCHES:
        shown = f"{len(names)} files" if output else f"the first {most} in {len(names)} of them"
        folders = await asyncio.to_thread(by_folder, counts, base)
        lines.append(
            f"[{found}. Shown: {shown}. Narrow the pattern, path or glob. By folder: {folders}]"
        )
    elif output == "count" and len(counts) > 1:
        lines.append(f"[{found}.]")
    return lines


async def _matching_lines(
    names: list[str], most: int, engine: Engine, arguments: Json, context: ToolContext
) -> list[str]:
    options = [*_pattern(arguments), f"--max-count={most}"]
    options += [f"--{side}-context={arguments.get(side, 0)}" for side in ("before", "after")]
    paths = [str(context.workspace / name) for name in names]
    rows: dict[str, list[bytes]] = {}
    for first in range(0, len(paths), _FILES_PER_RUN):
        rows |= await engine.run(options, paths[first : first + _FILES_PER_RUN])
    return await asyncio.to_thread(
        lambda: [
            "\n".join([name, *(_line(row, context) for row in rows[path])])
            for name, path in zip(names, paths, strict=True)
            if path in rows
        ]
    )


def _line(row: bytes, context: ToolContext) -> str:
    if not (match := _ROW.fullmatch(row)):
        return row.decode("utf-8", "replace")
    number, column, data = match.groups()
    text = context.redact(data.decode("utf-8", "replace").rstrip("\r"))
    if len(text) > _SHOWN_LINE:
        at = len(context.redact(data[: int(column or 1) - 1].decode("utf-8", "replace")))
        start = max(min(at - _BEFORE_MATCH, len(text) - _SHOWN_LINE), 0)
        end = start + _SHOWN_LINE
        text = "[...] " * (start > 0) + text[start:end] + " [...]" * (end < len(text))
    return f"{int(number)}{':' if column else '-'}{text}"


def _messages(engine: Engine, wanted: Callable[[Path], bool]) -> Iterator[str]:
    for line in engine.messages:
        about = Path(os.fsdecode(line.removeprefix(b"rg: ").partition(b": ")[0]))
        if not about.is_absolute() or wanted(about):
            yield line.decode("utf-8", "replace")


SEARCH = Tool(
    ToolDefinition(
        "search",
        "Search file contents with a regular expression. Skips ignored, binary and secret files. "
        "Find every use of something before you change it.",
        parameters(
            ["pattern"],
            pattern="string",
            path="string",
            glob=("string", "Such as *.py"),
            ignore_case="boolean",
            before=("integer", "Lines of context."),
            after="integer",
            output={"type": "string", "enum": list(_OUTPUTS), "description": "In place of lines."},
            multiline=("boolean", "Match across lines."),
        ),
    ),
    _prepare,
    concurrent=True,
)
