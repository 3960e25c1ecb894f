"""Each feature at a usual size and at ten times that, and how long other tasks wait meanwhile."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.scale.lab import Figures, Lab
from benchmarks.scale.scenarios import SCENARIOS
from benchmarks.scale.sizes import GROWTH, sizes_of, title_of
from benchmarks.usage import machine


def run(names: Sequence[str] = ()) -> None:
    print(f"Scale ({machine()}). Each pair is the usual size, then {GROWTH} times that.")
    columns = ("Time, ms", "CPU, ms", "Memory, MB", "getTask, ms", "Stop, ms")
    for name in names or SCENARIOS:
        results = []
        for each in sizes_of(name):
            with tempfile.TemporaryDirectory() as folder, Lab(Path(folder).resolve()) as lab:
                SCENARIOS[name](lab, each)
                results.append(lab.figures)
        print(f"\n{title_of(name):<38}" + "".join(f"{column:>15}" for column in columns))
        for what, usual in results[0].items():
            print(f"  {what:<36}{_pairs(usual, results[1][what])}", flush=True)


def _pairs(usual: Figures, large: Figures) -> str:
    pairs = zip(usual, large, strict=True)
    return "".join(" " * 15 if a is None else f"{a:>8.0f}{b:>7.0f}" for a, b in pairs)
