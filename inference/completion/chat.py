"""A conversation becomes a prompt, and the model's next turn comes piece by piece."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import END_OF_TEXT, Options, Piece, before_stop
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.chat_template import ChatTemplate
from smol_lsp.models.errors import SmolError

# While the template runs, this stands inside each control token's name in a message. No valid text holds it.
_BREAK = "\udc00"
_MOST_CHARACTERS_A_TOKEN = 16


@dataclass(frozen=True)
class ChatResult:
    # Whether the model ended its turn, or met a stop string, within its budget.
    is_whole: bool = False
    prompt_tokens: int = 0
    reused_tokens: int = 0
    generated_tokens: int = 0
    # Why there is no answer.
    refusal: str = ""


def chat_prompt(template: ChatTemplate, messages: Sequence[Mapping[str, str]], tokenizer: Tokenizer) -> list[int]:
    """Only the template's own text can become a control token."""
    controls = tokenizer.markup.control_tokens
    names = re.compile(f"({'|'.join(map(re.escape, sorted(controls, key=len, reverse=True))) or '(?!)'})")

    def as_text(content: str) -> str:
        return names.sub(lambda found: _BREAK.join(found[0]), content)

    parts = names.split(template.render([{**each, "content": as_text(each["content"])} for each in messages]))
    encoded = (
        [controls[part]] if at % 2 else tokenizer.encode(part.replace(_BREAK, "")) for at, part in enumerate(parts)
    )
    return [token for tokens in encoded for token in tokens]


@dataclass(eq=False)
class Chat:
    """A job that a key may interrupt between two tokens. It then goes on from where it was."""

    template: ChatTemplate
    messages: Sequence[Mapping[str, str]]
    options: Options
    stops: Sequence[str]
    on_text: Callable[[str], object]
    # Ends it for good, even within a pass.
    cancel: CancelFlag

    def __post_init__(self) -> None:
        self._model: Model | None = None
        self._prompt: tuple[int, ...] = ()
        self._pieces: Iterator[Piece] | None = None
        self._text = ""
        self._sent = 0
        self._result = ChatResult()

    def run(self, model: Model, interrupt: CancelFlag) -> ChatResult:
        if self._model is None:
            if refusal := self._prepare(model.for_chat):
                return ChatResult(refusal=refusal)
        elif self._model is not model.for_chat:
            return ChatResult(refusal="The model was loaded again in the middle of this answer. Ask again.")
        for piece in self._resumed(model.for_chat, interrupt):
            self._result = replace(self._result, generated_tokens=self._result.generated_tokens + 1)
            self._text += piece.text
            if self._send(is_last=False):
                return replace(self._result, is_whole=True)
            interrupt.check()
        self._send(is_last=True)
        return self._result

    def _prepare(self, model: Model) -> str:
        # To encode megabytes would keep every window from the model.
        if sum(len(each["content"]) + 1 for each in self.messages) > _MOST_CHARACTERS_A_TOKEN * model.context_tokens:
            return f"These messages are far too long: a chat must stay under {model.context_tokens:,} tokens."
        try:
            self._prompt = tuple(chat_prompt(self.template, self.messages, model.tokenizer))
        except SmolError as error:
            return str(error)
        if not 0 < (size := len(self._prompt)) < model.context_tokens:
            return f"These messages take {size:,} tokens, and a chat must stay under {model.context_tokens:,}."
        self._model = model
        self.options = replace(self.options, max_tokens=min(self.options.max_tokens, model.context_tokens - size))
        reused = model.cache.reusable(self._prompt) if model.cache else 0
        self._result = ChatResult(prompt_tokens=size, reused_tokens=reused)
        return ""

    def _resumed(self, model: Model, interrupt: CancelFlag) -> Iterator[Piece]:
        if self._pieces is None:
            if model.cache:
                model.cache.prefill(self._prompt[:-1], interrupt, keeps_chunks=True)
            self._pieces = iter(model.generate(Prompt(self._prompt), self.options, False, self.cancel))
        return self._pieces

    def _send(self, is_last: bool) -> bool:
        """Holds back what may be the start of a stop string. Gives whether the turn has ended."""
        unsent = self._text[self._sent :]
        text = before_stop(unsent, [END_OF_TEXT, *self.stops])
        has_ended = text != unsent
        if not (has_ended or is_last):
            starts = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self.stops))
            text = text[: next(starts, len(text))]
        if text:
            self._sent += len(text)
            self.on_text(text)
        return has_ended
