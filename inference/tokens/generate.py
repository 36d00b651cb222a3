"""The decoding loop: a prompt becomes pieces of text, one token at a time."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.query import END_OF_TEXT, Evidence, Options, Piece
from smol_lsp.inference.ranking.features import context_of
from smol_lsp.inference.ranking.ranker import Floats, rerank
from smol_lsp.inference.runtime.session import Prediction
from smol_lsp.inference.tokens.healing import Prompt, agreeing
from smol_lsp.inference.tokens.sampler import choose
from smol_lsp.inference.tokens.tokenizer import TokenIds, Tokenizer

_LEAST_ALTERNATIVE_CHANCE = 0.001
# A draft's token that the model gives this much keeps only this share of the model's doubt.
_LEAST_FOR_A_DRAFT = 0.1
_DOUBT_OF_A_DRAFT = 0.2

# Given the tokens, the healed bytes that the answer has yet to spell, and whether all logits are needed.
Predict = Callable[[tuple[int, ...], bytes, bool], Prediction]


class _Step(NamedTuple):
    token: int
    probability: float
    # For each new byte, the chance of any token that agrees up to there. Empty where that isn't known.
    chances: tuple[float, ...] = ()


@dataclass
class Generation:
    """Iterating decodes. The caller stops when it has seen enough, and nothing further is computed."""

    prompt: Prompt
    options: Options
    bans_blank_line: bool
    tokenizer: Tokenizer
    predict: Predict
    random: np.random.Generator
    # Without it, the model's own ranking stands.
    evidence: Evidence | None = None
    sharpness: float = 1.0
    # The step at which to pass over the first choice.
    turn_at: int | None = None
    steps: list[_Step] = field(default_factory=list, init=False)
    first_choice: int | None = None

    def __iter__(self) -> Iterator[Piece]:
        tokens, healed = self.prompt.tokens, self.prompt.typed
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # That of the tokens that have added no whole character yet.
        pending = 1.0
        is_blank = self.bans_blank_line
        budget = self.options.max_tokens
        while budget:
            if (step := self._next_token(tokens, healed, is_blank)) is None:
                return
            self.steps.append(step)
            if not (spelling := self.tokenizer.spellings[step.token]):
                yield Piece(END_OF_TEXT, pending * step.probability)
                return
            tokens = (*tokens, step.token)
            new = spelling[len(healed) :]
            healed = healed[len(spelling) :]
            budget -= bool(new)
            if text := decoder.decode(new).replace("\r", ""):
                chances = step.chances if len(step.chances) == len(text) else ()
                yield Piece(text, pending * step.probability, tuple(pending * chance for chance in chances))
                pending = 1.0
                is_blank = is_blank and not text.strip()
            else:
                pending *= step.probability

    def alternatives(self) -> Iterator["Generation"]:
        """The same answer with one other turn, likeliest first. Each shares the work up to its turn."""
        shares = [step.probability for step in self.steps]
        reached = accumulate(shares, mul, initial=1.0)
        elsewhere = [chance * (1 - share) for chance, share in zip(reached, shares, strict=False)]
        for step in sorted(range(len(shares)), key=lambda step: -elsewhere[step]):
            if elsewhere[step] < _LEAST_ALTERNATIVE_CHANCE:
                return
            yield replace(self, turn_at=step, first_choice=self.steps[step].token)

    def _next_token(self, tokens: tuple[int, ...], healed: bytes, is_blank: bool) -> _Step | None:
        turning = len(self.steps) == self.turn_at

        def is_banned(token: int) -> bool:
            spelling = self.tokenizer.spellings[token]
            leaves_blank = not spelling or spelling[len(healed) :].lstrip(b" \t")[:1] in (b"\n", b"\r")
            return (turning and token == self.first_choice) or (is_blank and leaves_blank)

        allowed = agreeing(healed, self.tokenizer) if healed else None
        if not self.options.temperature:
            prediction = self._predicted(tokens, healed, allowed, logits=False)
            if step := self._best_listed(prediction.sharpened(self.sharpness), tokens, healed, is_banned):
                return step
        logits = self._predicted(tokens, healed, allowed, logits=True).logits
        assert logits is not None
        seed = self.options.seed
        random = self.random if seed is None else np.random.default_rng([seed, len(tokens)])
        chosen = choose(logits, allowed, is_banned, self.options, random)
        return _Step(*chosen) if chosen else None

    def _predicted(self, tokens: tuple[int, ...], healed: bytes, allowed: TokenIds | None, logits: bool) -> Prediction:
        prediction = self.predict(tokens, healed, logits or allowed is not None)
        return prediction if allowed is None else prediction.among(allowed)

    def _best_listed(
        self, prediction: Prediction, tokens: tuple[int, ...], healed: bytes, is_banned: Callable[[int], bool]
    ) -> _Step | None:
        listed: list[int] = prediction.tokens.tolist()
        spellings = [self.tokenizer.spellings[token] for token in listed]
        probabilities = prediction.probabilities
        if self.evidence is not None:
            written = context_of(tokens, self.tokenizer.spellings)
            probabilities = rerank(written, healed, spellings, probabilities, self.evidence)
        for drafted in self.prompt.drafted_after(tokens)[:1]:
            probabilities = _favouring(prediction.tokens == drafted, probabilities)
        shares: list[float] = probabilities.tolist()
        for place in np.argsort(-probabilities, kind="stable").tolist():
            if not is_banned(listed[place]):
                return _Step(listed[place], shares[place], _chances(spellings[place], len(healed), spellings, shares))
        return None


def _favouring(is_drafted: NDArray[np.bool_], probabilities: Floats) -> Floats:
    """The model doubts each line of a copy anew, so a whole block never clears the gate. It still has a veto."""
    if probabilities[is_drafted].sum() < _LEAST_FOR_A_DRAFT:
        return probabilities
    favoured: Floats = probabilities * np.float32(_DOUBT_OF_A_DRAFT) + is_drafted * np.float32(1 - _DOUBT_OF_A_DRAFT)
    return favoured


def _chances(chosen: bytes, typed: int, spellings: Sequence[bytes], shares: Sequence[float]) -> tuple[float, ...]:
    """`)` is right whether the token is `)`, `):` or `),`."""
    agreeing_so_far = list(zip(spellings, shares, strict=True))
    chances = []
    for end in range(typed + 1, len(chosen) + 1):
        start = chosen[:end]
        agreeing_so_far = [(spelling, share) for spelling, share in agreeing_so_far if spelling.startswith(start)]
        chances.append(min(sum(share for _, share in agreeing_so_far), 1.0))
    return tuple(chances)
