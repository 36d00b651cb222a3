"""Real VS Code: code-server with the built .vsix, in Chromium."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from editors.drivers import sample
from editors.drivers.manual import REPOSITORY
from editors.drivers.requirements import missing, program
from editors.drivers.waiting import LIMIT_SECONDS, containing, until
from playwright.sync_api import Page, sync_playwright

_VSIX = REPOSITORY / "editors/vscode/smol-lsp.vsix"
_GHOST = ".ghost-text-decoration, .ghost-text-decoration-preview, .ghost-text"
WORKSPACE_FILE = "both.code-workspace"
STATUS_ID = "smol-lsp.smol-lsp.smol.status"
_STATUS = f'[id="{STATUS_ID}"]'
_EDIT_SHOWN = """() => {
  const shown = {};
  for (const span of document.querySelectorAll(".view-line [class*=TextEditorDecorationType]")) {
    for (const [part, side] of Object.entries({ new: "::before", hint: "::after" })) {
      const added = getComputedStyle(span, side).content.replaceAll("\u00a0", " ");
      if (added.startsWith('"')) shown[part] = JSON.parse(added);
    }
    if (getComputedStyle(span).textDecorationLine === "line-through") shown.old = span.textContent;
  }
  return shown;
}"""
# By WCAG's formula.
_EDIT_LOOKS = """() => {
  const parts = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (colour, back) => back.map((each, at) => each + (parts(colour)[at] - each) * parts(colour)[3]);
  const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05;
  const page = parts(getComputedStyle(document.querySelector(".monaco-editor-background")).backgroundColor).slice(0, 3);
  const looks = {};
  for (const span of document.querySelectorAll(".view-line [class*=TextEditorDecorationType]")) {
    const part = getComputedStyle(span, "::before").content.startsWith('"') ? "new" : "hint";
    const style = getComputedStyle(span, part === "new" ? "::before" : "::after");
    const back = over(style.backgroundColor, page);
    const ratio = light(over(style.color, back)) / light(back);
    const hasBorder = parseFloat(style.borderTopWidth) > 0 && parts(style.borderTopColor)[3] > 0;
    const standsOut = hasBorder || parts(style.backgroundColor)[3] > 0;
    if (style.content.startsWith('"')) looks[part] = { contrast: Math.max(ratio, 1 / ratio), standsOut };
  }
  return looks;
}"""
_USER_SETTINGS = {
    "chat.disableAIFeatures": True,
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "files.autoSave": "afterDelay",
    "files.autoSaveDelay": 100,
    "editor.minimap.enabled": False,
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    "json.schemaDownload.enable": False,
    "security.workspace.trust.startupPrompt": "never",
}
EXPLAIN_KEY, _CLEAR_KEY, SNIPPET_KEY = "F6", "F7", "F8"
_KEYS = [
    {"key": EXPLAIN_KEY, "command": "smol.explain"},
    {"key": _CLEAR_KEY, "command": "notifications.clearAll"},
    {"key": SNIPPET_KEY, "command": "editor.action.insertSnippet", "args": {"snippet": ", ${1:first}, ${2:second}"}},
]
_SERVE = [
    *("--auth", "none", "--bind-addr", "127.0.0.1:0"),
    *("--disable-telemetry", "--disable-update-check"),
]


class VsCode:
    def __init__(self, page: Page, folder: Path) -> None:
        self.page, self.folder = page, folder

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text: str) -> None:
        self.page.keyboard.type(text)

    def text_of(self, selector: str) -> str:
        return "".join(self.page.locator(selector).all_text_contents()).replace("\xa0", " ")

    def ghost(self) -> str:
        return self.text_of(_GHOST)

    def edit_shown(self) -> dict[str, str]:
        return self.page.evaluate(_EDIT_SHOWN)

    def edit_looks(self) -> dict[str, dict[str, float]]:
        return self.page.evaluate(_EDIT_LOOKS)

    def use_theme(self, name: str) -> None:
        self.set_machine_settings({"workbench.colorTheme": name})
        kind = ("hc-black", "hc-light") if "Contrast" in name else ("vs-dark", "vs")
        self.page.locator(f".monaco-workbench.{kind['Light' in name]}").wait_for()

    def status(self) -> str:
        return self.text_of(_STATUS).strip()

    def notifications(self) -> str:
        return self.text_of(".notification-list-item-message")

    def click(self, button: str) -> None:
        self.page.locator(".notifications-toasts").get_by_role("button", name=button, exact=True).first.click()

    def clear_notifications(self) -> None:
        self.command("Notifications: Clear All Notifications")
        until(self.notifications, "")

    def selected_row(self) -> str:
        return self.text_of(".suggest-widget.visible .monaco-list-row.focused .label-name")

    def menu_text(self) -> str:
        return self.text_of(".quick-input-list .monaco-list-rows:visible")

    def saved_line(self) -> str:
        return (self.folder / "project/totals.py").read_text().removeprefix(sample.TEXT)

    def set_machine_settings(self, settings: dict[str, object]) -> None:
        write_json(self.folder / "data/Machine/settings.json", settings)

    def choose(self, label: str) -> None:
        self.page.locator(".quick-input-list .label-name").get_by_text(label, exact=True).first.click()

    def open_menu(self) -> None:
        self.page.locator(_STATUS).click()

    def menu(self, label: str) -> None:
        self.open_menu()
        self.choose(label)

    def command(self, title: str) -> None:
        self.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.choose(title)

    def open(self, name: str) -> None:
        """By its whole path. The explorer misses a file that was written before its watcher had started."""
        path = self.folder / "project" / name
        self.press("Control+p")
        self.page.locator(".quick-input-box input").fill(os.path.normpath(path))
        self.choose(path.name)
        until(lambda: self.text_of(".tab.active"), containing(path.name))

    def focus_text(self) -> None:
        """A closed menu doesn't give the focus back to the text."""
        self.page.locator(".editor-scrollable:visible").first.click()

    def go_to_end(self) -> None:
        self.press("Escape")
        self.focus_text()
        self.press("Control+End")

    def type_last_line(self, text: str = sample.TYPED) -> None:
        self.go_to_end()
        self.press("x", "Shift+Home", "Backspace")
        self.type(text)

    def suggest(self, text: str = sample.TYPED, ghost: str = sample.GHOST) -> None:
        self.type_last_line(text)
        until(self.ghost, ghost)

    def wait_for_explanation(self, wanted: str) -> None:
        """By keys, since the menu takes the focus, and that cancels a request."""

        def explanation() -> str:
            self.press(EXPLAIN_KEY)
            return self.notifications()

        self.press(_CLEAR_KEY)
        until(self.notifications, "")
        until(explanation, containing(wanted))
        self.press(_CLEAR_KEY)

    def wait_until_ready(self) -> None:
        until(self.status, containing(" · "))


@contextmanager
def running(
    folder: Path,
    environment: dict[str, str],
    project_settings: dict[str, object],
    user_settings: dict[str, object] | None = None,
    workspace: dict[str, object] | None = None,
    is_trusted: bool = True,
) -> Iterator[VsCode]:
    """Opens the folder `project`, or else `workspace` as a .code-workspace beside it."""
    chromium = program("chromium")
    project = folder / "project"
    opened = {"workspace": folder / WORKSPACE_FILE} if workspace else {"folder": project}
    if workspace:
        write_json(folder / WORKSPACE_FILE, workspace)
    write_json(project / ".vscode/settings.json", project_settings)
    write_json(folder / "data/User/settings.json", _USER_SETTINGS | (user_settings or {}))
    write_json(folder / "data/User/keybindings.json", _KEYS)
    write_json(folder / "data/Machine/settings.json", {})
    (project / "totals.py").write_text(sample.TEXT)
    with _serving(folder, environment, is_trusted) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": 1200, "height": 700})
        page.set_default_timeout(LIMIT_SECONDS * 1000)
        payload = json.dumps([["openFile", f"vscode-remote://{project}/totals.py"]])
        page.goto(f"{url}?{urlencode(opened | {'payload': payload})}")
        page.locator(_STATUS).wait_for()
        yield VsCode(page, folder)


@contextmanager
def _serving(folder: Path, environment: dict[str, str], is_trusted: bool) -> Iterator[str]:
    command = [program("code-server"), "--user-data-dir", f"{folder}/data", "--extensions-dir", f"{folder}/extensions"]
    if not _VSIX.exists():
        missing("editors/vscode/smol-lsp.vsix")
    homes = {f"XDG_{kind}_HOME": str(folder / kind.lower()) for kind in ("CONFIG", "DATA")}
    # Without VSCODE_CLI, extensions get a login shell's PATH.
    environment = environment | homes | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    subprocess.run([*command, "--install-extension", _VSIX], env=environment, check=True, capture_output=True)
    trust = ["--disable-workspace-trust"] if is_trusted else []
    log = folder / "output"
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, *_SERVE, *trust], env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        until(log.read_text, containing("listening on http"))
        yield re.findall(r"listening on (http\S+)", log.read_text())[0]
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
