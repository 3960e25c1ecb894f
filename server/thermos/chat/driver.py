"""Acts on what the user enters, in order, until the user leaves."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from math import inf

from thermos import __version__
from thermos.app import keys
from thermos.app.commands import words
from thermos.app.commands.table import find_among
from thermos.app.completion.completer import Completer
from thermos.app.typed import TypedHistory
from thermos.chat.commands import ChatCommands
from thermos.chat.completion import WordCompleter
from thermos.chat.dropped import read_images
from thermos.chat.painter import Painter
from thermos.chat.questions import Asker
from thermos.chat.screen.view import Entered, Happening, Screen
from thermos.chat.setup import Setup
from thermos.chat.tasks import ShownTask
from thermos.chat.transcript import Transcript
from thermos.rendering.streams import logging_to
from thermos.util.background import Background
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import Completions
from thermos_protocol.params import SendParams

_PRESENCE_SECONDS = 5

_log = logging.getLogger(__name__)


class _LogLines(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show, self._loop = show, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self._show, self.format(record))


class Driver:
    def __init__(self, screen: Screen) -> None:
        self._screen, self._painter = screen, Painter(screen)
        self._transcript = Transcript(self._painter)
        self._asker = Asker(screen, self._painter, self._transcript)
        self._shown = ShownTask(screen, self._transcript, self._asker)
        self._controller = self._shown.controller
        self._setup = Setup(self._controller, self._asker, self._transcript)
        self._commands = ChatCommands(screen, self._shown, self._setup)
        self._completer = Completer(self._controller, self._commands.by_name)
        self._history = TypedHistory(self._controller, self._shown.folder)
        self._background = Background()
        self._was_stopped = False
        self._typed_at = -inf
        self.has_kept_key = False

    async def run(self, *, only_key: bool) -> None:
        painting = asyncio.create_task(self._painter.run())
        with logging_to(_LogLines(self._shown.warn)):
            async with aclosing(self._controller):
                self._background.start(self._only_key() if only_key else self._serve())
                await self._screen.has_left.wait()
                self._screen.take_message()
                await self._background.aclose()
                context = self._shown.context
                await self._shown.close()
                await self._record()
        if context and context.task.chat(None, 1).items:
            self._transcript.say(f"Task {context.task.id} is saved. /resume opens it.", "dim")
        self._painter.close()
        await painting

    async def _only_key(self) -> None:
        await keys.unlock(self._controller)
        if await self._reporting(self._setup.renew_key()):
            self.has_kept_key = keys.drop_unsaved(self._controller)
        self._screen.leave()

    async def _serve(self) -> None:
        screen = self._screen
        await self._reporting(self._begin())
        while True:
            screen.has_entered.clear()
            while screen.entered:
                entered = screen.entered.popleft()
                if not await self._reporting(self._act_on(entered)):
                    screen.put_back(entered.text)
            await self._record()
            await screen.has_entered.wait()

    async def _reporting(self, work: Awaitable[bool]) -> bool:
        try:
            return await work
        except (ThermosError, OSError) as error:
            self._transcript.say(str(error), "red")
        except Exception:
            _log.exception("Thermos hit an error of its own")
        return False

    async def _begin(self) -> bool:
        screen, shown = self._screen, self._shown
        self._transcript.say(f"Thermos {__version__} in {shown.folder}", "dim")
        await keys.unlock(self._controller)
        summaries = {each.name: each.summary for each in self._commands.by_name.values()}
        screen.completer = WordCompleter(summaries, self._complete)
        screen.status, screen.activity = shown.status_line, shown.activity
        screen.listener = self._notice
        screen.set_history(self._history.read())
        self._controller.preload()
        for problem in self._controller.profiles().problems:
            shown.warn(words.problem(problem))
        return bool(screen.entered or screen.message.text) or await self._setup.make_ready()

    async def _record(self) -> None:
        texts = [x for x in self._screen.unrecorded if x.lower().split()[0] != "/key"]
        count = len(self._screen.unrecorded)
        await self._history.add(texts)
        del self._screen.unrecorded[:count]

    async def _complete(self, word: str) -> Completions:
        task_id = self._shown.state.task_id if self._shown.state else None
        return await self._completer.complete(self._shown.folder, word, task_id)

    async def _act_on(self, entered: Entered) -> bool:
        """False where the text should go back into the box."""
        if found := find_among(self._commands.by_name, entered.text):
            command, argument = found
            self._transcript.say(f"> /{command.name}", "bold")
            await self._asker.follow(await command.run(argument))
            return True
        self._screen.sending = entered
        try:
            return await self._send(entered)
        finally:
            self._screen.sending = None
            self._screen.app.invalidate()

    async def _send(self, entered: Entered) -> bool:
        state, self._was_stopped = self._shown.state, False
        if not await self._setup.make_ready(state.profile if state else None):
            return False
        context = await self._shown.current()
        await context.task.refresh_if_unused()  # A command such as /plan may have started it.
        images = await asyncio.to_thread(read_images, self._screen.dropped_in(entered.text))
        if self._was_stopped:
            return False
        task, steers = context.task, not entered.waits
        await task.send(
            SendParams(task.id, entered.text, images=images, steer=steers, effort=context.effort)
        )
        return True

    def _notice(self, happening: Happening) -> None:
        if happening == "stop":
            self._was_stopped = True
            self._shown.stop()
        elif happening == "take back" and self._shown.state:
            self._shown.take_back([*self._shown.state.queued])
        elif happening == "typing" and time.monotonic() - self._typed_at > _PRESENCE_SECONDS:
            self._typed_at = time.monotonic()
            self._shown.note_typing()
