"""A task's commands, and their output as clean text."""

import asyncio
import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager

from thermos.tools.base import Progress, ToolContext, ToolError, ToolOutput
from thermos.tools.output import Spool
from thermos.tools.processes import Child, kill, spawn, wait_for
from thermos.tools.shell import NON_INTERACTIVE, shell_command

_ESCAPES = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])?|[\x00\x07\x08]"
)
_LONGEST_HELD_LINE = 16_000
_LONGEST_KEY = 4_000
_PROGRESS_SECONDS = 0.1
_PROGRESS_LIMIT = 8_000
_DRAIN_SECONDS = 0.25


class Printout:
    """Passes on whole lines, so that no key or escape sequence is split before it is removed."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._spool = Spool(context.output_dir)
        self._progress: Progress | None = None
        self._unreported = ""
        self._timer: asyncio.TimerHandle | None = None

    def feed(self, data: bytes) -> None:
        text = self._held + self._decoder.decode(data)
        # A final CR may be half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        ready, self._held = self._clean(text[:end]), text[end:]
        if len(self._held) > _LONGEST_HELD_LINE:
            line = self._context.redact(self._held)
            ready, self._held = ready + self._clean(line[:-_LONGEST_KEY]), line[-_LONGEST_KEY:]
        self._emit(ready)

    @contextmanager
    def reporting(self, progress: Progress) -> Iterator[None]:
        self._progress = progress
        self._report()
        try:
            yield
        finally:
            self._emit(self._clean(self._held))
            self._held = ""
            self._report()
            self._progress = None

    def take(self) -> str:
        """What was printed since the last time."""
        spool, self._spool = self._spool, Spool(self._context.output_dir)
        return spool.text()

    def _clean(self, text: str) -> str:
        if any(control in text for control in "\x1b\x00\x07\x08"):
            text = _ESCAPES.sub("", text)
        return self._context.redact(text.replace("\r\n", "\n").replace("\r", "\n"))

    def _emit(self, text: str) -> None:
        self._spool.write(text)
        self._unreported += text
        if len(self._unreported) > _PROGRESS_LIMIT:
            self._unreported = "[...]\n" + self._unreported[-_PROGRESS_LIMIT:]
        if self._progress and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PROGRESS_SECONDS, self._report)

    def _report(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._progress and self._unreported:
            text, self._unreported = self._unreported, ""
            self._progress(text)


class Job:
    def __init__(self, child: Child, printout: Printout) -> None:
        self.child = child
        self.printout = printout

    async def wait(self, seconds: float) -> bool:
        """Whether it has exited. A descendant that keeps the pipe open is not waited for."""
        if not await wait_for(self.child.exited, seconds):
            return False
        await wait_for(self.child.drained, _DRAIN_SECONDS)
        return True

    def result(self, status: str, *, is_error: bool) -> ToolOutput:
        printed = self.printout.take().rstrip("\n")
        text = f"{printed}\n[{status}]" if printed else f"[No output. {status}]"
        return ToolOutput(text, is_error=is_error, bounded=True)


class Jobs:
    def __init__(self) -> None:
        self._children: list[Child] = []
        self._left_going: list[Job] = []

    async def start(self, command: str, context: ToolContext) -> Job:
        printout = Printout(context)
        argv = shell_command(context.shell, command)
        environment = {**context.environment, **NON_INTERACTIVE}
        try:
            child = await spawn(argv, context.workspace, environment, printout.feed)
        except (OSError, ValueError) as error:
            raise ToolError(f"The shell {argv[0]} could not be started: {error}") from error
        self._children.append(child)
        return Job(child, printout)

    @property
    def any_running(self) -> bool:
        return any(not job.child.drained.is_set() for job in self._left_going)

    def get(self, number: int) -> Job:
        if not 1 <= number <= len(self._left_going):
            raise ToolError(
                f"There is no command with id {number}. Commands end when their task is closed "
                "or Thermos restarts; run it again if you still need it."
            )
        return self._left_going[number - 1]

    def report(self, job: Job) -> ToolOutput:
        """Its new output and its state. A job that may print more gets an id."""
        code = job.child.exit_code
        if code is None:
            status = "Still running."
        else:
            status = f"Exit code {code}." if code >= 0 else f"Ended by signal {-code}."
        if not job.child.drained.is_set():
            if job not in self._left_going:
                self._left_going.append(job)
            if code is not None:
                status += " Something that it started is still running."
            status += f" Use check_command with id={self._left_going.index(job) + 1}."
        return job.result(status, is_error=bool(code))

    async def aclose(self) -> None:
        """Ends every command, and whatever finished commands left behind."""
        children, self._children, self._left_going = self._children, [], []
        await kill(children)
