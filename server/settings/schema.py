"""The one definition of the settings."""

import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import PurePath
from typing import Any

from smol_lsp.inference.query import (
    MOST_ANSWER_TOKENS,
    POWER_SAVER,
    Budgets,
    ModelConfig,
    Multiline,
    Options,
    PromptStyle,
)
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.inference.text.languages import SUFFIXES, language_named, language_of_file
from smol_lsp.models import catalog


def _setting(default: Any, kind: str, description: str, **limits: Any) -> Any:
    """The metadata is the setting's JSON Schema."""
    return field(default=default, metadata={"type": kind, "description": description, **limits})


@dataclass(frozen=True)
class Settings:
    model: str = _setting(
        catalog.DEFAULT_MODEL, "string", "A catalog name, a Hugging Face id, a folder or a GGUF file."
    )
    device: str = _setting(
        "auto",
        "string",
        "Where the model runs. `auto` takes CUDA, or else the faster of WebGPU and the CPU. "
        "A named device that fails is an error.",
        enum=["auto", *DEVICES],
    )
    precision: str = _setting(
        "auto",
        "string",
        "The weights' number format. `auto` is `float16` on a GPU and `int8` on the CPU.",
        enum=["auto", "float32", "float16", "int8", "q4f16", "int4"],
    )
    threads: int | None = _setting(
        None, "integer", "CPU threads. By default, the fastest count measured, up to 8.", minimum=1, maximum=256
    )
    power: str = _setting(
        "auto",
        "string",
        "`saver` uses less context and does little work ahead, for about 40% less CPU time. `auto` saves on battery.",
        enum=["auto", "full", "saver"],
    )
    context_tokens: int | None = _setting(
        None,
        "integer",
        "The budget for the whole prompt. By default 640, 1,024 or 2,048, by the device's measured speed.",
        minimum=64,
        maximum=32768,
    )
    max_tokens: int = _setting(96, "integer", "The budget for one answer.", minimum=1, maximum=MOST_ANSWER_TOKENS)
    multiline: Multiline = _setting(
        "auto",
        "string",
        "`auto` suggests a block in an empty body, after an accepted suggestion, and when asked on a blank line. "
        "It also carries on into a next line that is sure.",
        enum=["auto", "always", "never"],
    )
    min_confidence: float = _setting(
        0.48,
        "number",
        "Automatic suggestions are cut to a part that is this likely; the bar eases for long ones, and rises for "
        "the shortest. 0 turns the gate off.",
        minimum=0,
        maximum=1,
    )
    prompt_style: PromptStyle = _setting(
        "auto",
        "string",
        "`auto` shows the model the text after the cursor too, in the layout that scored best on sample code. "
        "`suffix-first` and `prefix-first` name the order. `plain` shows only the text before the cursor. "
        "`chat` puts that in the model's chat template.",
        enum=["auto", "suffix-first", "prefix-first", "plain", "chat"],
    )
    temperature: float = _setting(0.0, "number", "Sampling temperature. 0 is greedy.", minimum=0, maximum=5)
    top_k: int = _setting(
        0, "integer", "Sample from this many likeliest tokens. 0 is no limit.", minimum=0, maximum=1_000_000
    )
    top_p: float = _setting(
        1.0, "number", "Sample from the likeliest tokens that make up this share.", minimum=0, maximum=1
    )
    enabled: bool = _setting(True, "boolean", "When off, nothing is suggested and the model is unloaded.")
    trigger: str = _setting(
        "auto",
        "string",
        "With `manual`, the model runs only when you ask for a suggestion.",
        enum=["auto", "manual"],
    )
    next_edits: bool = _setting(True, "boolean", "After you change some code, offer the next place to change.")
    disabled_languages: tuple[str, ...] = _setting(
        (), "array", "Languages that get no suggestions, by id or by file ending."
    )
    # A list for each layer that sets it.
    exclude: tuple[tuple[str, ...], ...] = _setting(
        (), "array", "Gitignore-style patterns for files that get no suggestions and enter no prompt."
    )
    project_context: str = _setting(
        "auto",
        "string",
        "Which other files the model learns from: the whole `workspace`, `open` files, or `none`. "
        "`auto` is `workspace`, but `open` with an `endpoint`.",
        enum=["auto", "workspace", "open", "none"],
    )
    debounce_ms: int = _setting(
        0, "integer", "How long an automatic request waits for another key, in ms.", minimum=0, maximum=10_000
    )
    disk_cache: bool = _setting(True, "boolean", "Keep suggestions on disk, for the files that a project shares.")
    idle_unload_seconds: float = _setting(
        900.0,
        "number",
        "Free the model after this long unused. 0 keeps it loaded.",
        minimum=0,
        maximum=1_000_000,
    )
    shared_engine: bool = _setting(
        True, "boolean", "Share one process, and so one copy of the model, with your other windows."
    )
    endpoint: str = _setting(
        "", "string", "The URL of Ollama or an OpenAI-compatible completions server, in place of local inference."
    )
    endpoint_model: str = _setting(
        "", "string", "The endpoint's name for `model`. By default, the one in its list that is most like it."
    )

    def disables(self, language_id: str, path: PurePath) -> bool:
        """People name a language by any editor's id, in any case, or by its files' ending."""
        language = language_named(language_id)
        names = (language.id, *language.aliases, *language.suffixes[:1], path.suffix.lower())
        disabled = {entry.strip().lower().lstrip("*.") for entry in self.disabled_languages}
        return any(name.lstrip(".") in disabled for name in names if name)

    @cached_property
    def disabled_suffixes(self) -> frozenset[str]:
        """For files that no editor has named a language for."""
        files = (PurePath(f"file{suffix}") for suffix in SUFFIXES)
        return frozenset(file.suffix for file in files if self.disables(language_of_file(file.name), file))

    @property
    def indexes_workspace(self) -> bool:
        is_default = self.project_context == "auto" and not self.endpoint
        return self.enabled and (is_default or self.project_context == "workspace")

    @property
    def budgets(self) -> Budgets:
        """Only the server watches the battery, and turns `auto` into `saver`."""
        return POWER_SAVER if self.power == "saver" else Budgets()

    def model_config(self) -> ModelConfig:
        precision = None if self.precision == "auto" else self.precision
        return ModelConfig(
            self.model,
            self.device,
            precision,
            self.threads,
            self.context_tokens,
            self.endpoint or None,
            self.budgets,
            self.endpoint_model or None,
            self.idle_unload_seconds if self.endpoint else 0,
        )

    def options(self, gated: bool) -> Options:
        return Options(
            max_tokens=self.max_tokens,
            multiline=self.multiline,
            min_confidence=self.min_confidence if gated else 0.0,
            temperature=self.temperature,
            top_k=self.top_k,
            top_p=self.top_p,
            prompt_style=self.prompt_style,
            budgets=self.budgets,
        )


FIELDS = {re.sub("_(.)", lambda found: found[1].upper(), each.name): each for each in fields(Settings)}
SCHEMA: dict[str, dict[str, Any]] = {
    name: {
        **each.metadata,
        "default": list(each.default) if isinstance(each.default, tuple) else each.default,
    }
    for name, each in FIELDS.items()
}


def as_json(settings: Settings) -> dict[str, object]:
    values = {name: getattr(settings, each.name) for name, each in FIELDS.items()}
    return values | {"exclude": [pattern for patterns in settings.exclude for pattern in patterns]}
