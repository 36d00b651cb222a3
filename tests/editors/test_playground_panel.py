"""The playground's panel says what its editor shows. The model is scripted."""

import re
import threading

from editors.drivers import playground
from editors.drivers.waiting import containing, until

from smol_lsp.inference.loading import loader
from smol_lsp.models.errors import SmolError
from smol_lsp.models.progress import Progress
from support.editor import PATIENCE_SECONDS


def test_stop_ends_a_generation(page, model, suggest):
    suggest()
    model.may_step.clear()
    page.click("Suggest")
    until(lambda: page.text_of("#reason"), "writing")
    page.click("Stop")
    until(lambda: page.text_of("#reason"), "stopped")
    assert page.ghost() == "" and page.focused() == "text"
    until(model.last_cancel.is_set, True)


def test_the_gate_shows_where_it_cut_and_can_be_changed_and_reset(page, model, suggest):
    suggest(script=[("price", 0.9), (" * ", 0.2), ("count", 1.0)])
    assert page.ghost() == "price"
    until(lambda: page.text_of("#pieces"), "p90%90%r100%90%i100%90%c100%90%e100%90%the gate cut here·20%18%")
    shown, needed, cut, needed_for_all = map(int, re.findall(r"(\d+)%", page.text_of("#bar")))
    assert (shown, cut) == (90, 18) and needed <= shown and cut < needed_for_all
    page.page.fill("#gate", "0")
    until(page.ghost, "price * count")
    page.page.fill("#gate", "0.99")
    until(lambda: page.text_of("#why"), containing("not sure enough"))
    assert page.ghost() == ""
    page.click("Reset")
    until(lambda: (page.text(), page.text_of("#gate-value"), model.loads), ("", "0.48", 2))


def test_the_headline_follows_escape_and_the_cursor_and_does_not_blame_the_gate(page, suggest):
    suggest()
    until(lambda: page.text_of("#why"), "A suggestion shows. Tab accepts it.")
    page.press("Escape")
    until(lambda: page.text_of("#why"), containing("You dismissed"))
    assert page.text_of("#pieces") == ""
    page.press("Backspace", "Space")
    until(lambda: page.text_of("#why"), containing("just deleted or dismissed"))
    assert "gate" not in page.text_of("#pieces") + page.text_of("#bar")
    page.press("Control+Space")
    until(lambda: page.text_of("#reason"), "shown")
    page.press("ArrowLeft")
    until(lambda: page.text_of("#why"), containing("The last offer has gone."))


def test_the_headline_follows_a_next_edit(page):
    page.click("Next edit")
    page.press(*["Backspace"] * len("rows"))
    page.type("entries")
    until(page.edit_shown, containing("hint"))
    until(lambda: page.text_of("#reason"), "next edit")
    page.press("Escape")
    until(lambda: page.text_of("#why"), containing("You dismissed"))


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


def test_a_failed_download_is_the_headline_and_can_be_tried_again(browser, url, model, monkeypatch):
    load = loader.load

    def fail(*arguments):
        raise SmolError("The hub has no such model.")

    monkeypatch.setattr(loader, "load", fail)
    with browser.new_context() as context:
        page = playground.Playground(context, url)
        until(lambda: page.text_of("#why"), containing("The model is not working.", "no such model"))
        monkeypatch.setattr(loader, "load", load)
        page.click("Try again")
        page.wait_until_ready()
        assert page.page.locator("#load").is_disabled()
