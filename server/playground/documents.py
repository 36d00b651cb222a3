"""The texts that the page may open: a copy of the user's file, and the samples."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.models.errors import SmolError
from smol_lsp.server.command_query import query_in
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import read_text
from smol_lsp.server.workspace import Workspace

# A browser lays out the whole of a text area again at each key.
MOST_CHARACTERS = 500_000
_CURSOR = "‸"


@dataclass(frozen=True)
class Offered:
    # Those with one title are a project, and are open together.
    title: str
    uri: str
    language: str
    # The cursor is between these two.
    before: str
    after: str
    hint: str
    # Where the user may choose another.
    languages: tuple[str, ...] = ()

    @property
    def is_users(self) -> bool:
        return self.uri.startswith("file:")


def samples() -> list[Offered]:
    table = tomllib.loads(files(__package__).joinpath("samples.toml").read_text(encoding="utf-8"))
    offered = []
    for name, sample in table.items():
        before, _, after = sample["text"].partition(_CURSOR)
        uri, language, languages = f"untitled:{name}", language_of_file(name), tuple(sample.get("languages", ()))
        offered.append(
            Offered(sample["title"], uri, language or languages[0], before, after, sample["hint"], languages)
        )
    return offered


def copy_of(file: Path, settings: Settings) -> Offered:
    """It keeps the file's URI, so that the rules for its name and its folder go on applying."""
    text = read_text(file)
    if len(text) > MOST_CHARACTERS:
        raise SmolError(f"{file} is over the playground's limit of {MOST_CHARACTERS:,} characters.")
    uri, language = file.absolute().as_uri(), language_of_file(file.name)
    # Refuses a secret or an excluded file before the page can be sent it.
    query_in(Workspace(settings), uri, language, "", text, file)
    hint = "This is a copy, which goes when the playground stops. Nothing is written to the file."
    return Offered(file.name, uri, language, "", text, hint)
