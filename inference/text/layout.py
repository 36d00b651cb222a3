"""The order of a prompt's parts, in the markers that the model's tokenizer has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
_QWEN_REPOSITORY = "<|repo_name|>"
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
    """The text before the cursor follows the head. The cursor's line comes last, so typing only appends."""

    head: list[Part]
    # Where the prefix comes first: the suffix and its markers, which go in front of the cursor's line.
    interlude: Sequence[Part] = ()


def lay_out(markup: Markup, style: PromptStyle, around: Surroundings) -> Layout:
    controls, start = markup.control_tokens, markup.start_ids
    below = PromptPart("suffix", around.suffix, around.document)
    lead_in = PromptPart("lead-in", around.lead_in, around.document)
    name = name_comment(around.language, around.path, around.characters_before)
    opening: list[Part] = [*_quoted(around.passages), PromptPart("name", name, around.document), lead_in]
    if style == "chat" and markup.chat:
        before_turn, before_answer = (_marked(text, controls) for text in markup.chat)
        return Layout([*before_turn, PromptPart("template", _CONTINUE), *before_answer, *opening])
    if style == "plain":
        return Layout([*start, *opening])
    separator = controls.get("<|file_sep|>", controls.get("<file_sep>"))
    if fim := _fim_markers(controls):
        prefix, suffix, middle = fim
        repository: list[Part] = []
        if separator is not None and _QWEN_REPOSITORY in controls:
            repository, opening = _as_repository(around, controls[_QWEN_REPOSITORY], separator), [lead_in]
        if _puts_prefix_first(style, controls):
            return Layout([*start, *repository, prefix, *opening], [suffix, below, middle])
        return Layout([*start, *repository, prefix, suffix, below, middle, *opening])
    if separator is not None and around.suffix.strip():
        # With no markers for it, the suffix poses as the file before this one.
        return Layout([*start, below, separator, *opening])
    return Layout([*start, *opening])


def _puts_prefix_first(style: PromptStyle, controls: Mapping[str, int]) -> bool:
    """The makers of Qwen and DeepSeek document no other order."""
    if style in ("prefix-first", "suffix-first"):
        return style == "prefix-first"
    return _QWEN_REPOSITORY in controls or _DEEPSEEK_MARKERS[0] in controls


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


def _fim_markers(controls: Mapping[str, int]) -> list[int] | None:
    for names in _FIM_MARKERS:
        if all(name in controls for name in names):
            return [controls[name] for name in names]
    return None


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
