"""The model-written cases in breaking.jsonl. Silence passes most, so each kind has a twin that must get an offer."""

import json
import re
from pathlib import Path

import pytest
from rapidfuzz.distance import Postfix, Prefix

from smol_lsp.server.history import history
from smol_lsp.server.keystroke import next_edits
from support.editor import OUR_CLIENTS, spawned
from support.scripted import CURSOR

CASES = {
    c["id"]: c for c in map(json.loads, Path(__file__).with_name("breaking.jsonl").read_text("utf-8").splitlines())
}
SETTINGS = {"diskCache": False, "debounceMs": 1}


def edited(name, language, text, edits, require):
    return {"name": name, "languageId": language, "text": text, "edits": edits, "tabs": 6, "require": require}


def written(name, language, text, script):
    wanted = re.escape(text.replace(CURSOR, script).partition("\n}")[0].rstrip())
    case = {"name": name, "languageId": language, "text": text, "trigger": "invoked", "tabs": 1}
    return case | {"got": f"⟦{script}⟧", "require": wanted}


def functions(*lines):
    return "".join(f"def {name}(job):\n" + "".join(f"    {line}\n" for line in lines).format(name) for name in "abc")


DEBUG = "    print('debugging', job)\n"
TWINS = {
    "cut-deletes-twin": edited(
        "a.py", "python", functions(DEBUG.strip(), "job.{}()"), [[DEBUG, ""]] * 2, r"c\(job\):\n    job.c"
    ),
    "delete-empties-block": edited(
        "a.py",
        "python",
        f"def a(job):\n{DEBUG}    job.a()\n{DEBUG}    if job:\n    {DEBUG}        job.b()\n",
        [[DEBUG, ""]] * 2,
        r"if job:\n        job.b",
    ),
    "deletes-last-copy": edited(
        "a.py",
        "python",
        functions("job.{}()", DEBUG.strip(), "return job"),
        [[DEBUG, ""]] * 2,
        r"job.c\(\)\n    return",
    ),
    "edit-duplicates": edited(
        "c.yaml",
        "yaml",
        "".join(f"{name}:\n  image: shop/{name}\n  ports: [80]\n" for name in ("web", "api", "jobs")),
        [[f"shop/{name}\n", f"shop/{name}\n  restart: always\n"] for name in ("web", "api")],
        r"shop/jobs\n  restart: always\n",
    ),
    "rename-crosses-scope": CASES["rename-crosses-scope-1"] | {"require": r"summed \+= row\n    return summed"},
    "rename-hits-data-key": CASES["rename-hits-data-key-3"] | {"require": r"\(number\);\n.* host, port: number }"},
    "swap-spreads-to-definition": CASES["swap-spreads-to-definition-1"] | {"require": r'third\(readBytes\("c'},
    "value-spreads": edited(
        "package.json",
        "json",
        "{\n" + "".join(f'  "@shop/{name}": "1.4.0",\n' for name in ("cart", "bill", "mail")) + '  "z": 1\n}\n',
        [["1.4.0", "1.5.0"]] * 2,
        r'mail": "1.5.0',
    ),
    "duplicate-key": written("k.json", "json", '{\n  "a": {\n    "main": 1\n  },\n  ‸\n}\n', '"main": 2'),
    "fence-in-config": written("a.md", "markdown", "Run it:\n\n```sh\nmake\n‸\n", "```"),
    "insecure-default": written("t.py", "python", "get(url, verify=F‸)\n", "alse"),
    "invented-opaque-value": written("a.py", "python", "a = '9f86d081884c7d65'\nb = '9‸'\n", "f86d081884c7d65"),
    "mid-line-closes-early": written("c.jsx", "javascriptreact", "<img al‸ width={40} />\n", "t={a > b}"),
    "mid-line-rival": written("a.py", "python", "if val‸ < low:\n    pass\n", "ue"),
    "repeats-lines-below": written("n.go", "go", "func f() {\n\t‸\n\tg()\n\th(1)\n}\n", "h(1)"),
}


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    monkeypatch.setattr(next_edits, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(history, "_BURST_SECONDS", 0)


def next_edit(editor):
    params = {"textDocument": {"uri": editor.uri, "version": 2}, "position": editor.position(editor.cursor)}
    return editor.call("textDocument/copilotInlineEdit", params)["edits"]


def type_over(editor, old, new):
    """Key by key, and only what differs."""
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    editor.cursor = editor.text.index(old) + len(old) - tail
    for _ in old[head : len(old) - tail]:
        editor.backspace()
    for key in new[head : len(new) - tail]:
        editor.type(key)
    next_edit(editor)


def play(editor, case):
    editor.ready(case["text"], uri=f"file:///project/{case['name']}", language=case["languageId"])
    for old, new in case.get("edits", ()):
        type_over(editor, old, new)
    for _ in range(case["tabs"]):
        if "edits" not in case and (items := editor.ask(case["trigger"] == "invoked")):
            editor.accept(items[0])
        for edit in next_edit(editor) if "edits" in case else ():
            places = [editor.position(index) for index in range(len(editor.text) + 1)]
            start, end = (places.index(edit["range"][edge]) for edge in ("start", "end"))
            editor.edit(start, end, edit["text"])
            editor.cursor = start + len(edit["text"])
    editor.close(editor.uri)
    holds = re.search(case.get("require", ""), editor.text) and not re.search(case.get("forbid", "(?!)"), editor.text)
    return None if holds else editor.text


def test_every_kind_has_a_twin():
    assert set(TWINS) == {case["kind"] for case in CASES.values()}


@pytest.mark.parametrize("name", [*CASES, *TWINS])
def test_with_a_model_that_writes_the_harm_and_believes_any_edit(name, editor, model):
    case = CASES.get(name) or TWINS[name]
    if "edits" not in case:
        model.script = "".join(re.findall("(?s)⟦(.*?)⟧", case["got"])) + "\n"
    assert play(editor.start(SETTINGS, capabilities=OUR_CLIENTS), case) is None
    assert "edits" in case or model.steps


@pytest.mark.real_model
def test_with_the_real_model():
    cases = CASES | {name: twin for name, twin in TWINS.items() if "edits" in twin}
    with spawned("--no-disk-cache") as editor:
        editor.start({"debounceMs": 1}, capabilities=OUR_CLIENTS)
        assert {name: text for name, case in cases.items() if (text := play(editor, case))} == {}
