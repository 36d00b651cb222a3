"""Runs a bundle on the CPU, for comparison with a reference."""

from itertools import cycle

import numpy as np

from smol_lsp.inference.runtime.device import CPU
from smol_lsp.inference.runtime.providers import open_session


def session_predictions(session, ids, rows):
    return session.run(session.allocate(len(ids)), 0, ids, rows, True, None)


def exact_logits(predictions):
    """Where the head has two stages, those of the second."""
    return [it.rescore(np.arange(len(it.logits))) if it.rescore else it.logits for it in predictions]


def session_logits(session, ids, rows):
    return np.array(exact_logits(session_predictions(session, ids, rows)))


def chunked_logits(session, ids, chunks, rows):
    """Passes of these lengths, over and over. Gives the logits of each one's last `rows`, by place.

    CUDA gives only the first of those.
    """
    buffer, past, logits = session.allocate(len(ids) + session.padding), 0, {}
    lengths = cycle(chunks)
    while past < len(ids):
        end = min(past + next(lengths), len(ids))
        wanted = range(max(end - rows, past), end)
        found = exact_logits(session.run(buffer, past, ids[past:end], len(wanted), True, None))
        logits |= {place: row for place, row in zip(wanted, found, strict=True) if row is not None}
        past = end
    return logits


def bundle_logits(bundle, ids, rows):
    return session_logits(open_session(bundle, CPU, None), ids, rows)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
