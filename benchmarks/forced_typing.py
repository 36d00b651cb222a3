"""Teacher forcing on real commits: what the model and the n-grams say at each token of each added passage."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smol_lsp.inference.query import Query
from smol_lsp.inference.runtime.session import Prediction
from smol_lsp.inference.text.layout import Layout
from smol_lsp.inference.text.prompt import make_frame, split_prompt
from smol_lsp.inference.tokens.healing import agreeing
from smol_lsp.inference.tokens.tokenizer import Tokenizer
from smol_lsp.server.documents.documents import Document, Place
from smol_lsp.server.measure.changes import Addition, Change, choose_changes
from smol_lsp.server.measure.repository import Checkout, Repository
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace


@dataclass(frozen=True)
class Case:
    name: str
    text: str
    # One for each line of the text, with the lines above it typed.
    queries: list[Query]


class Forced(NamedTuple):
    tokens: list[int]
    # The first token that reaches into the passage, and how many of its bytes stand before the passage.
    first: int
    typed: int


class Step(NamedTuple):
    """The model's prediction for the token at `index`, given that many of its bytes."""

    index: int
    typed: int
    prediction: Prediction


def cases(repository: Path, since: str | None, characters: int) -> Iterator[Case]:
    history = Repository(repository)
    with tempfile.TemporaryDirectory() as folder:
        checkout = Checkout(history, Path(folder).resolve())
        workspace = Workspace(Settings(), [checkout.folder])
        workspace.documents.encoding = "utf-32"
        for change in choose_changes(history, since, characters, 0, lambda _: True):
            workspace.index.files_changed(checkout.switch_to(change.commit.parent))
            yield from _replay(change, workspace, checkout)


def forced(case: Case, layout: Layout, tokenizer: Tokenizer, budget: int) -> Forced:
    query = case.queries[0]
    frame = make_frame(query, layout, tokenizer.markup, tokenizer.encode, budget)
    head, before = split_prompt(frame, query, tokenizer.encode)
    body = tokenizer.encode(before + case.text + "\n")
    ends = np.cumsum([0, *(len(tokenizer.spellings[token]) for token in body)])
    first = int(ends.searchsorted(len(before.encode()), "right")) - 1
    return Forced([*head, *body], len(head) + first, len(before.encode()) - int(ends[first]))


def steps(passage: Forced, predictions: Sequence[Prediction], tokenizer: Tokenizer) -> Iterator[Step]:
    """One prediction for each token from the first on. Healing gives a further step for each byte typed."""
    for index, prediction in enumerate(predictions, passage.first):
        spelling = tokenizer.spellings[passage.tokens[index]]
        yield Step(index, 0, replace(prediction, logits=None))
        for typed in range(1, len(spelling) + 1):
            # Enter brings a line's indentation at once.
            if spelling[:typed].strip(b" \t") or typed == 1:
                healed = prediction.among(agreeing(spelling[:typed], tokenizer))
                yield Step(index, typed, replace(healed, logits=None))


def _replay(change: Change, workspace: Workspace, checkout: Checkout) -> Iterator[Case]:
    documents = workspace.documents
    uris = {file.path: (checkout.folder / file.path).as_uri() for file in change.files}
    for file in change.files:
        documents.open(uris[file.path], file.language, file.old or "")
    for file in change.files:
        document = documents.get(uris[file.path])
        assert document is not None
        for hunk in file.hunks:
            if (addition := file.addition(hunk)) and (file.path, hunk) in change.typed:
                queries = list(_queries(workspace, document, addition))
                if len(queries) == addition.typed.count("\n") + 1:
                    yield Case(f"{change.commit.id[:10]}:{file.path}:{hunk.new.start + 1}", addition.typed, queries)
            documents.set_text(document, file.text_after(hunk))
        checkout.save(file.path, file.new.encode())
        workspace.index.files_changed([document.path])
    for uri in uris.values():
        documents.close(uri)


def _queries(workspace: Workspace, document: Document, addition: Addition) -> Iterator[Query]:
    before = addition.before
    for line in addition.typed.split("\n"):
        workspace.documents.set_text(document, before + addition.after)
        place = Place(document, len(before), len(before))
        if before == addition.before:
            workspace.query_now(place)
            workspace.index.wait_until_current()
        if isinstance(query := workspace.query_now(place), Query):
            yield query
        before += line + "\n"
