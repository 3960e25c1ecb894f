"""Turns a flurry of "something may have changed" into few comparisons, one at a time."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from attrs import Factory, define

from thermos.inputs.locations import FileSource

Source = Literal[FileSource, "task_capability_toggle", "remote_config"]

# A steady stream of events delays a comparison by at most this many debounce periods.
_MAX_WAIT_PERIODS = 10

_log = logging.getLogger(__name__)


@define(eq=False)
class PromptFreshnessInvalidationCoordinator:
    """Used from the event loop only. `compare` gets the sources that fired since it last passed."""

    _compare: Callable[[frozenset[Source]], Awaitable[None]]
    _debounce: float = 0.2
    _sources: set[Source] = Factory(set)
    _timer: asyncio.TimerHandle | None = None
    _latest_start: float = 0.0
    _queued: asyncio.Future[Exception | None] | None = None
    _runner: asyncio.Task[None] | None = None
    _closed: bool = False

    def invalidate(self, source: Source) -> None:
        if self._closed:
            return
        self._sources.add(source)
        if self._queued is not None:
            return
        loop = asyncio.get_running_loop()
        if self._timer is None:
            self._latest_start = loop.time() + self._debounce * _MAX_WAIT_PERIODS
        else:
            self._timer.cancel()
        self._timer = loop.call_at(
            min(loop.time() + self._debounce, self._latest_start), self._queue_pass
        )

    def recheck(self) -> None:
        """Starts a comparison now, without waiting for it."""
        if not self._closed:
            self._queue_pass()

    async def flush(self, source: Source | None = None) -> None:
        """Waits for a comparison that starts after this call, and raises if that one fails."""
        if self._closed:
            return
        if source is not None:
            self._sources.add(source)
        if error := await asyncio.shield(self._queue_pass()):
            raise error

    async def aclose(self) -> None:
        """Drops pending work. A flush that is waiting returns."""
        self._closed = True
        self._stop_timer()
        if self._queued is not None:
            self._queued.set_result(None)
            self._queued = None
        if self._runner is not None:
            self._runner.cancel()
            await asyncio.wait([self._runner])

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _queue_pass(self) -> asyncio.Future[Exception | None]:
        self._stop_timer()
        if self._queued is None:
            self._queued = asyncio.get_running_loop().create_future()
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run_queued())
        return self._queued

    async def _run_queued(self) -> None:
        while (outcome := self._queued) is not None:
            self._queued = None
            error = None
            try:
                error = await self._run_pass()
            finally:
                outcome.set_result(error)

    async def _run_pass(self) -> Exception | None:
        sources, self._sources = frozenset(self._sources), set()
        started = time.perf_counter()
        try:
            await self._compare(sources)
        except Exception as error:
            _log.exception("[PromptFreshnessPerf] comparison failed, sources=%s", sorted(sources))
            self._sources |= sources
            return error
        elapsed_ms = (time.perf_counter() - started) * 1000
        _log.debug(
            "[PromptFreshnessPerf] compared in %.1f ms, sources=%s", elapsed_ms, sorted(sources)
        )
        return None
