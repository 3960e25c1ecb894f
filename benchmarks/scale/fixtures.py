"""Large homes and workspaces. Stored tasks are copies of ones that the sidecar really played."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.scale.lab import Lab
from thermos.simulator import Call, Reply

_STEPS_PER_TURN = 8
_TURNS_PER_COMPACTION = 9
_WEEK_SECONDS = 7 * 24 * 3600
_ID = re.compile(r'(?<=")[0-9a-f]{12}(?=")')
_SOURCE = "".join(f'    value_{n} = compute("item {n}", limit={n * 7})\n' for n in range(70))


def _play(lab: Lab, task: str, turns: int) -> None:
    (lab.workspace / "source.py").write_text(_SOURCE)
    for _ in range(turns):
        calls = [Call("run_command", {"command": "cat source.py"})] * _STEPS_PER_TURN
        lab.turn(task, *calls, text="Explain how the values are computed.")


def _renamed(line: str, copy: int) -> str:
    return _ID.sub(lambda match: f"{copy:04x}{match[0]}", line)


def long_task(lab: Lab, entries: int) -> str:
    """Repeats the stretch from one compaction to the next."""
    lab.launch()
    task = lab.start()
    folder = lab.home / "tasks" / task
    transcript, ledger = folder / "transcript.jsonl", folder / "ledger.jsonl"
    _play(lab, task, 3)
    start = len(transcript.read_text().splitlines())
    lab.provider.script(Reply("The values come from compute. " * 50))
    lab.call("compact", taskId=task)
    _play(lab, task, _TURNS_PER_COMPACTION)
    lab.call("closeTask", taskId=task)
    lines, bookings = transcript.read_text().splitlines(), ledger.read_text().splitlines()[1:]
    stretch, last = lines[start:], json.loads(lines[-1])["id"]
    with transcript.open("a") as log, ledger.open("a") as book:
        for copy in range(round((entries - len(lines)) / len(stretch))):
            for line in stretch:
                entry = json.loads(_renamed(line, copy)) | {"parent": last}
                last = entry["id"]
                print(json.dumps(entry, separators=(",", ":")), file=log)
            for line in bookings[-2 * _TURNS_PER_COMPACTION * (_STEPS_PER_TURN + 1) :]:
                print(_renamed(line, copy), file=book)
    return task


def many_tasks(lab: Lab, count: int) -> None:
    """Of one turn each, which is the median. Their files are hard links, to spare the disk."""
    lab.launch()
    task = lab.start()
    _play(lab, task, 1)
    lab.call("closeTask", taskId=task)
    original = lab.home / "tasks" / task
    for file in original.glob("*.json*"):
        os.utime(file, (time.time() - _WEEK_SECONDS,) * 2)
    for number in range(count - 1):
        copy = original.with_name(f"20260101-{number:08x}")
        copy.mkdir()
        for file in original.glob("*.json*"):
            os.link(file, copy / file.name)


def many_files(root: Path, count: int) -> None:
    for number in range(count):
        folder = root / f"package_{number // 5_000}" / f"module_{number // 50}"
        if number % 50 == 0:
            folder.mkdir(parents=True)
        (folder / f"file_{number}.py").write_text(f"def item_{number}():\n{_SOURCE[:400]}\n")


def commit_all(root: Path) -> None:
    """Makes it a repository whose objects are packed, as they are after a clone."""
    git = ["git", "-C", str(root), "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
    git += ["-c", "gc.auto=0", "-c", "commit.gpgSign=false"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    others = subprocess.check_output([*git, "ls-files", "-z", "--others", "--exclude-standard"])
    # `git add` would take a minute to write a file for each object.
    blobs = ((root / name).read_bytes() for name in os.fsdecode(others).split("\0")[:-1])
    stream = b"".join(b"blob\ndata %d\n%b\n" % (len(data), data) for data in blobs)
    subprocess.run([*git, "fast-import", "--quiet"], input=stream, check=True)
    subprocess.run([*git, "update-index", "--add", "-z", "--stdin"], input=others, check=True)
    subprocess.run([*git, "commit", "--quiet", "--no-verify", "--message=Begin"], check=True)


def many_skills(root: Path, count: int) -> None:
    for number in range(count):
        folder = root / ".agents" / "skills" / f"skill-{number}"
        folder.mkdir(parents=True)
        fields = f"name: skill-{number}\ndescription: {f'Use it for job {number}. ' * 8}"
        (folder / "SKILL.md").write_text(f"---\n{fields}\n---\n{_SOURCE}")


def many_tools(home: Path, count: int) -> None:
    script = Path(__file__).with_name("mcp_server.py")
    server = {"command": sys.executable, "args": [str(script), str(count)]}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"many": server}}))
