"""The frozen values of a next edit. Lines have no line ends, and are counted from 0 in their document."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from smol_lsp.inference.query import PromptPart
from smol_lsp.inference.text.languages import Language

# Why a request gave no next edit.
EditSilence = Literal["nothing", "half typed", "low confidence"]
Lines = tuple[str, ...]


@dataclass(frozen=True)
class WholeEdit:
    """What the user made of some lines, however many keys that took."""

    source: str
    old: Lines
    new: Lines
    # The unchanged line on each side.
    above: str = ""
    below: str = ""
    # Where its lines started when it was made.
    line: int = 0


@dataclass(frozen=True)
class OpenFile:
    """A document, or a bounded part of a long one."""

    source: str
    text: str
    language: Language
    first_line: int = 0

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def neighbours(self, edit: "NextEdit") -> tuple[str | None, str]:
        """The unchanged line on each side. The first line has none above, and an empty one follows the last."""
        start = edit.line - self.first_line
        end = start + len(edit.old)
        return self.lines[start - 1] if start else None, "".join(self.lines[end : end + 1])


@dataclass(frozen=True)
class NextEdit:
    """One line changed, one added, or a few deleted or replaced."""

    source: str
    line: int
    old: Lines
    new: Lines
    # For an added line, the one that it goes with.
    anchor: str = ""

    @property
    def identity(self) -> "NextEdit":
        """The same wherever its lines have moved, and however they are indented."""
        old, new = (tuple(line.strip() for line in lines) for lines in (self.old, self.new))
        return NextEdit(self.source, 0, old, new, self.anchor.strip())


@dataclass(frozen=True)
class EditQuery:
    # Oldest first.
    edits: tuple[WholeEdit, ...]
    # The cursor's own comes first.
    files: tuple[OpenFile, ...]
    line: int
    # The cursor's line up to the cursor, where the user has just typed there and may not be done.
    typed: str | None = None
    # Whether the last edit was one that was offered.
    follows_an_accept: bool = False
    # The identities of those that are not to be offered.
    declined: frozenset[NextEdit] = frozenset()
    # Without it, the other files' edits still teach, but none is looked for in them.
    goes_elsewhere: bool = True


@dataclass(frozen=True)
class EditAnswer:
    edit: NextEdit | None = None
    silence: EditSilence | None = None
    # The chance that the user wants just this edit, or the best chance that fell short.
    confidence: float = 0.0
    prompt: tuple[PromptPart, ...] = ()
