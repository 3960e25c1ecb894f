"""What a chat holds besides text, and a chat too long to render whole."""

import re

from playwright.sync_api import expect

from e2e.scenario import last_message, picture
from thermos.simulator import Call, Reply

STEPS = 160
MOST_RENDERED = 100
TO_END = "(box) => box.scrollHeight - box.scrollTop - box.clientHeight"


def test_a_pasted_image_a_spending_limit_and_a_subagent(open_window, provider):
    dear = "Hmm. " * 20_000  # Each such reply costs more than the limit allows.
    provider.script(
        Reply(calls=[Call("run_subagent", {"prompt": "Survey the cart."})]),
        Reply(thinking=dear, calls=[Call("read_file", {"path": "cart.py"})]),
        Reply("It subtracts cents.", thinking=dear),
    )
    window = open_window(provider, user={"thermos.limits.turnUsd": 0.15})
    panel = window.panel
    limit = panel.get_by_role("group", name="Limit")

    def answer(button, *, after):
        expect(limit).to_contain_text("would pass the limit of $0.15")
        assert len(provider.exchanges) == after
        card = limit.element_handle()
        window.button(button).click()
        card.wait_for_element_state("hidden")

    window.paste(picture())
    expect(panel.locator(".composer img")).to_have_js_property("naturalWidth", 256)
    window.send("Match this.")
    expect(window.chat.get_by_role("img")).to_have_js_property("naturalWidth", 256)

    expect(panel.locator(".tool.running .progress")).to_contain_text("cart.py")
    assert '"image/png"' in last_message(provider)
    answer("Continue", after=2)
    expect(panel.locator(".progress")).to_be_hidden()
    answer("End the turn", after=3)
    expect(panel.get_by_role("alert")).to_contain_text("Stopped.")
    panel.locator(".tool.done").get_by_role("button").click()
    expect(window.chat).to_contain_text("It subtracts cents.")
    assert [each.purpose for each in provider.exchanges] == ["turn", "subagent", "subagent"]

    # Retry goes on with a subagent that the limit stopped halfway
    provider.script(
        Reply(calls=[Call("run_subagent", {"prompt": "Survey the rules."})]),
        Reply("A clue.", thinking=dear, calls=[Call("read_file", {"path": "AGENTS.md"})]),
        Reply("Whole cents."),
        Reply("Both are surveyed."),
    )
    window.use_small_screen()
    window.resize_sidebar()
    window.send("And the rules?")
    answer("End the turn", after=5)
    window.expect_usable(window.button("Retry"))
    window.button("Retry").click()
    window.wait_until(lambda: len(provider.exchanges) > 5)
    resumed = provider.exchanges[5]
    assert resumed.purpose == "subagent" and b"A clue." in resumed.raw
    window.expect_reply("Both are surveyed.")
    assert "Whole cents." in last_message(provider)


def test_a_long_chat_stays_windowed_and_comes_back_with_what_was_typed(open_window, provider):
    read = Call("read_file", {"path": "cart.py"})
    provider.script(*(Reply(f"Step {number}.", calls=[read]) for number in range(1, STEPS + 1)))
    provider.script(Reply("All read.", calls=[Call("ask_user", {"question": "And now?"})]))
    window = open_window(provider)
    answer = window.panel.get_by_label("Your answer")

    def expect_in_view(text):
        expect(window.chat.get_by_text(text, exact=True)).to_be_in_viewport()
        assert window.chat.locator(".item").count() < MOST_RENDERED

    window.send("Read it again and again.")
    answer.fill("Stop there")
    expect_in_view("All read.")
    assert len(provider.exchanges[-1].body["messages"]) > 302
    window.button("Cache").click()
    window.button("Chat").click()
    expect(answer).to_have_value("Stop there")

    # The page alone, as when the view is moved: the turn is still waiting.
    window.panel.locator("body").evaluate("(body) => body.classList.add('old')")
    window.command("Developer: Reload Webviews")
    expect(window.panel.locator("body")).not_to_have_class(re.compile("old"))
    expect(answer).to_have_value("Stop there")
    expect_in_view("All read.")

    window.reload()
    expect_in_view("All read.")
    expect(window.message).to_have_value("Stop there")
    window.chat.hover()
    for _ in range(STEPS):
        if window.chat.get_by_text("Step 1.", exact=True).count():
            break
        window.page.mouse.wheel(0, -3000)
        window.page.wait_for_timeout(100)
    window.page.mouse.wheel(0, -3000)
    expect_in_view("Read it again and again.")

    # Sending goes back to the end, and the wheel leaves it while replies pour in.
    provider.script(*(Reply(f"More {number}.", calls=[read]) for number in range(10 * STEPS)))
    window.button("Send").click()
    expect(window.chat).to_contain_text(re.compile(r"More \d"))
    window.button("Cache").click()
    window.button("Chat").click()
    expect(window.chat).to_contain_text(re.compile(r"More \d"))
    window.chat.hover()
    window.page.mouse.wheel(0, -120)
    window.wait_until(lambda: window.chat.evaluate(TO_END) > 1000)
    window.button("Stop").click()
    expect(window.button("Stop")).to_be_hidden()
    assert window.chat.evaluate(TO_END) > 1000
