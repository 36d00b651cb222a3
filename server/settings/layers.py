"""Layers of raw values become resolved settings."""

import difflib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from smol_lsp.models import catalog
from smol_lsp.server.permission.exclude_patterns import problem_with, with_variables
from smol_lsp.server.settings.schema import FIELDS, SCHEMA, Settings

# These keep text private, so their defaults are no safe stand-in for a value that can't be understood.
_GUARDS = ("exclude", "disabledLanguages", "enabled", "diskCache", "projectContext")
_STRICTEST_FIRST: dict[str, tuple[object, ...]] = {
    "diskCache": (False,),
    "projectContext": ("none", "open"),
    "sharedEngine": (False,),
}
_LEAST_LIKENESS = 0.75


@dataclass(frozen=True)
class SettingsLayer:
    origin: str
    values: object
    # Why it can't be read at all, and the fix.
    problem: str | None = None
    # The line that sets each name, in a file.
    lines: Mapping[str, int] = field(default_factory=dict)

    def place_of(self, name: str) -> str:
        return f"{self.origin}, line {self.lines[name]}" if name in self.lines else self.origin


@dataclass(frozen=True)
class Shell:
    """Where a window's server was started. The engine itself may have been started from anywhere."""

    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    # Empty for this process's own.
    folder: str = ""


@dataclass
class Resolved:
    settings: Settings = field(default_factory=Settings)
    warnings: list[str] = field(default_factory=list)
    # While there is any, nothing may be suggested or cached.
    errors: list[str] = field(default_factory=list)


def resolve(layers: Iterable[SettingsLayer], shell: Shell | None = None) -> Resolved:
    """Lists add up, and the stricter value holds where a setting keeps text private. Otherwise a later layer wins."""
    resolved, shell = Resolved(), shell or Shell()
    values: dict[str, Any] = {"exclude": (), "disabledLanguages": ()}
    for layer in layers:
        for name, value in _valid_values(layer, resolved).items():
            if name == "exclude":
                patterns = tuple(each for pattern in value for each in with_variables(pattern, shell.environment))
                value = (*values[name], patterns) if patterns else values[name]
            elif name == "model" and not catalog.find(value):
                # `os.path.exists` takes any name, where `Path.exists` can raise.
                is_there = shell.folder and os.path.exists(Path(shell.folder, value))  # noqa: PTH110
                value = str(Path(shell.folder, value)) if is_there else value
            elif name == "disabledLanguages":
                value = (*values[name], *value)
            held = (each for each in _STRICTEST_FIRST.get(name, ()) if each in (value, values.get(name)))
            values[name] = next(held, value)
    resolved.settings = Settings(**{FIELDS[name].name: value for name, value in values.items()})
    return resolved


def unwrapped(values: object) -> object:
    """Settings may stand alone or in a section named `smol`."""
    if not (isinstance(values, Mapping) and isinstance(values.get("smol"), Mapping)):
        return values
    merged = {name: value for name, value in values.items() if name != "smol"}
    for name, value in values["smol"].items():
        both_lists = isinstance(value, list) and isinstance(merged.get(name), list)
        merged[name] = merged[name] + value if both_lists else value
    return merged


def _valid_values(layer: SettingsLayer, resolved: Resolved) -> dict[str, Any]:
    """What is wrong with the others is added to `resolved`."""
    if layer.problem:
        resolved.errors.append(layer.problem)
        return {}
    if not isinstance(layer.values, Mapping):
        # Lua can't tell an empty table from an empty list.
        if layer.values not in (None, []):
            resolved.warnings.append(f"In {layer.origin}, the settings must be an object. They are ignored.")
        return {}
    valid = {}
    for name, raw in layer.values.items():
        value = _as_meant(name, raw)
        problem = _problem(name, value)
        if problem and _concerns_a_guard(name, value):
            resolved.errors.append(f"In {layer.place_of(name)}, {problem}.")
        elif problem:
            resolved.warnings.append(f"In {layer.place_of(name)}, {problem}. It is ignored.")
        elif value is not None and SCHEMA[name]["type"] == "array":
            valid[name] = _valid_items(name, value, layer, resolved)
        elif value is not None:
            valid[name] = {"integer": int, "number": float}.get(SCHEMA[name]["type"], lambda same: same)(value)
    return valid


def _valid_items(name: str, items: Iterable[object], layer: SettingsLayer, resolved: Resolved) -> tuple[str, ...]:
    valid = []
    for item in items:
        if not isinstance(item, str):
            problem: str | None = "it is not a string"
        else:
            problem = problem_with(item) if name == "exclude" else None
        if problem:
            shown = f"{str(item)[:60]!r} in `{name}`"
            resolved.warnings.append(f"In {layer.place_of(name)}, {shown} can't match: {problem}. The others apply.")
        else:
            valid.append(str(item))
    return tuple(valid)


def _as_meant(name: str, value: object) -> Any:
    """Quotes around a boolean, or no brackets around one item, leave no doubt."""
    kind = SCHEMA.get(name, {}).get("type")
    if kind == "boolean" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    if kind == "array" and isinstance(value, str) and not any(char in value for char in ",; \n"):
        return [value] if value else []
    return [] if kind == "array" and value == {} else value


def _concerns_a_guard(name: str, value: object) -> bool:
    """A misspelt name does too, and so does a section that holds one."""
    if name in SCHEMA:
        return name in _GUARDS
    inner_names = list(value) if isinstance(value, Mapping) else []
    return any(_closest(each.rpartition(".")[2], _LEAST_LIKENESS) in _GUARDS for each in (name, *inner_names))


def _closest(name: str, least_likeness: float) -> str | None:
    names = {known.lower(): known for known in SCHEMA}
    close = difflib.get_close_matches(name.lower(), names, 1, least_likeness)
    return names[close[0]] if close else None


def _problem(name: str, value: object) -> str | None:
    if name not in SCHEMA:
        if close := _closest(name, 0.6):
            return f"`{name}` is not a setting (did you mean `{close}`?)"
        return f"`{name}` is not a setting" + (" (settings need no section)" if isinstance(value, Mapping) else "")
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
    if kind == "array":
        return None if isinstance(value, list) else 'a list of strings, such as ["one", "two"]'
    if name == "endpoint":
        return None if value == "" or _is_plain_url(value) else "an http or https URL with no password in it"
    may_be_empty = schema["default"] == ""
    return None if isinstance(value, str) and (value or may_be_empty) else "a string that is not empty"


def _is_plain_url(text: object) -> bool:
    try:
        url = urlsplit(str(text))
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and not url.username
    except ValueError:
        return False
