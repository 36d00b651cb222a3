"""A cursor can stand inside what would be one token. Healing lets the model choose that token whole."""

from dataclasses import dataclass

import numpy as np

from smol_lsp.inference.tokens.tokenizer import TokenIds, Tokenizer

_MOST_TAKEN_BACK = 6


@dataclass(frozen=True)
class Prompt:
    tokens: tuple[int, ...]
    # Bytes taken back from the end. The answer must start with them, and they are not shown.
    typed: bytes = b""
    # How the text is expected to go on from `tokens`.
    draft: tuple[int, ...] = ()

    def drafted_after(self, tokens: tuple[int, ...]) -> tuple[int, ...]:
        """Empty once the answer has left the draft."""
        written = tokens[len(self.tokens) :]
        return self.draft[len(written) :] if self.draft[: len(written)] == written else ()


def heal(tokens: list[int], tokenizer: Tokenizer) -> Prompt:
    """Takes tokens back to the earliest one from which a single token could reach past the cursor."""
    keep, tail, typed = len(tokens), b"", b""
    for index in range(len(tokens) - 1, max(len(tokens) - 1 - _MOST_TAKEN_BACK, 0), -1):
        if not (spelling := tokenizer.spellings[tokens[index]]):
            break
        tail = spelling + tail
        if len(tokenizer.extending(tail)):
            keep, typed = index, tail
    return Prompt(tuple(tokens[:keep]), typed)


def agreeing(typed: bytes, tokenizer: Tokenizer) -> TokenIds:
    return np.concatenate([np.array(tokenizer.starting(typed), np.int32), tokenizer.extending(typed)])
