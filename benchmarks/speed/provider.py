"""A simulator that runs a trivial command again and again, and times the gaps between requests."""

import time
from pathlib import Path

from benchmarks.process import BenchmarkError
from thermos.simulator import Call, Prompt, Reply, Simulator
from thermos.simulator.loopback import Connection

API = "anthropic-messages"
MODEL = "claude-sonnet-5-5"
_PRINTED = "step-done"
_FILLER = "filler.txt"


def write_workspace(path: Path) -> Path:
    path.mkdir()
    # About TraceLab's median step of 875 tokens.
    lines = (f'    value_{n} = compute("item {n}", limit={n * 7})\n' for n in range(70))
    (path / _FILLER).write_text("".join(lines))
    return path


class TimedProvider(Simulator):
    def __init__(self) -> None:
        super().__init__(respond=self._respond, keep_bodies=False)
        self.tokens = 0
        self.plan()

    def plan(self, *, grow_to: int = 0, steps: int = 0, may_write: bool = False) -> None:
        """The next turn prints a file until the prompt is so large, or takes trivial steps."""
        # Thermos knows that echo only reads. Around printf, it takes checkpoints.
        self._program = "printf" if may_write else "echo"
        self._streaming_seconds = 0.2 if may_write else 0.03
        self._grow_to, self._steps = grow_to, steps
        self.arrivals: list[float] = []
        self.ends: list[float] = []

    def gaps(self) -> list[float]:
        return [start - end for end, start in zip(self.ends, self.arrivals[1:], strict=False)]

    def _respond(self, prompt: Prompt) -> Reply:
        self.tokens = prompt.tokens
        shell = "run_command" if "run_command" in prompt.tool_names else "bash"
        if prompt.tokens < self._grow_to:
            return Reply(text="Reading.", calls=[Call(shell, {"command": f"cat {_FILLER}"})])
        if prompt.steps and not self._grow_to and _PRINTED not in prompt.last_tool_results[0]:
            raise BenchmarkError(f"The command did not run: {prompt.last_tool_results}")
        if prompt.steps < self._steps:
            return Reply(
                text="Running.", calls=[Call(shell, {"command": f"{self._program} {_PRINTED}"})]
            )
        return Reply(text="Done.")

    def _serve(self, connection: Connection, raw: bytes) -> None:
        """The simulator's own work falls between an arrival and an end, so no gap holds it."""
        self.arrivals.append(time.perf_counter())

        def write_chunk(data: bytes) -> None:
            if data:  # All the events come as one chunk, but a real reply takes time to arrive.
                closing = data.rindex(b"event: content_block_stop")
                Connection.write_chunk(connection, data[:closing])
                time.sleep(self._streaming_seconds)
                data = data[closing:]
                self.ends.append(time.perf_counter())
            Connection.write_chunk(connection, data)

        connection.write_chunk = write_chunk  # type: ignore[method-assign]
        super()._serve(connection, raw)

    def check(self) -> None:
        if failed := next((each for each in self.exchanges if each.error), None):
            raise BenchmarkError(f"A request failed: {failed.error}")
