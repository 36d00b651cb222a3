"""Several windows in one process: what they share, what they don't, and whose turn it is."""

import gc
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
from editors.drivers.waiting import until

from smol_lsp.inference import jobs
from smol_lsp.inference.jobs import Job, Priority, User, next_job
from smol_lsp.inference.loading import loader
from smol_lsp.inference.runtime import cuda_driver
from smol_lsp.inference.runtime.device import CPU, CUDA
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.models.errors import SmolError
from smol_lsp.server.documents.documents import Document
from smol_lsp.server.window import Shared
from support.checkpoints import TINY_CONFIG, tiny_tensors, write_checkpoint
from support.editor import PATIENCE_SECONDS, folders, in_process
from support.scripted import ScriptedModel, evidence_text
from support.stored import stored_texts

INVOKED, AUTOMATIC = True, False


@pytest.fixture
def shared():
    yield (made := Shared())
    made.workers.close()


@pytest.fixture
def window(shared, no_time_limits):
    """Opens one more."""
    with ExitStack() as stack:
        yield lambda *settings, **params: stack.enter_context(in_process(shared=shared)).start(*settings, **params)


@pytest.fixture
def models(monkeypatch):
    """A scripted model for each name, which writes that name and takes 3 GB of `device`."""
    made = SimpleNamespace(device=CPU, loads=[], by_name={})

    def load(config, report, cancel, avoid, make_room):
        make_room(made.device, 3e9)
        made.loads.append(config.model)
        made.by_name[config.model] = ScriptedModel(f"{config.model}\n")
        return loader.Loaded(made.by_name[config.model], "Scripted.")

    monkeypatch.setattr(loader, "load", load)
    return made


def test_windows_with_one_model_share_it_whatever_else_they_set(window, model, tmp_path):
    model.script = "price\n"
    strict = window({"diskCache": False, "minConfidence": 0.9, "exclude": ["b.py"]}, workspaceFolders=folders(tmp_path))
    assert strict.ready("total = ‸", uri=(tmp_path / "a.py").as_uri()).texts() == ["price"]
    strict.until_idle()
    assert not stored_texts()
    other = window(workspaceFolders=folders(tmp_path)).ready("cost = ‸", uri=(tmp_path / "b.py").as_uri())
    assert other.texts() == ["price"] and model.loads == 1
    other.until_idle()
    assert stored_texts()
    strict.open("cost = ‸", uri=other.uri)
    assert not strict.texts() and strict.why() == "excluded"


def test_one_file_in_two_windows_is_two_texts(window, model, monkeypatch):
    """A warm frame may be used with a stale suffix, so this model makes any other look slow."""
    cache = SimpleNamespace(speed=Speed([1, 640], [0.001, 60]), prefill=lambda *_, **__: None, release=lambda _: None)
    cache.reusable = lambda tokens: len(tokens) * any(tokens == each.tokens for each in model.prompts)
    monkeypatch.setattr(model, "cache", cache, raising=False)
    text = "total = ‸\n" + "print(total)\n" * 12
    window().ready(text + "canary_one\n").ask(INVOKED)
    assert "canary_one" in model.prompt_text
    other = window().ready(text + "other\n")
    other.ask()
    assert "canary" not in model.prompt_text + evidence_text(model.evidence) + str(other.call("smol/prompt"))


def test_a_window_that_closes_leaves_no_text_and_no_thread(shared, window, tiny_model):
    settings = {"model": tiny_model, "device": "cpu", "maxTokens": 2}
    window(settings).ready("x = ‸").ask()
    threads = set(threading.enumerate())
    with in_process(shared=shared) as editor:
        editor.start(settings).ready("total = ‸", uri="untitled:leaving").ask()
        worker = editor.worker
    del editor
    until(lambda: set(threading.enumerate()) - threads, set())
    until(lambda: len(worker.lifecycle._engines), 1)
    gc.collect()
    assert not [each for each in gc.get_objects() if isinstance(each, Document) and "leaving" in each.uri]


def test_the_index_is_shared_under_the_same_rules_alone(window, model, tmp_path):
    (tmp_path / "private.py").write_text("canary_private = 1\n")

    def opened(**settings):
        editor = window(settings, workspaceFolders=folders(tmp_path))
        editor.ready("total = ‸", uri=(tmp_path / "main.py").as_uri()).call("smol/idle")
        return editor

    def knows(editor):
        editor.ask(INVOKED)
        editor.until_idle()
        return "canary_private" in evidence_text(model.evidence)

    first, same = opened(), opened(maxTokens=9)
    excluding, unindexed = opened(exclude=["private.py"]), opened(projectContext="open")
    assert [knows(each) for each in (first, same, excluding, unindexed)] == [True, True, False, False]
    index = first.server.window.workspace.index
    assert same.server.window.workspace.index is index
    first.configure(exclude=["private.py"])
    assert not knows(first) and knows(same)
    same.configure(projectContext="none")
    assert not knows(same) and not index._states


def test_each_model_runs_by_itself_and_goes_with_its_last_window(shared, window, models):
    one, two = (window({"model": name}).ready("x = ‸") for name in ("one", "two"))
    models.by_name["one"].may_step.clear()
    stuck = one.start_asking()
    assert two.texts() == ["two"]
    models.by_name["one"].may_step.set()
    assert one.reply(stuck)["result"][0]["insertText"] == "one"
    two.configure(model="one")
    assert two.texts(INVOKED) == ["one"] and models.loads == ["one", "two"]
    assert shared.workers.loaded() == ["one on cpu"]


@pytest.mark.parametrize("device", [CPU, CUDA], ids=lambda device: device.name)
def test_the_model_unused_for_longest_makes_room(window, models, monkeypatch, device):
    models.device = device
    monkeypatch.setattr(cuda_driver, "total_memory", lambda: 8e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9, available=8e9))
    one, two = (window({"model": name}).ready("x = ‸") for name in ("one", "two"))
    one.ask(INVOKED)
    since = len(two.messages)
    three = window({"model": "three"}).ready("x = ‸")
    assert "make room" in two.wait_state("idle", since)["message"]
    assert (one.texts(INVOKED), three.texts(INVOKED), two.texts(INVOKED)) == (["one"], ["three"], ["two"])
    assert models.loads == ["one", "two", "three", "two"]


def test_one_window_turned_off_takes_nothing_from_another(window, model):
    model.script = "price\n"
    one, two = (window({"idleUnloadSeconds": seconds}).ready("x = ‸") for seconds in (0, 0.01))
    two.configure(enabled=False)
    two.wait_state("off")
    assert one.texts() == ["price"] and model.loads == 1
    one.configure(enabled=False)
    until(lambda: one.worker.lifecycle.model, None)


def test_a_window_that_joins_a_failed_model_tries_again_at_once(window, monkeypatch):
    tries = []

    def load(*_):
        tries.append(1)
        if len(tries) == 1:
            raise SmolError("No network.")
        return loader.Loaded(ScriptedModel(), "Scripted.")

    monkeypatch.setattr(loader, "load", load)
    monkeypatch.setattr("smol_lsp.inference.loading.lifecycle._FIRST_RETRY_SECONDS", 600)
    first = window()
    first.open("x = ‸")
    first.wait_state("error")
    window().ready("x = ‸")
    first.wait_state("ready")


def test_a_window_that_joins_gets_the_models_files_as_they_are_now(window, tmp_path):
    settings = {"model": str(write_checkpoint(tmp_path / "model")), "device": "cpu", "precision": "float32"}
    first = window(settings).ready("x = ‸")
    loaded = first.worker.lifecycle.model
    window(settings).ready("x = ‸").until_idle()
    assert first.worker.lifecycle.model is loaded
    write_checkpoint(tmp_path / "model", tiny_tensors(TINY_CONFIG, seed=1))
    since = len(first.messages)
    window(settings)
    first.wait_state("ready", since)
    assert first.worker.lifecycle.model.identity != loaded.identity


def test_a_key_interrupts_another_windows_long_request_which_then_goes_on(window, model, monkeypatch):
    monkeypatch.setattr(jobs, "_GREEDY_SHARE", 1)
    one, two = window().ready("first = ‸"), window().ready("second = ‸")
    model.script, generate = "price\n", model.generate

    def slow_for_the_first(prompt, options, bans_blank_line, cancel, **more):
        while b"first" in model.tokenizer.spell(prompt.tokens) and not typed.wait(0.002):
            model.started.set()
            cancel.check()
        return generate(prompt, options, bans_blank_line, cancel, **more)

    typed = threading.Event()
    monkeypatch.setattr(model, "generate", slow_for_the_first)
    long = one.start_asking(INVOKED)
    assert model.started.wait(PATIENCE_SECONDS)
    assert two.texts() == ["price"] and not [each for each in one.replies() if each["id"] == long]
    typed.set()
    assert one.reply(long)["result"][0]["insertText"] == "price"


def test_whose_turn_it_is():
    def winner(*entries):
        queue = {Job(priority, None, is_invoked): user for user, priority, is_invoked in entries}
        return list(queue).index(next_job(queue))

    earlier, typist, flood, other_flood = (User(None) for _ in range(4))
    for user in (earlier, typist):
        user.asked()
    for user in (other_flood, flood):
        user.served(10)
        user.asked()
    assert winner((earlier, Priority.REQUEST, AUTOMATIC), (typist, Priority.SPECULATION, AUTOMATIC)) == 1
    assert winner((earlier, Priority.NEXT_EDIT, AUTOMATIC), (typist, Priority.IDLE, AUTOMATIC)) == 0
    assert winner((typist, Priority.NEXT_EDIT, AUTOMATIC), (typist, Priority.REQUEST, INVOKED)) == 1
    assert winner((typist, Priority.REQUEST, INVOKED), (earlier, Priority.REQUEST, AUTOMATIC)) == 1
    assert winner((flood, Priority.REQUEST, AUTOMATIC), (typist, Priority.REQUEST, INVOKED)) == 1
    assert winner((flood, Priority.REQUEST, AUTOMATIC), (other_flood, Priority.NEXT_EDIT, AUTOMATIC)) == 1
    # Requests that take no time are a flood too.
    for _ in range(200):
        typist.asked()
    assert winner((typist, Priority.REQUEST, AUTOMATIC), (earlier, Priority.NEXT_EDIT, AUTOMATIC)) == 1


@pytest.mark.parametrize("kind", ["tiny_model", "tiny_hybrid"])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_four_windows_each_stay_warm_and_get_what_they_would_alone(window, kind, as_on_a_gpu, request):
    """A GPU has one slot at first, whose rows can't be copied."""
    settings = {
        "model": request.getfixturevalue(kind),
        "device": "cpu",
        "precision": "float32",
        "contextTokens": 300,
        "maxTokens": 4,
    }
    texts = ["".join(f"{letter}{number} = {number}\n" for number in range(200)) + "x‸" for letter in "abcd"]
    editors = [window(settings).ready(text) for text in texts]
    kv = editors[0].worker.lifecycle.model.kv
    if as_on_a_gpu:
        del kv.slots[1:]
        kv._least_free, kv._readable = 1, lambda free: free
    first_answers = [(each.texts(INVOKED), each.until_idle())[0] for each in editors]
    # The last one moves about, which takes every slot that it may.
    for line in (40, 90, 140, 190):
        editors[-1].ask(INVOKED, position={"line": line, "character": 2})
    editors[0].worker.lifecycle.model.predictions.clear()
    for editor, answer in zip(editors[:3], first_answers, strict=False):
        assert editor.texts(INVOKED) == answer
        how = editor.call("smol/explain")
        assert how["reusedTokens"] == how["promptTokens"] > 200
    assert len(kv.slots) == (4 if as_on_a_gpu else 5)
    with in_process() as alone:
        assert alone.start(settings).ready(texts[1]).texts(INVOKED) == first_answers[1]
