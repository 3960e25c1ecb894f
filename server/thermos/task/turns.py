"""Runs a task's turns, one at a time, and records how each ended."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from attrs import evolve

from thermos.cache.budget import TURN_END_SHARE
from thermos.cache.ledger import totals
from thermos.errors import ThermosError
from thermos.messages import Image
from thermos.providers.base import ProviderError
from thermos.store.entries import TurnEnded, TurnOutcome, new_id
from thermos.store.tasks import Outgoing
from thermos.task.agent import Agent
from thermos.task.composer import Composer
from thermos.task.desk import STEERED
from thermos.task.estimator import text_tokens
from thermos.task.file_changes import FileChanges
from thermos.task.inbox import Inbox
from thermos.task.limits import TurnDeclinedError, TurnLimits
from thermos.task.subagents import Subagents
from thermos.task.toolset import Toolset
from thermos.tools.ask_user import ask_user_tool
from thermos.tools.run_subagent import subagent_tool
from thermos_protocol.chat import TurnItem
from thermos_protocol.params import EditorContext
from thermos_protocol.task import Approval

_log = logging.getLogger(__name__)

_REFUSAL_ADVICE = "Retry sends your message again; a new message takes its place."
_LISTED_FILES = 500


class Turns:
    def __init__(self, agent: Agent, changes: FileChanges) -> None:
        self._agent = agent
        self._context = agent.context
        self._history = agent.history
        self._changes = changes
        self._composer = Composer(agent)
        self._running: asyncio.Task[None] | None = None
        self._working: asyncio.Task[None] | None = None
        self._stopping = self._held = False
        self.inbox = Inbox(agent.context, agent.history.transcript)
        self.max_usd: float | None = None
        self.last: TurnEnded | None = None
        if self._history.conversation.in_turn:
            self._history.close_calls()
            error = "Thermos was closed or stopped in the middle of this turn."
            self._history.add(TurnEnded(TurnItem(new_id(), 0), "interrupted", error))
        self._go_on_from_history()

    def _go_on_from_history(self) -> None:
        ended = self._history.conversation.last_end
        self.last = ended.event if ended and isinstance(ended.event, TurnEnded) else None
        if ended:
            self._agent.keeper.start("turn", ended.at)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def require_idle(self) -> None:
        if self.busy or self._held:
            raise ThermosError("This task is busy. Wait for it, or stop it.")

    @contextmanager
    def held(self) -> Iterator[None]:
        """No turn starts while the history is being moved."""
        self.require_idle()
        self._held = True
        try:
            yield
        finally:
            self._held = False
            self._go_on_from_history()

    def send(
        self,
        text: str,
        editor: EditorContext | None,
        images: tuple[Image, ...] = (),
        *,
        steer: bool = False,
    ) -> Awaitable[None]:
        window = self._agent.prompts.prompt.head.traits.context_window
        if not (text.strip() or images):
            raise ThermosError("The message is empty.")
        if (tokens := text_tokens(text)) > window:
            raise ThermosError(
                f"The message is about {tokens:,} tokens, and the model takes {window:,}. "
                "Put the text in a file and name the file instead."
            )
        message = Outgoing(new_id(), self._context.config.redact(text), images, editor, steer)
        return self.inbox.add(message) if self.busy else self._start_turn(message)

    def resume(self) -> Awaitable[None]:
        self.require_idle()
        self._history.close_calls()
        conversation = self._history.conversation
        if not (conversation.awaits_reply or conversation.is_paused):
            raise ThermosError("Nothing is waiting for a reply. Send a message instead.")
        return self._start_turn(None)

    def compact(self) -> Awaitable[None]:
        self.require_idle()
        self._agent.compactor.require_something()
        return self._start(lambda: self._stoppable(self._agent.compactor.compact()))

    async def cancel(self) -> None:
        if running := self._running:
            self._stopping = True
            if self._working:
                self._working.cancel()
            await asyncio.wait([running])

    def _start_turn(self, message: Outgoing | None) -> Awaitable[None]:
        agent, limits = self._agent, TurnLimits(self._context, self.max_usd)
        subagents = Subagents(agent, limits, self._changes)
        extra = (subagent_tool(subagents.run), ask_user_tool(self._ask))
        toolset = Toolset(self._context, self._history, self._changes, limits, extra)

        async def steer() -> None:
            while each := await self.inbox.next_steering():
                await self._say(each, toolset)

        async def work() -> None:
            self._changes.warm_up()
            await agent.work(toolset, limits, steer)
            await agent.compactor.compact_past(TURN_END_SHARE, await agent.requester.peek())

        async def turn() -> None:
            # Stop waits for this part, so that a message which was accepted is never lost.
            if message:
                self._history.close_calls()
                if self.last and self.last.outcome == "refused":
                    self._history.withdraw("The provider refused it.", self._context.folder.output)
                await self._say(message, toolset)
            else:
                await self._settle()
            await self._stoppable(work())

        return self._start(turn, message)

    async def _say(self, message: Outgoing, toolset: Toolset) -> None:
        await self._settle()
        await self._composer.say(message, toolset)
        await self.inbox.remove(message.id)

    async def _settle(self) -> None:
        """A switch of mode may be on its way to the disk, and a crash may have left a span open."""
        await self._context.choices_settled()
        await self._changes.pause()

    async def _ask(self, question: str, options: tuple[str, ...]) -> str | None:
        if self._context.approvals == "auto":  # Nobody is watching.
            return None
        await self._changes.pause()
        approval = Approval(new_id(), question, "", options=options)
        answer = await self._context.desk.ask(approval, steerable=True)
        return answer.feedback if answer.allowed or answer is STEERED else None

    async def _stoppable(self, work: Coroutine[Any, Any, None]) -> None:
        self._working = asyncio.create_task(work)
        if self._stopping:
            self._working.cancel()
        await self._working

    def _start(
        self, work: Callable[[], Awaitable[None]], message: Outgoing | None = None
    ) -> Awaitable[None]:
        self.require_idle()
        self._agent.keeper.stop()
        self._running = asyncio.create_task(self._run(work, message))
        self._context.changed()
        return asyncio.shield(self._running)

    async def _run(self, work: Callable[[], Awaitable[None]], message: Outgoing | None) -> None:
        context, branch = self._context, self._history.transcript.branch
        began, booked, first = context.clock.now(), len(context.ledger.bookings), len(branch)
        outcome, error = await _outcome_of(work)
        item = self._summary(booked)
        await context.jobs.shells.dismiss()
        with suppress(ThermosError, OSError):
            await self._changes.pause()
            files = await self._changes.of_turn(branch[first:])
            item = evolve(item, files=files[:_LISTED_FILES] or None)
            if len(files) > _LISTED_FILES:
                listed = f"The first {_LISTED_FILES} are listed."
                self._history.notice("info", f"This turn changed {len(files):,} files. {listed}")
        await self._learn_waits(began)
        if not self._stopping:  # A message may be on its way into the queue, or out of it.
            await context.choices_settled()
        self.last = TurnEnded(item, outcome, error and context.config.redact(error))
        try:
            self._history.close_calls()
            self._history.add(self.last)
        except ThermosError as failure:
            self.last = TurnEnded(item, "failed", str(failure))
        # After Stop or a failure, what is queued waits for the user.
        goes_on = self.last.outcome == "done" and not self._stopping
        self._running, self._working, self._stopping = None, None, False
        self._agent.keeper.start("turn", context.clock.now())
        self.inbox.turn_ended(goes_on=goes_on)
        if goes_on and (queued := self.inbox.claim()):
            self._start_turn(queued)
        context.changed()
        if message and error and not self._is_stored(message):
            # As an error of the request, so that its sender keeps the text.
            raise ThermosError(f"The message was not sent. {context.config.redact(error)}")

    def _is_stored(self, message: Outgoing) -> bool:
        return message.id in self._history.transcript.entries or message in self.inbox.messages

    def _summary(self, booked: int) -> TurnItem:
        records = self._context.ledger.records()[booked:]
        work = totals(record for record in records if record.purpose != "keepalive")
        counts = [each for each in (work.read, work.written, work.uncached) if each is not None]
        return TurnItem(
            id=new_id(),
            requests=work.requests,
            prompt_tokens=sum(counts) if counts else None,
            read_tokens=work.read,
            output_tokens=work.output,
            hit_rate=work.hit_rate,
            usd=totals(records).usd,
        )

    async def _learn_waits(self, began: float) -> None:
        context, tools = self._context, self._agent.tool_waits
        self._agent.tool_waits, ended = [], context.clock.now()
        if not context.choices.simulated:
            learning = context.services.learn_pauses(
                lambda waits: waits.after_turn(context.folder.id, began, ended, tools)
            )
            if not self._stopping:  # The pings are planned from it, but Stop waits for nothing.
                await learning


async def _outcome_of(work: Callable[[], Awaitable[None]]) -> tuple[TurnOutcome, str | None]:
    try:
        await work()
    except asyncio.CancelledError:
        return "stopped", None
    except TurnDeclinedError as error:
        return "stopped", str(error)
    except ProviderError as error:
        if error.kind in ("refused", "overflow"):
            return "refused", f"{error} {_REFUSAL_ADVICE}"
        return "failed", str(error)
    except (ThermosError, OSError) as error:
        return "failed", str(error)
    except Exception as error:
        _log.exception("A turn failed")
        return "failed", f"Thermos hit an error of its own ({error!r}). The log has the details."
    return "done", None
