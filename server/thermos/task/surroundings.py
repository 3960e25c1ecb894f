"""Gathers the facts for an environment note."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from thermos.files import digest, signature
from thermos.store.entries import NoteFacts
from thermos.task.context import TaskContext
from thermos.task.conversation import Conversation
from thermos_protocol.params import EditorContext


class Surroundings:
    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self._digests: dict[str, tuple[object, str]] = {}

    async def facts(self, conversation: Conversation, editor: EditorContext | None) -> NoteFacts:
        facts = evolve(
            conversation.facts,
            workspace=str(self._context.workspace.path),
            changed_files=await asyncio.to_thread(self._changed, dict(conversation.seen)),
        )
        if editor is not None:
            facts = evolve(
                facts,
                active_file=editor.active_file and self._label(editor.active_file),
                open_files=tuple(sorted(map(self._label, editor.open_files or ()))),
            )
        return evolve(facts, mode=self._context.choices.mode)

    def _label(self, name: str) -> str:
        path, root = Path(name), self._context.workspace.path
        inside = (each for each in (path, path.resolve()) if each.is_relative_to(root))
        return next((each.relative_to(root).as_posix() for each in inside), name)

    def _changed(self, seen: Mapping[str, str]) -> dict[str, str]:
        current = {name: self._digest(name) for name in seen}
        return {self._label(name): now for name, now in current.items() if now != seen[name]}

    def _digest(self, name: str) -> str:
        path = Path(name)
        state = signature(path)
        if name not in self._digests or self._digests[name][0] != state:
            try:
                self._digests[name] = (state, digest(path.read_bytes()) if path.is_file() else "")
            except OSError:
                self._digests[name] = (state, "")
        return self._digests[name][1]
