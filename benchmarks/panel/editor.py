"""An editor window of its own on a lab's home and workspace."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from playwright.sync_api import Browser, Locator

from benchmarks.panel.stopwatch import Shown, Stopwatch
from benchmarks.process import PATIENCE_SECONDS
from benchmarks.scale.lab import Lab
from benchmarks.sidecar import environment_for
from e2e.code_server import CodeServer
from e2e.window import Window

PATIENCE_MS = PATIENCE_SECONDS * 1000
_START_UP_MS = 2_000


class Editor(ExitStack):
    """The lab's own sidecar only prepares stored tasks. The window starts another."""

    def __init__(self, browser: Browser) -> None:
        super().__init__()
        self._browser = browser

    def __enter__(self) -> Self:
        self._root = Path(self.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.lab = self.enter_context(Lab(self._root))
        return self

    def open(self) -> Window:
        server = CodeServer(self._root, self.lab.home, environment_for(self.lab.home))
        self.callback(server.close)
        executable = Path(sys.executable).with_name("thermos")
        server.configure(machine={"thermos.sidecarPath": str(executable)})
        page = self.enter_context(self._browser.new_context()).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{server.url()}?folder={self.lab.workspace}")
        self.window = Window(page)
        self.window.open_panel()
        self.window.wait_until_started()
        # The editor and the sidecar go on loading after the panel shows.
        page.wait_for_timeout(_START_UP_MS)
        self.stopwatch = Stopwatch(self._browser, self.window)
        return self.window

    def find(self, selector: str, text: str | None = None) -> Locator:
        """Finding by role takes long on a large page, and runs on the thread that is measured."""
        return self.window.panel.locator(selector, has_text=text)

    def tab(self, name: str) -> Locator:
        return self.find(".tabs button", name)

    def time_typing(self, what: str, text: str, *until: Shown) -> None:
        """Into the field that has the focus, as one keystroke."""
        self.stopwatch.time(what, lambda: self.window.page.keyboard.insert_text(text), *until)

    def time_send(self, what: str, message: str, *until: Shown) -> None:
        self.window.message.fill(message)
        self.stopwatch.time(what, lambda: self.window.page.keyboard.press("Enter"), *until)
