"""Opens a short and a long chat, and streams a reply into the long one."""

from itertools import product

from attrs import evolve
from playwright.sync_api import expect

from benchmarks.panel.editor import Editor
from benchmarks.panel.stopwatch import Shown
from benchmarks.scale.lab import Lab
from thermos.simulator import Reply
from thermos.store.entries import Rebased, TurnEnded, new_id
from thermos.store.tasks import TaskFolder
from thermos.store.transcript import Transcript

SHORT, LONG = 50, 5_000
_ROUNDS = 5
_TURNS_PER_COMPACTION = 200
MILESTONES = {
    "The chat's last item is on screen": [Shown(".item-turn")],
    "The task takes a message": [Shown(".item-turn"), Shown(".meters")],
}
STREAMING = "A reply streams into the long chat"
IDLE = Shown("[aria-label=Stop]", times=0)
_ANSWER = """The **total** is computed in `cart.py`, which:

- sums the prices, in whole cents
- takes off the discount, and rounds down

```python
def total(prices, discount=0):
    return sum(prices) * (100 - discount) // 100
```

"""
_LAST_WORDS = "That was the last part."
LONG_REPLY = Reply(_ANSWER * 60 + _LAST_WORDS, chunk_delay=0.1)
_WATCH = """() => {
    const seen = (window.seen = { deltas: 0, characters: 0, pages: 0 });
    addEventListener("message", ({ data }) => {
        if (data.event === "chatChanged") seen.deltas++;
        if (data.result?.items) seen.pages++;
        seen.characters += JSON.stringify(data).length;
    });
}"""


def _store_chat(lab: Lab, messages: int) -> None:
    """Plays one real turn and repeats its entries, with a compaction now and then."""
    task = lab.start()
    lab.provider.script(Reply(_ANSWER))
    lab.call("send", taskId=task, text="How is the total computed?")
    lab.call("renameTask", taskId=task, title=f"{messages} messages")
    lab.call("closeTask", taskId=task)
    transcript = Transcript(TaskFolder(lab.home, task).transcript)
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


def play(editor: Editor) -> str:
    """Says what the panel was sent during the stream."""
    editor.lab.launch()
    for size in (SHORT, LONG):
        _store_chat(editor.lab, size)
    editor.open()
    # The two alternate, so that each opening is of a closed task.
    for _, (milestone, until), size in product(range(_ROUNDS), MILESTONES.items(), (SHORT, LONG)):
        editor.tab("History").click()
        expect(editor.find(".task")).to_have_count(2)
        task = editor.find(".task button", f"{size} messages")
        editor.stopwatch.time(f"{milestone}, {size}", task.click, *until)

    editor.lab.provider.script(LONG_REPLY)
    body = editor.find("body")
    body.evaluate(_WATCH)
    editor.time_send(STREAMING, "Say it at length.", Shown(".markdown > p", _LAST_WORDS), IDLE)
    seen = body.evaluate("() => seen")
    return (
        f"Its {len(LONG_REPLY.text):,} characters took {seen['deltas']} deltas and {seen['pages']} "
        f"pages of chat (target: 0), {seen['characters']:,} characters of messages in all."
    )
