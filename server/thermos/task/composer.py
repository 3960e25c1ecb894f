"""Turns what the user typed into a stored message, with its attachments and environment note."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from thermos.errors import ThermosError
from thermos.files import digest, signature
from thermos.messages import UserMessage
from thermos.models.profile import traits_for
from thermos.prompt.onboarding import INIT_COMMAND, INIT_WORKFLOW
from thermos.store import entries
from thermos.store.document import LearntDocument
from thermos.store.entries import NoteFacts
from thermos.store.tasks import Outgoing
from thermos.task import mentions
from thermos.task.agent import Agent
from thermos.task.on_demand import OnDemandInputs
from thermos.task.toolset import Toolset
from thermos_protocol.params import EditorContext

_TITLE_CHARACTERS = 80
_MENTIONS_SHARE_OF_WINDOW = 0.25
_MOST_MENTIONED_TOKENS = 50_000
_NO_VISION = (
    "This model cannot see images, so it got only the text. They are kept for a model that can."
)


@frozen
class _Hints:
    no_rules: bool = False


class Composer:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._context = agent.context
        self._digests: dict[str, tuple[object, str]] = {}
        self._hints = LearntDocument(agent.context.workspace.folder / "hints.json", _Hints())

    async def say(self, outgoing: Outgoing, toolset: Toolset) -> None:
        context, agent, typed = self._context, self._agent, outgoing.text
        text, loaded = await OnDemandInputs(context).expand_command(typed)
        if not loaded and typed.lower().split()[:1] == [INIT_COMMAND]:
            text = f"{text}\n\n{INIT_WORKFLOW}"
        facts = await self._facts(typed, outgoing.editor)
        window = agent.prompts.prompt.head.traits.context_window
        attached = await mentions.attach(
            typed,
            context.tool_context({}, facts.other_folders),
            context.services.editor,
            min(int(window * _MENTIONS_SHARE_OF_WINDOW), _MOST_MENTIONED_TOKENS),
        )
        facts = agent.live_facts(facts)
        message = UserMessage(
            "\n\n".join([text, *attached.texts]),
            agent.note(facts),
            (*outgoing.images, *attached.images),
        )
        event = entries.UserSaid(
            agent.history.encode(message),
            typed,
            facts,
            loaded,
            attached.seen,
            len(outgoing.images) or None,
        )
        agent.history.add(event, outgoing.id)
        agent.prompts.reloaded(loaded)
        if message.images and not self._sees_images():
            agent.history.notice("warning", _NO_VISION)
        for input_id in loaded:
            toolset.restrict_to(input_id)
        if facts.no_rules and not self._hints.read().no_rules:
            await asyncio.to_thread(self._hints.update, lambda hints: evolve(hints, no_rules=True))
        if not context.choices.title:
            opening = typed[:1000].partition("\n```")[0]
            title = " ".join(opening.split())[:_TITLE_CHARACTERS] or "Image"
            await context.choose(lambda choices: evolve(choices, title=choices.title or title))
        await asyncio.to_thread(agent.history.transcript.sync)

    def _sees_images(self) -> bool:
        """Of the Profile that answers next. One that is broken is for the turn to report."""
        with suppress(ThermosError):
            return traits_for(self._agent.requester.profile()).images
        return True

    async def _facts(self, typed: str, editor: EditorContext | None) -> NoteFacts:
        workspace, conversation = self._context.workspace, self._agent.history.conversation
        facts = evolve(
            conversation.facts,
            workspace=str(workspace.path),
            changed_files=await asyncio.to_thread(self._changed, dict(conversation.seen)),
        )
        if (
            self._agent.prompts.prompt.runtime.memory
            and self._context.config.last_settings().memory
        ):
            recalled = await asyncio.to_thread(workspace.memory.recall, typed, facts.recalled)
            has_rules = any(each.kind == "rule" for each in workspace.found.discovery.inputs)
            facts = evolve(
                facts,
                recalled=(*facts.recalled, *map(self._context.config.redact, recalled)),
                no_rules=not (has_rules or self._hints.read().no_rules),
            )
        if editor is None:
            return facts
        folders = (Path(name).resolve() for name in editor.folders or ())
        return evolve(
            facts,
            active_file=editor.active_file and self._label(editor.active_file),
            open_files=tuple(sorted(map(self._label, editor.open_files or ()))),
            other_folders=tuple(str(each) for each in folders if each != workspace.path),
        )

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
