"""Rules that add, remove or change an argument in the other calls of a function."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Postfix, Prefix

_CALL = re.compile(r"([^\W\d]\w*)!?\(")
_DEFINES = re.compile(r"\b(?:def|fn|func|function|fun|void|public|private|protected|static)\b[^=]*$")
_STRING_OR_MARK = re.compile(
    r"""(?x) "(?:\\.|[^"\\])*" | (?<![&<\w])'(?:\\.|[^'\\])*' | `[^`]*`
    | (?<=\w)<[\w\s,&']+>  # a generic's parameters
    | [][(){},]"""
)
_RECEIVER = re.compile(r"&?(?:mut )?(?:self|cls|this)\b")
_KEYWORD = re.compile(r"(\w+)\s*=(?![=>])")


@dataclass(frozen=True)
class _Call:
    name: str
    arguments: tuple[str, ...]
    # The columns between its brackets.
    start: int
    end: int
    is_signature: bool


@dataclass(frozen=True)
class ArgumentRule:
    kind: str
    name: str
    # Whether it is for the function's other signatures, and not for its calls.
    is_for_signatures: bool
    # How many arguments the example had, and which one changed.
    count: int
    index: int
    # Empty where it was added, or removed.
    old: str
    new: str

    @property
    def needles(self) -> tuple[str, ...]:
        return (self.name.lower(),)

    def rewrite(self, line: str) -> str:
        call = next((call for call in _calls(line) if call.name == self.name), None)
        if call is None or call.is_signature != self.is_for_signatures:
            return line
        arguments = self._changed(list(call.arguments))
        return line if arguments is None else line[: call.start] + ", ".join(arguments) + line[call.end :]

    def _changed(self, arguments: list[str]) -> list[str] | None:
        keywords = [_keyword(each) for each in arguments]
        keyword = _keyword(self.old or self.new)
        if keyword and not self.old:
            return None if keyword in keywords else [*arguments, self.new]
        named = keyword or (self.old if self.kind == "parameter" else "")
        if named and named in keywords:
            index = keywords.index(named)
        elif not keyword and len(arguments) == self.count and not any(keywords[: self.index + bool(self.old)]):
            index = self.index
        elif self.kind == "parameter" and not self.old and len(arguments) == self.count:
            return [*arguments, f"{self.new}={self.new}"]
        else:
            return None
        if not self.old:
            return [*arguments[:index], self.new, *arguments[index:]]
        if not self.new:
            return [*arguments[:index], *arguments[index + 1 :]]
        before, wrapped, after = self.new.partition(self.old)
        if wrapped and arguments[index].startswith(before) and arguments[index].endswith(after):
            return None
        new = before + arguments[index] + after if wrapped else self.new
        return None if new == arguments[index] else [*arguments[:index], new, *arguments[index + 1 :]]


def argument_rules(old: str, new: str) -> Iterator[ArgumentRule]:
    now = {call.name: call.arguments for call in reversed(list(_calls(new)))}
    for call in _calls(old):
        before, after = call.arguments, now.get(call.name, call.arguments)
        index = Prefix.similarity(before, after)
        tail = Postfix.similarity(before[index:], after[index:])
        gone, come = before[index : len(before) - tail], after[index : len(after) - tail]
        if max(len(gone), len(come)) != 1:
            continue
        yield ArgumentRule("argument", call.name, call.is_signature, len(before), index, "".join(gone), "".join(come))
        # A parameter with a default needs nothing at the calls.
        if call.is_signature and len(gone) != len(come) and not re.search(r"=|\?:|^\*", "".join(come)):
            names = (_parameter_name("".join(each), old) for each in (gone, come))
            yield ArgumentRule("parameter", call.name, False, len(before), index, *names)


def _calls(line: str) -> Iterator[_Call]:
    """Those that close on this line. A receiver is no argument."""
    for opening in _CALL.finditer(line):
        edges, depth = [opening.end() - 1], 0
        for mark in _STRING_OR_MARK.finditer(line, opening.end()):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if depth < 0 or (depth == 0 and mark[0] == ","):
                edges.append(mark.start())
            if depth < 0:
                yield _call(line, opening, edges)
                break


def _call(line: str, opening: re.Match[str], edges: list[int]) -> _Call:
    is_signature = _DEFINES.search(line, 0, opening.start()) is not None
    start = opening.end()
    if is_signature and _RECEIVER.match(line, start) and len(edges) > 2:
        edges = edges[1:]
        start = edges[0] + 1 + line.startswith(" ", edges[0] + 1)
    arguments = (line[left + 1 : right].strip() for left, right in pairwise(edges))
    kept = tuple(each for each in arguments if each and not (is_signature and _RECEIVER.fullmatch(each)))
    return _Call(opening[1], kept, start, edges[-1], is_signature)


def _keyword(argument: str) -> str:
    found = _KEYWORD.match(argument)
    return found[1] if found else ""


def _parameter_name(parameter: str, signature: str) -> str:
    """Go puts the name before the type, and C after it."""
    words = re.findall(r"\w+", re.split("[:=]", parameter)[0]) or [""]
    return str(words[0] if "func " in signature else words[-1])
