"""A model's own chat template. It is someone else's program, so it runs in Jinja's sandbox."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment

from smol_lsp.models.errors import SmolError


@dataclass(frozen=True)
class ChatTemplate:
    text: str
    # The names of the tokens that start and end a text.
    start: str = ""
    end: str = ""

    def render(self, messages: Sequence[Mapping[str, str]]) -> str:
        """Up to where the model's answer starts. The names are those that `transformers` gives a template."""
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
        helpers = {"raise_exception": _refuse, "strftime_now": lambda pattern: datetime.now().strftime(pattern)}
        tokens = {"bos_token": self.start, "eos_token": self.end}
        try:
            template = environment.from_string(self.text, helpers | tokens)
            return template.render(messages=messages, add_generation_prompt=True, enable_thinking=False)
        except SmolError:
            raise
        except Exception as error:
            raise SmolError(f"The model's chat template failed ({type(error).__name__}).") from error


def _refuse(reason: object) -> NoReturn:
    raise SmolError(f"The model's chat template refuses these messages: {reason}")
