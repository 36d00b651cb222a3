"""Chooses each query's prompt: the best one that the device can compute in time."""

from dataclasses import dataclass

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.model.interface import Cache, Model
from smol_lsp.inference.query import Query
from smol_lsp.inference.text.layout import layout_for
from smol_lsp.inference.text.prompt import Frame, fill, following, make_frame, whole_prompt
from smol_lsp.inference.tokens.healing import Prompt, heal

# The prefill that an automatic request waits for when a warm prompt is at hand, and when none is.
_PATIENCE_SECONDS = 0.12
_COLD_SECONDS = 0.5
_SMALLEST_CONTEXT = 128
# Where the full context takes long, this much comes first, so that a short pause is not wasted.
_FIRST_CONTEXT = 640
_LONG_SECONDS = 2.0
# A stale suffix beats a small context, unless the cursor has moved down into it. `eval --stale-lines` compares them.
_MOST_STALE_CHARACTERS = 1200
_MOST_LINES_PASSED = 2
_RECOGNISED_CHARACTERS = 120
_REMEMBERED_FRAMES = 12
_MOST_SHORT_PLANS = 12


@dataclass(frozen=True)
class Plan:
    frame: Frame
    prompt: Prompt


class Planner:
    def __init__(self, model: Model) -> None:
        self._model = model
        # Newest last, each with the key of the document that it belongs to.
        self._frames: list[tuple[object, Frame]] = []
        self._short_plans = 0

    def plan(self, query: Query) -> Plan:
        plan = self._fresh(query, self._model.context_tokens) if query.invoked else self._in_time(query)
        self._short_plans = self._short_plans + 1 if plan.frame.budget < self._model.context_tokens else 0
        return self._remember(query, plan)

    def grow(self, query: Query, cancel: CancelFlag) -> None:
        """Idle work: prefills the full, current prompt, for later requests to move to."""
        if (cache := self._model.cache) is None:
            return
        full = self._model.context_tokens
        known = self._known(query)
        has_warm = any(plan.frame.budget >= _FIRST_CONTEXT and self._seconds(plan) <= _COLD_SECONDS for plan in known)
        if full > _FIRST_CONTEXT and not has_warm and self._seconds(self._best(query, known, full)) > _LONG_SECONDS:
            self._grow_to(_FIRST_CONTEXT, query, cache, cancel)
        self._grow_to(full, query, cache, cancel)
        self._short_plans = 0

    @property
    def is_starved(self) -> bool:
        """Whether typing has long left no time for the full context. Then that comes before other idle work."""
        return self._short_plans >= _MOST_SHORT_PLANS

    def _grow_to(self, budget: int, query: Query, cache: Cache, cancel: CancelFlag) -> None:
        known = self._known(query)
        best = self._remember(query, self._best(query, known, budget))
        cache.prefill(best.prompt.tokens, cancel, keeps_chunks=self.is_starved)
        outgrown = [(_key(query), plan.frame) for plan in known if plan.frame != best.frame]
        self._frames = [entry for entry in self._frames if entry not in outgrown]
        for head in {frame.head for _, frame in outgrown} - {best.frame.head}:
            cache.release(head)

    def _in_time(self, query: Query) -> Plan:
        cache = self._model.cache
        known = self._known(query)
        best = self._best(query, known, self._model.context_tokens)
        if cache is None or self._seconds(best) <= _PATIENCE_SECONDS:
            return best
        # The largest that is warm, or else the largest that is worth a longer wait.
        candidates = [best, *reversed(known)]
        for patience in (_PATIENCE_SECONDS, _COLD_SECONDS):
            ready = [plan for plan in candidates if self._seconds(plan) <= patience]
            if ready:
                return max(ready, key=lambda plan: plan.frame.budget)
        affordable = max(cache.speed.tokens_within(_COLD_SECONDS), _SMALLEST_CONTEXT)
        if best.frame.budget <= query.options.budgets.cold_prompt_ratio * affordable:
            return best
        small = self._fresh(query, affordable)
        return min([*candidates, small], key=self._seconds)

    def _best(self, query: Query, known: list[Plan], budget: int) -> Plan:
        """A frame of this size with the current suffix: the one in use until it is old, or else a new one."""
        cache, suffix = self._model.cache, following(query)
        lifetime = query.options.budgets.characters_a_prefill_second * (
            cache.speed.pass_seconds(budget) if cache else 1
        )
        for plan in reversed(known):
            frame = plan.frame
            if frame.budget == budget and frame.following == suffix and _distance(frame, query) <= lifetime:
                return plan
        return self._fresh(query, budget)

    def _known(self, query: Query) -> list[Plan]:
        key, encode = _key(query), self._model.tokenizer.encode
        nearby = (f for k, f in self._frames if k == key and _is_near(f, query))
        return [self._healed(frame, tokens) for frame in nearby if (tokens := fill(frame, query, encode))]

    def _fresh(self, query: Query, budget: int) -> Plan:
        tokenizer = self._model.tokenizer
        layout = layout_for(query.options.prompt_style, self._model.layouts, tokenizer.markup)
        frame = make_frame(query, layout, tokenizer.markup, tokenizer.encode, budget)
        # A model can't predict from nothing.
        return self._healed(frame, whole_prompt(frame, query, tokenizer.encode) or tokenizer.encode("\n"))

    def _healed(self, frame: Frame, tokens: list[int]) -> Plan:
        has_own_text = len(tokens) != len(frame.head)
        return Plan(frame, heal(tokens, self._model.tokenizer) if has_own_text else Prompt(tuple(tokens)))

    def _seconds(self, plan: Plan) -> float:
        cache, tokens = self._model.cache, plan.prompt.tokens
        return cache.speed.pass_seconds(len(tokens) - cache.reusable(tokens)) if cache else 0.0

    def _remember(self, query: Query, plan: Plan) -> Plan:
        entry = (_key(query), plan.frame)
        self._frames = [*(other for other in self._frames[-_REMEMBERED_FRAMES:] if other != entry), entry]
        return plan


def _key(query: Query) -> object:
    """What a frame depends on, besides the text that it checks itself."""
    return query.document, query.path, query.language, query.options.prompt_style, query.lead_in


def _is_near(frame: Frame, query: Query) -> bool:
    lines, now = frame.following.split("\n", _MOST_LINES_PASSED), following(query)
    openings = ("\n".join(lines[passed:])[:_RECOGNISED_CHARACTERS] for passed in range(len(lines)))
    return _distance(frame, query) <= _MOST_STALE_CHARACTERS and any(opening in now for opening in openings)


def _distance(frame: Frame, query: Query) -> int:
    return abs(query.before.rfind("\n") + 1 - frame.line_start)
