"""Finds a model among those that a server lists, each of which spells names in its own way."""

import re
from collections.abc import Iterable
from pathlib import PurePath

# They tell how the weights are stored, and not which weights they are.
_FORMATS = re.compile(r"(?<![a-z0-9])(i?q\d\w*|b?fp?(8|16|32)|int[48]|gguf|awq|gptq|latest|base)(?![a-z0-9])")


def best_match(model: str, served: Iterable[str]) -> str | None:
    """The one with all of the model's words, and the fewest others: `X` before `X-Instruct`."""
    wanted = _words(model)
    matching = [name for name in served if _holds(_words(name), wanted)]
    says_base = "base" in model.casefold()
    return min(matching, key=lambda name: (len(_words(name)), ("base" in name.casefold()) != says_base), default=None)


def _words(name: str) -> list[str]:
    """`granite-4.0-350m` and `granite4:350m` have the same."""
    plain = _FORMATS.sub(" ", PurePath(name).name.casefold())
    return [word.removesuffix(".0") for word in re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", plain)]


def _holds(words: list[str], wanted: list[str]) -> bool:
    remaining = iter(words)
    return bool(wanted) and all(word in remaining for word in wanted)
