"""Makes edits and takes the next ones, with no server. The model believes every guess, and writes nothing."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery
from smol_lsp.inference.edits.finder import EditFinder
from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.server.documents.documents import Place
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.workspace import Workspace

_TOKENIZER = SimpleNamespace(encode=str.split, markup=SimpleNamespace(start_ids=()))


class Project:
    """The first file is the one that the user starts in."""

    def __init__(self, files, language=None, probability=0.9, folder=None, **settings):
        """With a folder, the files are saved there, and all but the first are closed."""
        self.texts, self.declined, self.answers = dict(files), set(), []
        self._folder, self._language = folder or Path("/project"), language
        settings = Settings(**{"project_context": "workspace" if folder else "open"} | settings)
        self._workspace = Workspace(settings, folders=[self._folder])
        self.finder = EditFinder(SimpleNamespace(tokenizer=_TOKENIZER, context_tokens=0))
        self.finder.score = lambda *_: probability
        self._name, self._offset, self._documents = next(iter(files)), 0, {}
        for name, text in files.items() if folder else ():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        for name in [self._name] if folder else files:
            self.open(name)
        if folder:
            self.query()
            self._workspace.index.wait_until_current()

    def open(self, name):
        language = self._language or language_of_file(name)
        self._documents[name] = self._workspace.documents.open(self._uri(name), language, self.texts[name])
        return self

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

    def query(self, **changes):
        place = Place(self._documents[self._name], self._offset, self._offset)
        query = self._workspace._freeze_edit_query(place, self._workspace.settings)()
        assert isinstance(query, EditQuery), query
        return replace(query, declined=frozenset(self.declined), **changes)

    def proposals(self):
        return self.finder.propose(self.query(), CancelFlag())

    def answer(self, **changes):
        self.answers.append(self.finder.find(self.query(**changes), CancelFlag()))
        return self.answers[-1]

    def offer(self, **changes):
        """A place with no text is no offer. A closed file is opened and asked about, as the editors do."""
        answer = self.answer(**changes)
        if answer.edit and answer.file.is_closed:
            self._name = answer.file.label
            self._offset = sum(len(line) + 1 for line in self.texts[self._name].split("\n")[: answer.edit.line])
            return self.open(self._name).offer(**changes)
        return None if answer.edit is None or answer.edit.has_blank else answer.edit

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
        return (self._folder / name).as_uri()
