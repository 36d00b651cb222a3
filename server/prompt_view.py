"""A prompt as the user is shown it: each part, with where it came from."""

from collections.abc import Container, Iterable
from itertools import groupby

from smol_lsp.inference.query import PromptPart


def as_json(prompt: Iterable[PromptPart], withheld: Container[str] = ()) -> list[dict[str, str | None]]:
    """The texts join up to the whole prompt, but for those whose source is `withheld`."""
    parts: list[dict[str, str | None]] = []
    for (kind, source), alike in groupby(prompt, key=lambda part: (part.kind, part.source)):
        text = None if source in withheld else "".join(part.text for part in alike)
        parts.append({"kind": kind, "source": source or None, "text": text})
    return parts


def as_text(parts: Iterable[dict[str, str | None]]) -> str:
    sections = []
    for part in parts:
        text = "(closed, or excluded since)" if part["text"] is None else part["text"]
        # The blank line after each passage needs no heading.
        if part["source"] or text.strip():
            origin = f" from {part['source']}" if part["source"] else ""
            sections.append(f"--- {part['kind']}{origin}\n" + text.removesuffix("\n"))
    return "\n".join(sections)
