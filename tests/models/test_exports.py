"""Ready-made ONNX exports, on a graph with the inputs that exporters give theirs."""

import json

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig, Options, Query
from smol_lsp.models.errors import SmolError
from support.checkpoints import tiny_tokenizer

# One attention layer. The order of its inputs is not the one that smol-lsp's own graphs have.
GRAPH = """
<ir_version: 10, opset_import: ["" : 23]>
decoder (
    float[batch, 1, past, 16] "past_key_values.0.value", float[batch, 1, past, 16] "past_key_values.0.key",
    int64[batch, tokens] input_ids, int64[batch, total] attention_mask, int64[batch, tokens] position_ids
) => (
    float[batch, 1, total, 16] "present.0.key", float[batch, 1, total, 16] "present.0.value",
    float[batch, tokens, 320] logits
)
<int64[1] one = {1}, int64[1] two = {2}, int64 axis = {1}, float hidden = {-1e9}>
{
    words = Gather(embedding, input_ids)
    places = Gather(positions, position_ids)
    x = Add(words, places)
    queries = Unsqueeze(x, one)
    keys = Sin(queries)
    "present.0.key" = Concat<axis = 2>("past_key_values.0.key", keys)
    "present.0.value" = Concat<axis = 2>("past_key_values.0.value", queries)
    counts = CumSum<exclusive = 1>(attention_mask, axis)
    own = Unsqueeze(position_ids, two)
    visible = LessOrEqual(counts, own)
    turned = Transpose<perm = [0, 1, 3, 2]>("present.0.key")
    scores = MatMul(queries, turned)
    masked = Where(visible, scores, hidden)
    shares = Softmax(masked)
    attended = MatMul(shares, "present.0.value")
    flat = Squeeze(attended, one)
    logits = MatMul(flat, head)
}
"""


def write_export(folder, text=GRAPH):
    model, random = onnx.parser.parse_model(text), np.random.default_rng(0)
    for name, shape in {"embedding": (320, 16), "positions": (2048, 16), "head": (16, 320)}.items():
        values = 0.4 * random.standard_normal(shape, np.float32)
        if name == "head":
            values[:, :97] = values[:, 123:] = 0
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    (folder / "onnx").mkdir(parents=True)
    (folder / "tokenizer.json").write_text(json.dumps(tiny_tokenizer()))
    onnx.save(model, folder / "onnx/model.onnx")
    return folder / "onnx/model.onnx"


def cold_logits(path, ids):
    empty = np.zeros((1, 1, 0, 16), np.float32)
    inputs = {
        "input_ids": np.array([ids]),
        "attention_mask": np.ones((1, len(ids)), np.int64),
        "position_ids": np.arange(len(ids))[None],
        "past_key_values.0.key": empty,
        "past_key_values.0.value": empty,
    }
    return ReferenceEvaluator(str(path)).run(["logits"], inputs)[0][0, -1]


def test_chunks_and_rollback_match_a_cold_run(tmp_path):
    path = write_export(tmp_path / "export")
    kv = load(ModelConfig(str(path), "cpu")).model.kv
    for text, reused in ((b"total = first + second", 0), (b"total = first - third", 14), (b"total: int", 5)):
        ids = tuple(text)
        slot, held = kv.claim(ids)
        assert held == reused
        kv.extend(slot, held, ids[held:-2], 0, False, None)
        logits = kv.extend(slot, len(ids) - 2, ids[-2:], 2, True, CancelFlag())[-1].logits
        np.testing.assert_allclose(logits, cold_logits(path, ids)[: len(logits)], atol=1e-5)


def test_an_exports_folder_completes(tmp_path):
    write_export(tmp_path / "export")
    model = load(ModelConfig(str(tmp_path / "export"), "cpu")).model
    completion = Engine(model).complete(Query("x = y", "", options=Options(max_tokens=3)), CancelFlag())
    assert model.precision == "exported float32"
    assert "".join(piece.text for piece in completion.pieces).isalpha()


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("config.json", {"max_position_embeddings": 1024, "num_attention_heads": 1, "hidden_size": 16}),
        (
            "genai_config.json",
            {"model": {"context_length": 1024, "decoder": {"num_key_value_heads": 1, "head_size": 16}}},
        ),
    ],
)
def test_a_config_gives_what_the_graph_leaves_open(name, config, tmp_path):
    path = write_export(tmp_path / "export", GRAPH.replace("past, 16", "past, size"))
    (tmp_path / "export" / name).write_text(json.dumps(config))
    model = load(ModelConfig(str(path), "cpu", context_tokens=2000)).model
    assert model.kv.slots[0].buffer.array.shape[-1] == 16
    assert model.context_tokens < 1024


def test_an_export_with_external_data_loads_from_hugging_faces_cache(tmp_path):
    """There, each file is a link to a blob, and the blobs lie in different folders."""
    plain = write_export(tmp_path / "export")
    snapshot, blobs = tmp_path / "snapshots/main", tmp_path / "blobs"
    path = write_export(snapshot)
    onnx.save(onnx.load(plain), path, save_as_external_data=True, location="model.onnx_data")
    for number, file in enumerate([each for each in snapshot.rglob("*") if each.is_file()]):
        (blobs / str(number)).mkdir(parents=True)
        file.symlink_to(file.rename(blobs / str(number) / "blob"))
    kv, ids = load(ModelConfig(str(path), "cpu")).model.kv, tuple(b"total = first")
    logits = kv.extend(*kv.claim(ids), ids, 1, True, None)[-1].logits
    np.testing.assert_allclose(logits, cold_logits(plain, ids)[: len(logits)], atol=1e-5)


def test_a_changed_export_is_another_model(tmp_path):
    path = write_export(tmp_path / "export")
    before = load(ModelConfig(str(path), "cpu")).model.identity
    model = onnx.load(path)
    model.doc_string = "changed"
    onnx.save(model, path)
    assert load(ModelConfig(str(path), "cpu")).model.identity != before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("past_key_values", "memory", "with `past_key_values"),
        ("position_ids", "image_places", "needs the input `image_places`"),
        ("present.0.key", "keys_out", "no output `present.0.key`"),
        ("past, 16", "past, size", "Put the model's config.json beside it"),
        ("Sin(", "Novel(", "ONNX Runtime can't load"),
    ],
)
def test_an_export_of_another_kind_is_explained(old, new, cause, tmp_path):
    with pytest.raises(SmolError, match=cause):
        load(ModelConfig(str(write_export(tmp_path / "export", GRAPH.replace(old, new))), "cpu"))
