"""Fits an answer into the document, so that the text after Tab is well formed."""

from collections.abc import Callable
from itertools import takewhile

from smol_lsp.inference.query import Suggestion
from smol_lsp.inference.text.cursor import Cursor
from smol_lsp.inference.text.cuts import is_word
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.indentation import TAB_WIDTH, indent_width, indentation
from smol_lsp.inference.text.languages import COMMIT_MESSAGE
from smol_lsp.inference.text.pairs import Role, can_be_closed
from smol_lsp.inference.text.siblings import repeats_line_below
from smol_lsp.inference.text.syntax import Syntax, is_closed_below, read_syntax


def apply_filters(cursor: Cursor, written: str, syntax: Syntax, ends_line: bool) -> Suggestion | None:
    """`syntax` may be that of a longer text. `ends_line` says that the model's line ends here, and was not cut."""
    text = written
    for rewrite in _REWRITES:
        text = rewrite(cursor, text)
    if not text.strip() or repeats_next_line(cursor, text):
        return None
    if not written.startswith(text):
        syntax = read_syntax(cursor, text)
    if only_closers(cursor.rest):
        suggestion = _with_own_closers(cursor, _over_closers(cursor, text, syntax), syntax, ends_line)
        suggestion = _without_covered_end(cursor, suggestion)
    else:
        suggestion = _before_code(cursor, text, syntax)
    return suggestion if suggestion.text.strip() else None


def would_steal_tab(cursor: Cursor) -> bool:
    """In the indentation before code, Tab is for indenting."""
    return not cursor.typed.strip() and bool(cursor.rest)


def repeats_next_line(cursor: Cursor, text: str) -> bool:
    first = text.partition("\n")[0]
    return bool(first.strip()) and repeats_line_below(cursor.typed + first, cursor.below, cursor.language.line_comment)


def _in_the_files_indentation(cursor: Cursor, text: str) -> str:
    def converted(line: str) -> str:
        indent, unit = indentation(line), cursor.indent_unit
        if unit == "\t" and not indent.startswith("\t"):
            return indent.replace(" " * TAB_WIDTH, "\t") + line[len(indent) :]
        if unit and unit != "\t":
            return indent.replace("\t", unit) + line[len(indent) :]
        return line

    first, *others = text.split("\n")
    first = first if cursor.typed.strip() else converted(first)
    return "\n".join([first, *(converted(line) if line.strip() else "" for line in others)])


def _without_doubled_indentation(cursor: Cursor, text: str) -> str:
    """The editor has indented already. More is kept only where the line above calls for it."""
    extra = indentation(text)
    if not cursor.typed or cursor.typed.strip() or not extra or not cursor.above:
        return text
    above = cursor.above[0]
    typed_step = indent_width(cursor.typed) - indent_width(above)
    step = indent_width(cursor.indent_unit) if cursor.indent_unit else typed_step if typed_step > 0 else TAB_WIDTH
    is_aligned = any(pair.opener in "([" and pair.indent >= indent_width(above) for pair in cursor.stack[-1:])
    if is_aligned or indent_width(cursor.typed + extra) <= indent_width(above) + step:
        return text
    # The model indents a block's other lines to match its first.
    first, *others = text.removeprefix(extra).split("\n")
    is_shifted = all(line.startswith(cursor.typed + extra) for line in others if line)
    return "\n".join([first, *(line.removeprefix(extra) if is_shifted else line for line in others)])


def _without_trailing_space(cursor: Cursor, text: str) -> str:
    return text.rstrip() if only_closers(cursor.rest) else text


def _without_end_of_command(cursor: Cursor, text: str) -> str:
    """The model writes a commit's subject as the quoted argument of `git commit -m`."""
    is_unpaired = cursor.language is COMMIT_MESSAGE and (cursor.typed + text).count('"') % 2 == 1
    return text.rpartition('"')[0] if is_unpaired and '"' in text else text


_REWRITES: tuple[Callable[[Cursor, str], str], ...] = (
    _in_the_files_indentation,
    _without_doubled_indentation,
    _without_end_of_command,
    _without_trailing_space,
)


def _over_closers(cursor: Cursor, text: str, syntax: Syntax) -> Suggestion:
    """The model writes the whole line, so closers that are there already are taken over, not doubled."""
    rest = cursor.rest
    # How much of the rest is taken over, and where the text that does so ends.
    taken = end = 0
    for closing in syntax.closings:
        if closing.pair is None or closing.pair.span_in_rest is None or closing.index >= len(text):
            continue
        place, past = closing.pair.span_in_rest
        # What stands between two closers must be written again too.
        if not text[end : closing.index].endswith(rest[taken:place]):
            return Suggestion(text[: closing.index].rstrip(), taken)
        taken = past
        end = closing.index + len(closing.closer)
    if syntax.closers_ahead(len(text)):
        return Suggestion(text, taken)
    # Only separators are left, such as the `;` of `f();`.
    left, tail = rest[taken:], text[end:]
    if left and (tail.endswith(left) or (end and tail.startswith(left))):
        return Suggestion(text, len(rest))
    return Suggestion(text, taken)


def _with_own_closers(cursor: Cursor, suggestion: Suggestion, syntax: Syntax, ends_line: bool) -> Suggestion:
    """What it opens is closed as an editor would have closed it."""
    end = len(suggestion.text)
    opened = [pair for pair in reversed(syntax.opened(end, Role.BRACKET, Role.QUOTE)) if can_be_closed(pair)]
    is_nested = bool(syntax.closers_ahead(end))
    if ends_line and not is_nested:
        opened = list(takewhile(lambda pair: not is_closed_below(cursor, pair, syntax.open_at(end)), opened))
    closers = "".join(pair.closer for pair in opened)
    if cursor.query.options.closes_pairs:
        return Suggestion(suggestion.text, suggestion.replaces, closers=closers)
    return Suggestion(suggestion.text + closers * is_nested, suggestion.replaces)


def _without_covered_end(cursor: Cursor, suggestion: Suggestion) -> Suggestion:
    """Editors draw an empty range best."""
    text, taken = suggestion.text, suggestion.replaces
    while taken and not suggestion.closers and text.endswith(cursor.rest[taken - 1]):
        text = text[:-1]
        taken -= 1
    return Suggestion(text, taken, closers=suggestion.closers)


def _before_code(cursor: Cursor, text: str, syntax: Syntax) -> Suggestion:
    """The user wrote the rest of the line, so it stays, and whatever retypes it goes."""
    rest = cursor.rest
    for size in range(min(len(text), len(rest)), 0, -1):
        cut = len(text) - size
        splits_word = is_word(rest[size - 1]) and is_word(rest[size : size + 1] or " ")
        is_balanced = not syntax.opened(cut, Role.BRACKET, Role.QUOTE, Role.LOOSE)
        if text[cut:] == rest[:size] and is_balanced and not splits_word:
            return Suggestion(text[:cut])
    return Suggestion(text.rstrip() if rest[0].isspace() else text)
