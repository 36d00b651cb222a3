"""All that is known of what earlier releases stored. The rest of the code knows only today's formats."""

import json
import uuid
from pathlib import Path
from typing import Any

from smol_lsp.models.bundle import GRAPH_FILE, GREEDY_GRAPH_FILE, MANIFEST_FILE, Shape, checksum_of
from smol_lsp.models.home import cache_folder, remove_folder


def remove_old_caches() -> None:
    """They hold source text. An older server may write them again, so each start looks for them."""
    for name in ("snapshots-v1", "suggestions-v1"):
        remove_folder(cache_folder() / "cache" / name)


def upgraded_manifest(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named no layout at first, and its greedy graph did not list the likeliest tokens.

    Only a GPU's bundle is written to, and it needs no download. Each step can be made again after a kill.
    """
    if manifest["format"] != 1:
        return manifest
    manifest = {"layout": 1, **manifest, "format": 2}
    shape = Shape(**manifest["shape"])
    if shape.activations == "float16":
        # Imported late, as it needs the ONNX library.
        from smol_lsp.models.build.greedy import write_greedy_graph

        if checksum_of(folder / GRAPH_FILE) != manifest["checksums"][GRAPH_FILE]:
            raise ValueError(f"{GRAPH_FILE} is damaged")
        staged = folder / f".{uuid.uuid4().hex}"
        write_greedy_graph(folder / GRAPH_FILE, shape, staged)
        manifest["sizes"][GREEDY_GRAPH_FILE] = staged.stat().st_size
        manifest["checksums"][GREEDY_GRAPH_FILE] = checksum_of(staged)
        staged.replace(folder / GREEDY_GRAPH_FILE)
        staged.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        staged.replace(folder / MANIFEST_FILE)
    return manifest
