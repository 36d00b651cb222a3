"""The orders in which a prompt's parts can stand, in the markers that the model's tokenizer has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from smol_lsp.inference.query import Passage, PromptPart, PromptStyle
from smol_lsp.inference.text.languages import language_named
from smol_lsp.models.bundle import CODE_LLAMA_MARKERS, Markup

# Text, which is encoded as plain text whatever it holds, or the id of a control token.
Part = PromptPart | int

_DEEPSEEK_MARKERS = ("<\uff5cfim▁begin\uff5c>", "<\uff5cfim▁hole\uff5c>", "<\uff5cfim▁end\uff5c>")
# Those of the prefix, the suffix and the middle.
_FIM_MARKERS = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    CODE_LLAMA_MARKERS[:3],
    _DEEPSEEK_MARKERS,
)
_FILE_SEPARATORS = ("<|file_sep|>", "<file_sep>", "<|file_separator|>")
_QWEN_REPOSITORY = "<|repo_name|>"
# Stands in a layout for the text after the cursor.
_SUFFIX = PromptPart("suffix", "")
_CONTINUE = "Continue this text."
_BARELY_BEGUN_CHARACTERS = 200


@dataclass(frozen=True)
class Surroundings:
    """Everything in a prompt but the text that leads up to the cursor."""

    document: str
    path: str
    language: str
    # Those of one source stand together.
    passages: Sequence[Passage]
    lead_in: str
    suffix: str
    characters_before: int


@dataclass(frozen=True)
class Layout:
    """The passages and the text before the cursor follow the head. The cursor's line is last, so keys only append."""

    name: str
    # The `promptStyle` that asks for it.
    style: PromptStyle
    start: Sequence[int]
    head: Sequence[Part] = ()
    # What goes in front of the cursor's line.
    interlude: Sequence[Part] = ()
    # The markers of a repository and of each file in it, where the passages stand as files in front of the head.
    repository: tuple[int, int] | None = None
    # Whether the head is left out where no text follows the cursor.
    needs_suffix: bool = False


def possible_layouts(markup: Markup) -> list[Layout]:
    """The likeliest to suit the model first. A vocabulary can hold markers that the model never learnt."""
    controls, start = markup.control_tokens, markup.start_ids
    separator = next((controls[name] for name in _FILE_SEPARATORS if name in controls), None)
    layouts = list(_fim_layouts(controls, start, separator))
    # With no markers for it, the suffix poses as earlier text.
    blank_lines = PromptPart("template", "\n\n")
    layouts.append(Layout("suffix-blank-lines", "suffix-first", start, [_SUFFIX, blank_lines], needs_suffix=True))
    if separator is not None:
        layouts.append(Layout("suffix-separator", "suffix-first", start, [_SUFFIX, separator], needs_suffix=True))
    return [*layouts, Layout("plain", "plain", start)]


def layout_for(style: PromptStyle, best_first: Sequence[Layout], markup: Markup) -> Layout:
    """The best of that style, or the best of all where the model has none of it."""
    if style == "chat" and markup.chat:
        before_turn, before_answer = (_marked(text, markup.control_tokens) for text in markup.chat)
        return Layout("chat", "chat", (), [*before_turn, PromptPart("template", _CONTINUE), *before_answer])
    return next((layout for layout in best_first if layout.style == style), best_first[0])


def lay_out(layout: Layout, around: Surroundings) -> tuple[list[Part], list[Part]]:
    """All that stands in front of the text before the cursor, and the interlude."""
    below = PromptPart("suffix", around.suffix, around.document)
    head, interlude = (
        [below if part == _SUFFIX else part for part in each] for each in (layout.head, layout.interlude)
    )
    if layout.needs_suffix and not around.suffix.strip():
        head = []
    lead_in = PromptPart("lead-in", around.lead_in, around.document)
    if layout.repository:
        return [*layout.start, *_as_repository(around, *layout.repository), *head, lead_in], interlude
    name = PromptPart("name", name_comment(around.language, around.path, around.characters_before), around.document)
    return [*layout.start, *head, *_quoted(around.passages), name, lead_in], interlude


def _fim_layouts(controls: Mapping[str, int], start: Sequence[int], separator: int | None) -> Iterator[Layout]:
    names = next((names for names in _FIM_MARKERS if all(name in controls for name in names)), None)
    if names is None:
        return
    prefix, suffix, middle = (controls[name] for name in names)
    orders = [
        Layout("suffix-first", "suffix-first", start, [prefix, suffix, _SUFFIX, middle]),
        Layout("prefix-first", "prefix-first", start, [prefix], [suffix, _SUFFIX, middle]),
    ]
    # The makers of Qwen and DeepSeek document only the prefix first.
    if _QWEN_REPOSITORY in controls or names == _DEEPSEEK_MARKERS:
        orders.reverse()
    if separator is not None and _QWEN_REPOSITORY in controls:
        repository = controls[_QWEN_REPOSITORY], separator
        yield from (replace(order, name=f"repository-{order.name}", repository=repository) for order in orders)
    yield from orders
    # Mellum's order. Its markers are spelt as StarCoder's, so only a measurement tells the two apart.
    yield Layout("suffix-prefix-middle", "suffix-first", start, [suffix, _SUFFIX, prefix], [middle])


def _quoted(passages: Sequence[Passage]) -> list[Part]:
    parts: list[Part] = []
    for passage in passages:
        parts += [PromptPart("passage", passage.text, passage.source), PromptPart("template", "\n")]
    return parts


def _as_repository(around: Surroundings, repository_name: int, separator: int) -> list[Part]:
    parts: list[Part] = [repository_name, PromptPart("template", "workspace\n")]
    for (source, label), passages in groupby(around.passages, key=lambda passage: (passage.source, passage.label)):
        parts += [separator, PromptPart("name", f"{label}\n", source), *_quoted(list(passages))]
    return [*parts, separator, PromptPart("name", f"{around.path}\n", around.document)]


def name_comment(language: str, path: str, characters_before: int) -> str:
    """Only a file that has barely begun needs its name to show what it is."""
    opener = language_named(language).line_comment
    if not opener or not path or characters_before > _BARELY_BEGUN_CHARACTERS:
        return ""
    return f"{opener} {path}\n"


def _marked(template_text: str, controls: Mapping[str, int]) -> list[Part]:
    """Only the model's own template is searched for control tokens, never a document."""
    found = min(
        ((template_text.find(name), -len(name), name) for name in controls if name in template_text),
        default=None,
    )
    if found is None:
        return [PromptPart("template", template_text)]
    before, name, after = template_text.partition(found[2])
    return [PromptPart("template", before), controls[name], *_marked(after, controls)]
