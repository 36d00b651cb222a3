"""Typing in VS Code with the built extension."""

import json
from itertools import pairwise

import pytest
from editors.drivers import sample, vscode
from editors.drivers.requirements import program
from editors.drivers.sample import GHOST, LINE, TEXT, TYPED
from editors.drivers.waiting import containing, until

from smol_lsp.models.catalog import DEFAULT_MODEL

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def shared_editor(tmp_path_factory, closed_url, request):
    program("code-server")
    # If any of these applied, no test here would see a suggestion.
    forbidden = {"smol.serverPath": program("false"), "smol.model": "not a model", "smol.endpoint": closed_url}
    settings = forbidden | {"smol.exclude": ["by_workspace.py", "!by_user.py"]}
    with vscode.running(tmp_path_factory.mktemp("code"), request.getfixturevalue("with_model"), settings) as editor:
        yield editor


@pytest.fixture
def code(shared_editor):
    shared_editor.press("Escape")
    shared_editor.open("totals.py")
    shared_editor.wait_until_ready()
    return shared_editor


def test_a_workspace_cannot_choose_the_program_the_model_or_the_endpoint(code):
    assert code.status().startswith(f"smol: {DEFAULT_MODEL} · ")
    assert "smol-lsp" not in code.notifications()


def test_ghost_text_appears_and_tab_inserts_it(code):
    code.suggest()
    until(code.status, lambda status: status.endswith(" ms"))
    code.press("Tab")
    until(code.saved_line, LINE)


def test_escape_clears_it(code):
    code.suggest()
    code.press("Escape")
    until(code.ghost, "")
    until(code.saved_line, TYPED)
    code.press("z")
    until(code.saved_line, TYPED + "z")
    code.press("Backspace")
    code.wait_for_explanation("just deleted or dismissed")
    code.open_menu()
    until(code.menu_text, containing("just deleted or dismissed"))


@pytest.mark.parametrize(("key", "inserted"), [("Control+ArrowRight", "compute_total"), ("Control+ArrowDown", GHOST)])
def test_a_word_or_a_line_can_be_accepted(code, key, inserted):
    code.suggest()
    code.press(key)
    until(code.saved_line, TYPED + inserted)


def test_typing_through_a_name_keeps_the_rest(code):
    code.suggest()
    code.type("comp")
    until(code.ghost, GHOST.removeprefix("comp"))
    code.press("Tab")
    until(code.saved_line, LINE)


def test_an_automatic_closer_is_not_doubled(code):
    code.suggest(TYPED + "compute_total(", "yellow_items, tax_rate + shipping")
    code.press("Tab")
    until(code.saved_line, LINE)


def test_alternatives_can_be_cycled(code):
    code.type_last_line("import ")
    code.press("Alt+Backslash")
    first = until(code.ghost, bool)
    code.press("Alt+BracketRight")
    until(code.ghost, lambda ghost: ghost not in ("", first))
    code.press("Alt+BracketLeft")
    until(code.ghost, first)


@pytest.mark.parametrize(("scope", "status"), [("", "smol: off"), (" for python", "smol: off for python")])
def test_toggling_off_stops_it(code, scope, status):
    code.menu(f"Turn suggestions off{scope}")
    until(code.status, status)
    code.type_last_line(TYPED + "comp")
    code.wait_for_explanation("Suggestions are off")
    assert code.ghost() == ""
    code.menu(f"Turn suggestions on{scope}")
    code.wait_until_ready()
    code.suggest()


def test_the_menu_lists_the_catalog(code):
    code.menu("Pick a model")
    until(code.menu_text, containing("Another model", DEFAULT_MODEL, "(in use)", "0.7 GB. Fits this"))


def test_the_extension_asks_again_when_the_model_is_ready(code):
    code.type_last_line(TYPED.strip())
    code.command("smol: Restart the Server")
    until(code.status, containing("loading"))
    code.type(" ")
    until(code.ghost, GHOST)


def test_the_last_prompt_can_be_shown(code):
    code.suggest()
    code.command("smol: Show the Last Prompt")
    until(lambda: code.text_of(".view-lines:visible"), containing("--- prefix from file://", "red_total"))
    code.command("View: Close Editor")


@pytest.mark.parametrize("name", ["by_user.py", "by_workspace.py"])
def test_the_users_and_the_workspaces_exclusions_add_up(code, name):
    code.set_machine_settings({"smol.exclude": ["by_user.py"]})
    (code.folder / "project" / name).write_text(TEXT)
    code.open(name)
    until(code.status, "smol: off in this file")
    code.type_last_line()
    code.wait_for_explanation("“exclude” names it")


def test_a_brace_brings_its_closer(code):
    path = code.folder / "project/paint.go"
    path.write_text("\n".join([*sample.BRACE_ABOVE, ""]))
    code.open(path.name)
    code.suggest(sample.BRACE_TYPED, sample.BRACE_GHOST + "}")
    code.press("Tab")
    until(path.read_text, containing(sample.BRACE_TYPED + sample.BRACE_GHOST + "}"))
    code.press("Enter")
    until(path.read_text, lambda text: text.endswith(sample.BRACE_GHOST + "\n\t\n}"))


def test_a_block_grows_while_the_user_pauses(code, request):
    path = code.folder / "project/clean.py"
    path.write_text("\n".join(sample.BLOCK_ABOVE))
    code.open(path.name)
    request.addfinalizer(lambda: code.set_machine_settings({}))
    # The status shows when settings have reached the server.
    code.set_machine_settings({"smol.exclude": [path.name]})
    until(code.status, "smol: off in this file")
    # Where the gate cuts a real model's block depends on what earlier tests left open and edited.
    code.set_machine_settings({"smol.minConfidence": 0})
    code.wait_until_ready()
    code.focus_text()
    code.press("Control+End", "Enter")
    # The page holds the first line apart from the others, so only the lengths are compared.
    lengths = []

    def length():
        lengths.append(len("".join(code.ghost().split())))
        return lengths[-1]

    until(length, len("".join(sample.BLOCK.split())))
    # VS Code draws the later lines afresh when they change, so one look may find only the first.
    steady = [length for length, following in pairwise(lengths) if length == following]
    assert len(set(lengths) - {0}) > 1 and steady == sorted(steady), lengths
    code.press("Tab")
    until(path.read_text, lambda text: text.endswith("    " + sample.BLOCK))


def test_an_untitled_buffer(code):
    code.command("File: New Untitled Text File")
    until(lambda: code.text_of(".tab.active"), containing("Untitled"))
    code.page.keyboard.insert_text(TEXT)
    code.suggest()


def test_a_notebook_cell(code):
    cell = {"cell_type": "code", "source": TEXT, "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {"cells": [cell], "metadata": {"language_info": {"name": "python"}}, "nbformat": 4, "nbformat_minor": 2}
    (code.folder / "project/totals.ipynb").write_text(json.dumps(notebook))
    code.open("totals.ipynb")
    code.page.locator(".cell-editor-container .view-lines").wait_for()
    code.suggest()
