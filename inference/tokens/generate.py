"""The decoding loop: a prompt becomes pieces of text, one token at a time."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import mul

import numpy as np

from smol_lsp.inference.query import END_OF_TEXT, Options, Piece
from smol_lsp.inference.runtime.session import Prediction
from smol_lsp.inference.tokens.healing import Prompt, agreeing
from smol_lsp.inference.tokens.sampler import choose
from smol_lsp.inference.tokens.tokenizer import Tokenizer

_LEAST_ALTERNATIVE_CHANCE = 0.001

# Given the tokens, the healed bytes that the answer has yet to spell, and whether all logits are needed.
Predict = Callable[[tuple[int, ...], bytes, bool], Prediction]


@dataclass
class Generation:
    """Iterating decodes. The caller stops when it has seen enough, and nothing further is computed."""

    prompt: Prompt
    options: Options
    needs_text: bool
    tokenizer: Tokenizer
    predict: Predict
    random: np.random.Generator
    # The step at which to pass over the first choice.
    turn_at: int | None = None
    steps: list[tuple[int, float]] = field(default_factory=list, init=False)
    first_choice: int | None = None

    def __iter__(self) -> Iterator[Piece]:
        tokens, healed = self.prompt.tokens, self.prompt.typed
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        probability, is_blank, budget = 1.0, self.needs_text, self.options.max_tokens
        while budget:
            if (step := self._next_token(tokens, healed, is_blank)) is None:
                return
            token, share = step
            self.steps.append(step)
            probability *= share
            if not (spelling := self.tokenizer.spellings[token]):
                yield Piece(END_OF_TEXT, probability)
                return
            tokens, new, healed = (*tokens, token), spelling[len(healed) :], healed[len(spelling) :]
            budget -= bool(new)
            if text := decoder.decode(new).replace("\r", ""):
                yield Piece(text, probability)
                probability, is_blank = 1.0, is_blank and not text.strip()

    def alternatives(self) -> Iterator["Generation"]:
        """The same answer with one other turn, likeliest first. Each shares the work up to its turn."""
        shares = [share for _, share in self.steps]
        reached = accumulate(shares, mul, initial=1.0)
        elsewhere = [chance * (1 - share) for chance, share in zip(reached, shares, strict=False)]
        for step in sorted(range(len(shares)), key=lambda step: -elsewhere[step]):
            if elsewhere[step] < _LEAST_ALTERNATIVE_CHANCE:
                return
            yield replace(self, turn_at=step, first_choice=self.steps[step][0])

    def _next_token(self, tokens: tuple[int, ...], healed: bytes, is_blank: bool) -> tuple[int, float] | None:
        turning = len(self.steps) == self.turn_at

        def is_banned(token: int) -> bool:
            spelling = self.tokenizer.spellings[token]
            leaves_blank = not spelling or spelling[len(healed) :].lstrip(b" \t")[:1] in (b"\n", b"\r")
            return (turning and token == self.first_choice) or (is_blank and leaves_blank)

        needs_logits = bool(healed or turning or self.options.temperature)
        prediction = self.predict(tokens, healed, needs_logits)
        if not needs_logits and not is_banned(prediction.token):
            return prediction.token, prediction.probability
        logits = prediction.logits if prediction.logits is not None else self.predict(tokens, healed, True).logits
        assert logits is not None
        allowed = agreeing(healed, self.tokenizer) if healed else None
        return choose(logits, allowed, is_banned, self.options, self.random)
