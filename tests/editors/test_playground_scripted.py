"""The playground's editor, with a scripted model."""

import random

import pytest
from editors.drivers import playground, sample
from editors.drivers.playground import MARKUP
from editors.drivers.waiting import containing, until

from smol_lsp.server.playground.documents import MOST_CHARACTERS


def test_escape_dismisses_and_tab_is_tab_again_until_a_second_escape_lets_it_leave(page, model, suggest):
    suggest()
    model.script = ""
    page.press("Escape")
    assert page.ghost() == ""
    page.press("Tab")
    assert (page.text(), page.focused()) == ("total =     ", "text")
    page.press("Escape", "Tab")
    assert (page.text(), page.focused()) == ("total =     ", "model")
    page.press("Shift+Tab", "Shift+Tab")
    assert page.focused() == "suggest"


def test_closers_are_taken_over_and_not_doubled(page, suggest):
    suggest("total = sum(", ")", "item.price) + tax")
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
        page.put("total = ")
        until(lambda: page.ghost() or held, bool)
        model.script = ""
        page.press(key)
        route, frame = held[0]
        route.send(frame)
        route.send('{"jsonrpc": "2.0", "method": "window/showMessage", "params": {"message": "It has come."}}')
        until(lambda: page.text_of("#notice-text"), "It has come.")
        assert page.ghost() == ""


def test_text_from_the_document_and_the_model_stays_text(page, suggest):
    suggest(f"# {MARKUP}\nx = ", script=repr("<img src=x>"))
    until(lambda: page.text_of("#prompt"), containing(MARKUP))
    assert page.ghost() == "'<img src=x>'" and MARKUP in page.drawn() and page.text_of("#hint") == MARKUP
    assert page.page.locator("img[src=x]").count() == 0


# Only its protocol can play an input method.
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_an_input_method_gets_no_ghost_text_and_keeps_its_keys_until_it_is_done(page, model, suggest):
    suggest("name = '", script="abc'")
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


def test_a_long_file_wraps_alike_in_both_layers_and_one_past_the_limit_is_not_added(page, suggest):
    lines = "".join(f"\tvalue_{number} = {'名前 some words ' * (number % 13)}\n" for number in range(2000))
    suggest(f"{lines}total = ")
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
    page.put(f"{before}items", after)
    page.reload()
    page.press(*["Backspace"] * len("items"))
    page.type("order_lines")
    until(page.edit_shown, {"old": "items", "new": "order_lines", "hint": "Tab: next edit below, line 82 (2 more)"})
    page.press("Tab")
    until(lambda: page.edit_shown()["hint"], containing("Tab to accept"))
    page.press("Tab")
    until(page.edit_shown, containing("old"))
    page.press("Escape")
    assert page.edit_shown() == {}
    page.press("Tab")
    assert page.text().count("order_lines") == 2


@pytest.mark.parametrize(
    ("browser", "scheme"), [("chromium", "light"), ("chromium", "dark"), ("firefox", "light")], indirect=["browser"]
)
def test_a_narrow_window_needs_no_scrolling_sideways(page, suggest, scheme):
    page.page.emulate_media(color_scheme=scheme)
    page.page.set_viewport_size({"width": 340, "height": 640})
    suggest(script="some_long_name_" * 5)
    until(lambda: page.text_of("#pieces"), bool)
    assert page.page.evaluate("document.documentElement.scrollWidth") <= 340
    is_dark = page.page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 18, 24)"
    assert is_dark == (scheme == "dark")


BLOCK = "for row in rows:\n        total += row\n        count += 1\n        print(row)\n"


def test_a_click_below_ghost_text_of_several_lines_lands_where_it_points(page, suggest):
    below = "".join(f"\nbelow_{number} = {number}" for number in range(8))
    suggest("def f(rows):\n    ", below, BLOCK)
    until(page.ghost, containing("print"))
    box = page.page.locator("#lines > div", has_text="below_2").bounding_box()
    page.page.mouse.click(box["x"] + 1, box["y"] + box["height"] / 2)
    page.type("#")
    assert "\n#below_2" in page.text()


def test_a_block_at_the_bottom_edge_is_scrolled_into_view(page, suggest):
    suggest("x = 1\n" * 60 + "def f(rows):\n    ", "\n" * 40, BLOCK)
    until(page.ghost, containing("print"))
    ghost, seen = (page.page.locator(each).bounding_box() for each in (".ghost", "#scroller"))
    assert seen["y"] <= ghost["y"] and ghost["y"] + ghost["height"] <= seen["y"] + seen["height"]


def test_taken_word_by_word_a_block_ends_as_it_does_whole(page, suggest):
    suggest("def f(rows):\n    ", "\n", BLOCK)
    whole = page.text()[:-1] + until(page.ghost, containing("print")) + "\n"
    page.press(*["Alt+ArrowRight"] * 7, "Tab")
    assert page.text() == whole


def rename(page, text=sample.CHECKOUT):
    before, _, after = text.partition("items")
    page.put(f"{before}items", after)
    page.reload()
    page.press(*["Backspace"] * len("items"))
    page.type("order_lines")
    until(page.edit_shown, containing("hint"))


@pytest.mark.parametrize("key", ["Home", "Shift+ArrowLeft"])
def test_where_tab_would_not_take_the_edit_there_is_no_hint(page, key):
    rename(page)
    page.press(key)
    until(page.edit_shown, {"old": "items", "new": "order_lines"})
    page.press("Tab")
    assert page.text().count("order_lines") == 1 and page.text().startswith("    def" if key == "Home" else "def")


def test_after_scrolling_away_tab_comes_back_and_makes_nothing(page):
    rename(page, sample.CHECKOUT + "\n" * 200)
    page.press("Tab")
    page.page.evaluate("document.getElementById('scroller').scrollTop = 2000")
    page.press("Tab")
    assert page.text().count("order_lines") == 1 and page.page.locator(".old").bounding_box()["y"] > 0
    page.press("Tab")
    assert page.text().count("order_lines") == 2


def test_a_rename_crosses_the_files_of_the_project(page):
    page.click("Project")
    page.press(*["Backspace"] * len("net"))
    page.type("grand")
    until(lambda: page.edit_shown().get("hint", ""), containing("Tab: next edit in "))
    made = 0
    while made < 3:
        made += until(lambda: page.edit_shown().get("hint"), bool).startswith("Tab to accept")
        page.press("Tab")
    for name, count in (("pricing.py", 1), ("checkout.py", 2), ("report.py", 1)):
        page.click(name)
        assert (page.text().count("grand_total"), page.text().count("net_total")) == (count, 0)


def test_the_empty_page_is_in_the_language_that_was_chosen(page, model):
    page.click("Empty")
    for language, shown in (("go", "x) // one"), ("markdown", "x) // one.")):
        model.script = "x) // one. Two\n"
        page.page.select_option("#language", language)
        page.put("f(", "\n")
        until(page.ghost, lambda ghost, shown=shown: ghost.startswith(shown) and ("Two" in ghost) == ("." not in shown))
    page.reload()
    assert (page.page.input_value("#language"), page.text()) == ("markdown", "f(\n")
