"""GGUF files, against llama.cpp's own quantiser and server."""

import subprocess

import gguf
import numpy as np
import pytest
from reference import cases
from reference.gguf_writer import write_gguf
from reference.llama_cpp import llama_server, needs_llama_cpp
from reference.running import bundle_logits

from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.errors import SmolError
from smol_lsp.models.store import ensure_bundle


def add_yarn(writer):
    writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
    writer.add_rope_scaling_factor(8.0)
    writer.add_rope_scaling_orig_ctx_len(256)


@pytest.mark.parametrize("family", ["llama", "llama-biases", "qwen2", "qwen2-yarn", "qwen3", "granite"])
def test_a_gguf_without_a_suffix_matches_transformers(family, tmp_path):
    extra = add_yarn if "yarn" in family else lambda writer: None
    path = write_gguf(tmp_path / "sha256-0123abcd", extra=extra, **cases.FAMILIES[family])
    logits = bundle_logits(ensure_bundle(str(path), "float32"), cases.TINY_IDS, cases.TINY_ROWS)
    with np.load(cases.RECORDED / "families.npz") as recorded:
        np.testing.assert_allclose(logits, recorded[family], atol=2e-4)


@pytest.mark.parametrize("changes", [{}, {"joins": True, "mtp_num_hidden_layers": 1}], ids=["older", "newer"])
def test_a_hybrid_matches_transformers_as_either_converter_writes_it(changes, tmp_path):
    path = write_gguf(tmp_path / "model.gguf", **cases.FAMILIES["qwen3.5"], **changes)
    logits = bundle_logits(ensure_bundle(str(path), "float32"), cases.LONG_IDS, cases.TINY_ROWS)
    with np.load(cases.RECORDED / "families.npz") as recorded:
        np.testing.assert_allclose(logits, recorded["qwen3.5-long"], atol=5e-4)


@needs_llama_cpp
@pytest.mark.parametrize(
    ("family", "splitter"), [("llama", "llama-bpe"), ("qwen3", "qwen2"), ("qwen3.5", "qwen35"), ("granite", "refact")]
)
def test_mixed_quantisation_agrees_with_llama_cpp(family, splitter, tmp_path):
    def add_divisors(writer):
        if family == "llama":
            writer.add_tensor("rope_freqs.weight", np.geomspace(1, 8, 32, dtype=np.float32))

    wide = cases.FAMILIES[family] | {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64}
    # llama.cpp wants a recurrent layer's keys and values to be of one size.
    wide |= {"linear_key_head_dim": 32}
    plain, mixed, widened = (
        write_gguf(tmp_path / "plain.gguf", splitter, add_divisors, **wide),
        tmp_path / "a",
        tmp_path / "b",
    )
    subprocess.run(["llama-quantize", plain, mixed, "Q4_K_M", "1"], check=True, capture_output=True)
    assert {"Q4_K", "Q6_K", "F32"} <= {tensor.tensor_type.name for tensor in gguf.GGUFReader(mixed).tensors}
    # With quantised weights llama.cpp rounds activations too. On its own float32 copy of them, it is exact.
    subprocess.run(
        ["llama-quantize", "--allow-requantize", mixed, widened, "F32", "1"], check=True, capture_output=True
    )
    bundle = ensure_bundle(str(mixed), "float32")
    tokenizer = Tokenizer(bundle.folder, bundle.markup)
    with llama_server(widened) as post:
        # llama.cpp doesn't compose accents as Qwen's own tokenizer does.
        for text in (text for text in cases.TEXTS if "\u0301" not in text):
            theirs = post("/tokenize", content=text, add_special=True, parse_special=False)["tokens"]
            assert bundle.markup.start_ids + tokenizer.encode(text) == theirs, text
        answer = post("/completion", prompt=cases.TINY_IDS, n_predict=1, temperature=0, n_probs=5)
    logits = bundle_logits(bundle, cases.TINY_IDS, 1)[0]
    ours = logits - np.logaddexp.reduce(logits)
    best = answer["completion_probabilities"][0]["top_logprobs"]
    assert best[0]["id"] == ours.argmax()
    np.testing.assert_allclose([ours[one["id"]] for one in best], [one["logprob"] for one in best], atol=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"splitter": "novel"}, r"tokenizer \(gpt2, novel\) is not supported"),
        ({"extra": lambda writer: writer.add_expert_count(8)}, "mixture of experts"),
        (
            {"extra": lambda writer: writer.add_tensor("blk.0.ssm_a", np.ones(4, np.float32))},
            r"recurrent layers of llama \(ssm\)",
        ),
        ({"extra": lambda writer: writer.add_uint16("split.count", 2)}, "llama-gguf-split --merge"),
    ],
)
def test_refusals(options, cause, tmp_path):
    with pytest.raises(SmolError, match=cause):
        ensure_bundle(str(write_gguf(tmp_path / "model.gguf", **options)), "int8")


@pytest.mark.parametrize("kept", [4, 100, 3000, 200_000])
def test_a_truncated_file_is_named(kept, tmp_path):
    path = write_gguf(tmp_path / "model.gguf")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SmolError, match="cut short"):
        ensure_bundle(str(path), "int8")
