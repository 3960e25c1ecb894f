"""The real panel in code-server and Chromium, with each feature at two sizes."""

from collections.abc import Sequence

from playwright.sync_api import Browser, expect, sync_playwright

from benchmarks.panel import chat
from benchmarks.panel.editor import PATIENCE_MS, Editor
from benchmarks.panel.scenarios import SCENARIOS
from benchmarks.panel.stopwatch import Figures
from benchmarks.process import BenchmarkError
from benchmarks.scale.sizes import sizes_of, title_of
from benchmarks.usage import machine
from e2e.code_server import ENTRY, VSIX
from e2e.window import launch_browser

_NAMES = ("chat", *SCENARIOS)
_COLUMNS = ("Time, ms", "Longest task, ms", "Its CPU, ms", "Heap, MB")


def run(names: Sequence[str] = ()) -> None:
    if not (ENTRY.exists() and VSIX.exists()):
        raise BenchmarkError("This needs code-server and the .vsix. Run `python3 dev.py test`.")
    if unknown := set(names).difference(_NAMES):
        raise BenchmarkError(f"No scenario {unknown.pop()!r}. Choose from {', '.join(_NAMES)}.")
    print(f"The panel ({machine()}). Each pair is the usual size, then the large one.")
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS)
        browser = launch_browser(playwright)
        for name in names or _NAMES:
            if name == "chat":
                _chat(browser)
            else:
                _compare(browser, name)


def _chat(browser: Browser) -> None:
    with Editor(browser) as editor:
        traffic = chat.play(editor)
        figures = editor.stopwatch.finish()
    _heading(f"{chat.SHORT} and {chat.LONG:,} messages")
    for milestone in chat.MILESTONES:
        _row(milestone, *(figures[f"{milestone}, {size}"] for size in (chat.SHORT, chat.LONG)))
    _row(chat.STREAMING, figures[chat.STREAMING])
    print(f"\n{traffic}")


def _compare(browser: Browser, name: str) -> None:
    results = []
    for each in sizes_of(name):
        with Editor(browser) as editor:
            SCENARIOS[name](editor, each)
            results.append(editor.stopwatch.finish())
    _heading(title_of(name))
    for what, usual in results[0].items():
        _row(what, usual, results[1][what])


def _heading(title: str) -> None:
    print(f"\n| {title} | {' | '.join(_COLUMNS)} |\n|---|{'--:|' * len(_COLUMNS)}")


def _row(what: str, *sizes: Figures) -> None:
    cells = (" → ".join(f"{round(n):,}" for n in column) for column in zip(*sizes, strict=True))
    print(f"| {what} | {' | '.join(cells)} |", flush=True)
