"""The chat's one open task: it starts or opens it, and shows what the task reports."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.formatted_text import StyleAndTextTuples

from thermos.app.catalogs import input_catalog
from thermos.app.commands import words
from thermos.app.commands.base import CommandContext
from thermos.app.controller import Client, TaskController
from thermos.chat import status
from thermos.chat.questions import Asker
from thermos.chat.screen.question import Row
from thermos.chat.screen.view import Screen
from thermos.chat.transcript import Transcript
from thermos.rendering import items
from thermos.util.background import Background
from thermos.util.errors import TaskLockedError, ThermosError
from thermos_protocol.chat import ChatDelta
from thermos_protocol.task import Approval, QueuedMessage, TaskState

_ITEMS_REPLAYED = 40


class ShownTask(Client):
    """The controller's client. As in the panel, no task is started until one is needed."""

    def __init__(self, screen: Screen, transcript: Transcript, asker: Asker) -> None:
        self.controller = TaskController(self)
        self.folder = Path.cwd().resolve()
        self.context: CommandContext | None = None
        self.state: TaskState | None = None
        self._screen, self._transcript, self._asker = screen, transcript, asker
        self._background = Background()
        self._alerts = words.Alerts()
        self._asking: tuple[Approval, asyncio.Task[None]] | None = None
        self._busy_since = 0.0
        self._told_cold: float | None = None
        self._declined: set[str] = set()

    async def current(self) -> CommandContext:
        if self.state and self.state.taken_over:
            await self.open(self.state.task_id)
        if self.context is None:
            await self._ask_consents()
            task = await self.controller.start(self.folder)
            await self._show(CommandContext(self.controller, task))
        assert self.context
        return self.context

    async def open(self, task_id: str) -> None:
        try:
            task = await self.controller.open(task_id)
        except TaskLockedError:
            title = "The task is open in another window or terminal."
            if await self._asker.choose(title, [Row("Take it over")]) is None:
                raise ThermosError("The task was left where it is.") from None
            task = await self.controller.open(task_id, take_over=True)
        if not (self.context and self.context.task is task):
            if self.context and self.context.task.id != task_id:
                await self.close()
            self._transcript.say(f"Task {task_id}: {task.state().title}", "dim")
            await self._show(CommandContext(self.controller, task))
            await self._ask_consents()

    async def close(self) -> None:
        if self.context:
            await self.controller.close(self.context.task.id)
        await self._background.aclose()
        self._transcript.rest()
        self.context = self.state = None
        self._screen.is_busy = self._screen.has_queued = False

    async def _show(self, context: CommandContext) -> None:
        task = context.task
        self.context, self.state, self._alerts = context, None, words.Alerts()
        self._transcript.replay(task.chat(None, _ITEMS_REPLAYED))
        self.task_changed(task.state())
        catalog = await input_catalog.list_inputs(self.controller, self.folder, task.id)
        for warning in words.unusable_inputs(catalog):
            self.warn(warning)

    async def _ask_consents(self) -> None:
        questions = await input_catalog.awaiting_consent(self.controller, self.folder)
        for consent_id in (each for each in questions if each not in self._declined):
            if await self._asker.consent(questions[consent_id]):
                await input_catalog.consent(self.controller, consent_id)
            else:
                self._declined.add(consent_id)

    def stop(self) -> None:
        if self.context:
            self._background.start(self.context.task.cancel())

    def take_back(self, messages: list[QueuedMessage]) -> None:
        if self.context:
            fitting = [*filter(self._fits_the_box, messages)]
            self._background.start(self._take_back(self.context, fitting))

    def _fits_the_box(self, message: QueuedMessage) -> bool:
        """The box holds an image only as the path that was dropped into it."""
        return not message.images or bool(self._screen.dropped_in(message.text))

    async def _take_back(self, context: CommandContext, messages: list[QueuedMessage]) -> None:
        for message in reversed(messages):
            with suppress(ThermosError):  # It has just been sent.
                await context.task.dequeue(message.id)
                self._screen.put_back(message.text)

    def task_changed(self, state: TaskState) -> None:
        if not (self.context and self.context.task.id == state.task_id):
            return
        before, self.state = self.state, state
        was_busy, self._screen.is_busy = self._screen.is_busy, state.status in items.UNDER_WAY
        self._screen.has_queued = any(map(self._fits_the_box, state.queued))
        if self._screen.is_busy and not was_busy:
            self._busy_since = time.monotonic()
        if state.retry and state.retry != (before and before.retry):
            self.warn(items.retrying(state.retry))
        if not self._screen.is_busy and (was_busy or not before or state.taken_over):
            self._report_end(state)
        for alert in self._alerts.new_in(state):
            self.warn(alert)
        self._follow_questions(state)
        if not (state.taken_over or self._screen.has_left.is_set()):
            earlier = before.queued if before else ()
            self.take_back([each for each in state.queued if each.held and each not in earlier])
        self._screen.app.invalidate()

    def _report_end(self, state: TaskState) -> None:
        self._transcript.rest()
        if state.taken_over:  # Any other error is in the chat already.
            self.warn(f"{state.error} Your next message asks to take it back.")
        elif state.can_resume:
            key = " /key enters another key." if state.key_refused else ""
            self._transcript.say(f"The turn did not finish. /retry goes on with it.{key}", "dim")

    def _follow_questions(self, state: TaskState) -> None:
        """One at a time, so that the question on show is about the call that was printed last."""
        if self._asking and self._asking[0] not in state.pending:
            self._asking[1].cancel()
            self._asking = None
        if state.pending and self.context and not self._asking:
            self._asking = (
                state.pending[0],
                self._background.start(self._ask(self.context, state.pending[0])),
            )

    async def _ask(self, context: CommandContext, approval: Approval) -> None:
        answer = await self._asker.approval(approval)
        try:
            context.task.answer(approval.id, answer)
        except ThermosError:  # It was withdrawn at that moment.
            self._screen.put_back(answer.feedback or "")

    def chat_changed(self, delta: ChatDelta) -> None:
        if self.context and self.context.task.id == delta.task_id:
            self._transcript.follow(delta.change)

    def note_typing(self) -> None:
        if self.context and self.state and not self.state.taken_over:
            self.context.task.note_presence(focused=True, typing=True)
            cold = words.cold_cache(self.state, time.time())
            if cold and not self._screen.is_busy and self._told_cold != self.state.cache.expires_at:
                self._told_cold = self.state.cache.expires_at
                self._transcript.say(cold, "dim")

    def status_line(self, width: int) -> StyleAndTextTuples:
        if self.context and self.state:
            facts = status.task_facts(self.state, self.context.effort, time.time())
        else:
            catalog = self.controller.profiles()
            facts = [("dim", x.model) for x in catalog.profiles if x.name == catalog.act_profile]
            facts.append(("dim", "/help lists the commands and keys"))
        return status.fitted(facts, width)

    def activity(self) -> StyleAndTextTuples:
        seconds = time.monotonic() - self._busy_since
        return status.activity(self.state, seconds) if self.state else []

    def warn(self, message: str) -> None:
        self._transcript.say(message, "yellow")

    def catalog_changed(self) -> None:
        self._screen.app.invalidate()
