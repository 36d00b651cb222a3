"""What is known of a proposal before the model has seen it."""

import re
from math import log, log1p
from statistics import fmean

from rapidfuzz import fuzz

from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits.proposals import Proposal
from smol_lsp.inference.edits.words import changed_span, exchanged, shape, split, swapped_names, whole_words

KINDS = (
    *("use", "member", "same binding", "same name", "parameter", "argument"),
    *("words", "after a word", "before a word", "changed alike", "deleted", "replaced", "added"),
)


def features(proposal: Proposal, query: EditQuery, count: int) -> dict[str, float]:
    """`count` is the number of proposals."""
    edit, file, (side, distance), examples = proposal.edit, proposal.file.file, proposal.place, proposal.examples
    ages, edits = set(examples.values()), query.edits[:-25:-1]
    old, new, line = "\n".join(edit.old).strip(), "\n".join(edit.new).strip(), [*edit.old, edit.anchor][0].strip()
    names, (start, end, come) = swapped_names(old, new), changed_span(old, new)
    gone, come = names[0][:2] if names else (old[start:end].strip(), come)
    words, others = exchanged(edit.old, edit.new), [exchanged(each.old, each.new) for each in edits]
    went, came = ({word for each in others[:8] for word in each[half] if len(word) > 2} for half in (0, 1))
    written = [each for example in examples for each in example.new]
    likeness = max(fuzz.ratio([*each.old, each.above][0].strip(), line) for each in examples) / 100
    above, below = ((each or "").strip() for each in file.neighbours(edit))
    lost = set(filter(str.isidentifier, words[0]))
    return {kind: float(kind in proposal.kinds) for kind in KINDS} | {
        "always": 1,
        "no parse": proposal.file.grammar is None,
        "examples": log(len(examples)),
        "an example was a whole edit": any(each.is_whole for each in examples),
        "an example only renames": any(shape("".join(it.old)) == shape("".join(it.new)) for it in examples),
        "follows an accept": query.follows_an_accept,
        "share of the last edits": len(ages & set(range(6))) / len(edits[:6]),
        "age": log1p(min(ages)),
        "rank": proposal.rank,
        "rivals": log(count),
        "dismissed elsewhere": log1p(proposal.dismissals),
        "above": side == 1,
        "other file": side > 1,
        "distance": log1p(distance) * (side <= 1),
        "next line": side == 0 and distance <= 1,
        "learnt in its file": any(each.source == edit.source for each in examples),
        "likeness": likeness,
        "same line as an example": likeness == 1,
        "likeness above": max(fuzz.ratio(each.above.strip(), above) for each in examples) / 100,
        "likeness below": max(fuzz.ratio(each.below.strip(), below) for each in examples) / 100,
        "line's length": log1p(len(line)),
        "renames": bool(names),
        "names' likeness": fuzz.ratio(gone, come) / 100 * bool(names),
        "new name is novel": bool(names) and file.text.count(come) <= "".join(written).count(come),
        "inserts": not gone,
        "old text's uses": log1p(len(re.findall(whole_words(gone or line or "\0"), file.text))),
        "old text is kept by an example": bool(gone) and any(re.search(whole_words(gone), it) for it in written),
        "new text's length": log1p(len(come)),
        "words that come": log1p(words[1].total()),
        "keeps a word that went": not (went - came).isdisjoint(split(new)),
        "other edits of its words": log1p(
            sum(bool(lost & set(it[0])) for at, it in enumerate(others) if at not in ages)
        ),
        "exchanges what its examples did": fmean(exchanged(each.old, each.new) == words for each in examples),
        "exchanges what the last edits did": fmean(each == words for each in others[:4]),
    }
