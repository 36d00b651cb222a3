"""How fast WebGPU reads float16 weights. It needs no bundle, so a hopeless adapter never costs a build."""

import time

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from smol_lsp.inference.runtime import providers

_WIDTH, _PRODUCTS, _RUNS = 2048, 16, 4


def seconds_a_byte() -> float:
    """Raises where the adapter has no float16, or no usable driver."""
    weight = numpy_helper.from_array(np.eye(_WIDTH, dtype=np.float16), "weight")
    nodes = [helper.make_node("MatMul", [f"x{index}", "weight"], [f"x{index + 1}"]) for index in range(_PRODUCTS)]
    ends = [helper.make_tensor_value_info(f"x{index}", TensorProto.FLOAT16, [1, _WIDTH]) for index in (0, _PRODUCTS)]
    graph = helper.make_graph(nodes, "probe", ends[:1], ends[1:], [weight])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = providers.session_options(1)
    options.add_provider_for_devices([providers.webgpu_adapter()], {})
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    times = []
    for _ in range(_RUNS):
        started = time.perf_counter()
        session.run(None, {"x0": np.ones((1, _WIDTH), np.float16)})
        times.append(time.perf_counter() - started)
    return min(times) / (_PRODUCTS * len(weight.raw_data))
