"""Whether Tab gives back the true line in an editor that closes pairs, when the model writes its true rest.

    python benchmarks/closers.py CORPUS/syntax-final

The cursors are inside pairs that the editor has closed. It also times the syntax work of each key in typed passages.
"""

import argparse
import random
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean, quantiles

from smol_lsp.inference.query import Options, Query
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.verdict import judge
from smol_lsp.server.measure.corpus import lines_of, read_files
from smol_lsp.server.settings.schema import Settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.closing_editor import as_pieces, closers_at, columns_inside_pairs, outcome, pairs_of

TYPED_PASSAGES, TYPED_LINES = 10, 10


def query_at(line, column, closers, options):
    text, start = line.file.text, line.start
    after = text[start + len(line.text) :].lstrip(" \t")
    return Query(text[: start + column][-24_000:], closers + after[:16_000], "", line.file.language, options=options)


def after_tab(query, truth):
    cursor, pieces = read_cursor(query), as_pieces(truth)
    # As in the engine, the first final verdict stands.
    verdicts = (judge(cursor, pieces[:count], 0) for count in range(1, len(pieces) + 1))
    suggestion = next(verdict for verdict in verdicts if verdict.is_final).suggestion
    typed, rest = query.before.rpartition("\n")[2], query.after.partition("\n")[0]
    return typed + (suggestion.text + suggestion.closers + rest[suggestion.replaces :] if suggestion else rest)


def tally(lines, arguments, rng):
    counts, options = Counter(), Options(multiline="never", closes_pairs=not arguments.plain)
    while counts.total() < arguments.cursors:
        line = rng.choice(lines)
        pairs = pairs_of(line.text, line.file.language)
        if columns := columns_inside_pairs(line.text, pairs):
            column = rng.choice(columns)
            closers = closers_at(pairs, column)
            result = after_tab(query_at(line, column, closers, options), line.text[column:])
            found = outcome(line.text, pairs, column, result)
            counts[found] += 1
            if found in arguments.show:
                asked = f"{line.text[:column].lstrip()}‸{closers}"
                print(found, asked, line.text.strip(), result.strip(), sep="\n    ")
    return counts


def key_milliseconds(lines, rng):
    """Each key gets an answer that differs from the last, so that its line is lexed again."""
    for first in rng.sample(range(len(lines) - TYPED_LINES), TYPED_PASSAGES):
        for line in lines[first : first + TYPED_LINES]:
            for column in range(len(line.text) - len(line.text.lstrip()), len(line.text)):
                query, pieces = (
                    query_at(line, column, "", Options(multiline="never")),
                    as_pieces(f"{line.text[column:]} {column}"),
                )
                started = time.perf_counter()
                judge(read_cursor(query), pieces, 0)
                yield (time.perf_counter() - started) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cursors", type=int, default=2000, help="for each language")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plain", action="store_true", help="as a client that gets plain strings")
    parser.add_argument("--show", action="append", default=[], choices=["short", "damaged"])
    arguments = parser.parse_args()
    by_language = defaultdict(list)
    for file in read_files([arguments.folder], Settings()):
        by_language[file.language] += lines_of(file)
    for language, lines in sorted(by_language.items()):
        rng = random.Random(arguments.seed)
        counts = tally(lines, arguments, rng)
        times = list(key_milliseconds(lines, rng))
        shares = f"whole {counts['whole'] / counts.total():.2%}, damaged {counts['damaged'] / counts.total():.2%}"
        print(f"{language}: {shares}; a key {fmean(times):.2f} ms, p99 {quantiles(times, n=100)[-1]:.2f} ms")


if __name__ == "__main__":
    main()
