"""A model that runs in this process: chunked prefill, drafts, and a memory of recent predictions."""

import math
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.query import Evidence, Options
from smol_lsp.inference.runtime.device import DEVICES, Device
from smol_lsp.inference.runtime.kv_cache import KvCache, Slot
from smol_lsp.inference.runtime.session import Prediction
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.inference.text.layout import Layout, possible_layouts
from smol_lsp.inference.tokens.draft import draft
from smol_lsp.inference.tokens.generate import Generation
from smol_lsp.inference.tokens.healing import Prompt
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.bundle import Bundle
from smol_lsp.models.errors import DeviceError, describe

# A request's chunk is never abandoned, so this bounds how long the next request waits behind it.
_CHUNK_SECONDS = 0.11
# An idle chunk is lost when a key interrupts it, so it should fit between two keys.
_IDLE_CHUNK_SECONDS = 0.07
# Scoring starts in a pause, so its chunks are seldom lost, and long ones read the weights less often.
_SCORING_CHUNK_SECONDS = 0.2
_REMEMBERED_PREDICTIONS = 56
_CHAT_TOKENS = 8192


class LocalModel:
    def __init__(
        self,
        bundle: Bundle,
        device: Device,
        tokenizer: Tokenizer,
        kv: KvCache,
        speed: Speed,
        context_tokens: int,
        for_next_edits: "LocalModel | None" = None,
    ) -> None:
        self._for_next_edits = for_next_edits
        self.bundle = bundle
        self.tokenizer = tokenizer
        self.layouts: Sequence[Layout] = possible_layouts(tokenizer.markup)
        self.sharpness = 1.0
        self.kv = kv
        self.speed = speed
        self.context_tokens = context_tokens
        self.identity = f"{bundle.identity}:{device.name}"
        self.device = device.name
        self.precision = bundle.precision
        # Drafts land here, and so does a superseded request's work: its successor replays it for free.
        self.predictions: OrderedDict[tuple[int, ...], Prediction] = OrderedDict()
        self._random = np.random.default_rng()

    @property
    def cache(self) -> "LocalModel":
        return self

    @property
    def windows(self) -> Sequence[object]:
        return self.kv.windows

    @windows.setter
    def windows(self, windows: Sequence[object]) -> None:
        self.kv.windows = windows

    @cached_property
    def for_chat(self) -> "LocalModel":
        device, spare = DEVICES[self.device], self.kv.spare_rows
        tokens = min(_CHAT_TOKENS, self.bundle.shape.positions - spare)
        return LocalModel(self.bundle, device, self.tokenizer, self.kv.another(tokens + spare), self.speed, tokens)

    @property
    def for_next_edits(self) -> "LocalModel":
        return self._for_next_edits or self

    def score(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        return math.exp(-self.loss(prompt, answer, cancel))

    def loss(self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag) -> float:
        predictions = (each.sharpened(self.sharpness) for each in self.predictions_of(prompt, answer, cancel))
        return -sum(map(math.log, map(Prediction.probability_of, predictions, answer)))

    def predictions_of(
        self, prompt: tuple[int, ...], answer: tuple[int, ...], cancel: CancelFlag
    ) -> Iterator[Prediction]:
        """One for each token of `answer`, given those before it."""
        tokens = prompt + answer
        slot, held = self.kv.claim(tokens)
        chunk = self.speed.chunk_within(_SCORING_CHUNK_SECONDS)
        held = self.kv.rewind(slot, min(held, len(prompt) - 1), prompt)
        held = self._prefill(slot, held, prompt, chunk // 2, chunk, cancel, interrupt=cancel)
        for start in range(len(prompt), len(tokens), self.kv.most_rows):
            wanted = tokens[start : start + self.kv.most_rows]
            ids = tokens[held : start + len(wanted) - 1]
            cancel.check()
            yield from self._pass(slot, held, ids, len(wanted), logits=False, interrupt=cancel)
            held += len(ids)

    def generate(
        self,
        prompt: Prompt,
        options: Options,
        bans_blank_line: bool,
        cancel: CancelFlag,
        is_idle_work: bool = False,
        evidence: Evidence | None = None,
    ) -> Generation:
        may_draft = not options.temperature

        def predict(tokens: tuple[int, ...], healed: bytes, logits: bool) -> Prediction:
            cancel.check()
            known = self.predictions.get(tokens)
            if known is not None and (known.logits is not None or not logits):
                self.predictions.move_to_end(tokens)
                return known
            return self._predict(prompt, tokens, healed if may_draft else None, logits, cancel, is_idle_work)

        return Generation(
            prompt, options, bans_blank_line, self.tokenizer, predict, self._random, evidence, self.sharpness
        )

    def reusable(self, tokens: tuple[int, ...]) -> int:
        return self.kv.reusable(tokens)

    def prefill(self, tokens: tuple[int, ...], cancel: CancelFlag, keeps_chunks: bool = False) -> None:
        slot, held = self.kv.claim(tokens)
        chunk = self._chunk(is_idle_work=not keeps_chunks)
        while (start := self.kv.rewind(slot, held, tokens, is_idle=True)) < len(tokens):
            cancel.check()
            ids = tokens[start : start + chunk]
            self._pass(slot, start, ids, rows=0, logits=False, interrupt=None if keeps_chunks else cancel)
            held = max(held, start + len(ids))

    def release(self, head: tuple[int, ...]) -> None:
        self.kv.release(head)

    def _predict(
        self,
        prompt: Prompt,
        tokens: tuple[int, ...],
        healed: bytes | None,
        logits: bool,
        cancel: CancelFlag,
        is_idle_work: bool,
    ) -> Prediction:
        """`healed` is None where no draft is wanted. A block's own draft is checked in as few passes as can be."""
        slot, held = self.kv.claim(tokens)
        chunk, last_chunk = self._chunk(is_idle_work), self._chunk(is_idle_work=False)
        interrupt = cancel if is_idle_work else None
        held = self.kv.rewind(slot, min(held, len(tokens) - 1), prompt.tokens)
        held = self._prefill(slot, held, tokens, last_chunk, chunk, cancel, interrupt)
        new, seconds = tokens[held:], self.speed.pass_seconds
        # Whole rows of logits are too large to keep many of.
        guesses = [] if logits else list(prompt.drafted_after(tokens)[: self.kv.most_rows - 1])
        if healed is not None and not guesses:
            guesses = draft(tokens, healed, self.tokenizer, lambda count: seconds(len(new) + count), seconds(1))
        cancel.check()
        predictions = self._pass(slot, held, [*new, *guesses], 1 + len(guesses), logits, interrupt)
        for count, prediction in enumerate(predictions):
            self.predictions[(*tokens, *guesses[:count])] = prediction
            if count < len(guesses) and not healed and guesses[count] not in prediction.tokens:
                break
        for wanted in filter(self.predictions.__contains__, self.kv.costly_to_predict(slot)):
            self.predictions.move_to_end(wanted)
        while len(self.predictions) > _REMEMBERED_PREDICTIONS:
            self.predictions.popitem(last=False)
        return predictions[0]

    def _chunk(self, is_idle_work: bool) -> int:
        return self.speed.chunk_within(_IDLE_CHUNK_SECONDS if is_idle_work else _CHUNK_SECONDS)

    def _prefill(
        self,
        slot: Slot,
        held: int,
        tokens: tuple[int, ...],
        leave: int,
        chunk: int,
        cancel: CancelFlag,
        interrupt: CancelFlag | None,
    ) -> int:
        """Computes chunks until at most `leave` tokens remain, and gives how many the slot then holds.

        The last token always remains, as the caller needs a pass that predicts after it.
        """
        while len(tokens) - held > leave:
            cancel.check()
            ids = tokens[held : min(held + chunk, len(tokens) - 1)]
            self._pass(slot, held, ids, rows=0, logits=False, interrupt=interrupt)
            held += len(ids)
        return held

    def _pass(
        self, slot: Slot, past: int, ids: Sequence[int], rows: int, logits: bool, interrupt: CancelFlag | None
    ) -> list[Prediction]:
        started = time.perf_counter()
        try:
            predictions = self.kv.extend(slot, past, ids, rows, logits, interrupt)
        except CancelledError:
            raise
        except Exception as error:
            raise DeviceError(describe(error)) from error
        self.speed.observe(len(ids), time.perf_counter() - started)
        return predictions
