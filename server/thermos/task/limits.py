"""Pauses a turn that is about to spend too much, or that keeps repeating a failure."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from math import inf
from pathlib import Path

from thermos.cache.ledger import in_words
from thermos.errors import ThermosError
from thermos.files import signature
from thermos.messages import ToolCall
from thermos.store.entries import new_id
from thermos.store.ledger import Ledger
from thermos.store.tasks import LEDGER, TaskFolder
from thermos.task.context import TaskContext
from thermos.tools.host import Outcome
from thermos_protocol.task import Approval

REPEATED_FAILURES = 4


class TurnDeclinedError(ThermosError):
    """The user chose not to go on."""


def spent_since(home: Path, since: float) -> float:
    total = 0.0
    for written, task_id in TaskFolder.last_activity(home, LEDGER):
        if written >= since:
            with suppress(OSError, ThermosError):
                version = signature(TaskFolder(home, task_id).ledger)
                total += _spent_by(home, task_id, since, version)
    return total


@lru_cache(maxsize=4096)
def _spent_by(home: Path, task_id: str, since: float, version: object) -> float:
    """`version` is part of the key, so that a ledger which has grown is read again."""
    folder = TaskFolder(home, task_id)
    if folder.load().simulated:
        return 0
    return sum(each.usd or 0 for each in Ledger(folder.ledger).records() if each.at >= since)


class TurnLimits:
    """Shared by a turn and its subagents. Each yes allows as much again."""

    def __init__(self, context: TaskContext, max_usd: float | None) -> None:
        self._context = context
        self._max_usd = max_usd
        self._asking = asyncio.Lock()
        self._turn_start_usd = context.ledger.total_usd
        self._turn_waived_usd = 0.0
        self._day_waived = False
        self._declined: TurnDeclinedError | None = None

    async def before_request(self, expected_usd: float | None, on_wait: Callable[[], None]) -> None:
        """Calls `on_wait` before it puts a question to the user."""
        context = self._context
        settings, expected = context.settings(), expected_usd or 0
        limit = (settings.turn_usd or inf) if self._max_usd is None else self._max_usd
        async with self._asking:
            if self._declined:  # One no holds for every subagent, and for their parent.
                raise self._declined
            spent = context.ledger.total_usd - self._turn_start_usd
            if spent + expected > self._turn_waived_usd + limit:
                on_wait()
                await self._ask_to_spend(
                    "Spending limit",
                    f"This turn has cost {in_words(spent)}. Its next request should cost "
                    f"{in_words(expected)}, which would pass the limit of ${limit:g}.",
                )
                self._turn_waived_usd = spent + expected
            if settings.daily_usd and not (self._day_waived or context.choices.simulated):
                await self._check_day(settings.daily_usd, expected, on_wait)

    async def _check_day(self, limit: float, expected: float, on_wait: Callable[[], None]) -> None:
        now = datetime.fromtimestamp(self._context.clock.now()).astimezone()
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        spent = await asyncio.to_thread(spent_since, self._context.services.home, midnight)
        if spent + expected > limit:
            on_wait()
            await self._ask_to_spend(
                "Daily spending limit",
                f"Today's tasks have cost ${spent:.2f}, and the next request would pass the daily "
                f"limit of ${limit:g}.",
            )
            self._day_waived = True

    async def after_tools(self, failures: "FailureStreak") -> None:
        if failures.count >= REPEATED_FAILURES:
            reason = f"The same call has failed {failures.count} times in a row: {failures.title}."
            await self._ask("Repeated failure", reason)
            failures.forget()

    async def _ask_to_spend(self, title: str, reason: str) -> None:
        try:
            await self._ask(title, reason)
        except TurnDeclinedError as error:
            self._declined = error
            raise

    async def _ask(self, title: str, reason: str) -> None:
        approval = Approval(new_id(), f"{title}: go on?", reason, is_limit=True)
        if not (await self._context.desk.ask(approval)).allowed:
            raise TurnDeclinedError(f"Stopped. {reason}")


class FailureStreak:
    """Counts a call's failures over steps in which nothing at all succeeded."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.count = 0
        self.title = ""
        self._counts: dict[tuple[str, str], int] = {}

    def observe(self, outcomes: Sequence[tuple[ToolCall, Outcome]]) -> None:
        earlier = self._counts
        self.forget()
        if all(outcome.output.is_error for _, outcome in outcomes):
            for call, outcome in outcomes:
                key = (call.name, call.arguments)
                self._counts[key] = earlier.get(key, 0) + 1
                if self._counts[key] > self.count:
                    self.count, self.title = self._counts[key], outcome.title
