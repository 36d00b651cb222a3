"""Rewrites the settings in the extension's package.json from the server's SCHEMA."""

import json
from pathlib import Path
from typing import Any

from smol_lsp.models import catalog
from smol_lsp.server.settings.schema import SCHEMA

MANIFEST = Path(__file__).resolve().parents[1] / "package.json"

# A cloned repository must not choose what runs, or where source text goes.
_MACHINE_ONLY = ("serverPath", "model", "endpoint", "endpointModel")
_EXTENSION_ONLY = {
    "serverPath": {
        "type": "string",
        "description": "The full path of the `smol-lsp` program. By default, the one on the PATH, "
        "or else the extension's own copy.",
        "default": "",
    }
}


def properties() -> dict[str, dict[str, Any]]:
    settings = (SCHEMA | _EXTENSION_ONLY).items()
    return {f"smol.{name}": _property(name, schema) | {"order": order} for order, (name, schema) in enumerate(settings)}


def _property(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    entry = dict(schema)
    entry["markdownDescription"] = entry.pop("description")
    entry["scope"] = "machine" if name in _MACHINE_ONLY else "window"
    if schema["default"] is None:
        entry["type"] = [schema["type"], "null"]
    if schema["type"] == "array":
        entry["items"] = {"type": "string"}
    if name == "model":
        # The extension offers these while the server is down.
        entry["examples"] = [model.name for model in catalog.entries()]
    return entry


if __name__ == "__main__":
    manifest = json.loads(MANIFEST.read_text(encoding="utf-8"))
    manifest["contributes"]["configuration"]["properties"] = properties()
    MANIFEST.write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
