"""The bounded text in which next edits are looked for, and the edits that may be learnt from."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePath

from smol_lsp.inference.edit_query import OpenFile, WholeEdit
from smol_lsp.models.errors import SmolError
from smol_lsp.server.text_files import decode, normalized
from smol_lsp.server.workspace.documents import Document
from smol_lsp.server.workspace.secrets import holds_private_key, secret_free, with_secret_lines_blank

# In code units, on each side of the cursor or of another file's last edit.
REACH = 2**16


def searched_part(document: Document, offset: int) -> OpenFile:
    """Whole lines only. Nothing, where they show a private key."""
    buffer = document.buffer
    assert buffer is not None
    first_line, column = buffer.position(max(offset - REACH, 0))
    first_line += column > 0
    text = normalized(buffer.text(buffer.offset(first_line, 0), offset + REACH))
    if offset + REACH < len(buffer):
        text = text.rpartition("\n")[0]
    return OpenFile(document.uri, "" if holds_private_key(text) else text, first_line)


@lru_cache(maxsize=16)
def without_secrets(file: OpenFile, has_bare_strings: bool) -> OpenFile:
    return replace(file, text=with_secret_lines_blank(file.text, has_bare_strings))


@lru_cache(maxsize=64)
def shows_a_secret(edit: WholeEdit, has_bare_strings: bool) -> bool:
    """A secret that was deleted must not live on in a prompt, and one that was typed is not copied."""
    texts = ("\n".join([edit.above, *lines, edit.below]) for lines in (edit.old, edit.new))
    return any(holds_private_key(text) or secret_free(text, has_bare_strings) != text for text in texts)


def is_on_disk(path: PurePath, text: str) -> bool:
    # An unsaved document's name is no path, even where the current folder has such a file.
    if not path.is_absolute():
        return False
    try:
        # UTF-8 and UTF-16 take at most four bytes for a character.
        if not Path(path).is_file() or Path(path).stat().st_size > 4 * (len(text) + 1):
            return False
        return decode(Path(path).read_bytes(), "").rstrip("\n") == normalized(text).rstrip("\n")
    except (OSError, ValueError, SmolError):
        return False
