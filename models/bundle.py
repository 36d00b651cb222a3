"""A built model on disk: its files, and the manifest that describes and vouches for them."""

import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

# Raise this when an earlier release could not run a new bundle. Add a step to `migration` when an earlier bundle would
# no longer run as it is.
FORMAT_VERSION = 3
# Raise this when `int8` gets faster or smaller. Slower bundles stay in use until `models trim`.
INT8_LAYOUT = 3
MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
GREEDY_GRAPH_FILE = "greedy.onnx"
WEIGHTS_FILE = "weights.bin"
TOKENIZER_FILE = "tokenizer.json"
VOCABULARY_FILE = "vocabulary.npz"
PROBE_FILE = "probe.npz"
# Beside a graph whose logits are rough. A tied head has no file of its own.
EMBEDDING_FILE, HEAD_FILE = "embedding.npy", "head.npy"
# A prediction lists at most this many tokens.
MOST_LISTED = 32
# The precision of a bundle without weights, for a model that runs elsewhere.
TOKENIZER_ONLY = "tokenizer"
# Control tokens, though its files list them as ordinary ones.
CODE_LLAMA_MARKERS = ("▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>")


@dataclass(frozen=True)
class Shape:
    # Those with a KV cache.
    layers: int
    kv_heads: int
    head_size: int
    vocabulary: int
    positions: int
    activations: str
    # The shapes of the float32 tensors that recurrent layers carry from pass to pass.
    states: Sequence[Sequence[int]] = ()

    def cache_bytes(self, tokens: int, checkpoints: int) -> int:
        row = 2 * self.layers * self.kv_heads * self.head_size * (2 if self.activations == "float16" else 4)
        return tokens * row + checkpoints * 4 * sum(map(math.prod, self.states))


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
        return [name for name, checksum in self.checksums.items() if checksum_of(self.folder / name) != checksum]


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
        "checksums": {path.name: checksum_of(path) for path in files},
    }
    (folder / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            checksum = zlib.crc32(block, checksum)
    return checksum
