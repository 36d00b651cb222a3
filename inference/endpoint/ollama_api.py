"""Ollama's own API, in raw mode. Its copy of OpenAI's would wrap the prompt in a chat turn."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.endpoint.api import RIVALS, SAMPLE, as_text, best_match, wrong_model
from smol_lsp.inference.endpoint.chunks import Chunk, read_ollama_event
from smol_lsp.inference.endpoint.connection import Connection
from smol_lsp.inference.query import ModelConfig, Options
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.errors import UnavailableError

# A Modelfile may set these, and code repeats itself.
_NO_PENALTIES = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "min_p": 0}
_MOST_NAMED = 8
# After this long, Ollama may have unloaded the model: `keep_alive` ran out, or another model needed the room.
_MAY_BE_UNLOADED_SECONDS = 20
_FOREVER = -1


def ollama_models(connection: Connection, cancel: CancelFlag) -> list[str] | None:
    """None where the server is not Ollama. Some builds of llama.cpp have the list, but not the version."""
    with suppress(KeyError, TypeError):
        if connection.ask("/api/version", None, cancel)["version"]:
            return [str(entry["name"]) for entry in connection.ask("/api/tags", None, cancel)["models"] or ()]
    return None


class OllamaApi:
    def __init__(self, connection: Connection, config: ModelConfig, tokenizer: Tokenizer, listed: list[str]) -> None:
        self._connection = connection
        self._model = config.model
        self._tokenizer = tokenizer
        self._listed = listed
        self._keep_alive = config.keep_alive_seconds or _FOREVER
        self._loaded_at = -math.inf
        self.name = config.endpoint_model or best_match(config.model, listed) or ""

    def try_out(self, cancel: CancelFlag) -> list[Chunk]:
        if not {self.name.casefold(), f"{self.name}:latest".casefold()} & {name.casefold() for name in self._listed}:
            raise UnavailableError(
                f"Ollama at {self._connection.base} has no model named like {self.name or self._model}. It has: "
                f"{', '.join(self._listed[:_MOST_NAMED]) or 'none'}. Pull it there, or set `endpointModel` to its name."
            )
        self._check_model(cancel)
        return list(self.chunks(tuple(self._tokenizer.encode(SAMPLE)), Options(max_tokens=1), cancel))

    def chunks(self, tokens: tuple[int, ...], options: Options, cancel: CancelFlag) -> Iterator[Chunk]:
        self._load(cancel)
        sampling = {"temperature": options.temperature, "top_k": options.top_k, "top_p": max(options.top_p, 1e-6)}
        body = {
            "model": self.name,
            "prompt": as_text(tokens, self._tokenizer),
            "keep_alive": self._keep_alive,
            "raw": True,
            "think": False,
            "truncate": False,
            "stream": True,
            "logprobs": True,
            "top_logprobs": RIVALS,
            "options": {"num_predict": options.max_tokens, **sampling, **_NO_PENALTIES},
        }
        for chunk in self._connection.stream("/api/generate", body, read_ollama_event, cancel):
            self._loaded_at = time.monotonic()
            yield chunk

    def _load(self, cancel: CancelFlag) -> None:
        """Ollama gives up loading when its client hangs up, as each key would. A request with no prompt only loads."""
        if time.monotonic() - self._loaded_at > _MAY_BE_UNLOADED_SECONDS:
            body = {"model": self.name, "keep_alive": self._keep_alive, "stream": False}
            self._connection.ask_patiently("/api/generate", body, cancel)
            self._loaded_at = time.monotonic()

    def _check_model(self, cancel: CancelFlag) -> None:
        about = self._connection.ask("/api/show", {"model": self.name}, cancel)
        with suppress(KeyError, TypeError, AttributeError):
            if about.get("remote_host"):
                raise UnavailableError(
                    f"Ollama would pass your code on to another host for {self.name}. "
                    "Set `endpointModel` to a model that it runs itself."
                )
            # Ollama can't be asked to tokenize, but two tokenizers seldom have their control tokens at the same ids.
            end = about["model_info"]["tokenizer.ggml.eos_token_id"]
            if end not in self._tokenizer.markup.control_tokens.values():
                raise UnavailableError(wrong_model(self.name, self._model))
