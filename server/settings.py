"""The one definition of the settings, and how layers of raw values become resolved ones."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec

from smol_lsp.inference.query import MOST_ANSWER_TOKENS, ModelConfig, Multiline, Options, PromptStyle
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.models import catalog
from smol_lsp.models.errors import SmolError
from smol_lsp.models.home import config_file
from smol_lsp.server.text_files import read_text

FILE_FORMAT_VERSION = 1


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
        "Where the model runs. `auto` tries CUDA, WebGPU, then the CPU. A named device that fails is an error.",
        enum=["auto", *DEVICES],
    )
    precision: str = _setting(
        "auto",
        "string",
        "The weights' number format. `auto` is `float16` on a GPU and `int8` on the CPU.",
        enum=["auto", "float32", "float16", "int8", "q4f16", "int4"],
    )
    threads: int | None = _setting(
        None, "integer", "CPU threads. By default, the physical cores, up to 8.", minimum=1, maximum=256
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
        "`auto` suggests a block in an empty body and after an accepted suggestion, and one line elsewhere.",
        enum=["auto", "always", "never"],
    )
    min_confidence: float | None = _setting(
        None,
        "number",
        "Automatic suggestions are cut to the part that is this likely; the bar eases for long ones. "
        "0 turns the gate off. By default, the model's calibrated value.",
        minimum=0,
        maximum=1,
    )
    prompt_style: PromptStyle = _setting(
        "auto",
        "string",
        "`auto` shows the model the text after the cursor too. `plain` shows only the text before it. "
        "`chat` puts that in the model's chat template.",
        enum=["auto", "plain", "chat"],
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
    disabled_languages: tuple[str, ...] = _setting((), "array", "Language ids that get no suggestions.")
    exclude: tuple[str, ...] = _setting(
        (), "array", "Gitignore-style patterns for files that get no suggestions and enter no prompt."
    )
    debounce_ms: int = _setting(
        0, "integer", "How long an automatic request waits for another key, in ms.", minimum=0, maximum=10_000
    )
    disk_cache: bool = _setting(True, "boolean", "Keep suggestions and KV snapshots on disk.")
    idle_unload_seconds: float = _setting(
        900.0,
        "number",
        "Free the model after this long unused. 0 keeps it loaded.",
        minimum=0,
        maximum=1_000_000,
    )
    endpoint: str = _setting(
        "", "string", "The URL of an OpenAI-compatible completions server to use in place of local inference."
    )

    def model_config(self) -> ModelConfig:
        precision = None if self.precision == "auto" else self.precision
        return ModelConfig(
            self.model,
            self.device,
            precision,
            self.threads,
            self.context_tokens,
            self.disk_cache,
            self.endpoint or None,
        )

    def options(self, gated: bool) -> Options:
        confidence = catalog.default_confidence(self.model) if self.min_confidence is None else self.min_confidence
        return Options(
            max_tokens=self.max_tokens,
            multiline=self.multiline,
            min_confidence=confidence if gated else 0.0,
            temperature=self.temperature,
            top_k=self.top_k,
            top_p=self.top_p,
            prompt_style=self.prompt_style,
        )


_FIELDS = {re.sub("_(.)", lambda found: found[1].upper(), each.name): each for each in fields(Settings)}
SCHEMA: dict[str, dict[str, Any]] = {
    name: {
        **each.metadata,
        "default": list(each.default) if isinstance(each.default, tuple) else each.default,
    }
    for name, each in _FIELDS.items()
}


def as_json(settings: Settings) -> dict[str, object]:
    return {name: getattr(settings, each.name) for name, each in _FIELDS.items()}


@dataclass(frozen=True)
class SettingsLayer:
    origin: str
    values: object
    problem: str | None = None


def resolve(layers: Iterable[SettingsLayer]) -> tuple[Settings, list[str]]:
    """Later layers win. Each bad value is named in a warning, and the rest apply."""
    values: dict[str, Any] = {}
    warnings: list[str] = []
    for layer in layers:
        if layer.problem:
            warnings.append(layer.problem)
        elif isinstance(layer.values, Mapping):
            for name, value in layer.values.items():
                if problem := _problem(name, value):
                    warnings.append(f"In {layer.origin}, {problem}. It is ignored.")
                elif value is not None:
                    values[_FIELDS[name].name] = _converted(value, SCHEMA[name]["type"])
        # Lua can't tell an empty table from an empty list.
        elif layer.values not in (None, []):
            warnings.append(f"In {layer.origin}, the settings must be an object. They are ignored.")
    return Settings(**values), warnings


def file_layer() -> SettingsLayer:
    path = config_file()
    try:
        values = tomllib.loads(read_text(path)) if path.exists() else {}
    except (SmolError, tomllib.TOMLDecodeError, OSError) as error:
        return SettingsLayer(str(path), None, f"{path} is ignored, as it can't be read as TOML: {error}")
    if values.pop("version", FILE_FORMAT_VERSION) != FILE_FORMAT_VERSION:
        return SettingsLayer(
            str(path), None, f"{path} is ignored: this release reads version {FILE_FORMAT_VERSION} of it."
        )
    return SettingsLayer(str(path), unwrapped(values))


def unwrapped(values: object) -> object:
    """Settings may stand alone or in a section named `smol`."""
    if isinstance(values, Mapping) and isinstance(values.get("smol"), Mapping):
        return {name: value for name, value in values.items() if name != "smol"} | dict(values["smol"])
    return values


def _converted(value: Any, kind: str) -> Any:
    return {"integer": int, "number": float, "array": tuple}.get(kind, lambda same: same)(value)


def _problem(name: str, value: object) -> str | None:
    if name not in SCHEMA:
        close = difflib.get_close_matches(name, SCHEMA, n=1)
        return f"`{name}` is not a setting" + (f" (did you mean `{close[0]}`?)" if close else "")
    expected = None if value is None else _expectation(name, value)
    shown = "" if name == "endpoint" else f", not {str(value)[:60]!r}"
    return expected and f"`{name}` must be {expected}{shown}"


def _expectation(name: str, value: Any) -> str | None:
    """What the value should have been, or None where it is fine."""
    schema = SCHEMA[name]
    kind = schema["type"]
    if "enum" in schema:
        return None if value in schema["enum"] else f"one of {', '.join(schema['enum'])}"
    if kind in ("integer", "number"):
        fits = type(value) in (int, float) and schema["minimum"] <= value <= schema["maximum"]
        noun = "a whole number" if kind == "integer" else "a number"
        fits = fits and (kind == "number" or value == int(value))
        return None if fits else f"{noun} from {schema['minimum']} to {schema['maximum']}"
    if kind == "boolean":
        return None if isinstance(value, bool) else "true or false"
    if kind == "array" and value != {} and not (isinstance(value, list) and all(isinstance(v, str) for v in value)):
        return "a list of strings"
    if kind == "string" and not (isinstance(value, str) and (value or name == "endpoint")):
        return "a string that is not empty"
    try:
        if name == "exclude":
            GitIgnoreSpec.from_lines(value)
        if name == "endpoint" and value and not _is_plain_url(value):
            raise ValueError
    except ValueError:
        return "gitignore patterns" if name == "exclude" else "an http or https URL with no password in it"
    return None


def _is_plain_url(text: str) -> bool:
    url = urlsplit(text)
    return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and not url.username
