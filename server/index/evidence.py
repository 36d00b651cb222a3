"""Gathers the n-grams for a query, in tables that few keys change."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from smol_lsp.inference.query import Evidence, Query
from smol_lsp.inference.ranking.ngrams import Ngrams
from smol_lsp.server.index.retrieval import Searched

# The text above the cursor is recent for one or two steps of this many characters.
_STEP = 512
# The first lines below it change as an editor moves closers down.
_NEAR_LINES_BELOW = 8
_MOST_CHARACTERS = 32_768
_MOST_BELOW = 12_288
# About 2,000 lines. A smaller project has yet to use most of its libraries' names.
_BROAD_NAMES = 10_000


def with_evidence(query: Query, related: Sequence[Searched], indexed: Ngrams | None) -> Query:
    line_start = query.before.rfind("\n") + 1
    recent_start = query.before.rfind("\n", 0, max(line_start // _STEP - 1, 0) * _STEP) + 1
    below = query.after.split("\n", _NEAR_LINES_BELOW + 1)[1:]
    near_below, far_below = "\n".join(below[:_NEAR_LINES_BELOW]), "".join(below[_NEAR_LINES_BELOW:])
    recent = query.before[recent_start:line_start], near_below, *(each.text for each in query.passages if each.is_edit)
    opened = _table(*(searched.text for searched in related))
    evidence = Evidence(
        recent=(_table(*recent),),
        file=(_table(query.lead_in, query.before[:recent_start][-_MOST_CHARACTERS:], far_below[:_MOST_BELOW]),),
        project=(opened,) if indexed is None else (opened, indexed),
        is_broad=indexed is not None and len(indexed) >= _BROAD_NAMES,
    )
    sources = replace(query.sources, checksum=sum(table.checksum for table in evidence.project))
    return replace(query, evidence=evidence, sources=sources)


_table = lru_cache(maxsize=8)(Ngrams.of)
