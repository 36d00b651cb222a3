"""A built model on disk: its files, and the manifest that describes and vouches for them."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

from smol_lsp.models.errors import SmolError

FORMAT_VERSION = 1
# Raise this when the builder's output changes, so that users' bundles are built again.
BUILDER_VERSION = 1
# Raise this when `int8` gets faster or smaller. Earlier bundles stay in use, with their caches, until `models trim`.
INT8_LAYOUT = 2
MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
GREEDY_GRAPH_FILE = "greedy.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"
VOCABULARY_FILE = "vocabulary.npz"
PROBE_FILE = "probe.npz"
# The precision of a bundle without weights, for a model that runs elsewhere.
TOKENIZER_ONLY = "tokenizer"
# Control tokens, though its files list them as ordinary ones.
CODE_LLAMA_MARKERS = ("▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>")


class DamagedBundleError(SmolError):
    """The bundle is not whole, so it should be built again."""


@dataclass(frozen=True)
class Shape:
    layers: int
    kv_heads: int
    head_size: int
    vocabulary: int
    positions: int
    activations: str


@dataclass(frozen=True)
class Markup:
    """What the tokenizer offers for laying out a prompt."""

    control_tokens: dict[str, int]
    start_ids: list[int]
    # The chat template's text before and after a user's turn, ending where the answer starts.
    chat: list[str] | None


@dataclass(frozen=True)
class Bundle:
    folder: Path
    model: str
    precision: str
    shape: Shape
    markup: Markup
    sizes: dict[str, int]
    checksums: dict[str, int]
    layout: int

    @property
    def can_be_improved(self) -> bool:
        return self.precision == "int8" and self.layout < INT8_LAYOUT

    @property
    def identity(self) -> str:
        """Differs between any two bundles that could answer differently."""
        return f"{self.folder.parent.name}/{self.folder.name}:{zlib.crc32(json.dumps(self.checksums).encode()):08x}"

    def changed_files(self) -> list[str]:
        """Reads every byte."""
        return [name for name, checksum in self.checksums.items() if _checksum(self.folder / name) != checksum]


def bundle_folders(home: Path, precision: str) -> list[Path]:
    """Where this builder puts a bundle, and then where each earlier one did. `home` names the revision."""
    later = [home / f"{precision}-v{version}" for version in range(BUILDER_VERSION, 1, -1)]
    return [*later, home / precision]


def seal(folder: Path, model: str, precision: str, shape: Shape, markup: Markup) -> None:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    manifest = {
        "format": FORMAT_VERSION,
        "model": model,
        "precision": precision,
        "layout": INT8_LAYOUT if precision == "int8" else 1,
        "shape": asdict(shape),
        "markup": asdict(markup),
        "sizes": {path.name: path.stat().st_size for path in files},
        "checksums": {path.name: _checksum(path) for path in files},
    }
    (folder / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def open_bundle(folder: Path) -> Bundle:
    try:
        manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
        if manifest["format"] > FORMAT_VERSION:
            raise SmolError(
                f"{folder} was built by a newer smol-lsp (format {manifest['format']}). "
                "Upgrade smol-lsp, or delete that folder."
            )
        bundle = Bundle(
            folder,
            manifest["model"],
            manifest["precision"],
            Shape(**manifest["shape"]),
            Markup(**manifest["markup"]),
            manifest["sizes"],
            manifest["checksums"],
            int(manifest.get("layout", 1)),
        )
        resized = [name for name, size in bundle.sizes.items() if (folder / name).stat().st_size != size]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedBundleError(f"The bundle in {folder} is incomplete: {error}") from error
    if resized:
        raise DamagedBundleError(f"In the bundle {folder}, {resized[0]} has the wrong size.")
    return bundle


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            checksum = zlib.crc32(block, checksum)
    return checksum
