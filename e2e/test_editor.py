"""The packaged extension in a real editor, against the simulated provider."""

import json
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import expect

from thermos.simulator import Call, Fault, Reply

KEY = "dummy-key-for-the-simulator"
FIX = {
    "path": "cart.py",
    "old_text": "subtotal - discount",
    "new_text": "subtotal * (100 - discount) // 100",
}


def without_markers(exchange):
    return json.loads(
        exchange.raw,
        object_hook=lambda item: {key: item[key] for key in item if key != "cache_control"},
    )


def turns(provider):
    return [each for each in provider.exchanges if each.accepted and each.purpose == "turn"]


def assert_each_request_extends_the_last(provider, count):
    assert len(turns(provider)) == count
    for earlier, later in pairwise(turns(provider)):
        before, after = without_markers(earlier), without_markers(later)
        assert (after["system"], after["tools"]) == (before["system"], before["tools"])
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert later.read >= earlier.cacheable_tokens > 0


def test_a_new_user_gets_a_change_made_and_carries_on_after_a_reload(
    open_window, provider, repository, code_server
):
    provider.api_key = KEY
    provider.script(
        Reply(thinking="Read it first.", calls=[Call("read_file", {"path": "cart.py"})]),
        Reply(calls=[Call("edit_file", FIX)]),
        Reply("The discount is now a **percentage**."),
        Reply("It rounds down."),
    )
    window = open_window()
    panel, page = window.panel, window.page
    expect(panel.get_by_text("Keep-alive pings spend a little")).to_be_visible()
    (sidecar,) = code_server.sidecars()
    assert Path(sidecar.cmdline()[0]).is_relative_to(code_server.storage)
    assert Path(sidecar.environ()["THERMOS_RIPGREP"]).is_file()

    panel.get_by_label("Base URL").fill(provider.base_url("anthropic-messages"))
    window.button("Enter API key").click()
    page.locator(".quick-input-box input[type=password]").fill(KEY)
    page.keyboard.press("Enter")
    window.send("The discount should be a percentage.")

    expect(panel.get_by_role("group", name="Approval")).to_contain_text(FIX["new_text"])
    window.button("Open in the diff editor").click()
    expect(page.locator(".monaco-diff-editor")).to_contain_text("// 100")
    assert FIX["old_text"] in (repository / "cart.py").read_text()
    window.button("Allow").click()
    window.expect_reply("The discount is now a percentage.")
    diff = subprocess.check_output(["git", "diff", "--numstat"], cwd=repository, text=True)
    assert diff.split() == ["1", "1", "cart.py"]

    window.message.fill("How does it round?")
    window.reload()
    window.expect_reply("The discount is now a percentage.")
    expect(window.message).to_have_value("How does it round?")
    window.button("Send").click()
    window.expect_reply("It rounds down.")
    expect(window.message).to_have_value("")

    assert_each_request_extends_the_last(provider, 4)
    stored = b"".join(each.read_bytes() for each in code_server.home.rglob("*") if each.is_file())
    assert KEY.encode() not in stored
    assert KEY not in code_server.extension_log()


def test_the_demo_needs_no_key_and_says_that_it_is_simulated(open_window):
    window = open_window()
    window.button("Start the demo").click()
    expect(window.panel.get_by_text("the model and its prices are simulated")).to_be_visible()
    finished, allow = window.panel.locator(".turn"), window.button("Allow")
    while True:
        expect(finished.or_(allow).first).to_be_visible()
        if finished.count():
            break
        card = window.panel.get_by_role("group", name="Approval").element_handle()
        allow.click()
        card.wait_for_element_state("hidden")
    expect(finished).to_contain_text("% cached")
    expect(window.panel.locator(".tool .diff-stat").first).to_be_visible()
    expect(window.cache_status).to_contain_text("simulated")


def test_the_task_goes_on_after_a_crash_and_an_error_and_shows_what_it_cost(
    open_window, provider, code_server
):
    provider.script(
        Reply("First answer."),
        Reply(calls=[Call("run_command", {"command": "make"})]),
        Reply("Second answer."),
        Reply("Third answer."),
    )
    executable = str(Path(sys.executable).with_name("thermos"))
    window = open_window(provider, machine={"thermos.sidecarPath": executable})
    window.send("One")
    window.expect_reply("First answer.")

    window.send("Two")
    expect(window.button("Allow")).to_be_visible()
    (sidecar,) = code_server.sidecars()
    assert executable in sidecar.cmdline()
    sidecar.kill()
    provider.fail(Fault.status(401))
    window.button("Retry").click()
    expect(window.panel.get_by_role("alert")).to_contain_text("key")
    window.button("Retry").click()
    window.expect_reply("Second answer.")
    expect(window.chat).to_contain_text("First answer.")
    assert_each_request_extends_the_last(provider, 3)

    provider.evict()
    window.send("Three")
    window.expect_reply("Third answer.")
    expect(window.cache_status).to_contain_text("Warm")
    window.cache_status.click()
    expect(window.panel.locator(".chart svg g")).to_have_count(len(provider.exchanges) - 1)
    expect(window.panel.get_by_role("list", name="Misses").locator("li")).to_have_count(1)
    cost = window.panel.locator(".headline dd").first.inner_text()
    assert float(cost[1:]) == round(provider.total_usd, len(cost.partition(".")[2])) > 0
    expect(window.cache_status).to_contain_text(cost)


def test_a_changed_input_waits_for_the_user_to_refresh(open_window, provider, repository):
    provider.script(*(Reply(f"Answer {number}.") for number in range(1, 5)))
    window = open_window(provider)
    badge = window.panel.get_by_role("button", name="Refresh Prompt Cache")
    dialog = window.panel.get_by_role("dialog")
    window.send("One")
    window.expect_reply("Answer 1.")

    def cancel_then_refresh(method):
        expect(badge).to_contain_text("AGENTS.md")
        expect(window.freshness_status).to_contain_text("1 prompt change")
        window.freshness_status.click()
        window.button("Cancel").click()
        expect(dialog).to_be_hidden()
        expect(badge).to_be_visible()
        window.command("Thermos: Refresh Prompt Cache")
        expect(dialog.get_by_role("radio", name=method)).to_be_checked()
        expect(dialog.locator(".choice", has_text="$")).to_have_count(2)
        window.button("Refresh").click()
        expect(badge).to_be_hidden()
        expect(window.freshness_status).to_be_hidden()
        window.button("Chat").click()
        expect(window.message).to_have_value("My draft")
        window.button("Send").click()

    (repository / "AGENTS.md").write_text("Write docstrings in French.\n")
    expect(badge).to_be_visible()
    window.send("Two")
    window.expect_reply("Answer 2.")
    assert b"in French" not in turns(provider)[-1].raw
    window.message.fill("My draft")
    cancel_then_refresh("Append")
    window.expect_reply("Answer 3.")
    assert b"in French" in turns(provider)[-1].raw
    assert_each_request_extends_the_last(provider, 3)

    window.message.fill("My draft")
    window.button("Inputs").click()
    window.panel.get_by_role("checkbox", name="AGENTS.md").click()
    cancel_then_refresh("Rebuild")
    window.expect_reply("Answer 4.")
    system = json.dumps(turns(provider)[-1].body["system"])
    assert "whole cents" not in system
    assert "in French" not in system


def test_stop_plan_switch_compact_and_new_task(open_window, provider, repository):
    (repository / "thermos.py").write_text("raise SystemExit('imported from the workspace')")
    provider.script(
        Reply(calls=[Call("run_command", {"command": "touch stopped"})]),
        Reply(calls=[Call("write_file", {"path": "planned", "content": ""})]),
        Reply("Here is the plan. " * 400),
        Reply("The summary."),
    )
    window = open_window(provider, user={"thermos.cache.keepAlive": False})
    window.send("One")
    expect(window.panel.get_by_role("group", name="Approval")).to_contain_text("touch stopped")
    window.button("Stop").click()
    window.button("Plan").click()
    expect(window.button("Plan")).to_have_attribute("aria-pressed", "true")
    window.send("Two")
    window.expect_reply("Here is the plan.")
    assert not {"stopped", "planned"} & {each.name for each in repository.iterdir()}
    expect(window.panel.locator(".facts span").first).to_have_attribute("title", re.compile("off"))

    picker = window.panel.get_by_label("Profile")
    picker.select_option("other")
    confirmation = window.page.locator(".monaco-dialog-box")
    expect(confirmation).to_contain_text("$")
    confirmation.get_by_role("button", name="Cancel").click()
    expect(picker).to_have_value("simulator")

    window.button("Compact").click()
    window.button("Undo compaction").click()
    expect(window.button("Undo compaction")).to_be_hidden()
    assert provider.exchanges[-1].purpose == "compaction"

    window.command("Thermos: New Task")
    expect(window.chat).to_be_hidden()
    expect(window.cache_status).to_be_hidden()
    provider.script(Reply("A fresh start."))
    picker.select_option("other")
    expect(picker).to_have_value("other")
    window.send("Three")
    window.expect_reply("A fresh start.")
    assert provider.exchanges[-1].model == "claude-opus-5-5"
    assert b"Here is the plan" not in provider.exchanges[-1].raw


def test_a_python_that_does_not_run_gives_one_message(open_window, tmp_path):
    window = open_window(machine={"thermos.pythonPath": str(tmp_path / "python")})
    expect(window.panel.get_by_role("alert")).to_contain_text("not a working Python 3.11 or newer")
    expect(window.page.locator(".notification-toast", has_text="Thermos")).to_have_count(0)
