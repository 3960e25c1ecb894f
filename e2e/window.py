"""One editor window, driven as a user would."""

from playwright.sync_api import expect

FIRST_START_MS = 240_000


class Window:
    def __init__(self, page):
        self.page = page
        self.panel = page.frame_locator("iframe.webview.ready").frame_locator("#active-frame")
        self.message = self.panel.get_by_label("Message", exact=True)
        self.chat = self.panel.get_by_role("log")
        self.cache_status = page.locator('[id="thermos.thermos.cache"]')
        self.freshness_status = page.locator('[id="thermos.thermos.freshness"]')
        self.approval = self.panel.get_by_role("group", name="Approval")
        self.dialog = self.panel.get_by_role("dialog")
        self.diff = page.locator(".monaco-diff-editor")
        self.editor = page.locator(".editor-instance > .monaco-editor .view-lines")
        self.input_box = page.locator(".quick-input-box input")

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def open_panel(self):
        self.page.locator('.activitybar a[aria-label^="Thermos"]').click()

    def wait_until_started(self):
        """Ends on the first view or on a failure, whichever comes first."""
        settled = self.panel.locator("main, .banner.error").first
        expect(settled).to_be_visible(timeout=FIRST_START_MS)

    def command(self, title):
        self._pick(f">{title}", title)

    def open_file(self, name):
        self._pick(name, name)
        expect(self.page.locator(".tab.active")).to_contain_text(name)
        self.editor.click()

    def _pick(self, typed, label):
        self.page.locator(".command-center-center").click()
        self.input_box.fill(typed)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=label).first.click()

    def editor_action(self, name):
        self.page.locator(".editor-actions").get_by_role("button", name=name).click()

    def message_action(self, text, name):
        message = self.panel.locator(".user", has_text=text)
        message.hover()
        message.get_by_role("button", name=name).click()

    def attach(self, png):
        file = {"name": "picture.png", "mimeType": "image/png", "buffer": png}
        self.panel.locator("input[type=file]").set_input_files(file)
        expect(self.panel.locator(".composer img")).to_be_visible()

    def send(self, text, button="Send"):
        self.message.fill(text)
        self.button(button).click()
        expect(self.message).to_have_value("")

    def expect_reply(self, text):
        expect(self.chat).to_contain_text(text)
        expect(self.button("Stop")).to_be_hidden()

    def reload(self):
        with self.page.expect_navigation():
            self.command("Developer: Reload Window")
        self.wait_until_started()
