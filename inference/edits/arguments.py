"""Carries an added or removed parameter, or argument, to that function's calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.inference.edit_query import BLANK
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.references import Answer, Symbol
from smol_lsp.inference.edits.search import Found, Search
from smol_lsp.inference.edits.values import from_scope, is_valid_at
from smol_lsp.inference.parsing.names import Call, Name, Names
from smol_lsp.inference.parsing.tree import Span
from smol_lsp.inference.text.casings import by_analogy

_MOST_AT_ONCE = 4
_RECEIVER = re.compile(r"(?:&(?:'\w+ )?)?(?:mut )?(?:self|cls|this)\b(?![.-])")
OPTIONAL = re.compile(r"=(?!>)|\?:|^\*|^/$|\.\.\.")
_KEYWORD = re.compile(r"^(?!lambda)(\w+)(?:\s*=(?![=>])\s*|: )")


@dataclass(frozen=True)
class ListChange:
    example: Example
    callee: str
    function: Symbol
    is_signature: bool
    # The items that it had, and the one that came or went at `index`.
    before: list[str]
    index: int
    item: str
    is_added: bool
    # In a signature: the definitions in the items that it had, and in that one.
    others: Sequence[Name | None] = ()
    parameter: Name | None = None

    @property
    def name(self) -> str:
        return self.parameter.text if self.parameter else ""


def calls_at(example: Example, file: Search) -> tuple[int, list[Call]]:
    """Its offset, and the calls and signatures there whose lists it may have changed."""
    old, new = (_ended(lines) for lines in (example.old, example.new))
    is_as_long = all(old.count(mark) == new.count(mark) for mark in (",", "()"))
    start = None if is_as_long or not file.grammar else file.locate(example)
    return (0, []) if start is None else (start, list(file.names.calls(start, start + max(len(new), 1))))


def changes_in(example: Example, file: Search) -> Iterator[ListChange]:
    """Compares the lists at the example with those of a parse in which it is taken back."""
    (start, calls), old, new = calls_at(example, file), _ended(example.old), _ended(example.new)
    if not calls:
        return
    earlier = file.parse(file.file.text[:start] + old + file.file.text[start + len(new) :])
    were = {(each.callee_span[0], each.span[0]): each for each in earlier.calls(start, start + max(len(old), 1))}
    for call, was in ((call, was) for call in calls if (was := were.get((call.callee_span[0], call.span[0])))):
        if len(call.items) == len(was.items):
            continue
        before, after = items_of(was), items_of(call)
        olds, news = list(before.values()), list(after.values())
        index, is_added = Prefix.similarity(olds, news), len(news) > len(olds)
        unchanged = index + Postfix.similarity(olds[index:], news[index:])
        count = abs(len(news) - len(olds))
        if unchanged < min(len(olds), len(news)) or count > (_MOST_AT_ONCE if call.is_signature else 1):
            continue
        items, names = (after, file.names) if is_added else (before, earlier)
        texts, defined = list(items.values()), [_defined_in(it, names) if call.is_signature else None for it in items]
        function = Symbol(call.callee, file, file.names.definitions(call.callee.text))
        # Several parameters come, or go, one at a time: each has the list as far as itself.
        for at in range(index, index + count):
            kept = [*range(at), *range(index + count, len(texts))]
            had = [texts[each] for each in (kept if is_added else sorted([*kept, at]))]
            others = [defined[each] for each in kept]
            yield ListChange(
                example,
                call.callee.text,
                function,
                call.is_signature,
                had,
                at,
                texts[at],
                is_added,
                others,
                defined[at],
            )


def follow(change: ListChange, changes: Sequence[ListChange]) -> Iterator[Found]:
    """`changes` are newest first."""
    typed = [each for each in changes if each.callee == change.callee and not each.is_signature]
    typed = [each for each in typed if (_is_for(each, change) if change.is_signature else each.item == change.item)]
    # With optional parameters, a call that has its new argument looks like one that hasn't.
    done = {(each.example.source, line) for each in typed for line in each.example.new}
    examples = list({each.example for each in (change, *typed)})
    origin = next((each for each in changes if each.callee == change.callee and each.is_signature), change)
    for file, call, answer in _calls_of(change if change.is_signature else origin, change.is_signature):
        lines = file.file.lines[file.index_of(call.span[0]) : file.index_of(call.span[1]) + 1]
        is_done = len(lines) == 1 and (file.file.source, lines[0]) in done and lines[0].count(change.callee) == 1
        if is_done or (call.is_signature and not change.is_signature):
            continue
        is_broken, items = change.is_signature and not call.is_signature, items_of(call)
        needs_value = is_broken and change.is_added
        text = _argument(change, typed[0] if typed else None, call, file) if needs_value else change.item
        is_sure = is_broken and answer == "yes"
        if (is_sure or text != BLANK) and (found := _position(change, list(items.values()), text, is_broken)):
            # An override with only a receiver gets the parameter after that.
            spans, index = (list(items), found[0]) if items else (call.items, len(call.items))
            edit = file.replaced(*spliced(file, call.span, spans, index, found[1]))
            # Where the signature was rewritten as well, a call may need more than what was typed at another.
            is_known = not typed or text != typed[0].item or change.example.is_whole
            is_certain = is_sure and is_known and not edit.has_blank
            yield Found("parameter" if is_broken else "argument", file, edit, examples, is_certain)


def _is_for(argument: ListChange, parameter: ListChange) -> bool:
    keyword = _keyword(argument.item)
    is_there = keyword == parameter.name if keyword else argument.index == parameter.index
    return is_there and argument.is_added == parameter.is_added


def _argument(change: ListChange, last: ListChange | None, call: Call, file: Search) -> str:
    """What the user typed at another call is used again, unless it was only that place's variable."""
    if change.parameter is None:
        return BLANK
    typed = last.item if last else ""
    # A keyword was a choice only where the other arguments have none.
    lead = found[0] if (found := _KEYWORD.match(typed)) and last and not any(map(_keyword, last.before)) else ""
    again = typed if is_valid_at(typed, call.callee, file) else ""
    if again and not re.fullmatch(r"&?(?:mut )?[a-z_][\w.#]*", _KEYWORD.sub("", typed)):
        return again
    type_text = change.function.file.names.tree.type_at(change.parameter.start)
    if value := from_scope(change.name, type_text, call.callee, file):
        return lead + value
    items = zip(change.others, items_of(call).values(), strict=False)
    passed = {_keyword(item) or name.text: _KEYWORD.sub("", item) for name, item in items if name}
    return by_analogy(passed, change.name) or again or BLANK


def _calls_of(change: ListChange, leaves_open_files: bool) -> Iterator[tuple[Search, Call, Answer]]:
    function, project = change.function, change.function.file.project
    files = (
        function.files_using(change.callee) if leaves_open_files else project.holding(change.callee, lambda _: False)
    )
    for file in files:
        for use in sorted(file.names.named(change.callee), key=lambda each: file.place(file.index_of(each.start))):
            call = next((each for each in file.names.calls(use.start, use.start + 1) if each.callee is use), None)
            if call and use is not function.name and not _is_an_overload(call, change):
                # A call of a method or of an import says nothing of where that is defined.
                is_alike = not change.is_signature and use.roles == function.name.roles
                if (answer := function.is_meant_by(use, file)) != "no" or is_alike:
                    yield file, call, answer


def _is_an_overload(call: Call, change: ListChange) -> bool:
    """Whether another signature of that name, in the same class, takes this call as it is."""
    names, own = change.function.file.names, change.function.name
    if not change.is_signature or call.is_signature:
        return False
    others = (it for it in names.named(own.text) if "callee" in it.marks and names.owners(it) == names.owners(own))
    others = (each for each in others if each.scopes.keys() == own.scopes.keys() or not each.home)
    signatures = (it for each in others for it in names.calls(each.start, each.start + 1) if it.callee is each)
    return any(each.is_signature and len(items_of(each)) == len(call.items) for each in signatures)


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
    if (
        text in ("", "_")
        or (text in (items[change.index :][:1] if is_broken else items))
        or (is_broken and OPTIONAL.search(change.item))
    ):
        return None
    if is_broken and change.name in ("", "_"):
        return None
    if _keyword(text) and (not change.is_signature or (is_broken and len(items) <= len(change.before))):
        return len(items), text
    required = sum(not (is_broken and OPTIONAL.search(each)) for each in change.before)
    if len(items) not in (required, len(change.before)) and keywords.count("") != required:
        return None
    return (change.index, text) if is_positional or not is_broken else (len(items), f"{keyword}={text}")


def _keyword(item: str) -> str:
    return found[1] if (found := _KEYWORD.match(item)) else ""


def spliced(file: Search, brackets: Span, spans: Sequence[Span], index: int, text: str) -> tuple[int, int, str]:
    """Adds an item to a list, or with no text removes one. Items that have a line each keep one each."""
    source, index = file.file.text, min(index, len(spans))
    if not text:
        if index + 1 < len(spans):
            return spans[index][0], spans[index + 1][0], ""
        return (spans[index - 1][1], spans[index][1], "") if index else (brackets[0] + 1, brackets[1] - 1, "")
    if not spans:
        return brackets[0] + 1, brackets[0] + 1, text
    start, end = spans[min(index, len(spans) - 1)]
    lead = source[source.rfind("\n", 0, start) + 1 : start]
    gap = f",\n{lead}" if lead.isspace() and (len(spans) == 1 or "\n" in source[spans[0][1] : spans[-1][0]]) else ", "
    return (start, start, text + gap) if index < len(spans) else (end, end, gap + text)


def items_of(call: Call) -> dict[Span, str]:
    """A method's own receiver is no parameter."""
    items = {span: call.names.tree.text[slice(*span)] for span in call.items}
    return {span: text for span, text in items.items() if not (call.is_signature and _RECEIVER.match(text))}


def _defined_in(item: Span, names: Names) -> Name | None:
    words = (names.at(*each.span()) for each in re.compile(r"\w+").finditer(names.tree.text, *item))
    return next((each for each in words if each.home), None)


def _ended(lines: Sequence[str]) -> str:
    return "".join(line + "\n" for line in lines)
