"""Installs and drives Claude Code. It sends no pings, so only the simulator's clock moves."""

import json
import time
from pathlib import Path

from benchmarks import pi
from benchmarks.bill.model import Habits
from benchmarks.bill.pi_player import MODEL
from benchmarks.process import BenchmarkError, JsonProcess
from thermos.simulator import Simulator

VERSION = "2.1.358"
_PACKAGE = "@anthropic-ai/claude-code"
_PREFIX = pi.TOOLS / "claude-code"
_OPTIONS = (
    *("--model", MODEL, "--allowedTools", "Bash,Read,Edit,Write", "--permission-mode", "default"),
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
)
_ASKS_FOR_SUMMARY = "create a detailed summary of the conversation so far"


def install() -> None:
    pi.install_package(_PREFIX, _PACKAGE, VERSION)


class ClaudePlayer:
    # Its system messages mention summaries too, so only the newest user text counts.
    habits = Habits("Read", "Bash", lambda prompt: _ASKS_FOR_SUMMARY in prompt.last_user_text)

    def __init__(self) -> None:
        self._now = time.time()

    def launch(self, home: Path, workspace: Path, simulator: Simulator) -> None:
        """For one task."""
        program = next((_PREFIX / "node_modules").glob(f"{_PACKAGE}-linux-*/claude"), None)
        if not program:
            raise BenchmarkError("Install Claude Code with `python3 dev.py bench speed`.")
        environment = {
            "PATH": pi.peer_path(),
            "HOME": str(home),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ANTHROPIC_BASE_URL": simulator.base_url("anthropic-messages"),
            "ANTHROPIC_API_KEY": "dummy",
        }
        self._claude = JsonProcess(
            [program, *_OPTIONS], environment, lambda lines: map(json.loads, lines), workspace
        )

    def now(self) -> float:
        return self._now

    def skip(self, seconds: float) -> None:
        self._now += seconds

    wait = skip

    def start_task(self) -> None:
        """Launching did."""

    def begin_turn(self, text: str) -> None:
        message = {"type": "user", "message": {"role": "user", "content": text}}
        self._claude.write(json.dumps(message).encode() + b"\n")

    def end_turn(self) -> None:
        while (message := self._claude.receive())["type"] != "result":
            pass
        if message["is_error"]:
            raise BenchmarkError(f"A turn failed: {message.get('result')}")

    def close_task(self) -> None:
        """Closing will."""

    def close(self) -> None:
        self._claude.close()
