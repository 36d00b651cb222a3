"""`smol/models`, from which the pickers are drawn."""

import re
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from smol_lsp.inference.runtime import cuda_driver
from support.editor import in_process


@pytest.fixture
def listed(monkeypatch):
    def on(gpu_bytes=0, **settings):
        monkeypatch.setattr(cuda_driver, "why_unusable", lambda: None if gpu_bytes else "None.")
        monkeypatch.setattr(cuda_driver, "total_memory", lambda: gpu_bytes)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=16e9))
        with in_process() as editor:
            return {each["name"]: each for each in editor.start(settings).call("smol/models")}

    return on


def test_a_model_fits_by_the_device_and_the_precision(listed):
    name = "Qwen2.5-Coder-3B"
    small = listed(8e9)[name]
    assert small["summary"] == "6.2 GB. Too large for this GPU: it needs 9.3 GB of 8.0 GB. Not measured."
    assert (small["fits"], small["measured"]) == (False, None)
    assert listed(8e9, precision="q4f16")[name]["fits"] and listed(24e9)[name]["fits"]
    assert "Fits, but is slow on a CPU." in listed(8e9, device="cpu")[name]["summary"]


@pytest.mark.parametrize("settings", [{"device": "webgpu"}, {"endpoint": "http://127.0.0.1:9"}])
def test_where_the_memory_is_unknown_nothing_is_promised(listed, settings):
    assert {each["fits"] for each in listed(8e9, **settings).values()} == {None}


def test_the_figures_are_those_of_the_docs(listed):
    page = (Path(__file__).parents[2] / "docs/quality.md").read_text("utf-8")
    rows = re.findall(r"^\| (\S+) \| (\S+)% \| \S+ \| (\S+) \|.* GiB \|$", page, re.MULTILINE)
    measured = {name: each["measured"] for name, each in listed().items() if each["measured"]}
    shown = [
        (name, f"{100 * its['keystrokesSaved']:.1f}", f"{its['wrongPer100']:.2f}") for name, its in measured.items()
    ]
    assert sorted(shown) == sorted(rows) != []
