"""What is timed. Each scenario checks its results, since a failure would look quick."""

from collections.abc import Callable

from playwright.sync_api import expect

from benchmarks.panel.chat import IDLE, LONG_REPLY
from benchmarks.panel.editor import Editor
from benchmarks.panel.stopwatch import Shown
from benchmarks.process import BenchmarkError
from benchmarks.scale import fixtures, varied
from benchmarks.scale.lab import Lab
from thermos.simulator import Call, Fault, Reply

_PAGE = 50
_REPEATS = 3
_MOST_TRIES = 60
_OPTION = ".completions [role=option]"


def _store_task(lab: Lab) -> None:
    """One that asks for no approval, which the panel cannot start."""
    lab.launch()
    task = lab.start()
    lab.turn(task, text="Begin.")
    lab.call("closeTask", taskId=task)


def _resume_task(editor: Editor) -> None:
    editor.open()
    editor.tab("History").click()
    editor.find(".task button", "Begin.").click()
    expect(editor.find(".meters")).to_be_visible()


def _turn(editor: Editor, what: str, call: Call, result: str) -> None:
    editor.lab.provider.script(Reply(calls=[call]), Reply(f"{what} is done."))
    editor.time_send(what, f"{what}, please.", Shown(".markdown", what), IDLE)
    tool = editor.find(".tool").last
    expect(tool).to_have_class("tool done")
    fold = tool.locator(".fold-summary")
    fold.click()
    expect(tool.locator(".fold-body")).to_contain_text(result)
    fold.click()


def _rewind(editor: Editor, turn: str, what: str, outcome: str) -> None:
    message = editor.find(".user", turn)
    message.hover()
    button = message.locator("[aria-label='Rewind to here']")
    listed = Shown("dialog[open]", outcome)
    editor.stopwatch.time(f"The rewind dialog, {what}", button.click, listed)
    gone = Shown("dialog", times=0), Shown(".user", turn, times=0), Shown(".item-turn")
    editor.stopwatch.time(f"Rewind {what}", editor.find("dialog .primary").click, *gone)


def _mention(editor: Editor, last: int) -> None:
    message, word, option = editor.window.message, f"_{last}.", f"file_{last}.py"
    message.focus()
    editor.time_typing("Complete @, the first time", "@", Shown(_OPTION, "package_0/"))
    # Until its walk ends, the sidecar answers from the files that it has found so far.
    for _ in range(_MOST_TRIES):
        message.fill("")
        message.fill(f"@{word}")
        editor.window.page.wait_for_timeout(500)
        if editor.find(_OPTION, option).count():
            break
    message.fill("@")
    expect(editor.find(_OPTION, option)).to_have_count(0)
    editor.time_typing("Complete @, a later keystroke", word, Shown(_OPTION, option))


def long_task(editor: Editor, entries: int) -> None:
    fixtures.long_task(editor.lab, entries)
    editor.open()
    editor.tab("History").click()
    time, task = editor.stopwatch.time, editor.find(".task .one-line")
    time("Resume it", task.click, Shown(".item-turn"), Shown(".meters"))
    for _ in range(_REPEATS):
        time("Open the Cache view", editor.tab("Cache").click, Shown(".chart g"))
        if int(editor.find(".table dd").first.inner_text()) < entries / 4:
            raise BenchmarkError("The Cache view left out requests.")
        editor.tab("Chat").click()


def many_tasks(editor: Editor, count: int) -> None:
    fixtures.many_tasks(editor.lab, count)
    oldest = min(folder.name for folder in (editor.lab.home / "tasks").iterdir())
    editor.lab.call("renameTask", taskId=oldest, title="The needle")
    editor.open()
    time, search = editor.stopwatch.time, editor.find("input[type=search]")
    for _ in range(_REPEATS):
        editor.tab("Chat").click()
        time("Open History", editor.tab("History").click, Shown(".task", times=_PAGE))
        search.focus()
        found = Shown(".task", times=1), Shown(".task", "The needle")
        editor.time_typing("Search for the oldest", "needle", *found)
    search.clear()
    more, fifth = editor.find(".history > button"), count // 5
    for rows in range(_PAGE, fifth, _PAGE):
        expect(editor.find(".task")).to_have_count(rows)
        if rows + _PAGE < fifth:
            more.click()
    time("Show more, up to a fifth of them", more.click, Shown(".task", times=fifth))
    search.focus()
    editor.time_typing("Search with those listed", "absent", Shown(".muted", "No task matches"))


def many_files(editor: Editor, count: int) -> None:
    workspace, last, changed = editor.lab.workspace, count - 1, count // 20
    # Before the files, so that the first checkpoint of them is left to the panel's turn.
    _store_task(editor.lab)
    fixtures.many_files(workspace, count)
    _resume_task(editor)
    _mention(editor, last)
    for what, path in (("The first edit", "one.py"), ("A later edit", "two.py")):
        _turn(editor, what, Call("write_file", {"path": path, "content": "1"}), path)
    _rewind(editor, "A later edit", "one file", "Deletes 1 file")
    _turn(editor, "A search", Call("search", {"pattern": rf"item_{last}\b"}), f"file_{last}.py")

    what = "A command that removes 5% of them"
    folders = " ".join(f"package_0/module_{number}" for number in range(changed // 50))
    _turn(editor, what, Call("run_command", {"command": f"rm -r {folders}; echo gone"}), "gone")
    more = editor.find(".changed-files").last.locator(".link")
    editor.stopwatch.time(
        "List more of its files", more.click, Shown(".changed-files li:nth-child(50)")
    )
    # Coming back to the chat folds that list, which has pushed the message out of view.
    editor.tab("Cache").click()
    editor.tab("Chat").click()
    _rewind(editor, what, "those files", f"Restores {changed} files")
    if (workspace / "two.py").exists() or len([*workspace.glob("*/*/*.py")]) != count:
        raise BenchmarkError("The rewinds did not restore the files.")


def _inputs(editor: Editor, call: Call, result: str, listed: Shown, command: str) -> None:
    _store_task(editor.lab)
    _resume_task(editor)
    _turn(editor, "A turn that uses one", call, result)
    for _ in range(_REPEATS):
        editor.window.message.fill("")
        editor.time_typing("Complete /", "/", Shown(_OPTION, command))
        editor.stopwatch.time("Open Inputs", editor.tab("Inputs").click, listed)
        editor.tab("Chat").click()
    editor.tab("Inputs").click()
    toggle = editor.find(".input input").first
    editor.stopwatch.time("Switch one off", toggle.click, Shown(".input input:not(:checked)"))


def many_skills(editor: Editor, count: int) -> None:
    fixtures.many_skills(editor.lab.workspace, count)
    load = Call("load", {"name": f"skill-{count - 1}"})
    _inputs(editor, load, "value_69", Shown(".input", "skill-", times=count), "/skill-0")


def many_tools(editor: Editor, count: int) -> None:
    fixtures.many_tools(editor.lab.home, count)
    use = Call("use_tool", {"tool": "mcp__many__tool_9", "arguments": {}})
    _inputs(editor, use, "tool_9 ran", Shown(".input", f"{count} tools"), "/init")


def others_inputs(editor: Editor, count: int) -> None:
    varied.other_agents_inputs(editor.lab.workspace, count)
    load = Call("load", {"name": "input-0"})
    _inputs(editor, load, "job 0", Shown(".input", "input-", times=count), "/input-0")


def many_models(editor: Editor, count: int) -> None:
    editor.lab.provider.listed = models = varied.models(count)
    button = editor.open().panel.get_by_role("button", name="Model:")
    option = ".model-picker [role=option]"
    editor.stopwatch.time("Open the picker", button.click, Shown(".model-picker", models[0].name))
    found = Shown(option, models[-1].name, times=1), Shown(option, models[0].name, times=0)
    editor.time_typing("Search it", models[-1].name, *found)


def many_logs(editor: Editor, count: int) -> None:
    varied.claude_logs(editor.lab.home.with_name("claude") / "projects", count)
    (editor.lab.home / "profiles.json").unlink()  # Only the first screen offers it.
    button = editor.open().button("Compare with my Claude Code logs")
    editor.stopwatch.time("Compare", button.click, Shown("dd", "$", times=3))


def many_streams(editor: Editor, count: int) -> None:
    """Each reply is held after its first words, until all have begun."""
    window, provider = editor.open(), editor.lab.provider
    provider.script(*[LONG_REPLY] * count)
    provider.fail(*[Fault.stall(after_events=4)] * count)
    for number in range(count):
        if number:
            window.new_task()
        editor.time_send("Start one, until its first words", f"Talk {number}.", Shown(".markdown"))
    provider.release()
    expect(editor.find(".code-block").nth(5)).to_be_attached()
    editor.stopwatch.time("Stop the one shown", editor.find(IDLE.selector).click, IDLE)
    others = Shown(".status.running", times=count - 1)
    editor.stopwatch.time("Open History while the rest run", editor.tab("History").click, others)


SCENARIOS: dict[str, Callable[[Editor, int], None]] = {
    "entries": long_task,
    "tasks": many_tasks,
    "files": many_files,
    "skills": many_skills,
    "tools": many_tools,
    "streams": many_streams,
    "others": others_inputs,
    "models": many_models,
    "logs": many_logs,
}
