"""How fast the real sidecar notices a changed prompt input, and what watching costs."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.sidecar import Sidecar, write_profile
from thermos.simulator import Simulator

DEBOUNCE_MS = 200
ROUNDS = 9
_QUIET_SECONDS = 0.4

# The real `thermos serve`, with its timing log kept in the file that the first argument names.
_LOGGING_SERVE = """
import logging, runpy, sys
log = logging.getLogger("thermos.freshness")
log.addHandler(logging.FileHandler(sys.argv.pop(1)))
log.setLevel(logging.DEBUG)
log.propagate = False
runpy.run_module("thermos", run_name="__main__")
"""

Row = tuple[str, str, str, bool | None]
"""What was measured, the figure, the goal, and whether it was met."""


def _workspace(path: Path, files: int) -> Path:
    for number in range(files):
        folder = path / f"package-{number // 10_000}" / f"module-{number // 100}"
        if number % 100 == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.py").open("x").close()
    for name in ("AGENTS.md", ".agents/rules/style.md", ".agents/skills/ship/SKILL.md"):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(f"The text of {name}.")
    return path


def _start(sidecar: Sidecar, workspace: Path) -> str:
    return str(sidecar.call("startTask", workspace=workspace.as_uri())["taskId"])


def _await(sidecar: Sidecar, status: str, tasks: set[str]) -> None:
    waiting = set(tasks)
    while waiting:
        state = sidecar.notification("thermos/taskChanged")
        if state["freshness"]["status"] == status:
            waiting.discard(state["taskId"])


def _delay_ms(sidecar: Sidecar, tasks: set[str], rule: Path, save: Callable[[], object]) -> float:
    """The median time from the end of a save until every task has been pushed as stale."""
    text, delays = rule.read_text(), []
    for _ in range(ROUNDS):
        time.sleep(_QUIET_SECONDS)
        sidecar.notifications.clear()
        save()
        saved = time.perf_counter()
        _await(sidecar, "stale", tasks)
        delays.append((time.perf_counter() - saved) * 1000)
        rule.write_text(text)
        _await(sidecar, "fresh", tasks)
    return median(delays)


def _kernel_watches(sidecar: Sidecar) -> tuple[int, int] | None:
    """The process's inotify instances and their watches, which only Linux shows."""
    if sys.platform != "linux":
        return None
    time.sleep(_QUIET_SECONDS)
    files = Path(f"/proc/{sidecar.process.pid}/fdinfo").iterdir()
    counts = [count for file in files if (count := file.read_text().count("inotify wd:"))]
    return len(counts), sum(counts)


def _watch_row(what: str, one: tuple[int, int] | None, other: tuple[int, int] | None) -> Row:
    if one is None or other is None:
        return what, "Linux only", "no more", None
    figure = f"{one[0]}/{one[1]} and {other[0]}/{other[1]}"
    return what, figure, "no more", other[0] <= one[0] and other[1] <= one[1]


def _saving(sidecar: Sidecar, workspace: Path, log: Path) -> Iterator[Row]:
    rule, tasks = workspace / ".agents/rules/style.md", {_start(sidecar, workspace)}

    def by_rename() -> None:
        rule.with_name(".style.tmp").write_text("Edited.")
        rule.with_name(".style.tmp").replace(rule)

    def burst() -> None:
        for number in range(1_000):
            rule.write_text(f"Edit {number}.")

    in_place = partial(rule.write_text, "Edited.")
    saves: list[tuple[str, Callable[[], object], int]] = [
        ("Save in place", in_place, DEBOUNCE_MS + 50),
        ("Save by rename", by_rename, DEBOUNCE_MS + 50),
        ("Move out of the folder", partial(rule.replace, workspace.parent / "moved.md"), 500),
    ]
    for what, save, goal in saves:
        delay = _delay_ms(sidecar, tasks, rule, save)
        yield f"{what}, to pushed state", f"{delay:.0f} ms", f"{goal} ms", delay <= goal

    text, counts = rule.read_text(), []
    for _ in range(3):
        time.sleep(_QUIET_SECONDS)
        before = log.read_text().count("compared in")
        burst()
        _await(sidecar, "stale", tasks)
        time.sleep(1)
        counts.append(log.read_text().count("compared in") - before)
        rule.write_text(text)
        _await(sidecar, "fresh", tasks)
    yield "Comparisons for 1,000 writes", str(max(counts)), "2", 1 <= max(counts) <= 2

    alone = _kernel_watches(sidecar)
    tasks |= {_start(sidecar, workspace) for _ in range(49)}
    yield _watch_row("Watchers/watches, 1 and 50 tasks", alone, _kernel_watches(sidecar))
    delay = _delay_ms(sidecar, tasks, rule, in_place)
    yield "Save, to the last of 50 tasks", f"{delay:.0f} ms", "500 ms", delay <= 500
    for task in tasks:
        sidecar.call("closeTask", taskId=task)


def _opening(sidecar: Sidecar, small: Path, large: Path) -> Iterator[Row]:
    times: dict[Path, list[float]] = {small: [], large: []}
    watches = {}
    for _ in range(ROUNDS):
        for workspace, taken in times.items():
            began = time.perf_counter()
            task = _start(sidecar, workspace)
            taken.append((time.perf_counter() - began) * 1000)
            watches[workspace] = _kernel_watches(sidecar)
            sidecar.call("closeTask", taskId=task)
    yield _watch_row("Watchers/watches, 300 and 300,000 files", watches[small], watches[large])
    few, many = median(times[small]), median(times[large])
    figure = f"{few:.0f} and {many:.0f} ms: {many / few:.2f}x"
    yield "Opening a task, 300 and 300,000 files", figure, "under 2x", many < 2 * few


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Simulator() as provider:
        root = Path(folder).resolve()
        home, log = root / "home", root / "freshness.log"
        api = "anthropic-messages"
        write_profile(home, api, "claude-sonnet-5-5", provider.base_url(api))
        small = _workspace(root / "small", 300)
        with Sidecar(home, (sys.executable, "-c", _LOGGING_SERVE, str(log), "serve")) as sidecar:
            rows = list(_saving(sidecar, small, log))
            rows += _opening(sidecar, small, _workspace(root / "large", 300_000))
    print(f"{'Freshness':<42}{'Measured':<24}Goal")
    for what, figure, goal, met in rows:
        print(f"{what:<42}{figure:<24}{goal}{'  MISSED' if met is False else ''}")


if __name__ == "__main__":
    run()
