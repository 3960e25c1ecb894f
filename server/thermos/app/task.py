"""One open task, and all that a front door can ask of it."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import define, evolve
from filelock import FileLock

from thermos.agent.compaction.undo import undo_compaction
from thermos.agent.history import History
from thermos.agent.requests.forecast import Forecaster
from thermos.agent.requests.keep_alive import KeepAlive
from thermos.app.cost_preview import preview_refresh, preview_switch
from thermos.app.task_state import TAKEN_OVER, StatePublisher
from thermos.conversation.chat_items import images_of
from thermos.core.images import prepare_image
from thermos.core.messages import Image
from thermos.prompt.service import SystemPromptCacheService
from thermos.providers.common.content import data_url
from thermos.runtime.approvals import PendingApprovals
from thermos.runtime.choices import Choices
from thermos.runtime.services import Services
from thermos.runtime.task_inputs import TaskInputs
from thermos.runtime.workspace import Workspace
from thermos.sandbox.accepting import accept
from thermos.store.entries import ChecklistEdited, new_id
from thermos.store.ledger import Ledger
from thermos.store.tasks import Outgoing, TaskChoices
from thermos.tools.agent.checklist import checked
from thermos.tools.core.services import Resources
from thermos.tools.files.buffers import Buffers, ReadBuffer
from thermos.tools.shell.jobs import Jobs
from thermos.turn.file_changes import FileChanges
from thermos.turn.queue import MessageQueue
from thermos.turn.rewind import Choice, Rewinder
from thermos.turn.staleness import Staleness
from thermos.turn.turns import Turns
from thermos.turn.user_message import Composer
from thermos.util.errors import ThermosError
from thermos.util.signals import Signal
from thermos_protocol.chat import ChatPage, NoticeItem
from thermos_protocol.history import FileVersions, Images, RewindPreview
from thermos_protocol.params import SendParams
from thermos_protocol.task import (
    Answer,
    ApprovalMode,
    ChecklistItem,
    Effort,
    Mode,
    RefreshMethod,
    RefreshQuote,
    SwitchQuote,
    TaskState,
)

_MOST_IMAGES = 20


def _commands_ended(commands: tuple[str, ...]) -> str:
    return f"Background commands end when their task is closed. Stopped: {'; '.join(commands)}"


@define(eq=False)
class Task:
    """The API of one open task. `open_task` puts one together."""

    id: str
    workspace: Workspace
    inputs: TaskInputs
    staleness: Staleness
    changed: Signal
    _services: Services
    _choices: Choices
    _approvals: PendingApprovals
    _ledger: Ledger
    _history: History
    _prompts: SystemPromptCacheService
    _forecaster: Forecaster
    _keep_alive: KeepAlive
    _queue: MessageQueue
    _composer: Composer
    _turns: Turns
    _changes: FileChanges
    _rewinder: Rewinder
    _resources: Resources
    _running_calls: dict[str, asyncio.Task[Any]]
    _publisher: StatePublisher
    _lock: FileLock

    async def start(self, notices: list[str]) -> None:
        history = self._history
        self._rewinder.report_if_cut_short()
        await self._turns.open()
        if ended := history.conversation.facts.background:
            history.chat.put(NoticeItem(new_id(), "warning", _commands_ended(ended)))
        for text in notices:
            history.notice("warning", text)
        for text in filter(None, (history.transcript.damage(), self._ledger.damage())):
            history.chat.put(NoticeItem(new_id(), "warning", text))  # The file is left as it is.
        self._publisher.is_open = True
        await self.staleness.coordinator.flush()

    async def close(self, *, taken_over: bool = False) -> None:
        self._publisher.taken_over = taken_over
        try:
            with suppress(ThermosError):
                if taken_over and self._turns.busy:
                    self._history.notice("warning", f"This turn was stopped. {TAKEN_OVER}")
            await self._turns.close()
            self._publisher.is_open = False
            await self.staleness.aclose()
            with suppress(ThermosError):
                self._ledger.save()
            await self._choices.settled()
            if running := self._resources.get(Jobs).running:
                self._services.client.warn(_commands_ended(running))
            await self._resources.aclose()
            await self._prompts.settled()  # Last, since a refresh may have begun to write by now.
        finally:
            self._lock.release()
        if taken_over:
            self.state()

    def state(self) -> TaskState:
        """Also pushes it, if it has changed, so that no answer overtakes a notification."""
        return self._publisher.publish()

    def chat(self, before: str | None, limit: int | None) -> ChatPage:
        return self._history.chat.page(before, limit)

    async def send(self, params: SendParams) -> Awaitable[None]:
        """Returns once the message is stored. What it returns ends with the message's turn."""
        self.staleness.coordinator.recheck()  # A network drive, say, reports no changes.
        images = await asyncio.to_thread(_prepare_images, params.images) if params.images else ()
        message = self._composer.outgoing(params, images)
        if not self._turns.queues:
            return self._then_compare(await self._turns.send(message))
        stored, turn = self._queue.add(message)
        await stored
        if message.steer and message in self._queue.messages:
            self._approvals.steer()
        return self._then_compare(turn)

    def resume(self) -> Awaitable[None]:
        if self._turns.compaction_is_unfinished:
            return self.compact()
        return self._then_compare(self._turns.resume())

    def compact(self) -> Awaitable[None]:
        return self._then_compare(self._turns.compact())

    def _then_compare(self, turn: Awaitable[None]) -> Awaitable[None]:
        """A turn may change or load an input. It is checked even if nobody waits."""

        async def wait() -> None:
            await turn
            await self.staleness.coordinator.flush()

        return self._services.background.start(wait())

    async def cancel(self) -> None:
        await self._turns.cancel()

    def cancel_call(self, item_id: str) -> None:
        if running := self._running_calls.get(item_id):
            running.cancel()

    async def dequeue(self, item_id: str) -> None:
        await self._queue.take_back(item_id)

    def answer(self, approval_id: str, answer: Answer) -> None:
        approval = self._approvals.answer(approval_id, answer)
        # No tool result can carry what is typed at a limit, so it is queued as a message.
        if approval.is_limit and (text := (answer.feedback or "").strip()):
            self._queue.add(Outgoing(new_id(), self._services.config.redact(text), (), None, True))

    def override(self, approvals: ApprovalMode | None, max_usd: float | None) -> None:
        """For as long as the task is open. Neither is stored."""
        self._approvals.mode, self._turns.max_usd = approvals or self._approvals.mode, max_usd

    async def choose(self, change: Callable[[TaskChoices], TaskChoices]) -> None:
        await self._choices.change(change)

    async def set_mode(self, mode: Mode) -> None:
        async def switched(before: TaskChoices) -> None:
            if self._choices.current.profile != before.profile:
                await self._prompts.set_pending("mode_switch")

        await self._choices.change(lambda choices: evolve(choices, mode=mode), switched)

    async def set_approvals(self, mode: ApprovalMode) -> None:
        stored = self._choices.change(lambda choices: evolve(choices, approvals=mode))
        await self._approvals.switch(mode)
        await stored

    async def set_profile(self, name: str) -> None:
        """For both modes, unless they are bound to different Profiles."""
        self._services.config.profile(name)
        self._require_real_model()

        def bound(choices: TaskChoices) -> TaskChoices:
            plan, act = (
                name if each == choices.profile else each
                for each in (choices.plan_profile, choices.act_profile)
            )
            return evolve(choices, plan_profile=plan, act_profile=act)

        await self._choices.change(bound)

    async def set_model(self, model: str) -> None:
        """For whenever this task uses its present Profile. `preview_switch` gives the price."""
        self._require_real_model()
        await self._choices.settled()
        profile = self._services.config.profile(self._choices.current.profile, model)
        self._services.model_lists.chosen(profile)
        chosen = {profile.name: profile.model}
        await self._choices.change(lambda old: evolve(old, models=old.models | chosen))
        await self.staleness.coordinator.flush()

    def _require_real_model(self) -> None:
        if self._choices.current.simulated:
            raise ThermosError("The demo stays on its simulated model. Start a new task.")

    async def set_checklist(
        self, items: tuple[ChecklistItem, ...], base: tuple[ChecklistItem, ...] | None
    ) -> None:
        """`base` is the list that the user edited."""
        if base not in (None, self._history.conversation.checklist):
            raise ThermosError("The checklist has just changed. Make your edit again.")
        items = checked(evolve(x, text=self._services.config.redact(x.text)) for x in items)
        self._history.add(ChecklistEdited(items))
        await self._history.sync()

    async def preview_switch(
        self,
        profile: str | None = None,
        mode: Mode | None = None,
        effort: Effort | None = None,
        model: str | None = None,
    ) -> SwitchQuote:
        """For a next message with that Profile, mode, effort and model."""
        choices, config = self._choices.current, self._services.config
        name = profile or choices.profile_for(mode or choices.mode)
        if config.profile_version(name) is None:
            return SwitchQuote()  # Nothing can be sent until the user has chosen another.
        if model is None:
            wanted = config.profile(name, choices.models.get(name))
        else:
            wanted = self._services.model_lists.preview(config.written_profile(name), model)
        at_effort = evolve(wanted, chosen_effort=self._composer.effort(effort, wanted).in_profile)
        return await preview_switch(self._forecaster, self._prompts, at_effort)

    def note_presence(self, *, focused: bool, typing: bool) -> None:
        self._keep_alive.note_presence(focused=focused, typing=typing)

    async def preview_refresh(self) -> RefreshQuote:
        reading = await self.staleness.read()
        return await preview_refresh(
            self._forecaster, self._prompts, self._choices.profile(), reading
        )

    async def refresh(self, method: RefreshMethod) -> None:
        await self.staleness.refresh(method)

    async def refresh_if_unused(self) -> None:
        """For a task that was started before its user wrote, and so has no cache to lose."""
        conversation = self._history.conversation
        if not (conversation.messages or conversation.last_rewind or self._turns.busy):
            await self.staleness.coordinator.flush()
            if self.staleness.freshness.status == "stale":
                await self.refresh("rebuild")

    async def undo_compaction(self) -> None:
        self._turns.require_idle()
        await undo_compaction(self._history, self._prompts)

    async def preview_rewind(self, item_id: str | None, *, redo: bool) -> RewindPreview:
        self._turns.require_idle()
        return await self._rewinder.preview(item_id, redo=redo)

    async def rewind(
        self, item_id: str | None, chat: bool, files: bool, conflicts: Choice | None, redo: bool
    ) -> None:
        async def rewind() -> None:
            async with self._turns.held():
                await self._rewinder.rewind(item_id, chat, files, conflicts, redo)

        await asyncio.shield(rewind())  # Stopping halfway would lose the way back.
        await self.staleness.coordinator.flush()

    async def versions(self, item_id: str, path: str) -> FileVersions:
        return self._approvals.versions(item_id) or await self._rewinder.versions(item_id, path)

    def images(self, item_id: str) -> Images:
        queued = {each.id: each.images for each in self._queue.messages}
        images = queued.get(item_id) or images_of(self._history.transcript.branch, item_id)
        return Images(tuple(map(data_url, images)))

    def use_buffers(self, read: ReadBuffer) -> None:
        """For an editor that gives a file's text, but does not answer `Client.inspect`."""
        self._resources.get(Buffers).read = read

    def file_saved(self, path: Path) -> None:
        self._changes.user_saved(path)
        accept(path)

    def inputs_in_use(self) -> tuple[set[str], set[str]]:
        """The ids of the inputs that it has met, and the names of the tools in its prompt."""
        met = {*self._history.conversation.loaded, *self.inputs.rules_met}
        return met, {tool.name for tool in self._prompts.prompt.accepted.tools}


def _prepare_images(encoded: Sequence[str]) -> tuple[Image, ...]:
    if len(encoded) > _MOST_IMAGES:
        raise ThermosError(f"A message takes at most {_MOST_IMAGES} images.")
    try:
        return tuple(prepare_image(base64.b64decode(each, validate=True)) for each in encoded)
    except ValueError:
        raise ThermosError("An image is not valid base64.") from None
