"""What an editor has put after the cursor. It counts as a pair whether or not the language thinks so."""

import re
from dataclasses import replace

from smol_lsp.inference.text.indentation import indent_width
from smol_lsp.inference.text.pairs import Pair, Role, Stack

# Written as escapes, since the full-width forms look like ASCII's.
_WIDE_OPENERS = "\u300c\u300e\u300a\u3008\u3010\u3014\uff08\uff3b\uff5b\u201c\u2018\u00ab"
_WIDE_CLOSERS = "\u300d\u300f\u300b\u3009\u3011\u3015\uff09\uff3d\uff5d\u201d\u2019\u00bb"
_OPENER_OF = dict(zip(")]}>" + _WIDE_CLOSERS, "([{<" + _WIDE_OPENERS, strict=True)) | {"*/": "/*", "-->": "<!--"}
_CLOSER = re.compile(rf"""</[\w:.-]*>|\*/|-->|\*\*|__|~~|[)\]}}>{_WIDE_CLOSERS}"'`*_$|]""")
_MOST_CLOSERS = 64
_FILLER = " \t;,:"
_NEXT_CLOSER = re.compile(rf"[{_FILLER}]*({_CLOSER.pattern})")
_RUN_OF_CLOSERS = re.compile(rf"(?:[{_FILLER}]|{_CLOSER.pattern}){{0,{_MOST_CLOSERS}}}+")


def only_closers(rest: str) -> bool:
    """Whether this is what an editor inserts by itself, as opposed to code that the user wrote."""
    return _RUN_OF_CLOSERS.fullmatch(rest) is not None


def with_closers_in_rest(stack: Stack, typed: str, rest: str, start: int, is_in_comment: bool) -> Stack:
    """Marks the pairs that `rest` closes from `start` on, and adds those that the language didn't see."""
    pairs = list(stack)
    # Those from here up are inside the closer being placed.
    depth = len(pairs)
    place = start
    while place < _MOST_CLOSERS and (found := _NEXT_CLOSER.match(rest, place)):
        closer, place = found[1], found.start(1)
        known = _closed_at(pairs[:depth], rest, place, is_in_comment)
        if known is not None:
            depth = known
            closer = pairs[depth].closer if rest.startswith(pairs[depth].closer, place) else closer
            pairs[depth] = replace(pairs[depth], span_in_rest=(place, place + len(closer)))
        elif only_closers(rest) or _is_open(closer, typed):
            pair = Pair(_opener_of(closer), closer, Role.LOOSE, indent_width(typed), span_in_rest=found.span(1))
            pairs.insert(depth, pair)
        else:
            break
        place += len(closer)
    return tuple(pairs)


def _closed_at(pairs: list[Pair], rest: str, place: int, is_in_comment: bool) -> int | None:
    for depth in reversed(range(len(pairs))):
        if is_in_comment and pairs[depth].role is Role.BRACKET:
            return None
        # The answer may make the start of a longer pair out of one that the editor closed: `"""` out of `"`.
        is_lengthened = depth == len(pairs) - 1 and set(pairs[depth].closer) == {rest[place]}
        if is_lengthened or rest.startswith(pairs[depth].closer, place):
            return depth
    return None


def _opener_of(closer: str) -> str:
    return f"<{closer[2:-1]}" if closer.startswith("</") else _OPENER_OF.get(closer, closer)


def _is_open(closer: str, typed: str) -> bool:
    opener = _opener_of(closer)
    return typed.count(opener) % 2 == 1 if opener == closer else typed.count(opener) > typed.count(closer)
