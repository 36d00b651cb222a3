"""Whether the NVIDIA driver and card can run ONNX Runtime's CUDA build at all, and how much they can hold."""

import ctypes
import sys

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# The wheel is built with CUDA 13, which needs driver 580.
_LEAST_DRIVER_CUDA = 13_000
# Code for one compute capability also runs on later ones of the same major version.
_BUILT_FOR = ((7, 5), (8, 0), (9, 0), (12, 0))
_MAJOR, _MINOR = 75, 76


def why_unusable() -> str | None:
    try:
        driver = ctypes.CDLL(_LIBRARY)
    except OSError:
        return "No NVIDIA driver is installed."
    if status := driver.cuInit(0):
        return f"The NVIDIA driver has no usable GPU (CUDA error {status})."
    version, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.pointer(version))
    driver.cuDeviceGetAttribute(ctypes.pointer(major), _MAJOR, 0)
    driver.cuDeviceGetAttribute(ctypes.pointer(minor), _MINOR, 0)
    if not any(major.value == built[0] and minor.value >= built[1] for built in _BUILT_FOR):
        return f"ONNX Runtime has no CUDA code for this card (compute capability {major.value}.{minor.value})."
    if version.value < _LEAST_DRIVER_CUDA:
        return f"The NVIDIA driver is for CUDA {version.value // 1000}. Update it to 580 or later to use this card."
    return None


def total_memory() -> int:
    """In bytes, of a card that `why_unusable` has passed."""
    size = ctypes.c_size_t()
    ctypes.CDLL(_LIBRARY).cuDeviceTotalMem_v2(ctypes.pointer(size), 0)
    return size.value
