"""Token ids against those that `transformers` and SentencePiece gave."""

import json

import pytest
from gguf import TokenType
from reference import cases

from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.build.vocabulary import write_tokenizer
from smol_lsp.models.sources.gguf_tokenizer import tokenizer_definition
from smol_lsp.models.store import ensure_tokenizer

SENTENCE_PIECE = json.loads((cases.RECORDED / "sentencepiece.json").read_text())
PIECES = list(SENTENCE_PIECE["scores"])
SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}


def check(tokenizer, expected):
    for text, ids in zip(cases.TEXTS, expected, strict=True):
        assert tokenizer.encode(text) == ids, text
        assert not set(ids) & set(tokenizer.markup.control_tokens.values()), text
        # SmolLM2 has no token for some control characters.
        assert tokenizer.spell(ids) == text.encode() or "\x00" in text, text


@pytest.mark.real_model
@pytest.mark.parametrize("model", cases.REAL_MODELS)
def test_real_tokenizers_match_transformers(model):
    check(Tokenizer(*ensure_tokenizer(model)), json.loads((cases.RECORDED / f"{model}.json").read_text())["ids"])


@pytest.mark.real_model
@pytest.mark.parametrize("model", cases.REAL_MODELS)
def test_a_gguf_that_names_no_splitting_rule_matches_too(model, tmp_path):
    """Ollama's converter writes such files."""
    folder, markup = ensure_tokenizer(model)
    bpe = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))["model"]
    ids = bpe["vocab"] | markup.control_tokens
    tokens = sorted(ids, key=ids.get)
    fields = {
        "model": "gpt2",
        "pre": "default",
        "tokens": tokens,
        "token_type": [TokenType.CONTROL if each in markup.control_tokens else TokenType.NORMAL for each in tokens],
        "merges": [merge if isinstance(merge, str) else " ".join(merge) for merge in bpe["merges"]],
    }
    definition = tokenizer_definition(lambda key: fields.get(key.removeprefix("tokenizer.ggml.")))
    tokenizer = Tokenizer(tmp_path, write_tokenizer(definition, None, len(tokens), tmp_path))
    check(tokenizer, json.loads((cases.RECORDED / f"{model}.json").read_text())["ids"])


def as_tokenizer_json(normalizer, pre_tokenizer):
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "version": "1.0",
        "added_tokens": [{"id": index, "content": piece, **flags} for index, piece in enumerate(PIECES[:3])],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {
            "type": "BPE",
            "vocab": {piece: index for index, piece in enumerate(PIECES)},
            "merges": SENTENCE_PIECE["merges"],
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
        },
    }


def as_gguf():
    types = [TokenType.UNKNOWN, *[TokenType.CONTROL] * 2, *[TokenType.BYTE] * 256]
    fields = {
        "model": "llama",
        "tokens": PIECES,
        "scores": list(SENTENCE_PIECE["scores"].values()),
        "token_type": types + [TokenType.NORMAL] * (len(PIECES) - len(types)),
        "bos_token_id": 1,
    }
    return tokenizer_definition(lambda key: fields.get(key.removeprefix("tokenizer.ggml.")))


STYLES = {
    "normalizer": as_tokenizer_json(
        {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, SPACES]}, None
    ),
    "metaspace": as_tokenizer_json(
        None, {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    ),
    "gguf": as_gguf(),
}


@pytest.mark.parametrize("style", STYLES)
def test_byte_fallback_tokenizers_match_sentencepiece(style, tmp_path):
    markup = write_tokenizer(STYLES[style], None, len(PIECES), tmp_path)
    tokenizer = Tokenizer(tmp_path, markup)
    check(tokenizer, SENTENCE_PIECE["ids"])
    assert tokenizer.spell(tokenizer.encode("\x00")) == b"\x00"
    assert markup.start_ids == [1]


def test_code_llamas_markers_are_control_tokens(tmp_path):
    definition = as_gguf()
    markers = {name: len(PIECES) + index for index, name in enumerate(("▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"))}
    definition["model"]["vocab"] |= markers
    markup = write_tokenizer(definition, None, len(PIECES) + len(markers), tmp_path)
    assert markers.items() <= markup.control_tokens.items()
    assert Tokenizer(tmp_path, markup).spell(list(markers.values())) == b""
