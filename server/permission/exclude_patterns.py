"""The `exclude` setting: gitignore patterns, in every way that people type them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath

import bracex

from smol_lsp.server.permission.ignore_rules import Rules, compiled, ignored_by

_MOST_EXPANSIONS = 256
_DRIVE = re.compile(r"[A-Za-z]:/")
_RANGE = re.compile(r"\[[^\]]*?([^\]!^])-([^\]])[^\]]*\]")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}|%(\w+)%")
_WILDCARD = re.compile(r"[*?\[\\]")
_NOT_LITERAL = re.compile(r"([*?\[\\])")
# What the backslashes of a Windows path become in a double-quoted string.
_ESCAPED_BY_MISTAKE = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r", "\b": "\\b", "\f": "\\f"})


def problem_with(pattern: str) -> str | None:
    """Why it can never match as the user meant."""
    body = pattern.strip().removeprefix("!")
    if not body:
        return "it is empty"
    if body.startswith("#"):
        return r"`#` starts a comment, so write `\#` for a name that starts with it"
    if ".." in re.split(r"[/\\]", body):
        return "`..` leads out of the folder, so give an absolute path"
    if any(first > last for first, last in _RANGE.findall(body)):
        return "a range in `[]` must rise"
    try:
        readings = _readings(body)
    except bracex.ExpansionLimitException:
        return f"its braces make more than {_MOST_EXPANSIONS} patterns"
    except UnicodeError:
        return "it is not valid text"
    return None if readings else "a `[` is not closed"


def with_variables(pattern: str, environment: Mapping[str, str]) -> list[str]:
    """As it is, since a file may be called `$id.tsx`, and then with the variables filled in."""

    def value_of(found: re.Match[str]) -> str:
        name = found[found.lastindex or 0]
        return environment.get(name.upper() if os.name == "nt" else name, found[0])

    filled = _VARIABLE.sub(value_of, pattern)
    return [pattern] if filled == pattern or problem_with(filled) else [pattern, filled]


class ExcludeList:
    """One settings layer's patterns, none of which has a problem. Making it reads the disk."""

    def __init__(self, patterns: Sequence[str]) -> None:
        relative, absolute = [], []
        for pattern in patterns:
            sign = "!" if pattern.startswith("!") else ""
            for reading in _readings(pattern.removeprefix("!")):
                relative.append(sign + reading)
                absolute += [sign + each for each in _from_the_top(reading)]
        self._relative = Rules(relative)
        self._absolute = Rules(absolute)

    def names(self, path: PurePath, bases: Iterable[PurePath]) -> bool:
        """`bases` are the folders that anchored patterns may start from."""
        top = PurePath(path.anchor)
        return any(ignored_by(path, [(top, self._absolute), (base, self._relative)]) for base in bases)


def _readings(pattern: str) -> list[str]:
    """The pattern as git reads it, and then as a path or a shell's glob."""
    as_path = pattern.strip(" ").translate(_ESCAPED_BY_MISTAKE).replace("\\", "/")
    if as_path.startswith("~/") or as_path == "~":
        as_path = _literal(Path.home()) + as_path[1:]
    as_path = re.sub(r"(?:^\.(?:/|$)|/)(?:\.?/)*", "/", as_path)
    as_path = "/*" if as_path == "/" else as_path
    readings = [pattern.translate(_ESCAPED_BY_MISTAKE), *bracex.expand(as_path, True, _MOST_EXPANSIONS)]
    return [reading for reading in dict.fromkeys(readings) if compiled(reading.encode(errors="surrogateescape"))]


def _from_the_top(reading: str) -> list[str]:
    """An absolute path as a pattern for the whole disk, and again with its links followed."""
    if not (reading.startswith("/") or _DRIVE.match(reading)) or _WILDCARD.match(reading, 1):
        return []
    wildcard = _WILDCARD.search(reading)
    plain = reading[: reading.rfind("/", 0, wildcard.start())] if wildcard else reading.rstrip("/")
    rest = reading[len(plain) :]
    places = Path(plain), Path(os.path.realpath(plain))
    return ["/" + _literal(place.relative_to(place.anchor)) + rest for place in places]


def _literal(path: PurePath) -> str:
    return _NOT_LITERAL.sub(r"\\\1", path.as_posix())
