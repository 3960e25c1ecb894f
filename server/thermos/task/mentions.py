"""Attaches the files, folders and problems that a message names with @."""

import re
from contextlib import suppress

from attrs import Factory, define

from thermos.errors import ThermosError
from thermos.markup import inert, tagged
from thermos.messages import Image, Json
from thermos.task.editor import Editor, describe
from thermos.task.estimator import text_tokens
from thermos.tools.base import ToolContext, ToolOutput
from thermos.tools.list_files import LIST_FILES
from thermos.tools.output import fit_to_store
from thermos.tools.paths import check_path
from thermos.tools.read_file import READ_FILE

_MENTION = re.compile(
    r"""(?<![^\s(\[])@(?:"(?P<quoted>[^"\n]{1,1000})"|(?P<bare>[^\s":,;]{1,1000}))"""
    r"(?::(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?)?"
)
# Pasted or piped code is quoted, not said.
_FENCED = re.compile(r"^(`{3,}+).*?(?:^\1`*[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_MOST_MENTIONS = 50
_NOT_ATTACHED = "Not attached: read it if you need it."
_ESCAPED = "In that copy, the < of some tags is written as &lt;. read_file gives the exact text."


@define
class Attachments:
    texts: list[str] = Factory(list)
    images: list[Image] = Factory(list)
    seen: dict[str, str] = Factory(dict)


async def attach(text: str, context: ToolContext, editor: Editor, tokens: int) -> Attachments:
    """A word that names nothing, such as a decorator, stays a word."""
    attached = Attachments()
    mentions = {match[0]: match for match in _MENTION.finditer(_FENCED.sub("", text))}
    for match in list(mentions.values())[:_MOST_MENTIONS]:
        name = match["quoted"] or match["bare"].rstrip(".!?)]'`")
        with suppress(OSError, ValueError):
            if name and (output := await _read(name, match, context, editor)):
                if (size := text_tokens(output.text)) > tokens:
                    output, size = ToolOutput(_NOT_ATTACHED), 0
                tokens -= size
                attached.texts.append(tagged("mentioned", context.redact(output.text), name=name))
                attached.images += output.images
                attached.seen |= output.seen
                if inert(output.text) != output.text:
                    attached.texts.append(_ESCAPED)
    return attached


async def _read(
    name: str, match: re.Match[str], context: ToolContext, editor: Editor
) -> ToolOutput | None:
    try:
        if match["bare"] and name == "problems":
            diagnostics = list((await editor.inspect()).diagnostics)
            return ToolOutput(describe(diagnostics, context.workspace) or "None are reported.")
        target = check_path(name, context)
        if not target.path.exists():
            return None
        # Pasted text can hold a mention too, so what would need approval is left to a tool call.
        if target.needs:
            return ToolOutput(_NOT_ATTACHED)
        arguments: Json = {"path": name}
        if first := int(match["first"] or 0):
            arguments |= {"offset": first, "limit": max(int(match["last"] or 0) - first, 0) + 1}
        tool = LIST_FILES if target.path.is_dir() else READ_FILE
        action = await tool.prepare(arguments, context)
        return fit_to_store(await action.run(lambda _: None), context)
    except ThermosError as error:
        return ToolOutput(str(error))
