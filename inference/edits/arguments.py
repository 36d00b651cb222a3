"""Carries an added or removed parameter, or argument, to that function's calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.references import Answer, Symbol
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.parsing.names import Call, Names, Span

_RECEIVER = re.compile(r"(?:&(?:'\w+ )?)?(?:mut )?(?:self|cls|this)\b(?![.-])")
_OPTIONAL = re.compile(r"=(?!>)|\?:|^\*|^/$|\.\.\.")


@dataclass(frozen=True)
class ListChange:
    example: Example
    callee: str
    function: Symbol
    is_signature: bool
    # The items that it had, and the one that came or went at `index`. For a parameter, `name` is its name.
    before: list[str]
    index: int
    item: str
    name: str
    is_added: bool


def changes_in(example: Example, file: Search) -> Iterator[ListChange]:
    """Compares the lists at the example with those of a parse in which it is taken back."""
    old, new = ("".join(line + "\n" for line in lines) for lines in (example.old, example.new))
    is_as_long = all(old.count(mark) == new.count(mark) for mark in (",", "()"))
    start = None if is_as_long or not file.grammar else file.locate(example)
    if start is None or not (calls := list(file.names.calls(start, start + max(len(new), 1)))):
        return
    earlier = file.parse(file.file.text[:start] + old + file.file.text[start + len(new) :])
    were = {(each.callee.start, each.span[0]): each for each in earlier.calls(start, start + max(len(old), 1))}
    for call, was in ((call, was) for call in calls if (was := were.get((call.callee.start, call.span[0])))):
        before, after = list(_items(was, earlier).values()), list(_items(call, file.names).values())
        index, is_added = Prefix.similarity(before, after), len(after) > len(before)
        unchanged = index + Postfix.similarity(before[index:], after[index:])
        if unchanged == min(len(before), len(after)) == max(len(before), len(after)) - 1:
            names = file.names if is_added else earlier
            span, item = list(_items(call if is_added else was, names).items())[index]
            name = next((each.text for each in names.within(*span) if each.home), "")
            function = Symbol(call.callee, file, file.names.definitions(call.callee.text))
            yield ListChange(
                example, call.callee.text, function, call.is_signature, before, index, item, name, is_added
            )


def follow(change: ListChange, changes: Sequence[ListChange], files: Sequence[Search]) -> Iterator[Found]:
    """`changes` are newest first. An argument that the user has typed for a new parameter is used again."""
    typed = [each for each in changes if each.callee == change.callee and not each.is_signature]
    typed = [each for each in typed if change.is_signature or each.item == change.item]
    examples = list({each.example for each in (change, *typed)})
    origin = next((each for each in changes if each.callee == change.callee and each.is_signature), change)
    for file, call, answer in _calls_of(change if change.is_signature else origin, files):
        if call.is_signature and not change.is_signature:
            continue
        is_broken, items = change.is_signature and not call.is_signature, _items(call, file.names)
        text = change.item if not is_broken else typed[0].item if typed else change.name
        if found := _position(change, list(items.values()), text, is_broken):
            edit = file.replaced(*_spliced(file, call, list(items), *found))
            # A name that is unbound at the call would only trade one error for another.
            is_known = not change.is_added or file.names.binding(call.callee, file.names.definitions(text))
            is_certain = is_broken and answer == "yes" and bool(is_known or (typed and change.example.is_whole))
            yield Found("parameter" if is_broken else "argument", file, edit, examples, is_certain)


def _calls_of(change: ListChange, files: Sequence[Search]) -> Iterator[tuple[Search, Call, Answer]]:
    function = change.function
    for file in (file for file in files if change.callee in file.file.text and file.grammar):
        for use in sorted(file.names.named(change.callee), key=lambda each: file.place(file.index_of(each.start))):
            call = next((each for each in file.names.calls(use.start, use.start + 1) if each.callee is use), None)
            if call and use is not function.name:
                # A call of a method or of an import says nothing of where that is defined.
                is_alike = not change.is_signature and use.roles == function.name.roles
                if (answer := function.is_meant_by(use, file)) != "no" or is_alike:
                    yield file, call, answer


def of_one_function(changes: Sequence[ListChange]) -> set[Example]:
    """The same change to two functions is a wider pattern."""
    # A constructor's signature is listed twice, and its class's name comes last.
    functions = {(each.item, each.callee) for each in {each.example: each for each in changes}.values()}
    return {each.example for each in changes if sum(item == each.item for item, _ in functions) < 2}


def _position(change: ListChange, items: list[str], text: str, is_broken: bool) -> tuple[int, str] | None:
    """Which item to remove, or where to add what. None for a call that is done, or that can't be told from one."""
    keywords, keyword = [_keyword(each) for each in items], change.name if is_broken else _keyword(text)
    is_positional = not any(keywords[: change.index + (not change.is_added)])
    is_positional = is_positional and "*" not in change.before[: change.index]
    if keyword and keyword in keywords:
        return None if change.is_added else (keywords.index(keyword), "")
    if not change.is_added:
        is_alike = is_positional and len(items) == len(change.before) and (is_broken or not keyword)
        return (change.index, "") if is_alike else None
    if text in ("", "_", *items) or (is_broken and _OPTIONAL.search(change.item)):
        return None
    if _keyword(text) and (is_broken or not change.is_signature):
        return len(items), text
    required = sum(not (is_broken and _OPTIONAL.search(each)) for each in change.before)
    if len(items) not in (required, len(change.before)) and keywords.count("") != required:
        return None
    return (change.index, text) if is_positional or not is_broken else (len(items), f"{keyword}={text}")


def _keyword(item: str) -> str:
    return found[1] if (found := re.match(r"(?!lambda)(\w+)(?:\s*=(?![=>])|: )", item)) else ""


def _spliced(file: Search, call: Call, spans: list[Span], index: int, text: str) -> tuple[int, int, str]:
    """Items that have a line each keep one each."""
    source, index = file.file.text, min(index, len(spans))
    if not text:
        if index + 1 < len(spans):
            return spans[index][0], spans[index + 1][0], ""
        return (spans[index - 1][1], spans[index][1], "") if index else (call.span[0] + 1, call.span[1] - 1, "")
    if not call.items:
        return call.span[0] + 1, call.span[0] + 1, text
    start, end = spans[index] if index < len(spans) else call.items[-1]
    lead = source[source.rfind("\n", 0, start) + 1 : start]
    gap = f",\n{lead}" if lead.isspace() and (len(spans) == 1 or "\n" in source[spans[0][1] : spans[-1][0]]) else ", "
    return (start, start, text + gap) if index < len(spans) else (end, end, gap + text)


def _items(call: Call, names: Names) -> dict[Span, str]:
    """A method's own receiver is no parameter."""
    items = {span: names.tree.text[slice(*span)] for span in call.items}
    return {span: text for span, text in items.items() if not (call.is_signature and _RECEIVER.match(text))}
