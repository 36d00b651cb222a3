"""What is known of a proposal before the model has seen it."""

import math
import re
from bisect import bisect_left
from collections.abc import Mapping

from rapidfuzz import fuzz

from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits.examples import Example
from smol_lsp.inference.edits.proposals import Proposal, changes_between
from smol_lsp.inference.edits.renames import renamed_names
from smol_lsp.inference.edits.repetition_features import repetition_features
from smol_lsp.inference.edits.scope import declares, is_parameter, reaches
from smol_lsp.inference.edits.words import changed_span, split, whole_words

KINDS = (
    *("words", "after a word", "before a word", "casing", "longer name", "part of a name", "uses"),
    *("argument", "parameter", "changed alike", "deleted", "deleted alike", "replaced", "added below", "added above"),
)
_COMMENT = re.compile(r"\s*(?:#|//|/?\*|--)")


def features(proposal: Proposal, query: EditQuery) -> dict[str, float]:
    edit, (side, distance) = proposal.edit, proposal.place
    named = _of_the_name(proposal)
    lessons = _independent(proposal) if named["out of the declaration's scope"] else proposal.examples
    examples, ages = [example for example, _ in lessons], {age for _, age in lessons}
    line = edit.old[0] if edit.old else edit.anchor
    known = {kind: float(kind in proposal.kinds) for kind in KINDS}
    known |= {
        "always": 1,
        "examples": math.log(len(examples)),
        "edits": math.log(len(ages)),
        "follows the last edit": 0 in ages,
        "follows the last two": {0, 1} <= ages,
        "age": math.log1p(min(ages)),
        "rank": proposal.rank,
        "above": side == 1,
        "other file": side > 1,
        "distance": math.log1p(distance) if side <= 1 else 0,
        "passed over": _is_passed_over(proposal, query.line),
        "likeness": max(_likeness(example, line) for example in examples),
        "learnt in its file": any(example.source == edit.source for example in examples),
        "comment": _COMMENT.match(line) is not None,
        "line's length": math.log1p(len(line.strip())),
    }
    changes = changes_between(edit.old, edit.new)
    declined = (each for each in query.declined if any(each.source == file.source for file in query.files))
    dismissals = sum(not changes.isdisjoint(changes_between(each.old, each.new)) for each in declined)
    known["dismissed elsewhere"] = math.log1p(dismissals)
    known["same line as an example"] = known["likeness"] == 1
    is_next_line = side == 0 and distance <= 1
    known["next line"] = is_next_line
    known["next line after a paste"] = is_next_line and query.was_pasted
    return known | _of_the_change(proposal, examples) | named | repetition_features(proposal, query.edits)


def is_left_broken(known: Mapping[str, float]) -> bool:
    """A use without its declaration, a declaration without its use, or a call that no longer fits its function."""
    is_unused = known["new name is undeclared"] and known["new name is novel"] and known["declares the old name"]
    is_next_call = known["parameter"] and not known["rank"]
    is_broken = known["use that is left undeclared"] or is_next_call or is_unused
    # In another file, the same name is too often another thing.
    return bool(is_broken and known["follows the last edit"] and not known["other file"])


def _independent(proposal: Proposal) -> list[tuple[Example, int]]:
    """A parameter's uses had to change with it, so they say nothing of the same name in another function."""
    edit = proposal.edit
    (_, new), *_ = renamed_names("\n".join(edit.old), "\n".join(edit.new))
    return [each for each in proposal.examples if is_parameter("".join(each[0].new), new)] or proposal.examples


def _of_the_name(proposal: Proposal) -> dict[str, float]:
    """Renaming a declaration leaves its uses broken, and so does renaming a use to a name that nothing declares."""
    edit, lines = proposal.edit, proposal.file.lines
    index, line = edit.line - proposal.file.first_line, "\n".join(edit.old)
    old, new = next(iter(renamed_names(line, "\n".join(edit.new))), ("", ""))
    examples = (example for example, _ in proposal.examples if example.new)
    renaming = [each.new[0] for each in examples if old and (old, new) in changes_between(each.old, each.new)]
    declarations = [each for each in renaming if declares(each, new)]
    places = (at for at in range(index) if declarations and lines[at] in declarations)
    is_in_scope = any(reaches(lines, at, index, new) for at in places)
    is_undeclared = bool(renaming) and not any(declares(each, new) for each in lines if new in each)
    others = (at for at in range(index) if is_in_scope and old in lines[at] and declares(lines[at], old))
    is_still_declared = is_parameter(line, old) or any(reaches(lines, at, index, old) for at in others)
    return {
        "use that is left undeclared": is_in_scope
        and not is_still_declared
        and "uses" in proposal.kinds
        and new not in split(line),
        "its declaration was renamed": bool(declarations),
        "in the declaration's scope": is_in_scope,
        "out of the declaration's scope": bool(declarations) and not is_in_scope and proposal.place[0] <= 1,
        "new name is undeclared": is_undeclared,
        "declares the old name": bool(renaming) and declares(line, old),
    }


def _of_the_change(proposal: Proposal, examples: list[Example]) -> dict[str, float]:
    edit, text = proposal.edit, proposal.file.text
    old, new = "\n".join(edit.old), "\n".join(edit.new)
    start, end, come = changed_span(old.strip(), new.strip())
    gone = old.strip()[start:end]
    names = renamed_names(old, new)
    gone, come = names[0] if names else (gone, come)
    line = (old or edit.anchor).strip()
    example_lines = "\n".join(line for example in examples for line in example.new)
    is_novel = text.count(come) <= example_lines.count(come)
    uses = [found.start() for found in re.finditer(whole_words(gone or line), text)] if (gone or line).strip() else []
    # The user has come past those above the first example, and left them.
    first_made = min((at for example in examples for each in example.new if (at := text.find(each)) >= 0), default=0)
    return {
        "renames": bool(names),
        "new name is novel": bool(names) and is_novel,
        "old text is kept by an example": bool(gone) and re.search(whole_words(gone), example_lines) is not None,
        "old text's uses": math.log1p(len(uses)),
        "old text's uses above": math.log1p(bisect_left(uses, first_made)),
        "new text's uses": math.log1p(text.count(come)) if come.strip() else 0,
        "inserts": not gone,
        "removes": not come,
        "old text's length": math.log1p(len(gone)),
        "new text's length": math.log1p(len(come)),
        "number": gone.isdecimal(),
    }


def _likeness(example: Example, line: str) -> float:
    models = example.old[:1] or (example.above, example.below)
    return max(fuzz.ratio(each.strip(), line.strip()) for each in models) / 100


def _is_passed_over(proposal: Proposal, cursor: int) -> bool:
    """Whether the user has made this edit on one side of it, and has gone on to the other side, or to another file."""
    file, index = proposal.file, proposal.edit.line - proposal.file.first_line
    written = {line for example, _ in proposal.examples if example.source == file.source for line in example.new}
    side = proposal.place[0]
    behind = file.lines[index + 1 :] if side == 0 else file.lines[:index] if side == 1 else file.lines
    return not written.isdisjoint(behind)
