"""What the text around a cursor says about the answer that belongs there."""

import re
from dataclasses import dataclass
from functools import lru_cache

from smol_lsp.inference.query import Query
from smol_lsp.inference.text.indentation import indent_unit, indent_width
from smol_lsp.inference.text.languages import Language, language_named
from smol_lsp.inference.text.lexer import COMMENT, STRING
from smol_lsp.inference.text.pairs import Role, Scanner, Stack
from smol_lsp.inference.text.sibling_draft import draft_after

_NEARBY_CHARACTERS = 3000
# Only this many lines above and below are lexed, so that a key costs the same in any file.
LEXED_LINES = 40
_LONGEST_TYPED = 400
_HEADER_END = re.compile(r"(?:[:{]|=>|\b(?:do|then|else|begin|repeat))$")
_FENCE = re.compile(r"(?m)^[ \t]*```+[ {]*([\w+#-]*)[^`\n]*\n")
_LONG_QUOTE = re.compile(r'"{3}|\'{3}|`')
_PLAIN_QUOTE = re.compile(r"(?<![\\?'])" + '"')
_BEFORE_AN_OPENING_QUOTE = re.compile(r"(?:[=(\[,:+]|\breturn)\s*[\w.]*$")


@dataclass(frozen=True)
class Cursor:
    query: Query
    typed: str  # the line before the cursor
    rest: str  # the line after it, without trailing space
    above: tuple[str, ...]  # the non-blank lines nearby, nearest first
    below: tuple[str, ...]  # likewise
    # In a fenced block of a prose file, the block's.
    language: Language
    # What is open at the start of the cursor's line.
    stack: Stack
    indent_unit: str | None
    in_empty_body: bool
    wants_block: bool
    # The rest of its block, where that follows from the blocks above.
    draft: str = ""

    @property
    def on_blank_line(self) -> bool:
        return not self.typed.strip() and not self.rest

    @property
    def may_carry_on(self) -> bool:
        """Whether a suggestion that isn't a block may still go past its line's end."""
        is_allowed = self.query.options.multiline == "auto" and not self.language.is_prose
        return is_allowed and not (self.wants_block or self.rest or self.query.invoked)


@dataclass(frozen=True)
class _Lines:
    """What is the same for every key in a line."""

    above: tuple[str, ...]
    below: tuple[str, ...]
    stack: Stack
    indent_unit: str | None
    # The line that the cursor's body belongs to, where that body holds only comments or a docstring.
    empty_body_header: str | None


def read_cursor(query: Query) -> Cursor:
    line_start = query.before.rfind("\n") + 1
    typed = query.before[line_start:][-_LONGEST_TYPED:]
    rest, _, text_below = query.after[: 2 * _NEARBY_CHARACTERS].partition("\n")
    rest = rest[:_NEARBY_CHARACTERS].rstrip()
    language, code_start = _language_at(query, line_start)
    start = max(line_start - _NEARBY_CHARACTERS, 0)
    lines = _read_lines(
        language, query.before[start:line_start], text_below[:_NEARBY_CHARACTERS], max(code_start - start, -1)
    )

    is_blank_code = not (typed.strip() or language.is_prose)
    header = lines.empty_body_header
    in_empty_body = is_blank_code and header is not None and (not typed or indent_width(typed) > indent_width(header))
    is_expected = in_empty_body or (is_blank_code and query.invoked) or (query.after_accept and not language.is_prose)
    mode = query.options.multiline
    may_draft = not (rest or language.is_prose) and (is_expected or is_blank_code or _HEADER_END.search(typed))
    draft = draft_after(query.before) if may_draft and mode != "never" else ""
    wants_block = not rest and (mode == "always" or (mode == "auto" and (is_expected or bool(draft))))
    return Cursor(
        query,
        typed,
        rest,
        lines.above,
        lines.below,
        language,
        lines.stack,
        lines.indent_unit,
        in_empty_body,
        wants_block,
        draft,
    )


def _language_at(query: Query, line_start: int) -> tuple[Language, int]:
    """And where its text starts."""
    language = language_named(query.language)
    if not language.is_prose or "```" not in query.before:
        return language, 0
    fences = list(_FENCE.finditer(query.before, 0, line_start))
    if len(fences) % 2 == 0:
        return language, 0
    return language_named(fences[-1][1]), fences[-1].end()


@lru_cache(maxsize=4)
def _read_lines(language: Language, text_above: str, text_below: str, code_start: int) -> _Lines:
    """`code_start` is negative where the code starts before `text_above` does."""
    above, below = _non_blank(text_above), _non_blank(text_below)
    code = _non_blank(text_above[max(code_start, 0) :])
    if code_start < 0 or len(code) > LEXED_LINES:
        code = _outside_strings(code[1:][-LEXED_LINES:], language)
    scanner = Scanner(language)
    header = None
    for line in code:
        # As Emacs assumes, a parenthesis in the first column starts afresh.
        if language.is_lisp and line.startswith("("):
            scanner.stack = ()
        inside = scanner.stack
        kinds = scanner.start_line(line).kinds
        scanner.read()
        statement = "".join(char for char, kind in zip(line, kinds, strict=True) if kind != COMMENT).strip()
        if statement and not _is_docstring(statement, kinds[-1], inside, header):
            header = line if _opens_body(statement, inside, scanner.stack, language) else None
    scanner.start_line("")
    is_in_string = any(pair.role is Role.QUOTE for pair in scanner.stack)
    if header is not None and (is_in_string or _body_goes_on(header, below, language)):
        header = None
    return _Lines(tuple(reversed(above)), tuple(below), scanner.stack, indent_unit(above + below), header)


def _non_blank(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _outside_strings(lines: list[str], language: Language) -> list[str]:
    """Lines from the middle of a file may start inside a long string. Then they are taken from after its end."""
    for number, line in enumerate(lines):
        quotes = list((_PLAIN_QUOTE if language.has_long_strings else _LONG_QUOTE).finditer(line))
        if len(quotes) % 2 == 0:
            continue
        quote = quotes[-1] if language.has_long_strings else quotes[0]
        lead = "\n".join([*lines[max(number - 1, 0) : number], line[: quote.start()]])
        is_introduced = _BEFORE_AN_OPENING_QUOTE.search(lead)
        ends_string = not is_introduced and not line[quote.end() :].strip(" ;,)")
        return lines[number + 1 :] if ends_string else lines
    return lines


def _is_docstring(statement: str, last_kind: str, inside: Stack, header: str | None) -> bool:
    starts_in_string = bool(inside) and inside[-1].role is Role.QUOTE
    return header is not None and last_kind == STRING and (starts_in_string or statement.lstrip("rRuU")[:1] in "\"'")


def _opens_body(statement: str, before: Stack, after: Stack, language: Language) -> bool:
    if _HEADER_END.search(statement):
        return True
    # Otherwise the line itself must have opened a block, as `def name` does in Ruby.
    innermost = after[-1] if after else None
    is_block = innermost is not None and (innermost.role is Role.BLOCK or language.is_lisp)
    return is_block and all(pair is not innermost for pair in before)


def _body_goes_on(header: str, below: list[str], language: Language) -> bool:
    comment = language.line_comment
    statement = next((line for line in below if not (comment and line.lstrip().startswith(comment))), "")
    return indent_width(statement) > indent_width(header) and bool(statement.strip(" \t)"))
