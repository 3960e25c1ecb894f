"""A child process that exchanges JSON messages on stdio."""

import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Self

Json = dict[str, Any]

PATIENCE_SECONDS = 180


class BenchmarkError(Exception):
    """The run went wrong, so its figures would mean nothing."""


class JsonProcess:
    def __init__(
        self,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        messages: Callable[[IO[bytes]], Iterator[Json]],
        cwd: Path | None = None,
    ) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, cwd=cwd
        )
        assert self.process.stdin and self.process.stdout
        self._stdin, stdout = self.process.stdin, self.process.stdout
        self._inbox: SimpleQueue[Json | None] = SimpleQueue()

        def read() -> None:
            with stdout:
                for message in messages(stdout):
                    self._inbox.put(message)
            self._inbox.put(None)

        threading.Thread(target=read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, data: bytes) -> None:
        self._stdin.write(data)
        self._stdin.flush()

    def receive(self) -> Json:
        try:
            message = self._inbox.get(timeout=PATIENCE_SECONDS)
        except Empty:
            raise BenchmarkError(f"{self.process.args!r} stopped answering.") from None
        if message is None:
            raise BenchmarkError(f"{self.process.args!r} ended early.")
        return message

    def close(self) -> None:
        try:
            self._stdin.close()
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
