"""A bundle is whole or absent, whatever happens to the disk or to the process."""

import json
import shutil
import subprocess
import sys

import pytest

from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.errors import SmolError
from smol_lsp.models.store import ensure_bundle, ensure_tokenizer, models_folder
from support.checkpoints import TINY_CONFIG, tiny_tensors, write_checkpoint
from support.hub import REPOSITORY, WEB_PAGE

DYING_BUILD = """
import os, sys
from smol_lsp.models.store import ensure_bundle
ensure_bundle(sys.argv[1], "int8", lambda progress: progress.fraction and os._exit(9))
"""


def own_disk(folder, options):
    """A command prefix under which `folder` is a small file system that only that command sees."""
    folder.mkdir(exist_ok=True)
    prefix = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {options} none "$0" && exec "$@"', str(folder)]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux mount namespaces")
    return prefix


@pytest.mark.parametrize(
    ("options", "cause"),
    [("size=200k", "the download needs"), ("size=800k", "No space left"), ("ro", "Read-only file system")],
)
def test_a_full_or_read_only_disk(options, cause, program, home):
    message = program.fails("pull", REPOSITORY, inside=own_disk(home, options))
    assert cause in message and "SMOL_LSP_HOME" in message


@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_a_write_that_fails_midway_leaves_no_bundle(program, home, tiny_model):
    message = program.fails("pull", tiny_model, inside=["sh", "-c", 'ulimit -f 128 && exec "$@"', "sh"])
    assert "File too large" in message and "SMOL_LSP_HOME" in message
    assert not list(home.rglob("weights.bin"))


def test_a_death_during_the_build_is_recovered_from(tiny_model, home):
    assert subprocess.run([sys.executable, "-c", DYING_BUILD, tiny_model]).returncode == 9
    assert list(home.rglob(".building")) and not list(home.rglob("manifest.json"))
    assert not ensure_bundle(tiny_model, "int8").changed_files()
    assert not list(home.rglob(".building"))


@pytest.mark.parametrize("name", ["manifest.json", "model.onnx", "weights.bin", "tokenizer.json", "vocabulary.npz"])
@pytest.mark.parametrize("damage", ["deleted", "cut", "zeroed"])
def test_a_damaged_bundle_is_built_again(name, damage, tiny_model):
    path = ensure_bundle(tiny_model, "float32").folder / name
    size, whole = path.stat().st_size, {each.name: each.read_bytes() for each in path.parent.iterdir()}
    path.unlink()
    if damage != "deleted":
        path.write_bytes(bytes(size // 2 if damage == "cut" else size))
    assert load(ModelConfig(tiny_model, "cpu", "float32")).model.device == "cpu"
    assert {path.name: path.read_bytes() for path in path.parent.iterdir()} == whole


def test_a_bundle_from_a_newer_version_is_left_alone(tiny_model):
    manifest = ensure_bundle(tiny_model, "float32").folder / "manifest.json"
    manifest.write_text(json.dumps({"format": 99}))
    before = {path: path.read_bytes() for path in manifest.parent.iterdir()}
    with pytest.raises(SmolError, match="Upgrade smol-lsp"):
        ensure_bundle(tiny_model, "float32")
    assert {path: path.read_bytes() for path in manifest.parent.iterdir()} == before


def test_a_damaged_download_is_fetched_again(program, home, hub):
    program.succeeds("pull", REPOSITORY, "--precision", "int8")
    next(home.rglob("model.safetensors")).write_bytes(WEB_PAGE)
    assert "Fetch it again" in program.fails("pull", REPOSITORY, "--precision", "float32")
    assert "is ready" in program.succeeds("pull", REPOSITORY, "--precision", "float32")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.safetensors", "half", "cut short"),
        ("model.safetensors", WEB_PAGE, "not a safetensors file"),
        ("model.safetensors", None, "no safetensors weights"),
        ("config.json", WEB_PAGE, "not valid JSON"),
        ("config.json", json.dumps(TINY_CONFIG | {"vocab_size": 300}).encode(), "config implies"),
        ("config.json", json.dumps(TINY_CONFIG | {"num_hidden_layers": 3}).encode(), "lack the tensor model.layers.2"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", b"{}", "tokenizer can't be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_local_file_is_named(name, content, cause, tmp_path):
    path = write_checkpoint(tmp_path / "model") / name
    whole = path.read_bytes()
    path.unlink()
    if content:
        path.write_bytes(whole[: len(whole) // 2] if content == "half" else content)
    with pytest.raises(SmolError, match=cause):
        ensure_bundle(str(path.parent), "int8")


def test_a_changed_folder_replaces_its_bundles_and_no_others(tmp_path):
    folder, namesake = write_checkpoint(tmp_path / "a/model"), write_checkpoint(tmp_path / "b/model")
    old, other = ensure_bundle(str(folder), "int8"), ensure_bundle(str(namesake), "int8")
    write_checkpoint(folder, tiny_tensors(TINY_CONFIG, seed=1))
    new = ensure_bundle(str(folder), "int8")
    assert new.identity != old.identity
    assert set(models_folder().iterdir()) == {new.folder.parent, other.folder.parent}


def test_the_tokenizer_needs_no_weights_and_no_known_family(tmp_path):
    folder = write_checkpoint(tmp_path / "model", model_type="mixtral", num_local_experts=8)
    (folder / "model.safetensors").unlink()
    tokenizer = Tokenizer(*ensure_tokenizer(str(folder)))
    assert tokenizer.spell(tokenizer.encode("def é")) == "def é".encode()
    assert "<|fim_middle|>" in tokenizer.markup.control_tokens


def test_the_tokenizer_is_downloaded_alone_and_once(program, hub):
    code = f"from smol_lsp.models.store import ensure_tokenizer; ensure_tokenizer({REPOSITORY!r})"
    for expected in (["get tokenizer.json"], []):
        hub.steps.clear()
        subprocess.run([sys.executable, "-c", code], env=program.environment, check=True)
        assert [step for step in hub.steps if step.startswith("get")] == expected
    assert not hub.steps


def test_any_bundle_gives_the_tokenizer(tiny_model):
    assert ensure_bundle(tiny_model, "int8").folder == ensure_tokenizer(tiny_model)[0]
