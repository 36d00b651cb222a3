"""OpenAI's completions API, as llama.cpp, vLLM and hosted services have it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.endpoint.api import RIVALS, SAMPLE, as_text, best_match, wrong_model
from smol_lsp.inference.endpoint.chunks import Chunk, read_completion_event
from smol_lsp.inference.endpoint.connection import Connection, RefusedError
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.errors import UnavailableError

# Best first, as some servers refuse fields that they don't know. By default vLLM drops a separator, and joins the
# text after it on.
_EXTRA_FIELDS: tuple[dict[str, object], ...] = (
    {"logprobs": RIVALS, "skip_special_tokens": False},
    {"logprobs": RIVALS},
    {},
)


class CompletionsApi:
    def __init__(self, connection: Connection, config: ModelConfig, tokenizer: Tokenizer, cancel: CancelFlag) -> None:
        self._connection = connection
        self._model = config.model
        self._tokenizer = tokenizer
        self._extra_fields = _EXTRA_FIELDS[0]
        self._takes_ids = True
        self.name = config.endpoint_model or self._listed_name(cancel)

    def try_out(self, cancel: CancelFlag) -> list[Chunk]:
        self._check_tokenizer(cancel)
        tokens = tuple(self._tokenizer.encode(SAMPLE))
        for fields, takes_ids in product(_EXTRA_FIELDS, (True, False)):
            self._extra_fields, self._takes_ids = fields, takes_ids
            try:
                return list(self.chunks(tokens, Options(max_tokens=1), cancel))
            except RefusedError as error:
                refusal = error
        raise refusal

    def chunks(self, tokens: tuple[int, ...], options: Options, cancel: CancelFlag) -> Iterator[Chunk]:
        body = {
            "model": self.name,
            "prompt": tokens if self._takes_ids else as_text(tokens, self._tokenizer),
            "max_tokens": options.max_tokens,
            "temperature": options.temperature,
            "stream": True,
            **self._extra_fields,
        }
        if options.temperature:
            body |= {"top_p": max(options.top_p, 1e-6)} | ({"top_k": options.top_k} if options.top_k else {})
        return self._connection.stream("/v1/completions", body, read_completion_event, cancel)

    def _listed_name(self, cancel: CancelFlag) -> str:
        with suppress(KeyError, TypeError):
            names = [str(entry["id"]) for entry in self._connection.ask("/v1/models", None, cancel)["data"]]
            # llama.cpp lists its one model by the name of its file, whatever that is.
            return best_match(self._model, names) or (names[0] if len(names) == 1 else self._model)
        return self._model

    def _check_tokenizer(self, cancel: CancelFlag) -> None:
        """Another model's token ids would give fluent nonsense. llama.cpp and vLLM can both be asked."""
        body = {"content": SAMPLE, "prompt": SAMPLE, "model": self.name, "add_special_tokens": False}
        with suppress(KeyError, TypeError):
            theirs = self._connection.ask("/tokenize", body, cancel)["tokens"]
            spelled = self._tokenizer.spell([token for token in theirs if token < len(self._tokenizer.spellings)])
            if spelled.lstrip() != SAMPLE.encode():
                raise UnavailableError(wrong_model(self.name, self._model))
