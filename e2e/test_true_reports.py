"""In the least room, the panel reports what happened and leads to what it names."""

from playwright.sync_api import expect

from e2e.scenario import FIX, last_message, picture
from e2e.test_rewind_dialog import run
from e2e.test_small_panel import WAIT, click_twice, command
from thermos.simulator import Call, Reply

SKILL = "---\nname: till\ndescription: Counts the till.\n---\nCount twice.\n"


def test_reports_in_a_narrow_sidebar(open_window, provider, repository):
    (repository / ".agents/skills/till").mkdir(parents=True)
    (repository / ".agents/skills/till/SKILL.md").write_text(SKILL)
    (repository / ".agents/workflows").mkdir()
    (repository / ".agents/workflows/ship.md").write_text("Ship it.")
    window = open_window(provider)
    window.use_small_screen()
    window.resize_sidebar()
    for step in STEPS:
        step(window, provider, repository)


def _an_edit_and_a_place_in_a_reply(window, provider, repository):
    provider.script(Reply(calls=[Call("edit_file", FIX)]), Reply("See `cart.py:6` [and](../a.py)."))
    window.send("Fix it.")
    expect(window.approval.locator("pre .removed")).to_be_in_viewport(ratio=0.9)
    expect(window.approval).not_to_contain_text("Changes cart.py")
    window.button("Allow").click()
    window.expect_reply("See cart.py:6")
    window.button("cart.py:6").click()
    expect(window.page.locator('[id="status.editor.selection"]')).to_contain_text("Ln 6,")
    window.button("and").click()
    question = window.page.locator(".monaco-dialog-box")
    expect(question).to_contain_text(str(repository.parent / "a.py"))
    question.get_by_role("button", name="Cancel").click()


def _send_twice_then_skip(window, provider, _repository):
    """Not the first message, after which the buttons move."""
    provider.script(Reply(calls=[Call("ask_user", {"question": "Which?"})]), Reply("Skipped."))
    window.message.fill("Ask me.")
    answer = window.panel.get_by_label("Your answer")
    click_twice(window, window.button("Send"), between=expect(answer).to_be_visible)
    answer.fill("No idea")
    window.button("Skip").click()
    window.expect_reply("Skipped.")
    assert "No idea" in last_message(provider)


def _an_attachment_that_is_no_image(window, _provider, _repository):
    image = {"name": "a.png", "mimeType": "image/png", "buffer": picture()}
    other = {"name": "b.zip", "mimeType": "application/zip", "buffer": b"PK"}
    window.panel.locator("input[type=file]").set_input_files([image, other])
    expect(window.panel.locator(".composer img")).to_have_count(1)
    expect(window.panel.get_by_role("alert")).to_contain_text("b.zip")
    window.button("Remove image 1").click()


def _a_later_subagent_ends_first(window, provider, _repository):
    def respond(prompt):
        is_slow = prompt.purpose == "subagent" and "Be slow." in prompt.last_user_text
        return Reply("Slowly. " * 2000, chunk_delay=0.2) if is_slow else Reply("Surveyed.")

    provider.respond = respond
    provider.script(Reply(calls=[Call("run_subagent", {"prompt": x}) for x in ("Be slow.", "Go.")]))
    window.send("Ask around.")
    expect(window.chat.locator(".tool.done", has_text="Subagent")).to_have_count(1)
    window.chat.locator(".tool.running").get_by_role("button", name="Stop").click()
    window.expect_reply("Surveyed.")


def _the_users_own_edit(window, provider, repository):
    provider.script(Reply(calls=[command(WAIT)]), Reply("Waited."))
    window.send("Wait.")
    window.button("Allow").click()
    expect(window.chat.locator(".tool.running")).to_be_visible()
    (repository / "go").touch()
    window.expect_reply("Waited.")
    changed = window.panel.get_by_role("list", name="Changed files").last
    expect(changed).to_contain_text("added meanwhile")


def _bulk_that_comes_and_goes(window, provider, repository):
    bulk = [repository / f"bulk{number}" for number in range(210)]
    for path in bulk:
        with path.open("wb") as file:
            file.truncate(10 * 2**20)  # Sparse, so it takes no room.
    run(window, provider, "Miss.", "touch missed")
    expect(window.chat).to_contain_text("too large for checkpoints")
    for path in bulk:
        path.unlink()
    run(window, provider, "Cover.", "touch covered")
    expect(window.panel.get_by_role("list", name="Changed files").last).to_contain_text("covered")
    expect(window.chat.locator(".notice").last).to_contain_text("Checkpoints work again.")


def _a_broken_skill(window, _provider, repository):
    (repository / ".agents/skills/till/SKILL.md").write_text("---\nname: [till\n")
    window.panel.get_by_role("button", name="Refresh Prompt Cache").click()
    expect(window.dialog).to_contain_text("Skill cannot be loaded: till")
    window.button("Cancel").click()


def _a_workflow_that_is_off(window, _provider, _repository):
    window.button("Inputs").click()
    switch = window.panel.get_by_role("checkbox", name="ship")
    switch.click()
    expect(switch).not_to_be_checked()
    window.button("Chat").click()
    window.message.fill("/ship now")
    window.button("Send").click()
    expect(window.panel.get_by_text("is switched off").last).to_be_visible()


def _a_server_that_is_left(window, provider, _repository):
    server = Call("run_command", {"command": "touch up; sleep 600", "background": True})
    provider.script(Reply(calls=[server]), Reply("Serving."))
    window.send("Serve.")
    window.button("Allow").click()
    window.expect_reply("Serving.")
    window.new_task()
    window.button("History").click()
    window.panel.locator(".task").get_by_role("button").first.click()
    expect(window.chat.locator(".notice").last).to_contain_text("sleep 600")


STEPS = (
    _an_edit_and_a_place_in_a_reply,
    _send_twice_then_skip,
    _an_attachment_that_is_no_image,
    _a_later_subagent_ends_first,
    _the_users_own_edit,
    _bulk_that_comes_and_goes,
    _a_broken_skill,
    _a_workflow_that_is_off,
    _a_server_that_is_left,
)
