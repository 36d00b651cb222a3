"""`textDocument/copilotInlineEdit`, with a model that believes every proposal unless told otherwise."""

from dataclasses import replace

import numpy as np
import pytest

from smol_lsp.inference.completion.planner import Planner
from smol_lsp.inference.edits import finder
from smol_lsp.inference.edits.acceptance_model import fitted_weights
from smol_lsp.inference.jobs import Priority
from smol_lsp.server.history import history
from smol_lsp.server.keystroke import next_edits
from support.editor import PATIENCE_SECONDS, folders, in_process

REQUEST = "textDocument/copilotInlineEdit"
OURS = {"experimental": {"smol": {"nextEdits": True}}}
# A use that was changed leaves nothing broken, so the model has a say in what follows it.
SWAP = "def area(height):\n    look(count‸)\n    check(count)\n    log('é😀', count)\n    return count * height\n"
CODE = "def area(count‸, height):\n    check(count)\n    log('é😀', count)\n    return count * height\n"


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    monkeypatch.setattr(next_edits, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(next_edits, "FRESH_SECONDS", 0)
    monkeypatch.setattr(history, "_BURST_SECONDS", 0)


@pytest.fixture(autouse=True)
def only_the_model_judges(monkeypatch):
    """So that a new fit changes nothing here."""
    weights = replace(fitted_weights(), bar=0.3, bar_when_repeated=0.3, model=np.array([0, 0, 1, 0]))
    monkeypatch.setattr(finder, "fitted_weights", lambda: weights)


def rename(editor, name="width"):
    for _ in "count":
        editor.backspace()
    for key in name:
        editor.type(key)


def start_asking(editor, **more):
    params = {"textDocument": {"uri": editor.uri, "version": 2}, "position": editor.position(editor.cursor)}
    return editor.request(REQUEST, params | more)


def ask(editor, **more):
    return editor.reply(start_asking(editor, **more))["result"]["edits"]


def span(editor, edit):
    places = range(len(editor.text) + 1)
    return [next(i for i in places if editor.position(i) == edit["range"][edge]) for edge in ("start", "end")]


def accept(editor):
    (edit,) = ask(editor)
    start, end = span(editor, edit)
    editor.edit(start, end, edit["text"])
    editor.cursor = start + len(edit["text"])
    editor.call("workspace/executeCommand", edit["command"])
    return start


def lines_offered(editor):
    return [edit["range"]["start"]["line"] for edit in ask(editor)]


def why(editor):
    return editor.call("smol/explain")["nextEdit"]["reason"]


@pytest.fixture
def renamed(editor, model):
    # With a debounce there is no speculation to interrupt the idle work.
    rename(editor.start({"debounceMs": 1}, capabilities=OURS).ready(CODE))
    return editor


@pytest.fixture
def swapped(editor, model):
    rename(editor.start({"debounceMs": 1}, capabilities=OURS).ready(SWAP))
    return editor


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_typed_rename_is_followed_to_each_use(editor, model, encoding, line_end):
    rename(editor.start(encoding=encoding, capabilities=OURS).ready(CODE.replace("\n", line_end)))
    for _ in range(3):
        (edit,) = ask(editor)
        assert editor.text[slice(*span(editor, edit))] == "count" and edit["text"] == "width"
        assert edit["textDocument"] == {"uri": editor.uri, "version": 2} and why(editor) == "shown"
        accept(editor)
    assert editor.text == CODE.replace("‸", "").replace("count", "width").replace("\n", line_end)
    assert ask(editor) == [] and why(editor) == "nothing"


def test_a_copilot_client_gets_a_whole_line_where_it_would_miscount(editor, model):
    rename(editor.start(encoding="utf-8").ready(CODE))
    accept(editor)
    (edit,) = ask(editor)
    assert edit["range"]["start"]["character"] == 0 and edit["text"] == "    log('é😀', width)"


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize(("old", "new"), [("    debug(job)\n", ""), ("", "    job.check()\n")])
def test_lines_are_deleted_and_added_up_to_the_last(editor, model, old, new, ending):
    blocks = [f"def {name}():\n    job = load('{name}')\n" for name in "abcd"]
    editor.start().ready("".join(block + old for block in blocks)[:-1] + ending)
    for number in range(3):
        start = len("".join(blocks[: number + 1])) + number * len(new)
        editor.edit(start, start + len(old), new)
        editor.cursor = start
    accept(editor)
    assert editor.text == "".join(block + new for block in blocks)[:-1] + ending


def test_the_model_judges_a_diff_and_can_refuse(swapped, model):
    model.probability = 0.001
    assert ask(swapped) == [] and why(swapped) == "low confidence"
    history = "@@\n-    look(count)\n+    look(width)\n"
    assert model.scored[0] == history + "@@\n     look(width)\n-    check(count)\n+    check(width)\n"


def test_the_model_is_not_asked_about_a_certain_edit(renamed, model):
    accept(renamed)
    assert model.scored == [] and renamed.call("smol/explain")["nextEdit"]["confidence"] == 1


def test_a_half_typed_name_waits_until_it_is_whole_or_left(editor, model):
    model.script = "th, height):"
    rename(editor.start().ready(CODE), "wid")
    assert ask(editor) == [] and why(editor) == "half typed"
    assert [edit["text"] for edit in ask(editor, position={"line": 0, "character": 0})] == ["wid"]
    model.script = ", height):"
    editor.type("t")
    editor.type("h")
    assert [edit["text"] for edit in ask(editor)] == ["width"]


def test_a_dismissed_edit_never_comes_back(renamed):
    assert lines_offered(renamed) == [1]
    renamed.notify("smol/editDismissed", {})
    renamed.edit(0, 0, "\n")
    assert 2 not in lines_offered(renamed)


def test_nor_does_one_that_a_copilot_client_showed_and_the_user_passed_over(renamed):
    assert lines_offered(renamed) == [1]
    renamed.notify("textDocument/didShowInlineEdit", {"item": {}})
    renamed.edit(len(renamed.text), len(renamed.text), "\n")
    assert 1 not in lines_offered(renamed)


@pytest.mark.parametrize("is_changed", [True, False])
def test_nor_does_one_that_sidekick_cleared_without_a_word(editor, model, is_changed):
    rename(editor.start().ready(CODE))
    editor.notify("textDocument/didFocus", {"textDocument": {"uri": editor.uri}})
    assert lines_offered(editor) == [1]
    if is_changed:
        editor.edit(len(editor.text), len(editor.text), "\n")
    assert 1 not in lines_offered(editor)


def test_a_long_document_that_is_sent_whole_gets_next_edits(editor, model):
    editor.start().ready(CODE + "pass\n" * 60_000)
    editor.set_text(editor.uri, editor.text.replace("count", "width", 1))
    assert lines_offered(editor) == [1]


def test_an_undone_edit_is_not_offered_again_nor_learnt_backwards(renamed):
    start = accept(renamed)
    renamed.edit(start, start + 5, "count")
    assert lines_offered(renamed) == [2]
    accept(renamed), accept(renamed)
    assert ask(renamed) == [] and "check(count)" in renamed.text


def test_a_key_ends_the_request_at_once(swapped, model):
    model.may_step.clear()
    model.started.clear()
    request = start_asking(swapped, context={"triggerKind": 1})
    assert model.started.wait(60)
    swapped.edit(0, 0, "\n\n")
    assert swapped.reply(request)["result"] == {"edits": []}
    model.may_step.set()
    assert lines_offered(swapped) == [4]


def test_a_completion_goes_first_and_the_edit_still_comes(editor, model):
    editor.start({"debounceMs": 1}).ready(SWAP)
    rename(editor)
    model.may_step.clear()
    model.script = ", depth"
    edit = start_asking(editor, position={"line": 0, "character": 0})
    assert model.started.wait(60)
    completion = editor.start_asking(invoked=True)
    while not model.prompts:
        editor.why()
    model.may_step.set()
    assert editor.reply(edit)["result"]["edits"] and editor.reply(completion)
    assert len(model.scored) > len(set(model.scored))


@pytest.fixture
def speculation(editor, model):
    """A rename is pasted, and the model is stuck on the completion there. Gives that job."""
    editor.start().ready(SWAP)
    model.script = ", depth"
    model.may_step.clear()
    editor.edit(editor.cursor - len("count"), editor.cursor, "width")
    assert model.started.wait(PATIENCE_SECONDS)
    (job,) = editor.worker._queue
    return job


def test_speculation_waits_for_the_edit_and_then_goes_on(editor, model, speculation):
    request = start_asking(editor)
    while not model.scored:
        editor.why()
    assert not speculation.result.done()
    model.may_step.set()
    assert editor.reply(request)["result"]["edits"]
    assert speculation.result.result(PATIENCE_SECONDS).pieces


def test_a_request_that_joined_the_speculation_does_not_wait(editor, model, speculation):
    completion = editor.start_asking()
    while speculation.priority is not Priority.REQUEST:
        editor.why()
    edit = start_asking(editor)
    while not any(job.priority is Priority.NEXT_EDIT for job in editor.worker._queue):
        editor.why()
    assert not speculation.interrupt.is_set()
    model.may_step.set()
    assert editor.reply(completion)["result"] is not None and editor.reply(edit)["result"]["edits"]


def test_the_next_in_a_chain_is_scored_before_it_is_asked_for(swapped, model):
    (edit,) = ask(swapped)
    swapped.call("smol/idle")
    assert "+    log('é😀', width)" in model.scored[-1]
    model.probability = 0
    swapped.edit(*span(swapped, edit), edit["text"])
    assert lines_offered(swapped) == [3]


@pytest.mark.parametrize(
    "params",
    [
        {"textDocument": {"uri": "file:///project/main.py", "version": 1}},
        {"position": 3},
        {"textDocument": {"uri": "x"}},
    ],
)
def test_another_version_or_a_bad_request_gets_no_edit_and_no_error(renamed, params):
    assert ask(renamed, **params) == [] and ask(renamed)


@pytest.mark.parametrize("settings", [{"nextEdits": False}, {"trigger": "manual"}, {"disabledLanguages": ["py"]}])
def test_off_means_no_work(renamed, model, settings):
    renamed.configure(**settings)
    assert ask(renamed) == [] and why(renamed) == "off" and model.scored == []
    assert bool(renamed.server.documents.history.recent()) != ("nextEdits" in settings)


@pytest.fixture
def two_files(editor, model, tmp_path):
    """A function is renamed in lib.py, and main.py calls it."""

    def start(caller="print(lib.count(1))\n", capabilities=OURS):
        editor.start(capabilities=capabilities, workspaceFolders=folders(tmp_path))
        editor.open(caller, uri=(tmp_path / "main.py").as_uri())
        editor.ready(
            "def count‸(x):\n    return x\n\nprint(count(1))\nprint(count(1))\n", uri=(tmp_path / "lib.py").as_uri()
        )
        rename(editor)
        accept(editor), accept(editor)
        return editor

    return start


def test_another_open_file_comes_last_with_its_own_version(two_files, tmp_path):
    (edit,) = ask(two_files())
    assert edit["textDocument"] == {"uri": (tmp_path / "main.py").as_uri(), "version": 1}


@pytest.mark.parametrize("reason", ["main.py", "lib.py", "excluded", "a secret", "another client"])
def test_another_file_is_left_alone(two_files, model, tmp_path, reason):
    """A file that git ignores neither gives nor takes."""
    (tmp_path / (".smolignore" if reason == "excluded" else ".gitignore")).write_text(
        reason.replace("excluded", "main.py")
    )
    caller = "lib.count(password='canary')\n" if reason == "a secret" else "lib.count(1)  # canary\n"
    editor = two_files(caller, None if reason == "another client" else OURS)
    assert ask(editor) == [] and not any("canary" in prompt for prompt in model.scored)


def test_a_file_that_is_excluded_while_the_model_runs_gets_no_edit(editor, model, tmp_path):
    editor.start({"debounceMs": 1}, workspaceFolders=folders(tmp_path)).ready(SWAP, uri=(tmp_path / "a.py").as_uri())
    rename(editor)
    model.may_step.clear()
    request = start_asking(editor)
    assert model.started.wait(60)
    (tmp_path / ".smolignore").write_text("a.py")
    model.may_step.set()
    assert editor.reply(request)["result"] == {"edits": []} and why(editor) == "excluded"


def test_a_line_that_is_too_long_is_named_as_the_cause(editor, model):
    editor.start().ready("x = 1\n" + "f(count), " * 8000 + "‸" + "f(count), " * 1000 + "\ny = 2\n")
    editor.type("a")
    assert ask(editor) == [] and "line is too long" in editor.call("smol/explain")["nextEdit"]["message"]


@pytest.mark.parametrize("next_edits", [True, False])
@pytest.mark.parametrize("sends_ranges", [True, False])
def test_deleted_text_is_remembered_only_with_next_edits(editor, model, next_edits, sends_ranges):
    model.script = "len(values)\n"
    editor.start({"nextEdits": next_edits}).ready("total = len(values)‸\n")
    if sends_ranges:
        editor.edit(8, editor.cursor, "")
    else:
        editor.text, editor.cursor = "total = \n", 8
        editor.set_text(editor.uri, editor.text)
    assert editor.texts() == ([] if next_edits else ["len(values)"])


def test_a_deleted_secret_enters_no_prompt(editor, model):
    editor.start().ready("password = 'canary'\n\n" + SWAP)
    editor.edit(11, 19, "ask()")
    rename(editor)
    ask(editor)
    assert model.scored and not any("canary" in prompt for prompt in model.scored)


@pytest.mark.parametrize("is_reloaded", [True, False])
def test_a_reload_from_disk_teaches_nothing(editor, model, tmp_path, is_reloaded):
    path, text = tmp_path / "a.py", CODE.replace("‸", "")
    editor.start().ready(CODE, uri=path.as_uri())
    changed = text.replace("count", "width", 1)
    path.write_text(changed if is_reloaded else text, encoding="utf-8")
    editor.set_text(editor.uri, changed)
    assert bool(ask(editor)) != is_reloaded


def test_an_unsaved_document_is_not_compared_with_a_file_of_its_name(editor, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    editor.start().ready(CODE, uri="untitled:a.py")
    changed = editor.text.replace("count", "width", 1)
    (tmp_path / "a.py").write_text(changed, encoding="utf-8")
    editor.set_text(editor.uri, changed)
    assert ask(editor)


def test_completion_keeps_its_cache_and_its_idle_work(tiny_model, monkeypatch):
    grow, grown = Planner.grow, []

    def interrupted_once(planner, query, cancel):
        grown.append(query)
        while len(grown) == 1:
            cancel.check()
        grow(planner, query, cancel)

    monkeypatch.setattr(Planner, "grow", interrupted_once)
    with in_process() as editor:
        rename(editor.start({"model": tiny_model, "debounceMs": 1}).ready(SWAP))
        editor.ask()
        while not grown:
            editor.why()
        loaded = editor.worker.lifecycle.model
        before = [slot.tokens for slot in loaded.kv.slots]
        ask(editor)
        assert loaded.for_next_edits.kv.slots[0].tokens
        editor.call("smol/idle")
        assert len(grown) == 2
        after = [slot.tokens for slot in loaded.kv.slots]
        assert [bool(tokens) for tokens in before] == [bool(tokens) for tokens in after]
        assert max(before)[:40] == max(after)[:40]
