"""Puts pi on the benchmark's clock with libfaketime."""

import time
from pathlib import Path

import psutil

from benchmarks.bill.model import Habits
from benchmarks.pi import Pi
from benchmarks.process import BenchmarkError
from thermos.simulator import Simulator

MODEL = "claude-sonnet-5-5"
_WINDOW = 1_000_000
_PINGS_AT_SHARE = 0.9
"""Of the cache's lifetime, from the last request. It is pi's only timer that sends anything."""
_QUIET_POLLS, _POLL_SECONDS = 15, 0.02


def _libfaketime() -> Path:
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        raise BenchmarkError("Playing pi needs Debian's or Ubuntu's libfaketime package.")
    return library


class PiPlayer:
    habits = Habits("read", "bash", lambda prompt: "summarization assistant" in prompt.system)

    def __init__(self, long_retention: bool = False, compact_at: int | None = None) -> None:
        self._variables = {"PI_CACHE_RETENTION": "long"} if long_retention else {}
        self._ping_delay = _PINGS_AT_SHARE * (3_600 if long_retention else 300)
        self._settings = (
            {"compaction": {"reserveTokens": _WINDOW - compact_at}} if compact_at else {}
        )
        self._offset = 0.0

    def launch(self, home: Path, workspace: Path, simulator: Simulator) -> None:
        self._exchanges, self._clock_file = simulator.exchanges, home / "clock"
        self.skip(0)
        self._pi = Pi(
            home,
            workspace,
            MODEL,
            simulator.base_url("anthropic-messages"),
            self._settings,
            LD_PRELOAD=str(_libfaketime()),
            FAKETIME_NO_CACHE="1",
            FAKETIME_TIMESTAMP_FILE=str(self._clock_file),
            **self._variables,
        )

    def now(self) -> float:
        return time.time() + self._offset

    def skip(self, seconds: float) -> None:
        self._offset += max(seconds, 0)
        draft = self._clock_file.with_suffix(".next")
        draft.write_text(f"+{self._offset:.3f}")
        draft.replace(self._clock_file)

    def wait(self, seconds: float) -> None:
        end, expected = self.now() + seconds, len(self._exchanges)
        # A summary request leaves the timer alone, but then pi has dropped the context anyway.
        while (due := self._exchanges[-1].at + self._ping_delay + 1) < end:
            self.skip(due - self.now())
            if not self._pinged(expected):
                break
            expected += 1
        self.skip(end - self.now())
        self._wake()
        if len(self._exchanges) != expected:
            raise BenchmarkError("pi sent a request at a time that the clock jumped over.")

    def _wake(self) -> None:
        for _ in range(2):  # Timers that are due run between the two.
            self._pi.command("get_state")

    def _pinged(self, before: int) -> bool:
        self._pi.write(b'{"type":"get_state"}\n')
        process, quiet = psutil.Process(self._pi.process.pid), 0
        while len(self._exchanges) == before and quiet < _QUIET_POLLS:
            time.sleep(_POLL_SECONDS)
            quiet = quiet + 1 if process.status() == psutil.STATUS_SLEEPING else 0
        pinged = len(self._exchanges) > before
        self._pi.event("response")
        if pinged:
            self._pi.event("entry_appended")
        return pinged

    def start_task(self) -> None:
        """Closing the last task opened a new one."""

    def begin_turn(self, text: str) -> None:
        self._pi.command("prompt", message=text)

    def end_turn(self) -> None:
        self._pi.event("agent_settled")

    def close_task(self) -> None:
        self._pi.command("new_session")

    def close(self) -> None:
        self._pi.close()
