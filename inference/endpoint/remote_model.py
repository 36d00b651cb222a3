"""A Model whose passes run on a serving engine. Prompts, stop rules and filters stay here."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePath

from smol_lsp.inference.backend import UnavailableError
from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.endpoint.chunks import Chunk, read_chunk
from smol_lsp.inference.endpoint.connection import Connection, RefusedError
from smol_lsp.inference.model.interface import Continuation
from smol_lsp.inference.query import END_OF_TEXT, Evidence, ModelConfig, Options, Piece
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.inference.tokens.tokenizer import Tokenizer

_COMPLETIONS = "/v1/completions"
_DEFAULT_CONTEXT = 2048
# The most that OpenAI's API allows.
_RIVALS = 5
_MOST_HEALING_REQUESTS = 3
_SAMPLE = "def area(width, height):\n    return width * height  # größe 42\n"


class RemoteModel:
    cache = None
    device, precision = "endpoint", "remote"

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer, cancel: CancelFlag) -> None:
        assert config.endpoint
        self.tokenizer, self.context_tokens = tokenizer, config.context_tokens or _DEFAULT_CONTEXT
        self._connection = Connection(config.endpoint)
        self._name = self._served_name(config.model, cancel)
        self._check_tokenizer(config.model, cancel)
        self.identity = f"{self._connection.base}:{self._name}:{config.model}"
        self.description = f"Sending prompts to {self._connection.base}, which runs {self._name}."
        self._takes_ids = True
        trial = tuple(tokenizer.encode(_SAMPLE)), Options(max_tokens=1), cancel
        try:
            list(self.chunks(*trial))
        except RefusedError:
            self._takes_ids = False
            list(self.chunks(*trial))

    @property
    def aside(self) -> "RemoteModel":
        return self

    def score(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        """Not every server scores a prompt, so this asks whether the model would write `answer` by itself."""
        wanted = self.tokenizer.spell(answer).decode(errors="replace")
        probability, written = 1.0, ""
        for chunk in self.chunks(prompt, Options(max_tokens=2 * len(answer)), cancel):
            probability *= chunk.probability
            written += chunk.text
            if len(written) >= len(wanted) or not wanted.startswith(written):
                break
        return probability if written.startswith(wanted) else 0.0

    def generate(
        self,
        prompt: Prompt,
        options: Options,
        needs_text: bool,
        cancel: CancelFlag,
        is_idle_work: bool = False,
        evidence: Evidence | None = None,
    ) -> Continuation:
        return _RemoteGeneration(self, prompt, options, cancel)

    def chunks(self, tokens: tuple[int, ...], options: Options, cancel: CancelFlag) -> Iterator[Chunk]:
        body = {
            "model": self._name,
            "prompt": tokens if self._takes_ids else self._as_text(tokens),
            "max_tokens": options.max_tokens,
            "temperature": options.temperature,
            "logprobs": _RIVALS,
            "stream": True,
        }
        if options.temperature:
            body |= {"top_p": max(options.top_p, 1e-6)} | ({"top_k": options.top_k} if options.top_k else {})
        for event in self._connection.stream(_COMPLETIONS, body, cancel):
            try:
                chunk = read_chunk(event)
            except (KeyError, TypeError, AttributeError, IndexError) as error:
                raise RefusedError(f"{self._connection.base} sent an event that is not a completion's.") from error
            if chunk:
                yield chunk

    def _served_name(self, model: str, cancel: CancelFlag) -> str:
        with suppress(RefusedError, KeyError, TypeError, IndexError):
            names = [str(entry["id"]) for entry in self._connection.call("/v1/models", None, cancel)["data"]]
            wanted = PurePath(model).name.casefold()
            return next((name for name in names if wanted in name.casefold()), names[0] if len(names) == 1 else model)
        return model

    def _check_tokenizer(self, model: str, cancel: CancelFlag) -> None:
        """Another model's token ids would give fluent nonsense. llama.cpp and vLLM can both be asked."""
        body = {"content": _SAMPLE, "prompt": _SAMPLE, "model": self._name, "add_special_tokens": False}
        with suppress(RefusedError, KeyError, TypeError):
            theirs = self._connection.call("/tokenize", body, cancel)["tokens"]
            spelled = self.tokenizer.spell([token for token in theirs if token < len(self.tokenizer.spellings)])
            if spelled.lstrip() != _SAMPLE.encode():
                raise UnavailableError(
                    f"The endpoint runs {self._name}, whose tokenizer is not that of {model}. "
                    "Set `model` to the model that it serves."
                )

    def _as_text(self, tokens: tuple[int, ...]) -> str:
        controls = self.tokenizer.markup.control_tokens
        names, parts = {token: name for name, token in controls.items()}, []
        for is_control, run in groupby(tokens, key=names.__contains__):
            alike = list(run)
            text = (
                "".join(names[t] for t in alike) if is_control else self.tokenizer.spell(alike).decode(errors="ignore")
            )
            # The server would take a marker's spelling in the document for the marker.
            for name in () if is_control else controls:
                text = text.replace(name, f"{name[0]} {name[1:]}")
            parts.append(text)
        return "".join(parts)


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
            for chunk in self.model.chunks(tokens, self.options, self.cancel):
                text, share = (
                    self._healed(chunk, healed, may_choose=tries_left > 1)
                    if healed
                    else (chunk.text, chunk.probability)
                )
                new, probability = text[len(healed) :], probability * share
                if healed:
                    tokens, healed = (*tokens, *encode(text)), healed[len(text) :]
                if new:
                    yield Piece(self._visible(new), probability)
                    probability = 1.0
                if text != chunk.text:
                    break
                if chunk.has_ended:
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
