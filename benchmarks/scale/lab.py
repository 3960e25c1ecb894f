"""A sidecar with tasks on the side, which show whether an operation holds up anything else."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchmarks.process import PATIENCE_SECONDS, BenchmarkError, Json
from benchmarks.sidecar import Sidecar, environment_for, write_profile
from benchmarks.usage import cpu_seconds, ended_children_seconds, peak_megabytes, reset_peak
from thermos.simulator import Call, Reply, Simulator

API = "anthropic-messages"
MODEL = "claude-sonnet-5-5"
_PROBE_SECONDS = 0.02
_STOPS_AT_SECONDS = (0.005, 0.1, 0.5)


def require(holds: object, what: str) -> None:
    if not holds:
        raise BenchmarkError(f"Expected {what}.")


class Figures(NamedTuple):
    wall_ms: float
    cpu_ms: float
    megabytes: float
    """How far the sidecar's peak rose, or a command's whole peak."""
    get_task_ms: float | None = None
    stop_ms: float | None = None


class SharedSidecar(Sidecar):
    """Several threads may call it at once."""

    def __init__(self, home: Path) -> None:
        self._changed = threading.Condition()
        self._reading = threading.Thread(target=self._read, daemon=True)
        super().__init__(home)

    def begin(self, method: str, params: Json) -> int:
        with self._changed:
            if self._reading.ident is None:
                self._reading.start()
            return super().begin(method, params)

    def result(self, request_id: int) -> Any:
        with self._changed:
            if not self._changed.wait_for(lambda: request_id in self._answers, PATIENCE_SECONDS):
                raise BenchmarkError("The sidecar stopped answering.")
        return super().result(request_id)

    def _read(self) -> None:
        with suppress(BenchmarkError):
            while True:
                self._take()
                with self._changed:
                    self._changed.notify_all()


class Lab(ExitStack):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.home, self.workspace, self._side = root / "home", root / "workspace", root / "side"
        self.figures: dict[str, Figures] = {}

    def __enter__(self) -> Self:
        self.workspace.mkdir()
        self._side.mkdir()
        self.provider = self.enter_context(Simulator(keep_bodies=False))
        write_profile(self.home, API, MODEL, self.provider.base_url(API))
        self._running = self.enter_context(ExitStack())
        return self

    def launch(self) -> None:
        """A new process, which has served a turn so that its libraries are loaded."""
        self._running.close()
        self.sidecar = self._running.enter_context(SharedSidecar(self.home))
        self._bystanders = [self.start(self._side) for _ in _STOPS_AT_SECONDS]
        self.turn(self._bystanders[0], Call("run_command", {"command": "true"}))
        self._stalled: list[str] = []

    def call(self, name: str, **params: object) -> Any:
        return self.sidecar.call(name, **params)

    def start(self, workspace: Path | None = None) -> str:
        uri = (workspace or self.workspace).as_uri()
        return str(self.call("startTask", workspace=uri, approvals="auto")["taskId"])

    def turn(self, task: str, *calls: Call, text: str = "Go on.") -> None:
        """One step for each call."""
        self._script(calls)
        if error := self.call("send", taskId=task, text=text).get("error"):
            raise BenchmarkError(error)

    def run(self, what: str, call: Call, result: str) -> None:
        """Times a turn of one step on the command line."""
        self._script([call])
        output = self.command(f"thermos run, {what}", "run", "--yes", "--json", "Go on.")
        task = json.loads(output.splitlines()[-1])["taskId"]
        self.expect(task, result)

    def _script(self, calls: Sequence[Call]) -> None:
        self.provider.script(*(Reply("Next.", calls=[call]) for call in calls), Reply("Done."))

    def last_message(self, task: str) -> str:
        items = self.call("getChat", taskId=task, limit=1_000)["items"]
        return str(next(item["id"] for item in reversed(items) if item["kind"] == "user"))

    def expect(self, task: str, text: str) -> str:
        """In the last tool result: an operation that failed would look quick."""
        items = self.call("getChat", taskId=task)["items"]
        result = next(item for item in reversed(items) if item["kind"] == "tool")
        if result["status"] != "done" or text not in result["text"]:
            raise BenchmarkError(f"Expected {text!r}, but the result was {result['text'][:300]!r}.")
        return str(result["text"])

    def stall(self, task: str, *calls: Call) -> None:
        """Starts a turn that makes the calls, and whose next reply then never ends."""
        arrived = threading.Event()

        def last_reply(_: object) -> Reply:
            self.provider.respond = None
            arrived.set()
            return Reply("Waiting.", chunk_delay=PATIENCE_SECONDS)

        self.provider.script(*(Reply(calls=[call]) for call in calls))
        self.provider.respond = last_reply
        self.sidecar.begin("thermos/send", {"taskId": task, "text": "Wait."})
        if not arrived.wait(PATIENCE_SECONDS):
            raise BenchmarkError("A turn sent no request.")

    @contextmanager
    def timing(self, what: str) -> Iterator[None]:
        for task in self._bystanders:
            if task not in self._stalled:
                self.stall(task)
        self._stalled = list(self._bystanders)
        time.sleep(0.05)
        pid, done = self.sidecar.process.pid, threading.Event()
        reset_peak(pid)
        cpu, memory = cpu_seconds(pid), peak_megabytes(pid, alone=True)
        with ThreadPoolExecutor() as pool:
            probes = [pool.submit(probe, done) for probe in (self._get_tasks, self._stop_tasks)]
            began = time.perf_counter()
            try:
                yield
                wall = time.perf_counter() - began
            finally:
                done.set()
        cpu, memory = cpu_seconds(pid) - cpu, peak_megabytes(pid, alone=True) - memory
        waits = (max(probe.result()) for probe in probes)
        self.figures[what] = Figures(wall * 1000, cpu * 1000, memory, *waits)

    def _get_tasks(self, done: threading.Event) -> list[float]:
        waits: list[float] = []
        while not (done.wait(_PROBE_SECONDS if waits else 0.002) and waits):
            waits.append(_ms(lambda: self.call("getTask", taskId=self._bystanders[-1])))
        return waits

    def _stop_tasks(self, done: threading.Event) -> list[float]:
        waits: list[float] = []
        began = time.perf_counter()
        for at in _STOPS_AT_SECONDS:
            if done.wait(began + at - time.perf_counter()) and waits:
                break
            waits.append(_ms(lambda: self.call("cancel", taskId=self._stalled.pop())))
        return waits

    def command(self, what: str, *arguments: str) -> str:
        """Times `thermos` with these arguments, from the start of its process to the end."""
        began, cpu, peak = time.perf_counter(), ended_children_seconds(), 0.0
        with tempfile.TemporaryFile("w+") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "thermos", *arguments],
                env=environment_for(self.home),
                cwd=self.workspace,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
            while process.poll() is None:
                peak = max(peak, peak_megabytes(process.pid, alone=True))
                time.sleep(0.005)
            wall, cpu = time.perf_counter() - began, ended_children_seconds() - cpu
            file.seek(0)
            output = file.read()
        if process.returncode:
            raise BenchmarkError(f"thermos {' '.join(arguments)} failed: {output[-500:]}")
        self.figures[what] = Figures(wall * 1000, cpu * 1000, peak)
        return output


def _ms(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000
