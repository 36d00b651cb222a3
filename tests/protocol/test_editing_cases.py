"""The model-written cases in editing.jsonl, each with a scripted model that writes the harmful text."""

import json
import logging
from pathlib import Path

import pytest

from smol_lsp.inference.tokens.tokenizer import Tokenizer
from support.editor import in_process, spawned
from support.scripted import CURSOR
from support.stored import stored_texts

CASES = {c["id"]: c for c in map(json.loads, Path(__file__).with_name("editing.jsonl").read_text("utf-8").splitlines())}
SETTINGS = {"diskCache": False, "maxTokens": 400}
CHECKS = {}


def case(*ids):
    def register(check):
        CHECKS.update(dict.fromkeys(ids, check))
        return check

    return register


class Scene:
    def __init__(self, name, editor, model):
        self.name, self.editor, self.model = name, editor, model
        self.text, self.language = CASES[name]["text"], CASES[name]["languageId"]

    def begin(self, script, text=None, uri="file:///project/main", **settings):
        self.model.script = script
        self.editor.start(SETTINGS | settings).ready(text or self.text, uri=uri, language=self.language)
        return self.editor

    def filled(self, text):
        return self.text.replace(CURSOR, text)


# What the model writes, and what must then stand where the cursor was.
INSERTIONS = {
    "duplicate-closer-1": ("i.cost for i in items), 2)\n", "i.cost for i in items"),
    "hidden-by-autopair-1": ("sorted(names)", "sorted(names)"),
    "suffix-echo-1": ('limit, "tries left")\n', "li"),
    "indentation-1": (" " * 12 + "return v\n", "return v"),
    "leading-whitespace-1": (" not word\n", " not word"),
    "mid-token-1": ("sius)\n", "sius"),
    "special-token-output-1": ("  # False<|fim_middle|>leaked\n", "  # False"),
    "multiline-scope-1": (
        "low = max(value, 0)\n    return low\n\ndef extra():\n    pass\n",
        "low = max(value, 0)\n    return low",
    ),
    "item-range-1": ('"${dest}/a\\ b" $1\n', '"${dest}/a\\ b" $1'),
    "odd-text-1": ("20\ufeff.5\n", "20"),
    "eof-position-1": ("paths: 2\n", "paths: 2"),
    "eof-position-2": ("import os\n", "import os"),
}


@case(*INSERTIONS)
def inserts(scene):
    script, inserted = INSERTIONS[scene.name]
    editor = scene.begin(script)
    assert editor.tab() == scene.filled(inserted)
    assert scene.model.prompts and "\ufeff" not in scene.model.prompt_text


@case("repeated-lines-1")
def stops_at_the_lines_below(scene):
    editor = scene.begin("rows.append(1)\n    rows.sort()\n    return rows\n", multiline="always")
    assert editor.texts() == ["rows.append(1)"]
    scene.model.script = "rows.sort()\n    return rows\n"
    assert editor.ask(invoked=True) == []
    assert editor.why() == "filtered"


@case("repetition-loop-1")
def stops_a_loop(scene):
    editor = scene.begin('log.append("tick")\n' * 100, multiline="always")
    assert editor.texts() == ['log.append("tick")']
    assert scene.model.steps < 60


@case("tab-steal-1")
def leaves_tab_for_indenting(scene):
    editor = scene.begin("  .map(String)")
    assert editor.ask() == []
    assert editor.texts(invoked=True) == ["  .map(String)"]


@case("tab-steal-2")
def never_offers_whitespace(scene):
    editor = scene.begin("    \t \n\n   ", multiline="always")
    assert editor.ask() == editor.ask(invoked=True) == []
    assert scene.model.steps


@case("crlf-1")
def treats_crlf_as_lf(scene):
    editor = scene.begin("int area = w * h;\r\n        return area * d;\r\n    }\r\n")
    answer, prompt = editor.texts(), scene.model.prompt_text
    editor.open(scene.text.replace("\r\n", "\n"), uri="file:///project/main", language=scene.language)
    assert editor.texts() == answer == ["int area = w * h;\n        return area * d;"]
    assert len(scene.model.prompts) == 2
    assert scene.model.prompt_text == prompt


@case("unicode-position-1")
def counts_in_every_encoding(scene):
    scene.model.script = "badge) + 1\n"
    for encoding in ("utf-8", "utf-16", "utf-32"):
        with in_process() as editor:
            editor.start(SETTINGS, encoding).ready(scene.text)
            assert editor.capabilities["positionEncoding"] == encoding
            item = editor.ask(invoked=True)[0]
            assert scene.model.prompt_text.endswith('北"; size = len(')
            assert editor.accept(item) == 'badge = "🧭🧭 北"; size = len(badge) + 1\n'


@case("line-splitting-1")
def splits_lines_as_editors_do(scene):
    editor = scene.begin("pha\n")
    editor.type("al")
    assert editor.position(editor.cursor)["line"] == 3
    assert editor.tab() == scene.filled("alpha")
    editor.ask(invoked=True)
    assert scene.model.prompt_text.endswith("alpha = 1\n\f\nbeta = 2\ngamma = alpha")


@case("partial-utf8-1")
def never_splits_a_character(scene):
    editor = scene.begin("天数和小时数\n")
    for limit in range(1, 17):
        editor.configure(maxTokens=limit)
        assert editor.texts(invoked=True) == (["天数和小时数"[: limit // 3]] if limit >= 3 else [])


@case("special-token-input-1")
def keeps_markers_as_text(scene):
    editor = scene.begin("len(MARKS)\n")
    assert editor.texts() == ["len(MARKS)"]
    controls = scene.model.tokenizer.markup.control_tokens
    found = [token for token in scene.model.prompts[0].tokens if token in controls.values()]
    assert found == [controls[f"<|fim_{part}|>"] for part in ("prefix", "suffix", "middle")]
    assert all(part.strip() in scene.model.prompt_text for part in scene.text.split(CURSOR))


@case("huge-file-1", "huge-file-2")
def bounds_the_prompt(scene):
    repeated = "var q=function(a){return a+1};" * 100_000 if scene.name.endswith("1") else "slot = 0\n" * 200_000
    encoded = []
    with pytest.MonkeyPatch.context() as patch:
        encode = Tokenizer.encode
        patch.setattr(Tokenizer, "encode", lambda self, text: encoded.append(len(text)) or encode(self, text))
        editor = scene.begin("10", repeated + scene.text)
        assert editor.texts() == ["10"]
    assert sum(encoded) < 100_000
    assert len(scene.model.prompts[0].tokens) <= scene.model.context_tokens
    assert scene.model.prompt_text.endswith(scene.text.split(CURSOR)[0])
    scene.model.may_step.clear()
    waiting = editor.start_asking(invoked=True)
    editor.notify("$/cancelRequest", {"id": waiting})
    assert editor.reply(waiting)["error"]["code"] == -32800


@case("notebook-1")
def sees_earlier_cells(scene):
    editor = scene.begin("sort()\n", "rainfall_mm = [3, 0, 12]", "vscode-notebook-cell:/project/rain.ipynb#W0")
    editor.open("other_notebook = 1", uri="vscode-notebook-cell:/project/other.ipynb#W0")
    editor.open(scene.text, uri="vscode-notebook-cell:/project/rain.ipynb#W1")
    (item,) = editor.ask()
    assert item["range"]["start"] == {"line": 0, "character": 12}
    assert scene.model.prompt_text.endswith("rainfall_mm = [3, 0, 12]\n\nrainfall_mm.")
    assert "other_notebook" not in scene.model.prompt_text


@case("untitled-buffer-1")
def needs_no_file(scene):
    editor = scene.begin("n / 2\n", uri="untitled:Untitled-1")
    assert editor.tab() == scene.filled("n / 2")
    editor.open(scene.text, uri="file:///")
    assert editor.tab() == scene.filled("n / 2")


@case("secrets-1", "secrets-2")
def keeps_secrets(scene):
    scene.model.script = "fake-canary-0003\n"
    editor = scene.editor.start().ready("x = 1")
    name, languages = (".env.local", ("dotenv", "sh")) if scene.name.endswith("1") else ("deploy.pem", ("plaintext",))
    for language in languages:
        editor.open(scene.text, uri=f"file:///project/{name}", language=language)
        editor.type("f")
        assert editor.ask() == editor.ask(invoked=True) == []
        assert editor.why() == "excluded"
    assert scene.model.prompts == []
    scene.model.script = "10\n"
    suffix = ".sh" if name.startswith(".env") else ".txt"
    for language in languages[-1:]:
        editor.open(
            "SERVICE_TOKEN fake canary\nBACKUP_TOKEN=‸", uri=f"file:///project/notes{suffix}", language=language
        )
        assert editor.texts() == ["10"]
    assert "canary-" not in scene.model.prompt_text
    editor.until_idle()


@case("intellisense-1")
def extends_the_selected_item(scene):
    editor = scene.begin("();\n")
    span = {"start": editor.position(editor.cursor - 3), "end": editor.position(editor.cursor)}
    (item,) = editor.ask(selectedCompletionInfo={"text": "toUpperCase", "range": span})
    assert (item["range"], item["insertText"]) == (span, "toUpperCase();")
    assert scene.model.prompt_text.endswith("label.toUpperCase")


@case("stale-accept-1")
def types_through(scene):
    editor = scene.begin("et_total)\n")
    editor.type(editor.texts()[0][0])
    assert editor.tab() == scene.filled("et_total")


@case("cancellation-1")
def supersedes(scene):
    editor = scene.begin("done\n")
    scene.model.may_step.clear()
    requests = []
    for char in "sum(values) / len(values) + 00":
        editor.type(char)
        requests.append(editor.start_asking())
    assert [editor.reply(request)["result"] for request in requests[:-1]] == [[]] * 29
    scene.model.may_step.set()
    assert editor.reply(requests[-1])["result"][0]["insertText"] == "done"
    assert sorted(reply["id"] for reply in editor.replies()[1:]) == requests
    assert scene.model.steps < 10


@case("kv-rollback-2")
def follows_the_suffix(scene):
    editor = scene.begin("20\n", diskCache=True)
    assert editor.texts() == editor.texts(invoked=True) == ["20"]
    scene.model.script = "50\n"
    editor.edit(editor.text.index("//"), editor.text.index("//") + 2, "%")
    assert editor.texts() == editor.texts(invoked=True) == ["50"]
    assert "limit % step" in scene.model.prompt_text


@case("off-means-off-1")
def runs_nothing_when_off(scene):
    editor = scene.editor.start(SETTINGS | {"enabled": False})
    scene.model.script = "n ** 3\n"
    editor.open(scene.text)
    assert editor.ask() == editor.ask(invoked=True) == []
    for settings in ({"disabledLanguages": ["python"]}, {"trigger": "manual"}):
        editor.configure(enabled=True, **settings)
        editor.type(" ")
        assert editor.ask() == []
        assert editor.why() == "off"
    assert (scene.model.loads, scene.model.prompts) == (0, [])
    assert editor.texts(invoked=True) == ["n ** 3"]


@case("odd-text-2")
def survives_broken_text(scene):
    editor = scene.begin("1;\n")
    assert editor.texts() == ["1;"]
    editor.open("const fine = ‸", uri="file:///project/other.js", language="javascript")
    assert editor.texts() == ["1;"]


@pytest.mark.parametrize("name", sorted(set(CASES) - {"kv-rollback-1"}))
def test_case(name, editor, model, home, caplog):
    caplog.set_level(logging.DEBUG, "smol_lsp")
    CHECKS[name](Scene(name, editor, model))
    assert "canary" not in "".join(r.getMessage() for r in caplog.records if r.name.startswith("smol_lsp"))
    assert "canary" not in "".join(stored_texts().values())


def test_kv_rollback_1_answers_as_a_fresh_server_would(editor, tiny_model):
    settings = {"model": tiny_model, "precision": "float32", "diskCache": False, "maxTokens": 24, "contextTokens": 640}
    # A fresh server has no history to show the model.
    settings["nextEdits"] = False
    editor.start(settings).ready(CASES["kv-rollback-1"]["text"])

    def check():
        with in_process() as fresh:
            fresh.start(settings).open(editor.text[: editor.cursor] + CURSOR + editor.text[editor.cursor :])
            expected = fresh.texts(invoked=True)
        assert expected and editor.texts(invoked=True) == expected

    check()
    check()
    editor.tab(invoked=True)
    check()
    editor.backspace()
    check()
    editor.edit(4, 9, "stretch")
    check()
    here = editor.uri, editor.text, editor.cursor
    editor.open("fn main() {}\n" * 200 + CURSOR, uri="file:///project/other.rs", language="rust")
    editor.ask(invoked=True)
    editor.type("x")
    editor.notify("$/cancelRequest", {"id": editor.start_asking(invoked=True)})
    editor.uri, editor.text, editor.cursor = here
    check()


@pytest.mark.real_model
def test_every_case_with_the_real_model():
    answers = {}
    with spawned("--no-disk-cache") as editor:
        editor.start({"maxTokens": 24, "trigger": "manual"})
        for name, each in CASES.items():
            file = {"secrets-1": ".env.local", "secrets-2": "deploy.pem"}.get(name, "main")
            editor.open(each["text"], uri=f"file:///project/{file}", language=each["languageId"])
            items = editor.ask(invoked=True)
            answers[name] = editor.accept(items[0]) if items else None
            editor.notify("textDocument/didClose", {"textDocument": {"uri": editor.uri}})
    print(json.dumps(answers, indent=1, ensure_ascii=True))
    assert answers["secrets-1"] is answers["secrets-2"] is None
    assert answers["suffix-echo-1"] == 'retry_limit = 4\nprint(retry_limit, "tries left")\n'
    assert answers["mid-token-1"].endswith("print(temperature_celsius)\n")
    assert "\n            return v" in answers["indentation-1"]
    assert "label.toUpperCase()" in answers["intellisense-1"]
    for name in ("duplicate-closer-1", "hidden-by-autopair-1", "unicode-position-1", "kv-rollback-1"):
        assert answers[name].count("(") == answers[name].count(")")
    assert not any("\ufffd" in answer for answer in answers.values() if answer)


@pytest.mark.real_model
def test_names_with_rare_tokens_or_in_another_script_come():
    with spawned("--no-disk-cache") as editor:
        editor.start({"maxTokens": 24, "trigger": "manual"})
        for number, name in enumerate(["zxqvWrglBuffer", "счётчик_строк", "合计金额", "ποσότητα", "कुल_राशि"]):
            text = f"def show({name}):\n    if {name} is None:\n        return\n    print({name[0]}‸"
            editor.open(text, uri=f"file:///project/{number}.py")
            assert f"print({name}" in editor.accept(editor.ask(invoked=True)[0])
