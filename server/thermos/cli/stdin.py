"""What comes from the user: piped input, and lines typed at the terminal."""

import asyncio
import os
import select
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import BinaryIO, TypeVar

from thermos.app.stored.markdown import fenced
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text

T = TypeVar("T")

_MAX_PIPED_BYTES = 8 * 1024 * 1024
_GRACE_SECONDS = 2.0


async def read_prompt(words: list[str]) -> str:
    """The words, then whatever is piped in. A `-` among them waits for it, however long."""
    typed = " ".join(word for word in words if word != "-").strip()
    piped = await _in_daemon_thread(lambda: _read_piped(patiently=not typed or "-" in words))
    if not (typed or piped.strip()):
        raise ThermosError('Say what to do, as in: thermos run "fix the failing test"')
    return f"{typed}\n\n{fenced(piped)}" if typed and piped.strip() else typed or piped.strip()


def _read_piped(*, patiently: bool) -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    if not _readable_within(_GRACE_SECONDS):
        # A script may leave its child a pipe that it never writes to or closes.
        if not (patiently or _in_typed_pipeline()):
            note = "Nothing came on stdin, so the turn goes on without it. Add - to wait for it."
            print(note, file=sys.stderr)
            return ""
        print("Waiting for the piped input.", file=sys.stderr)
    # With a buffer of its own, since the interpreter's exit would wait for that of sys.stdin.
    with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
        data = pipe.read(_MAX_PIPED_BYTES + 1)
    if len(data) > _MAX_PIPED_BYTES:
        raise ThermosError("The piped input is over 8 MB. Save it to a file and name the file.")
    with suppress(ThermosError):
        return decode_text(data)
    raise ThermosError("The piped input is not text.")


def _in_typed_pipeline() -> bool:
    """An interactive shell gives a pipeline its own process group, led by its first command."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.getpgrp() not in (os.getpid(), os.getpgid(os.getppid()))
    return False


def _readable_within(seconds: float) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        deadline = time.monotonic() + seconds
        with suppress(OSError):  # It is a file, or a pipe that has been closed.
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(sys.stdin.fileno()))[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.02)
        return True
    return bool(select.select([sys.stdin], [], [], seconds)[0])


@cache
def keyboard() -> BinaryIO | None:
    """The terminal, even where stdin is a pipe. Unbuffered, as a held buffer would block exit."""
    # On Windows the null device also claims to be a terminal.
    if sys.platform != "win32" and sys.stdin is not None and sys.stdin.isatty():
        return open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
    if sys.stderr.isatty():
        with suppress(OSError):
            return open("CONIN$" if sys.platform == "win32" else "/dev/tty", "rb", buffering=0)  # noqa: PTH123
    return None


async def read_line(terminal: BinaryIO) -> str:
    with suppress(OSError):  # The terminal has gone.
        return (await _in_daemon_thread(terminal.readline)).decode(errors="replace").strip()
    return ""


def _in_daemon_thread(read: Callable[[], T]) -> Awaitable[T]:
    """Unlike one of asyncio's threads, so that Ctrl+C need not wait for the input."""
    result = Future[T]()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(read())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)
