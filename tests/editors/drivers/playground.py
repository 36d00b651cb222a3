"""The playground's page, in Chromium or Firefox."""

from collections.abc import Iterator
from contextlib import contextmanager

from editors.drivers.requirements import program
from editors.drivers.waiting import LIMIT_SECONDS, until
from playwright.sync_api import Browser, BrowserContext, sync_playwright

BROWSERS = ("chromium", "firefox")
MARKUP = '<img src=x onerror="document.title=1"></textarea>'
_PUT = """([before, after]) => {
  const area = document.getElementById("text");
  area.value = before + after;
  area.setSelectionRange(before.length, before.length);
  area.dispatchEvent(new Event("input"));
}"""


class Playground:
    def __init__(self, context: BrowserContext, url: str) -> None:
        self.page = context.new_page()
        self.page.set_default_timeout(LIMIT_SECONDS * 1000)
        self.errors: list[str] = []
        self.fetched: list[str] = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.fetched.append(request.url))
        self.page.goto(url)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text: str) -> None:
        self.page.keyboard.type(text)

    def put(self, before: str, after: str = "") -> None:
        """As a paste would, but at any size."""
        self.page.evaluate(_PUT, [before, after])

    def reload(self) -> None:
        self.page.reload()
        self.wait_until_ready()

    def click(self, button: str) -> None:
        self.page.get_by_role("button", name=button, exact=True).click()

    def text_of(self, selector: str) -> str:
        return "".join(self.page.locator(selector).all_text_contents())

    def text(self) -> str:
        return self.page.input_value("#text")

    def drawn(self) -> str:
        return "\n".join(self.page.locator("#lines > div").all_text_contents())

    def ghost(self) -> str:
        return self.text_of(".ghost")

    def edit_shown(self) -> dict[str, str]:
        shown = {"old": self.text_of(".old"), "new": self.text_of(".new"), "hint": self.text_of(".key-hint")}
        return {part: text for part, text in shown.items() if text}

    def focused(self) -> str:
        return self.page.evaluate("document.activeElement.id")

    def wait_until_ready(self) -> None:
        until(lambda: self.text_of("#state"), "ready")


@contextmanager
def launched(name: str) -> Iterator[Browser]:
    path = program("firefox-esr" if name == "firefox" else name)
    with sync_playwright() as playwright:
        if name == "firefox":
            # This channel drives Mozilla's own build, over WebDriver BiDi.
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def opened(browser: Browser, url: str) -> Iterator[Playground]:
    with browser.new_context(viewport={"width": 1200, "height": 760}) as context:
        playground = Playground(context, url)
        playground.wait_until_ready()
        yield playground
        assert not playground.errors, playground.errors
        assert all(each.startswith(url) for each in playground.fetched)
