"""A fault on the worker costs one empty answer, and the status says what happened."""

import logging

import numpy as np
import pytest

from smol_lsp.inference.completion import engine
from smol_lsp.inference.completion.planner import Planner
from smol_lsp.inference.loading import lifecycle
from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import CPU, WEBGPU
from smol_lsp.inference.runtime.kv_cache import KvCache

pytestmark = pytest.mark.causes_errors


def run_out_of_memory(cache, slot):
    np.empty(2**60, np.uint8)


def poison_the_cache(cache, slot):
    slot.buffer.array[:] = np.nan


def lose_the_buffers(cache, slot):
    slot.buffer.tensors.reverse()
    slot.buffer.tensors[0] = type(slot.buffer.tensors[0]).ortvalue_from_numpy(np.zeros(1, np.float32))
    cache._session._bound = None


@pytest.fixture
def faults(monkeypatch):
    """Each function put in this list strikes one pass that has a past."""
    waiting, extend = [], KvCache.extend

    def struck(cache, slot, past, *others):
        if waiting and past:
            waiting.pop()(cache, slot)
        return extend(cache, slot, past, *others)

    monkeypatch.setattr(KvCache, "extend", struck)
    return waiting


@pytest.fixture
def settings(tiny_model):
    return {"model": tiny_model, "trigger": "manual", "diskCache": False, "maxTokens": 12, "precision": "float32"}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(run_out_of_memory, "out of memory"), (poison_the_cache, "not finite"), (lose_the_buffers, "rank")],
)
def test_the_session_is_rebuilt(editor, faults, settings, fault, cause):
    editor.start(settings).open("total = ‸")
    faults.append(fault)
    assert editor.ask(invoked=True) == []
    assert editor.ask(invoked=True)
    status = editor.notifications("smol/status")[-1]
    assert status["state"] == "ready"
    assert "Restarted after a fault" in status["message"] and cause in status["message"]


@pytest.fixture
def pretend_gpu(monkeypatch):
    """The CPU's session under WebGPU's name."""
    require, open_session = providers.require, providers.open_session
    monkeypatch.setattr(providers, "require", lambda name: None if name is WEBGPU else require(name))
    monkeypatch.setattr(providers, "open_session", lambda bundle, name, threads, *_: open_session(bundle, CPU, threads))


def test_a_device_that_keeps_failing_is_left_for_the_cpu(editor, faults, settings, pretend_gpu):
    editor.start(settings).open("total = ‸")
    faults += [poison_the_cache] * 2
    assert [bool(editor.ask(invoked=True)) for _ in range(3)] == [False, False, True]
    ready = [status for status in editor.notifications("smol/status") if status["state"] == "ready"]
    assert [status["device"] for status in ready] == ["webgpu", "webgpu", "cpu"]
    assert "Not webgpu: It failed while in use" in ready[-1]["message"]


def test_a_device_whose_output_is_wrong_is_passed_over(editor, settings, pretend_gpu, monkeypatch):
    open_session = providers.open_session

    def garbling(bundle, name, threads, *_):
        session = open_session(bundle, name, threads)
        if name is WEBGPU:
            run = session.run
            session.run = lambda buffer, past, ids, **others: run(buffer, past, [n + 1 for n in ids], **others)
        return session

    monkeypatch.setattr(providers, "open_session", garbling)
    editor.start(settings).open("total = ‸")
    assert editor.ask(invoked=True)
    assert editor.wait_state("ready")["device"] == "cpu"
    (warning,) = editor.notifications("window/showMessage")
    assert "Not webgpu: Its output is wrong" in warning["message"]


def test_a_named_device_that_fails_is_an_error_that_is_told_once(editor, settings, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    editor.start(settings | {"device": "cuda", "precision": "auto", "trigger": "auto"}).open("total = ‸")
    for char in "abc":
        editor.type(char)
        assert editor.ask(invoked=True) == []
    assert editor.why() == "error"
    (error,) = editor.notifications("window/showMessage")
    assert "cuda: " in error["message"] and "set `device` to auto" in error["message"]
    editor.configure(device="cpu")
    assert editor.ask(invoked=True)


def test_idle_work_that_keeps_failing_is_given_up(editor, settings, monkeypatch):
    monkeypatch.setattr(Planner, "grow", lambda *arguments: run_out_of_memory(None, None))
    editor.start(settings | {"trigger": "auto"}).ready("total = ‸")
    for char in "abcde":
        editor.type(char)
        assert editor.ask(invoked=True)
        editor.until_idle()
    assert [status["state"] for status in editor.notifications("smol/status")].count("ready") == 3
    (warning,) = editor.notifications("window/showMessage")
    assert "Idle work kept failing" in warning["message"] and "out of memory" in warning["message"]


def test_a_mistake_in_text_code_costs_one_answer_and_is_not_quoted(editor, settings, pretend_gpu, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "smol_lsp")
    editor.start(settings).open("canary = ‸")
    with monkeypatch.context() as patch:
        patch.setattr(engine, "judge", lambda cursor, *others: int(cursor.typed))
        assert [editor.ask(invoked=True) for _ in range(5)] == [[]] * 5
        assert editor.why() == "error"
    assert editor.ask(invoked=True)
    assert [s["device"] for s in editor.notifications("smol/status") if s["state"] == "ready"] == ["webgpu"]
    logged = "".join(record.getMessage() for record in caplog.records if record.name.startswith("smol_lsp"))
    assert "ValueError" in logged and "canary" not in logged + str(editor.notifications("smol/status"))


@pytest.mark.parametrize(("owner", "step"), [(lifecycle, "_new_warning"), (engine.Engine, "close")])
def test_the_worker_survives_an_error_in_loading_or_unloading(editor, settings, monkeypatch, owner, step):
    editor.start(settings).open("total = ‸")
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, lambda *arguments: 1 / 0)
        editor.ask(invoked=True)
        editor.call("workspace/executeCommand", {"command": "smol.reset"})
        assert "ZeroDivisionError" in editor.wait_state("error")["message"]
    assert editor.ask(invoked=True)
