"""What is known of each token that might come next: the model's opinion, and the n-grams'."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smol_lsp.inference.query import Evidence
from smol_lsp.inference.ranking.ngrams import NAME_GOES_ON, PAST, WIDTH, as_keys, comparable

# How many whole names, with what stands between them, must match before the token. 0 is the token's own name alone.
_ORDERS = (0, 1, 2, 3, 5)
_PLACES = ("recent", "file", "project")
_SPELLINGS = ("is blank", "ends in a name", "ends a line", "length")
NAMES = (
    *(f"{place} {order} {measure}" for measure in ("count", "share", "of") for place in _PLACES for order in _ORDERS),
    *(f"{place} whole name" for place in _PLACES),
    *_SPELLINGS,
    "lengthens a name",
    "adds nothing",
    "is unlisted",
    "log probability",
    "probability",
    "top probability",
    "is healed",
    "project size",
)

_NAME = re.compile(b"[%b-\xff]+" % re.escape(NAME_GOES_ON))
_LONGEST_CONTEXT = WIDTH - 12
_CONTEXT_TOKENS = 24
# Brings logarithms to about the size of the shares.
_LOG_SCALE = 0.25
_LEAST_UNLISTED = 1e-5


class _Spelling(NamedTuple):
    text: bytes
    # As it stands at the start of a line, where it may be indentation.
    unindented: bytes
    # The name that it ends in.
    last_name: bytes
    facts: tuple[float, ...]


def log_probabilities(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    """With a last entry for all the tokens that are not listed."""
    unlisted = max(1 - float(probabilities.sum()), _LEAST_UNLISTED)
    scores: NDArray[np.float32] = np.log(np.append(probabilities, unlisted), dtype=np.float32)
    return scores


def features(
    written: bytes,
    typed: bytes,
    spellings: Sequence[bytes],
    scores: NDArray[np.float32],
    evidence: Evidence,
) -> NDArray[np.float32]:
    """A row for each spelling that may follow `written`, and a last one for all others that agree with `typed`.

    `scores` are their log probabilities.
    """
    spelled = [_read(spelling) for spelling in (*spellings, typed)]
    context = comparable(written)
    is_line_start = written.rstrip(b" \t").endswith(b"\n")
    texts = [each.unindented if is_line_start else each.text for each in spelled]
    begun, contexts = _contexts(context)
    lengthens = [bool(begun) and text[:1] >= NAME_GOES_ON for text in texts]
    # After a token that ends a name, order 0 asks whether that name is ever followed so.
    own_names = [
        each.last_name if each.last_name not in (b"", text) else begun + text
        for each, text in zip(spelled, texts, strict=True)
    ]
    strings = [name or PAST for name in own_names] + [before + text for before in contexts for text in texts]
    counts, whole_names = _counts(strings, len(texts), evidence)

    totals = counts[-1].copy()
    counts[-1] = np.maximum(totals - counts[:-1].sum(axis=0), 0)
    probabilities = np.exp(scores)
    about_each = [
        (*each.facts, lengthens[row], len(spelling) <= len(typed), False)
        for row, (each, spelling) in enumerate(zip(spelled, spellings, strict=False))
    ]
    about_each.append((*[0.0] * len(_SPELLINGS), False, False, True))
    project_size = math.log1p(sum(map(len, evidence.project)) / 1000) * _LOG_SCALE
    about_all = probabilities[0], bool(typed), project_size
    columns = (
        np.log1p(counts) * _LOG_SCALE,
        np.minimum(counts / (totals + 0.5), 1),
        np.broadcast_to(np.log1p(totals) * _LOG_SCALE, counts.shape),
        np.log1p(whole_names) * _LOG_SCALE,
        about_each,
        scores[:, None] * _LOG_SCALE,
        probabilities[:, None],
        [about_all] * len(texts),
    )
    return np.concatenate(columns, axis=1, dtype=np.float32)


def context_of(tokens: Sequence[int], spellings: Sequence[bytes]) -> bytes:
    """As much of what they spell as `features` reads."""
    return b"".join(spellings[token] for token in tokens[-_CONTEXT_TOKENS:])


def _contexts(context: bytes) -> tuple[bytes, list[bytes]]:
    """The name that is begun at its end, and for each order but 0, the text from that many names before it."""
    names = list(_NAME.finditer(context))
    begun = names.pop()[0] if names and names[-1].end() == len(context) else b""
    reaching = (context[names[-order].start() :] if order <= len(names) else PAST for order in _ORDERS[1:])
    return begun, [text if len(text) <= _LONGEST_CONTEXT else PAST for text in reaching]


def _counts(strings: list[bytes], rows: int, evidence: Evidence) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Of `strings`, which are `rows` for each order, as [rows, places * orders]; and of the first as whole names."""
    strings = [string[: WIDTH - 1] for string in strings]
    pasts = [string + PAST for string in strings]
    keys = as_keys([*strings, *pasts, *(string + NAME_GOES_ON for string in strings[:rows])])
    ranks = np.zeros((len(_PLACES), len(keys)), np.intp)
    for place, tables in enumerate((evidence.recent, evidence.file, evidence.project)):
        for table in filter(len, tables):
            ranks[place] += table.ranks(keys)
    first, past, name_ended = ranks[:, : len(strings)], ranks[:, len(strings) : -rows], ranks[:, -rows:]
    return (past - first).reshape(-1, rows).T, (name_ended - first[:, :rows]).T


@lru_cache(maxsize=8192)
def _read(spelling: bytes) -> _Spelling:
    text = comparable(spelling)
    names = list(_NAME.finditer(text))
    last_name = names[-1][0] if names and names[-1].end() == len(text) else b""
    # A control token spells nothing, and ends the answer.
    ends_line = b"\n" in spelling or not spelling
    facts = not spelling.strip(), bool(last_name), ends_line, math.log1p(len(spelling.strip())) * _LOG_SCALE
    return _Spelling(text, comparable(spelling.lstrip(b" \t")), last_name, facts)
