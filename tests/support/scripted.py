"""A model that writes what a test tells it to, through the real tokenizer and decoding loop."""

import re
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import Options, Query
from smol_lsp.inference.ranking.ngrams import comparable
from smol_lsp.inference.runtime.session import read_logits
from smol_lsp.inference.text.layout import possible_layouts
from smol_lsp.inference.tokens.generate import Generation
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.build.vocabulary import write_tokenizer
from support.checkpoints import TINY_CONFIG, tiny_tokenizer

CURSOR = "‸"
VOCABULARY = TINY_CONFIG["vocab_size"]


@cache
def tokenizer():
    with tempfile.TemporaryDirectory() as folder:
        return Tokenizer(Path(folder), write_tokenizer(tiny_tokenizer(), None, VOCABULARY, Path(folder)))


def readable(tokens):
    names = {token: name for name, token in tokenizer().markup.control_tokens.items()}
    return b"".join(f"«{names[t]}»".encode() if t in names else tokenizer().spellings[t] for t in tokens).decode(
        errors="replace"
    )


def evidence_text(evidence):
    """All that its tables hold."""
    original = bytes.maketrans(comparable(bytes(range(256))), bytes(range(256)))
    tables = (*evidence.recent, *evidence.file, *evidence.project)
    return b"".join(table.text for table in tables).translate(original).decode()


class ScriptedModel:
    """`script` is text, or pairs of text and probability. It is written a byte at a time, then ended."""

    cache = None
    context_tokens, sharpness = 640, 1.0
    identity, device, precision = "scripted", "cpu", "float32"

    def __init__(self, script=""):
        self.tokenizer = tokenizer()
        self.layouts = possible_layouts(self.tokenizer.markup)
        self.script = script
        self.prompts = []
        self.steps = 0
        # What it says of any next edit, and the diffs that it was asked about.
        self.probability = 1.0
        self.scored = []
        self.started = threading.Event()
        # While this is clear, a step waits as a long pass would.
        self.may_step = threading.Event()
        self.may_step.set()

    @property
    def prompt_text(self):
        return readable(self.prompts[-1].tokens) + self.prompts[-1].typed.decode(errors="replace")

    @property
    def for_next_edits(self):
        return self

    @property
    def for_chat(self):
        return self

    def score(self, prompt, answer, cancel):
        self.scored.append(readable(prompt + answer))
        self.started.set()
        while not self.may_step.wait(0.002):
            cancel.check()
        return self.probability

    def generate(self, prompt, options, bans_blank_line, cancel, is_idle_work=False, evidence=None):
        self.prompts.append(prompt)
        self.evidence = evidence
        if not is_idle_work:
            self.last_cancel = cancel
        planned = [*((byte, 1.0) for byte in prompt.typed), *self._tokens()]

        def predict(tokens, healed, needs_logits):
            self.started.set()
            while not self.may_step.wait(0.002):
                cancel.check()
            cancel.check()
            self.steps += 1
            written = list(tokens[len(prompt.tokens) :])
            on_script = len(written) < len(planned) and written == [token for token, _ in planned[: len(written)]]
            end = self.tokenizer.markup.control_tokens["<|endoftext|>"]
            token, probability = planned[len(written)] if on_script else (end, 1.0)
            logits = np.full(VOCABULARY, -np.inf, np.float32)
            if probability < 1:
                # The rest is spread over tokens that spell nothing.
                logits[-10:] = np.log((1 - probability) / 10)
            logits[token] = np.log(probability)
            return read_logits(logits)

        # A script that names its probabilities names those after re-ranking.
        ranking = evidence if isinstance(self.script, str) else None
        return Generation(prompt, options, bans_blank_line, self.tokenizer, predict, np.random.default_rng(0), ranking)

    def _tokens(self):
        controls = self.tokenizer.markup.control_tokens
        for text, probability in [(self.script, 1.0)] if isinstance(self.script, str) else self.script:
            parts = re.split(r"(<\|\w+\|>)", text)
            tokens = [token for part in parts for token in ([controls[part]] if part in controls else part.encode())]
            yield from zip(tokens, [probability, *[1.0] * len(tokens)], strict=False)


def query_at(marked, language="python", invoked=True, after_accept=False, **options):
    before, after = marked.split(CURSOR)
    options = Options(**{"max_tokens": 400} | options)
    return Query(before, after, language=language, invoked=invoked, after_accept=after_accept, options=options)


def after_tab(marked, script, language="python", **options):
    """The text once the suggestion is accepted, with the cursor marked, or None where there is none."""
    query = query_at(marked, language, **options)
    suggestions = Engine(ScriptedModel(script)).complete(query, CancelFlag()).suggestions
    if not suggestions:
        return None
    first = suggestions[0]
    return query.before + first.text + CURSOR + first.closers + query.after[first.replaces :]
