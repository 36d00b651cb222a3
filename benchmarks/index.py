"""What the workspace index costs: the time until it is ready, its memory, and the work that it adds to a key.

python benchmarks/index.py FOLDER FILE

FILE, in FOLDER, is the open document, and its language is the one indexed. No model runs. Each key makes its query, and
re-ranks three steps of as many tokens as a step can list, which is more than most keys need.
"""

import argparse
import random
import re
import threading
import time
from pathlib import Path

import numpy as np
import psutil

from smol_lsp.inference.query import Query
from smol_lsp.inference.ranking.ranker import rerank
from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.models.bundle import MOST_LISTED
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import read_text
from smol_lsp.server.workspace import Workspace

_KEYS = 600
_STEPS_A_KEY = 3


class Typist:
    def __init__(self, folder: Path, file: Path, project_context: str) -> None:
        self.workspace = Workspace(Settings(project_context=project_context), [folder])
        self.workspace.documents.encoding = "utf-32"
        self.text = read_text(file)
        self._document = self.workspace.documents.open(file.as_uri(), language_of_file(file.name), self.text)
        self._tokens = sorted({token.encode() for token in re.findall(r" ?\w+|[^\w\s]", self.text)})

    def key(self, offset: int) -> float:
        rng = random.Random(offset)
        steps = [rng.sample(self._tokens, MOST_LISTED) for _ in range(_STEPS_A_KEY)]
        probabilities = np.full(MOST_LISTED, 1 / MOST_LISTED, np.float32)
        started = time.perf_counter()
        query = self.workspace.query_now(Place(self._document, offset, offset))
        assert isinstance(query, Query)
        for step, spellings in enumerate(steps):
            rerank(self.text[offset - 100 : offset + 4 * step].encode(), b"", spellings, probabilities, query.evidence)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("file", type=lambda name: Path(name).resolve())
    arguments = parser.parse_args()
    without, indexed = (Typist(arguments.folder, arguments.file, context) for context in ("open", "workspace"))
    first = len(indexed.text) // 2
    without.key(first)

    process = psutil.Process()
    sizes = [process.memory_info().rss]
    started = time.perf_counter()
    indexed.key(first)
    waiting = threading.Thread(target=indexed.workspace.index.wait_until_current)
    waiting.start()
    while waiting.is_alive():
        sizes.append(process.memory_info().rss)
        waiting.join(0.01)
    ready = time.perf_counter() - started
    sizes.append(process.memory_info().rss)
    kept, peak = ((size - sizes[0]) / 2**20 for size in (sizes[-1], max(sizes)))
    print(f"Ready in {ready:.1f} s. It adds {kept:.0f} MiB, and {peak:.0f} at most.")

    # Taking turns gives both the same share of a noisy machine's moods, and of the caches that they share.
    waits: dict[Typist, list[float]] = {without: [], indexed: []}
    for offset in range(first, first + _KEYS):
        for typist in (without, indexed) if offset % 2 else (indexed, without):
            waits[typist].append(typist.key(offset))
    with_it, without_it = (1000 * np.mean(waits[typist]) for typist in (indexed, without))
    print(f"A key takes {with_it:.2f} ms, and {without_it:.2f} with no index.")


if __name__ == "__main__":
    main()
