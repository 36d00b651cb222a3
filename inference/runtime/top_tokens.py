"""Has the GPU pick the likeliest tokens, so that only they come back.

The nodes are added as the graph loads. Stored bundles then stay valid, and so does all that is cached under them.
"""

from pathlib import Path

import onnx
import onnx.parser

from smol_lsp.inference.runtime.session import MOST_LISTED

# The likeliest tokens all lie in the groups with the highest peaks, so only those groups are searched.
_NODES = """
top_tokens () => (float[rows, 2, {count}] likeliest)
<
    int64[1] top_count = {{{count}}}, int64[1] top_groups = {{{searched}}}, int64 top_size = {{{size}}},
    int64 top_peak = {{1}}, int64[1] top_second = {{1}}, int64[1] top_third = {{2}}, int64[2] top_flat = {{0, -1}}
>
{{
    top_peaks = Gather <axis = 2> (summary, top_peak)
    top_best_peaks, top_best_groups = TopK (top_peaks, top_groups)
    top_indices = Unsqueeze (top_best_groups, top_third)
    top_shape = Constant <value = int64[3] {{1, 1, {size}}}> ()
    top_spread = Expand (top_indices, top_shape)
    top_gathered = GatherElements <axis = 1> ({grouped}, top_spread)
    top_searched = Reshape (top_gathered, top_flat)
    top_scores, top_places = TopK (top_searched, top_count)
    top_slots = Div (top_places, top_size)
    top_group = GatherElements <axis = 1> (top_best_groups, top_slots)
    top_shift = Sub (top_group, top_slots)
    top_offset = Mul (top_shift, top_size)
    top_ids = Add (top_places, top_offset)
    top_floats = Cast <to = 1> (top_ids)
    top_first_row = Unsqueeze (top_floats, top_second)
    top_second_row = Unsqueeze (top_scores, top_second)
    likeliest = Concat <axis = 1> (top_first_row, top_second_row)
}}
"""


def with_top_tokens(greedy_graph: Path) -> bytes:
    """Adds `likeliest` [rows, 2, tokens]: their ids, and their logits."""
    model = onnx.load(greedy_graph, load_external_data=False)
    graph = model.graph
    dimensions = {output.name: output.type.tensor_type.shape.dim for output in graph.output}
    groups = dimensions["summary"][1].dim_value
    added = onnx.parser.parse_graph(
        _NODES.format(
            grouped=next(node.input[0] for node in reversed(graph.node) if node.op_type == "ArgMax"),
            count=MOST_LISTED,
            searched=min(groups, MOST_LISTED),
            size=dimensions["logits"][2].dim_value // groups,
        )
    )
    graph.node.extend(added.node)
    graph.initializer.extend(added.initializer)
    graph.output.extend(added.output)
    serialized: bytes = model.SerializeToString()
    return serialized
