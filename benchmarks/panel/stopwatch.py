"""Times the panel from inside, from a click or keystroke until its result is painted."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from playwright.sync_api import Browser

from benchmarks.process import PATIENCE_SECONDS, BenchmarkError, Json
from e2e.window import Window

_BLOCK_MS = 80
# Work that an action leaves for just after the paint still counts towards its longest task.
_AFTERMATH_MS = 100
_ARM = """(_, [id, conditions, aftermath, patience]) => {
    const holds = ({ selector, text, times }) => {
        const found = [...document.querySelectorAll(selector)]
            .filter((each) => !text || each.textContent.includes(text));
        if (times !== null) return found.length === times;
        return found.at(-1)?.checkVisibility({ visibilityProperty: true });
    };
    if (conditions.every(holds)) throw new Error("The result is there before the action.");
    const input = new Promise((resolve) => {
        for (const type of ["click", "keydown", "beforeinput"])
            addEventListener(type, resolve, { capture: true, once: true });
    });
    window.timed = input.then(async ({ timeStamp }) => {
        performance.mark(`${id} began`);
        await new Promise(requestAnimationFrame);
        for (const condition of conditions) {
            while (!holds(condition)) {
                if (performance.now() - timeStamp > patience)
                    throw new Error(`The panel never showed ${JSON.stringify(condition)}.`);
                await new Promise(requestAnimationFrame);
            }
        }
        // A task posted from a frame's callback runs once that frame is painted.
        const at = await scheduler.postTask(() => performance.now(), { priority: "user-blocking" });
        await new Promise((resolve) => setTimeout(resolve, aftermath));
        performance.mark(`${id} ended`);
        return at - timeStamp;
    });
}"""
_BLOCK = """(_, ms) => new Promise((resolve) => setTimeout(() => {
    performance.mark("check began");
    for (const end = performance.now() + ms; performance.now() < end; );
    performance.mark("check ended");
    setTimeout(resolve);
}))"""


class Shown(NamedTuple):
    """The last element that matches is visible or, given `times`, exactly so many match."""

    selector: str
    text: str = ""
    times: int | None = None


class Figures(NamedTuple):
    ms: float
    longest_task_ms: float
    longest_task_cpu_ms: float
    """Unlike time on the clock, it leaves out waiting for a busy machine."""
    heap_megabytes: float
    """What is live afterwards, over what was when the window had opened."""


class _Lap(NamedTuple):
    id: str
    ms: float
    heap_megabytes: float


class Stopwatch:
    """Traces the window throughout, since starting a trace holds up the main thread."""

    def __init__(self, browser: Browser, window: Window) -> None:
        self._browser, self._body = browser, window.panel.locator("body")
        self._devtools = window.page.context.new_cdp_session(window.page)
        self._laps: dict[str, list[_Lap]] = defaultdict(list)
        self._actions = 0
        browser.start_tracing(page=window.page, categories=["toplevel", "blink.user_timing"])
        self._first_heap = self._heap_megabytes()

    def time(self, what: str, action: Callable[[], object], *until: Shown) -> None:
        """The conditions must come true in this order. Repeats of one `what` give a median."""
        self._actions += 1
        lap = f"action {self._actions}"
        conditions = [each._asdict() for each in until]
        self._body.evaluate(_ARM, [lap, conditions, _AFTERMATH_MS, PATIENCE_SECONDS * 1000])
        action()
        ms = self._body.evaluate("() => timed")
        self._laps[what].append(_Lap(lap, ms, self._heap_megabytes() - self._first_heap))

    def finish(self) -> dict[str, Figures]:
        """Of repeats, the median time and the worst of the rest."""
        self._body.evaluate(_BLOCK, _BLOCK_MS)
        trace = _Trace(self._browser.stop_tracing())
        if trace.longest_task("check")[0] < _BLOCK_MS - 1:
            raise BenchmarkError("The trace does not show a deliberate long task.")
        return {
            what: Figures(
                statistics.median(lap.ms for lap in laps),
                *max(trace.longest_task(lap.id) for lap in laps),
                max(lap.heap_megabytes for lap in laps),
            )
            for what, laps in self._laps.items()
        }

    def _heap_megabytes(self) -> float:
        """In code-server the panel shares its heap and its thread with the rest of the window."""
        self._devtools.send("HeapProfiler.collectGarbage")
        return float(self._devtools.send("Runtime.getHeapUsage")["usedSize"]) / 1e6


class _Trace:
    def __init__(self, trace: bytes) -> None:
        events: list[Json] = json.loads(trace)["traceEvents"]
        self._marks = {each["name"]: each for each in events if each["cat"] == "blink.user_timing"}
        thread = itemgetter("pid", "tid")
        main = thread(self._marks["check began"])
        self._tasks = [each for each in events if "dur" in each and thread(each) == main]

    def longest_task(self, lap: str) -> tuple[float, float]:
        """In milliseconds, on the clock and on the processor."""
        began, ended = (self._marks[f"{lap} {edge}"]["ts"] for edge in ("began", "ended"))
        during = (each for each in self._tasks if began - each["dur"] <= each["ts"] <= ended)
        longest = max(during, key=itemgetter("dur"))
        return longest["dur"] / 1000, longest.get("tdur", 0) / 1000
