"""Follows what is open through a text: brackets, strings, comments and blocks that end in a word."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from smol_lsp.inference.text.indentation import indent_width
from smol_lsp.inference.text.languages import Language
from smol_lsp.inference.text.lexer import CODE, COMMENT, INERT, KEYWORD, STRING, WORDS, Lexed, lex

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_BRACKET_CLOSERS = frozenset(_BRACKETS.values())
_LONG_QUOTES = {'"""': '"""', "'''": "'''", "`": "`", "/*": "*/", "<!--": "-->", "--[[": "]]", "[[": "]]"}
_QUOTE = re.compile("|".join(map(re.escape, [*_LONG_QUOTES, '"', "'"])))
_HEREDOC = re.compile(r"""<<[-~<]?\s?["'\\]?([A-Z_]{2,}\w*)""")
_TOKEN = re.compile(r"\w+|\S")
# In Ruby these also follow a statement, and then open nothing. Nor does a `def` that is all on one line.
_MODIFIERS = frozenset({"if", "unless", "while", "until"})
_STATEMENT_START = re.compile(r"(?:^|[=(;|&{]|<<|\b(?:then|else|do))\s*$")
_LOOP_HEADER = re.compile(r"\s*(?:while|until)\b")
_ENDLESS_DEF = re.compile(r"def [\w.?!]+(?:\(.*\))? = ")


class Role(Enum):
    BRACKET = auto()
    QUOTE = auto()
    BLOCK = auto()
    # Pygments knows one only with its last line in sight.
    HEREDOC = auto()
    # One that the language doesn't know, as in a string or a comment. It lasts to the line's end at most.
    LOOSE = auto()


@dataclass(frozen=True)
class Pair:
    opener: str
    closer: str
    role: Role
    # Of the line that opened it.
    indent: int
    # Whether the answer opened it.
    is_new: bool = False
    # Where its closer stands already, in the rest of the cursor's line.
    span_in_rest: tuple[int, int] | None = None


Stack = tuple[Pair, ...]


@dataclass(frozen=True)
class Closing:
    index: int
    closer: str
    # What it closes, or None where that is unknown.
    pair: Pair | None
    # What was open just before it, innermost last.
    stack: Stack


def _spans_lines(pair: Pair, language: Language) -> bool:
    if pair.role is Role.QUOTE:
        return pair.opener in _LONG_QUOTES or (pair.opener == '"' and language.has_long_strings)
    return pair.role is not Role.LOOSE


def can_be_closed(pair: Pair) -> bool:
    """Whether it is sure to need its closer. A lone plain quote is more often a slip of the lexer's."""
    return pair.role is Role.BRACKET or pair.opener in _LONG_QUOTES


class Scanner:
    def __init__(self, language: Language, stack: Stack = ()) -> None:
        self.stack = stack
        # Set while the answer is read.
        self.opens_new = False
        # Set for its last line, whose last word may yet go on.
        self.is_unfinished = False
        # The stack after each change, and each closing, by index from `origin` of the line being read.
        self.history: list[tuple[int, Stack]] = []
        self.closings: list[Closing] = []
        self._language = language
        self.start_line("")

    def start_line(self, line: str, origin: int = 0) -> Lexed:
        """`origin` is the index of the line's first character."""
        self.stack = tuple(pair for pair in self.stack if _spans_lines(pair, self._language))
        heredoc = next((pair for pair in self.stack if pair.role is Role.HEREDOC), None)
        quote = self._open_quote()
        is_words = heredoc or line.lstrip().startswith("```")
        lexed = Lexed(WORDS * len(line)) if is_words else lex(self._language, quote.opener if quote else "", line)
        if heredoc and line.strip(" \t;") == heredoc.closer:
            self.stack = tuple(pair for pair in self.stack if pair is not heredoc)
        self.history.append((origin, self.stack))
        self._line, self._kinds = line, lexed.kinds
        self._origin = origin
        self._column = 0
        return lexed

    def read(self, end: int | None = None) -> None:
        """On to that column of the line, or to its end."""
        end = len(self._line) if end is None else end
        while (token := _TOKEN.search(self._line, self._column)) and token.start() < end:
            before = self.stack
            self._column = token.start() + self._step(token.start(), token[0])
            if self.stack is not before:
                self.history.append((self._origin + self._column, self.stack))

    def _step(self, column: int, token: str) -> int:
        """Gives the number of characters that it used."""
        kind = self._kinds[column]
        if kind == INERT:
            return len(token)
        if token[0].isalnum() or (token[0] == "_" and not self._loose_pair_at(column)):
            if kind == KEYWORD and self._language.block_words and self._open_quote() is None:
                self._keyword(column, token)
            return len(token)
        if token == "\\" and self._escapes(column):
            return 2
        quote = self._open_quote()
        if quote and self._line.startswith(quote.closer, column):
            return self._close(column, quote)
        is_code = kind in (CODE, KEYWORD) and not self._is_unlexed_string(quote)
        loose = self._loose_pair_at(column)
        if loose and (loose.opener not in _BRACKETS or not is_code or loose.span_in_rest):
            return self._close(column, loose)
        if quote is None and (opener := self._quote_at(column, kind)):
            return self._open(opener, _LONG_QUOTES.get(opener, opener), Role.QUOTE)
        if (
            self._language.has_heredocs
            and kind not in (COMMENT, WORDS)
            and not quote
            and (heredoc := _HEREDOC.match(self._line, column))
        ):
            # At the bottom, as the brackets around its start close before it does.
            self.stack = (Pair("<<", heredoc[1], Role.HEREDOC, 0), *self.stack)
            return len("<<")
        if token in _BRACKETS:
            return self._open(token, _BRACKETS[token], Role.BRACKET if is_code else Role.LOOSE)
        if token in _BRACKET_CLOSERS and is_code:
            return self._close_code(column, token)
        return self._open_loose(column, token, is_code)

    def _open_quote(self) -> Pair | None:
        innermost = next((pair for pair in reversed(self.stack) if pair.role is not Role.LOOSE), None)
        return innermost if innermost and innermost.role is Role.QUOTE else None

    def _is_unlexed_string(self, quote: Pair | None) -> bool:
        return quote is not None and STRING not in self._kinds and COMMENT not in self._kinds

    def _escapes(self, column: int) -> bool:
        """Not before the quote that ends a raw string."""
        ends_string = self._kinds[column + 1 : column + 3] in (STRING + CODE, STRING + KEYWORD)
        return not (ends_string and self._line[column + 1] in "'`")

    def _loose_pair_at(self, column: int) -> Pair | None:
        for pair in reversed(self.stack):
            if pair.role is not Role.LOOSE:
                return None
            if self._line.startswith(pair.closer, column) and self._may_close(pair, column):
                return pair
            if pair.span_in_rest and not self._line.startswith(pair.opener, column):
                return None
        return None

    def _may_close(self, pair: Pair, column: int) -> bool:
        before, after = self._line[column - 1 : column], self._line[column + len(pair.closer) :][:1]
        if pair.closer == ">":
            return before not in ("=", "-") or self._kinds[column] == COMMENT
        # Not an apostrophe, nor the underscore in a name.
        return not (pair.closer[0] in "'_\u2019" and before.isalnum() and after.isalnum())

    def _quote_at(self, column: int, kind: str) -> str | None:
        found = _QUOTE.match(self._line, column)
        if found is None:
            return None
        if found[0][0] in "\"'`":
            is_left_to_us = found[0] == '"' and kind == CODE
            return found[0] if kind == STRING or is_left_to_us else None
        starts_token = column == 0 or self._kinds[column - 1] != kind
        return found[0] if kind in (STRING, COMMENT) and starts_token else None

    def _open_loose(self, column: int, token: str, is_code: bool) -> int:
        if token in '"`' and not is_code:
            return self._open(token, token, Role.LOOSE)
        # Another of a kind that the editor has closed, such as `<` in `List<Map<`.
        for pair in self.stack:
            nests = pair.role is Role.LOOSE and pair.opener != pair.closer
            is_tag_prefix = pair.opener[-1].isalnum() and self._line[column + len(pair.opener) :][:1] not in " >"
            if nests and self._line.startswith(pair.opener, column) and not is_tag_prefix:
                self._open(pair.opener, pair.closer, Role.LOOSE)
                break
        return len(token)

    def _keyword(self, column: int, word: str) -> None:
        words = self._language.block_words
        if self.is_unfinished and column + len(word) == len(self._line):
            return
        if word in words and self._opens_block(column, word):
            self._open(word, words[word], Role.BLOCK)
        elif word in words.values():
            self._close_code(column, word)

    def _opens_block(self, column: int, word: str) -> bool:
        if self._language.id != "ruby":
            return True
        if word in _MODIFIERS:
            return _STATEMENT_START.search(self._line, 0, column) is not None
        return not (_ENDLESS_DEF.match(self._line, column) or (word == "do" and _LOOP_HEADER.match(self._line)))

    def _open(self, opener: str, closer: str, role: Role) -> int:
        self.stack = (*self.stack, Pair(opener, closer, role, indent_width(self._line), self.opens_new))
        return len(opener)

    def _close_code(self, column: int, closer: str) -> int:
        for pair in reversed(self.stack):
            if pair.closer == closer and pair.role is not Role.LOOSE:
                return self._close(column, pair)
            # A pattern in a shell's `case` ends in a `)` of its own.
            if pair.closer == "esac":
                return len(closer)
        self.closings.append(Closing(self._origin + column, closer, None, self.stack))
        return len(closer)

    def _close(self, column: int, pair: Pair) -> int:
        depth = max(index for index, each in enumerate(self.stack) if each is pair)
        self.closings.append(Closing(self._origin + column, pair.closer, pair, self.stack))
        self.stack = self.stack[:depth]
        return len(pair.closer)
