"""What a RemoteModel needs from a server's API, and what both kinds of API share."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePath
from typing import Protocol

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.endpoint.chunks import Chunk
from smol_lsp.inference.query import Options
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models import catalog

# The most that OpenAI's API allows.
RIVALS = 5
SAMPLE = "def area(width, height):\n    return width * height  # größe 42\n"
# They tell how the weights are stored, and not which weights they are.
_FORMATS = re.compile(r"(?<![a-z0-9])(i?q\d\w*|b?fp?(8|16|32)|int[48]|gguf|awq|gptq|latest)(?![a-z0-9])")
_INSTRUCT = frozenset({"instruct", "chat", "it"})
# Each makes a name that of another model, which mostly has the same tokenizer. Granite's `h` is for hybrid.
_VARIANTS = frozenset({"h", "coder", "code", "math", "vl", "vision", "thinking", "distill", "embedding", "guard"})


class Api(Protocol):
    # The server's name for the model.
    name: str

    def try_out(self, cancel: CancelFlag) -> list[Chunk]:
        """Checks that the server runs the model, and gives the start of its answer to SAMPLE."""

    def chunks(self, tokens: tuple[int, ...], options: Options, cancel: CancelFlag) -> Iterator[Chunk]: ...


def as_text(tokens: tuple[int, ...], tokenizer: Tokenizer) -> str:
    controls, start = tokenizer.markup.control_tokens, tuple(tokenizer.markup.start_ids)
    names = {token: name for name, token in controls.items()}
    # The server puts these in front of any text by itself.
    tokens = tokens[len(start) :] if tokens[: len(start)] == start else tokens
    parts = []
    for is_control, run in groupby(tokens, key=names.__contains__):
        if is_control:
            parts += [names[token] for token in run]
            continue
        text = tokenizer.spell(list(run)).decode(errors="ignore")
        # The server would take a marker's spelling in the document for the marker.
        for name in controls:
            text = text.replace(name, f"{name[0]} {name[1:]}")
        parts.append(text)
    return "".join(parts)


def wrong_model(served: str, model: str) -> str:
    return (
        f"The endpoint runs {served}, whose tokenizer is not that of {model}. Set `model` to the model that it serves."
    )


def best_match(model: str, served: Iterable[str]) -> str | None:
    """Each server spells names in its own way. This has the model's words and tuning, and the fewest other words."""
    wanted, entry = _words(model), catalog.find(model)
    wants_instruct = entry.is_instruct if entry else not _INSTRUCT.isdisjoint(wanted)
    stem = [word for word in wanted if word not in {*_INSTRUCT, "base"}]

    def distance(name: str) -> tuple[bool, int]:
        words = _words(name)
        if "base" in words or not _INSTRUCT.isdisjoint(words):
            is_instruct = "base" not in words
        elif re.fullmatch(r"[^/]+:[^/]+", name):
            # In Ollama's library, a tag that doesn't say is the instruct model.
            is_instruct = True
        else:
            # Elsewhere it is the maker's own name, which means the other tuning where ours has to spell it out.
            is_instruct = wants_instruct == (stem == wanted)
        return is_instruct != wants_instruct, len(words)

    matching = (name for name in served if _holds(_words(name), stem) and not _VARIANTS & {*_words(name)} - {*stem})
    return min(matching, key=distance, default=None)


def _words(name: str) -> list[str]:
    """`granite-4.0-350m` and `granite4:350m` have the same."""
    plain = _FORMATS.sub(" ", PurePath(name).name.casefold())
    return [word.removesuffix(".0") for word in re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", plain)]


def _holds(words: list[str], wanted: list[str]) -> bool:
    """In order, but for a variant's word, which Ollama puts last."""
    remaining = iter(words)
    return bool(wanted) and all(word in (words if word in _VARIANTS else remaining) for word in wanted)
