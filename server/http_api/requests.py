"""Reads what each kind of client sends."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

_Value = TypeVar("_Value")

_MOST_STOPS = 64
_LONGEST_STOP = 256
# No chat's context is longer.
_MOST_TOKENS = 2**20
_KINDS = {str: "a string", bool: "true or false", int: "a whole number", float: "a number", list: "a list"}
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
# The markers of the prefix, the suffix and the middle, for Qwen, StarCoder, Code Llama, DeepSeek and GLM.
_MARKERS = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    ("<PRE> ", " <SUF>", " <MID>"),
    ("<\uff5cfim▁begin\uff5c>", "<\uff5cfim▁hole\uff5c>", "<\uff5cfim▁end\uff5c>"),
    ("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
)
_FILE_MARKER = re.compile(r"<\|file_sep\|>|<file_sep>|<\|file_separator\|>|<filename>")
# minuet puts these lines in front of the text, as comments.
_MINUETS_HEADER = re.compile(r"\A\S{1,4} ?language: ([\w.+#-]+)[^\n]{0,5}\n(?:\S{1,4} ?indentation: use [^\n]*)?\n")


class RefusedError(Exception):
    def __init__(self, message: str, status: int = 400, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param = status, param


@dataclass(frozen=True)
class Cursor:
    before: str
    after: str = ""
    language: str = ""
    # The name of another file, and some of its text.
    chunks: list[tuple[str, str]] = field(default_factory=list)


class Body:
    def __init__(self, values: object, name: str = "The body") -> None:
        if not isinstance(values, dict):
            raise RefusedError(f"{name} must be a JSON object.")
        self._values = values

    @classmethod
    def of(cls, data: bytes) -> "Body":
        try:
            # Vim sends a buffer's invalid bytes as they are.
            return cls(json.loads(data.decode("utf-8-sig", "replace")))
        except (ValueError, RecursionError) as error:
            raise RefusedError(f"The body is not valid JSON: {error}") from error

    def get(self, name: str, default: _Value) -> _Value:
        """Of the same kind as the default."""
        if (value := self._values.get(name)) is None:
            return default
        if type(value) is not type(default) and (type(value), type(default)) != (int, float):
            raise RefusedError(f"`{name}` must be {_KINDS[type(default)]}.", param=name)
        return cast(_Value, _valid(value) if isinstance(value, str) else value)

    def number(self, name: str, default: _Value, least: float, most: float) -> _Value:
        value = self.get(name, default)
        if not (isinstance(value, (int, float)) and least <= value <= most):
            raise RefusedError(f"`{name}` must be from {least:,} to {most:,}.", param=name)
        return value

    def strings(self, name: str) -> list[str]:
        """One may stand for a list of one. Lua can't tell an empty list from an empty object."""
        value = self._values.get(name) or []
        values = [value] if isinstance(value, str) else value
        if not (isinstance(values, list) and all(isinstance(each, str) for each in values)):
            raise RefusedError(f"`{name}` must be a string, or a list of strings.", param=name)
        return [_valid(each) for each in values]

    @property
    def max_tokens(self) -> int | None:
        """llama.cpp's clients send -1 for no limit."""
        limits = (
            self.number(name, -1, -1, _MOST_TOKENS) for name in ("max_completion_tokens", "max_tokens", "n_predict")
        )
        return next((limit for limit in limits if limit >= 0), None)

    @property
    def stops(self) -> list[str]:
        stops = self.strings("stop")
        if len(stops) > _MOST_STOPS or any(len(each) > _LONGEST_STOP for each in stops):
            raise RefusedError(f"`stop` takes {_MOST_STOPS} strings of {_LONGEST_STOP} characters.", param="stop")
        return [each for each in stops if each]

    @property
    def wants_usage(self) -> bool:
        return Body(self._values.get("stream_options") or {}, "`stream_options`").get("include_usage", False)

    def refuse_what_it_cannot_give(self) -> None:
        """Any other field is only a hint, and is passed over."""
        if self.get("n", 1) != 1:
            raise RefusedError("`n` must be 1: there is one answer to a request.", param="n")
        for name in ("tools", "functions", "logprobs", "echo"):
            if self._values.get(name):
                raise RefusedError(f"`{name}` is not supported. Leave it out.", param=name)
        if Body(self._values.get("response_format") or {}, "`response_format`").get("type", "text") != "text":
            raise RefusedError("Only the `response_format` text is supported.", param="response_format")

    def completion(self) -> Cursor:
        prompts = self.strings("prompt") or [""] * (self._values.get("prompt") == "")
        if len(prompts) != 1:
            raise RefusedError("`prompt` must be one string.", param="prompt")
        suffix = self.get("suffix", "")
        cursor = (None if suffix else marked_cursor(prompts[0])) or Cursor(prompts[0], suffix)
        if header := _MINUETS_HEADER.match(cursor.before):
            return Cursor(cursor.before[header.end() :], cursor.after, header[1], cursor.chunks)
        return cursor

    def infill(self) -> Cursor:
        extra = (Body(each, "Each of `input_extra`") for each in self.get("input_extra", list[object]()))
        chunks = [(each.get("filename", ""), each.get("text", "")) for each in extra]
        return Cursor(self.get("input_prefix", "") + self.get("prompt", ""), self.get("input_suffix", ""), "", chunks)

    def messages(self) -> list[dict[str, str]]:
        messages = [Body(each, "Each of `messages`")._message() for each in self.get("messages", list[object]())]
        if not messages:
            raise RefusedError("`messages` must hold at least one message.", param="messages")
        return messages

    def sampling(self) -> dict[str, Any]:
        seed = self.get("seed", -1)
        return {
            "max_tokens": _MOST_TOKENS if self.max_tokens is None else self.max_tokens,
            "temperature": self.number("temperature", 1.0, 0, 2),
            "top_p": self.number("top_p", 1.0, 0, 1),
            "top_k": max(self.number("top_k", 0, -1, _MOST_TOKENS), 0),
            "seed": None if seed == -1 else abs(seed),
        }

    def _message(self) -> dict[str, str]:
        if (role := _ROLES.get(self.get("role", ""))) is None:
            raise RefusedError(f"A message's `role` must be one of {', '.join(_ROLES)}.", param="messages")
        if not isinstance(parts := self._values.get("content"), list):
            return {"role": role, "content": self.get("content", "")}
        bodies = [Body(each, "Each part of `content`") for each in parts]
        if any(each.get("type", "text") != "text" for each in bodies):
            raise RefusedError("The model reads only text, so each part of `content` must be that.", param="messages")
        return {"role": role, "content": "\n".join(each.get("text", "") for each in bodies)}


def marked_cursor(prompt: str) -> Cursor | None:
    """The markers may be those of any family, whatever model runs."""
    if prompt.startswith("[SUFFIX]") and "[PREFIX]" in prompt:
        after, _, before = prompt.removeprefix("[SUFFIX]").partition("[PREFIX]")
        return Cursor(before, after)
    for prefix, suffix, middle in _MARKERS:
        head, _, tail = prompt.rpartition(middle)
        starts = head.find(prefix), head.find(suffix)
        if min(starts) >= 0 and not tail.strip():
            # Mellum has the suffix first.
            first, second = (prefix, suffix) if starts[0] < starts[1] else (suffix, prefix)
            lead, _, rest = head.partition(first)
            sides = dict(zip((first, second), rest.split(second, 1), strict=False))
            files = [each.partition("\n")[::2] for each in _FILE_MARKER.split(lead)[1:]]
            return Cursor(sides[prefix], sides.get(suffix, ""), "", [(name, text) for name, text in files if text])
    return None


def _valid(text: str) -> str:
    """JSON can hold half of a character."""
    return text.encode(errors="replace").decode()
