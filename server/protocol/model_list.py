"""The answer to `smol/models`: what someone needs to know to choose from the catalog."""

import psutil

from smol_lsp.inference.runtime import cuda_driver
from smol_lsp.inference.runtime.device import CPU, CUDA, DEVICES, USABLE_MEMORY_SHARE
from smol_lsp.models import catalog
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import size_text

# With the scales, the 8-bit vocabulary of a 4-bit model, and the KV cache, which grows with the model.
_BYTES_A_PARAMETER = {"float32": 4.3, "float16": 2.3, "int8": 1.3, "q4f16": 1.0, "int4": 0.9}
# Every catalog model is published in bfloat16.
_DOWNLOADED_BYTES_A_PARAMETER = 2
# Past this, a CPU takes several times as long as it does for the default model.
_LARGEST_QUICK_ON_A_CPU = 10**9


def model_list(settings: Settings, running_on: str | None) -> list[dict[str, object]]:
    """It may start the CUDA driver, which takes a second."""
    device = "endpoint" if settings.endpoint else running_on or settings.device
    if device in ("auto", CUDA.name) and not cuda_driver.why_unusable():
        device, room = CUDA.name, cuda_driver.total_memory()
    elif device in ("auto", CPU.name):
        device, room = CPU.name, psutil.virtual_memory().total
    else:
        # Neither WebGPU nor an endpoint tells how much memory it has.
        room = 0
    return [_described(entry, device, settings.precision, room) for entry in catalog.entries()]


def _described(entry: catalog.Entry, device: str, precision: str, room: int) -> dict[str, object]:
    download, figures, fits = entry.parameters * _DOWNLOADED_BYTES_A_PARAMETER, entry.measured, None
    sentences = [] if device == "endpoint" else [f"{download / 1e9:.1f} GB."]
    if room:
        precision = DEVICES[device].precisions[0] if precision == "auto" else precision
        needed = entry.parameters * _BYTES_A_PARAMETER[precision] + DEVICES[device].runtime_bytes
        fits, owner = needed <= room * USABLE_MEMORY_SHARE, "this GPU" if device == CUDA.name else "this computer"
        if not fits:
            sentences.append(f"Too large for {owner}: it needs {size_text(needed)} of {size_text(room)}.")
        elif device == CPU.name and entry.parameters > _LARGEST_QUICK_ON_A_CPU:
            sentences.append("Fits, but is slow on a CPU.")
        else:
            sentences.append(f"Fits {owner}.")
    else:
        sentences.append(f"{entry.parameters / 1e9:.2g} billion parameters. The device's memory is unknown.")
    if figures:
        sentences.append(f"Saves {figures.saved:.0%} of keys, {figures.wrong:.2f} wrong in 100 characters.")
    else:
        sentences.append("Not measured.")
    return {
        "name": entry.name,
        "repository": entry.repository,
        "licence": entry.licence,
        "parameters": entry.parameters,
        "downloadBytes": download,
        "fits": fits,
        "measured": figures and {"keystrokesSaved": figures.saved, "wrongPer100": figures.wrong},
        "summary": " ".join(sentences),
    }
