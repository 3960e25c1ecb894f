"""Watches the input locations under one root, and says which source changed."""

import asyncio
import contextlib
import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from thermos.freshness.coordinator import Source
from thermos.freshness.survey import Survey, Watch, from_the_root, survey
from thermos.inputs.locations import Location
from thermos.util.background import wait_for
from thermos.util.files import folded

POLL_SECONDS = 2.0
_SURVEY_GAP_SECONDS = 0.05
# On Windows, watchdog collects events for this long, and stopping a watch waits as long.
_WINDOWS_BATCH_SECONDS = 0.1

# Opening and reading are left out, or a comparison would set off the next.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]

_log = logging.getLogger(__name__)


def _observer() -> BaseObserver:
    if sys.platform == "win32":
        from watchdog.observers import winapi

        changes = winapi.WATCHDOG_FILE_NOTIFY_FLAGS & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS
        return Observer(timeout=_WINDOWS_BATCH_SECONDS, notify_filter=changes)
    return Observer()


class PromptInputFileWatcher(events.FileSystemEventHandler):
    """An event on a known input is announced at once. Everything else, such as a new file or a
    replaced folder, shows as a difference between two surveys, which is also how it polls.
    """

    def __init__(
        self,
        root: Path,
        locations: tuple[Location, ...],
        on_change: Callable[[Source], None],
        on_polling: Callable[[], None],
    ) -> None:
        self._root = root
        self._locations = locations
        self._on_change = on_change
        self._on_polling = on_polling
        self._loop = asyncio.get_running_loop()
        self._followed: frozenset[Path] = frozenset()
        self._announced: set[str] = set()
        self._removed: set[str] = set()
        self._wake = asyncio.Event()
        self._closed = False
        self._polling = False
        self._watches: dict[Watch, ObservedWatch] = {}
        self._watches_lock = threading.Lock()
        self._survey = survey(root, locations, ())
        self._observer = _observer()
        self._observer.start()
        self._place_watches(self._survey.watches, set())
        self._wake.set()  # Covers the moment between the survey and its watches.
        self._task = self._loop.create_task(self._keep_surveying())

    def follow(self, paths: Iterable[Path]) -> None:
        """Watches these files too. A new one is announced once, as it may have just changed."""
        if (followed := frozenset(paths)) != self._followed:
            self._followed = followed
            self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._task.cancel()
        with self._watches_lock:
            self._observer.stop()
            self._watches.clear()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Runs on watchdog's thread."""
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent) or any(map(self._survey.concerns, paths)):
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._on_event, event, paths)

    def _on_event(self, event: events.FileSystemEvent, paths: list[str]) -> None:
        if self._closed:
            return
        if isinstance(
            event, events.DirDeletedEvent | events.DirMovedEvent | events.EventsLostEvent
        ):
            self._removed.update(map(folded, paths))
        self._wake.set()
        for path in paths:
            for source in self._survey.sources.get(path, ()):
                self._announced.add(path)
                self._on_change(source)

    async def _keep_surveying(self) -> None:
        while True:
            if self._polling:
                self._on_polling()
            await wait_for(self._wake, POLL_SECONDS if self._polling else None)
            await self._survey_again()
            await asyncio.sleep(_SURVEY_GAP_SECONDS)

    async def _survey_again(self) -> None:
        self._wake.clear()
        announced, self._announced = self._announced, set()
        removed, self._removed = self._removed, set()
        started = time.perf_counter()
        before = self._survey
        try:
            after, watches_added = await asyncio.to_thread(self._resurvey, removed)
        except Exception:
            _log.exception("[PromptInputWatcherPerf] survey failed")
            return
        self._survey = after
        if watches_added or (after.sought, after.folders) != (before.sought, before.folders):
            self._wake.set()  # Something may have been written before we were listening for it.
        _log.debug(
            "[PromptInputWatcherPerf] surveyed %d files in %.1f ms, watches=%d",
            len(after.files),
            (time.perf_counter() - started) * 1000,
            len(self._watches),
        )
        announced &= after.sources.keys()  # The event of one that has gone since may come too late.
        changed = before.files ^ after.files
        for source in sorted({source for path, source, *_ in changed if path not in announced}):
            self._on_change(source)

    def _resurvey(self, removed: set[str]) -> tuple[Survey, bool]:
        after = survey(self._root, self._locations, self._followed)
        return after, self._place_watches(after.watches, removed)

    def _place_watches(self, wanted: frozenset[Watch], removed: set[str]) -> bool:
        """Returns whether it added any."""
        if sys.platform == "win32":
            # A watch holds its folder open, and so nothing above it could be moved or removed.
            wanted = from_the_root(self._root, wanted)
        with self._watches_lock:
            if self._closed:
                return False
            for watch in list(self._watches):
                # A remade folder often gets its old inode back, but the watch died with it.
                if watch not in wanted or folded(str(watch.folder)) in removed:
                    self._observer.unschedule(self._watches.pop(watch))
            added = refused = False
            for watch in wanted - self._watches.keys():
                # macOS reports the whole tree in any case. Asked for one level, watchdog drops
                # the events of its folders, and all events if the path has a decomposed accent.
                recursive = watch.recursive or sys.platform == "darwin"
                try:
                    self._watches[watch] = self._observer.schedule(
                        self, str(watch.folder), recursive=recursive, event_filter=_CHANGES
                    )
                    added = True
                except (FileNotFoundError, NotADirectoryError):
                    added = True  # It has just gone, so another survey is due all the same.
                except (OSError, RuntimeError, queue.Empty) as error:  # The last is Windows's.
                    _log.debug("[PromptInputWatcherPerf] watch refused: %s", error)
                    refused = True
            self._polling = refused
            return added
