"""What is timed. Each scenario checks its results, since a failure would look quick."""

import shutil
import time
from collections.abc import Callable

from benchmarks.scale import features, fixtures, varied
from benchmarks.scale.lab import Lab, require
from thermos.simulator import Call, Reply


def _refresh(lab: Lab, task: str) -> None:
    for method in ("append", "rebuild"):
        (lab.workspace / "AGENTS.md").write_text(f"A rule to {method}.")
        with lab.timing(f"Refresh by {method}"):
            state = lab.call("refreshPrompt", taskId=task, method=method)
        require(state["freshness"]["status"] == "fresh", "a fresh prompt")


def long_task(lab: Lab, entries: int) -> None:
    task = fixtures.long_task(lab, entries)
    lab.launch()
    with lab.timing("Resume and show"):
        lab.call("openTask", taskId=task)
        lab.call("getChat", taskId=task)
    with lab.timing("A turn of one step"):
        lab.turn(task, Call("run_command", {"command": "echo ran"}))
    lab.expect(task, "ran")
    with lab.timing("The model searches its history"):
        lab.turn(task, Call("search_history", {"query": "value_69"}))
    lab.expect(task, "value_69")
    message = lab.last_message(task)
    with lab.timing("Rewind the chat"):
        lab.call("rewind", taskId=task, itemId=message, chat=True, files=False)
    _refresh(lab, task)
    with lab.timing("Report"):
        require(len(lab.call("getReport", taskId=task)["rows"]) > entries / 4, "every request")
    with lab.timing("Export"):
        require(len(str(lab.call("exportTask", taskId=task))) > entries, "the whole chat")
    lab.call("closeTask", taskId=task)
    lab.command("thermos report TASK", "report", task)
    lab.command("thermos run --task", "run", "--task", task, "Go on.")


def many_tasks(lab: Lab, count: int) -> None:
    fixtures.many_tasks(lab, count)
    lab.launch()
    with lab.timing("List"):
        require(lab.call("listTasks")["hasMore"], "a full page")
    with lab.timing("List a workspace that has none"):
        require(not lab.call("listTasks", workspaces=[lab.home.as_uri()])["tasks"], "no task")
    with lab.timing("Search, with no match"):
        require(not lab.call("listTasks", query="absent")["tasks"], "no match")
    lab.call("configure", user={"limits.dailyUsd": 1_000_000}, workspace={})
    task = lab.start()
    lab.turn(task)
    with lab.timing("A later turn under a daily limit"):
        lab.turn(task, Call("run_command", {"command": "echo ran"}))
    lab.command("thermos tasks", "tasks")
    lab.command("thermos tasks WORD, with no match", "tasks", "absent")
    require(lab.command("thermos report", "report").count("\n") >= count, "a row for each task")


def many_files(lab: Lab, count: int) -> None:
    fixtures.many_files(lab.workspace, count)
    lab.launch()
    uri, last = lab.workspace.as_uri(), count - 1
    with lab.timing("Open a task"):
        task = lab.start()
    with lab.timing("Complete @, until all are known"):
        while f"file_{last}.py" not in str(lab.call("complete", workspace=uri, word=f"@_{last}.")):
            time.sleep(0.2)
    with lab.timing("Complete @, a later keystroke"):
        require(lab.call("complete", workspace=uri, word="@mod7fil3")["completions"], "some")
    with lab.timing("First edit and checkpoint"):
        lab.turn(task, Call("write_file", {"path": "one.py", "content": "1"}))
    with lab.timing("A later edit and checkpoint"):
        lab.turn(task, Call("write_file", {"path": "two.py", "content": "2"}))
    message = lab.last_message(task)
    with lab.timing("Rewind the files"):
        lab.call("rewind", taskId=task, itemId=message, chat=True, files=True)
    require(not (lab.workspace / "two.py").exists(), "the edit to be undone")
    search = Call("search", {"pattern": rf"item_{last}\b"})
    with lab.timing(f"Search, {'with' if shutil.which('rg') else 'without'} ripgrep"):
        lab.turn(task, search)
    lab.expect(task, f"file_{last}.py")
    with lab.timing("List files by a glob"):
        lab.turn(task, Call("list_files", {"glob": f"**/file_{last}.py"}))
    lab.expect(task, f"file_{last}.py")
    lab.stall(task, Call("write_file", {"path": "three.py", "content": "3"}))
    with lab.timing("Stop a turn that has edited"):
        lab.call("cancel", taskId=task)
    lab.run("a search", search, f"file_{last}.py")
    lab.run("an edit", Call("write_file", {"path": "four.py", "content": "4"}), "four.py")


def _inputs(lab: Lab, call: Call, result: str) -> None:
    uri = lab.workspace.as_uri()
    lab.launch()
    with lab.timing("Open a task"):
        task = lab.start()
    with lab.timing("Open a second"):
        lab.start()
    with lab.timing("A turn that uses one"):
        lab.turn(task, call)
    lab.expect(task, result)
    with lab.timing("List the inputs"):
        require(lab.call("listInputs", workspace=uri, taskId=task)["inputs"], "the inputs")
    with lab.timing("Complete /"):
        require(lab.call("complete", workspace=uri, word="/")["completions"], "/init at least")
    _refresh(lab, task)
    lab.run("using one", call, result)
    lab.command("thermos doctor", "doctor")


def many_skills(lab: Lab, count: int) -> None:
    fixtures.many_skills(lab.workspace, count)
    _inputs(lab, Call("load", {"name": f"skill-{count - 1}"}), "value_69")


def many_tools(lab: Lab, count: int) -> None:
    fixtures.many_tools(lab.home, count)
    _inputs(lab, Call("use_tool", {"tool": "mcp__many__tool_9", "arguments": {}}), "tool_9 ran")


def others_inputs(lab: Lab, count: int) -> None:
    varied.other_agents_inputs(lab.workspace, count)
    _inputs(lab, Call("load", {"name": "input-0"}), "job 0")


def many_streams(lab: Lab, count: int) -> None:
    lab.launch()
    with lab.timing("Open them"):
        tasks = [lab.start() for _ in range(count)]

    def send(repeats: int) -> list[int]:
        lab.provider.script(*[Reply("A word or two. " * repeats, chunk_delay=0.01)] * count)
        return [lab.sidecar.begin("thermos/send", {"taskId": t, "text": "Talk."}) for t in tasks]

    def finish(turns: list[int]) -> None:
        require(all(lab.sidecar.result(turn)["status"] == "idle" for turn in turns), "no failure")

    with lab.timing("All send at the same instant"):
        finish(send(1))
    earlier, turns = len(lab.provider.exchanges), send(1_000)
    while sum(each.accepted for each in lab.provider.exchanges[earlier:]) < count:
        time.sleep(0.01)
    with lab.timing("All stream a reply and end"):
        finish(turns)


SCENARIOS: dict[str, Callable[[Lab, int], None]] = {
    "entries": long_task,
    "tasks": many_tasks,
    "files": many_files,
    "skills": many_skills,
    "tools": many_tools,
    "streams": many_streams,
    "others": others_inputs,
    "repository": features.repository,
    "edits": features.many_edits,
    "rules": features.many_rules,
    "hooks": features.many_hooks,
    "results": features.many_results,
    "logs": features.many_logs,
    "models": features.many_models,
}
