"""Takes each measurement from Thermos and pi in turn, and prints the medians."""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import pi
from benchmarks.speed import acp, chat, sandbox, writes
from benchmarks.speed.agents import Agent, PiAgent, ThermosAgent
from benchmarks.usage import cpu_seconds, ended_children_seconds, machine, peak_megabytes

STARTS = 7
FIRST_MESSAGES = 3
TYPING_SECONDS = 3
ROUNDS, STEPS = 5, 10
IDLE_SECONDS = 10
# Each size is where timing begins. Thermos would compact at the end of a turn past 105k.
SIZES = {"10k": 10_000, "100k": 100_000}

Samples = Iterator[tuple[str, float]]

_SDK_ALONE = "import gc, os; gc.disable(); import anthropic; os._exit(0)"
_START = "Start until a task is open, ms"
_MEMORY = "Peak memory at 100k, MB"
_GOALS = {"Step at 10k, ms": 0.5, "Step at 100k, ms": 0.5, _START: 1, _MEMORY: 1}


def _cpu_ms(agent: Agent) -> float:
    return cpu_seconds(agent.child.process.pid) * 1000


def _start(agent: Agent) -> Samples:
    began = time.perf_counter()
    agent.launch()
    with agent.child:
        agent.open_task()
        yield _START, (time.perf_counter() - began) * 1000
        yield "  CPU until then, ms", _cpu_ms(agent)


def _first_message(agent: Agent) -> Samples:
    """As the panel does it: the task is started only when the message is sent."""
    agent.launch()
    with agent.child:
        time.sleep(TYPING_SECONDS)
        agent.provider.plan(steps=1)
        began = time.perf_counter()
        agent.open_task()
        agent.turn("Hello.")
        what = f"First request, sent {TYPING_SECONDS} s after the start, ms"
        yield what, (agent.provider.arrivals[0] - began) * 1000
        yield "First step, ms", agent.provider.gaps()[0] * 1000


def _command_line(agent: Agent) -> Samples:
    agent.provider.plan(steps=1)
    began, cpu = time.perf_counter(), ended_children_seconds()
    agent.run_once("Hello.")
    yield "One-step turn on the command line, ms", (took := time.perf_counter() - began) * 1000
    yield "  CPU for it, ms", (ended_children_seconds() - cpu) * 1000
    if isinstance(agent, ThermosAgent):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", _SDK_ALONE], check=True)
        took = time.perf_counter() - began
    yield "  The SDK's import alone, against pi's turn, ms", took * 1000


def _behind_a_pipe(agent: Agent) -> Samples:
    agent.provider.plan(steps=1)
    began = time.perf_counter()
    agent.run_once("Hello.", piped_from="sleep 1; echo A test failed.")
    yield "The same after a pipe that takes 1 s, ms", (time.perf_counter() - began) * 1000


def _steps(agent: Agent, size: str, may_write: bool = False) -> Samples:
    agent.provider.plan(steps=STEPS, may_write=may_write)
    cpu = _cpu_ms(agent)
    agent.turn("Go on.")
    cpu = _cpu_ms(agent) - cpu
    for gap in agent.provider.gaps():
        yield f"Step at {size}, ms", gap * 1000
    yield f"  CPU per request at {size}, ms", cpu / (STEPS + 1)


def _idle(agent: Agent) -> Samples:
    yield _MEMORY, peak_megabytes(agent.child.process.pid)
    cpu = _cpu_ms(agent)
    time.sleep(IDLE_SECONDS)
    yield "Idle CPU, ms a second", (_cpu_ms(agent) - cpu) / IDLE_SECONDS


class Race:
    def __init__(self, root: Path) -> None:
        self.agents = (ThermosAgent(root / "thermos"), PiAgent(root / "pi"))
        self._samples: dict[str, dict[Agent, list[float]]] = defaultdict(lambda: defaultdict(list))

    def take(self, rounds: int, measure: Callable[[Agent], Samples]) -> None:
        for number in range(rounds):
            for agent in self.agents[:: -1 if number % 2 else 1]:
                for what, value in measure(agent):
                    self._samples[what][agent].append(value)
                agent.provider.check()

    def start(self) -> None:
        self.take(STARTS, _start)

    def first(self) -> None:
        self.take(FIRST_MESSAGES, _first_message)

    def run(self) -> None:
        self.take(STARTS, _command_line)
        self.take(FIRST_MESSAGES, _behind_a_pipe)

    def steps(self) -> None:
        thermos, peer = self.agents
        for agent in self.agents:
            agent.launch()
            agent.open_task()
        with thermos.child, peer.child:
            for size, tokens in SIZES.items():
                for agent in self.agents:
                    agent.provider.plan(grow_to=tokens)
                    agent.turn("Read the file until you are told to stop.")
                self.take(ROUNDS, partial(_steps, size=size))
                if any(not tokens <= each.provider.tokens < tokens + 4_000 for each in self.agents):
                    sys.exit(f"The prompts did not stay near {size} tokens.")
            self.take(2, partial(_steps, size="100k, with checkpoints", may_write=True))
            self.take(1, _idle)

    def report(self) -> None:
        print(
            f"{'Speed (' + machine() + ')':<50}{'Thermos':>9}{'pi ' + pi.VERSION:>11}  Ratio  Goal"
        )
        for what, samples in self._samples.items():
            ours, theirs = (median(samples[agent]) for agent in self.agents)
            ratio = f"{ours / theirs:.2f}" if theirs else "-"
            goal = _GOALS.get(what)
            verdict = f"{goal}{'  MISSED' if ours > goal * theirs else ''}" if goal else ""
            print(f"{what:<50}{ours:>9.1f}{theirs:>11.1f}{ratio:>7}  {verdict}")


def main() -> None:
    """Any arguments name the parts to run."""
    with tempfile.TemporaryDirectory() as folder:
        without_peer = {"acp": acp.report, "chat": chat.report, "sandbox": sandbox.report}
        without_peer["writes"] = writes.report
        if len(sys.argv) == 2 and sys.argv[1] in without_peer:
            without_peer[sys.argv[1]](Path(folder).resolve())
            return
        race = Race(Path(folder).resolve())
        for agent in race.agents:  # Fills Python's and Node's caches of compiled code.
            list(_start(agent))
            list(_command_line(agent))
        parts = {"start": race.start, "first": race.first, "steps": race.steps, "run": race.run}
        for name in sys.argv[1:] or parts:
            parts[name]()
        race.report()
        for report in () if sys.argv[1:] else without_peer.values():
            report(Path(folder).resolve())


if __name__ == "__main__":
    main()
