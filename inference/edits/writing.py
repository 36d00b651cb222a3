"""The model fills the blank in an edit whose place is sure."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import BLANK, NextEdit
from smol_lsp.inference.edits.guard import is_safe
from smol_lsp.inference.edits.search import Search
from smol_lsp.inference.edits.unbound import is_unbound
from smol_lsp.inference.edits.words import balance
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.query import END_OF_TEXT, Options, Piece, Query
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.risky import risky_starts
from smol_lsp.inference.tokens.healing import heal

_MOST_TOKENS = 40
_MOST_ALTERNATIVES = 2


def written(
    blank: NextEdit, file: Search, prompt: list[int], model: Model, least: float, cancel: CancelFlag
) -> tuple[NextEdit, float] | None:
    """With its chance. A line that has an error can't stay as it is, so that answer's share goes to the others."""
    if len(prompt) + _MOST_TOKENS > model.context_tokens:
        return None
    head, _, tail = "\n".join(blank.new).partition(BLANK)
    first = model.generate(heal(prompt, model.tokenizer), Options(_MOST_TOKENS), False, cancel, is_idle_work=True)
    # Where the old line may come back, all of it is needed to tell.
    is_rewrite = bool(blank.old) and not head.strip() and not tail
    text, chance = _up_to(tail, first, 0 if is_rewrite else least)
    if is_rewrite and (head + text,) == blank.old:
        left = max(1 - chance, 1e-6)
        others = (_up_to(tail, each, least * left) for each in islice(first.alternatives(), _MOST_ALTERNATIVES))
        text, chance = max(others, key=lambda each: each[1], default=("", 0))
        chance = min(chance / left, 1)
    edit = replace(blank, new=tuple((head + text + tail).split("\n")))
    is_usable = text.strip() and chance >= least and edit.new != edit.old and is_safe(edit, file)
    if not is_usable or _is_risky(head, text + tail, file) or _invents_a_name(edit, len(head), len(text), file):
        return None
    return edit, chance


def _up_to(tail: str, pieces: Iterable[Piece], least: float) -> tuple[str, float]:
    """What the model writes before it meets the text after the blank, and the chance of that."""
    text, chance, end = "", 1.0, (tail + "\n")[0]
    for piece in pieces:
        for at, character in enumerate(piece.text):
            is_closed = not any(balance(text)) or (end in "\"'`" and not any(balance(text)[:3]))
            if character == end and is_closed:
                return text, chance * (piece.chances[at] if piece.chances else piece.probability)
            if character in ("\n", END_OF_TEXT) or (character == "," and is_closed and end == ")"):
                return "", 0.0
            text += character
        if (chance := chance * piece.probability) < least:
            break
    return "", 0.0


def _is_risky(head: str, rest: str, file: Search) -> bool:
    """Ghost text's own rules: a made-up token, or a check that is turned off."""
    cursor = read_cursor(Query(head, "\n" + file.file.text, language=file.file.language.id))
    return next(risky_starts(cursor, f"{cursor.typed}{rest}\n"), None) is not None


def _invents_a_name(edit: NextEdit, column: int, length: int, file: Search) -> bool:
    if not file.grammar:
        return False
    index, lines = edit.line - file.file.first_line, file.file.lines
    text = "\n".join([*lines[:index], *edit.new, *lines[index + len(edit.old) :]])
    after = Search(replace(file.file, text=text), file.number, index, file.project)
    after.names = file.parse(text)
    start = file.starts[index] + column
    unbound = {each.text for each in after.names.within(start, start + length) if is_unbound(each, after)}
    # One that the file uses so elsewhere is bound in some way that the parse doesn't show.
    elsewhere = (each for word in unbound for each in file.names.named(word) if file.index_of(each.start) != index)
    return bool(unbound - {each.text for each in elsewhere if is_unbound(each, file)})
