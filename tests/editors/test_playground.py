"""The playground with the real model, run from the built wheel in a folder outside the checkout."""

import re
import subprocess
import sys

import pytest
from editors.drivers import sample
from editors.drivers.manual import REPOSITORY
from editors.drivers.requirements import missing, program
from editors.drivers.waiting import containing, until

from support.playground import interrupt, spawned

pytestmark = pytest.mark.real_model

OTHER_MODEL = "SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def server(tmp_path_factory, with_model, server_program, unhurried_command):
    folder = tmp_path_factory.mktemp("playground")
    wheel = next((REPOSITORY / "dist").glob("*.whl"), None) or missing("the wheel in dist/")
    install = ["pip", "install", "--no-index", "--no-deps", "--python", sys.executable, "--target", folder / "site"]
    subprocess.run([program("uv"), *install, wheel], check=True, capture_output=True)
    subprocess.run([server_program, "pull", OTHER_MODEL], env=with_model, check=True)
    (folder / "totals.py").write_text(sample.TEXT)
    environment = with_model | {"PYTHONPATH": str(folder / "site"), "HF_HUB_OFFLINE": "1"}
    where = [sys.executable, "-c", "import smol_lsp.web as web; print(web.__file__)"]
    assert subprocess.check_output(where, env=environment, cwd=folder, text=True).startswith(str(folder))
    with spawned("totals.py", "--no-browser", command=unhurried_command, env=environment, cwd=folder) as process:
        yield process
        assert interrupt(process) == (0, "The playground is at that URL. Ctrl+C stops it.\n")
    assert (folder / "totals.py").read_text() == sample.TEXT


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def page(page):
    """The server keeps the file's copy and the model for the next tab, which is the next test's."""
    page.put(sample.TEXT)
    if page.page.input_value("#model"):
        page.page.select_option("#model", "")
        page.click("Load")
        until(lambda: page.text_of("#state"), lambda state: state != "ready")
        page.wait_until_ready()
    page.page.focus("#text")
    return page


def suggest(page):
    page.press("Control+End")
    page.type(sample.TYPED)
    until(page.ghost, sample.GHOST)


def test_a_word_then_tab_then_undo(page):
    suggest(page)
    page.press("Control+ArrowRight")
    assert (page.text(), page.ghost()) == (sample.TEXT + sample.TYPED + "compute_total", sample.GHOST[13:])
    page.press("Tab")
    assert page.text() == sample.TEXT + sample.LINE
    page.press("Control+z")
    assert page.text() == sample.TEXT + sample.TYPED + "compute_total"


def test_the_panel_shows_the_device_the_figures_the_pieces_and_the_prompt(page):
    suggest(page)
    page.type(sample.GHOST[0])
    until(lambda: page.text_of("#reused"), "whole answer")
    page.press("Backspace", "Control+Space")
    # A type-through answer has the same pieces, so only this figure tells that the model has answered.
    until(lambda: page.text_of("#reused"), re.compile(r"\d+ of \d+").fullmatch)
    until(lambda: page.text_of("#pieces .shown code"), sample.GHOST.replace(" ", "·"))
    assert page.text_of("#device").startswith("Running on cpu in int8. Not cuda: ")
    assert re.fullmatch(r"[\d,]+ ms", page.text_of("#wait"))
    assert int(page.text_of("#rate")) > 0
    assert page.text_of("#prompt .prefix") == sample.TEXT + sample.TYPED
    assert "<|fim_middle|>" in page.text_of("#prompt .template")


@pytest.mark.parametrize("title", ["Python", "TypeScript", "Prose"])
def test_a_sample_opens_with_a_suggestion(page, title):
    page.click(title)
    until(page.ghost, bool)


def test_tab_goes_through_the_next_edits_of_the_sample(page):
    page.click("Next edit")
    page.press(*["Backspace"] * len("rows"))
    page.type("entries")
    for count, more in ((2, " (2 more)"), (3, " (1 more)")):
        until(page.edit_shown, {"old": "rows", "new": "entries", "hint": f"Tab to jump{more}"})
        page.press("Tab")
        assert page.edit_shown()["hint"] == f"Tab to accept{more}"
        page.press("Tab")
        assert page.text().count("entries") == count
    page.press("Control+z")
    assert page.text().count("entries") == 2


def test_another_model_is_loaded_from_the_catalog(page):
    assert "SmolLM2-360M-Instruct" in page.text_of("#model")
    page.page.select_option("#model", OTHER_MODEL)
    assert page.text_of("#model-summary").startswith("0.3 GB. Fits this")
    page.click("Load")
    until(lambda: page.text_of("#state"), lambda state: state != "ready")
    page.click("Suggest")
    page.press("Control+End")
    page.type(sample.TYPED)
    page.click("Suggest")
    until(page.ghost, containing("compute_total(yellow_items"))
    until(lambda: page.text_of("#prompt"), lambda prompt: sample.TYPED in prompt and "<|fim_" not in prompt)
    page.reload()
    until(lambda: page.page.input_value("#model"), OTHER_MODEL)
