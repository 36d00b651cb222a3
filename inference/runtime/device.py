"""The facts about each device that a model can run on. Importing this loads no native library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

# The editor and the screen need some too.
USABLE_MEMORY_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    provider: str
    # The default first.
    precisions: tuple[str, ...]
    # The CPU: it has threads to set, buffers that we can reach, and passes that can be interrupted.
    is_host: bool = False
    # Each pass replays a captured graph, which is tied to one KV buffer.
    captures_graphs: bool = False
    runs_exports: bool = True
    # What the runtime and the KV cache take, besides the weights.
    runtime_bytes: float = 300e6
    # ONNX Runtime takes these from the environment. Each makes a small model's decoding step faster.
    tuning: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Refusal:
    """Why a device was passed over."""

    device: str
    reason: str
    # False where the machine simply has no such hardware.
    is_fault: bool


# Told where a model is about to be loaded, and about how many bytes it will take.
MakeRoom = Callable[[Device, float], object]

CUDA = Device(
    "cuda",
    "CUDAExecutionProvider",
    ("float16", "q4f16"),
    captures_graphs=True,
    runtime_bytes=2200e6,
    tuning={"ORT_ENABLE_XQA": "0", "ORT_CUDA_GEMM_AUTO_TUNE": "1", "ORT_CUDA_GEMM_GRAPH_REPLAY_TUNING": "1"},
)
WEBGPU = Device("webgpu", "WebGpuExecutionProvider", ("float16", "q4f16", "float32"), runs_exports=False)
CPU = Device(
    "cpu",
    "CPUExecutionProvider",
    ("int8", "int4", "float32"),
    is_host=True,
    # The grouped flash kernel and a float16 cache are no faster. An int8 cache saves a little in decoding, but more
    # than doubles the time of attention in prefill.
    tuning={"ORT_GQA_DISABLE_FLASH_ATTENTION": "1"},
)
# In the order in which `auto` tries them.
DEVICES = {device.name: device for device in (CUDA, WEBGPU, CPU)}
