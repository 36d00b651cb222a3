"""Makes edits and takes the next ones that follow, with no server. The model believes every proposal."""

from dataclasses import replace
from pathlib import PurePath
from types import SimpleNamespace

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits.finder import EditFinder
from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace


class Project:
    """The first file is the one that the user starts in."""

    def __init__(self, files, language=None, probability=0.9):
        self.texts, self.declined, self.answers = dict(files), set(), []
        self._workspace = Workspace(Settings(project_context="open"), folders=[PurePath("/project")])
        self._finder = EditFinder(SimpleNamespace(tokenizer=SimpleNamespace(encode=str.split)))
        self._finder.score = lambda *_: probability
        self._documents = {
            name: self._workspace.documents.open(self._uri(name), language or language_of_file(name), text)
            for name, text in files.items()
        }
        self._name, self._offset = next(iter(files)), 0

    def edit(self, old, new, name=None):
        name = name or self._name
        start = self.texts[name].index(old)
        return self.replace(name, start, start + len(old), new)

    def replace(self, name, start, end, new):
        self.texts[name] = self.texts[name][:start] + new + self.texts[name][end:]
        self._name, self._offset = name, start + len(new.removesuffix("\n"))
        documents = self._workspace.documents
        # Asking tells the history that this is a person, and no tool's burst of edits.
        documents.history.recent(for_next_edit=True)
        documents.set_text(self._documents[name], self.texts[name])
        documents.history.close()
        return self

    def query(self):
        place = Place(self._documents[self._name], self._offset, self._offset)
        query = self._workspace._freeze_edit_query(place, self._workspace.settings)()
        assert isinstance(query, EditQuery), query
        return replace(query, declined=frozenset(self.declined))

    def proposals(self):
        return self._finder.propose(self.query(), CancelFlag())

    def offer(self):
        query = self.query()
        self.answers.append(self._finder.find(query, CancelFlag()) if query.edits else None)
        return self.answers[-1] and self.answers[-1].edit

    def take(self, edit):
        name = next(name for name in self.texts if self._uri(name) == edit.source)
        start = sum(len(line) + 1 for line in self.texts[name].split("\n")[: edit.line])
        old, new = ("".join(line + "\n" for line in lines) for lines in (edit.old, edit.new))
        assert (self.texts[name] + "\n").startswith(old, start)
        self.replace(name, start, start + len(old), new)

    def take_all(self, most=300):
        for _ in range(most):
            if not (edit := self.offer()):
                return self.texts
            self.take(edit)
        raise AssertionError("The offers never end.")

    def _uri(self, name):
        return f"file:///project/{name}"
