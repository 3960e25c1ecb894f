"""Profiles from set-up to removal, and one task as it moves between windows."""

import json
import sys

from playwright.sync_api import expect

from e2e.accessibility import serious_findings
from e2e.scenario import FIX, turns
from thermos.simulator import Call, Fault, Reply

KEY = "dummy-key-for-the-simulator"


def enter_key(window, key):
    window.input_box.fill(key)
    window.input_box.press("Enter")


def test_a_profile_is_set_up_mended_bound_and_removed(open_window, provider, code_server):
    provider.api_key = KEY
    window = open_window()
    window.use_small_screen()
    panel, catalog = window.panel, code_server.home / "profiles.json"
    alert, picker = panel.get_by_role("alert"), panel.get_by_label("Profile", exact=True)

    # The demo starts once
    demos = len(list(code_server.home.glob("demo/*")))
    window.button("Start the demo").dblclick()
    expect(window.approval).to_contain_text("Run sh test.sh")
    assert len(list(code_server.home.glob("demo/*"))) == demos + 1
    window.button("Stop").click()
    window.command("Thermos: New Task")

    # A wrong URL is reported before any key is asked for
    url = provider.base_url("anthropic-messages")
    panel.get_by_label("Base URL").fill("localhost:8080")
    window.button("Enter API key").click()
    expect(alert).to_contain_text("starts with http")
    expect(window.input_box).to_be_hidden()
    panel.get_by_label("Base URL").fill(url)
    expect(alert).to_be_hidden()
    window.button("Enter API key").dblclick()
    enter_key(window, "dummy-wrong-key")

    # A refused key
    window.resize_sidebar()
    window.send("Hello")
    window.expect_usable(window.button("Set key"), window.button("Retry"))
    window.button("Set key").click()
    enter_key(window, KEY)
    expect(alert).to_contain_text("failed before the Profile or its key was changed")
    provider.script(Reply("Accepted."))
    window.button("Retry").click()
    window.expect_reply("Accepted.")

    # Test runs once, and its results go with the Profile that they describe
    window.button("Profiles").click()
    window.button("Test").dblclick()
    expect(panel.get_by_text("The test cost")).to_be_visible()
    assert sum(each.purpose == "other" for each in provider.exchanges) == 2
    window.expect_usable(window.button("Remove"))
    small = {"api": "anthropic-messages", "model": "claude-sonnet-5-5", "baseUrl": url}
    big = small | {"model": "claude-opus-5-5"}
    profiles = json.dumps({"profiles": {"big": big, "anthropic": small | {"images": False}}})
    text = f"// Mine\n{profiles}"
    catalog.write_text(text)
    expect(panel.get_by_text("The test cost")).to_be_hidden()

    # A typo leaves History within reach
    window.new_task()
    catalog.write_text(text[:-1])
    expect(alert).to_contain_text("not valid JSON")
    window.button("History").click()
    expect(window.button("Hello")).to_be_visible()
    catalog.write_text(text)
    window.button("Chat").click()

    # A removed Profile takes its key with it, and is chosen no longer
    expect(picker).to_have_value("anthropic")
    window.button("Profiles").click()
    row = panel.get_by_role("listitem", name="anthropic")
    row.get_by_role("button", name="Remove", exact=True).click()
    window.expect_usable(window.button("Remove Profile"))
    assert serious_findings(window) == []
    window.button("Remove Profile").dblclick()
    expect(row).to_be_hidden()
    assert catalog.read_text().startswith("// Mine\n")
    window.button("Chat").click()
    expect(picker).to_have_value("big")
    expect(alert).to_be_hidden()
    window.command("Set or Remove API Key")
    expect(window.page.locator(".quick-input-list .monaco-list-row")).to_have_count(1)
    window.input_box.press("Escape")

    # The picker names the Profile that a mode is bound to
    provider.api_key = None
    provider.script(Reply("Planned."))
    catalog.write_text(json.dumps({"profiles": {"big": big, "small": small}}))
    code_server.configure(machine={"thermos.profiles.plan": "small"})
    window.button("Plan").click()
    expect(picker).to_have_value("small")
    window.send("Plan it")
    window.expect_reply("Planned.")
    assert turns(provider)[-1].body["model"] == small["model"]


def test_a_task_is_taken_over_from_another_folder(
    open_window, provider, repository, code_server, tmp_path
):
    provider.script(Reply("Mine."), Reply("Uncounted."))
    first = open_window(provider)
    first.use_small_screen()
    first.send("Hold this task")
    first.expect_reply("Mine.")
    provider.fail(Fault("no_usage"))
    first.send("Once more")
    first.expect_reply("Uncounted.")

    # A new server asks in the chat, and the scope outlasts a look at another view
    waiting, scope = first.panel.get_by_text("for your consent"), "Toggles apply to"
    servers = {"mcpServers": {"db": {"command": sys.executable, "args": ["-V"]}}}
    (repository / ".mcp.json").write_text(json.dumps(servers))
    expect(waiting).to_be_visible()
    first.button("Review").click()
    first.panel.get_by_label(scope).select_option("workspace")
    first.panel.get_by_role("checkbox", name="db").click()
    first.button("Chat").click()
    expect(waiting).to_be_hidden()
    first.button("Inputs").click()
    expect(first.panel.get_by_label(scope)).to_have_value("workspace")

    # The status bar needs no panel
    first.command("View: Show Explorer")
    with first.page.expect_navigation():
        first.command("Developer: Reload Window")
    expect(first.cache_status).to_contain_text("at least $", ignore_case=True)
    first.open_panel()
    first.message.fill("An unsent draft")

    # A window with no task starts no sidecar until its panel opens
    (tmp_path / "site").mkdir()
    workspace = tmp_path / "site.code-workspace"
    workspace.write_text('{"folders": [{"path": "site"}]}')
    second = open_window(provider, workspace=workspace, start=False)
    second.show_log()
    assert len(code_server.sidecars()) == 1
    second.open_panel()
    second.use_small_screen()
    second.button("History").click()
    second.panel.get_by_label("All workspaces").check()
    second.button("Hold this task").first.click()
    second.resize_sidebar()
    second.expect_usable(second.button("Take over"))
    second.button("Take over").dblclick()
    expect(second.message).to_have_value("An unsent draft")
    expect(first.panel.get_by_role("alert")).to_contain_text("has taken over “Hold this task”")
    expect(first.cache_status).to_be_hidden()

    # It says where it works, and a double-click in the diff allows one edit
    notes = Call("write_file", {"path": "NOTES.md", "content": "Percent"})
    provider.script(Reply(calls=[Call("edit_file", FIX), notes]))
    second.button("Send").click()
    expect(second.approval).to_contain_text(f"edits in {repository}")
    second.expect_usable(second.button("Allow"), second.panel.get_by_text("in another folder"))
    allow = second.page.locator(".editor-actions").get_by_role("button", name="Allow Edit")
    allow.dblclick(delay=120)
    expect(second.approval).to_contain_text("NOTES.md")

    # And back
    first.button("Take over").click()
    expect(first.chat).to_contain_text("taken this task over")
    expect(first.panel.get_by_text("in another folder")).to_be_hidden()
    expect(second.approval).to_be_hidden()
    assert FIX["new_text"] in (repository / "cart.py").read_text()
    assert not (repository / "NOTES.md").exists()
