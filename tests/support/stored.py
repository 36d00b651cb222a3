"""Reads what is on disk back as text."""

import json
import re
import sqlite3
from contextlib import closing

from smol_lsp.inference.completion import disk_cache


def stored_texts():
    """Each stored answer's text, by its key."""
    texts = {}
    for path in disk_cache.folder().glob("suggestions-*/cache.db"):
        with closing(sqlite3.connect(path, timeout=60)) as database:
            rows = database.execute("SELECT key, value FROM Cache").fetchall()
        texts |= {key: "".join(text for text, *_ in json.loads(value)) for key, value in rows}
    return texts


def text_on_disk(folder):
    """Every byte of every file, removed rows included. An answer's pieces are joined, or they would hide a canary."""
    raw = "".join(path.read_bytes().decode("latin-1") for path in folder.rglob("*") if path.is_file())
    return re.sub(r'", [\d.e-]+, \[[\d., e-]*\]\], \["', "", raw)
