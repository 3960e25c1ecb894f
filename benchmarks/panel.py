"""Opens a short and a long chat in the real panel, and streams a reply into the long one."""

import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from attrs import evolve
from playwright.sync_api import expect, sync_playwright

from benchmarks.process import BenchmarkError
from benchmarks.sidecar import Sidecar
from e2e.code_server import ENTRY, VSIX, CodeServer
from e2e.window import Window, launch_browser
from thermos.simulator import Reply, Simulator
from thermos.store.entries import Rebased, TurnEnded, new_id
from thermos.store.tasks import TaskFolder
from thermos.store.transcript import Transcript

SHORT, LONG = 50, 5_000
ROUNDS = 9
_TURNS_PER_COMPACTION = 200
_MILESTONES = ("Chat on screen (target: ratio under 2)", "Ready for a message")
_API = "anthropic-messages"
_ANSWER = """The **total** is computed in `cart.py`, which:

- sums the prices, in whole cents
- takes off the discount, and rounds down

```python
def total(prices, discount=0):
    return sum(prices) * (100 - discount) // 100
```

"""
_STREAMED = _ANSWER * 60 + "That was the last part."

# From a click until the chat's last item is visible, and until the task takes a message.
_TIME_TO_CHAT = """(button) => {
    const began = performance.now();
    const until = (holds) => new Promise((resolve) => {
        const painted = () => resolve(performance.now() - began);
        const look = () => requestAnimationFrame(holds() ? painted : look);
        look();
    });
    button.click();
    const shown = until(() => [...document.querySelectorAll(".item-turn")].at(-1)
        ?.checkVisibility({ visibilityProperty: true }));
    return Promise.all([shown, shown.then(() => until(() => document.querySelector(".meters")))]);
}"""
_WATCH = """() => {
    const seen = (window.seen = { longTasks: [], deltas: 0, characters: 0, pages: 0 });
    new PerformanceObserver((list) => {
        seen.longTasks.push(...list.getEntries().map(({ duration }) => duration));
    }).observe({ type: "longtask" });
    addEventListener("message", ({ data }) => {
        if (data.event === "chatChanged") seen.deltas++;
        if (data.result?.items) seen.pages++;
        seen.characters += JSON.stringify(data).length;
    });
}"""
_BLOCK = """() => new Promise((resolve) => setTimeout(() => {
    for (const end = performance.now() + 80; performance.now() < end; );
    setTimeout(resolve, 500);
}))"""


def _store_chat(home: Path, workspace: Path, provider: Simulator, messages: int) -> None:
    """Plays one real turn and repeats its entries, with a compaction now and then."""
    provider.script(Reply(_ANSWER))
    with Sidecar(home) as sidecar:
        task_id = sidecar.call("startTask", workspace=workspace.as_uri())["taskId"]
        sidecar.call("send", taskId=task_id, text="How is the total computed?")
        sidecar.call("renameTask", taskId=task_id, title=f"{messages} messages")
    transcript = Transcript(TaskFolder(home, task_id).transcript)
    start, *turn = transcript.branch
    assert isinstance(start.event, Rebased)
    for remaining in range(messages // 2 - 1, 0, -1):
        if remaining % _TURNS_PER_COMPACTION == SHORT // 2:
            transcript.append(evolve(start.event, cause="compaction", summary=_ANSWER), start.at)
        for entry in turn:
            event = entry.event
            if isinstance(event, TurnEnded):
                event = evolve(event, item=evolve(event.item, id=new_id()))
            transcript.append(event, entry.at)


def _time_opening(window: Window, messages: int) -> list[float]:
    """Resumes a closed task. In milliseconds, for each of `_MILESTONES`."""
    window.button("History").click()
    expect(window.panel.locator(".task")).to_have_count(2)
    window.page.wait_for_timeout(300)
    times: list[float] = window.button(f"{messages} messages").evaluate(_TIME_TO_CHAT)
    return times


def _longest_task_cpu(trace: bytes) -> float:
    """In milliseconds. Unlike time on the clock, it leaves out waiting for a busy machine."""
    events = json.loads(trace)["traceEvents"]
    main = {(e["pid"], e["tid"]) for e in events if e["args"].get("name") == "CrRendererMain"}
    return float(max(e.get("tdur", 0) for e in events if (e["pid"], e["tid"]) in main)) / 1000


def _stream(window: Window, provider: Simulator) -> dict[str, Any]:
    provider.script(Reply(_STREAMED, chunk_delay=0.1))
    body = window.panel.locator("body")
    window.message.fill("Say it at length.")
    browser = window.page.context.browser
    assert browser
    browser.start_tracing(page=window.page, categories=["toplevel"])
    # Starting the trace itself holds up the main thread.
    window.page.wait_for_timeout(1000)
    body.evaluate(_WATCH)
    window.page.keyboard.press("Enter")
    # Playwright's own polling would run on the thread that is being measured.
    while not body.evaluate("() => seen.deltas && !document.querySelector('[aria-label=Stop]')"):
        window.page.wait_for_timeout(1000)
    seen: dict[str, Any] = body.evaluate("() => seen")
    seen["cpu"] = _longest_task_cpu(browser.stop_tracing())
    window.expect_reply("That was the last part.")
    body.evaluate(_BLOCK)
    if body.evaluate("() => seen.longTasks.length") <= len(seen["longTasks"]):
        raise BenchmarkError("The browser did not report a deliberate long task.")
    return seen


def _measure(window: Window, provider: Simulator) -> None:
    rounds = [[_time_opening(window, size) for size in (SHORT, LONG)] for _ in range(ROUNDS)]
    for way, name in enumerate(_MILESTONES):
        short, long = (statistics.median(each[size][way] for each in rounds) for size in (0, 1))
        print(
            f"{name}: {SHORT} messages {short:.0f} ms, {LONG:,} messages {long:.0f} ms, "
            f"ratio {long / short:.2f}"
        )
    seen = _stream(window, provider)
    print(
        f"Streaming {len(_STREAMED):,} characters into the long chat: {seen['deltas']} deltas, "
        f"{seen['characters']:,} characters of messages, {seen['pages']} pages of chat (target: 0)"
    )
    print(f"Main-thread tasks over 50 ms: {seen['longTasks'] or 'none'} (target: none)")
    print(f"Most processor time in one main-thread task: {seen['cpu']:.0f} ms")


def run() -> None:
    if not (ENTRY.exists() and VSIX.exists()):
        raise BenchmarkError("This needs code-server and the .vsix. Run `python3 dev.py test`.")
    with tempfile.TemporaryDirectory() as name, Simulator() as provider:
        workspace = Path(name, "shop")
        workspace.mkdir()
        server = CodeServer(Path(name))
        try:
            profile = {
                "api": _API,
                "model": "claude-sonnet-5-5",
                "baseUrl": provider.base_url(_API),
            }
            (server.home / "profiles.json").write_text(json.dumps({"profiles": {"main": profile}}))
            for size in (SHORT, LONG):
                _store_chat(server.home, workspace, provider, size)
            executable = Path(sys.executable).with_name("thermos")
            server.configure(machine={"thermos.sidecarPath": str(executable)})
            with sync_playwright() as playwright:
                expect.set_options(timeout=60_000)
                window = Window(launch_browser(playwright).new_page())
                window.page.goto(f"{server.url()}?folder={workspace}")
                window.open_panel()
                window.wait_until_started()
                _measure(window, provider)
        finally:
            server.close()
