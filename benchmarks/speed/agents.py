"""Thermos and pi behind one interface, each with its own simulator."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks import pi
from benchmarks.process import BenchmarkError, JsonProcess
from benchmarks.sidecar import Sidecar, environment_for, write_profile
from benchmarks.speed.provider import API, MODEL, TimedProvider, write_workspace


class Agent:
    child: JsonProcess

    def __init__(self, root: Path) -> None:
        root.mkdir()
        self.home, self.workspace = root / "home", write_workspace(root / "workspace")
        self.provider = TimedProvider()
        self.url = self.provider.base_url(API)

    def launch(self) -> None:
        """Returns once the process answers."""
        raise NotImplementedError

    def open_task(self) -> None:
        """Returns once a message can be sent."""

    def turn(self, text: str) -> None:
        raise NotImplementedError

    def command_line(self) -> tuple[list[str], dict[str, str]]:
        """Runs one turn when a message is added."""
        raise NotImplementedError

    def run_once(self, text: str, piped_from: str | None = None) -> None:
        command, environment = self.command_line()
        if piped_from:
            command = ["sh", "-c", f'({piped_from}) | "$@"', "sh", *command]
        done = subprocess.run(
            [*command, text],
            env=environment,
            cwd=self.workspace,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode or b"Done." not in done.stdout:
            raise BenchmarkError(f"{command[0]} failed: {done.stderr.decode()}")


class ThermosAgent(Agent):
    child: Sidecar

    def __init__(self, root: Path, approvals: str = "auto") -> None:
        super().__init__(root)
        self._approvals = approvals
        write_profile(self.home, API, MODEL, self.url)
        # Otherwise Thermos would shrink the conversation, and time its steps on less than pi.
        settings = {"compaction.clearResults": False, "compaction.summariseEarly": False}
        (self.home / "settings.json").write_text(json.dumps(settings))

    def launch(self) -> None:
        self.child = Sidecar(self.home)

    def open_task(self) -> None:
        uri = self.workspace.as_uri()
        state = self.child.call("startTask", workspace=uri, approvals=self._approvals)
        self._task = state["taskId"]

    def turn(self, text: str) -> None:
        if error := self.child.call("send", taskId=self._task, text=text).get("error"):
            raise BenchmarkError(error)

    def command_line(self) -> tuple[list[str], dict[str, str]]:
        return [sys.executable, "-m", "thermos", "run", "--yes"], environment_for(self.home)


class PiAgent(Agent):
    child: pi.Pi

    def launch(self) -> None:
        self.child = pi.Pi(self.home, self.workspace, MODEL, self.url)
        self.child.command("get_state")

    def turn(self, text: str) -> None:
        self.child.command("prompt", message=text)
        self.child.event("agent_settled")

    def command_line(self) -> tuple[list[str], dict[str, str]]:
        command, environment = pi.prepare(self.home, MODEL, self.url)
        return [*command, "--print"], environment
