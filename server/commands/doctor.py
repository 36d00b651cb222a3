"""`smol-lsp doctor`"""

import json
import platform
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from itertools import chain
from typing import Literal

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.runtime.device import CPU, DEVICES
from smol_lsp.inference.text.layout import layout_for
from smol_lsp.models.bundle import Bundle
from smol_lsp.models.errors import SmolError, describe, known_cause
from smol_lsp.models.home import cache_folder, config_file, size_on_disk
from smol_lsp.server.command_query import query_for_text
from smol_lsp.server.daemon import control
from smol_lsp.server.settings.file import file_layer
from smol_lsp.server.settings.layers import resolve
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import model_progress, out, printable, settle_devices, size_text

_PACKAGES = ("smol-lsp", "onnxruntime", "onnxruntime-gpu", "onnxruntime-ep-webgpu", "tokenizers", "pygls")
_LEAST_FREE_BYTES = 3 * 10**9
_SAMPLE = "def mean(values):\n    return sum("


@dataclass(frozen=True)
class Finding:
    check: str
    level: Literal["ok", "note", "problem"]
    message: str


def run(arguments: Namespace, settings: Settings) -> int:
    checks = chain(_installation(), [_storage()], _configuration(), _engines(settings), _model(settings))
    findings = [_shown(finding, arguments.json) for finding in checks]
    works = findings[-1].level == "ok" and not resolve([file_layer()]).errors
    if arguments.json:
        print(json.dumps({"works": works, "findings": [asdict(finding) for finding in findings]}))
    else:
        out.print("\nCompletion works." if works else "\nCompletion does not work.")
    return 0 if works else 1


def _shown(finding: Finding, as_json: bool) -> Finding:
    if not as_json:
        out.print(printable(f"{finding.level:<8}{finding.check:<12}{finding.message}"))
    return finding


def _installation() -> Iterator[Finding]:
    versions = {}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield Finding("versions", "ok", f"{listed}; Python {platform.python_version()} on {platform.platform()}")
    if "onnxruntime" in versions and "onnxruntime-gpu" in versions:
        pip = f"{sys.executable} -m pip"
        yield Finding(
            "runtime",
            "problem",
            "onnxruntime and onnxruntime-gpu are both installed, and they overwrite each other. "
            f"Run `{pip} uninstall onnxruntime onnxruntime-gpu`, then `{pip} install onnxruntime-gpu`.",
        )


def _storage() -> Finding:
    folder = cache_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        free = shutil.disk_usage(folder).free
    except OSError as error:
        fix = "Fix its permissions, or set SMOL_LSP_HOME to another folder."
        return Finding("storage", "problem", f"{folder} can't be written: {error.strerror}. {fix}")
    if free < _LEAST_FREE_BYTES:
        fix = "A new model needs about 3 GB: free some space, or set SMOL_LSP_HOME."
        return Finding("storage", "note", f"{folder} has {size_text(free)} free. {fix}")
    return Finding("storage", "ok", f"{folder}, {size_text(free)} free")


def _configuration() -> Iterator[Finding]:
    resolved = resolve([file_layer()])
    problems = [*resolved.errors, *resolved.warnings]
    yield from (Finding("settings", "problem", problem) for problem in problems)
    if not problems:
        yield Finding(
            "settings", "ok", f"{config_file()}{'' if config_file().exists() else ' (none, so the defaults)'}"
        )


def _engines(settings: Settings) -> Iterator[Finding]:
    try:
        engines = list(control.engines())
        for address, record in engines:
            if told := control.describe(address):
                windows = f"{told['windows']} window{'s' * (told['windows'] != 1)}"
                models = ", ".join(told["models"]) or "no model loaded"
                facts = f"Process {record['pid']} of smol-lsp {told['release']} serves {windows}, with {models}."
                yield Finding("engine", "ok", f"{facts} `smol-lsp stop` ends it.")
    except (SmolError, OSError) as error:
        yield Finding("engine", "problem", f"{describe(error)} Until then, each new window runs alone.")
        return
    if not settings.shared_engine:
        yield Finding("engine", "note", "`sharedEngine` is false, so each window loads a model of its own.")
    elif not engines:
        yield Finding("engine", "ok", "None is running. The first window starts one.")


def _model(settings: Settings) -> Iterator[Finding]:
    """The last finding says whether completion works."""
    try:
        # Imported here, as a broken runtime is one of the things to report.
        from smol_lsp.inference.completion.engine import Engine
        from smol_lsp.inference.loading.loader import load
        from smol_lsp.inference.loading.maintenance import discard_if_damaged
    except (ImportError, OSError, AttributeError) as error:
        fix = "" if known_cause(error) else " Reinstall smol-lsp in a fresh environment."
        yield Finding("runtime", "problem", describe(error) + fix)
        return
    try:
        with model_progress() as report:
            loaded = load(settings.model_config(), report)
            if loaded.bundle and (damaged := discard_if_damaged(loaded.bundle)):
                yield Finding("bundle", "problem", f"{damaged[0]} was damaged, so the model is built again.")
                loaded = load(settings.model_config(), report)
            if loaded.bundle and settle_devices(settings.model_config()):
                loaded = load(settings.model_config(), report)
        model = loaded.model
        if loaded.bundle:
            yield from _bundle(loaded.bundle, settings.model)
        for refusal in loaded.passed_over:
            yield Finding(refusal.device, "problem" if refusal.is_fault else "note", f"Not used. {refusal.reason}")
        running = f"{settings.model} in {model.precision}, with {model.context_tokens} tokens of context"
        yield Finding(model.device, "ok", loaded.description if settings.endpoint else running)
        if loaded.calibration:
            yield Finding("prompt", "ok", loaded.calibration.describe())
        if settings.prompt_style != "auto":
            layout = layout_for(settings.prompt_style, model.layouts, model.tokenizer.markup)
            yield Finding("prompt", "note", f"`promptStyle` is {settings.prompt_style}, so {layout.name} is used.")
        if loaded.caveat:
            yield Finding(model.device, "note", loaded.caveat)
        if model.device == settings.device == CPU.name:
            yield from _unused_gpus()
        query = replace(query_for_text(_SAMPLE, "", "python"), options=settings.options(gated=False))
        completion = Engine(model).complete(query, CancelFlag())
    except Exception as error:
        yield Finding("model", "problem", describe(error))
        return
    text = "".join(piece.text for piece in completion.pieces).split("\n")[0].rstrip("\0")
    if completion.pieces:
        timing = f"{len(completion.pieces)} tokens in {completion.usage.total_seconds * 1000:.0f} ms"
        yield Finding("completion", "ok", f"`return sum(` goes on with `{text}`: {timing}")
    else:
        yield Finding("completion", "problem", "The model wrote nothing. Try another `model`.")


def _bundle(bundle: Bundle, model: str) -> Iterator[Finding]:
    from smol_lsp.inference.loading.device_timings import read_timings

    yield Finding(
        "bundle", "ok", f"Its checksums hold. The model takes {size_text(size_on_disk(bundle.folder.parent))}."
    )
    if bundle.can_be_improved:
        yield Finding("bundle", "note", f"`smol-lsp models trim {model}` makes it faster, and half the size.")
    timings = read_timings(bundle.folder.parent)
    if timings.cpu:
        yield Finding("speed", "ok", timings.describe())


def _unused_gpus() -> Iterator[Finding]:
    from smol_lsp.inference.loading.device_plan import check_device

    for device in DEVICES.values():
        if not device.is_host and check_device(device) is None:
            yield Finding(
                device.name, "note", "A GPU is present, but `device` is cpu. With auto, it is used if it is faster."
            )
