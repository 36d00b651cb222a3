"""The user's source files, as material to measure on."""

import os
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from smol_lsp.inference.text.languages import language_of_file
from smol_lsp.models.errors import SmolError
from smol_lsp.server.index.files import LARGEST_FILE_BYTES, SKIPPED_FOLDERS
from smol_lsp.server.permission.permissions import Permissions, Policy
from smol_lsp.server.permission.secrets import holds_private_key
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.text_files import read_text

# Past this, a line is generated or minified rather than typed.
LONGEST_LINE = 200


@dataclass(frozen=True)
class SourceFile:
    path: Path
    # The folder that it was found in.
    root: Path
    language: str
    text: str

    @property
    def label(self) -> str:
        return self.path.relative_to(self.root).as_posix().encode(errors="replace").decode()


@dataclass(frozen=True)
class Line:
    file: SourceFile
    start: int
    text: str


def read_files(paths: Sequence[Path], settings: Settings) -> list[SourceFile]:
    """Those that would get suggestions."""
    permissions = Permissions(Policy((), settings.exclude))
    files = []
    for given in paths:
        if not given.exists():
            raise SmolError(f"{given} does not exist.")
        root = given.absolute() if given.is_dir() else given.absolute().parent
        for path in _walk(root) if given.is_dir() else [given.absolute()]:
            language = language_of_file(path.name)
            if not language or permissions.of(path).refusal or settings.disables(language, path):
                continue
            with suppress(SmolError, OSError):
                if path.stat().st_size <= LARGEST_FILE_BYTES and not holds_private_key(text := read_text(path)):
                    files.append(SourceFile(path, root, language, text))
    if not any(file.text.strip() for file in files):
        raise SmolError(f"No readable source file in a known language was found in {', '.join(map(str, paths))}.")
    return files


def lines_of(file: SourceFile) -> list[Line]:
    lines, start = [], 0
    for text in file.text.split("\n"):
        if text.strip() and len(text) <= LONGEST_LINE:
            lines.append(Line(file, start, text.rstrip()))
        start += len(text) + 1
    return lines


def sample_lines(files: Sequence[SourceFile], count: int, rng: random.Random, first: int | None = None) -> list[Line]:
    """Languages get equal shares. Within one, every line that isn't blank is as likely."""
    by_language: defaultdict[str, list[Line]] = defaultdict(list)
    for file in files:
        by_language[file.language] += lines_of(file)[:first]
    pools = [lines for _, lines in sorted(by_language.items()) if lines]
    if not pools:
        raise SmolError(f"The source has no line of 1 to {LONGEST_LINE} characters.")
    return [rng.choice(pools[index % len(pools)]) for index in range(count)]


def _walk(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if name not in SKIPPED_FOLDERS and name[0] != ".")
        yield from (Path(folder, name) for name in sorted(names))
