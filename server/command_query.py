"""A query for a text that no editor holds."""

from dataclasses import replace

from smol_lsp.inference.query import Query
from smol_lsp.models.errors import SmolError
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace

# No query reads this far, so a command can take a file of any size.
_REACH = 2**20


def query_in(workspace: Workspace, uri: str, language: str, before: str, after: str, name: object) -> Query:
    """Where an editor would get no suggestion, the error gives `name` and the reason."""
    # Running a command is asking for one.
    workspace.configure(workspace.settings and replace(workspace.settings, enabled=True))
    workspace.documents.encoding, before = "utf-32", before[-_REACH:]
    document = workspace.documents.open(uri, language, before + after[:_REACH])
    query = workspace.query_now(Place(document, len(before), len(before)))
    if not isinstance(query, Query):
        raise SmolError(f"{name}: {query.message}")
    return query


def query_for_text(before: str, after: str, language: str) -> Query:
    """For text that is in no file."""
    return query_in(Workspace(Settings()), "untitled:", language, before, after, "The text")
