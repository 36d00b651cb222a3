"""Checks SmolLM2-135M-Instruct as other people's tools convert it. The converters need torch, so CI doesn't run this.

python convert_hf_to_gguf.py FOLDER --outtype f16 --outfile f16.gguf    # in llama.cpp's source
llama-quantize f16.gguf q4.gguf Q4_K_M
python -m onnxruntime_genai.models.builder -i FOLDER -o export -p fp32 -e cpu
python tests/reference/check_conversions.py f16.gguf q4.gguf export/model.onnx    # with llama-server on the PATH

Ids and greedy steps should all be equal, and unquantised logits within 1e-4, but for two things. llama.cpp rounds
activations too where weights are quantised, so compare with its own F32 copy (`llama-quantize --allow-requantize`).
And the export's tokenizer.json lacks the original's rule that splits digits.
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from reference import cases
from reference.llama_cpp import llama_server

from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import ModelConfig

MODEL = "SmolLM2-135M-Instruct"
PROMPTS = ["def fibonacci(n):\n", "import os\n\nfor name in os.", "function add(a, b) {\n", "SELECT name FROM"]
GREEDY_TOKENS = 16


def predict(model, ids):
    """Rolls back to what the cache shares with `ids`."""
    slot, held = model.kv.claim(tuple(ids))
    held = min(held, len(ids) - 1)
    return model.kv.extend(slot, held, ids[held:], 1, True, None)[0]


def check(path):
    model = load(ModelConfig(path, "cpu", "float32")).model
    expected_ids = json.loads((cases.RECORDED / f"{MODEL}.json").read_text())["ids"]
    equal = sum(model.tokenizer.encode(text) == ids for text, ids in zip(cases.TEXTS, expected_ids, strict=True))
    print(f"{path}\n  texts with the original tokenizer's ids: {equal} of {len(cases.TEXTS)}")
    with np.load(cases.RECORDED / f"{MODEL}.npz") as expected:
        ids = expected["ids"].tolist()
        predict(model, ids[:10] + ids[::-1])
        error = np.abs(predict(model, ids).logits[:: cases.LOGIT_STRIDE] - expected["logits"][-1]).max()
    print(f"  largest difference from the logits of transformers, after a rollback: {error:.2g}")
    if path.endswith(".gguf"):
        with llama_server(path) as post:
            prompts = [model.tokenizer.encode(prompt) for prompt in PROMPTS]
            options = {"n_predict": GREEDY_TOKENS, "temperature": 0, "return_tokens": True}
            theirs = [post("/completion", prompt=prompt, **options)["tokens"] for prompt in prompts]
        agreed = [
            predict(model, prompt + answer[:step]).token == token
            for prompt, answer in zip(prompts, theirs, strict=True)
            for step, token in enumerate(answer)
        ]
        print(f"  steps of llama.cpp's greedy answers with the same token: {sum(agreed)} of {len(agreed)}")


if __name__ == "__main__":
    for given in sys.argv[1:]:
        check(given)
