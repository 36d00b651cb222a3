"""What a model leaves on disk, and who may remove it."""

import json
import sys
from pathlib import Path

import pytest

from smol_lsp.models import store
from smol_lsp.models.build import int8_choice
from smol_lsp.models.build.formats import FORMATS, ROTATED_INT8
from smol_lsp.models.errors import SmolError
from support.hub import REPOSITORY


def has_download(home):
    return any(home.rglob("*.safetensors"))


def test_a_download_goes_once_the_cpu_has_its_bundle_and_the_model_works_offline(program, home):
    program.succeeds("pull", REPOSITORY, "--threads", "1")
    assert not has_download(home)
    assert json.loads(program.succeeds("models", "show", REPOSITORY, "--json", HF_HUB_OFFLINE="1"))["parameters"]
    assert "is ready" in program.succeeds("pull", REPOSITORY, "--threads", "1", HF_HUB_OFFLINE="1")
    assert "float32" in program.succeeds("pull", REPOSITORY, "--precision", "float32") and has_download(home)


def test_what_an_earlier_release_stored_stays_until_it_is_trimmed(program, home):
    program.succeeds("pull", REPOSITORY, "--precision", "int8")
    manifest = next(home.rglob("manifest.json"))
    earlier = json.dumps({k: v for k, v in json.loads(manifest.read_text()).items() if k != "layout"} | {"format": 1})
    manifest.write_text(earlier)
    assert "models trim" in program.succeeds("doctor", "--model", REPOSITORY, "--threads", "1")
    assert has_download(home) and manifest.read_text() == earlier
    assert json.loads(program.succeeds("models", "trim", REPOSITORY, "--json"))["freedBytes"] > 0
    assert not has_download(home) and not store.find_bundle(REPOSITORY, "int8").can_be_improved


def test_doctor_finds_damage_that_loads_and_trim_spares_a_local_model(program, tiny_model):
    bundle = store.ensure_bundle(tiny_model, "int8")
    graph = bundle.folder / "model.onnx"
    graph.write_bytes(graph.read_bytes().replace(b"smol-lsp", b"smol-lsq"))
    assert "model.onnx was damaged" in program.succeeds("doctor", "--model", tiny_model, "--threads", "1")
    program.succeeds("models", "trim", tiny_model)
    assert not store.find_bundle(tiny_model, "int8").changed_files() and has_download(Path(tiny_model))


def test_on_windows_a_bundle_in_use_stays_whole_and_the_editor_is_named(tiny_model, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(13, "Access is denied")

    bundle = store.ensure_bundle(tiny_model, "int8")
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(Path, "rename", refuse)
    with pytest.raises(SmolError, match="Close the editors"):
        store.remove(bundle.folder.parent)
    assert not bundle.changed_files()


@pytest.mark.parametrize(("seconds", "format"), [([1, 0.9], FORMATS["int8"]), ([1, 0.5], ROTATED_INT8)])
def test_the_rotated_product_is_taken_only_where_it_is_clearly_faster(monkeypatch, seconds, format):
    times, timed = iter(seconds * 100), int8_choice._seconds
    monkeypatch.setattr(int8_choice, "_seconds", lambda *arguments: timed(*arguments) and next(times))
    assert int8_choice.fastest_int8(256) is format
