"""What can be checked of the GPU paths without a GPU."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from smol_lsp.inference.loading.device_plan import check_device
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import CPU, WEBGPU
from smol_lsp.inference.runtime.session import NonFiniteError
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.errors import SmolError
from smol_lsp.models.store import ensure_bundle


@pytest.fixture
def sessions(tiny_model, like_cuda):
    bundle = ensure_bundle(tiny_model, "float32")
    both = [providers.open_session(bundle, device, None) for device in (like_cuda, CPU)]
    return [(session, session.allocate(1700)) for session in both]


def test_padded_passes_and_their_summaries_equal_plain_ones(sessions):
    ids = np.random.default_rng(0).integers(32, 127, 1400).tolist()
    for past, count, rows in [
        (0, 1027, 5),
        (1027, 1, 1),
        (900, 3, 3),
        (903, 8, 8),
        (40, 200, 1),
        (240, 9, 0),
        (249, 1, 1),
    ]:
        padded, plain = (
            session.run(buffer, past, ids[past : past + count], rows, True, None) for session, buffer in sessions
        )
        for found, expected in zip(padded, plain, strict=True):
            # Near-ties may swap, so each token is looked up in the full logits.
            shares = np.exp(expected.logits) / np.exp(expected.logits).sum()
            np.testing.assert_allclose(found.probabilities, shares[found.tokens], atol=1e-4)
            np.testing.assert_allclose(found.probabilities, -np.sort(-shares)[: len(expected.tokens)], atol=1e-4)
            assert len(set(found.tokens)) == len(expected.tokens) > 1
        assert len(padded) == rows
        if rows:
            np.testing.assert_allclose(padded[0].logits, plain[0].logits, atol=1e-3)


def test_a_summary_shows_logits_that_are_not_finite(sessions):
    session, buffer = sessions[0]
    session.run(buffer, 0, [65, 66], 1, False, None)
    buffer.tensors[1].update_inplace(np.full(buffer.tensors[1].shape(), np.nan, np.float32))
    with pytest.raises(NonFiniteError):
        session.run(buffer, 2, [67], 1, False, None)


@pytest.mark.parametrize(("kind", "vendor"), [("CPU", 0x8086), ("GPU", 0x1414)])
def test_a_software_renderer_is_passed_over(monkeypatch, kind, vendor):
    hardware = SimpleNamespace(type=getattr(onnxruntime.OrtHardwareDeviceType, kind), vendor_id=vendor)
    adapter = SimpleNamespace(ep_name="WebGpuExecutionProvider", device=hardware)
    monkeypatch.setattr(onnxruntime, "get_ep_devices", lambda: [adapter])
    refusal = check_device(WEBGPU)
    assert "software renderer" in refusal.reason and not refusal.is_fault


def test_a_silent_fall_back_from_cuda_is_caught(tiny_model, monkeypatch):
    create = onnxruntime.InferenceSession

    def on_the_cpu(graph, options, **others):
        return create(graph, options, providers=["CPUExecutionProvider"])

    monkeypatch.setattr(GraphWriter, "fuse", lambda *arguments: None)
    monkeypatch.setattr(providers, "require", lambda name: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    with pytest.raises(SmolError, match="fell back to CPUExecutionProvider"):
        load(ModelConfig(tiny_model, "cuda"))
