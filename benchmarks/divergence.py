"""How far a device and a precision stray from float32 on the CPU, on the prompts that the editor gets.

    python benchmarks/divergence.py granite-4.0-350m cpu int4 SOURCE_FOLDER...
    python benchmarks/divergence.py granite-4.0-350m cuda float16 HumanEval-SingleLineInfilling.jsonl.gz

Each prompt is followed by its true answer, and the last predictions of the two models are compared.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from smol_lsp.inference.runtime import providers
from smol_lsp.inference.runtime.device import DEVICES
from smol_lsp.inference.runtime.session import NonFiniteError
from smol_lsp.inference.text.layout import possible_layouts
from smol_lsp.inference.text.prompt import make_frame, split_prompt, whole_prompt
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.models.errors import SmolError
from smol_lsp.models.store import ensure_bundle
from smol_lsp.server.measure.corpus import read_files
from smol_lsp.server.measure.tasks import humaneval_tasks, is_humaneval, source_tasks
from smol_lsp.server.settings.schema import Settings

MOST_ANSWER_TOKENS = 32
SOURCE_CURSORS = 48


class Runner:
    def __init__(self, model, device_name, precision, capacity):
        device = DEVICES[device_name]
        providers.require(device)
        self.bundle = ensure_bundle(model, precision)
        self._session = providers.open_session(self.bundle, device, None)
        self._buffer = self._session.allocate(capacity + self._session.padding)
        self._gives_every_row = device.is_host

    def logits(self, ids, rows):
        """After each of the last `rows` tokens. A GPU decodes them one by one, as it does in use."""
        if self._gives_every_row:
            predictions = self._run(0, ids, rows)
        else:
            first = len(ids) - rows + 1
            predictions = self._run(0, ids[:first], 1)
            for past in range(first, len(ids)):
                predictions += self._run(past, ids[past : past + 1], 1)
        return np.array([prediction.logits for prediction in predictions], np.float64)

    def _run(self, past, ids, rows):
        return self._session.run(self._buffer, past, ids, rows, True, None)


def log_softmax(logits):
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def read_tasks(paths, count, seed):
    tasks = [task for path in filter(is_humaneval, paths) for task in humaneval_tasks(path, count, seed)]
    if folders := [path for path in paths if not is_humaneval(path)]:
        tasks += source_tasks(read_files(folders, Settings()), count or SOURCE_CURSORS, seed, ["rest"])
    return tasks


def with_answer(task, tokenizer, budget):
    layout = possible_layouts(tokenizer.markup)[0]
    frame = make_frame(task.query, layout, tokenizer.markup, tokenizer.encode, budget)
    prompt = whole_prompt(frame, task.query, tokenizer.encode)
    # Encoded in one piece, so that the cursor splits no token.
    head, before = split_prompt(frame, task.query, tokenizer.encode)
    ids = [*head, *tokenizer.encode(before + task.truth)]
    return ids[: len(prompt) + MOST_ANSWER_TOKENS]


def measure(arguments):
    tasks = read_tasks(arguments.paths, arguments.cursors, arguments.seed)
    capacity = 2 * arguments.context_tokens + MOST_ANSWER_TOKENS
    tested = Runner(arguments.model, arguments.device, arguments.precision, capacity)
    reference = Runner(arguments.model, "cpu", "float32", capacity)
    tokenizer = Tokenizer(reference.bundle.folder, reference.bundle.markup)
    stride = max(len(tasks) // (arguments.compared or len(tasks)), 1)
    divergences, agreements, non_finite = [], [], 0
    for index, task in enumerate(tasks):
        ids = with_answer(task, tokenizer, arguments.context_tokens)
        rows = min(arguments.rows, len(ids))
        try:
            logits = tested.logits(ids, rows)
        except NonFiniteError:
            logits = np.array(np.nan)
        if not np.isfinite(logits).all():
            non_finite += 1
        elif index % stride == 0:
            expected, found = log_softmax(reference.logits(ids, rows)), log_softmax(logits)
            divergences += list((np.exp(expected) * (expected - found)).sum(axis=1))
            agreements += list(expected.argmax(axis=1) == found.argmax(axis=1))
    return {
        "model": arguments.model,
        "device": arguments.device,
        "precision": arguments.precision,
        "prompts": len(tasks),
        "promptsWithNonFiniteLogits": non_finite,
        "comparedTokens": len(divergences),
        "kl": round(float(np.mean(divergences)), 5) if divergences else None,
        "top1Agreement": round(float(np.mean(agreements)), 4) if agreements else None,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("device", choices=DEVICES)
    parser.add_argument("precision")
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="source folders or HumanEval files")
    parser.add_argument("--cursors", type=int, help=f"how many prompts ({SOURCE_CURSORS} in source, all of HumanEval)")
    parser.add_argument("--compared", type=int, help="about how many of them the slow reference runs (all)")
    parser.add_argument("--context-tokens", type=int, default=640)
    parser.add_argument("--rows", type=int, default=32, help="predictions compared at the end of each prompt")
    parser.add_argument("--seed", type=int, default=0)
    try:
        print(json.dumps(measure(parser.parse_args()), indent=1))
    except SmolError as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
