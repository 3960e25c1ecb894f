"""Turns what the user typed into a stored message, with its attachments and environment note."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from attrs import Factory, define, evolve, frozen

from thermos.agent.history import History
from thermos.agent.limits import TurnDeclinedError
from thermos.agent.notes import Notes
from thermos.agent.permissions import ToolPermissions
from thermos.agent.requests.requester import Requester
from thermos.agent.tool_calls.toolset import Toolset
from thermos.cache.budget import TURN_END_SHARE, compaction_budget
from thermos.conversation.estimator import CHARACTERS_PER_TOKEN, text_tokens
from thermos.core.markup import as_data, with_hook_context
from thermos.core.messages import Image, UserMessage
from thermos.inputs.links import real_path
from thermos.models.profile import Profile, traits_for
from thermos.prompt.onboarding import INIT_COMMAND, INIT_WORKFLOW
from thermos.prompt.service import SystemPromptCacheService
from thermos.runtime.choices import Choices
from thermos.runtime.editor import Editor
from thermos.runtime.mcp_content import Fetched, McpContent
from thermos.runtime.task_inputs import TaskInputs
from thermos.runtime.workspace import Workspace
from thermos.store import entries
from thermos.store.document import LearntDocument
from thermos.store.endpoints import RejectedFields
from thermos.store.entries import NoteFacts, new_id
from thermos.store.tasks import Outgoing
from thermos.tools.core.base import ToolError
from thermos.tools.core.output import Spool, fits
from thermos.turn import mentions
from thermos.turn.effort import EffortChoice, choose_effort
from thermos.turn.git_status import git_status
from thermos.turn.invocation import Invocation, Invoker
from thermos.util.errors import ThermosError
from thermos.util.files import digest, signature
from thermos_protocol.params import EditorContext, SendParams
from thermos_protocol.task import Effort

_TITLE_CHARACTERS = 80
_LEAST_SHARE = 0.25
"""Of the budget, for a message, however much the prompt's head takes."""
_MOST_MENTIONED_TOKENS = 50_000
_SHORTENED = (
    "Your message is too long to send whole. The model got its start and its end, and can read and "
    "search all of it in a file."
)
_NO_VISION = (
    "This model cannot see images, so it got only the text. They are kept for a model that can."
)


class NotStartedError(TurnDeclinedError):
    """A workflow's command failed, or was not allowed."""


@frozen
class _Hints:
    no_rules: bool = False


@define(eq=False)
class Composer:
    """Adds the user's messages to the conversation."""

    _workspace: Workspace
    _choices: Choices
    _inputs: TaskInputs
    _editor: Editor
    _history: History
    _prompts: SystemPromptCacheService
    _notes: Notes
    _permissions: ToolPermissions
    _toolset: Toolset
    _requester: Requester
    _rejections: RejectedFields
    _invoker: Invoker
    _waiting: Invocation | None = None
    _digests: dict[str, tuple[object, str]] = Factory(dict)

    @cached_property
    def _hints(self) -> LearntDocument[_Hints]:
        return LearntDocument(self._workspace.folder / "hints.json", _Hints())

    def outgoing(self, params: SendParams, images: tuple[Image, ...]) -> Outgoing:
        """Refuses a message that could never be sent."""
        if not ((text := params.text).strip() or images):
            raise ThermosError("The message is empty.")
        window = self._prompts.prompt.head.traits.context_window
        if (tokens := text_tokens(text)) > window:
            raise ThermosError(
                f"The message is about {tokens:,} tokens, and the model takes {window:,}. "
                "Put the text in a file and name the file instead."
            )
        text = self._workspace.config.redact(text)
        return Outgoing(new_id(), text, images, params.editor, bool(params.steer), params.effort)

    def mcp_content(self, outgoing: Outgoing) -> McpContent:
        text, enabled = outgoing.text, self._inputs.enabled_servers()
        return McpContent(self._workspace, enabled, text, mentions.FENCED.sub("", text))

    async def say(
        self,
        outgoing: Outgoing,
        from_hooks: Iterable[str],
        fetched: Sequence[Fetched],
        *,
        steers: bool,
    ) -> None:
        """A message that steers a turn keeps its effort, unless it names another."""
        history, typed, room = self._history, await self._masked(outgoing.text), await self._room()
        said = typed if fits(typed, room) else await asyncio.to_thread(self._shortened, typed, room)
        text = mentions.FENCED.sub(lambda block: as_data(block[0]), said)
        invocation, unused = await self._invocation(text, outgoing.editor)
        loaded, mentioning = dict[str, str](), said
        if invocation and not invocation.has_commands:
            text = f"{text}\n\n{await self._invoker.render(invocation, room)}"
            loaded, mentioning = invocation.loaded, f"{said}\n{invocation.mentioning}"
        if not invocation and typed.lower().split()[:1] == [INIT_COMMAND]:
            text, unused = f"{text}\n\n{INIT_WORKFLOW}", None
        if any(each.is_prompt for each in fetched):
            unused = None
        self._workspace.secrets.look_for_files()
        facts = await self._facts(typed, outgoing.editor)
        attached = await self._attach(mentioning, text, room, facts, fetched)
        await self._notes.prepare()
        facts = self._notes.live(facts)
        message = UserMessage(
            with_hook_context("\n\n".join([text, *attached.texts]), from_hooks),
            self._notes.render(facts),
            (*outgoing.images, *attached.images),
            tuple(attached.excerpts) or None,
            None if steers and not outgoing.effort else await self._apply_effort(outgoing.effort),
        )
        images = len(outgoing.images) or None
        event = entries.UserSaid(
            history.encode(message), typed, facts, loaded, attached.seen, images
        )
        history.add(event, outgoing.id)
        self._waiting = invocation if invocation and invocation.has_commands else None
        await self._prompts.reloaded(loaded)
        if said != typed:
            history.notice("info", _SHORTENED)
        if failures := "\n".join(filter(None, [unused, *attached.failures])):
            history.notice("warning", failures)
        if message.images and not self._sees_images():
            history.notice("warning", _NO_VISION)
        if facts.no_rules and not self._hints.read().no_rules:
            await asyncio.to_thread(self._hints.update, lambda hints: evolve(hints, no_rules=True))
        if not self._choices.current.title:
            opening = typed[:1000].partition("\n```")[0]
            title = " ".join(opening.split())[:_TITLE_CHARACTERS] or "Image"
            await self._choices.change(lambda old: evolve(old, title=old.title or title))
        await history.sync()

    async def _invocation(
        self, text: str, editor: EditorContext | None
    ) -> tuple[Invocation | None, str | None]:
        """What the message invokes, or why it invokes nothing."""
        invoked, arguments, unused = await self._inputs.invoked_by(text)
        active = editor.active_file if editor else None
        return (self._invoker.prepare(invoked, arguments, active) if invoked else None), unused

    async def _attach(
        self,
        mentioning: str,
        text: str,
        room: int,
        facts: NoteFacts,
        fetched: Sequence[Fetched] = (),
    ) -> mentions.Attachments:
        if "@" in mentioning or fetched:
            await self._workspace.secrets.refresh()
        tokens = min(room // CHARACTERS_PER_TOKEN - text_tokens(text), _MOST_MENTIONED_TOKENS)
        context = evolve(
            self._toolset.context(facts), room=tokens * CHARACTERS_PER_TOKEN, messages=()
        )
        return await mentions.attach(mentioning, context, self._toolset, self._editor, fetched)

    async def run_commands(self) -> None:
        """A workflow that has commands follows its message, since they may wait for approval."""
        if not (invocation := self._waiting):
            return
        self._waiting, history, room = None, self._history, await self._room()
        try:
            text = await self._invoker.render(invocation, room // 2)
            facts = self._notes.live(history.conversation.facts)
            attached = await self._attach(invocation.mentioning, text, room, facts)
        except (ToolError, asyncio.CancelledError) as error:
            reason = str(error) or f"The user stopped /{invocation.invoked.name} before it began."
            self._notes.tell(f"{reason}\nDo not carry out its steps another way.")
            if isinstance(error, ToolError):
                raise NotStartedError(reason.partition("\n")[0]) from error
            raise
        message = UserMessage(
            "\n\n".join([text, *attached.texts]),
            self._notes.render(facts),
            tuple(attached.images),
            tuple(attached.excerpts) or None,
        )
        loaded = invocation.loaded
        history.add(entries.UserSaid(history.encode(message), "", facts, loaded, attached.seen))
        await self._prompts.reloaded(loaded)
        if attached.failures:
            history.notice("warning", "\n".join(attached.failures))

    def end_turn(self) -> None:
        self._waiting = None
        self._permissions.end_turn()

    def effort(self, wanted: Effort | None, profile: Profile) -> EffortChoice:
        chosen, conversation = self._choices.current.effort, self._history.conversation
        rejected = self._rejections.of(profile)
        return choose_effort(wanted, profile, chosen, self._prompts, conversation, rejected)

    async def _apply_effort(self, wanted: Effort | None) -> str | None:
        try:
            choice = self.effort(wanted, self._choices.profile_without_effort())
        except ThermosError:  # A broken Profile is for the turn to report.
            return None
        current = self._choices.current
        if (choice.in_profile, wanted) != (current.effort, current.last_effort):
            await self._choices.change(
                lambda old: evolve(old, effort=choice.in_profile, last_effort=wanted)
            )
        return choice.in_message

    async def _masked(self, typed: str) -> str:
        """A code block is output that was piped or pasted, such as a diff, and may hold secrets."""
        workspace = self._workspace
        if mentions.FENCED.search(typed):
            await workspace.secrets.refresh()
            await workspace.secrets.include_history()
        return mentions.FENCED.sub(lambda block: workspace.redact(block[0]), typed)

    async def _room(self) -> int:
        """In bytes, for the text and its mentions. More would be summarised after a step or two."""
        settings = self._workspace.config.last_settings()
        budget = compaction_budget(settings.budget_tokens, self._prompts.prompt.head.traits, None)
        with suppress(ThermosError):  # A broken Profile is for the turn to report.
            budget = (await self._requester.scope()).budget
        left = budget * TURN_END_SHARE - self._history.conversation.base.head_tokens
        return int(max(left, budget * _LEAST_SHARE)) * CHARACTERS_PER_TOKEN

    def _shortened(self, text: str, room: int) -> str:
        spool = Spool(self._choices.folder.output, limit=room)
        spool.write(text)
        shortened = spool.text(room)
        if spool.failure:
            raise spool.failure
        return shortened

    def _sees_images(self) -> bool:
        """Of the Profile that answers next. One that is broken is for the turn to report."""
        with suppress(ThermosError):
            return traits_for(self._choices.profile()).images
        return True

    async def _facts(self, typed: str, editor: EditorContext | None) -> NoteFacts:
        workspace, conversation = self._workspace, self._history.conversation
        denials = workspace.denials()

        def allowed(names: Iterable[str | None]) -> list[str]:
            return [name for name in names if name and not denials.of_path(workspace.path / name)]

        seen = {name: conversation.seen[name] for name in allowed(conversation.seen)}
        changed, git = await asyncio.gather(
            asyncio.to_thread(self._changed, seen), git_status(workspace)
        )
        facts = evolve(
            conversation.facts, workspace=str(workspace.path), changed_files=changed, git=git
        )
        if self._prompts.prompt.runtime.memory and workspace.config.last_settings().memory:
            recalled = await asyncio.to_thread(workspace.memory.recall, typed, facts.recalled)
            has_rules = any(each.kind == "rule" for each in workspace.found.discovery.inputs)
            facts = evolve(
                facts,
                recalled=(*facts.recalled, *map(workspace.config.redact, recalled)),
                no_rules=not (has_rules or self._hints.read().no_rules),
            )
        if editor is None:
            return facts
        folders = (real_path(name) for name in editor.folders or ())
        return evolve(
            facts,
            active_file=next(map(self._label, allowed([editor.active_file])), None),
            open_files=tuple(sorted(map(self._label, allowed(editor.open_files or ())))),
            other_folders=tuple(str(each) for each in folders if each != workspace.path),
        )

    def _label(self, name: str) -> str:
        path, root = Path(name), self._workspace.path
        inside = (each for each in (path, real_path(path)) if each.is_relative_to(root))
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
