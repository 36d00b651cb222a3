"""Files as people save them become text as the engine wants it."""

import codecs
import re
from pathlib import Path

from smol_lsp.models.errors import SmolError

MOST_DOCUMENT_BYTES = 64 * 2**20
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UNMARKED_UTF16 = re.compile(rb"\x00?(?:[^\x00]\x00){4}")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(MOST_DOCUMENT_BYTES + 1), str(path))
    except OSError as error:
        raise SmolError(f"Could not read {path}: {error.strerror}.") from error


def decode(data: bytes, name: str, errors: str = "strict") -> str:
    if len(data) > MOST_DOCUMENT_BYTES:
        raise SmolError(f"{name} is over the limit of {MOST_DOCUMENT_BYTES >> 20} MiB.")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and _UNMARKED_UTF16.match(data):
        raise SmolError(f"{name} looks like UTF-16 with no byte-order mark. Save it as UTF-8.")
    try:
        return normalized(data.decode(encoding, errors))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SmolError(f"{name} is not valid {encoding.upper()} at line {line}. Save it as UTF-8.") from None


def normalized(text: str) -> str:
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
