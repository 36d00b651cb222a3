# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy", "safetensors", "sentencepiece", "torch", "transformers"]
# ///
"""Records what `transformers` and SentencePiece give for `cases.py`: `uv run tests/reference/record.py`."""

import io
import json
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import sentencepiece
import torch
import transformers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast
from transformers.tokenization_utils_base import generate_merges

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

from reference import cases  # noqa: E402

from support.checkpoints import write_family_checkpoint  # noqa: E402


def logits(source, ids, **options):
    model, loading = AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager", output_loading_info=True, **options
    )
    assert not any(loading.values()), loading
    with torch.no_grad():
        return model(torch.tensor([ids]), use_cache=False).logits[0].numpy()


def record_families():
    recorded = {}
    for name, changes in cases.FAMILIES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_family_checkpoint(Path(folder), **changes)
            recorded[name] = logits(folder, cases.TINY_IDS)[-cases.TINY_ROWS :]
            if name == "qwen3.5":
                recorded["qwen3.5-long"] = logits(folder, cases.LONG_IDS)[-cases.TINY_ROWS :]
    np.savez_compressed(cases.RECORDED / "families.npz", **recorded)


def record_real_model(name):
    entry = tomllib.loads((TESTS.parent / "models/catalog.toml").read_text())[name]
    source, revision = entry["repository"], entry["revision"]
    tokenizer = PreTrainedTokenizerFast.from_pretrained(source, revision=revision)
    ids = tokenizer.encode(cases.REAL_PROMPT)
    rows = logits(source, ids, revision=revision)
    np.savez_compressed(
        cases.RECORDED / f"{name}.npz", ids=ids, logits=rows[:, :: cases.LOGIT_STRIDE], best=rows.argmax(1)
    )
    # `transformers` leaves only special tokens alone, and some markers are not flagged as such.
    tokenizer.add_special_tokens({"additional_special_tokens": [t for t in tokenizer.get_added_vocab() if t[0] == "<"]})
    encoded = [tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True) for text in cases.TEXTS]
    write_json(name, {"transformers": transformers.__version__, "ids": encoded})


def record_chats():
    """The prompt, with a system message and without, and the greedy answer to the first."""
    recorded = {}
    for name in cases.REAL_MODELS:
        entry = tomllib.loads((TESTS.parent / "models/catalog.toml").read_text())[name]
        source = {"pretrained_model_name_or_path": entry["repository"], "revision": entry["revision"]}
        tokenizer = PreTrainedTokenizerFast.from_pretrained(**source)
        prompts = [chat_ids(tokenizer, messages) for messages in (cases.CHAT, cases.CHAT[1:])]
        model = AutoModelForCausalLM.from_pretrained(**source, dtype=torch.float32)
        ids = model.generate(torch.tensor(prompts[:1]), max_new_tokens=cases.CHAT_TOKENS, do_sample=False)[0]
        recorded[name] = {
            "prompts": prompts,
            "answer": tokenizer.decode(ids[len(prompts[0]) :], skip_special_tokens=True),
        }
    with tempfile.TemporaryDirectory() as folder:
        names = {"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>", "chat_template": cases.CHAT_TEMPLATE}
        file = write_family_checkpoint(Path(folder)) / "tokenizer.json"
        recorded["tiny"] = chat_ids(PreTrainedTokenizerFast(tokenizer_file=str(file), **names), cases.CHAT)
    write_json("chats", recorded)


def chat_ids(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)["input_ids"]


def record_sentence_piece():
    """Trains a small vocabulary with the settings of Llama 2's."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(Path(__file__).read_text().splitlines()),
        model_writer=model,
        model_type="bpe",
        vocab_size=480,
        byte_fallback=True,
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    scores = {processor.id_to_piece(index): processor.get_score(index) for index in range(processor.vocab_size())}
    merges = generate_merges({piece: index for index, piece in enumerate(scores)}, scores)
    write_json("sentencepiece", {"scores": scores, "merges": merges, "ids": processor.encode(cases.TEXTS)})


def write_json(name, value):
    (cases.RECORDED / f"{name}.json").write_text(json.dumps(value) + "\n")


if __name__ == "__main__":
    cases.RECORDED.mkdir(exist_ok=True)
    record_families()
    record_sentence_piece()
    record_chats()
    for name in cases.REAL_MODELS:
        record_real_model(name)
