"""Spends a token budget on the text around a cursor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from smol_lsp.inference.query import Passage, PromptPart, Query
from smol_lsp.inference.text.editor_closers import only_closers
from smol_lsp.inference.text.languages import COMMIT_MESSAGE, language_named
from smol_lsp.inference.text.layout import Layout, Part, Surroundings, lay_out
from smol_lsp.models.bundle import Markup

Encode = Callable[[str], list[int]]

_SUFFIX_SHARE = 0.25
_PASSAGE_SHARE = 0.25
# Left free, so that typing goes on for a while before the start must move.
_HEADROOM_SHARE = 0.06
# No more text than this for each token is ever encoded, so a request's cost is bounded.
_MOST_CHARACTERS_A_TOKEN = 6
_ANCHOR_CHARACTERS = 80
_MOST_PASSAGES = 24


@dataclass(frozen=True)
class Frame:
    """The part of a prompt that holds still while the user types."""

    head: tuple[int, ...]
    # Where in `Query.before` the prompt's text starts, and the text by which to know that place again.
    start: int
    anchor: str
    # The text after the cursor that the frame was made for, and the start of the cursor's line then.
    following: str
    line_start: int
    budget: int
    # What the head spells, and where each part of it is from.
    parts: tuple[PromptPart, ...] = ()
    # See Layout.
    interlude: tuple[int, ...] = ()
    interlude_parts: tuple[PromptPart, ...] = ()


def make_frame(query: Query, layout: Layout, markup: Markup, encode: Encode, budget: int) -> Frame:
    path = query.path[-budget // 8 :]
    suffix = _fit_suffix(following(query), encode, int(budget * _SUFFIX_SHARE))
    room = int(budget * (1 - _HEADROOM_SHARE))
    line_start = query.before.rfind("\n") + 1
    most_head = room * 3 // 4
    # A commit message is short, and its diff is all that there is to go on.
    lead_budget = budget * 3 // 5 if language_named(query.language) is COMMIT_MESSAGE else budget // 3
    lead_in = query.lead_in[_fit_start(query.lead_in, encode, lead_budget) :]

    def parts_with(passages: list[Passage]) -> tuple[list[Part], list[Part]]:
        around = Surroundings(query.document, path, query.language, passages, lead_in, suffix, len(query.before))
        return lay_out(layout, around)

    head_parts, interlude_parts = parts_with([])
    interlude = _encoded(interlude_parts, encode)
    room -= len(interlude)
    most_head -= len(interlude)
    head = _encoded(head_parts, encode)[:most_head]
    share = int(budget * _PASSAGE_SHARE)
    # What the prompt shows even when passages take all of their share needs no passage.
    shown_before = line_start - _fit_start(query.before, encode, room - len(head) - share)
    fuller, _ = parts_with(_chosen_passages(query, range(-shown_before, len(suffix)), encode, share))
    fuller_head = _encoded(fuller, encode)
    if len(fuller_head) <= most_head:
        head_parts, head = fuller, fuller_head
    start = _fit_start(query.before, encode, room - len(head))
    anchor = query.before[start : min(start + _ANCHOR_CHARACTERS, max(start, line_start))]
    parts, between = _readable(head_parts, markup), _readable(interlude_parts, markup)
    return Frame(head, start, anchor, following(query), line_start, budget, parts, interlude, between)


def fill(frame: Frame, query: Query, encode: Encode) -> list[int] | None:
    """The whole prompt, or None where a passage or the frame's start is gone, or its budget would overflow."""
    if not query.sources.still_hold(frame.parts):
        return None
    length = len(query.before) - frame.start
    if not 0 <= length <= frame.budget * (_MOST_CHARACTERS_A_TOKEN + 1):
        return None
    if not query.before.startswith(frame.anchor, frame.start) or (frame.start and length < _ANCHOR_CHARACTERS // 8):
        return None
    tokens = whole_prompt(frame, query, encode)
    return tokens if len(tokens) - len(encode(_joined(_diff(query)))) <= frame.budget else None


def whole_prompt(frame: Frame, query: Query, encode: Encode) -> list[int]:
    tokens, rest = split_prompt(frame, query, encode)
    return [*tokens, *encode(rest)]


def split_prompt(frame: Frame, query: Query, encode: Encode) -> tuple[list[int], str]:
    """The tokens up to the last marker, and the text from there to the cursor."""
    above, rest = _around_interlude(frame, query)
    return [*frame.head, *encode(above.text), *frame.interlude], _joined(rest)


def prompt_parts(frame: Frame, query: Query) -> tuple[PromptPart, ...]:
    above, rest = _around_interlude(frame, query)
    return (*frame.parts, above, *frame.interlude_parts, *rest) if frame.interlude else (*frame.parts, *rest)


def _around_interlude(frame: Frame, query: Query) -> tuple[PromptPart, list[PromptPart]]:
    """It stays at the line for which the frame was made, so that Enter too only appends."""
    line_start = query.before.rfind("\n", 0, frame.line_start) + 1 if frame.interlude else 0
    cut = max(line_start, frame.start)
    # A diff stands just above the cursor's line, so all that was computed before it still holds.
    own_line = max(query.before.rfind("\n") + 1, cut) if query.changed_line else len(query.before)
    above, between, typed = (
        PromptPart("prefix", query.before[start:end], query.document)
        for start, end in pairwise((frame.start, cut, own_line, len(query.before)))
    )
    return above, [between, *_diff(query), typed] if query.changed_line else [between]


def _diff(query: Query) -> tuple[PromptPart, ...]:
    return query.changed_line.diff if query.changed_line else ()


def _joined(parts: Sequence[PromptPart]) -> str:
    return "".join(part.text for part in parts)


def following(query: Query) -> str:
    """Closers are left out: editors add and remove them key by key, and each time the cache would be lost.

    So is the rest of a changed line, which its diff shows.
    """
    rest, newline, below = query.after[:4000].partition("\n")
    return ("" if only_closers(rest) or query.changed_line else rest + newline) + below[:3000]


def _encoded(parts: Sequence[Part], encode: Encode) -> tuple[int, ...]:
    """Neighbouring texts are encoded as one, as they would be in a file."""
    tokens: list[int] = []
    text = ""
    for part in parts:
        if isinstance(part, PromptPart):
            text += part.text
        else:
            tokens += [*encode(text), part]
            text = ""
    return (*tokens, *encode(text))


def _readable(parts: Sequence[Part], markup: Markup) -> tuple[PromptPart, ...]:
    names = {token: name for name, token in markup.control_tokens.items()}
    spelled = (PromptPart("template", names.get(part, "")) if isinstance(part, int) else part for part in parts)
    return tuple(part for part in spelled if part.text)


def _fit_suffix(text: str, encode: Encode, budget: int) -> str:
    text = text[: budget * _MOST_CHARACTERS_A_TOKEN]
    while (count := len(encode(text))) > budget:
        cut = min(len(text) * budget // count, len(text) - 1)
        text = text[: text.rfind("\n", 1, cut) + 1 or cut]
    return text


def _fit_start(text: str, encode: Encode, budget: int) -> int:
    """The earliest start that fits, on a coarse grid so that nearby cursors choose the same one."""
    step = max(budget // 4, 1)
    start = max(len(text) - budget * _MOST_CHARACTERS_A_TOKEN, 0)
    while True:
        start = min(-(-start // step) * step, len(text))
        line = text.find("\n", start - 1, start + 2 * step) + 1 if start else 0
        candidate = line if 0 < line < len(text) - step else start
        count = len(encode(text[candidate:]))
        if count <= max(budget, 0):
            return candidate
        start += max(int((len(text) - candidate) * (1 - budget / count) * 0.8), 1)


def _chosen_passages(query: Query, shown: range, encode: Encode, budget: int) -> list[Passage]:
    """The best that fit, by source, with the document's own last. `shown` is measured from the cursor's line."""
    useful = (each for each in query.passages if each.source != query.document or each.distance not in shown)
    by_source: dict[str, list[Passage]] = {}
    for passage in islice(useful, _MOST_PASSAGES):
        cost = len(encode(passage.text)) + 1
        is_repeat = any(passage.text in other.text for other in by_source.get(passage.source, ()))
        if cost <= budget and not is_repeat:
            by_source.setdefault(passage.source, []).append(passage)
            budget -= cost
    own = by_source.pop(query.document, [])
    return [*chain.from_iterable(by_source.values()), *own]
