"""Finding the user's browser, and starting it and Playwright's driver without any API key."""

import importlib
import os
import sys
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from thermos.process.programs import on_path
from thermos.tools.core.base import ToolError
from thermos.util.extras import install_commands

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

_REQUIREMENT = "playwright~=1.66.1"
_NAMES = (
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "microsoft-edge-stable",
)
_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
)
_driver_environment: ContextVar[dict[str, str]] = ContextVar("driver_environment")


def import_playwright() -> None:
    """Blocks."""
    importlib.invalidate_caches()
    try:
        importlib.import_module("playwright.async_api")
    except ImportError as error:
        raise ToolError(
            "The browser needs Playwright, which is not installed. Ask the user to run:\n"
            + install_commands(_REQUIREMENT)
        ) from error


def find_browser(configured: str | None, environment: Mapping[str, str]) -> str:
    candidates = [os.path.expanduser(configured)] if configured else _usual_places()  # noqa: PTH111
    for candidate in candidates:
        if found := on_path(candidate, environment):
            return found
    if configured:
        raise ToolError(f"The configured browser, {configured}, is not an executable file.")
    raise ToolError(
        "No Chrome, Chromium or Edge was found. Ask the user to install one, "
        "or to give its path in the setting thermos.browser.path."
    )


def _usual_places() -> list[str]:
    places = list(_NAMES)
    if sys.platform == "darwin":
        places += [
            f"{folder}/Applications/{name}.app/Contents/MacOS/{name}"
            for name in ("Google Chrome", "Chromium", "Microsoft Edge")
            for folder in ("", Path.home())
        ]
    elif sys.platform == "win32":
        programs = {r"Google\Chrome": "chrome", "Chromium": "chrome", r"Microsoft\Edge": "msedge"}
        places += [
            rf"{os.environ[variable]}\{folder}\Application\{name}.exe"
            for folder, name in programs.items()
            for variable in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
            if variable in os.environ
        ]
    return places


async def start_driver(environment: dict[str, str]) -> "Playwright":
    from playwright._impl import _driver, transport
    from playwright.async_api import async_playwright

    # Playwright hands its driver the whole of os.environ and has no option to prevent it,
    # which is why its version is pinned.
    vars(transport)["get_driver_env"] = lambda: _driver_environment.get(_driver.get_driver_env())
    token = _driver_environment.set(environment)
    try:
        return await async_playwright().start()
    finally:
        _driver_environment.reset(token)


async def launch(driver: "Playwright", executable: str) -> "Browser":
    """The browser inherits the driver's environment, and gets a temporary profile."""
    # Chromium refuses to start its sandbox as root.
    is_root = sys.platform != "win32" and os.geteuid() == 0
    return await driver.chromium.launch(
        executable_path=executable, headless=True, chromium_sandbox=not is_root, args=_FLAGS
    )
