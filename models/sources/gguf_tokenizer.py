"""The vocabulary in a GGUF file, as the `tokenizer.json` that it was converted from."""

import re
from collections.abc import Callable
from typing import Any

from gguf import TokenType

from smol_lsp.models.errors import SmolError

# Gives a value of the file's metadata, or None.
Lookup = Callable[[str], Any]


def _bytes(splits_words: bool) -> dict[str, Any]:
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": splits_words}


def _words(digits: str, letters: str = r"\p{L}") -> list[dict[str, Any]]:
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?{letters}+|{digits}"
        rf"| ?[^\s{letters.strip('[]')}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return [{"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}, _bytes(False)]


_LLAMA3 = ("llama3", "llama-v3", "llama-bpe", "falcon3")
_QWEN2 = ("qwen2", "deepseek-r1-qwen")
# A GGUF file only names the rule by which text is split before merging.
_SPLITTERS = {
    "gpt-2": [_bytes(True)],
    **dict.fromkeys(("smollm", "starcoder", "refact"), [{"type": "Digits", "individual_digits": True}, _bytes(True)]),  # noqa: RUF024
    **dict.fromkeys((*_LLAMA3, "dbrx", "smaug-bpe"), _words(r"\p{N}{1,3}")),
    **dict.fromkeys(_QWEN2, _words(r"\p{N}")),
    "qwen35": _words(r"\p{N}", letters=r"[\p{L}\p{M}]"),
}


def tokenizer_definition(lookup: Lookup) -> dict[str, Any]:
    kind, splitter = lookup("tokenizer.ggml.model"), lookup("tokenizer.ggml.pre")
    tokens: list[str] = lookup("tokenizer.ggml.tokens")
    if kind == "gpt2" and splitter in (None, "default"):
        splitter = _splitter_behind(lookup("tokenizer.ggml.merges"))
    if kind != "llama" and (kind != "gpt2" or splitter not in _SPLITTERS):
        raise SmolError(
            f"This GGUF file's tokenizer ({kind}, {splitter}) is not supported. Use the model's safetensors instead."
        )
    types: list[int] = lookup("tokenizer.ggml.token_type") or [TokenType.NORMAL] * len(tokens)
    vocabulary = {token: index for index, token in enumerate(tokens)}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    added = [
        {"id": index, "content": token, "special": token_type != TokenType.USER_DEFINED, **flags}
        for index, (token, token_type) in enumerate(zip(tokens, types, strict=True))
        if token_type not in (TokenType.NORMAL, TokenType.BYTE) and (kind != "llama" or "▁" not in token)
    ]
    parts = _sentence_piece(vocabulary, lookup) if kind == "llama" else _byte_level(vocabulary, splitter, lookup)
    adds_start = lookup("tokenizer.ggml.add_bos_token")
    if adds_start is None:
        adds_start = kind == "llama" or splitter in _LLAMA3
    start = lookup("tokenizer.ggml.bos_token_id") if adds_start else None
    framing = None if start is None else _starting_with(tokens[start], start)
    return {"version": "1.0", "added_tokens": added, "post_processor": framing, **parts}


def _splitter_behind(merges: list[str]) -> str:
    """Ollama's converter names few rules. No merge crosses a split, so the merges tell which rule made them."""
    merged = "\n".join(merges).replace(" ", "")
    joins_digits = re.search(r"^Ġ?[0-9]{2}", merged, re.MULTILINE)
    if re.search(r"^[.(_][a-z]", merged, re.MULTILINE):
        return "dbrx" if joins_digits else "qwen2"
    return "gpt-2" if joins_digits else "smollm"


def _byte_level(vocabulary: dict[str, int], splitter: str, lookup: Lookup) -> dict[str, Any]:
    merges = [merge.split(" ") for merge in lookup("tokenizer.ggml.merges")]
    return {
        "normalizer": {"type": "NFC"} if splitter in (*_QWEN2, "qwen35") else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": _SPLITTERS[splitter]},
        "decoder": _bytes(True),
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "ignore_merges": splitter in _LLAMA3},
    }


def _sentence_piece(vocabulary: dict[str, int], lookup: Lookup) -> dict[str, Any]:
    """SentencePiece stores no merges: any two pieces that spell a third may merge, best score first."""
    scores = lookup("tokenizer.ggml.scores")
    merges = [
        [token[:cut], token[cut:]]
        for token in sorted(vocabulary, key=lambda token: -scores[vocabulary[token]])
        for cut in range(1, len(token))
        if token[:cut] in vocabulary and token[cut:] in vocabulary
    ]
    return {
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "pre_tokenizer": None,
        "decoder": None,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "byte_fallback": True},
    }


def _starting_with(token: str, token_id: int) -> dict[str, Any]:
    single = [{"SpecialToken": {"id": token, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {token: {"id": token, "ids": [token_id], "tokens": [token]}},
    }
