import json
import re
from pathlib import Path

import pytest

from smol_lsp.server.settings.file import file_layer
from smol_lsp.server.settings.layers import Resolved, SettingsLayer, resolve
from smol_lsp.server.settings.schema import SCHEMA, Settings, as_json


def from_file(home, content):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return resolve([file_layer()])


def test_later_layers_win_lists_add_up_and_null_means_unset():
    layers = [
        SettingsLayer("a", {"maxTokens": 1, "topK": 2, "exclude": ["x"], "disabledLanguages": ["lua"]}),
        SettingsLayer("b", {"maxTokens": 3.0, "topK": None, "exclude": ["y"], "disabledLanguages": ["go"]}),
        SettingsLayer("c", {"exclude": [], "disabledLanguages": {}}),
    ]
    expected = Settings(max_tokens=3, top_k=2, exclude=(("x",), ("y",)), disabled_languages=("lua", "go"))
    assert resolve(layers) == Resolved(expected)


def test_the_defaults_are_valid_values():
    assert resolve([SettingsLayer("a", json.loads(json.dumps(as_json(Settings()))))]) == Resolved()


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("max_tokens", 5, "did you mean `maxTokens`"),
        ("maxTokens", 0, "a whole number from 1 to 512"),
        ("maxTokens", 1.5, "a whole number"),
        ("maxTokens", True, "a whole number"),
        ("temperature", float("nan"), "a number from 0 to 5"),
        ("device", "gpu", "one of auto, cuda, webgpu, cpu"),
        ("model", "", "not empty"),
        ("endpoint", "localhost:8080", "an http or https URL"),
        ("endpoint", "http://me:hunter2@localhost", "no password"),
    ],
)
def test_a_bad_value_is_named_and_the_rest_apply(name, value, said):
    resolved = resolve([SettingsLayer("the test", {name: value, "topK": 7})])
    (warning,) = resolved.warnings
    assert (resolved.settings, resolved.errors) == (Settings(top_k=7), [])
    assert f"In the test, `{name}`" in warning and said in warning and "hunter2" not in warning


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_file_is_read_as_people_save_it(home, encoding, newline):
    home.mkdir()
    (home / "config.toml").write_text('version = 1\nexclude = ["é"]\n[smol]\ntopK = 7\n', encoding, newline=newline)
    assert resolve([file_layer()]) == Resolved(Settings(top_k=7, exclude=(("é",),)))


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("[z-a]", "must rise"),
        ("!", "empty"),
        ("a[b", "not closed"),
        ("../other/", "absolute path"),
        ("#notes", "comment"),
        ("{1..999}", "more than 256"),
        ("\ud83d", "not valid text"),
        (5, "not a string"),
    ],
)
def test_a_bad_pattern_costs_only_itself(pattern, said):
    resolved = resolve([SettingsLayer("the test", {"exclude": ["a/", pattern, "b/"]})])
    (warning,) = resolved.warnings
    assert (resolved.settings.exclude, resolved.errors) == ((("a/", "b/"),), []) and said in warning


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("enabled = True", "true or false, in lower case"),
        (r'model = "C:\Users\me\model"', "single quotes"),
        ("device = cpu", "text in quotes"),
        ("exclude = [\u201cprivate/\u201d]", "straight quotes"),
        ("exclude: []", "equals sign"),
        ("topK = 2", "each setting once"),
        ('exclude = ["a"', "each setting once"),
        (b"# caf\xe9", "Save it as UTF-8"),
        ("version = 2", "reads version 1"),
        ('exclude = "a/, b/"', "a list of strings"),
        ("diskCache = 0", "true or false"),
        ('exlude = ["a/"]', "did you mean `exclude`"),
        ("disk_cache = false", "did you mean `diskCache`"),
        ('[smol-lsp]\nexclude = ["a/"]', "need no section"),
    ],
)
def test_a_file_that_cannot_be_understood_is_an_error_with_the_line_and_the_fix(home, line, fix):
    (error,) = from_file(home, b"topK = 1\n" + (line if isinstance(line, bytes) else line.encode()) + b"\n").errors
    assert "config.toml" in error and "line 2" in error and fix in error


def test_quoted_values_that_leave_no_doubt_are_taken_as_meant(home):
    resolved = from_file(home, 'version = "1"\nexclude = "private/"\ndiskCache = "false"\n')
    assert resolved == Resolved(Settings(exclude=(("private/",),), disk_cache=False))


@pytest.mark.parametrize("name", ["markdown", "Markdown", "md", ".md", "*.md"])
def test_a_language_is_disabled_by_any_name_for_it(name):
    settings = Settings(disabled_languages=(name,))
    assert settings.disables("markdown", Path("README"))
    assert not settings.disables("python", Path("markdown.py"))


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


@pytest.mark.parametrize(
    ("name", "strict", "loose"),
    [("diskCache", False, True), ("projectContext", "none", "open"), ("projectContext", "open", "workspace"),
     ("projectContext", "open", "auto")],
)  # fmt: skip
def test_the_stricter_value_wins_wherever_it_is_set(name, strict, loose):
    for values in ([strict, loose], [loose, strict], [loose, strict, None, loose]):
        assert as_json(resolve([SettingsLayer("a place", {name: value}) for value in values]).settings)[name] == strict
