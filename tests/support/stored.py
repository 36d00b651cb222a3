"""Reads the disk cache back as text. Its bytes would hide a canary: they are pieces and token ids."""

import io
import json

import diskcache
import numpy as np

from support.scripted import readable


def stored_texts(home):
    """Each entry's text, by its kind and its key."""
    texts = {}
    for folder in (home / "cache").glob("*-v1"):
        with diskcache.Cache(folder) as cache:
            values = {key: cache.get(key) for key in cache}
        decode = _answer if folder.name.startswith("suggestions") else _snapshot
        texts |= {(folder.name, key): decode(value) for key, value in values.items() if value}
    return texts


def _answer(value):
    return "".join(text for text, *_ in json.loads(value))


def _snapshot(value):
    with np.load(io.BytesIO(value)) as arrays:
        described = [arrays[name].tobytes().decode() for name in ("frame", "parts") if name in arrays]
        return "\n".join([readable(arrays["tokens"].tolist()), *described])
