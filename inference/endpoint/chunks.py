"""Reads a streamed completion's events, in each shape that engines give them."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Chunk:
    text: str
    # 1 where the server gives none, which leaves the gate open.
    probability: float
    has_probability: bool
    # The likeliest texts for the chunk's first token.
    rivals: dict[str, float]
    has_ended: bool
    # Of its first token, where the server says. llama.cpp gives a control token no text.
    token: int | None = None


def read_completion_event(event: Any) -> Chunk | None:
    if not event.get("choices"):
        return None
    choice = event["choices"][0]
    text, logprobs = str(choice.get("text") or ""), choice.get("logprobs") or {}
    has_ended = choice.get("finish_reason") == "stop"
    # llama.cpp answers in the chat API's shape.
    if content := logprobs.get("content"):
        return _from_tokens(text, content, has_ended)
    rivals = (logprobs.get("top_logprobs") or [None])[0] or {}
    return _chunk(text, logprobs.get("token_logprobs") or [], rivals, has_ended)


def read_ollama_event(event: Any) -> Chunk:
    return _from_tokens(str(event["response"]), event.get("logprobs") or [], event.get("done_reason") == "stop")


def _from_tokens(text: str, tokens: list[Any], has_ended: bool) -> Chunk:
    first = tokens[0] if tokens else {}
    rivals = {rival["token"]: rival["logprob"] for rival in reversed(first.get("top_logprobs") or ())}
    return _chunk(text, [token["logprob"] for token in tokens], rivals, has_ended, first.get("id"))


def _chunk(text: str, chosen: list[Any], rivals: dict[str, Any], has_ended: bool, token: int | None = None) -> Chunk:
    probability = math.exp(min(sum(value or 0 for value in chosen), 0))
    shares = {rival: math.exp(min(value, 0)) for rival, value in rivals.items() if value is not None}
    return Chunk(text, probability, bool(chosen), shares, has_ended, token)
