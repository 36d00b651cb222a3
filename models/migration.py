"""All that is known of what earlier releases stored. The rest of the code knows only today's formats."""

import json
import logging
import tempfile
from pathlib import Path
from typing import Any

from smol_lsp.models.bundle import GRAPH_FILE, GREEDY_GRAPH_FILE, MANIFEST_FILE, TOKENIZER_FILE, Shape, checksum_of
from smol_lsp.models.errors import SmolError
from smol_lsp.models.home import cache_folder, remove_folder


def remove_old_caches() -> None:
    """They hold source text. An older server may write them again, so each start looks for them."""
    for name in ("snapshots-v1", "suggestions-v1"):
        try:
            remove_folder(cache_folder() / "cache" / name)
        except SmolError as error:
            logging.getLogger(__name__).warning("%s", error)


def upgraded_manifest(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named no layout at first, and its greedy graph did not list the likeliest tokens.

    It also took Gemma's tokens for HTML tags for control tokens. Format 3 only allows more than format 2, and a hybrid
    may have no greedy graph in it. Only a GPU's bundle or Gemma's is written to, and neither needs a download. Each
    step can be made again after a kill.
    """
    if is_first := manifest["format"] == 1:
        manifest = {"layout": 1, **manifest, "format": 3}
    is_for_a_gpu = manifest["shape"]["activations"] == "float16"
    needs_graph = is_for_a_gpu and (is_first or GREEDY_GRAPH_FILE not in manifest["sizes"])
    hides_tags = is_first and "<table>" in manifest["markup"]["control_tokens"]
    if not (needs_graph or hides_tags):
        return manifest
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        staged = Path(scratch)
        if needs_graph:
            _write_greedy_graph(folder, manifest, staged)
        if hides_tags:
            _write_tokenizer(folder, manifest, staged)
        for file in list(staged.iterdir()):
            manifest["sizes"][file.name], manifest["checksums"][file.name] = file.stat().st_size, checksum_of(file)
            file.replace(folder / file.name)
        (staged / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        (staged / MANIFEST_FILE).replace(folder / MANIFEST_FILE)
    return manifest


def _write_greedy_graph(folder: Path, manifest: dict[str, Any], staged: Path) -> None:
    # Imported late, here and below: few starts need the builder.
    from smol_lsp.models.build.greedy import write_greedy_graph

    if checksum_of(folder / GRAPH_FILE) != manifest["checksums"][GRAPH_FILE]:
        raise ValueError(f"{GRAPH_FILE} is damaged")
    write_greedy_graph(folder / GRAPH_FILE, Shape(**manifest["shape"]), staged / GREEDY_GRAPH_FILE)


def _write_tokenizer(folder: Path, manifest: dict[str, Any], staged: Path) -> None:
    """The control tokens are put back into the stored tokenizer, which is then prepared as a new one is."""
    from smol_lsp.models.build.vocabulary import HTML_TAG, write_tokenizer

    definition, markup = json.loads((folder / TOKENIZER_FILE).read_bytes()), manifest["markup"]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = {token["id"]: token for token in definition["added_tokens"]}
    for name, token in markup["control_tokens"].items():
        added[token] = {"id": token, "content": name, "special": not HTML_TAG.fullmatch(name), **flags}
    definition["added_tokens"] = [added[token] for token in sorted(added)]
    markup["control_tokens"] = write_tokenizer(definition, None, manifest["shape"]["vocabulary"], staged).control_tokens
