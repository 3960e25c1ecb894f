"""Bounding output to its head and tail, with the full text on disk."""

import secrets
from pathlib import Path

from attrs import evolve

from thermos.tools.base import ToolContext, ToolOutput

OUTPUT_LIMIT = 30_000
SAVED_BYTES_LIMIT = 16_000_000
_HEAD = 10_000
_TAIL = 19_500


class Spool:
    """Takes any amount of text in bounded memory."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{secrets.token_hex(6)}.txt"
        self._head = ""
        self._tail = ""
        self._length = 0
        self._saved_bytes = 0
        self._failure: OSError | None = None

    def write(self, text: str) -> None:
        was_short = self._length <= OUTPUT_LIMIT
        self._length += len(text)
        if self._length > OUTPUT_LIMIT:
            self._save(self._head + text if was_short else text)
        self._head += text[: OUTPUT_LIMIT - len(self._head)]
        self._tail = (self._tail + text[-_TAIL:])[-_TAIL:]

    def text(self) -> str:
        if self._length <= OUTPUT_LIMIT:
            return self._head
        head = self._head[: self._head.rfind("\n", _HEAD - 500, _HEAD) + 1 or _HEAD]
        tail = self._tail[self._tail.find("\n", 0, 500) + 1 :]
        if self._failure:
            where = f"The full text could not be saved: {self._failure.strerror}."
        else:
            whole = self._saved_bytes < SAVED_BYTES_LIMIT
            saved = "The full text is" if whole else f"The first {SAVED_BYTES_LIMIT:,} bytes are"
            offset = head.count("\n") + 1
            where = f"{saved} in {self._path} (search it, or read_file with offset={offset})."
        omitted = self._length - len(head) - len(tail)
        return f"{head}\n[{omitted:,} characters left out. {where}]\n\n{tail}"

    def _save(self, text: str) -> None:
        room = SAVED_BYTES_LIMIT - self._saved_bytes
        if room <= 0 or self._failure:
            return
        data = text.replace("\0", "").encode("utf-8", "replace")[:room]
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(0o600)
            with self._path.open("ab") as file:
                file.write(data.decode("utf-8", "ignore").encode() if len(data) == room else data)
            self._saved_bytes += len(data)
        except OSError as error:
            self._failure = error


def fit_to_store(output: ToolOutput, context: ToolContext) -> ToolOutput:
    """Redacts before it cuts, so that no half of a key survives."""
    text = context.redact(output.text)
    loaded = {name: context.redact(each) for name, each in output.loaded.items()}
    edit = output.edit and evolve(output.edit, diff=context.redact(output.edit.diff))
    if not output.bounded and len(text) - sum(map(len, loaded.values())) > OUTPUT_LIMIT:
        for instructions in loaded.values():
            text = text.replace(instructions, "")
        spool = Spool(context.output_dir)
        spool.write(text)
        text = "\n\n".join([spool.text(), *loaded.values()])
    return evolve(output, text=text, loaded=loaded, edit=edit)
