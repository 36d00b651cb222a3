"""`smol-lsp models [list|show|trim|remove] [MODEL]`"""

import json
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from smol_lsp.models import catalog, store
from smol_lsp.models.bundle import TOKENIZER_ONLY
from smol_lsp.models.errors import SmolError
from smol_lsp.models.home import size_on_disk
from smol_lsp.models.inventory import Stored, stored_for, stored_models
from smol_lsp.models.sources.locate import locate
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import model_progress, out, print_rows, printable, size_text


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.action == "show":
        show(arguments.name or settings.model, arguments.json)
    elif arguments.action == "trim":
        _trim(arguments.name or settings.model, arguments.json)
    elif arguments.action == "remove":
        _remove(arguments.name, arguments.json)
    elif arguments.name:
        raise SmolError(f"`models list` takes no model. Try `smol-lsp models show {arguments.name}`.")
    else:
        _list(arguments.json)
    return 0


def show(model: str, as_json: bool = False) -> None:
    # Imported late: listing needs neither the builder nor the hub's client.
    from smol_lsp.inference.loading.calibration import stored_calibrations
    from smol_lsp.models.summary import summarize

    summary = summarize(model)
    a, calibrations = summary.architecture, stored_calibrations(store.home_of(locate(model)))
    if as_json:
        facts = {
            "name": summary.name,
            "licence": summary.licence,
            "architecture": a
            and {"family": a.model_type, "layers": a.layers, "hidden": a.hidden, "positions": a.max_positions},
            "parameters": summary.parameters,
            "downloadBytes": summary.download_bytes,
            "memoryBytes": summary.memory_bytes,
            "unusedTensors": summary.unused_tensors,
            "prompts": [{"layout": each.layout, **asdict(each)} for each in calibrations],
        }
        print(json.dumps(facts))
        return
    architecture = "a ready-made ONNX export"
    if a and summary.parameters:
        architecture = (
            f"{a.model_type}, {summary.parameters / 1e6:,.1f} million parameters, {a.layers} layers of width "
            f"{a.hidden}, up to {a.max_positions:,} tokens"
        )
    memory = ", ".join(f"{size_text(size)} in {precision}" for precision, size in summary.memory_bytes.items())
    lines = {
        "Model": summary.name,
        "Licence": summary.licence,
        "Architecture": architecture,
        "Download": size_text(summary.download_bytes) if summary.download_bytes else "none, it is on disk",
        "Memory": f"about {memory}",
        "Unused tensors": len(summary.unused_tensors),
        "Prompt": not calibrations and "chosen by a test on sample code, when the model is first loaded",
        **{f"Prompt on {each.where}": each.describe() for each in calibrations},
    }
    for label, value in lines.items():
        if value:
            out.print(printable(f"{label}: {value}"))


def _list(as_json: bool) -> None:
    stored, rows = stored_models(), []
    for entry in catalog.entries():
        own = stored_for(entry.name, stored)
        stored = [one for one in stored if one not in own]
        rows.append(_row(entry.name, entry.licence, own))
    rows += [_row(one.name, None, [one]) for one in stored]
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        row.update(
            name=printable(row["name"]),
            bytes=size_text(row["bytes"]) if row["bytes"] else "",
            built=", ".join(row["built"]),
        )
    headings = {"name": "model", "licence": "licence", "bytes": "on disk", "built": "built"}
    print_rows({key: (heading, "{}") for key, heading in headings.items()}, rows)


def _row(name: str, licence: str | None, stored: list[Stored]) -> dict[str, Any]:
    built = [precision for one in stored for precision in one.precisions]
    return {"name": name, "licence": licence, "bytes": sum(one.size for one in stored), "built": built}


def _trim(model: str, as_json: bool) -> None:
    home = store.home_of(locate(model))
    bundles, size = store.bundles_in(home), size_on_disk(home)
    if all(bundle.precision == TOKENIZER_ONLY for bundle in bundles):
        raise SmolError(f"{model} is not built, so there is nothing to trim. `smol-lsp pull` builds it.")
    with model_progress() as report:
        for bundle in (bundle for bundle in bundles if bundle.can_be_improved):
            store.rebuild(model, bundle, report)
    store.drop_download(model)
    left = size_on_disk(home)
    if as_json:
        print(json.dumps({"name": model, "freedBytes": size - left, "bytes": left}))
    else:
        out.print(printable(f"Freed {size_text(max(size - left, 0))}. {model} now takes {size_text(left)}."))


def _remove(model: str | None, as_json: bool) -> None:
    if not model:
        raise SmolError("Name the model to remove. `smol-lsp models` lists those on disk.")
    if not (stored := stored_for(model, stored_models())):
        raise SmolError(f"Nothing is stored for {model}. `smol-lsp models` lists the models on disk.")
    for one in stored:
        store.remove(one.home)
    freed = sum(one.size for one in stored)
    if as_json:
        print(json.dumps({"name": model, "freedBytes": freed}))
    else:
        out.print(printable(f"Removed {model} and freed {size_text(freed)}."))
