"""Photographs and audits every view in each theme, into build/screenshots/. Not in the test run."""

import pytest

from e2e.accessibility import serious_findings
from e2e.code_server import ROOT
from e2e.tour import tour

THEMES = {
    "dark": "Default Dark Modern",
    "light": "Default Light Modern",
    "contrast": "Default High Contrast",
}


def shoot(window, name):
    window.page.mouse.move(900, 600)
    window.page.wait_for_timeout(500)
    window.page.screenshot(path=ROOT / "build" / "screenshots" / f"{name}.png")
    return [f"{name}: {finding}" for finding in serious_findings(window)]


@pytest.mark.parametrize("theme", THEMES)
def test_first_run(open_window, theme):
    window = open_window(user={"workbench.colorTheme": THEMES[theme]})
    assert shoot(window, f"setup-{theme}") == []


@pytest.mark.parametrize("theme", THEMES)
def test_tour(open_window, provider, repository, theme):
    window = open_window(provider, user={"workbench.colorTheme": THEMES[theme]})
    page = window.page
    page.set_viewport_size({"width": 1280, "height": 900})
    if theme == "dark":  # The others keep the default width.
        sidebar = page.locator(".part.sidebar").bounding_box()
        page.mouse.move(sidebar["x"] + sidebar["width"], 400)
        page.mouse.down()
        page.mouse.move(450, 400)
        page.mouse.up()
    views = tour(window, provider, repository)
    findings = [finding for view in views for finding in shoot(window, f"{view}-{theme}")]
    assert not findings, "\n".join(findings)
