"""Checks the model that `train_hybrid.py` wrote against `transformers`. Training takes minutes, so CI doesn't.

python convert_hf_to_gguf.py FOLDER --outtype f32 --no-mtp --outfile f32.gguf    # in llama.cpp's source
python tests/reference/check_hybrid.py FOLDER f32.gguf [--device cuda]

The converter knows tokenizers by a checksum, so have its `get_vocab_base_pre` return "qwen35".
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from reference.running import chunked_logits

from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.models.store import ensure_bundle

CHUNKS = {"whole": [2000], "in chunks": [1, 64, 7, 300, 2]}


def log_softmax(logits):
    return logits - np.logaddexp.reduce(logits.astype(np.float64), axis=-1, keepdims=True)


def check(model, device, ids, expected):
    print(model)
    for precision in device.precisions:
        session = providers.open_session(ensure_bundle(model, precision), device, None)
        for name, chunks in CHUNKS.items():
            logits = {}
            for rows in range(1 if device.captures_graphs else session.most_rows, session.most_rows + 1):
                logits |= chunked_logits(session, ids, chunks, rows)
            places, found = list(logits), np.array(list(logits.values()), np.float32)
            theirs, ours = log_softmax(expected[places]), log_softmax(found)
            print(
                f"  {precision}, {name}: largest difference {np.abs(found - expected[places]).max():.2g}, "
                f"divergence {(np.exp(theirs) * (theirs - ours)).sum(axis=1).mean():.2g}, "
                f"same best token in {np.sum(theirs.argmax(1) == ours.argmax(1))} of {len(places)}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="+")
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    arguments = parser.parse_args()
    providers.require(DEVICES[arguments.device])
    with np.load(Path(arguments.models[0], "reference.npz")) as reference:
        for given in arguments.models:
            check(given, DEVICES[arguments.device], reference["ids"].tolist(), reference["logits"])
