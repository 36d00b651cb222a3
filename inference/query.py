"""The frozen values that cross between the event loop and the worker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from smol_lsp.inference.ranking.ngrams import Ngrams

Multiline = Literal["auto", "always", "never"]
PromptStyle = Literal["auto", "suffix-first", "prefix-first", "plain", "chat"]
# Why a request gave no suggestion.
Silence = Literal["nothing", "low confidence", "filtered", "too slow"]
MOST_ANSWER_TOKENS = 512
# The answer in a changed line is short, so its diff takes this much of that room. No token is less than a byte.
MOST_DIFF_BYTES = 448
# What starts each hunk of a diff in a prompt.
HUNK = "@@\n"


@dataclass(frozen=True)
class Budgets:
    """How much work the `power` setting allows."""

    # For the status.
    label: str = ""
    # On the CPU, unless the user names a number.
    threads: int | None = None
    context_tokens: int | None = None
    # Whether threads spin between two operators, which is quicker than sleeping.
    spins: bool = True
    runs_maintenance: bool = True
    # Without it, idle time is spent only on finishing a block.
    prefetches_lines: bool = True
    # Passages are chosen again after this much typing for each second that their prefill would take.
    characters_a_prefill_second: int = 200
    # A new place gets its full prompt at once if that is at most this many times the size of a quick one.
    cold_prompt_ratio: int = 1


# One thread would take more CPU seconds a key than two. A quick prompt and then the full one cost twice as much.
POWER_SAVER = Budgets(
    ", saving power",
    threads=2,
    context_tokens=384,
    spins=False,
    runs_maintenance=False,
    prefetches_lines=False,
    characters_a_prefill_second=800,
    cold_prompt_ratio=2,
)


@dataclass(frozen=True)
class ModelConfig:
    """Changing any of these reloads the model."""

    model: str
    device: str = "auto"
    precision: str | None = None
    threads: int | None = None
    context_tokens: int | None = None
    endpoint: str | None = None
    budgets: Budgets = Budgets()
    endpoint_model: str | None = None
    # How long an endpoint should hold the model unused. 0 is for ever.
    keep_alive_seconds: float = 0


@dataclass(frozen=True)
class Options:
    max_tokens: int = 96
    multiline: Multiline = "auto"
    min_confidence: float = 0.0
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    # With one, the same prompt gets the same sample.
    seed: int | None = None
    prompt_style: PromptStyle = "auto"
    items: int = 1
    # Whether the client can put the cursor before a suggestion's `closers`.
    closes_pairs: bool = False
    # How long decoding may take, in seconds.
    time_budget: float | None = None
    budgets: Budgets = Budgets()


@dataclass(frozen=True)
class Passage:
    """A few lines that look like those around the cursor, or that the user has just edited."""

    # The identity of the document that it is from, and the name that a prompt may show for it.
    source: str
    label: str
    text: str
    # For one from the query's own document: the characters from the cursor's line to its middle, negative above.
    distance: int = 0
    is_edit: bool = False


@dataclass(frozen=True)
class PromptPart:
    kind: Literal["template", "suffix", "passage", "name", "lead-in", "prefix", "edit"]
    text: str
    # Empty for the model's own markers and template.
    source: str = ""


@dataclass(frozen=True)
class Sources:
    """What other text a query may draw on now."""

    # That which passages may come from, by its document's identity.
    texts: Mapping[str, str] = field(default_factory=dict)
    # Of the other files' n-grams. 0 where there are none.
    checksum: int = 0
    # That of the line which is being changed.
    diff: tuple[PromptPart, ...] = ()

    def still_hold(self, prompt: Iterable[PromptPart], ranked_by: int = 0) -> bool:
        """The one rule for staleness: an answer or a frame is valid while this is true of its prompt."""
        quoted = (part for part in prompt if part.kind in ("passage", "edit"))
        return ranked_by in (0, self.checksum) and all(
            part in self.diff if part.kind == "edit" else part.text in self.texts.get(part.source, "")
            for part in quoted
        )


@dataclass(frozen=True)
class Evidence:
    """The n-grams by which the model's likeliest tokens are ranked again."""

    # The lines just above the cursor and those just edited; the rest of the document; and other files.
    recent: tuple["Ngrams", ...] = ()
    file: tuple["Ngrams", ...] = ()
    project: tuple["Ngrams", ...] = ()
    # Whether they hold so much of the project that a name which they lack is suspect.
    is_broad: bool = False
    # Decoding asks about the same names after each token.
    _names: dict[str, bool] = field(default_factory=dict, compare=False)

    def has_name(self, name: str) -> bool:
        if name not in self._names:
            self._names[name] = any(table.has_name(name) for table in (*self.file, *self.recent, *self.project))
        return self._names[name]


@dataclass(frozen=True)
class ChangedLine:
    """The cursor's line as it was before the user began to change it."""

    old: str
    # Their last edits and then this one, as a diff that the line's new text goes on from.
    diff: tuple[PromptPart, ...]


@dataclass(frozen=True)
class Query:
    """A cursor in bounded, well-formed text with `\\n` line ends."""

    before: str
    after: str
    path: str = ""
    language: str = ""
    # Tells documents apart.
    document: str = ""
    # What comes before the document's own text: a notebook's earlier cells, or a commit's diff.
    lead_in: str = ""
    changed_line: ChangedLine | None = None
    # Best first. None of these three is compared, as an edit in another file doesn't change the question.
    passages: tuple[Passage, ...] = field(default=(), compare=False)
    sources: Sources = field(default=Sources(), compare=False)
    evidence: Evidence = field(default_factory=Evidence, compare=False)
    # The document's workspace folder, where answers for it may be kept on disk.
    cache_scope: str = ""
    # An invoked query gets the full, current context however long that takes.
    invoked: bool = True
    after_accept: bool = False
    options: Options = Options()


@dataclass(frozen=True)
class Piece:
    """The whole characters that a token added, and the model's probability for them."""

    text: str
    probability: float
    # For each character, the chance that the text is right up to there, by this token or another. Empty if unknown.
    chances: tuple[float, ...] = ()


# Stands in a Piece for any control token, and for bytes that are not text.
END_OF_TEXT = "\0"


def before_stop(text: str, stops: Iterable[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


@dataclass(frozen=True)
class Suggestion:
    text: str
    # How many characters after the cursor `text` takes the place of. They all reappear in it.
    replaces: int = 0
    confidence: float = 1.0
    # They follow `text`, and the cursor stays in front of them.
    closers: str = ""
    # How many characters of the completion's pieces it was made from. None of them, for an alternative.
    written: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    reused_tokens: int = 0
    generated_tokens: int = 0
    first_token_seconds: float = 0.0
    total_seconds: float = 0.0
    # The budget of the prompt that was used, and the one that idle work is heading for.
    context_tokens: int = 0
    full_context_tokens: int = 0
    # The device's present speed in decoding, where the model runs here.
    tokens_a_second: float | None = None


@dataclass(frozen=True)
class Completion:
    suggestions: tuple[Suggestion, ...] = ()
    silence: Silence | None = None
    # All that the model wrote for the first item, shown or not.
    pieces: tuple[Piece, ...] = ()
    usage: Usage = Usage()
    prompt: tuple[PromptPart, ...] = ()
    # The checksum of the query's `Sources`.
    ranked_by: int = 0
    # A hash of all that the pieces depend on. Empty where they are not worth keeping.
    cache_key: str = ""
