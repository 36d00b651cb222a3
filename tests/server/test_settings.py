import json
import re
from pathlib import Path

import pytest

from smol_lsp.server.settings import SCHEMA, Settings, SettingsLayer, as_json, file_layer, resolve


def test_later_layers_win_and_null_means_unset():
    layers = [
        SettingsLayer("a", {"maxTokens": 1, "topK": 2, "exclude": ["x"]}),
        SettingsLayer("b", {"maxTokens": 3.0, "topK": None}),
    ]
    assert resolve(layers) == (Settings(max_tokens=3, top_k=2, exclude=("x",)), [])


def test_the_defaults_are_valid_values():
    assert resolve([SettingsLayer("a", json.loads(json.dumps(as_json(Settings()))))]) == (Settings(), [])


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("max_tokens", 5, "did you mean `maxTokens`"),
        ("maxTokens", 0, "a whole number from 1 to 512"),
        ("maxTokens", 1.5, "a whole number"),
        ("maxTokens", True, "a whole number"),
        ("temperature", float("nan"), "a number from 0 to 5"),
        ("device", "gpu", "one of auto, cuda, webgpu, cpu"),
        ("enabled", "false", "true or false"),
        ("exclude", "*.py", "a list of strings"),
        ("exclude", ["!"], "gitignore patterns"),
        ("model", "", "not empty"),
        ("endpoint", "localhost:8080", "an http or https URL"),
        ("endpoint", "http://me:hunter2@localhost", "no password"),
    ],
)
def test_a_bad_value_is_named_and_the_rest_apply(name, value, said):
    settings, (warning,) = resolve([SettingsLayer("the test", {name: value, "topK": 7})])
    assert settings == Settings(top_k=7)
    assert f"In the test, `{name}`" in warning and said in warning and "hunter2" not in warning


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_file_is_read_as_people_save_it(home, encoding, newline):
    home.mkdir()
    (home / "config.toml").write_text('version = 1\nexclude = ["é"]\n[smol]\ntopK = 7\n', encoding, newline=newline)
    assert resolve([file_layer()]) == (Settings(top_k=7, exclude=("é",)), [])


@pytest.mark.parametrize(
    ("content", "said"), [(b"topK = = 7", "line 1"), (b"\n# caf\xe9", "UTF-8 at line 2"), (b"version = 2", "version 1")]
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(home, content, said):
    home.mkdir()
    (home / "config.toml").write_bytes(content)
    settings, (warning,) = resolve([file_layer()])
    assert settings == Settings() and "config.toml" in warning and said in warning


def test_the_docs_list_exactly_these_settings():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")
    rows = {name: row for name, *row in re.findall(r"^\| `(\w+)` \| (.*?) \| (.*?) \| (.*) \|$", page, re.MULTILINE)}

    def values(schema):
        if "enum" in schema:
            return ", ".join(f"`{value}`" for value in schema["enum"])
        return f"{schema['minimum']} to {schema['maximum']}" if "minimum" in schema else schema["type"]

    assert rows == {
        name: [values(schema), f"`{json.dumps(schema['default'])}`", schema["description"]]
        for name, schema in SCHEMA.items()
    }
