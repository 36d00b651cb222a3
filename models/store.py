"""Finds a model's bundle, or makes it: once, under a lock, and whole or not at all."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from smol_lsp.models.bundle import FORMAT_VERSION, MANIFEST_FILE, TOKENIZER_ONLY, Bundle, Markup, Shape
from smol_lsp.models.catalog import DEFAULT_MODEL
from smol_lsp.models.errors import DamagedFileError, SmolError
from smol_lsp.models.home import cache_folder, remove_folder
from smol_lsp.models.migration import upgraded_manifest
from smol_lsp.models.progress import Progress, Report, ignore_progress
from smol_lsp.models.sources.locate import HubModel, Location, export_file, folder_name, folder_stem, locate

if TYPE_CHECKING:
    from smol_lsp.models.chat_template import ChatTemplate
    from smol_lsp.models.sources.checkpoint import Checkpoint

_CHECKPOINT_FOLDER = "checkpoint"
_DOWNLOADED_MARK = ".complete"
_LOCK_FILE = ".lock"
_LOCK_SECONDS = 0.2


def models_folder() -> Path:
    return cache_folder() / "models"


def home_of(location: Location) -> Path:
    return models_folder() / folder_name(location)


def ensure_bundle(model: str, precision: str, report: Report = ignore_progress) -> Bundle:
    location = locate(model)
    if export_file(model) and precision != TOKENIZER_ONLY:
        raise SmolError(f"{location.name} is a ready-made export, which can't be built in {precision}.")
    folder = home_of(location) / precision
    with suppress(OSError):
        if bundle := _open(folder):
            return bundle
    with _storing(folder.parent, report):
        if bundle := _open(folder):
            return bundle
        _remove_outdated(location, folder.parent)
        return _make(location, precision, folder, report)


def find_bundle(model: str, precision: str) -> Bundle | None:
    return next((each for each in bundles_in(home_of(locate(model))) if each.precision == precision), None)


def rebuild(model: str, bundle: Bundle, report: Report) -> Bundle:
    """The old one stays until the new one is whole."""
    with _storing(bundle.folder.parent, report):
        return _make(locate(model), bundle.precision, bundle.folder, report)


def download_folder(location: Location) -> Path:
    return home_of(location) / _CHECKPOINT_FOLDER


def drop_download(model: str) -> None:
    """Only its weights go. A local model's own files are never touched."""
    from smol_lsp.models.sources.checkpoint import leave_stub

    folder = download_folder(locate(model))
    if not (folder / _DOWNLOADED_MARK).exists():
        return
    with _storing(folder.parent):
        if (folder / _DOWNLOADED_MARK).exists():
            leave_stub(folder)
            (folder / _DOWNLOADED_MARK).unlink()
        for weights in folder.glob("*.safetensors"):
            weights.unlink()


def ensure_tokenizer(model: str, report: Report = ignore_progress) -> tuple[Path, Markup]:
    """Needs no weights, and so works for any architecture."""
    bundle = next(iter(bundles_in(home_of(locate(model)))), None) or ensure_bundle(model, TOKENIZER_ONLY, report)
    return bundle.folder, bundle.markup


def bundles_in(home: Path) -> list[Bundle]:
    bundles: list[Bundle] = []
    for manifest in sorted(home.glob(f"[!.]*/{MANIFEST_FILE}")):
        with suppress(SmolError, OSError):
            bundles += filter(None, [_open(manifest.parent)])
    return bundles


def stored_checkpoint(location: Location) -> "Checkpoint | None":
    """None where it would have to be downloaded."""
    # Imported late, here and below: a start with the bundle on disk should not pay for the builder.
    from smol_lsp.models.sources.checkpoint import ExportFolder, SafetensorsFolder

    if isinstance(location, HubModel):
        folder = download_folder(location)
        if (folder / _DOWNLOADED_MARK).exists():
            return SafetensorsFolder(folder)
        from smol_lsp.models.sources.download import offline_copy

        cached = offline_copy(location, with_weights=True)
        return SafetensorsFolder(cached) if cached else None
    if location.kind == "gguf":
        from smol_lsp.models.sources.gguf_file import GgufFile

        return GgufFile(location.path)
    return (ExportFolder if location.kind == "onnx" else SafetensorsFolder)(location.folder)


def chat_template(model: str) -> "ChatTemplate":
    """From the model's own files. Of a download, all but the weights stay."""
    from smol_lsp.models.sources.checkpoint import SafetensorsFolder

    location = locate(model)
    checkpoint = stored_checkpoint(location) or SafetensorsFolder(download_folder(location))
    if (template := checkpoint.chat_template()) is None:
        raise SmolError(
            f"{location.name} has no chat template, so it can't hold a conversation. "
            f"Use /v1/completions, or set `model` to one that has, such as {DEFAULT_MODEL}."
        )
    return template


def discard(bundle: Bundle) -> None:
    with _storing(bundle.folder.parent):
        remove_folder(bundle.folder)


def remove(home: Path) -> None:
    try:
        with FileLock(home / _LOCK_FILE, timeout=0):
            # A bundle that is in use stops this before the download has gone.
            for path in sorted(home.iterdir(), key=lambda path: path.name == _CHECKPOINT_FOLDER):
                if path.is_dir():
                    remove_folder(path)
    except Timeout:
        raise SmolError(f"Another smol-lsp is preparing the model in {home}. Try again when it is done.") from None
    except OSError as error:
        raise SmolError(f"Could not remove {home}: {error.strerror or error}. Check its permissions.") from error
    with suppress(OSError):
        (home / _LOCK_FILE).unlink(missing_ok=True)
        home.rmdir()


def _open(folder: Path) -> Bundle | None:
    """None where it is not whole."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise SmolError(f"{folder} was built by a newer smol-lsp. Upgrade smol-lsp, or delete that folder.")
        manifest = upgraded_manifest(folder, manifest)
        facts = {name: manifest[name] for name in ("model", "precision", "sizes", "checksums", "layout")}
        if all((folder / name).stat().st_size == size for name, size in manifest["sizes"].items()):
            return Bundle(folder, shape=Shape(**manifest["shape"]), markup=Markup(**manifest["markup"]), **facts)
    return None


@contextmanager
def _storing(home: Path, report: Report = ignore_progress) -> Iterator[None]:
    """Holds the model's lock."""
    try:
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / _LOCK_FILE)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_LOCK_SECONDS)
            except Timeout:
                # Reporting is also where the caller can give up.
                report(Progress("building", "waiting for another smol-lsp that is preparing this model"))
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise SmolError(
            f"Could not store the model in {models_folder()}: {error.strerror or error}. "
            "Free some space or fix the folder's permissions, or set SMOL_LSP_HOME to another folder."
        ) from error


def _remove_outdated(location: Location, home: Path) -> None:
    """Bundles built from a local model's earlier files can never be asked for again."""
    for other in home.parent.glob(f"{folder_stem(location)}-*"):
        if other != home:
            with suppress(SmolError):
                remove(other)


def _make(location: Location, precision: str, folder: Path, report: Report) -> Bundle:
    from smol_lsp.models.build.builder import build, build_tokenizer

    home = folder.parent
    staging = home / ".building"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        checkpoint = stored_checkpoint(location) or _download(location, precision != TOKENIZER_ONLY, report)
        if precision == TOKENIZER_ONLY:
            build_tokenizer(checkpoint, location.name, staging)
        else:
            build(checkpoint, location.name, precision, staging, report)
        remove_folder(folder)
        staging.rename(folder)
    except DamagedFileError:
        # The next try must fetch the files again. A local model has no such folder.
        shutil.rmtree(home / _CHECKPOINT_FOLDER, ignore_errors=True)
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    bundle = _open(folder)
    assert bundle is not None
    return bundle


def _download(location: Location, with_weights: bool, report: Report) -> "Checkpoint":
    from smol_lsp.models.sources.checkpoint import SafetensorsFolder
    from smol_lsp.models.sources.download import Repository, offline_copy

    assert isinstance(location, HubModel)
    if cached := offline_copy(location, with_weights):
        return SafetensorsFolder(cached)
    folder = download_folder(location)
    repository = Repository(location, folder, report)
    if with_weights:
        repository.fetch_model()
        (folder / _DOWNLOADED_MARK).touch()
    else:
        repository.fetch_tokenizer()
    return SafetensorsFolder(folder)
