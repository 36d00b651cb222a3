"""Runs a bundle on the CPU, for comparison with a reference."""

import numpy as np

from smol_lsp.inference.runtime.device import CPU
from smol_lsp.inference.runtime.providers import open_session


def session_predictions(session, ids, rows):
    return session.run(session.allocate(len(ids)), 0, ids, rows, True, None)


def session_logits(session, ids, rows):
    """Where the head has two stages, those of the second."""
    predictions = session_predictions(session, ids, rows)
    return np.array([it.rescore(np.arange(len(it.logits))) if it.rescore else it.logits for it in predictions])


def bundle_logits(bundle, ids, rows):
    return session_logits(open_session(bundle, CPU, None), ids, rows)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
