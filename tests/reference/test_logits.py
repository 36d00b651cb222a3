"""Logits against those that `transformers` gave."""

import numpy as np
import pytest
from reference import cases
from reference.running import bundle_logits, chunked_logits, relative_error, session_predictions

from smol_lsp.inference.runtime.device import CPU
from smol_lsp.inference.runtime.providers import open_session
from smol_lsp.inference.runtime.session import read_logits
from smol_lsp.inference.tokens.healing import agreeing
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.build import builder
from smol_lsp.models.build.formats import FORMATS, ROTATED_INT8
from smol_lsp.models.bundle import PROBE_FILE
from smol_lsp.models.store import ensure_bundle
from support.checkpoints import TINY_CONFIG, put_beside_a_vision_tower, split_into_shards, write_family_checkpoint


def recorded(family):
    with np.load(cases.RECORDED / "families.npz") as families:
        return families[family]


def layers_of(family):
    return (TINY_CONFIG | cases.FAMILIES[family])["num_hidden_layers"]


def tiny_logits(folder, precision):
    return bundle_logits(ensure_bundle(str(folder), precision), cases.TINY_IDS, cases.TINY_ROWS)


@pytest.mark.parametrize("family", cases.FAMILIES)
def test_each_family_matches_transformers(family, tmp_path):
    folder = write_family_checkpoint(tmp_path / "model", **cases.FAMILIES[family])
    np.testing.assert_allclose(tiny_logits(folder, "float32"), recorded(family), atol=2e-4)


@pytest.mark.parametrize("chunks", [[2000], [1, 64, 7, 300, 2]], ids=["whole", "in chunks"])
@pytest.mark.parametrize("is_padded", [False, True], ids=["plain", "padded"])
def test_a_hybrid_matches_transformers_at_2000_tokens(chunks, is_padded, like_cuda, tmp_path):
    config = cases.FAMILIES["qwen3.5"] | {"max_position_embeddings": 4096}
    folder = put_beside_a_vision_tower(write_family_checkpoint(tmp_path / "model", **config))
    session = open_session(ensure_bundle(str(folder), "float32"), like_cuda if is_padded else CPU, None)
    for rows in range(1, cases.TINY_ROWS + 1):
        found = chunked_logits(session, cases.LONG_IDS, chunks, rows)[len(cases.LONG_IDS) - rows]
        np.testing.assert_allclose(found, recorded("qwen3.5-long")[-rows], atol=5e-4)


@pytest.mark.parametrize("family", ["llama-biases", "qwen3-yarn", "qwen3.5", "granite-4"])
def test_the_builders_own_forward_pass_matches_the_graph(family, tmp_path):
    bundle = ensure_bundle(str(write_family_checkpoint(tmp_path / "model", **cases.FAMILIES[family])), "float32")
    with np.load(bundle.folder / PROBE_FILE) as probe:
        np.testing.assert_allclose(bundle_logits(bundle, probe["ids"].tolist(), 1)[0], probe["logits"], atol=2e-4)


@pytest.mark.parametrize("family", ["llama-biases", "qwen3", "qwen3.5", "granite-4"])
@pytest.mark.parametrize(("precision", "error"), [("float16", 0.005), ("int4", 0.15), ("q4f16", 0.15)])
def test_reduced_precisions_stay_close(family, precision, error, tmp_path):
    folder = write_family_checkpoint(tmp_path / "model", **cases.FAMILIES[family])
    assert relative_error(tiny_logits(folder, precision), recorded(family)) < error * layers_of(family)


@pytest.mark.parametrize("family", ["llama-biases", "llama-tied", "qwen3", "qwen3.5", "granite-4"])
@pytest.mark.parametrize("format", [FORMATS["int8"], ROTATED_INT8], ids=["in blocks", "rotated"])
def test_either_int8_stays_close(family, format, tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "fastest_int8", lambda hidden: format)
    folder = write_family_checkpoint(tmp_path / "model", **cases.FAMILIES[family])
    assert 0 < relative_error(tiny_logits(folder, "int8"), recorded(family)) < 0.025 * layers_of(family)


@pytest.mark.real_model
@pytest.mark.parametrize("model", cases.REAL_MODELS)
def test_two_stages_list_the_tokens_that_scoring_all_of_them_would(model):
    bundle = ensure_bundle(model, "int8")
    tokenizer, session = Tokenizer(bundle.folder, bundle.markup), open_session(bundle, CPU, None)
    names = ["zxqvBuffer", "счётчик", "变量名", "ποσότητα"]
    ids = tokenizer.encode("".join(f"{name} = 1\n" for name in names) + f"print({', '.join(names)})")
    healed = agreeing(b" c", tokenizer)
    for prediction in session_predictions(session, ids, 12)[::2]:
        whole = prediction.rescore(np.arange(bundle.shape.vocabulary))
        for found, expected in (
            (prediction, read_logits(whole)),
            (prediction.among(healed), read_logits(whole, healed)),
        ):
            likely = np.count_nonzero(expected.probabilities > 0.01)
            assert found.tokens[:likely].tolist() == expected.tokens[:likely].tolist()
            np.testing.assert_allclose(found.probabilities[:likely], expected.probabilities[:likely], rtol=0.03)


def test_shards_give_the_same_logits_and_unused_tensors_are_never_read(tmp_path):
    folder = write_family_checkpoint(tmp_path / "model", **cases.FAMILIES["qwen2"])
    split_into_shards(folder, unused={"vision.weight": np.full(4, np.nan, np.float32)})
    np.testing.assert_allclose(tiny_logits(folder, "float32"), recorded("qwen2"), atol=2e-4)


@pytest.mark.real_model
@pytest.mark.parametrize("model", cases.REAL_MODELS)
def test_real_models_match_transformers(model):
    with np.load(cases.RECORDED / f"{model}.npz") as expected:
        ids = expected["ids"].tolist()
        logits = bundle_logits(ensure_bundle(model, "float32"), ids, len(ids))
        np.testing.assert_allclose(logits[:, :: cases.LOGIT_STRIDE], expected["logits"], atol=2e-3)
        assert logits.argmax(axis=1).tolist() == expected["best"].tolist()
