"""The playground in Chromium with a scripted model, for what a real one can't be made to write or do."""

import random
import threading

import pytest
from editors.drivers import playground, sample
from editors.drivers.waiting import containing, until

from smol_lsp.inference.loading import loader
from smol_lsp.models.progress import Progress
from smol_lsp.server.playground.documents import MOST_CHARACTERS, Offered
from support.editor import PATIENCE_SECONDS
from support.playground import in_process

MARKUP = '<img src=x onerror="document.title=1"></textarea>'
FILE = Offered(MARKUP, "file:///project/main.py", "python", "", "", MARKUP)


@pytest.fixture(scope="module")
def browser():
    with playground.chromium() as launched:
        yield launched


@pytest.fixture
def url(model, no_time_limits):
    with in_process(FILE) as served:
        yield served
        model.may_step.set()


@pytest.fixture
def page(browser, url):
    with playground.opened(browser, url) as opened:
        yield opened


def put(page, before, after=""):
    """As a paste would, but at any size."""
    paste = """([before, after]) => {
      const area = document.getElementById("text");
      area.value = before + after;
      area.setSelectionRange(before.length, before.length);
      area.dispatchEvent(new Event("input"));
    }"""
    page.page.evaluate(paste, [before, after])


def suggest(page, model, before="total = ", after="", script="price * count"):
    model.script = script
    put(page, before, after)
    until(page.ghost, bool)


def test_escape_dismisses_and_tab_is_tab_again_until_a_second_escape_lets_it_leave(page, model):
    suggest(page, model)
    model.script = ""
    page.press("Escape")
    assert page.ghost() == ""
    page.press("Tab")
    assert (page.text(), page.focused()) == ("total =     ", "text")
    page.press("Escape", "Tab")
    assert (page.text(), page.focused()) == ("total =     ", "model")
    page.press("Shift+Tab", "Shift+Tab")
    assert page.focused() == "reset"


def test_closers_are_taken_over_and_not_doubled(page, model):
    suggest(page, model, "total = sum(", ")", "item.price) + tax")
    page.press("Alt+ArrowRight")
    assert page.text() == "total = sum(item)"
    page.press("Tab")
    assert page.text() == "total = sum(item.price) + tax"


@pytest.mark.parametrize("key", ["x", "ArrowLeft"])
def test_an_answer_that_is_on_its_way_when_a_key_comes_never_shows(browser, url, model, key):
    held = []

    def relay(route):
        server = route.connect_to_server()
        server.on_message(lambda frame: held.append((route, frame)) if "insertText" in frame else route.send(frame))

    with browser.new_context() as context:
        context.route_web_socket("**/lsp", relay)
        page = playground.Playground(context, url)
        page.wait_until_ready()
        model.script = "price * count"
        put(page, "total = ")
        until(lambda: page.ghost() or held, bool)
        model.script = ""
        page.press(key)
        route, frame = held[0]
        route.send(frame)
        route.send('{"jsonrpc": "2.0", "method": "window/showMessage", "params": {"message": "It has come."}}')
        until(lambda: page.text_of("#notice-text"), "It has come.")
        assert page.ghost() == ""


def test_stop_ends_a_generation(page, model):
    suggest(page, model)
    model.may_step.clear()
    page.click("Suggest")
    until(lambda: page.text_of("#reason"), "writing")
    page.click("Stop")
    until(lambda: page.text_of("#reason"), "stopped")
    assert page.ghost() == "" and page.focused() == "text"
    until(model.last_cancel.is_set, True)


def test_the_gate_shows_where_it_cut_and_can_be_changed_and_reset(page, model):
    suggest(page, model, script=[("price", 0.9), (" * ", 0.2), ("count", 1.0)])
    assert page.ghost() == "price"
    until(lambda: page.text_of("#pieces"), "p90%r100%i100%c100%e100%the gate cut here·20%")
    page.page.fill("#gate", "0")
    until(page.ghost, "price * count")
    page.page.fill("#gate", "0.99")
    until(lambda: page.text_of("#why"), containing("not sure enough"))
    assert page.ghost() == ""
    page.click("Reset")
    until(lambda: (page.text(), page.text_of("#gate-value"), model.loads), ("", "0.48", 2))


def test_text_from_the_document_and_the_model_stays_text(page, model):
    suggest(page, model, f"# {MARKUP}\nx = ", script=repr("<img src=x>"))
    until(lambda: page.text_of("#prompt"), containing(MARKUP))
    assert page.ghost() == "'<img src=x>'" and MARKUP in page.drawn() and page.text_of("#hint") == MARKUP
    assert page.page.locator("img[src=x]").count() == 0


def test_an_input_method_gets_no_ghost_text_and_keeps_its_keys_until_it_is_done(page, model):
    suggest(page, model, "name = '", script="abc'")
    keyboard = page.page.context.new_cdp_session(page.page)
    asked = len(model.prompts)
    for text in ("に", "にほ"):
        keyboard.send("Input.imeSetComposition", {"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
    page.page.dispatch_event("#text", "keydown", {"key": "Tab", "isComposing": True})
    until(lambda: len(model.prompts) > asked, True)
    assert page.drawn() == page.text() == "name = 'にほ"
    keyboard.send("Input.insertText", {"text": "日本"})
    until(page.ghost, "abc'")
    page.press("Tab")
    assert page.text() == "name = '日本abc'"


def test_any_editing_leaves_the_server_and_the_drawn_lines_with_the_text(page, model):
    chance = random.Random(0)
    keys = ["Backspace", "Delete", "Enter", "ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowUp", "Control+z", "Control+y"]
    for _ in range(80):
        page.page.keyboard.insert_text(chance.choice(["a", "aa", "😀", "😁", "é\n\n", "\u2028", "b\nb"]))
        page.press(*chance.choices(keys, k=chance.randrange(3)))
    page.press("Control+End", "z", "Control+Space")
    until(lambda: model.prompt_text, lambda prompt: prompt.endswith(page.text()))
    assert page.drawn() == page.text()


def test_a_long_file_wraps_alike_in_both_layers_and_one_past_the_limit_is_not_added(page, model):
    lines = "".join(f"\tvalue_{number} = {'名前 some words ' * (number % 13)}\n" for number in range(2000))
    suggest(page, model, f"{lines}total = ")
    assert page.page.locator(".ghost").bounding_box()["y"] < 760
    assert page.page.locator("#lines > div").last.get_attribute("data-number") == "2001"
    page.press("Escape")
    heights = """() => {
      const area = document.getElementById("text");
      area.style.height = "0";
      return [area.scrollHeight, document.getElementById("lines").offsetHeight];
    }"""
    assert len(set(page.page.evaluate(heights))) == 1
    page.page.keyboard.insert_text("x" * MOST_CHARACTERS)
    assert page.text() == f"{lines}total = " and "at most 500,000 characters" in page.text_of("#notice")


def test_a_next_edit_out_of_sight_has_a_hint_and_escape_or_a_key_ends_it(page, model):
    before, _, after = sample.CHECKOUT.replace("    if not", "\n" * 80 + "    if not").partition("items")
    put(page, f"{before}items", after)
    page.page.reload()
    page.wait_until_ready()
    page.press(*["Backspace"] * len("items"))
    page.type("order_lines")
    until(page.edit_shown, {"old": "items", "new": "order_lines", "hint": "Tab: next edit below, line 82"})
    page.press("Tab")
    until(lambda: page.edit_shown()["hint"], "Tab to accept")
    page.press("Tab")
    until(page.edit_shown, containing("old"))
    page.press("Escape")
    assert page.edit_shown() == {}
    page.press("Tab")
    assert page.text().count("order_lines") == 2


def test_a_reload_and_a_second_tab_keep_the_text_and_the_one_model(page, model, url):
    suggest(page, model)
    page.page.fill("#gate", "0.3")
    page.page.reload()
    until(lambda: (page.ghost(), page.text(), page.text_of("#gate-value")), ("price * count", "total = ", "0.30"))
    other = playground.Playground(page.page.context, url)
    other.wait_until_ready()
    until(lambda: page.text_of("#notice-text"), "The playground is open in another tab.")
    assert page.ghost() == ""
    page.click("Connect here")
    until(lambda: (page.ghost(), other.text_of("#state")), ("price * count", "disconnected"))
    assert model.loads == 1


def test_a_download_shows_its_progress_and_goes_on_through_a_reload(browser, url, model, monkeypatch):
    is_done, load = threading.Event(), loader.load

    def download(config, report, *others):
        report(Progress("downloading", "downloading the model", 0.5))
        is_done.wait(PATIENCE_SECONDS)
        return load(config, report, *others)

    monkeypatch.setattr(loader, "load", download)
    with browser.new_context() as context:
        page = playground.Playground(context, url)
        for _ in range(2):
            until(lambda: page.text_of("#device"), "downloading the model, 50%")
            until(lambda: page.page.locator("#progress:visible").get_attribute("value"), "35")
            page.page.reload()
        is_done.set()
        page.wait_until_ready()
        until(page.page.locator("#progress").is_hidden, True)
    assert model.loads == 1


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_narrow_window_needs_no_scrolling_sideways(page, model, scheme):
    page.page.emulate_media(color_scheme=scheme)
    page.page.set_viewport_size({"width": 340, "height": 640})
    suggest(page, model, script="some_long_name_" * 5)
    until(lambda: page.text_of("#pieces"), bool)
    assert page.page.evaluate("document.documentElement.scrollWidth") == 340
    is_dark = page.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 18, 24)"
    assert is_dark == (scheme == "dark")
