"""The CPU time and memory of a process and its descendants, from Linux's /proc."""

import os
import re
import resource
import time
from contextlib import suppress
from pathlib import Path

import psutil


def _tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """To the nanosecond for living processes, and to a clock tick for children that have ended."""
    total = 0.0
    for process in _tree(pid):
        with suppress(psutil.Error, OSError):
            times = process.cpu_times()
            total += times.children_user + times.children_system + _own_cpu(process.pid)
    return total


def _own_cpu(pid: int) -> float:
    return time.clock_gettime((~pid << 3) | 2)  # The clock that clock_getcpuclockid(3) names.


def ended_children_seconds() -> float:
    """The CPU time of this process's children that have ended, and of theirs."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def reset_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak_megabytes(pid: int, *, alone: bool = False) -> float:
    """The sum of each living process's largest resident size so far."""
    total = 0
    for each in [pid] if alone else [process.pid for process in _tree(pid)]:
        with suppress(OSError):
            status = Path(f"/proc/{each}/status").read_text()
            total += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return total / 1024


def machine() -> str:
    return f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}"
