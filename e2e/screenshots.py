"""Photographs every view in each theme, into build/screenshots/. Not part of the test run."""

import pytest
from playwright.sync_api import expect

from e2e.code_server import ROOT
from e2e.test_editor import FIX
from thermos.simulator import Call, Reply

THEMES = {
    "dark": "Default Dark Modern",
    "light": "Default Light Modern",
    "contrast": "Default High Contrast",
}
EXPLANATION = """`total` subtracts the discount as **cents**, but the docstring promises percent:

```python
total([1000, 500], discount=10)
# 1490, not 1350
```"""


@pytest.mark.parametrize("theme", THEMES)
def test_take_screenshots(open_window, provider, repository, theme):
    provider.script(
        Reply(thinking="Start with the cart.", calls=[Call("read_file", {"path": "cart.py"})]),
        Reply(EXPLANATION),
        Reply("I'll keep the result in whole cents.", calls=[Call("edit_file", FIX)]),
        Reply("Done: 10% off 1,500 cents is now 1,350."),
    )
    window = open_window(provider, user={"workbench.colorTheme": THEMES[theme]})
    page = window.page
    page.set_viewport_size({"width": 1280, "height": 900})

    def shoot(name, once_visible):
        expect(once_visible.first).to_be_visible()
        page.mouse.move(900, 600)
        page.wait_for_timeout(1000)
        page.screenshot(path=ROOT / "build" / "screenshots" / f"{name}-{theme}.png")

    window.command("Thermos: Add Profile")
    shoot("setup", window.button("Start the demo"))
    window.button("Chat").click()
    shoot("empty", window.message)

    sidebar = page.locator(".part.sidebar").bounding_box()
    page.mouse.move(sidebar["x"] + sidebar["width"], 400)
    page.mouse.down()
    page.mouse.move(450, 400)
    page.mouse.up()
    window.send("Why is the cart total wrong with a discount?")
    window.expect_reply("1350")
    window.send("Fix it.")
    window.button("Open in the diff editor").click()
    shoot("approval", page.locator(".monaco-diff-editor"))
    if theme != "dark":
        provider.evict()
    window.button("Allow").click()
    window.expect_reply("Done")
    (repository / "AGENTS.md").write_text("# Shop\n\nRound in the customer's favour.\n")
    window.panel.get_by_role("button", name="Edit").first.click()
    shoot("stale", window.freshness_status)
    window.freshness_status.click()
    shoot("refresh", window.panel.get_by_role("dialog"))
    window.button("Cancel").click()
    window.button("Inputs").click()
    shoot("inputs", window.panel.get_by_role("checkbox"))
    window.button("Cache").click()
    shoot("cache", window.panel.locator(".chart"))
