"""What is left of a suggestion once the user has typed or accepted a part of it."""

from smol_lsp.inference.query import Query, Suggestion

# Enough to know the place again.
_ANCHOR_CHARACTERS = 300


def rest_of(suggestion: Suggestion, then: Query, now: Query) -> Suggestion | None:
    """Accepting it gives the text that accepting the whole would have given. None where the user has left it."""
    anchor, before = f"\0{then.before}"[-_ANCHOR_CHARACTERS:], f"\0{now.before}"
    _, found, typed = before[-len(anchor) - len(suggestion.text) :].partition(anchor)
    (old_rest, _, old_below), (rest, _, below) = then.after.partition("\n"), now.after.partition("\n")
    kept = old_rest[suggestion.replaces :]
    is_same_place = found and rest.endswith(kept) and below[:_ANCHOR_CHARACTERS] == old_below[:_ANCHOR_CHARACTERS]
    if not (is_same_place and suggestion.text.startswith(typed)):
        return None
    # Closers that it takes over, and those that the editor has added since.
    text, covered, closers = suggestion.text[len(typed) :], rest.removesuffix(kept), suggestion.closers
    if covered.endswith(closers):
        covered, closers = covered.removesuffix(closers), ""
    if not text.strip() or text == covered or not _reappears(covered, text):
        return None
    return Suggestion(text, len(covered), suggestion.confidence, closers)


def extends(longer: Suggestion, rest: Suggestion) -> bool:
    added = longer.text[len(rest.text) :] + longer.closers
    return longer.text.startswith(rest.text) and _reappears(rest.closers, added)


def _reappears(characters: str, text: str) -> bool:
    remaining = iter(text)
    return all(each in remaining for each in characters)
