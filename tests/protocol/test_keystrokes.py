"""One keystroke's policy."""

import threading
from dataclasses import replace
from pathlib import Path

import pytest

from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.jobs import Job, Priority
from smol_lsp.inference.loading import loader
from smol_lsp.inference.query import Completion, Evidence, Options, Passage, Piece
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.verdict import judge
from smol_lsp.inference.workers import Lease
from smol_lsp.server.documents import excerpts
from smol_lsp.server.keystroke import completer, type_through
from smol_lsp.server.keystroke.type_through import TypeThroughCache
from support.editor import PATIENCE_SECONDS, folders, in_process
from support.scripted import evidence_text, query_at

SETTINGS = {"diskCache": False, "minConfidence": 0.5}


def test_type_through_and_backspace_need_no_model(editor, model):
    model.script = "sum(values)\n"
    editor.start(SETTINGS).ready("total = ‸\n")
    assert editor.texts() == ["sum(values)"]
    editor.type("su")
    assert editor.texts() == ["m(values)"]
    editor.backspace()
    assert editor.texts() == ["um(values)"]
    editor.type("um()")
    editor.cursor -= 1
    assert editor.tab() == "total = sum(values)\n"
    assert [prompt.tokens for prompt in model.prompts].count(model.prompts[0].tokens) == 1
    assert model.steps < 2 * len(model.script) + 4


def test_a_verdict_that_was_foreseen_serves_only_the_same_question(monkeypatch):
    def texts(cache, query):
        return [each.text for each in cache.find(read_cursor(query)).suggestions]

    asked, cache, judged = query_at("total = ‸", invoked=False, min_confidence=0.5), TypeThroughCache(), []
    monkeypatch.setattr(type_through, "judge", lambda *question: judged.append(question) or judge(*question))
    cache.store(asked, Completion(pieces=(Piece("sum(values)", 0.9), Piece("\n", 1), Piece("x", 0.1))))
    cache.foresee(asked, "")
    typed = replace(asked, before="total = s")
    assert texts(cache, typed) == ["um(values)"] and len(judged) == 1
    passages = (Passage("b.py", "b.py", "x = 1\n"),)
    changes = {"evidence": Evidence(is_broad=True), "options": Options(min_confidence=1), "passages": passages}
    for count, (name, value) in enumerate(changes.items(), 2):
        cache.find(read_cursor(replace(typed, **{name: value})))
        assert len(judged) == count


def test_a_hidden_answer_shows_once_its_doubtful_start_is_typed(editor, model):
    model.script = [("l", 0.4), ("en(xs)\n", 1.0)]
    editor.start(SETTINGS).ready("total = ‸\n")
    assert editor.ask() == []
    assert editor.why() == "low confidence"
    editor.type("l")
    assert editor.texts() == ["en(xs)"]
    assert len(model.prompts) == 1


def test_work_starts_with_the_edit_and_the_request_joins_it(editor, model):
    model.script = "um(values)\n"
    editor.start(SETTINGS).ready("total = ‸\n")
    model.may_step.clear()
    editor.type("s")
    assert model.started.wait(PATIENCE_SECONDS)
    request = editor.start_asking()
    editor.why()
    model.may_step.set()
    assert editor.reply(request)["result"][0]["insertText"] == "um(values)"
    assert len(model.prompts) == 1


@pytest.mark.parametrize("change", ["edit", "close", "switch off"])
def test_an_answer_for_a_state_that_has_passed_is_empty(editor, model, change):
    model.script = "10\n"
    editor.start(SETTINGS | {"trigger": "manual"}).open("total = ‸\nlater\n")
    model.may_step.clear()
    request = editor.start_asking(invoked=True)
    assert model.started.wait(PATIENCE_SECONDS)
    if change == "edit":
        editor.edit(0, 0, "x")
    elif change == "close":
        editor.notify("textDocument/didClose", {"textDocument": {"uri": editor.uri}})
    else:
        editor.configure(enabled=False)
    assert editor.reply(request)["result"] == []


def test_a_block_follows_an_accept_and_one_line_follows_typing(editor, model):
    model.script = "10\nsecond = 2\nthird = 3\n"
    editor.start(SETTINGS).ready("first = ‸\n")
    assert editor.tab() == "first = 10\n"
    model.script = "\nsecond = 2\nthird = 3\n"
    assert editor.texts() == ["\nsecond = 2\nthird = 3"]


def test_an_automatic_request_does_not_wait_for_the_load(editor, model, monkeypatch):
    model.script, load = "10\n", loader.load
    model.may_step.clear()
    monkeypatch.setattr(loader, "load", lambda *arguments: model.may_step.wait() and load(*arguments))
    editor.start(SETTINGS).open("total = ‸")
    waiting = editor.start_asking(invoked=True)
    assert editor.ask() == []
    assert editor.why() == "loading"
    model.may_step.set()
    assert editor.reply(waiting)["result"][0]["insertText"] == "10"


def test_debouncing_runs_the_model_for_the_last_key_only(editor, model):
    model.script = "10\n"
    editor.start(SETTINGS | {"debounceMs": 1500}).ready("total = ‸")
    requests = [editor.type(char) or editor.start_asking() for char in "abc"]
    assert [len(editor.reply(request)["result"]) for request in requests] == [0, 0, 1]
    assert len(model.prompts) == 1


def test_an_invoked_request_gives_three_distinct_items_with_the_greedy_one_first(editor, tiny_model):
    editor.start({"model": tiny_model, "precision": "float32", "minConfidence": 0, "maxTokens": 300}).ready("total = ‸")
    (greedy,), items = editor.texts(), editor.texts(invoked=True)
    assert items[0] == greedy
    assert len(set(items)) == len(items) == 3


def test_reset_reloads_and_drops_the_caches(editor, model, home):
    model.script = "10\n"
    editor.start().ready("total = ‸")
    assert editor.texts() == ["10"]
    model.script, since = "20\n", len(editor.messages)
    editor.call("workspace/executeCommand", {"command": "smol.reset"})
    editor.wait_state("ready", since)
    assert (editor.texts(), model.loads) == (["20"], 2)


def test_answers_outlive_the_server_only_with_the_disk_cache(model, home):
    def ask(script, **settings):
        model.script = script
        with in_process() as editor:
            editor.start(settings, workspaceFolders=folders(Path("/project"))).ready("total = ‸")
            # A stored answer's key says whether the index was there.
            editor.call("smol/idle")
            texts = editor.texts()
            editor.until_idle()
            return texts

    assert ask("10\n", diskCache=False) == ["10"]
    assert not home.exists()
    assert (ask("20\n"), ask("30\n")) == (["20"], ["20"])


def test_an_idle_model_is_unloaded_and_the_next_key_brings_it_back(editor, model):
    editor.start(SETTINGS | {"idleUnloadSeconds": 0.05}).open("total = ‸")
    editor.wait_for(lambda message: "Unloaded while idle" in str(message))
    since = len(editor.messages)
    editor.type("x")
    editor.wait_state("ready", since)
    assert model.loads >= 2


def test_the_editors_settings_win_and_apply_live(editor, model):
    model.script = "one two three\n"
    editor.section = {"maxTokens": 4, "colour": "red"}
    editor.start({"maxTokens": 8, "topK": "many"}, capabilities={"workspace": {"configuration": True}}).ready("x = ‸")
    assert editor.texts() == ["one"]
    editor.section = {}
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    assert any(editor.texts() == ["one two"] for _ in range(1000))
    first, second = (shown["message"] for shown in editor.notifications("window/showMessage"))
    assert "initializationOptions, `topK`" in first and "`colour` is not a setting" in second


def test_the_gate_is_not_explained_before_the_editors_settings_come(editor, model):
    editor.answers_at_once, editor.section = False, {"minConfidence": 0.3}
    editor.start(capabilities={"workspace": {"configuration": True}})
    asked = editor.wait_for(lambda message: message.get("method") == "workspace/configuration")
    explaining = editor.request("smol/explain")
    editor.answer(asked)
    assert editor.reply(explaining)["result"]["minConfidence"] == 0.3


def test_clients_without_ghost_text_get_a_menu_item(editor, model):
    model.script = "lues) + 1\n"
    editor.start(SETTINGS, capabilities={"textDocument": {}}).ready("total = sum(va‸)")
    assert "completionProvider" in editor.capabilities
    params = {"textDocument": {"uri": editor.uri}, "position": editor.position(editor.cursor)}
    (item,) = editor.call("textDocument/completion", params)["items"]
    span = {"start": {"line": 0, "character": 12}, "end": {"line": 0, "character": 15}}
    assert item["textEdit"] == {"range": span, "newText": "values) + 1"}


def test_a_request_that_waits_for_the_load_is_released_by_an_edit(editor, model, monkeypatch):
    load = loader.load
    model.may_step.clear()
    monkeypatch.setattr(loader, "load", lambda *arguments: model.may_step.wait() and load(*arguments))
    editor.start(SETTINGS).open("total = ‸")
    waiting = editor.start_asking(invoked=True)
    editor.wait_state("loading")
    editor.type("x")
    assert editor.reply(waiting)["result"] == []
    model.may_step.set()


@pytest.mark.parametrize("other_work", ["an edit", "a request"])
@pytest.mark.parametrize("invoked", [True, False])
def test_work_for_one_document_never_drops_a_request_in_another(editor, model, other_work, invoked):
    model.script = "10\n"
    editor.start(SETTINGS).ready("started\n‸", uri="file:///project/build.py")
    log = editor.uri, editor.text, editor.cursor
    editor.open("total = ‸")
    model.may_step.clear()
    requests = [editor.start_asking(invoked)]
    assert model.started.wait(PATIENCE_SECONDS)
    editor.uri, editor.text, editor.cursor = log
    editor.type("step = ")
    if other_work == "a request":
        requests.append(editor.start_asking())
    editor.why()
    model.may_step.set()
    assert all(editor.reply(request)["result"][0]["insertText"] == "10" for request in requests)


@pytest.mark.parametrize("invoked", [True, False])
def test_a_related_file_that_changes_during_every_try_is_left_out_of_the_third(editor, model, monkeypatch, invoked):
    monkeypatch.setattr(completer, "FRESH_SECONDS", 0)
    model.script = "10\n"
    editor.start(SETTINGS).ready("limit = other_limit\ncanary = 1\n‸", uri="file:///project/build.py")
    related = editor.uri, editor.text, editor.cursor
    editor.open("limit = other_limit\ntotal = ‸")
    complete, began, may_go_on, quoted = Engine.complete, threading.Semaphore(0), threading.Semaphore(0), []

    def held(*arguments):
        began.release()
        assert may_go_on.acquire(timeout=PATIENCE_SECONDS)
        completion = complete(*arguments)
        quoted.append(("canary" in model.prompt_text, "canary" in evidence_text(model.evidence)))
        return completion

    monkeypatch.setattr(Engine, "complete", held)
    request = editor.start_asking(invoked)
    editor.uri, editor.text, editor.cursor = related
    for number in range(3):
        assert began.acquire(timeout=PATIENCE_SECONDS)
        editor.type(f"step = {number}\n")
        editor.why()
        may_go_on.release()
    assert editor.reply(request)["result"][0]["insertText"] == "10"
    assert quoted == [(True, True), (True, True), (False, False)]


def test_a_request_interrupts_speculation_in_another_document(editor, model):
    model.script = "10\n"
    editor.start(SETTINGS).ready("total = ‸")
    first = editor.uri, editor.text, editor.cursor
    editor.open("other = ‸", uri="file:///project/other.py")
    model.may_step.clear()
    editor.type("x")
    assert model.started.wait(PATIENCE_SECONDS)
    (speculation,) = editor.worker._queue
    editor.uri, editor.text, editor.cursor = first
    request = editor.start_asking()
    assert speculation.result.result(PATIENCE_SECONDS) is None
    model.may_step.set()
    assert editor.reply(request)["result"][0]["insertText"] == "10"


def test_text_prefetched_under_old_settings_is_not_served(editor, model, monkeypatch):
    late = []
    monkeypatch.setattr(
        Lease, "look_ahead", lambda self, query, on_progress: late.append(on_progress) or Job(Priority.IDLE, None)
    )
    model.script = "10\n"
    editor.start(SETTINGS).ready("total = ‸")
    assert editor.texts() == ["10"]
    editor.configure(promptStyle="plain")
    editor.why()
    late[0](Completion(pieces=(Piece("stale\n", 1),)))
    assert editor.texts() == ["10"]


def test_a_key_looks_at_a_bounded_number_of_cells(editor, model, monkeypatch):
    model.script = "10\n"
    editor.start(SETTINGS)
    for number in range(1500):
        editor.open(f"cell_{number} = ‸", uri=f"vscode-notebook-cell:/project/a.ipynb#W{number}")
    editor.wait_state("ready")
    looked_at, excerpt = [], excerpts.excerpt
    monkeypatch.setattr(excerpts, "excerpt", lambda cell: looked_at.append(cell) or excerpt(cell))
    assert editor.texts() == ["10"]
    assert model.prompt_text.endswith("cell_1498 = \n\ncell_1499 = ")
    assert len(set(looked_at)) == 200
