"""What the engine needs from a model, wherever it runs."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.query import Evidence, Options, Piece
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.inference.text.layout import Layout
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.inference.tokens.tokenizer import Tokenizer


class Continuation(Protocol):
    def __iter__(self) -> Iterator[Piece]: ...

    def alternatives(self) -> Iterator["Continuation"]:
        """Other answers to try once this one has been read, likeliest first."""


class Cache(Protocol):
    """A model's computed prefixes, where it lets us manage them."""

    speed: Speed
    # The one that is asking, and then the others, the last used first. Each of those keeps its last prompt.
    windows: Sequence[object]

    def reusable(self, tokens: tuple[int, ...]) -> int: ...

    def prefill(self, tokens: tuple[int, ...], cancel: CancelFlag, keeps_chunks: bool = False) -> None:
        """Idle work, which a cancel stops at once, or with `keeps_chunks` after the pass under way."""

    def release(self, head: tuple[int, ...]) -> None: ...


class Model(Protocol):
    tokenizer: Tokenizer
    # The best first, once they have been measured.
    layouts: Sequence[Layout]
    # The power to which its probabilities are raised, so that one gate suits every model.
    sharpness: float
    context_tokens: int
    # Differs between any two models that could answer differently.
    identity: str
    device: str
    precision: str

    @property
    def cache(self) -> Cache | None: ...

    @property
    def for_next_edits(self) -> "Model":
        """The same model for short prompts, which leaves what this one has cached alone."""

    @property
    def for_chat(self) -> "Model":
        """Likewise for long ones. Its context holds the answer too."""

    def score(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        """The probability that `answer` follows. A cancel stops it at once."""

    def loss(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        """Minus the logarithm of that probability, to which every token counts, however long that takes."""

    def generate(
        self,
        prompt: Prompt,
        options: Options,
        bans_blank_line: bool,
        cancel: CancelFlag,
        is_idle_work: bool = False,
        evidence: Evidence | None = None,
    ) -> Continuation:
        """With `bans_blank_line`, the answer's first line should not be blank. `evidence` is used where it can be."""
