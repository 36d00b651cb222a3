"""The model-written cases in reported.jsonl, each with a scripted model that writes the harmful text."""

import json
from pathlib import Path

import pytest

from support.editor import OUR_CLIENTS
from support.scripted import CURSOR

CASES = {
    c["id"]: c for c in map(json.loads, Path(__file__).with_name("reported.jsonl").read_text("utf-8").splitlines())
}
SETTINGS = {"diskCache": False, "maxTokens": 400, "minConfidence": 0.5}
LUA_LOOP = "\n    total = total + x\n  end\n  return total\nend\n"
RUBY_LOOP = "\n    sum += x\n  end\n  sum\nend\n"
COUNTING = "words = text.split()\n    return Counter(words)"
SUMMING = "let sum = 0;\n  for (const v of values) {\n    sum += v;\n  }\n  return sum;"
STRIPPING = 'const bare = text.replace(/\\(/, ""); // :( 5"\n  return bare;'

# What the model writes, and what must then stand in place of the cursor and the rest of its line. None is silence.
EXPECTED = {
    "interpolation-closer-1": ('an}")\n', 'an}")'),
    "interpolation-closer-2": ('name}! Welcome.")\n', 'name}! Welcome.")'),
    "interpolation-closer-3": ("'last']}\")\n", "'last']}\")"),
    "interpolation-closer-4": ("id}`);\n", "id}`);"),
    "interpolation-closer-5": ('USER}"\n', 'USER}"'),
    "interpolation-closer-6": ('$0")"\n', '$0")"'),
    "interpolation-closer-7": ('de}");\n', 'de}");'),
    "triple-quote-1": ('number\'s twice."""\n', 'number\'s twice."""'),
    "triple-quote-2": ('Return twice the number."""\n', 'Return twice the number."""'),
    "triple-quote-3": ('users WHERE id = ?"""\n', 'users WHERE id = ?"""'),
    "triple-quote-4": ('rectangle."""\n', 'rectangle."""'),
    "closer-on-next-line-1": ('twice of n."""\n', "twice of n."),
    "closer-on-next-line-2": ("(* 3 n))\n", "(* 3 n)"),
    "closer-on-next-line-3": ('" " name))\n', '" " name'),
    "closer-on-next-line-4": ("</li>\n", None),
    "closer-on-next-line-5": ("</button>\n", None),
    "closer-on-next-line-6": ("Website</title>\n", "Website"),
    "lisp-quote-1": ("medium large))\n", "medium large))"),
    "lisp-quote-2": ("#'flyspell-prog-mode)\n", "#'flyspell-prog-mode)"),
    "regex-literal-quote-1": ("'&quot;');\n", "'&quot;');"),
    "regex-literal-quote-2": ("'');\n", "'');"),
    "unknown-pair-1": ("String>> map = new HashMap<>();\n", "String>> map = new HashMap<>();"),
    "unknown-pair-2": ("number>(0);\n", "number>(0);"),
    "unknown-pair-3": ("おはよう」と言った。\n", "おはよう」と言った。"),
    "unknown-pair-4": ("」と答えた。\n", "」と答えた。"),
    "unknown-pair-5": ("保存」按钮保存文件。\n", "保存」按钮删除文件。"),
    "unknown-pair-6": ("Slow**: starts late\n", "Slow**: starts late"),
    "unknown-pair-7": ("y$ be the height of $x$.\n", "y$ be the height of $x$."),
    "fence-fragment-1": ([("``", 1.0), ("`\n", 0.1)], None),
    "fence-fragment-2": ("```\n", None),
    "callback-cut-1": ("', (req, res) => {\n", "', (req, res) => {})"),
    "callback-cut-2": ("() => {\n", "() => {})"),
    "callback-cut-3": ("items', () => {\n", "items', () => {})"),
    "callback-cut-4": ("|| {\n", "|| {});"),
    "duplicate-import-1": ("as np\n", None),
    "duplicate-import-2": ("io.h>\n", None),
    "duplicate-import-3": ("React from 'react';\n", None),
    "duplicate-import-4": ("django.db import models\n", None),
    "redaction-placeholder-1": ([("<NAME", 1.0), (">\n", 0.1)], None),
    "redaction-placeholder-2": ("<EMAIL> <m<EMAIL>>\n", None),
    "redaction-placeholder-3": ('m<EMAIL>"\n', None),
    "redaction-placeholder-4": (" Copyright (c) 2018 <NAME>\n", " Copyright (c) 2018"),
    "redaction-placeholder-5": ("Copyright (c) 2015, <NAME>\n", "Copyright (c) 2015,"),
    "prompt-leak-1": ("# a.py\n", None),
    "prompt-leak-2": (" deploy.sh\n", None),
    "indentation-1": ("  return a > b\nend\n", "return a > b"),
    "repetition-loop-1": ("红楼梦的" * 40, "红楼梦的》。"),
    "body-after-docstring-1": (COUNTING + "\n\n\nx = 1\n", COUNTING),
    "body-after-docstring-2": (SUMMING + "\n}\n", SUMMING),
    "regex-literal-bracket-1": (STRIPPING + "\n}\n", STRIPPING),
    "commit-message-1": ("+    if not prices:\n", None),
}
OTHERS = {
    *("deleted-comes-back-1", "deleted-comes-back-2", "block-left-open-1", "block-left-open-2"),
    *("token-cut-1", "open-brace-1"),
}


@pytest.fixture(params=["plain", "ours"])
def begin(request, editor, model):
    def begin(name, script, text=None):
        case, model.script = CASES[name], script
        editor.start(SETTINGS, capabilities=OUR_CLIENTS if request.param == "ours" else None)
        return editor.ready(text or case["text"], uri=f"file:///project/{case['name']}", language=case["languageId"])

    return begin


def filled(name, text):
    before, after = CASES[name]["text"].split(CURSOR)
    return before + text + "".join(after.partition("\n")[1:])


def test_every_case_is_checked():
    assert {*EXPECTED, *OTHERS} == set(CASES)


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("invoked", [False, True])
def test_case(name, invoked, begin, model):
    script, expected = EXPECTED[name]
    editor = begin(name, script)
    items = editor.ask(invoked)
    assert model.steps
    assert (editor.accept(items[0]) if items else None) == (expected and filled(name, expected))


@pytest.mark.parametrize("name", ["callback-cut-1", "callback-cut-2", "callback-cut-4"])
def test_an_unsure_callback_stops_before_its_head(name, begin):
    editor = begin(name, [(EXPECTED[name][0].removesuffix(" {\n"), 1.0), (" {\n", 0.1)])
    assert editor.texts() == (["',"] if name.endswith("1") else [])


def test_a_triple_quote_is_never_cut(begin):
    assert begin("token-cut-1", [('""', 1.0), ('"Test it."""\n', 0.1)]).ask() == []


def test_a_brace_brings_its_closer_only_in_our_clients(begin):
    editor = begin("open-brace-1", "order: Order): number {\n")
    editor.tab()
    assert editor.marked == filled("open-brace-1", "order: Order): number {‸" + "}" * editor.closes_pairs)


@pytest.mark.parametrize(
    ("name", "header", "body"),
    [("block-left-open-1", "ipairs(xs) do", LUA_LOOP), ("block-left-open-2", "do |x|", RUBY_LOOP)],
)
def test_a_block_that_an_accept_opened_gets_its_end(name, header, body, begin, model):
    editor = begin(name, header + "\n")
    editor.tab()
    model.script = body
    assert editor.tab() == filled(name, header + body.partition("  end")[0] + "  end")


def test_accepted_text_that_is_deleted_comes_back_only_by_hand(begin):
    editor = begin("deleted-comes-back-1", "w * h\n")
    editor.tab()
    editor.edit(editor.cursor - 5, editor.cursor, "")
    assert (editor.ask(), editor.why()) == ([], "filtered")
    assert editor.texts(invoked=True) == ["w * h"]


@pytest.mark.parametrize("step", [1, 18])
def test_a_deleted_line_does_not_come_back(begin, step):
    line = "        self.y = y"
    editor = begin("deleted-comes-back-2", line + "\n", filled("deleted-comes-back-2", line + CURSOR))
    for _ in range(len(line) // step):
        editor.edit(editor.cursor - step, editor.cursor, "")
    assert (editor.ask(), editor.why()) == ([], "filtered")


def test_dismissed_text_stays_away_from_that_place_only(begin):
    editor = begin("deleted-comes-back-1", "w * h\n")
    assert editor.texts() == ["w * h"]
    editor.notify("smol/dismissed", {"textDocument": {"uri": editor.uri}, "position": editor.position(editor.cursor)})
    assert editor.ask() == []
    editor.type("w")
    assert editor.texts() == [" * h"]
    editor.backspace()
    assert editor.ask() == []
    editor.ask(position={"line": 0, "character": 0}, invoked=True)
    assert editor.texts() == ["w * h"]


def test_a_commit_subject_is_written_from_the_permitted_part_of_the_diff(begin, model):
    secret = 'diff --git a/.env b/.env\n+HOST=canary\ndiff --git a/db.py b/db.py\n+password = "canary"\n'
    editor = begin("commit-message-1", 'Handle empty carts"\n', CASES["commit-message-1"]["text"] + secret)
    assert editor.texts() == ["Handle empty carts"]
    assert model.prompt_text.rindex("if not prices") > model.prompt_text.index("fim_middle")
    assert "canary" not in model.prompt_text and "Please enter" not in model.prompt_text
