import gc
import logging
import os
import shutil
import subprocess
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

import smol_lsp.models  # It turns the libraries' telemetry off before any test imports them.
from smol_lsp.inference.completion import engine
from smol_lsp.inference.loading import loader, on_device
from smol_lsp.inference.runtime import cuda_session
from smol_lsp.inference.runtime.device import CPU
from smol_lsp.models.build.writer import GraphWriter
from smol_lsp.models.bundle import MANIFEST_FILE
from smol_lsp.server.daemon import control
from smol_lsp.server.keystroke import completer
from support.checkpoints import HYBRID_CONFIG, write_checkpoint, write_family_checkpoint
from support.editor import SWALLOWED_ERROR
from support.scripted import ScriptedModel

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Real models are kept between runs, apart from the user's own.
MODEL_HOME = Path(os.environ.get("SMOL_LSP_TEST_HOME") or platformdirs.user_cache_path("smol-lsp-tests"))


def pytest_configure(config):
    """The tests' engines are apart from the user's own. The path is short, as a socket's must be."""
    folder = os.environ["XDG_RUNTIME_DIR"] = tempfile.mkdtemp(prefix="smol-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    if "PYTEST_XDIST_WORKER" not in os.environ:
        drop_bundles_of_another_builder(MODEL_HOME)


def drop_bundles_of_another_builder(home):
    """The product keeps using an older bundle that works, so the tests would never meet this builder's."""
    sources = sorted(Path(smol_lsp.models.__file__).parent.rglob("*.py"))
    mark = home / f"built-by-{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"
    if not mark.exists():
        for manifest in list(home.glob(f"models/*/*/{MANIFEST_FILE}")):
            shutil.rmtree(manifest.parent)
        for other in home.glob("built-by-*"):
            other.unlink()
        home.mkdir(parents=True, exist_ok=True)
        mark.touch()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, editors and real models take turns: each wants the cores, and they share a home."""
    for item in items:
        if item.get_closest_marker("real_model") or item.path.parent.name == "editors":
            item.add_marker(pytest.mark.xdist_group("heavy"))


def pytest_collection_finish():
    """A server collects garbage at each load and unload, which here would go through all that pytest holds."""
    gc.freeze()


def pytest_runtest_setup(item):
    """An editor's request has a real time limit, so the tests that run beside it give way."""
    if "PYTEST_XDIST_WORKER" in os.environ and not item.get_closest_marker("xdist_group"):
        os.nice(max(10 - os.nice(0), 0))


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    """Each test has a home of its own. Those marked `real_model` share one that holds the downloads."""
    is_real = request.node.get_closest_marker("real_model")
    folder = MODEL_HOME if is_real else tmp_path / "home"
    # Random weights and a mock's answers would be refused as noise.
    monkeypatch.setenv("SMOL_LSP_CHECK_MODEL", "1" if is_real else "0")
    monkeypatch.setenv("SMOL_LSP_HOME", str(folder))
    yield folder
    # An editor that serves a whole module keeps its engine.
    if not is_real:
        for address, record in control.engines():
            control.stop(address, record["pid"])


@pytest.fixture(autouse=True)
def no_swallowed_errors(request):
    """The server logs a mistake and goes on, which would leave a test green that never reached its subject."""
    seen = []
    handler = logging.Handler()
    handler.emit = lambda record: seen.append(record.getMessage())
    logging.getLogger("smol_lsp").addHandler(handler)
    yield
    logging.getLogger("smol_lsp").removeHandler(handler)
    assert request.node.get_closest_marker("causes_errors") or not SWALLOWED_ERROR.findall("\n".join(seen))


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny random checkpoint, as a value for the `model` setting."""
    return str(write_checkpoint(tmp_path_factory.mktemp("checkpoint") / "tiny"))


@pytest.fixture(scope="session")
def tiny_hybrid(tmp_path_factory):
    """Likewise, with recurrent layers."""
    return str(write_family_checkpoint(tmp_path_factory.mktemp("checkpoint") / "hybrid", **HYBRID_CONFIG))


@pytest.fixture
def like_cuda(monkeypatch):
    """A device with CUDA's padding, fixed bindings and greedy summary, on the CPU's kernels."""
    monkeypatch.setattr(GraphWriter, "fuse", lambda *arguments: None)
    from_numpy, to_numpy = cuda_session.OrtValue.ortvalue_from_numpy, cuda_session.OrtValue.numpy
    # What goes to a GPU or comes from it is a copy.
    monkeypatch.setattr(cuda_session.OrtValue, "numpy", lambda value: to_numpy(value).copy())
    on_host = SimpleNamespace(ortvalue_from_numpy=lambda array, *_: from_numpy(array.copy()))
    monkeypatch.setattr(cuda_session, "OrtValue", on_host)
    return replace(CPU, captures_graphs=True)


@pytest.fixture
def load_like_cuda(like_cuda, monkeypatch):
    """From the call on, a model that is loaded on the CPU runs on that device."""
    plan = on_device.plan_devices
    return lambda: monkeypatch.setattr(on_device, "plan_devices", lambda *it: replace(plan(*it), devices=[like_cuda]))


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Runs the real git, which knows no configuration but the test's own. Gives what it printed."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")

    def run(folder, *arguments, **options):
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, **options)
        assert done.returncode in (0, 1), done.stderr
        return os.fsdecode(done.stdout)

    return run


@pytest.fixture
def model(monkeypatch):
    scripted = ScriptedModel()
    scripted.loads = 0

    def load(*arguments):
        scripted.loads += 1
        return loader.Loaded(scripted, "Scripted.")

    monkeypatch.setattr(loader, "load", load)
    return scripted


@pytest.fixture
def no_time_limits(monkeypatch):
    """No answer may depend on how busy this machine is."""
    monkeypatch.setattr(completer, "_AUTOMATIC_DECODE_SECONDS", 600)
    monkeypatch.setattr(completer, "_INVOKED_DECODE_SECONDS", 600)
    monkeypatch.setattr(completer, "FRESH_SECONDS", 0)
    monkeypatch.setattr(engine, "_ALTERNATIVE_SECONDS", 600)
