"""A Model whose passes run on a serving engine. Prompts, stop rules and filters stay here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.endpoint.api import Api
from smol_lsp.inference.endpoint.chunks import Chunk
from smol_lsp.inference.endpoint.completions_api import CompletionsApi
from smol_lsp.inference.endpoint.connection import AnswerFailedError, Connection
from smol_lsp.inference.endpoint.ollama_api import OllamaApi, ollama_models
from smol_lsp.inference.model.interface import Continuation
from smol_lsp.inference.query import END_OF_TEXT, Evidence, ModelConfig, Options, Piece
from smol_lsp.inference.text.layout import Layout, possible_layouts
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.inference.tokens.tokenizer import Tokenizer

_DEFAULT_CONTEXT = 2048
_MOST_HEALING_REQUESTS = 3
# A token that the server doesn't list is taken to have this share of the last listed one's probability.
_UNLISTED_SHARE = 0.1
# Where it lists none.
_UNKNOWN_PROBABILITY = 0.01
_LEAST_PROBABILITY = 1e-4
_OPEN_GATE = (
    "It gives no log-probabilities, so `minConfidence` can't hold an unsure suggestion back. "
    "Update it, or set `trigger` to manual."
)


class RemoteModel:
    cache = None
    sharpness = 1.0
    device, precision = "endpoint", "remote"

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer, cancel: CancelFlag) -> None:
        assert config.endpoint
        self.tokenizer = tokenizer
        self.layouts: Sequence[Layout] = possible_layouts(tokenizer.markup)
        self.context_tokens = config.context_tokens or _DEFAULT_CONTEXT
        connection = Connection(config.endpoint)
        self.api = _api_of(connection, config, tokenizer, cancel)
        written = [chunk for chunk in self.api.try_out(cancel) if chunk.text]
        self.identity = f"{connection.base}:{self.api.name}:{config.model}"
        self.description = f"Sending prompts to {connection.base}, which runs {self.api.name}."
        self.caveat = "" if all(chunk.has_probability for chunk in written) else _OPEN_GATE

    @property
    def for_next_edits(self) -> "RemoteModel":
        return self

    @property
    def for_chat(self) -> "RemoteModel":
        return self

    def score(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        """Not every server scores a prompt, so this asks whether the model would write `answer` by itself."""
        wanted = self.tokenizer.spell(answer).decode(errors="replace")
        probability, written = 1.0, ""
        for chunk in self.api.chunks(prompt, Options(max_tokens=2 * len(answer)), cancel):
            probability *= chunk.probability
            written += chunk.text
            if len(written) >= len(wanted) or not wanted.startswith(written):
                break
        return probability if written.startswith(wanted) else 0.0

    def loss(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        """The model writes freely. Where it leaves the answer, the right token is put in and it is asked again."""
        loss = 0.0
        while answer:
            try:
                count, probability = self._follow(prompt, answer, cancel)
            except AnswerFailedError:
                # llama.cpp fails where a spoilt model writes bytes that are not text. A broken server fails again.
                self.api.try_out(cancel)
                count, probability = 1, _LEAST_PROBABILITY
            loss -= math.log(max(probability, _LEAST_PROBABILITY**count))
            prompt, answer = prompt + answer[:count], answer[count:]
        return loss

    def _follow(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> tuple[int, float]:
        """How many tokens one request scores, which is at least one, and their probability."""
        texts = [self.tokenizer.spellings[token].decode(errors="replace") for token in answer]
        count, probability, rivals = 0, 1.0, dict[str, float]()
        for chunk in self.api.chunks(prompt, Options(max_tokens=len(answer)), cancel):
            # A server may send several tokens as one chunk.
            starts = list(accumulate(texts[count:]))
            right = sum(map(chunk.text.startswith, starts))
            count += right
            if chunk.text in starts:
                probability *= chunk.probability
            if count == len(answer):
                return count, probability
            if chunk.text and chunk.text not in starts:
                rivals = {} if right else chunk.rivals
                break
        unlisted = min(rivals.values()) * _UNLISTED_SHARE if rivals else _UNKNOWN_PROBABILITY
        return count + 1, probability * max(rivals.get(texts[count], unlisted), _LEAST_PROBABILITY)

    def generate(
        self,
        prompt: Prompt,
        options: Options,
        bans_blank_line: bool,
        cancel: CancelFlag,
        is_idle_work: bool = False,
        evidence: Evidence | None = None,
    ) -> Continuation:
        return _RemoteGeneration(self, prompt, options, cancel)


def _api_of(connection: Connection, config: ModelConfig, tokenizer: Tokenizer, cancel: CancelFlag) -> Api:
    listed = ollama_models(connection, cancel)
    if listed is None:
        return CompletionsApi(connection, config, tokenizer, cancel)
    return OllamaApi(connection, config, tokenizer, listed)


@dataclass(frozen=True)
class _RemoteGeneration:
    model: RemoteModel
    prompt: Prompt
    options: Options
    cancel: CancelFlag

    def __iter__(self) -> Iterator[Piece]:
        """The API can't mask tokens. Where an answer leaves the typed text, its best rival that doesn't goes
        into the prompt, and the server is asked again."""
        tokens, encode = self.prompt.tokens, self.model.tokenizer.encode
        healed, probability = self.prompt.typed.decode(errors="ignore"), 1.0
        if healed.encode() != self.prompt.typed:
            tokens, healed = (*tokens, *self._typed_bytes()), ""
        for tries_left in reversed(range(_MOST_HEALING_REQUESTS)):
            for chunk in self.model.api.chunks(tokens, self.options, self.cancel):
                text, share = (
                    self._healed(chunk, healed, may_choose=tries_left > 1)
                    if healed
                    else (chunk.text, chunk.probability)
                )
                new, probability = text[len(healed) :], probability * share
                if healed:
                    tokens, healed = (*tokens, *encode(text)), healed[len(text) :]
                if visible := self._visible(new):
                    yield Piece(visible, probability)
                    probability = 1.0
                if text != chunk.text:
                    break
                if chunk.has_ended or chunk.token in self.model.tokenizer.markup.control_tokens.values():
                    yield Piece(END_OF_TEXT, probability)
                    return
            else:
                return

    def alternatives(self) -> Iterator[Continuation]:
        return iter(())

    def _healed(self, chunk: Chunk, healed: str, may_choose: bool) -> tuple[str, float]:
        def agrees(text: str) -> bool:
            return bool(text) and (text.startswith(healed) or healed.startswith(text))

        agreeing = {text: share for text, share in chunk.rivals.items() if agrees(text)}
        # The unlisted tokens that agree are counted as one more of the least likely rival.
        total = sum(agreeing.values()) + min(chunk.rivals.values(), default=0)
        if agrees(chunk.text):
            return chunk.text, min(chunk.probability / total, 1) if agreeing and total else chunk.probability
        if may_choose and agreeing and total:
            best = max(agreeing, key=agreeing.__getitem__)
            return best, agreeing[best] / total
        return healed, 1.0

    def _typed_bytes(self) -> list[int]:
        """Half a character can't be compared as text, so it goes back into the prompt unhealed."""
        tokenizer = self.model.tokenizer
        return [tokenizer.starting(bytes([byte]))[0] for byte in self.prompt.typed]

    def _visible(self, text: str) -> str:
        for name in self.model.tokenizer.markup.control_tokens:
            text = text.replace(name, END_OF_TEXT)
        return text.replace("\r", "").encode(errors="replace").decode()
