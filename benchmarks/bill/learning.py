"""Whether `auto` learns three extreme users well enough to match the better fixed policy."""

from collections.abc import Iterator
from random import Random

from attrs import evolve

from benchmarks.bill import workload
from benchmarks.bill.play import play
from benchmarks.bill.thermos_player import Setup, ThermosPlayer

LEARNING_TURNS, MEASURED_TURNS = 30, 30
USERS: dict[str, list[float]] = {
    "Never pauses": [10] * 9,
    "Pauses 40 minutes": [2_400] * 9,
    "Never comes back": [],
}
"""The pauses within each of their tasks."""
MODELS = {"10%": "claude-sonnet-5", "5%": "claude-sonnet-5-5", "2.5%": "claude-fable-5-2"}
"""By what a read costs, as a share of the input price."""


def _task(random: Random, pauses: list[float]) -> workload.Task:
    """With quick tools only: pings during slow ones would win `auto` an unearned margin."""
    return tuple(
        evolve(turn, steps=tuple(evolve(step, seconds=1) for step in turn.steps))
        for turn in workload.task(random, pauses)
    )


def bills(pauses: list[float], model: str, seed: int) -> tuple[float, float, float]:
    """Of the same turns under `auto`, once it has learnt, and under `short` and `long`."""
    random = Random(seed)
    learning, measured = (
        [_task(random, pauses) for _ in range(turns // (len(pauses) + 1))]
        for turns in (LEARNING_TURNS, MEASURED_TURNS)
    )

    def bill(retention: str, before: list[workload.Task]) -> float:
        requests = play(ThermosPlayer(Setup(model=model, retention=retention)), before + measured)
        return sum(request.usd for request in requests if request.task >= len(before))

    return bill("auto", learning), bill("short", []), bill("long", [])


def rows(seed: int) -> Iterator[list[str]]:
    yield ["User", "Read price", "`auto`", "`short`", "`long`", "`auto` ÷ the better"]
    for user, pauses in USERS.items():
        for read_price, model in MODELS.items():
            auto, *fixed = usd = bills(pauses, model, seed)
            yield [user, read_price, *(f"${each:.2f}" for each in usd), f"{auto / min(fixed):.3f}"]
