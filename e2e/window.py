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

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def open_panel(self):
        self.page.locator('.activitybar a[aria-label^="Thermos"]').click()

    def wait_until_started(self):
        """Ends on the first view or on a failure, whichever comes first."""
        settled = self.panel.locator("main, .banner.error").first
        expect(settled).to_be_visible(timeout=FIRST_START_MS)

    def command(self, title):
        self.page.locator(".command-center-center").click()
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.page.locator(".quick-input-list .monaco-list-row", has_text=title).first.click()

    def send(self, text):
        self.message.fill(text)
        expect(self.button("Send")).to_be_enabled()
        self.message.press("Enter")

    def expect_reply(self, text):
        expect(self.chat).to_contain_text(text)
        expect(self.button("Send")).to_be_visible()

    def reload(self):
        with self.page.expect_navigation():
            self.command("Developer: Reload Window")
        self.wait_until_started()
