"""The extension's settings page and the installers say what the server's own files say."""

import json
import runpy
import tomllib

import pytest
from editors.drivers.manual import REPOSITORY
from packaging.requirements import Requirement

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
    assert {PROPERTIES[f"smol.{name}"]["scope"] for name in ("serverPath", "model", "endpoint", "endpointModel")} == {
        "machine"
    }


def test_an_untrusted_workspace_is_shown_to_set_only_what_keeps_text_out():
    restricted = MANIFEST["capabilities"]["untrustedWorkspaces"]["restrictedConfigurations"]
    free = {key for key, entry in PROPERTIES.items() if key not in restricted and entry["scope"] != "machine"}
    names = "enabled", "disabledLanguages", "exclude", "projectContext", "diskCache"
    assert free == {f"smol.{name}" for name in names}, f"Run `python {SCRIPT}`."


PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_the_installers_take_the_pythons_that_the_project_takes():
    assert json.loads((REPOSITORY / "editors/install.json").read_text())["python"] == PROJECT["requires-python"]


@pytest.mark.parametrize(
    ("system", "machine", "runtime"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("win32", "AMD64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("win32", "ARM64", "onnxruntime"),
        ("darwin", "arm64", "onnxruntime"),
    ],
)
def test_each_platform_gets_one_runtime_even_with_the_cuda_extra(system, machine, runtime):
    platform = {"sys_platform": system, "platform_machine": machine}
    listed = map(Requirement, [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["cuda"]])
    names = {each.name for each in listed if each.marker is None or each.marker.evaluate(platform)}
    assert names & {"onnxruntime", "onnxruntime-gpu"} == {runtime}
