"""The model picker, on a router with several hundred models."""

import json
import re

import pytest
from playwright.sync_api import expect

from e2e.accessibility import serious_findings
from e2e.scenario import turns
from thermos.simulator import Reply, Simulator
from thermos.simulator.models import Model, Prices

KEY = "dummy-key-5d1c9e"
MANY = [
    Model(
        f"vendor-{n % 40}/coder-{n}-instruct", Prices(n / 100, n / 1e3, 0, 0, n / 25), window=2**17
    )
    for n in range(700)
]


def search(window, text):
    field = window.panel.get_by_role("combobox", name="Search models")
    expect(field).to_be_focused()
    window.page.keyboard.type(text)
    return field


def test_a_task_switches_model_at_a_price_in_a_narrow_sidebar(open_window, provider, tmp_path):
    provider.listed += MANY
    window = open_window(provider)
    button = window.panel.get_by_role("button", name="Model:")
    options, warning = (
        window.dialog.get_by_role("option"),
        window.page.locator(".monaco-dialog-box"),
    )
    button.dblclick()
    expect(options).to_have_count(len(provider.listed))
    window.page.screenshot(path=tmp_path / "models.png")
    field = search(window, "opus 5.5")
    expect(options.first).to_contain_text("claude-opus-5-5$4 in$20 out$0.20 cached1M window")
    field.press("Enter")
    expect(button).to_be_focused()
    window.reload()
    expect(button).to_have_text("opus-5-5")
    provider.script(Reply("One."), Reply("Two."))
    window.send("word " * 4000)
    window.expect_reply("One.")

    window.use_small_screen()
    window.resize_sidebar()
    window.expect_usable(button, window.button("Send"))
    window.page.screenshot(path=tmp_path / "models-composer.png")
    for answer, model in (("Cancel", "opus-5-5"), ("Switch", "sonnet-5-6")):
        button.click()
        expect(options).to_have_count(len(provider.listed))
        window.expect_usable(field, options.first, window.button("Close"))
        assert serious_findings(window) == []
        window.page.screenshot(path=tmp_path / "models-narrow.png")
        options.filter(has_text="claude-sonnet-5-6").click()
        expect(warning).to_contain_text("Switching to claude-sonnet-5-6 leaves")
        quoted = float(re.search(r"about \$(\d+\.\d+)", warning.inner_text())[1])
        warning.get_by_role("button", name=answer).click()
        expect(button).to_have_text(model)
        window.wait_until(lambda: button.evaluate("() => document.hasFocus()"))
    window.send("Go on.")
    window.expect_reply("Two.")
    assert [each.model for each in turns(provider)] == ["claude-opus-5-5", "claude-sonnet-5-6"]
    assert quoted == pytest.approx(turns(provider)[-1].input_usd, rel=0.15)
    window.new_task()
    expect(button).to_have_text("sonnet-5-5")


def test_a_first_profile_takes_its_model_from_the_list(open_window, code_server, tmp_path):
    with Simulator(api_key=KEY, dialect="openrouter") as router:
        router.listed += MANY
        window = open_window(user={"workbench.colorTheme": "Default Light Modern"})
        window.panel.get_by_label("Provider").select_option("OpenRouter")
        window.panel.get_by_label("Base URL").fill(router.base_url("openai-chat"))
        window.button("Browse models").click()
        expect(window.dialog).to_contain_text("needs an API key")
        window.page.screenshot(path=tmp_path / "models-key.png")
        window.button("Enter key").click()
        window.input_box.fill(KEY)
        window.input_box.press("Enter")
        expect(window.dialog).to_contain_text(f"{len(router.listed)} models")
        window.page.screenshot(path=tmp_path / "models-form.png")
        search(window, "coder-650")
        window.dialog.get_by_role("option", name="$6.50 in").click()
        window.page.screenshot(path=tmp_path / "models-chosen.png")
        window.button("Save").click()
        router.script(Reply("Hello."))
        window.send("Hi.")
        window.expect_reply("Hello.")
    (saved,) = json.loads((code_server.home / "profiles.json").read_text())["profiles"].values()
    assert saved["model"] == turns(router)[0].model == MANY[650].name
