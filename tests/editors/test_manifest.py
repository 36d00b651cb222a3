"""The extension's settings page says what the server's SCHEMA says."""

import json
import runpy

from editors.drivers.manual import REPOSITORY

from smol_lsp.server.settings.schema import SCHEMA

SCRIPT = "editors/vscode/scripts/write_settings.py"
MANIFEST = json.loads((REPOSITORY / "editors/vscode/package.json").read_text(encoding="utf-8"))
PROPERTIES = MANIFEST["contributes"]["configuration"]["properties"]


def test_the_manifest_is_what_the_schema_generates():
    assert runpy.run_path(str(REPOSITORY / SCRIPT))["properties"]() == PROPERTIES, f"Run `python {SCRIPT}`."


def test_every_part_of_the_schema_reaches_the_manifest():
    assert PROPERTIES.keys() == {f"smol.{name}" for name in [*SCHEMA, "serverPath"]}
    for name, schema in SCHEMA.items():
        entry = PROPERTIES[f"smol.{name}"]
        kind = entry["type"][0] if schema["default"] is None else entry["type"]
        as_schema = entry | {"type": kind, "description": entry["markdownDescription"]}
        assert {key: as_schema[key] for key in schema} == schema


def test_a_workspace_cannot_set_the_program_the_model_or_the_endpoint():
    assert {PROPERTIES[f"smol.{name}"]["scope"] for name in ("serverPath", "model", "endpoint")} == {"machine"}
