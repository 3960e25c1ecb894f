"""A step that writes: Thermos with checkpoints and the sandbox, beside Claude Code with neither."""

import itertools
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.bill import claude_player
from benchmarks.process import BenchmarkError
from benchmarks.scale.fixtures import commit_all, many_files
from benchmarks.sidecar import Sidecar, write_profile
from benchmarks.speed.provider import API, MODEL, TimedProvider
from benchmarks.usage import machine
from thermos.simulator import Call, Prompt, Reply

ROUNDS, STEPS = 3, 10
SIZES = ((1, 0), (500, 5_000), (5_000, 5_000))
"""The files of the project, and those in its ignored node_modules."""
_NOTES = "notes.txt"


class _Writer(TimedProvider):
    """Each step counts up the number in one file."""

    def __init__(self, workspace: Path) -> None:
        super().__init__()
        self.notes, self.number, self.kind = workspace / _NOTES, 0, ""

    def _respond(self, prompt: Prompt) -> Reply:
        if self.number and self.notes.read_text() != f"{self.number}\n":
            raise BenchmarkError(f"The step wrote nothing: {prompt.last_tool_results}")
        if not self.kind or len(self.arrivals) > STEPS:
            return Reply(text="Done.")
        old, new, path = f"{self.number}\n", f"{self.number + 1}\n", str(self.notes)
        self.number += 1
        if self.kind == "Command":
            command = {"command": f"echo {self.number} > {_NOTES}"}
            calls = Call("run_command", command), Call("Bash", command)
        elif self.number == 1:  # Both agents edit only a file that they have seen.
            calls = (
                Call("write_file", {"path": path, "content": new}),
                Call("Write", {"file_path": path, "content": new}),
            )
        else:
            calls = (
                Call("edit_file", {"path": path, "old_text": old, "new_text": new}),
                Call("Edit", {"file_path": path, "old_string": old, "new_string": new}),
            )
        return Reply(text="Writing.", calls=[calls["Bash" in prompt.tool_names]])

    def greet(self, turn: Callable[[], object]) -> None:
        """Claude Code's first request tries a feature that the simulator refuses."""
        turn()
        self.exchanges.clear()

    def time(self, kind: str, turn: Callable[[], object]) -> list[float]:
        self.kind = kind
        self.plan(may_write=True)
        turn()
        self.check()
        if len(gaps := self.gaps()) != STEPS:
            raise BenchmarkError(f"Expected {STEPS} steps, but there were {len(gaps)}.")
        return gaps


def _project(path: Path, files: int, ignored: int) -> Path:
    many_files(path, files)
    (path / ".gitignore").write_text("node_modules/\n")
    commit_all(path)
    many_files(path / "node_modules", ignored)
    return path


def _race(root: Path, files: int, ignored: int) -> None:
    ours, theirs = (_project(root / name, files, ignored) for name in ("ours", "theirs"))
    with _Writer(ours) as one, _Writer(theirs) as other:
        write_profile(root / "home", API, MODEL, one.base_url(API))
        (root / "user").mkdir()
        claude = claude_player.ClaudePlayer()
        claude.launch(root / "user", theirs, other)
        with Sidecar(root / "home") as thermos, closing(claude):
            if not (status := thermos.call("checkSandbox"))["works"]:
                raise BenchmarkError(status["reason"])
            task = thermos.call("startTask", workspace=ours.as_uri(), approvals="sandboxed")

            def claude_turn() -> None:
                claude.begin_turn("Go on.")
                claude.end_turn()

            turns = {
                one: lambda: thermos.call("send", taskId=task["taskId"], text="Go on."),
                other: claude_turn,
            }
            for provider, turn in turns.items():
                provider.greet(turn)
            for kind in ("Edit", "Command"):
                gaps = {provider: list[float]() for provider in turns}
                for _, (provider, turn) in itertools.product(range(ROUNDS), turns.items()):
                    gaps[provider] += provider.time(kind, turn)
                mine, peer = (1000 * median(each) for each in gaps.values())
                what = f"{kind} among {files:,} files and {ignored:,} ignored, ms"
                verdict = f"1{'  MISSED' if mine > peer else ''}"
                print(f"{what:<50}{mine:>9.1f}{peer:>13.1f}{mine / peer:>7.2f}  {verdict}")


def report(root: Path) -> None:
    print(f"{'Writing (' + machine() + ')':<50}{'Thermos':>9}{'Claude Code':>13}  Ratio  Goal")
    for files, ignored in SIZES:
        _race(root / f"writes-{files}", files, ignored)
