"""Prepares a model's tokenizer so that it loads fast and can't turn text into a control token."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from smol_lsp.models.bundle import CODE_LLAMA_MARKERS, TOKENIZER_FILE, VOCABULARY_FILE, Markup
from smol_lsp.models.chat_template import ChatTemplate
from smol_lsp.models.errors import DamagedFileError, SmolError

_USER_TEXT = "\ue000"
# Gemma's vocabulary adds tokens for these tags. They look like markers, and are text.
HTML_TAG = re.compile(
    "</?(a|b|blockquote|body|caption|code|div|em|footer|h[1-6]|html|i|iframe|img|li|s|span|strong|sub|sup|"
    "table|tbody|td|tfoot|th|thead|tr|u|ul)>"
)


def token_count(definition: dict[str, Any]) -> int:
    return int(max(_compiled(definition).get_vocab().values())) + 1


def write_tokenizer(definition: dict[str, Any], chat_template: ChatTemplate | None, size: int, folder: Path) -> Markup:
    """`size` is the number of logits, which may pass the number of tokens."""
    original = _compiled(definition)
    added = definition.get("added_tokens") or []
    # Fill-in-the-middle markers are often not flagged as special.
    controls = {t["content"]: t["id"] for t in added if t["special"] or _looks_like_a_marker(t["content"])}
    vocabulary = original.get_vocab()
    controls |= {name: vocabulary[name] for name in CODE_LLAMA_MARKERS if name in vocabulary}
    kept, model = [token for token in added if token["content"] not in controls], definition["model"]
    if isinstance(model["vocab"], dict):
        # The library numbers the others anew, and so would give them the ids of the control tokens that are left out.
        model = model | {"vocab": model["vocab"] | {token["content"]: token["id"] for token in kept}}
    plain = _without_leading_space(definition) | {
        "added_tokens": kept,
        "model": model,
        "post_processor": None,
        "truncation": None,
        "padding": None,
    }
    (folder / TOKENIZER_FILE).write_text(json.dumps(plain), encoding="utf-8")

    to_bytes = _byte_reader(definition)
    spellings = [b""] * size
    literal = {token["content"] for token in added}
    for token, token_id in vocabulary.items():
        if token not in controls and token_id < size:
            spellings[token_id] = token.encode() if token in literal else to_bytes(token)
    np.savez(
        folder / VOCABULARY_FILE,
        text=np.frombuffer(b"".join(spellings), np.uint8),
        ends=np.cumsum([len(spelling) for spelling in spellings]),
        order=np.array(sorted(range(size), key=spellings.__getitem__), np.int32),
    )
    marked, bare = original.encode("a").ids, original.encode("a", add_special_tokens=False).ids
    start_ids = marked[: marked.index(bare[0])]
    return Markup(controls, start_ids, _chat_frame(chat_template))


def _looks_like_a_marker(token: str) -> bool:
    return bool(re.fullmatch("<.+>", token)) and not HTML_TAG.fullmatch(token)


def _compiled(definition: dict[str, Any]) -> Any:
    try:
        return Tokenizer.from_str(json.dumps(definition)).compile()
    except ValueError as error:
        raise DamagedFileError(f"The model's tokenizer can't be read ({error}). Fetch it again.") from error


def _byte_reader(definition: dict[str, Any]) -> Callable[[str], bytes]:
    if '"ByteLevel"' in json.dumps([definition.get("decoder"), definition.get("pre_tokenizer")]):
        # Byte-level vocabularies keep printable bytes as they are and move the others past U+00FF.
        hidden = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
        table = {256 + index: byte for index, byte in enumerate(hidden)}
        return lambda token: token.translate(table).encode("latin-1", "ignore")
    if definition["model"].get("byte_fallback"):
        return lambda token: (
            bytes.fromhex(token[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", token) else token.replace("▁", " ").encode()
        )
    raise SmolError("This model can't be used: its tokenizer can't spell every byte, so it would lose text.")


def _without_leading_space(part: Any) -> Any:
    """A prompt is encoded in parts, and none of them may gain a space."""
    if isinstance(part, list):
        return [kept for item in part if (kept := _without_leading_space(item)) is not None]
    if not isinstance(part, dict):
        return part
    if part.get("type") == "Prepend":
        return None
    nested = ("normalizer", "normalizers", "pre_tokenizer", "pretokenizers")
    changed = {key: _without_leading_space(part[key]) for key in nested if key in part}
    switches = {"add_prefix_space": False, "prepend_scheme": "never"}
    return part | changed | {key: value for key, value in switches.items() if key in part}


def _chat_frame(template: ChatTemplate | None) -> list[str] | None:
    try:
        rendered = template.render([{"role": "user", "content": _USER_TEXT}]) if template else ""
    except SmolError:
        # One that fails only costs the chat layout.
        return None
    parts = re.sub(r"<think>.*?(</think>\s*|\Z)", "", rendered, flags=re.DOTALL).split(_USER_TEXT)
    return parts if len(parts) == 2 else None
