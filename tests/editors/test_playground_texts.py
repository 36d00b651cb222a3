"""The playground loses no text, and the browser keeps none of the user's own file. The model is scripted."""

import json
from urllib.parse import urlsplit

from editors.drivers import playground
from editors.drivers.waiting import containing, until

from support.playground import in_process

MINE = "my own text"


def stored(page):
    return page.page.evaluate("JSON.stringify([localStorage, sessionStorage, history.state, document.cookie])")


def type_in(page, title):
    page.click(title)
    sample = page.text()
    page.type(MINE)
    return sample, page.text()


def test_a_restart_keeps_the_text_and_its_undo(browser, model):
    with browser.new_context() as context:
        with in_process() as url:
            page = playground.Playground(context, url)
            page.wait_until_ready()
            sample, _ = type_in(page, "Prose")
        until(lambda: page.text_of("#notice-text"), containing("The server has stopped."))
        assert page.page.locator("#remedy").is_hidden()
        page.type(", and more")
        typed = page.text()
        page.page.close()
        with in_process(port=urlsplit(url).port) as url:
            page = playground.Playground(context, url)
            page.wait_until_ready()
            assert page.text() == typed and f"{MINE}, and more" in typed
            page.press("Control+z")
            assert page.text() == sample


def test_undo_takes_back_a_reset_and_outlasts_a_change_of_sample(page):
    sample, typed = type_in(page, "Python")
    page.click("Reset")
    assert page.text() == sample
    other, _ = type_in(page, "TypeScript")
    page.click("Python")
    for key, text in (("Control+z", typed), ("Control+z", sample), ("Control+y", typed)):
        page.press(key)
        assert page.text() == text
    page.click("TypeScript")
    page.press("Control+z")
    assert page.text() == other


def test_a_reload_and_a_second_tab_keep_the_texts_the_gate_and_the_one_model(page, model, suggest, url):
    def state(tab):
        return lambda: (tab.text(), tab.text_of("#gate-value"))

    suggest()
    page.page.fill("#gate", "0.3")
    page.reload()
    until(page.ghost, "price * count")
    _, typed = type_in(page, "Prose")
    other = playground.Playground(page.page.context, url)
    until(state(other), ("total = ", "0.30"))
    until(lambda: page.text_of("#notice-text"), "The playground is open in another tab.")
    assert not page.page.is_editable("#text")
    sample, typed_on = type_in(other, "Prose")
    assert sample == typed
    page.page.bring_to_front()
    page.click("Connect here")
    until(lambda: other.text_of("#state"), "disconnected")
    page.wait_until_ready()
    until(state(page), (typed_on, "0.30"))
    assert page.page.is_editable("#text") and page.page.is_enabled("#reset") and model.loads == 1


def test_connect_here_says_so_when_the_server_has_stopped(browser, model):
    with browser.new_context() as context:
        with in_process() as url:
            page = playground.Playground(context, url)
            page.wait_until_ready()
            playground.Playground(context, url).wait_until_ready()
        page.page.bring_to_front()
        page.click("Connect here")
        until(lambda: page.text_of("#notice-text"), containing("Run smol-lsp playground again"))


def test_the_browser_keeps_nothing_of_the_users_file_and_clear_deletes_the_rest(page):
    page.type("from the file")
    page.reload()
    sample, _ = type_in(page, "Python")
    assert MINE in stored(page) and "from the file" not in stored(page) and "main.py" not in stored(page)
    page.page.once("dialog", lambda dialog: dialog.accept())
    page.click("Clear")
    until(page.text, sample)
    page.page.focus("#text")
    page.press("Control+z")
    assert page.text() == sample and MINE not in stored(page)
    page.click(playground.MARKUP)
    assert page.text() == "from the file"


def test_a_draft_of_version_1_opens_whole(page):
    texts = {"untitled:cart.py": ["x = ", "\n# 名前\n"], "file:///project/main.py": ["from the file", ""]}
    draft = json.dumps({"version": 1, "uri": "untitled:cart.py", "settings": {"minConfidence": 0.3}, "texts": texts})
    page.page.evaluate("draft => sessionStorage.setItem('/an-earlier-token/', draft)", draft)
    for _ in range(2):
        page.reload()
        until(lambda: page.text_of("#gate-value"), "0.30")
        assert page.text() == "from the file" and "from the file" not in stored(page)
    page.click("Python")
    assert page.text() == "x = \n# 名前\n"


def test_when_the_browser_has_no_room_the_page_says_so(page):
    page.page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('full'); }; }")
    type_in(page, "Python")
    assert MINE in page.text() and "can't store this text" in page.text_of("#notice-text")
