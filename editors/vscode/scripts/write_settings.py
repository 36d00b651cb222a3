"""Rewrites the settings in the extension's package.json from the server's SCHEMA."""

import json
from pathlib import Path
from typing import Any

from smol_lsp.models import catalog
from smol_lsp.server.settings.schema import SCHEMA

MANIFEST = Path(__file__).resolve().parents[1] / "package.json"

# A cloned repository must not choose what runs, or where source text goes. Any place may keep text out.
_MACHINE_ONLY = ("serverPath", "model", "endpoint", "endpointModel")
_KEEP_OUT = ("enabled", "disabledLanguages", "exclude", "projectContext", "diskCache")
_SERVER_PATH = {
    "type": "string",
    "description": "The full path of the `smol-lsp` program. By default, the one on the PATH, "
    "or else the extension's own copy.",
    "default": "",
}


def properties() -> dict[str, dict[str, Any]]:
    return {f"smol.{name}": _property(name) | {"order": order} for order, name in enumerate([*SCHEMA, "serverPath"])}


def _property(name: str) -> dict[str, Any]:
    entry = dict(SCHEMA.get(name, _SERVER_PATH))
    entry["markdownDescription"] = entry.pop("description")
    entry["scope"] = "machine" if name in _MACHINE_ONLY else "language-overridable" if name in _KEEP_OUT else "window"
    if entry["default"] is None:
        entry["type"] = [entry["type"], "null"]
    if entry["type"] == "array":
        entry["items"] = {"type": "string"}
    if name == "model":
        # The extension offers these while the server is down.
        entry["examples"] = [model.name for model in catalog.entries()]
    return entry


if __name__ == "__main__":
    manifest = json.loads(MANIFEST.read_text(encoding="utf-8"))
    manifest["contributes"]["configuration"]["properties"] = properties()
    trust = manifest["capabilities"]["untrustedWorkspaces"]
    trust["restrictedConfigurations"] = [f"smol.{name}" for name in SCHEMA if name not in _MACHINE_ONLY + _KEEP_OUT]
    MANIFEST.write_text(json.dumps(manifest, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
