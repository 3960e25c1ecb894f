"""Runs a task's turns, one at a time, and records how each ended."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from thermos.cache.budget import TURN_END_SHARE
from thermos.cache.ledger import totals
from thermos.errors import ThermosError
from thermos.providers.base import ProviderError
from thermos.store.entries import TurnEnded, TurnOutcome, new_id
from thermos.task.agent import Agent
from thermos.task.estimator import text_tokens
from thermos.task.limits import TurnDeclinedError, TurnLimits
from thermos.task.on_demand import OnDemandInputs
from thermos.task.surroundings import Surroundings
from thermos.task.toolset import Toolset
from thermos_protocol.chat import TurnItem
from thermos_protocol.params import EditorContext

_log = logging.getLogger(__name__)

_TITLE_CHARACTERS = 80
_REFUSAL_ADVICE = "Retry sends your message again; a new message takes its place."


class Turns:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._context = agent.context
        self._history = agent.history
        self._surroundings = Surroundings(agent.context)
        self._running: asyncio.Task[None] | None = None
        self.max_usd: float | None = None
        if self._history.conversation.in_turn:
            self._history.close_calls()
            error = "Thermos was closed or stopped in the middle of this turn."
            self._history.add(TurnEnded(TurnItem(new_id(), 0), "interrupted", error))
        ended = self._history.conversation.last_end
        self.last: TurnEnded | None = None
        if ended and isinstance(ended.event, TurnEnded):
            self.last = ended.event
            agent.keeper.start("turn", ended.at)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def require_idle(self) -> None:
        if self.busy:
            raise ThermosError("A turn is running in this task. Wait for it, or stop it.")

    def send(self, text: str, editor: EditorContext | None) -> Awaitable[None]:
        window = self._agent.prompts.prompt.head.traits.context_window
        if not text.strip():
            raise ThermosError("The message is empty.")
        if (tokens := text_tokens(text)) > window:
            raise ThermosError(
                f"The message is about {tokens:,} tokens, and the model takes {window:,}. "
                "Put the text in a file and name the file instead."
            )
        return self._start(lambda: self._say_and_work(self._context.config.redact(text), editor))

    def resume(self) -> Awaitable[None]:
        self.require_idle()
        self._history.close_calls()
        if not self._history.conversation.awaits_reply:
            raise ThermosError("Nothing is waiting for a reply. Send a message instead.")
        return self._start(lambda: self._work(Toolset(self._context, self._history)))

    def compact(self) -> Awaitable[None]:
        self.require_idle()
        self._agent.compactor.require_something()
        return self._start(self._agent.compactor.compact)

    async def cancel(self) -> None:
        if running := self._running:
            await asyncio.sleep(0)  # A turn that has not begun could not record its end.
            running.cancel()
            await asyncio.wait([running])

    def _start(self, work: Callable[[], Awaitable[None]]) -> Awaitable[None]:
        self.require_idle()
        self._agent.keeper.stop()
        self._running = asyncio.create_task(self._run(work))
        self._context.changed()
        return asyncio.shield(self._running)

    async def _say_and_work(self, text: str, editor: EditorContext | None) -> None:
        toolset = Toolset(self._context, self._history)
        # Stop waits for this, so that a message which was accepted is never lost.
        saying = asyncio.ensure_future(self._say(text, editor, toolset))
        try:
            await asyncio.shield(saying)
        except asyncio.CancelledError:
            await saying
            raise
        await self._work(toolset)

    async def _say(self, text: str, editor: EditorContext | None, toolset: Toolset) -> None:
        context, history = self._context, self._history
        history.close_calls()
        if self.last and self.last.outcome == "refused":
            history.withdraw("The provider refused it.", context.folder.output)
        expanded, loaded = await OnDemandInputs(context).expand_command(text)
        facts = await self._surroundings.facts(history.conversation, editor)
        self._agent.say(expanded, text, facts, loaded)
        for input_id in loaded:
            toolset.restrict_to(input_id)
        if not context.choices.title:
            context.choose(title=" ".join(text[:1000].split())[:_TITLE_CHARACTERS])

    async def _work(self, toolset: Toolset) -> None:
        agent = self._agent
        await agent.work(toolset, TurnLimits(self._context, self.max_usd))
        await agent.compactor.compact_past(TURN_END_SHARE, await agent.requester.peek())

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        context = self._context
        began, booked = context.clock.now(), len(context.ledger.bookings)
        outcome, error = await _outcome_of(work)
        self.last = TurnEnded(
            self._summary(booked), outcome, error and context.config.redact(error)
        )
        try:
            self._history.close_calls()
            self._history.add(self.last)
        except ThermosError as failure:
            self.last = TurnEnded(self.last.item, "failed", str(failure))
        self._running = None
        self._agent.keeper.start("turn", context.clock.now())
        self._learn_waits(began)
        context.changed()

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

    def _learn_waits(self, began: float) -> None:
        context, tools = self._context, self._agent.tool_waits
        self._agent.tool_waits, ended = [], context.clock.now()
        if not context.choices.simulated:
            context.services.learn_pauses(
                lambda waits: waits.after_turn(context.folder.id, began, ended, tools)
            )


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
