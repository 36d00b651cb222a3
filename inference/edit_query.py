"""The frozen values of a next edit. Lines have no line ends, and are counted from 0 in their document."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from smol_lsp.inference.query import Piece, PromptPart
from smol_lsp.inference.text.languages import Language

# Why a request gave no next edit.
EditSilence = Literal["nothing", "half typed", "low confidence"]
# Why a place was not offered.
Cause = Literal["unlikely", "unsafe", "declined", "out of reach"]
Lines = tuple[str, ...]
# Stands in a new line for text that no rule knows.
BLANK = "\0"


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
class SourceFile:
    """A file's text, or a bounded part of a long document's."""

    source: str
    text: str
    language: Language
    first_line: int = 0
    # Its path in the project.
    label: str = ""
    # Whether the text is the disk's.
    is_closed: bool = False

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
    def has_blank(self) -> bool:
        return any(BLANK in line for line in self.new)

    @property
    def identity(self) -> "NextEdit":
        """The same wherever its lines have moved, and however they are indented."""
        old, new = (tuple(line.strip() for line in lines) for lines in (self.old, self.new))
        return NextEdit(self.source, 0, old, new, self.anchor.strip())


class ClosedFiles(Protocol):
    """The project's other files that may be read. Any thread may ask."""

    @property
    def may_quote(self) -> bool:
        """Whether a prompt may hold their lines."""

    def __contains__(self, label: str) -> bool: ...

    def labels_with(self, name: str) -> list[str]: ...

    def read(self, label: str) -> SourceFile: ...

    def go_module(self, folder: str) -> str:
        """The path by which Go imports that folder, or nothing."""


@dataclass(frozen=True)
class Diagnostic:
    """Another server's error, in the cursor's document."""

    line: int
    column: int
    message: str


@dataclass(frozen=True)
class EditQuery:
    # Oldest first.
    edits: tuple[WholeEdit, ...]
    # The open ones. The cursor's own comes first.
    files: tuple[SourceFile, ...]
    line: int
    closed: ClosedFiles | None = None
    # The cursor's line up to the cursor, where the user has just typed there and may not be done.
    typed: str | None = None
    # How the model went on from there, if it has been asked for ghost text.
    expected: Piece | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    # Asked for by hand, so no bar applies.
    invoked: bool = False
    # Whether the last edit was one that was offered.
    follows_an_accept: bool = False
    # The identities of those that are not to be offered.
    declined: frozenset[NextEdit] = frozenset()
    # What the client can do: show an edit in another open file; open a file, and go to a place that has no edit.
    goes_elsewhere: bool = True
    jumps: bool = True


@dataclass(frozen=True)
class PassedOver:
    """The best place that was not offered."""

    label: str
    line: int
    cause: Cause


@dataclass(frozen=True)
class EditAnswer:
    # One with a blank is only a place to go to.
    edit: NextEdit | None = None
    silence: EditSilence | None = None
    # The chance that the user wants just this edit, or the best chance that fell short.
    confidence: float = 0.0
    prompt: tuple[PromptPart, ...] = ()
    # The text that the edit is for.
    file: SourceFile | None = None
    # For an import, what it does. That says all, so the user need not go and look.
    summary: str = ""
    # The other places that are sure to need an edit, and whether there are files left to look in.
    remaining: int = 0
    may_be_more: bool = False
    passed_over: PassedOver | None = None
