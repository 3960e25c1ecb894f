"""Plays tasks through an agent against the simulator, and records what each request cost."""

import errno
import os
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from attrs import frozen

from benchmarks.bill.model import Habits, Kind, ScriptedModel
from benchmarks.bill.workload import Task
from benchmarks.process import PATIENCE_SECONDS, BenchmarkError
from thermos.simulator import Exchange, Prompt, Reply, Simulator
from thermos.simulator.models import Usage, find_model, price


class Player(Protocol):
    """An agent's real process, on a clock that the benchmark moves."""

    habits: Habits

    def launch(self, home: Path, workspace: Path, simulator: Simulator) -> None: ...

    def now(self) -> float: ...

    def skip(self, seconds: float) -> None:
        """Moves the clock while a request is in flight."""

    def wait(self, seconds: float) -> None:
        """Moves the clock, stopping wherever the agent might ping."""

    def start_task(self) -> None: ...

    def begin_turn(self, text: str) -> None: ...

    def end_turn(self) -> None: ...

    def close_task(self) -> None: ...

    def close(self) -> None: ...


@frozen
class Request:
    task: int
    kind: Kind
    at: float
    prompt: int
    read: int
    written: int
    written_long: int
    usd: float
    input_usd: float
    floor_usd: float
    """With each token written once, at the short lifetime's price, and read ever after."""


class _Meter:
    def __init__(self, model: ScriptedModel) -> None:
        self._model = model
        self._seen: set[bytes] = set()
        self._answered: dict[int, tuple[Kind, int]] = {}

    def respond(self, prompt: Prompt, index: int) -> Reply:
        kind, reply = self._model.answer(prompt)
        prefixes = prompt.prefixes
        known = max((prefixes[key] for key in prefixes.keys() & self._seen), default=0)
        self._seen.update(prefixes)
        self._answered[index] = kind, known
        return reply

    def request(self, task: int, index: int, exchange: Exchange) -> Request:
        if not exchange.accepted or exchange.usd is None or exchange.input_usd is None:
            raise BenchmarkError(f"A request was refused or has no price: {exchange.error}")
        # The simulator answers a pre-warming request by itself.
        kind, known = self._answered.get(index, ("ping", 0))
        tokens = exchange.prompt_tokens
        floor, _ = price(find_model(exchange.model), Usage(tokens, known, tokens - known))
        return Request(
            task,
            kind,
            exchange.at,
            tokens,
            exchange.read,
            exchange.written,
            exchange.written_long,
            exchange.usd,
            exchange.input_usd,
            floor if floor and kind != "ping" else 0,
        )


def play(player: Player, tasks: Sequence[Task]) -> list[Request]:
    requests: list[Request] = []
    with TemporaryDirectory() as folder, Simulator(player.now, keep_bodies=False) as simulator:
        home, workspace = Path(folder, "home"), Path(folder, "project")
        home.mkdir()
        workspace.mkdir()
        model = ScriptedModel(workspace, player.habits, player.skip)
        meter, exchanges = _Meter(model), simulator.exchanges
        simulator.respond = lambda prompt: meter.respond(prompt, len(exchanges) - 1)
        player.launch(home, workspace, simulator)
        with closing(player):
            for number, task in enumerate(tasks):
                _play_task(player, model, task)
                fresh = range(len(requests), len(exchanges))
                requests += [meter.request(number, index, exchanges[index]) for index in fresh]
    return requests


def _play_task(player: Player, model: ScriptedModel, task: Task) -> None:
    def wait(seconds: float) -> None:
        model.agent_waits = True
        player.wait(seconds)
        model.agent_waits = False

    model.begin_task()
    player.start_task()
    for turn in task:
        message, slow_tools = model.begin_turn(turn)
        player.begin_turn(message)
        for tool in slow_tools:
            with os.fdopen(_open_once_read(tool.pipe), "w") as pipe:
                wait(tool.seconds)
                pipe.write(tool.text)
            tool.pipe.unlink()
        player.end_turn()
        if not model.finished:
            raise BenchmarkError("The agent ended a turn that the model had not finished.")
        wait(turn.pause)
    player.close_task()


def _open_once_read(pipe: Path) -> int:
    """Returns when the tool is running."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.02)
        else:
            os.set_blocking(descriptor, True)
            return descriptor
    raise BenchmarkError("The agent never ran a tool that the model called.")
