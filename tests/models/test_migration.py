"""What earlier releases stored."""

import json
import re
import shutil
import zlib
from dataclasses import replace

import onnxruntime
import pytest
from reference.running import bundle_logits, relative_error

from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import store
from smol_lsp.models.build import builder, vocabulary
from smol_lsp.models.build.formats import FORMATS
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.bundle import EMBEDDING_FILE
from support import checkpoints
from support.editor import spawned
from support.hub import REPOSITORY
from support.stored import text_on_disk


def as_format_1(bundle, has_layout):
    """Its greedy graph has no `likeliest`."""
    manifest = json.loads((bundle.folder / "manifest.json").read_text()) | {"format": 1}
    manifest["layout"] = min(manifest["layout"], 2)
    if not has_layout:
        del manifest["layout"]
    if "greedy.onnx" in manifest["sizes"]:
        plain = (bundle.folder / "model.onnx").read_bytes()
        (bundle.folder / "greedy.onnx").write_bytes(plain)
        manifest["sizes"]["greedy.onnx"], manifest["checksums"]["greedy.onnx"] = len(plain), zlib.crc32(plain)
    (bundle.folder / "manifest.json").write_text(json.dumps(manifest))


def files_of(bundle):
    return {path.name: path.read_bytes() for path in bundle.folder.iterdir()}


@pytest.mark.parametrize("has_layout", [False, True], ids=["the first release", "the second"])
def test_a_cpus_bundle_opens_offline_and_unchanged(program, hub, home, has_layout):
    program.succeeds("pull", REPOSITORY, "--precision", "int8")
    bundle = store.find_bundle(REPOSITORY, "int8")
    as_format_1(bundle, has_layout)
    shutil.rmtree(bundle.folder.parent / "checkpoint")
    before = files_of(bundle)
    hub.steps.clear()
    assert "is ready" in program.succeeds("pull", REPOSITORY, "--threads", "1")
    assert files_of(bundle) == before and not hub.steps
    assert store.find_bundle(REPOSITORY, "int8") == replace(bundle, layout=2 if has_layout else 1)


def test_an_int8_graph_that_takes_ids_and_scores_every_token_still_runs(tiny_model, monkeypatch):
    in_one_stage = replace(FORMATS["int8"], head_product=FORMATS["int4"].head_product, rough_head=False)
    monkeypatch.setattr(builder, "fastest_int8", lambda hidden: in_one_stage)
    as_format_1(store.ensure_bundle(tiny_model, "int8"), has_layout=True)
    bundles = [store.ensure_bundle(tiny_model, precision) for precision in ("int8", "float32")]
    assert EMBEDDING_FILE not in bundles[0].sizes
    assert relative_error(*(bundle_logits(each, [*range(40, 80)], 2) for each in bundles)) < 0.07


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_gpus_bundle_gets_todays_graph_without_a_build(tiny_model, monkeypatch, was_killed):
    monkeypatch.setattr(GraphWriter, "fuse", lambda *arguments: None)
    bundle = store.ensure_bundle(tiny_model, "float16")
    built = files_of(bundle)
    as_format_1(bundle, has_layout=False)
    if was_killed:
        (bundle.folder / "greedy.onnx").write_bytes(built["greedy.onnx"])
    monkeypatch.setattr(store, "_make", None)
    assert store.ensure_bundle(tiny_model, "float16") == bundle and not bundle.changed_files()
    migrated = files_of(bundle)
    assert json.loads(migrated.pop("manifest.json")) == json.loads(built.pop("manifest.json")) and migrated == built
    session = onnxruntime.InferenceSession(bundle.folder / "greedy.onnx", providers=["CPUExecutionProvider"])
    assert "likeliest" in [output.name for output in session.get_outputs()]


def test_a_hybrids_bundle_without_a_greedy_graph_gets_one(tiny_hybrid, monkeypatch):
    bundle = store.ensure_bundle(tiny_hybrid, "float16")
    built, manifest = files_of(bundle), json.loads((bundle.folder / "manifest.json").read_text())
    del manifest["sizes"]["greedy.onnx"], manifest["checksums"]["greedy.onnx"]
    (bundle.folder / "manifest.json").write_text(json.dumps(manifest))
    (bundle.folder / "greedy.onnx").unlink()
    monkeypatch.setattr(store, "_make", None)
    assert store.ensure_bundle(tiny_hybrid, "float16") == bundle
    assert files_of(bundle)["greedy.onnx"] == built["greedy.onnx"]


def test_a_damaged_graph_is_built_again_and_not_vouched_for(tiny_model):
    bundle = store.ensure_bundle(tiny_model, "float16")
    built = files_of(bundle)
    as_format_1(bundle, has_layout=True)
    (bundle.folder / "model.onnx").write_bytes(built["model.onnx"].replace(b"smol-lsp", b"smol-lsq"))
    assert files_of(store.ensure_bundle(tiny_model, "float16"))["greedy.onnx"] == built["greedy.onnx"]


@pytest.mark.parametrize("is_old", [False, True])
def test_tokens_for_html_tags_are_text(tmp_path, monkeypatch, is_old):
    monkeypatch.setattr(checkpoints, "CONTROL_TOKENS", [*checkpoints.CONTROL_TOKENS, "<table>", "</td>"])
    model = str(checkpoints.write_checkpoint(tmp_path / "gemma"))
    if is_old:
        with monkeypatch.context() as old:
            old.setattr(vocabulary, "HTML_TAG", re.compile("none"))
            as_format_1(bundle := store.ensure_bundle(model, "tokenizer"), has_layout=False)
        assert "<table>" in bundle.markup.control_tokens
        monkeypatch.setattr(store, "_make", None)
    tokenizer = Tokenizer(*store.ensure_tokenizer(model))
    assert [*tokenizer.markup.control_tokens] == checkpoints.CONTROL_TOKENS[:-2]
    assert [tokenizer.spellings[token] for token in tokenizer.encode("<table>a</td>")] == [b"<table>", b"a", b"</td>"]
    assert tokenizer.spell(tokenizer.encode("<|fim_prefix|>")) == b"<|fim_prefix|>"
    assert not store.find_bundle(model, "tokenizer").changed_files()


def test_the_first_start_deletes_old_snapshots_and_answers_whatever_the_settings(home):
    for name in ("snapshots-v1/ab/cd/ef.val", "suggestions-v1/cache.db", "suggestions-v1/cache.db-wal"):
        (home / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "cache" / name).write_text("canary")
    (home / "config.toml").write_text("version = 1\nenabled = false\ndiskCache = false\n")
    with spawned() as editor:
        editor.start().wait_state("off")
    assert "canary" not in text_on_disk(home) and (home / "config.toml").exists()
