"""The pipeline: rules propose, the model scores the best few, and the first that clears the bar is the answer."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditAnswer, EditQuery, NextEdit, WholeEdit
from smol_lsp.inference.edits.acceptance_model import fitted_weights
from smol_lsp.inference.edits.examples import without_undone
from smol_lsp.inference.edits.features import features
from smol_lsp.inference.edits.guard import is_safe
from smol_lsp.inference.edits.prompt import Question, question_about, while_typing
from smol_lsp.inference.edits.proposals import Proposal, propose
from smol_lsp.inference.edits.words import exchanged
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.parsing.names import Names
from smol_lsp.inference.query import END_OF_TEXT, Options, Piece, PromptPart
from smol_lsp.inference.tokens.healing import heal

_MOST_SCORED = 3
_MODEL_AGREES = 0.5
_REMEMBERED_SCORES = 64
# Where the model is less sure of more text than this, the user may well be done.
_LEAST_SURE_OF_MORE = 0.45
_SHORTEST_LIKELY_WORD = 4


class EditFinder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._scores: OrderedDict[Question, float] = OrderedDict()
        self._parsed: dict[str, Names] = {}

    def find(self, query: EditQuery, cancel: CancelFlag) -> EditAnswer:
        weights, proposals = fitted_weights(), self.propose(query, cancel)
        answer = EditAnswer(silence="low confidence" if proposals else "nothing")
        for proposal, odds in sorted(best_of(proposals, query, _bar_for), key=lambda each: each[0].place):
            question, bar = self.question_about(proposal, query), weights.bar
            chance = 1.0 if proposal.is_certain else weights.chance(odds, 0)
            # The model is the slow part, so it is asked only where its word could change the answer.
            if chance < bar:
                probability = self.score(question, cancel)
                chance = weights.chance(odds, probability)
                bar = _bar_for(proposal, query) if probability >= _MODEL_AGREES else bar
            answer = replace(answer, confidence=max(chance, answer.confidence), prompt=question.parts)
            if chance >= bar and self._is_half_typed(query, cancel):
                return replace(answer, silence="half typed")
            if chance >= bar:
                return replace(answer, edit=proposal.edit, silence=None)
        return answer

    def propose(self, query: EditQuery, cancel: CancelFlag) -> list[Proposal]:
        self._parsed = {file.source: self._parsed[file.source] for file in query.files if file.source in self._parsed}
        return propose(query, self._parsed, cancel)

    def look_ahead(self, query: EditQuery, edit: NextEdit, cancel: CancelFlag) -> None:
        """Idle work: scores what will be asked once `edit` is accepted."""
        self.find(_after(query, edit), cancel)

    def question_about(self, proposal: Proposal, query: EditQuery) -> Question:
        return question_about(proposal, without_undone(query.edits), self._model.tokenizer.encode)

    def score(self, question: Question, cancel: CancelFlag) -> float:
        if question not in self._scores:
            prompt, answer = self._encoded(question.parts), tuple(self._model.tokenizer.encode(question.answer))
            fits = len(prompt) + len(answer) <= self._model.context_tokens
            self._scores[question] = self._model.score(tuple(prompt), answer, cancel) if fits else 0.0
            if len(self._scores) > _REMEMBERED_SCORES:
                self._scores.popitem(last=False)
        return self._scores[question]

    def _is_half_typed(self, query: EditQuery, cancel: CancelFlag) -> bool:
        typed, tokenizer, own = query.typed, self._model.tokenizer, query.files[0]
        if not typed or not typed.strip():
            return False
        tokens = self._encoded(while_typing(query.edits, typed, tokenizer.encode))
        if len(tokens) >= self._model.context_tokens:
            return False
        written = self._model.generate(heal(tokens, tokenizer), Options(max_tokens=1), False, cancel, is_idle_work=True)
        piece = next(iter(written), None)
        rest = own.lines[query.line - own.first_line][len(typed) :] + "\n"
        return piece is not None and _is_more(piece, typed, rest)

    def _encoded(self, parts: tuple[PromptPart, ...]) -> list[int]:
        tokenizer = self._model.tokenizer
        return [*tokenizer.markup.start_ids, *tokenizer.encode("".join(part.text for part in parts))]


def best_of(proposals: list[Proposal], query: EditQuery, bar: Callable[..., float]) -> list[tuple[Proposal, float]]:
    """The few that could clear the bar and that break nothing, with their log odds."""
    weights = fitted_weights()
    rated = [(each, weights.log_odds(features(each, query, len(proposals)))) for each in proposals]
    hopeful = [(it, odds) for it, odds in rated if it.is_certain or weights.chance(odds, 1) >= bar(it, query)]
    hopeful.sort(key=lambda it: -it[1])
    return list(islice((it for it in hopeful if it[0].is_certain or is_safe(it[0].edit, it[0].file)), _MOST_SCORED))


def _bar_for(proposal: Proposal, query: EditQuery) -> float:
    """Whoever has just made the same change twice by hand expects the third."""
    changes = [exchanged(each.old, each.new) for each in query.edits[-2:] if not query.follows_an_accept]
    is_repeated = changes == [exchanged(proposal.edit.old, proposal.edit.new)] * 2
    return fitted_weights().bar_when_repeated if is_repeated else fitted_weights().bar


def _is_more(expected: Piece, typed: str, rest: str) -> bool:
    """Whether the model expects more at the cursor. That a name could go on with another word doesn't count."""
    character, chance = expected.text[0], (expected.chances or (expected.probability,))[0]
    if character in (rest[0], END_OF_TEXT):
        return False
    if not typed[-1].isalnum():
        return character.isalnum() or chance >= _LEAST_SURE_OF_MORE
    goes_on = character.islower() or (character.isupper() and typed[-2:].isupper())
    return goes_on and (chance >= _LEAST_SURE_OF_MORE or not typed[-_SHORTEST_LIKELY_WORD:].isalnum())


def _after(query: EditQuery, edit: NextEdit) -> EditQuery:
    file = next(file for file in query.files if file.source == edit.source)
    start = edit.line - file.first_line
    above, below = file.lines[:start], file.lines[start + len(edit.old) :]
    made = WholeEdit(edit.source, edit.old, edit.new, "".join(above[-1:]), "".join(below[:1]), edit.line)
    changed = replace(file, text="\n".join([*above, *edit.new, *below]))
    others = (other for other in query.files if other is not file)
    line = edit.line + max(len(edit.new) - 1, 0)
    return EditQuery((*query.edits, made), (changed, *others), line, None, True, query.declined, query.goes_elsewhere)
