"""A query for a text that no editor holds."""

from smol_lsp.inference.query import Query
from smol_lsp.models.errors import SmolError
from smol_lsp.server.keystroke.outcome import Reason
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace.workspace import Place, Workspace


def query_in(workspace: Workspace, uri: str, language: str, before: str, after: str, name: object) -> Query:
    """Where an editor would get no suggestion, the error gives `name` and the reason."""
    workspace.documents.encoding = "utf-32"
    document = workspace.documents.open(uri, language, before + after)
    query = workspace.query_now(Place(document, len(before), len(before)))
    if not isinstance(query, Query):
        raise SmolError(f"{name}: {Reason.of(query).message}")
    return query


def query_for_text(before: str, after: str, language: str) -> Query:
    """For text that is in no file."""
    return query_in(Workspace(Settings()), "untitled:", language, before, after, "The text")
