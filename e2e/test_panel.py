"""Every view of the panel, and what model output can and cannot do in it."""

from playwright.sync_api import expect

from e2e.accessibility import serious_findings
from e2e.tour import tour
from thermos.simulator import Reply

NEW_FILE = "command:workbench.action.files.newUntitledFile"
HOSTILE = """<script>window.ran = true</script>

<img src="x" onerror="window.ran = true"> <iframe src="{url}"></iframe>

![pixel]({url}) [one]({command}) [two](javascript:window.ran=true) <a href="{command}">three</a>

That is all."""
# What the page's policy does with markup that got past the sanitiser.
FORCED = """(body, url) => new Promise((resolve) => {
    const refused = new Set();
    document.addEventListener("securitypolicyviolation", ({ effectiveDirective }) => {
        if (refused.add(effectiveDirective).size === 2) resolve([...refused].sort());
    });
    body.insertAdjacentHTML("beforeend", `<img src="${url}" onerror="window.ran = true">`);
})"""


def test_every_view_works_and_has_no_serious_axe_finding(open_window, provider, repository):
    window = open_window(provider)
    findings = {view: serious_findings(window) for view in tour(window, provider, repository)}
    assert {view: found for view, found in findings.items() if found} == {}


def test_model_output_cannot_run_script_load_an_image_or_fire_a_command(open_window, provider):
    url = f"{provider.base_url('anthropic-messages')}/pixel.png"
    provider.script(Reply(HOSTILE.format(url=url, command=NEW_FILE)))
    window = open_window(provider)
    fetched = []
    window.page.on("response", lambda response: fetched.append(response.url))
    window.send("Hello")
    window.expect_reply("That is all.")
    expect(window.chat.locator("script, img, iframe, a")).to_have_count(0)
    for link in ("one", "two"):
        window.chat.get_by_text(link, exact=True).click()

    body = window.panel.locator("body")
    assert body.evaluate(FORCED, url) == ["img-src", "script-src-attr"]
    assert not body.evaluate("() => window.ran")
    assert url not in fetched
    expect(window.page.locator(".tab")).to_have_count(0)


def test_a_task_open_in_another_window_says_so(open_window, provider, tmp_path):
    provider.script(Reply("Mine."))
    first = open_window(provider)
    first.send("Hold this task")
    first.expect_reply("Mine.")
    workspace = tmp_path / "shop.code-workspace"
    workspace.write_text('{"folders": [{"path": "shop"}]}')
    second = open_window(provider, workspace=workspace)
    second.button("History").click()
    second.button("Hold this task").click()
    expect(second.panel.get_by_role("alert")).to_contain_text("another")
