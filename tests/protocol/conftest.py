import pytest

from smol_lsp.inference.completion import engine
from smol_lsp.inference.loading import loader
from smol_lsp.server.keystroke import completer
from support.editor import in_process
from support.scripted import ScriptedModel


@pytest.fixture
def model(monkeypatch):
    scripted = ScriptedModel()
    scripted.loads = 0

    def load(*arguments):
        scripted.loads += 1
        return loader.Loaded(scripted, "Scripted.")

    monkeypatch.setattr(loader, "load", load)
    return scripted


@pytest.fixture
def editor(monkeypatch):
    # No answer may depend on how busy this machine is.
    monkeypatch.setattr(completer, "_AUTOMATIC_DECODE_SECONDS", 600)
    monkeypatch.setattr(completer, "_INVOKED_DECODE_SECONDS", 600)
    monkeypatch.setattr(completer, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(engine, "_ALTERNATIVE_SECONDS", 600)
    with in_process() as running:
        yield running
