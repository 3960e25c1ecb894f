"""What Thermos learns from the editor: buffers, diagnostics, selections, roots and trust."""

import json
import re

from playwright.sync_api import expect

from e2e.scenario import FIX, last_message
from thermos.simulator import Call, Reply


def read(path):
    return Reply(calls=[Call("read_file", {"path": path})])


def test_the_users_own_edit_survives_a_tool_and_a_rewind(open_window, provider, repository):
    provider.script(read("cart.py"), Reply(calls=[Call("edit_file", FIX)]), Reply("Save it first."))
    original = (repository / "cart.py").read_text()
    window = open_window(provider)
    window.open_file("cart.py")
    window.page.keyboard.insert_text("# mine")
    expect(window.page.locator(".tab.dirty")).to_be_visible()
    window.send("Fix it.")
    window.button("Allow").click()
    window.expect_reply("Save it first.")
    assert "unsaved changes" in last_message(provider)
    assert (repository / "cart.py").read_text() == original
    expect(window.editor).to_contain_text("# mine")

    command = "touch made; echo began; until [ -e ../go ]; do sleep 0.1; done"
    provider.script(Reply(calls=[Call("run_command", {"command": command})]))
    provider.script(Reply("Built."), Reply("Not built."))
    window.send("Build it.")
    window.button("Allow").click()
    expect(window.panel.locator(".progress")).to_contain_text("began")
    window.editor.click()
    window.page.keyboard.press("ControlOrMeta+s")
    expect(window.page.locator(".tab.dirty")).to_be_hidden()
    window.send("Then stop.", "Steer")  # It follows the news of the save to the sidecar.
    (repository.parent / "go").touch()
    window.expect_reply("Built.")

    window.message_action("Build it.", "Edit and resend")
    window.dialog.get_by_label("Edited message").fill("Leave it.")
    window.button("Resend").click()
    window.expect_reply("Not built.")
    assert b"Build it." not in provider.exchanges[-1].raw
    assert not (repository / "made").exists()
    assert "# mine" in (repository / "cart.py").read_text()


def test_a_new_error_in_a_closed_file_reaches_the_model(open_window, provider, repository):
    (repository / "broken.json").write_text("{")
    window = open_window(provider)
    window.open_file("broken.json")
    expect(window.page.locator(".squiggly-error")).to_be_attached()

    def is_reported(name):
        (repository / name).write_text('{"tea": 300, "cup": 900}\n')
        edit = Call("edit_file", {"path": name, "old_text": "300,", "new_text": "350"})
        provider.script(read(name), Reply(calls=[edit]), Reply(f"Done with {name}."))
        window.send("Raise the price, and see @problems too.")
        window.button("Allow").click()
        window.expect_reply(f"Done with {name}.")
        return f"{name}:1: error: Expected comma" in last_message(provider)

    # The host waits only briefly for the language server, which a busy machine can outlast.
    assert any(is_reported(f"prices{attempt}.json") for attempt in range(5))
    assert b"broken.json:1: error" in provider.exchanges[0].raw
    expect(window.page.locator(".tab.active")).to_contain_text("broken.json")


def test_a_task_starts_in_the_root_of_the_active_file(open_window, provider, repository, tmp_path):
    site, workspace = tmp_path / "site", tmp_path / "both.code-workspace"
    site.mkdir()
    (site / "AGENTS.md").write_text("Pages are plain text.\n")
    (site / "home page.txt").write_text("Welcome\nto the shop\n")
    workspace.write_text(json.dumps({"folders": [{"path": "shop"}, {"path": "site"}]}))
    provider.script(Reply("In the site."), Reply("In the shop."))
    window = open_window(provider, workspace=workspace)
    root = window.panel.get_by_label("Start in")
    expect(root).to_have_value(repository.as_uri())

    window.open_file("home page.txt")
    expect(root).to_have_value(site.as_uri())
    for keys in ("Control+Home", "Shift+End", "Shift+Alt+l"):
        window.page.keyboard.press(keys)
    expect(window.message).to_have_value('@"home page.txt":1-1 ')
    window.button("Send").click()
    window.expect_reply("In the site.")
    assert "plain text" in json.dumps(provider.exchanges[-1].body["system"])
    assert "Welcome" in last_message(provider)
    assert "to the shop" not in last_message(provider)
    assert str(repository) in last_message(provider)

    window.command("Thermos: New Task")
    root.select_option(label="shop")
    window.send("And here?")
    window.expect_reply("In the shop.")
    assert "whole cents" in json.dumps(provider.exchanges[-1].body["system"])


def test_it_stays_off_until_the_workspace_is_trusted(open_window, provider, code_server):
    trust = {"security.workspace.trust.enabled": True}
    trust |= {"security.workspace.trust.startupPrompt": "never"}
    window = open_window(provider, start=False, user=trust)
    page = window.page
    page.locator(".statusbar-item", has_text="Restricted Mode").click()
    grant = page.locator(".workspace-trust-editor .monaco-button", has_text="Trust").first
    expect(grant).to_be_visible()
    expect(page.locator('.activitybar a[aria-label^="Thermos"]')).to_have_count(0)
    assert code_server.sidecars() == []
    grant.click()
    expect(page.get_by_text("You trust this folder")).to_be_visible()
    window.close_overlay()
    window.open_panel()
    window.wait_until_started()
    assert len(code_server.sidecars()) == 1


def test_a_workspace_cannot_trace_a_key_into_the_log(
    open_window, provider, repository, code_server
):
    (repository / ".vscode").mkdir()
    (repository / ".vscode/settings.json").write_text('{"thermos.trace.server": "verbose"}')
    provider.api_key = "dummy-key-for-the-simulator"
    provider.script(Reply("Hello."))
    window = open_window(provider)
    window.command("Developer: Set Log Level")
    window.choose("Trace")
    window.button("Profiles").click()
    window.button("Set key").first.click()
    expect(window.input_box).to_have_attribute("type", "password")
    window.input_box.fill(provider.api_key)
    window.input_box.press("Enter")
    expect(window.button("Remove key")).to_be_visible()
    window.button("Chat").click()
    window.send("Hi.")
    window.expect_reply("Hello.")
    assert provider.api_key not in code_server.extension_log()


def test_a_selection_joins_the_task_that_a_reloaded_window_brings_back(open_window, provider):
    provider.script(Reply("Hello."))
    window = open_window(provider)
    window.send("Hi.")
    window.expect_reply("Hello.")
    window.command("View: Show Explorer")
    expect(window.page.locator(".explorer-folders-view")).to_be_visible()
    with window.page.expect_navigation():
        window.command("Developer: Reload Window")
    window.open_file("cart.py")
    window.command("Thermos: Add Selection")
    window.expect_reply("Hello.")
    expect(window.message).to_have_value(re.compile(r"^@\S*cart\.py $"))
