"""What each character of a line is, by Pygments: code, a string, a comment or something else."""

import re
from dataclasses import dataclass
from functools import lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Literal, String, _TokenType
from pygments.util import ClassNotFound

from smol_lsp.inference.text.languages import SCRIPT_FAMILY, Language

# One letter each, so that a line's kinds are a string as long as the line.
CODE, KEYWORD, STRING, COMMENT = "ckst"
# Words, in which a bracket may or may not be one of a pair: prose, a regular expression, a YAML value.
WORDS = "w"
# An escape or a character literal, in which a bracket or a quote means nothing.
INERT = "i"

_KINDS = {
    Comment: COMMENT,
    Comment.Preproc: CODE,
    Comment.PreprocFile: CODE,
    Keyword: KEYWORD,
    Literal.Scalar: WORDS,
    String: STRING,
    String.Escape: INERT,
    String.Interpol: CODE,
    String.Other: WORDS,
    String.Regex: WORDS,
    String.Symbol: CODE,
}
# Many lexers know a string or a comment only once they see its end.
_ENDINGS = "\n */ --> ]] \"'`\n"
# The JSX lexers take an apostrophe in an element's text for a quote.
_APOSTROPHE = re.compile(r"(?<=[^\W\d])'(?=[^\W\d])")
_LONGEST_LEXED = 1000


@dataclass(frozen=True)
class Lexed:
    kinds: str
    # The columns inside a name, a number or an escape.
    within_token: frozenset[int] = frozenset()


@lru_cache(maxsize=512)
def lex(language: Language, lead_in: str, line: str) -> Lexed:
    """One line alone, so that a key costs the same in any file. `lead_in` opens what the line starts inside."""
    lexer = None if language.is_prose else _lexer_for(language)
    if lexer is None:
        return Lexed((WORDS if language.is_prose else CODE) * len(line))
    text = lead_in + line[:_LONGEST_LEXED]
    if language.family == SCRIPT_FAMILY:
        text = _APOSTROPHE.sub("_", text)
    kinds = ""
    within_token: set[int] = set()
    for _, token, spelling in lexer.get_tokens_unprocessed(text + _ENDINGS):
        kind = _kind_of(token, spelling)
        if kind == INERT or (kind in (CODE, KEYWORD) and _is_one_word(spelling)):
            start = len(kinds) - len(lead_in)
            within_token.update(range(start + 1, start + len(spelling)))
        kinds += kind * len(spelling)
        if len(kinds) >= len(text):
            break
    return Lexed(kinds[len(lead_in) : len(text)].ljust(len(line), CODE), frozenset(within_token))


@lru_cache(maxsize=64)
def _lexer_for(language: Language) -> Lexer | None:
    try:
        # The option is for PHP, whose lines rarely hold their own opening tag.
        return get_lexer_by_name(language.lexer or language.id, startinline=True)
    except ClassNotFound:
        return None


def _kind_of(token: _TokenType, spelling: str) -> str:
    types = token.split()
    # Lisp's and Ruby's character literals have no quotes, and Rust's doc comments are listed as strings.
    if String.Char in types and "'" not in spelling[:2]:
        return INERT
    if String.Doc in types and spelling.startswith("/"):
        return COMMENT
    return next((_KINDS[each] for each in reversed(types) if each in _KINDS), CODE)


def _is_one_word(spelling: str) -> bool:
    """Some lexers give a dotted path, a URL or a run of text as one token, and those may be cut."""
    return re.fullmatch(r"[^\w\s]{0,2}[\w-]+[?!]?|[\d_]+\.\w+", spelling) is not None and spelling.isascii()
