"""The pipeline: a certain edit, or the first guess that clears the bar, or a sure place for the model to write."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import Cause, EditAnswer, EditQuery, NextEdit, WholeEdit
from smol_lsp.inference.edits.acceptance_model import fitted_weights
from smol_lsp.inference.edits.examples import without_undone
from smol_lsp.inference.edits.features import features
from smol_lsp.inference.edits.guard import is_safe
from smol_lsp.inference.edits.project import Project
from smol_lsp.inference.edits.prompt import Question, question_about, up_to_the_blank, while_typing
from smol_lsp.inference.edits.proposals import Proposal, passed_over, propose
from smol_lsp.inference.edits.words import exchanged
from smol_lsp.inference.edits.writing import written
from smol_lsp.inference.model.interface import Model
from smol_lsp.inference.parsing.names import Names
from smol_lsp.inference.query import END_OF_TEXT, Options, Piece, PromptPart
from smol_lsp.inference.tokens.healing import heal

_MOST_SCORED = 3
_MOST_WRITTEN = 2
_MODEL_AGREES = 0.5
# The chance that the model's own text needs, to be offered.
_LEAST_WRITTEN = 0.7
_LEAST_BY_HAND = 0.01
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
        project = Project(query, self._parsed, cancel)
        proposals = propose(query, project)
        if certain := proposals.certain:
            answer = EditAnswer(certain.edit, confidence=1.0, file=certain.file.file, summary=certain.summary)
        else:
            answer = self._best_guess(proposals.guesses, query, cancel)
            if answer.edit is None or (query.invoked and answer.confidence < fitted_weights().bar):
                answer = self._first_blank(proposals.blanks, query, cancel) or answer
        self._parsed = {source: names for source, names in self._parsed.items() if source in project.sources}
        passed = proposals.passed_over
        is_news = passed and (passed.cause != "declined" or not answer.passed_over)
        answer = replace(answer, passed_over=passed if is_news else answer.passed_over)
        if answer.edit and self._is_half_typed(query, cancel):
            return replace(answer, edit=None, silence="half typed")
        is_counted = bool(certain) or any(each.file.file is answer.file for each in proposals.blanks)
        remaining = max(proposals.sure - (answer.edit is not None and is_counted), 0)
        return replace(answer, remaining=remaining, may_be_more=project.is_cut_short and proposals.sure > 0)

    def propose(self, query: EditQuery, cancel: CancelFlag) -> list[Proposal]:
        """The certain edit, or else the guesses."""
        proposals = propose(query, Project(query, self._parsed, cancel))
        return [proposals.certain] if proposals.certain else proposals.guesses

    def look_ahead(self, query: EditQuery, answer: EditAnswer, cancel: CancelFlag) -> None:
        """Idle work: parses and scores what will be asked once the answer is accepted."""
        if answer.edit and answer.file in query.files and not answer.edit.has_blank:
            self.find(_after(query, answer.edit), cancel)

    def _best_guess(self, guesses: list[Proposal], query: EditQuery, cancel: CancelFlag) -> EditAnswer:
        weights, answer = fitted_weights(), EditAnswer(silence="low confidence" if guesses else "nothing")
        hopeful = best_of(guesses, query, (lambda *_: 0) if query.invoked else _bar_for)
        for proposal, odds in sorted(hopeful, key=lambda each: each[0].place):
            chance, bar, prompt = weights.chance(odds, 0), weights.bar, tuple[PromptPart, ...]()
            # The model is the slow part, so it is asked only where its word could change the answer.
            if chance < bar and _may_quote(proposal, query):
                question = self.question_about(proposal, query)
                probability, prompt = self.score(question, cancel), question.parts
                chance = weights.chance(odds, probability)
                bar = _bar_for(proposal, query) if probability >= _MODEL_AGREES else bar
            offer = EditAnswer(proposal.edit, None, chance, prompt, proposal.file.file)
            if chance >= bar:
                return offer
            if chance >= answer.confidence:
                refusal = EditAnswer(
                    None, answer.silence, chance, prompt, passed_over=passed_over(proposal, "unlikely")
                )
                answer = offer if query.invoked else refusal
        if guesses and not hopeful:
            odds, best = max(((rated(each, query, len(guesses)), each) for each in guesses), key=lambda it: it[0])
            cause: Cause = "unlikely" if weights.chance(odds, 1) < _bar_for(best, query) else "unsafe"
            return replace(answer, confidence=weights.chance(odds, _MODEL_AGREES), passed_over=passed_over(best, cause))
        return answer

    def _first_blank(self, blanks: list[Proposal], query: EditQuery, cancel: CancelFlag) -> EditAnswer | None:
        """Where the model is unsure, the user is taken there, unless that is where they are."""
        for proposal in blanks[:_MOST_WRITTEN]:
            blank, file, prompt = proposal.edit, proposal.file, tuple[PromptPart, ...]()
            if _may_quote(proposal, query):
                prompt = up_to_the_blank(proposal, query, self._model.tokenizer.encode)
                least = _LEAST_BY_HAND if query.invoked else _LEAST_WRITTEN
                found = written(blank, file, self._encoded(prompt), self._model, least, cancel)
                if found and found[0].identity not in query.declined:
                    return EditAnswer(found[0], None, found[1], prompt, file.file)
            if "diagnostic" not in proposal.kinds:
                is_there = file.number == 0 and -1 <= query.line - blank.line < max(len(blank.old), 1)
                return EditAnswer(blank, None, 1.0, prompt, file.file) if query.jumps and not is_there else None
        return None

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
        if not typed or not typed.strip() or not query.edits:
            return False
        piece = query.expected
        tokens = [] if piece else self._encoded(while_typing(query.edits, typed, tokenizer.encode))
        if 0 < len(tokens) < self._model.context_tokens:
            options = Options(max_tokens=1)
            piece = next(iter(self._model.generate(heal(tokens, tokenizer), options, False, cancel, True)), None)
        rest = own.lines[query.line - own.first_line][len(typed) :] + "\n"
        return piece is not None and _is_more(piece, typed, rest)

    def _encoded(self, parts: tuple[PromptPart, ...]) -> list[int]:
        tokenizer = self._model.tokenizer
        return [*tokenizer.markup.start_ids, *tokenizer.encode("".join(part.text for part in parts))]


def best_of(proposals: list[Proposal], query: EditQuery, bar: Callable[..., float]) -> list[tuple[Proposal, float]]:
    """The few guesses that could clear the bar and that break nothing, with their log odds."""
    weights = fitted_weights()
    odds = [(each, rated(each, query, len(proposals))) for each in proposals if not each.is_certain]
    hopeful = [(it, each) for it, each in odds if weights.chance(each, 1) >= bar(it, query)]
    hopeful.sort(key=lambda it: -it[1])
    return list(islice((it for it in hopeful if is_safe(it[0].edit, it[0].file)), _MOST_SCORED))


def rated(guess: Proposal, query: EditQuery, count: int) -> float:
    return fitted_weights().log_odds(features(guess, query, count))


def _may_quote(proposal: Proposal, query: EditQuery) -> bool:
    return not proposal.file.file.is_closed or (query.closed is not None and query.closed.may_quote)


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
    query = replace(query, typed=None, expected=None, diagnostics=(), invoked=False, follows_an_accept=True)
    return replace(query, edits=(*query.edits, made), files=(changed, *others), line=line)
