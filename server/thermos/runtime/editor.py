"""What the editor knows and the disk does not: unsaved buffers and diagnostics."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from attrs import define

from thermos.inputs.links import real_path
from thermos.runtime.client import Client
from thermos.tools.core.base import ToolError
from thermos.tools.core.paths import show
from thermos.tools.files.buffers import ANSWER_SECONDS, NO_ANSWER
from thermos_protocol.editor import Diagnostic, Inspection, InspectParams

_LISTED_DIAGNOSTICS = 30
_MESSAGE_CHARACTERS = 400


def describe(diagnostics: list[Diagnostic], workspace: Path) -> str:
    errors_first = sorted(diagnostics, key=lambda each: not each.is_error)
    lines = [
        f"{show(Path(each.path), workspace)}:{each.line}: {'error' if each.is_error else 'warning'}"
        f": {' '.join(each.message.split())[:_MESSAGE_CHARACTERS]}"
        for each in errors_first[:_LISTED_DIAGNOSTICS]
    ]
    if (more := len(diagnostics) - len(lines)) > 0:
        lines.append(f"[{more} more]")
    return "\n".join(lines)


@define(eq=False)
class Editor:
    """Asks the client about its buffers, if the client is an editor."""

    _client: Client
    is_present: bool = False

    async def inspect(self, path: Path | None = None, *, settle: bool = False) -> Inspection:
        if not self.is_present:
            return Inspection((), ())
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._client.inspect(
                    InspectParams(str(path) if path else None, settle)
                )
        except TimeoutError:
            raise ToolError(NO_ANSWER) from None


def unsaved_among(paths: Iterable[Path], inspection: Inspection) -> list[Path]:
    unsaved = {real_path(name) for name in inspection.unsaved}
    return [path for path in paths if real_path(path) in unsaved]
