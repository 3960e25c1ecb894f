"""Scenarios for checkpoints, rules, hooks, clearing, logs and models, on varied inputs."""

import json

from benchmarks.scale import fixtures, varied
from benchmarks.scale.lab import Lab, require
from thermos.simulator import Call

_ECHO = Call("run_command", {"command": "echo ran"})
_SNAPSHOTS = "workspaces/*/checkpoints/git/refs/snapshots/*"


def _write(path: str) -> Call:
    return Call("write_file", {"path": path, "content": path})


def _rewind(lab: Lab, task: str, files: int) -> None:
    message = lab.last_message(task)
    with lab.timing("Preview the rewind"):
        preview = lab.call("previewRewind", taskId=task, itemId=message)
    require(len(preview["files"]) == files, f"{files} files in the preview")
    with lab.timing("Rewind"):
        lab.call("rewind", taskId=task, itemId=message, chat=True, files=True)


def _delete(lab: Lab, task: str) -> None:
    """Another task keeps a snapshot, so that pruning must tell them apart."""
    lab.turn(lab.start(), _write("kept.txt"))
    before = len([*lab.home.glob(_SNAPSHOTS)])
    with lab.timing("Delete the task and its snapshots"):
        lab.call("deleteTask", taskId=task)
    require(0 < len([*lab.home.glob(_SNAPSHOTS)]) < before, "some snapshots to go")


def _sandbox(lab: Lab, task: str) -> None:
    if lab.call("checkSandbox")["works"]:
        lab.call("setApprovals", taskId=task, approvals="sandboxed")
        for what in ("First sandboxed command", "A later sandboxed command"):
            with lab.timing(what):
                lab.turn(task, _ECHO)
            lab.expect(task, "ran")


def repository(lab: Lab, count: int) -> None:
    varied.source_tree(lab.workspace, count)
    fixtures.commit_all(lab.workspace)
    lab.launch()
    task = lab.start()
    with lab.timing("First edit and checkpoint"):
        lab.turn(task, _write("one.py"))
    with lab.timing("A later edit and checkpoint"):
        lab.turn(task, _write("two.py"))
    removed = sum(path.is_file() for path in (lab.workspace / "part_0").rglob("*"))
    with lab.timing("A command that removes 5% of them"):
        lab.turn(task, Call("run_command", {"command": "rm -r part_0"}))
    _rewind(lab, task, removed)
    require((lab.workspace / "part_0").is_dir(), "the files to be back")
    _sandbox(lab, task)
    _delete(lab, task)


def many_edits(lab: Lab, count: int) -> None:
    varied.source_tree(lab.workspace, 1_000)
    lab.launch()
    task = lab.start()
    with lab.timing("A turn that makes them"):
        lab.turn(task, *(_write(f"made/{number}.py") for number in range(count)))
    _rewind(lab, task, count)
    require(not (lab.workspace / "made").exists(), "the edits to be undone")
    _delete(lab, task)


def many_rules(lab: Lab, count: int) -> None:
    varied.source_tree(lab.workspace, 5_000)
    for name in ("open", "private_0"):
        (lab.workspace / name).mkdir()
        (lab.workspace / name / "found.txt").write_text("a_rare_word")
    (lab.home / "settings.json").write_text(json.dumps({"permissions": varied.rules(count)}))
    lab.launch()
    uri = lab.workspace.as_uri()
    with lab.timing("Open a task"):
        task = lab.start()
    with lab.timing("A command"):
        lab.turn(task, Call("run_command", {"command": "cat open/found.txt | head -n 1"}))
    lab.expect(task, "a_rare_word")
    finding = {
        "Search 5,000 files": Call("search", {"pattern": "a_rare_word"}),
        "A search that matches in most": Call("search", {"pattern": "self|a_rare_word"}),
        "List them by a glob": Call("list_files", {"glob": "**/found.txt"}),
    }
    for what, call in finding.items():
        with lab.timing(what):
            lab.turn(task, call)
        require("private_0/" not in lab.expect(task, "/"), "the denied file to be left out")
    with lab.timing("Complete @"):
        require(lab.call("complete", workspace=uri, word="@ope")["completions"], "a folder")
    with lab.timing("List the permissions"):
        listed = lab.call("listPermissions", workspace=uri)["permissions"]
    require(len(listed) >= count, "every rule")
    _sandbox(lab, task)


def many_hooks(lab: Lab, count: int) -> None:
    log = lab.home / "hooks.log"
    hooks = [{"type": "command", "command": f"echo {n} >> '{log}'"} for n in range(count)]
    events = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
    settings = {"hooks": {event: [{"hooks": hooks}] for event in events}}
    (lab.home / "settings.json").write_text(json.dumps(settings))
    lab.launch()
    task = lab.start()
    for what, call in (("A turn with a command", _ECHO), ("A turn with an edit", _write("a.py"))):
        with lab.timing(what):
            log.write_text("")
            lab.turn(task, call)
        require(len(log.read_text().split()) >= count * len(events), "every hook to run")


def many_results(lab: Lab, count: int) -> None:
    """Clearing is held back until they are all there."""
    dice, held = varied.dice(), {"compaction.clearResults": False}
    always = {"compaction.summariseEarly": False, "compaction.budgetTokens": 800_000}
    for number in range(count):
        (lab.workspace / f"{number}.py").write_text(varied.code(dice, dice.randint(1_000, 5_000)))
    lab.launch()
    lab.call("configure", user=always | held | {"limits.turnUsd": 0}, workspace={})
    task = lab.start()
    lab.turn(task, *(Call("read_file", {"path": f"{number}.py"}) for number in range(count)))
    with lab.timing("A turn that keeps them"):
        lab.turn(task, _ECHO)
    lab.call("configure", user=always, workspace={})
    with lab.timing("A turn that clears them"):
        lab.turn(task, _ECHO)
    require("were cleared" in str(lab.call("getReport", taskId=task)), "a clearing")
    with lab.timing("Undo the clearing"):
        lab.call("undoCompaction", taskId=task)


def many_logs(lab: Lab, count: int) -> None:
    requests = varied.claude_logs(folder := lab.home / "logs", count)
    lab.launch()
    with lab.timing("Compare"):
        require(lab.call("compare", folder=str(folder))["requests"] == requests, "every request")
    lab.command("thermos compare", "compare", str(folder))


def many_models(lab: Lab, count: int) -> None:
    lab.provider.listed = models = varied.models(count)
    lab.launch()
    task = lab.start()
    with lab.timing("Fetch the list"):
        require(len(lab.call("listModels")["models"]) >= count, "every model")
    with lab.timing("Search it"):
        require(lab.call("listModels", query=models[-1].name)["models"], "a match")
    with lab.timing("Choose one"):
        lab.call("setModel", taskId=task, model=models[-1].name)
