"""The user's last edits and a proposed one, as a diff."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from smol_lsp.inference.edit_query import BLANK, EditQuery, WholeEdit
from smol_lsp.inference.edits.examples import LONGEST_LINE, examples_in, without_undone
from smol_lsp.inference.edits.proposals import Proposal
from smol_lsp.inference.query import HUNK, MOST_DIFF_BYTES, ChangedLine, PromptPart
from smol_lsp.inference.text.prompt import Encode

# The order of the last few edits tells the model much, and the lines around them next to nothing.
_MOST_EDITS = 4
_HISTORY_TOKENS = 140
_LINES_A_SIDE = 2
_LINES_ABOVE_A_BLANK = 8


@dataclass(frozen=True)
class Question:
    """How likely is it that `answer` follows the parts?"""

    parts: tuple[PromptPart, ...]
    answer: str


def question_about(proposal: Proposal, edits: Sequence[WholeEdit], encode: Encode) -> Question:
    edit = proposal.edit
    above, below = proposal.file.file.neighbours(edit)
    shown = _with_its_example(proposal, edits, encode)
    place = HUNK + _marked(" ", [] if above is None else [above]) + _marked("-", edit.old)
    parts = (*map(_as_part, shown), PromptPart("prefix", place, edit.source))
    return Question(parts, _marked("+", edit.new) or _marked(" ", [below]))


def up_to_the_blank(proposal: Proposal, query: EditQuery, encode: Encode) -> tuple[PromptPart, ...]:
    """The lines above show what is in scope. An error's message stands where git puts a hunk's heading."""
    edit, file = proposal.edit, proposal.file.file
    index = edit.line - file.first_line
    messages = [each.message for each in query.diagnostics if each.line == edit.line and "diagnostic" in proposal.kinds]
    shown = [] if messages else _with_its_example(proposal, without_undone(query.edits), encode)
    above = [line for line in file.lines[max(index - _LINES_ABOVE_A_BLANK, 0) : index] if line.strip()]
    heading = f"Fix: {messages[0]}\n{HUNK}" if messages else HUNK
    place = heading + _marked(" ", above) + _marked("-", edit.old) + _marked("+", edit.new)
    return *map(_as_part, shown), PromptPart("prefix", place.partition(BLANK)[0], edit.source)


def _with_its_example(proposal: Proposal, edits: Sequence[WholeEdit], encode: Encode) -> list[WholeEdit]:
    shown = _recent(edits, encode)
    if not any(example in shown for example in proposal.examples):
        shown.insert(0, min(proposal.examples, key=proposal.examples.__getitem__))
    return shown


def while_typing(edits: Sequence[WholeEdit], typed: str, encode: Encode) -> tuple[PromptPart, ...]:
    """The last edit stops at the cursor."""
    last = edits[-1]
    earlier = _recent(edits, encode)[:-1]
    begun = HUNK + _marked("-", last.old[-_LINES_A_SIDE:]) + "+" + typed[-LONGEST_LINE:]
    return *map(_as_part, earlier), PromptPart("prefix", begun, last.source)


def changed_line(edits: Sequence[WholeEdit]) -> ChangedLine | None:
    """For ghost text in the line of the last edit. None where that is no change to one short line."""
    last = edits[-1]
    # To go on at a line's end is to write new code.
    if len(last.old) != 1 or len(last.new) != 1 or last.new[0].lstrip().startswith(last.old[0].strip()):
        return None
    parts = [PromptPart("edit", HUNK + _marked(" ", [last.above]) + _marked("-", last.old) + "+", last.source)]
    parts[:0] = map(_as_part, _recent(without_undone(edits[:-1]), lambda _: []))
    while sum(len(part.text.encode()) for part in parts) > MOST_DIFF_BYTES:
        del parts[0]
    return ChangedLine(last.old[0], tuple(parts)) if parts and len(last.old[0]) <= LONGEST_LINE else None


def _recent(edits: Sequence[WholeEdit], encode: Encode) -> list[WholeEdit]:
    """Oldest first. A long edit is shown by its last examples, or else by its first lines."""
    shown: list[WholeEdit] = []
    room = _HISTORY_TOKENS
    for edit in reversed(edits[-_MOST_EDITS:]):
        start = WholeEdit(edit.source, edit.old[:_LINES_A_SIDE], edit.new[:_LINES_A_SIDE], edit.above, edit.below)
        for part in reversed(examples_in(edit)[-_LINES_A_SIDE:] or (start,)):
            room -= len(encode(_as_part(part).text))
            if shown and room < 0:
                return shown
            shown.insert(0, part)
    return shown


def _as_part(edit: WholeEdit) -> PromptPart:
    above = "" if edit.old else _marked(" ", [edit.above])
    below = "" if edit.old and edit.new else _marked(" ", [edit.below])
    return PromptPart("edit", HUNK + above + _marked("-", edit.old) + _marked("+", edit.new) + below, edit.source)


def _marked(mark: str, lines: Iterable[str]) -> str:
    return "".join(f"{mark}{line[:LONGEST_LINE]}\n" for line in lines)
