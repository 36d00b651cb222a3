"""A commit's files in a scratch folder."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from smol_lsp.server.measure.history import History

_BLOBS_AT_ONCE = 500


class Checkout:
    def __init__(self, history: History, folder: Path) -> None:
        self.folder = folder
        self._history = history
        # Each file's blob, or None where it has been saved since.
        self._files: dict[PurePosixPath, str | None] = {}

    def switch_to(self, commit: str) -> list[Path]:
        """Writes only what differs, as a branch switch does, and gives those paths."""
        wanted = self._history.files(commit)
        gone = [name for name in self._files if name not in wanted]
        for name in gone:
            self._remove(name)
        changed = {name: blob for name, blob in wanted.items() if self._files.get(name) != blob}
        self._write(changed)
        self._files = dict(wanted)
        return [self.folder / name for name in (*gone, *changed)]

    def save(self, name: PurePosixPath, text: str) -> None:
        self._files[name] = None
        self._place_for(name).write_bytes(text.encode())

    def _write(self, files: Mapping[PurePosixPath, str]) -> None:
        names = list(files)
        for start in range(0, len(names), _BLOBS_AT_ONCE):
            some = names[start : start + _BLOBS_AT_ONCE]
            for name, content in zip(some, self._history.contents([files[name] for name in some]), strict=True):
                self._place_for(name).write_bytes(content)

    def _place_for(self, name: PurePosixPath) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _remove(self, name: PurePosixPath) -> None:
        """Empty folders go too, since a file may take the name of one."""
        (self.folder / name).unlink(missing_ok=True)
        for parent in name.parents[:-1]:
            folder = self.folder / parent
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()
