# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "torch", "transformers"]
# ///
"""Trains a small Qwen3.5 on Python's own source: `uv run tests/reference/train_hybrid.py FOLDER [MINUTES]`.

Random weights hide faults, as their output is noise either way. The folder also gets `reference.npz`, the logits that
`transformers` gives for a file that it was not trained on, for `check_hybrid.py`.
"""

import math
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import torch
from transformers import Qwen3_5Config, Qwen3_5ForConditionalGeneration, Qwen3_5Tokenizer

MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"]
VOCABULARY, LENGTH, BATCH, RATE = 2048, 256, 4, 3e-3
HELD_OUT, REFERENCE_TOKENS = "argparse.py", 2000
TEXT = {
    "vocab_size": VOCABULARY,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    # As in the larger models, two value heads share each key head.
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    # As in the real models. CUDA's chunked kernel runs only at this size.
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "tie_word_embeddings": True,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e7, "mrope_section": [3, 3, 2]},
}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 256}


def new_model():
    model = Qwen3_5ForConditionalGeneration(
        Qwen3_5Config(text_config=TEXT, vision_config=VISION, tie_word_embeddings=True)
    )
    # Some heads start with a long memory, so that a wrong state shows hundreds of tokens later.
    for name, parameter in model.named_parameters():
        if name.endswith("dt_bias"):
            parameter.data = torch.linspace(-8, -2, len(parameter))
    return model


def train(model, ids, seconds):
    optimizer = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.95), weight_decay=0)
    started, step = time.monotonic(), 0
    while (share := (time.monotonic() - started) / seconds) < 1:
        step += 1
        optimizer.param_groups[0]["lr"] = RATE * min(step / 20, 1) * (1 + math.cos(math.pi * share)) / 2
        batch = torch.stack([ids[start : start + LENGTH] for start in torch.randint(len(ids) - LENGTH, (BATCH,))])
        loss = model(input_ids=batch, labels=batch, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.2f}", flush=True)


def main(folder, minutes="6"):
    torch.manual_seed(0)
    texts = {path.name: path.read_text() for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))}
    held_out = texts.pop(HELD_OUT)
    tokenizer = Qwen3_5Tokenizer().train_new_from_iterator(texts.values(), VOCABULARY, new_special_tokens=MARKERS)
    model = new_model()
    train(model, torch.tensor(tokenizer.encode("\n".join(texts.values()))), 60 * float(minutes))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    ids = torch.tensor([tokenizer.encode(held_out)[-REFERENCE_TOKENS:]])
    with torch.no_grad():
        output = model.eval()(input_ids=ids, labels=ids, use_cache=False)
    np.savez(Path(folder, "reference.npz"), ids=ids[0], logits=output.logits[0])
    print(f"{model.num_parameters():,} parameters. Loss on {HELD_OUT}: {output.loss.item():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
