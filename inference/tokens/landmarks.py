"""The places in a prompt to which the next ones will return."""

from smol_lsp.inference.query import HUNK
from smol_lsp.inference.tokens.healing import heal
from smol_lsp.inference.tokens.tokenizer import Tokenizer

LANDMARKS = 4
_HUNK = HUNK.encode()


def landmarks(prompt: tuple[int, ...], tokenizer: Tokenizer) -> list[int]:
    """The frame's end, the starts of the line above and of the last line, and the healing point.

    A diff stands in for the line above. One in a file's text comes and goes whole. Where the prompt is all diff, as
    for a next edit, only the last hunk changes.
    """
    spellings = [tokenizer.spellings[token] for token in prompt]
    frame = max((place for place, spelling in enumerate(spellings, 1) if not spelling), default=0)
    lines = [frame, *(place for place, spelling in enumerate(spellings, 1) if place > frame and b"\n" in spelling)]
    hunks = [place for place in lines if b"".join(spellings[place : place + len(_HUNK)]).startswith(_HUNK)]
    above = (hunks[0] if hunks[0] > frame else hunks[-1]) if hunks else lines[-2:][0]
    # At a line's start, healing takes back the tokens that a further line end could join.
    starts = (len(heal(list(prompt[:place]), tokenizer).tokens) for place in (above, lines[-1]))
    return [frame, *starts, len(prompt)]
