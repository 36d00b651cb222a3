"""The closed files that a next edit may be in. The index says which hold a name, and only those are read again."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import quote

from smol_lsp.inference.edit_query import SourceFile
from smol_lsp.inference.text.languages import language_named, language_of_file
from smol_lsp.server.index.files import LARGEST_FILE_BYTES, Stamp
from smol_lsp.server.index.index import Indexed


@dataclass(frozen=True, eq=False)
class IndexedFolder:
    indexed: Indexed
    folder: PurePath
    # As the editor spells it, which may be through a link.
    uri: str
    may_quote: bool
    # The `go.mod` above the cursor's file, where that may be read.
    go_mod: PurePath | None = None
    _labels: dict[str, list[str]] = field(default_factory=dict)

    def __contains__(self, label: str) -> bool:
        return self.folder / label in self.indexed.paths

    def labels_with(self, name: str) -> list[str]:
        if name not in self._labels:
            paths, skipped = self.indexed.paths, len(os.path.join(self.folder, ""))  # noqa: PTH118  (it adds the slash)
            found = (str(paths[number]) for number in self.indexed.ngrams.texts_with(name))
            self._labels[name] = [each[skipped:].replace(os.sep, "/") for each in found]
        return self._labels[name]

    def read(self, label: str) -> SourceFile:
        language = language_named(language_of_file(label))
        return SourceFile(
            f"{self.uri}/{quote(os.fsencode(label))}", self._text(self.folder / label), language, 0, label, True
        )

    def go_module(self, folder: str) -> str:
        found = re.search(r"(?m)^module\s+(\S+)", self._text(self.go_mod)) if self.go_mod else None
        if not (found and self.go_mod and (self.folder / folder).is_relative_to(self.go_mod.parent)):
            return ""
        return str(PurePosixPath(found[1], *(self.folder / folder).relative_to(self.go_mod.parent).parts))

    def _text(self, path: PurePath) -> str:
        """It was permitted when it was indexed, but a link or a pipe may have taken its place."""
        with suppress(OSError):
            file = Path(path)
            status = file.stat()
            if file.resolve() == file and file.is_file() and status.st_size <= LARGEST_FILE_BYTES:
                return self.indexed.read(path, Stamp(status.st_size, status.st_mtime_ns, status.st_ino))
        return ""
