"""The 4-bit layout against ONNX Runtime, and float16's range."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from smol_lsp.models.build import four_bit
from smol_lsp.models.build.quantize import quantize_blocks
from smol_lsp.models.build.writer import MICROSOFT, GraphWriter
from smol_lsp.models.errors import SmolError
from smol_lsp.models.store import ensure_bundle
from smol_lsp.models.token_rows import TokenRows, write_rows
from support.checkpoints import TINY_CONFIG, tiny_tensors, write_checkpoint


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def restored(rounded, inputs):
    steps = rounded.levels.astype(np.float32) - rounded.zeros[..., None]
    return (steps * rounded.scales[..., None]).reshape(len(steps), -1)[:, :inputs]


# An even and an odd number of blocks, a block cut short, and a product that is rounded in parts.
@pytest.mark.parametrize("inputs", [64, 96, 80, 2112])
def test_onnx_runtime_reads_the_packed_weights_bit_for_bit(inputs, tmp_path):
    weight = normal(24, inputs)
    rounded = four_bit.quantize(weight, normal(256, inputs, seed=1), np.float16)
    with (tmp_path / "weights.bin").open("wb") as file:
        graph = GraphWriter(file)
        tensors = map(graph.constant, (four_bit.pack(rounded.levels), rounded.scales, four_bit.pack(rounded.zeros)))
        x, y = graph.input("x", np.float32, [inputs, inputs]), graph.output("y", np.float32, [inputs, 24])
        graph.node(
            "MatMulNBits", [x, *tensors], [y], domain=MICROSOFT, K=inputs, N=24, bits=4, block_size=four_bit.BLOCK
        )
        graph.save(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    dequantised = session.run(None, {"x": np.eye(inputs, dtype=np.float32)})[0].T
    np.testing.assert_array_equal(dequantised, restored(rounded, inputs))
    assert np.linalg.norm(dequantised - weight) < 0.12 * np.linalg.norm(weight)


def test_a_tall_weight_is_rounded_as_its_rows_are_alone():
    weight, samples = normal(4100, 32), normal(64, 32, seed=1)
    whole, end = (restored(four_bit.quantize(rows, samples, np.float32), 32) for rows in (weight, weight[4096:]))
    np.testing.assert_array_equal(whole[4096:], end)


def test_samples_lower_the_error_on_other_inputs_like_them():
    weight, mixing = normal(64, 128), normal(128, 128, seed=1) * np.geomspace(1, 0.01, 128, dtype=np.float32)[:, None]
    unseen = normal(512, 128, seed=2) @ mixing

    def error(samples):
        return np.linalg.norm(unseen @ (restored(four_bit.quantize(weight, samples, np.float32), 128) - weight).T)

    assert error(normal(512, 128, seed=3) @ mixing) < 0.8 * error(np.eye(128, dtype=np.float32))


def test_zero_weights_and_zero_samples_stay_zero():
    rounded = four_bit.quantize(np.zeros((4, 64), np.float32), np.zeros((8, 64), np.float32), np.float16)
    assert not restored(rounded, 64).any()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_tokens_row_comes_back_and_its_table_takes_no_memory(tmp_path):
    table, file = normal(300, 200), tmp_path / "rows.npy"
    write_rows(file, *quantize_blocks([table], 128)[:2])
    rows, tokens = TokenRows(file, 200), [299, 0, 7, 7]
    np.testing.assert_allclose(rows.of(tokens), table[tokens], atol=0.02)
    assert str(file) not in Path("/proc/self/maps").read_text()


def loud_checkpoint(folder, factors):
    tensors = tiny_tensors(TINY_CONFIG)
    for part, factor in factors.items():
        tensors[f"model.layers.0.{part}.weight"] *= factor
    return str(write_checkpoint(folder, tensors))


def every_value(bundle, ids):
    """Making each value an output forces the CPU to round it to float16, as a GPU does."""
    model = onnx.load(bundle.folder / "model.onnx")
    inner = {name for node in model.graph.node for name in node.output if name} - {o.name for o in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    shape = bundle.shape
    empty = np.zeros((1, shape.kv_heads, len(ids), shape.head_size), shape.activations)
    inputs = {found.name: empty for found in session.get_inputs()} | {
        "ids": np.array([ids], np.int32),
        "rows": np.array([len(ids) - 1], np.int32),
        "seqlens_k": np.array([len(ids) - 1], np.int32),
        "total_sequence_length": np.array(len(ids), np.int32),
    }
    return dict(zip((found.name for found in session.get_outputs()), session.run(None, inputs), strict=True))


def test_float16_is_scaled_to_the_models_own_activations(tmp_path):
    model, ids = loud_checkpoint(tmp_path / "model", {"mlp.gate_proj": 300, "mlp.up_proj": 30_000}), [*b"for x in y:"]
    exact, half = (every_value(ensure_bundle(model, precision), ids) for precision in ("float32", "float16"))
    assert max(np.abs(value).max() for value in exact.values()) > 100 * float(np.finfo(np.float16).max)
    assert all(np.isfinite(value).all() for value in half.values())
    np.testing.assert_allclose(half["logits"], exact["logits"], atol=0.1)


def test_activations_that_scaling_cannot_save_are_refused(tmp_path):
    model = loud_checkpoint(tmp_path / "model", {"self_attn.v_proj": 60_000})
    with pytest.raises(SmolError, match="activations don't fit in float16"):
        ensure_bundle(model, "float16")


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
def test_weights_past_four_gigabytes_are_reached(tmp_path):
    weight = normal(128, 128)
    with (tmp_path / "weights.bin").open("wb") as file:
        file.seek(5 * 2**30)
        graph = GraphWriter(file)
        x, y = graph.input("x", np.float32, [128, 128]), graph.output("y", np.float32, [128, 128])
        graph.node("MatMul", [x, graph.constant(weight)], [y])
        graph.save(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(None, {"x": np.eye(128, dtype=np.float32)})[0], weight)
