"""Fetches a model from Hugging Face. No other code in `models` uses the network."""

import errno
import hashlib
import io
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import (
    HfApi,
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

from smol_lsp.models.errors import DamagedFileError, SmolError
from smol_lsp.models.families import Architecture, read_architecture
from smol_lsp.models.progress import Progress, Report
from smol_lsp.models.sources.checkpoint import SHARD_INDEX_FILE, SINGLE_SHARD_FILE, read_json, shard_index
from smol_lsp.models.sources.locate import HubModel
from smol_lsp.models.tensors import Shapes, check_tensors, decoder_name, used_tensors

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_ANSWER_SECONDS = 15
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EFBIG)


@dataclass(frozen=True)
class RemoteFile:
    name: str
    size: int
    sha256: str | None


@dataclass(frozen=True)
class DownloadPlan:
    """What a download would bring, known from the config and the headers."""

    architecture: Architecture
    shapes: Shapes
    files: list[RemoteFile]


class Repository:
    """Fetches data files only, never a model's code. Files that are already whole are kept."""

    def __init__(self, location: HubModel, folder: Path, report: Report) -> None:
        self._id, self._folder, self._report = location.repository, folder, report
        self._seconds = min(_ANSWER_SECONDS, constants.HF_HUB_ETAG_TIMEOUT)
        report(Progress("downloading", f"asking for {self._id}"))
        with _explained(self._id):
            info = HfApi().model_info(self._id, revision=location.revision, timeout=self._seconds)
        self._revision = info.sha or location.revision
        self._names = {sibling.rfilename for sibling in info.siblings or ()}
        self.licence: str | None = info.card_data.license if info.card_data else None

    def plan(self) -> DownloadPlan:
        with _explained(self._id):
            self._fetch(self._describe("config.json"))
            architecture = read_architecture(read_json(self._folder / "config.json"))
            shards = self._shards(architecture)
            shapes = {name: shape for shard in shards for name, shape in self._header(shard).items()}
            check_tensors(architecture, shapes)
            return DownloadPlan(architecture, shapes, [*self._tokenizer_files(), *map(self._describe, shards)])

    def fetch_model(self) -> None:
        files = self.plan().files
        missing = sum(file.size for file in files if not (self._folder / file.name).exists())
        self._drop_partial_files()
        if missing > (free := shutil.disk_usage(self._folder).free):
            raise OSError(errno.ENOSPC, f"the download needs {missing / 1e6:.0f} MB and {free / 1e6:.0f} MB are free")
        with _explained(self._id):
            for index, file in enumerate(files):
                self._fetch(file, sum(each.size for each in files[:index]), sum(each.size for each in files))

    def fetch_tokenizer(self) -> None:
        with _explained(self._id):
            for file in self._tokenizer_files():
                self._fetch(file)

    def _tokenizer_files(self) -> list[RemoteFile]:
        required, *optional = _TOKENIZER_FILES
        return [self._describe(name) for name in (required, *(name for name in optional if name in self._names))]

    def _shards(self, architecture: Architecture) -> list[str]:
        if SINGLE_SHARD_FILE in self._names:
            return [SINGLE_SHARD_FILE]
        if SHARD_INDEX_FILE not in self._names:
            raise self._lacks("safetensors weights")
        self._fetch(self._describe(SHARD_INDEX_FILE))
        used = used_tensors(architecture)
        return sorted({file for name, file in shard_index(self._folder).items() if decoder_name(name) in used})

    def _header(self, shard: str) -> Shapes:
        try:
            header = HfApi().parse_safetensors_file_metadata(
                self._id, shard, revision=self._revision, timeout=self._seconds
            )
        except errors.SafetensorsParsingError as error:
            raise self._wrong_file(shard, "is not a safetensors file") from error
        return {decoder_name(name): tuple(tensor.shape) for name, tensor in header.tensors.items()}

    def _describe(self, name: str) -> RemoteFile:
        """Also finds a stalled hub in seconds, which the library's download would retry for minutes."""
        if name not in self._names:
            raise self._lacks(name)
        about = get_hf_file_metadata(hf_hub_url(self._id, name, revision=self._revision), timeout=self._seconds)
        # Large files are tagged with their SHA-256.
        return RemoteFile(name, about.size or 0, about.etag if re.fullmatch("[0-9a-f]{64}", about.etag or "") else None)

    def _fetch(self, remote: RemoteFile, done: int = 0, total: int = 0) -> None:
        """`done` of the model's `total` bytes came before this file. With no total, it has no progress."""

        def on_bytes(received: float) -> None:
            if total:
                message = f"{self._id} ({total / 1e6:.0f} MB)"
                self._report(Progress("downloading", message, min((done + received) / total, 1)))

        path = self._folder / remote.name
        hf_hub_download(
            self._id,
            remote.name,
            revision=self._revision,
            local_dir=self._folder,
            etag_timeout=self._seconds,
            tqdm_class=_reporting_bar(on_bytes),
        )
        if fault := _fault(path, remote):
            path.unlink()
            raise self._wrong_file(remote.name, fault)

    def _drop_partial_files(self) -> None:
        """A killed download leaves them, and the library never resumes from them."""
        for path in self._folder.glob(".cache/**/*.incomplete"):
            path.unlink()

    def _lacks(self, what: str) -> SmolError:
        return SmolError(
            f"{self._id} has no {what}. Choose another model, or download its GGUF or ONNX file "
            "and set `model` to that path."
        )

    def _wrong_file(self, name: str, fault: str) -> SmolError:
        return SmolError(
            f"{name} from {constants.ENDPOINT} {fault}. A proxy or a sign-in page may be in the way: "
            "check the network, then try again."
        )


def offline_copy(location: HubModel, with_weights: bool) -> Path | None:
    """The model's folder in Hugging Face's own cache, where HF_HUB_OFFLINE leaves no other way to get it."""
    found = try_to_load_from_cache(location.repository, _TOKENIZER_FILES[0], revision=location.revision)
    if not constants.HF_HUB_OFFLINE or not isinstance(found, str):
        return None
    folder = Path(found).parent
    return folder if not with_weights or any(folder.glob("*.safetensors")) else None


def _fault(path: Path, remote: RemoteFile) -> str | None:
    if path.suffix == ".json":
        try:
            read_json(path)
        except DamagedFileError:
            return "is not valid JSON"
    with path.open("rb") as file:
        if remote.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != remote.sha256:
            return "doesn't match its checksum"
    return None


def _reporting_bar(on_bytes: Callable[[float], None]) -> type[tqdm]:
    class ReportingBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            self._received = options.get("initial") or 0
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self._received += n or 0
            on_bytes(self._received)

    return ReportingBar


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    hub = constants.ENDPOINT
    try:
        yield
    except errors.GatedRepoError as error:
        raise SmolError(f"{repository} is gated. Accept its terms on {hub}, set HF_TOKEN, then try again.") from error
    except errors.HfHubHTTPError as error:
        raise SmolError(_refusal(repository, error)) from error
    except errors.OfflineModeIsEnabled as error:
        raise SmolError(f"{repository} is not on disk and HF_HUB_OFFLINE is set. Unset it, then try again.") from error
    except (httpx2.HTTPError, OSError, ValueError, TypeError, KeyError) as error:
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise
        raise SmolError(
            f"Could not download {repository} from {hub}: {_cause(error)}. Check the "
            "network (HTTPS_PROXY, SSL_CERT_FILE and HF_ENDPOINT are honoured), then try again."
        ) from error


def _refusal(repository: str, error: errors.HfHubHTTPError) -> str:
    hub, status = constants.ENDPOINT, error.response.status_code
    if status == 401 and "authorization" in error.response.request.headers:
        return f"{hub} refused your Hugging Face token. Renew it, or unset HF_TOKEN and run `hf auth logout`."
    if status in (401, 404):
        return f"{hub} has no model {repository}. Check the name, or set HF_TOKEN if it is private."
    # Mirrors say 403 of a name that they don't have.
    fix = "Check the name" if status == 403 else "Try again later"
    return f"{hub} refused {repository} (HTTP {status}). {fix}, or set HF_ENDPOINT to another mirror."


def _cause(error: Exception) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "it stopped answering"
    if isinstance(error, httpx2.RemoteProtocolError) or "Consistency check" in str(error):
        return "the transfer was cut short"
    if isinstance(error, json.JSONDecodeError):
        return "it answered with something other than JSON, such as a sign-in page"
    return str(error).rstrip(".") or type(error).__name__
