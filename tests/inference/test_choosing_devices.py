"""Which device `auto` takes, what is remembered of that, and what is left on disk."""

import ctypes
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from editors.drivers.requirements import missing
from editors.drivers.waiting import until

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.loading import device_timings, maintenance, trial
from smol_lsp.inference.loading.device_plan import check_device, plan_devices
from smol_lsp.inference.loading.device_timings import DeviceTimings, read_timings, write_timings
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig
from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import CPU, CUDA, WEBGPU
from smol_lsp.models import store
from smol_lsp.models.build import formats
from smol_lsp.models.errors import DoesNotFitError, describe
from smol_lsp.models.sources.locate import locate
from smol_lsp.server.cli import main
from support.editor import in_process, spawned

# The listed adapter looks like a GPU, as on a laptop, and Vulkan then gives the software renderer.
LISTED_AS_A_GPU = """
import onnxruntime, psutil
from smol_lsp.inference.loading import maintenance
onnxruntime.OrtHardwareDeviceType = type("Kinds", (), {"GPU": onnxruntime.OrtHardwareDeviceType.CPU})
# The trial gives up on a busy machine. It runs as __main__, so a patch to its own module would miss it.
psutil.cpu_times = lambda **_: []
maintenance.IDLE_SECONDS = 0
"""


@pytest.fixture
def model_home(tiny_model):
    return store.home_of(locate(tiny_model))


@pytest.fixture
def with_adapter(monkeypatch):
    require, open_session = providers.require, providers.open_session
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(providers, "require", lambda device: None if device is WEBGPU else require(device))
    monkeypatch.setattr(providers, "open_session", lambda bundle, _, *more, **__: open_session(bundle, CPU, *more))


def built(home):
    return sorted(bundle.precision for bundle in store.bundles_in(home))


def test_with_a_software_vulkan_driver_auto_ends_on_the_cpu(tiny_model, model_home, tmp_path):
    driver = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
    if not driver.exists():
        missing("Chromium's software Vulkan driver")
    (tmp_path / "sitecustomize.py").write_text("import smol_lsp.models" + LISTED_AS_A_GPU)
    variables = {
        "VK_ICD_FILENAMES": str(driver),
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    environment = os.environ | variables | {"PYTHONPATH": str(tmp_path)}
    with spawned("--model", tiny_model, env=environment) as editor:
        assert "timed against the CPU" in editor.start().ready("x = ‸").wait_state("ready")["message"]
        written = lambda: "".join(path.read_text() for path in store.cache_folder().glob("findings/*"))  # noqa: E731
        until(written, lambda text: '"cpu": {"' in text and "hung" not in text)
    main(["stop"])
    with spawned("--model", tiny_model, env=environment) as editor:
        status = editor.start().ready("x = ‸").wait_state("ready")
        assert status["device"] == "cpu" and "no float16" in status["message"]
        assert editor.notifications("window/showMessage") == []
    assert built(model_home) == ["int8"]


@pytest.mark.parametrize(("webgpu", "device"), [(0.01, "webgpu"), (0.095, "cpu"), (2.0, "cpu")])
def test_webgpu_is_taken_once_it_has_won_and_a_bundle_that_lost_goes(
    tiny_model, model_home, with_adapter, monkeypatch, webgpu, device
):
    def measure(*arguments, **options):
        store.ensure_bundle(tiny_model, "float16")
        write_timings(model_home, DeviceTimings({"2": 0.1}, webgpu))
        return popen(["true"])

    popen = trial.subprocess.Popen
    monkeypatch.setattr(trial, "subprocess", SimpleNamespace(**vars(trial.subprocess) | {"Popen": measure}))
    config = ModelConfig(tiny_model)
    assert load(config).model.device == "cpu"
    assert maintenance.settle(config, CancelFlag()) == (device == "webgpu" or providers.default_threads() != 2)
    assert load(config).model.device == device and not plan_devices(config).needs_trial
    assert ("float16" in built(model_home)) == (device == "webgpu")


def test_ctrl_c_in_the_trial_is_not_held_against_the_adapter(tiny_model, model_home, with_adapter, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(trial, "_others_seconds", lambda: 0)
    monkeypatch.setattr(trial, "seconds_a_byte", interrupt)
    with suppress(KeyboardInterrupt):
        trial._measure(tiny_model, tries_webgpu=True)
    assert read_timings(model_home) == DeviceTimings() and plan_devices(ModelConfig(tiny_model)).needs_trial


def test_an_earlier_webgpu_user_stays_on_it_until_the_trial(tiny_model, with_adapter):
    store.ensure_bundle(tiny_model, "float16")
    plan = plan_devices(ModelConfig(tiny_model))
    assert plan.devices == (WEBGPU, CPU) and plan.needs_trial


def test_findings_last_until_the_hardware_or_the_runtime_changes(model_home, monkeypatch):
    measured = DeviceTimings({"8": 0.2, "6": 0.1, "4": 0.104, "2": 0.15})
    write_timings(model_home, measured)
    assert read_timings(model_home) == measured and measured.threads == 4
    for module, name in [(providers, "hardware"), (device_timings.metadata, "version")]:
        with monkeypatch.context() as patch:
            patch.setattr(module, name, lambda *_: "other")
            assert read_timings(model_home) == DeviceTimings()


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format": 1, "findings": {"cpu": {"x": "y"}}}', '{"format": 1, "findings": {"cpu": 3}}']
)
def test_damaged_findings_are_measured_again(model_home, content):
    model_home.mkdir(parents=True)
    write_timings(model_home, DeviceTimings({"2": 0.1}))
    next(store.cache_folder().glob("findings/*")).write_text(content)
    assert read_timings(model_home) == DeviceTimings()


def test_a_model_that_does_not_fit_float16_runs_on_the_cpu(tiny_model, with_adapter, model_home, monkeypatch):
    def refuse(*arguments):
        raise DoesNotFitError("Too large.")

    store.ensure_bundle(tiny_model, "int8")
    write_timings(model_home, DeviceTimings({"2": 1.0}, 0.01))
    monkeypatch.setitem(formats.FORMATS, "float16", replace(formats.FORMATS["float16"], product=refuse))
    loaded = load(ModelConfig(tiny_model))
    assert loaded.model.device == "cpu" and "Not webgpu: Too large." in loaded.explanation


@pytest.fixture
def nvidia(monkeypatch):
    """A driver, and none of CUDA's libraries."""
    facts, open_library = {"version": 13000, 75: 8, 76: 6}, ctypes.CDLL
    driver = SimpleNamespace(
        cuInit=lambda _: 0,
        cuDriverGetVersion=lambda out: setattr(out.contents, "value", facts["version"]),
        cuDeviceGetAttribute=lambda out, name, _: setattr(out.contents, "value", facts[name]),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: driver if "cuda" in str(name) else open_library(name))
    monkeypatch.setattr(providers.onnxruntime, "get_available_providers", lambda: [CUDA.provider, CPU.provider])
    monkeypatch.setattr(providers.onnxruntime, "preload_dlls", lambda: print("Failed to load libcublas.so.13: no"))
    return facts


@pytest.mark.parametrize(
    ("changes", "said"),
    [({}, "`cuda` extra"), ({"version": 12080}, "580"), ({75: 6, 76: 1}, "6.1"), ({75: 10, 76: 0}, "10.0")],
)
def test_the_cuda_extra_is_advised_only_where_it_can_work(nvidia, changes, said):
    nvidia |= changes
    refusal = check_device(CUDA)
    assert said in refusal.reason and refusal.is_fault == ("extra" in refusal.reason) == (not changes)


def test_that_advice_pops_up_at_the_first_start_only(nvidia, tiny_model):
    for pop_ups in (1, 0):
        with in_process() as editor:
            status = editor.start({"model": tiny_model}).ready("x").wait_state("ready")
            editor.why()
            assert "`cuda` extra" in status["message"]
            assert len(editor.notifications("window/showMessage")) == pop_ups


def test_a_bundle_that_loads_though_damaged_is_built_again_while_idle(tiny_model, monkeypatch):
    monkeypatch.setattr(maintenance, "IDLE_SECONDS", 0)
    bundle = store.ensure_bundle(tiny_model, "int8")
    graph = bundle.folder / "model.onnx"
    graph.write_bytes(graph.read_bytes().replace(b"smol-lsp", b"smol-lsq"))
    with in_process() as editor:
        editor.start({"model": tiny_model, "threads": 1}).ready("x")
        until(lambda: [status["state"] for status in editor.notifications("smol/status")].count("ready"), 2)
    assert not bundle.changed_files()


def test_too_little_memory_for_a_native_library_is_named():
    assert "out of memory" in describe(ImportError("libonnxruntime.so: failed to map segment from shared object"))
    assert "out of memory" not in describe(ImportError("No module named 'onnxruntime'"))
