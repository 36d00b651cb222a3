"""Stop rules, filters and the gate: a text with a cursor, what the model writes, and the text after Tab."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.query import END_OF_TEXT, Piece
from smol_lsp.inference.text.cursor import read_cursor
from smol_lsp.inference.text.verdict import judge, settled_text
from support.scripted import ScriptedModel, after_tab, query_at


@pytest.mark.parametrize(
    ("text", "script", "expected"),
    [
        ('"‸"', '""Doc."""\n', '"""Doc.""‸"'),
        ('f("""a"‸"")', '"", b)\n', 'f("""a""", b‸)'),
        ("f(‸)", "a, b)\n", "f(a, b‸)"),
        ("f(‸)", "g(a))\n", "f(g(a)‸)"),
        ("if f(‸)", "a):\n", "if f(a):‸"),
        ("f(‸)", ")\n", None),
        ("f(‸)", 'a, ")")\n', 'f(a, ")"‸)'),
        ('f("‸")', "it's (fine\", 2)\n", 'f("it\'s (fine", 2‸)'),
        ('f("‸")', 'a \\" b")\n', 'f("a \\" b‸")'),
        ("d[f(‸)]", "a)] = 1\n", "d[f(a)] = 1‸"),
        ("d[f(‸)]", "a]\n", "d[f(a‸)]"),
        ("f(‸);", "a);\n", "f(a‸);"),
        ("f(‸);", "a).then(b);\n", "f(a).then(b‸);"),
        ("x = ‸;", "f(a);\n", "x = f(a)‸;"),
        ("x = { ‸ }", "a: 1 }\n", "x = { a: 1‸ }"),
        ("x = { ‸ }", "a: 1}\n", "x = { a: 1‸ }"),
        ("List<‸>", "int>\n", "List<int‸>"),
        ("f(‸)", "g(a,\n", "f(g‸)"),
        ("x = ‸", "f(\n    a)\n", "x = f(‸"),
        ("<p>‸</p>", "Hello</p>\n", "<p>Hello‸</p>"),
        ("<p>‸</p>", "<p>Hello</p>", "<p><p>Hello</p>‸</p>"),
        ("f(‸, last)", "first, last)\n", "f(first‸, last)"),
        ("f(‸last)", "first, ", "f(first, ‸last)"),
        ("x = ‸last", "first\n", None),
        ("x = ‸ + y", "g(a) + y\n", "x = g(a)‸ + y"),
        ("x = ‸  # why", "5  # why\n", "x = 5‸  # why"),
        ("f(\n    ‸\n)\n", "a, g(b))\n", "f(\n    a, g(b)‸\n)\n"),
        ("f(\n    g(\n    ‸\n)\n", "b)\n", "f(\n    g(\n    b)‸\n)\n"),
        ("x = ‸", "1   \n", "x = 1‸"),
        ("x = ‸", "1\x1b[2J\n", "x = 1‸"),
        ("x = ‸", "[" + "0, " * 100, None),
        ("# ‸", "-" * 60 + "\n", "# " + "-" * 60 + "‸"),
    ],
)
def test_one_line(text, script, expected):
    assert after_tab(text, script) == expected


@pytest.mark.parametrize(
    ("text", "script", "expected"),
    [
        ("def f():\n    ‸\n", "a = 1\n\n    return a\nf()\n", "def f():\n    a = 1\n\n    return a‸\n"),
        ("def f():\n‸", "    a = 1\n    return a\nf()\n", "def f():\n    a = 1\n    return a‸"),
        ("if (a) {\n  ‸\n}\n", "if (b) {\n    c();\n  }\n}\n", "if (a) {\n  if (b) {\n    c();\n  }‸\n}\n"),
        ("if (a) {\n  ‸\n}\n", "b();\n  if (c) {\n    d(", "if (a) {\n  b();‸\n}\n"),
        ("def f():\n\tif a:\n\t\t‸", "b()\n        c()\n", "def f():\n\tif a:\n\t\tb()\n\t\tc()‸"),
        ("if a:\n  if b:\n    ‸", "c()\n\t\td()\n", "if a:\n  if b:\n    c()\n    d()‸"),
        ("if a:\n    if b:\n    ‸", "    c()\n", "if a:\n    if b:\n        c()‸"),
        ("if a:\n    if b:\n        ‸", " c()\n", "if a:\n    if b:\n        c()‸"),
        (
            "def f():\n    ‸",
            "first()\n    second()\n    " * 9,
            "def f():\n    " + "\n    ".join(["first()", "second()"]) + "‸",
        ),
    ],
)
def test_blocks_and_indentation(text, script, expected):
    assert after_tab(text, script) == expected


@pytest.mark.parametrize(
    ("language", "text", "script", "expected"),
    [
        ("python", "def ar‸", [("ea(", 1.0), ("w, h):\n", 0.1)], "def area(‸)"),
        ("python", "x = ‸", [("join(", 1.0), ("a)\n", 0.1)], "x = join(‸)"),
        ("python", "f(‸)", "g(a,\n", "f(g(a,‸))"),
        ("python", "def f():\n    ‸\n    pass", '"""Sum.\n', 'def f():\n    """Sum.‸"""\n    pass'),
        ("go", "if ‸\nnext()\n", "err != nil {\n", "if err != nil {‸}\nnext()\n"),
        ("go", "if ‸\n\tbody()\n}\n", "err != nil {\n", "if err != nil {‸\n\tbody()\n}\n"),
        ("go", "if a {\n\tb()\n‸\n\tc()\n}\n", "} else {\n", "if a {\n\tb()\n} else {‸\n\tc()\n}\n"),
        ("c", "f(‸)", "a, // why\n", "f(a,‸)"),
        ("lua", "if a then\n  b(‸\nend\n", "c) end\n", "if a then\n  b(c)‸\nend\n"),
        ("scheme", "(map ‸)", [("'", 1.0), ("car)\n", 0.1)], None),
    ],
)
def test_what_it_opens_and_closes_in_our_clients(language, text, script, expected):
    assert after_tab(text, script, language, invoked=False, min_confidence=0.5, closes_pairs=True) == expected


@pytest.mark.parametrize(
    ("language", "body", "unsure"),
    [
        ("python", "a = 1\n    if a:\n        b()", "\n    else:\n"),
        ("python", "a = 1", "\n    try:\n        b()\n"),
        ("python", "a = 1", "\n    b = a + \\\n"),
        ("python", "a = 1", "\n    @cached\n"),
        ("python", "a = 1", "\n    # Then b.\n"),
        ("rust", "let a = 1;", "\n    let b = a\n"),
        ("lua", "a = 1", "\n    if a then\n        b()\n"),
    ],
)
def test_a_block_is_cut_after_a_whole_statement(language, body, unsure):
    script = [(body + unsure, 1.0), ("    x\n", 0.1)]
    assert after_tab("f() {\n    ‸", script, language, min_confidence=0.5) == f"f() {{\n    {body}‸"


@pytest.mark.parametrize(
    ("language", "text", "is_empty"),
    [
        ("python", 'def f():\n    """One.\n\n    Two:\n    """\n    # Three.\n    ‸\n', True),
        ("python", "def f():  # why\n    ‸\n    # Later.\n\n\ndef g():\n    pass", True),
        ("python", 'def f():\n    """One:\n    ‸\n    """\n', False),
        ("python", 'def f():\n    """One."""\n    ‸\n    return 1', False),
        ("python", "def f():\n    a = 1\n    ‸\n", False),
        ("java", "void f() {\n    /* One.\n     */\n    ‸\n}", True),
        ("ruby", "def f(a)\n  ‸\nend", True),
        ("emacs-lisp", '(defun f ()\n  "One."\n  ‸\n  )', True),
    ],
)
def test_a_body_with_only_a_docstring_or_comments_is_empty(language, text, is_empty):
    assert read_cursor(query_at(text, language, invoked=False)).wants_block == is_empty
    assert read_cursor(query_at(text, language, invoked=True)).wants_block


def test_a_placeholder_that_the_document_uses_and_a_local_import_are_wanted():
    assert after_tab("# Usage: greet <NAME>\n# Or: ‸", "wave <NAME>\n").endswith("wave <NAME>‸")
    assert after_tab("def f():\n    import os\n\n\ndef g():\n    import ‸", "os\n").endswith("import os‸")


def test_multiline_can_be_forced_either_way():
    assert after_tab("def f():\n    ‸", "a()\n    b()\n", multiline="never") == "def f():\n    a()‸"
    assert after_tab("a = ‸", "1\nb = 2\n\nc = 3\n", multiline="always") == "a = 1\nb = 2‸"


@pytest.mark.parametrize(
    ("text", "script", "expected"),
    [
        ("It is ‸", "quick, e.g. at 3.5 ms. Then more.", "It is quick, e.g. at 3.5 ms.‸"),
        ("Steps:\n‸", "Don't wait! Go.", "Steps:\nDon't wait!‸"),
        ("```js\nx = ‸", "a ? b : c\n", "```js\nx = a ? b : c‸"),
    ],
)
def test_prose_gets_the_rest_of_the_sentence(text, script, expected):
    assert after_tab(text, script, language="markdown") == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([("total", 0.9), (" + tax\n", 0.9)], "x = total + tax‸"),
        ([("total", 0.9), (".count\n", 0.3)], "x = total‸"),
        ([("total", 0.9), ("_count\n", 0.3)], None),
        ([("join(first, ", 0.9), ("second)\n", 0.3)], "x = join‸"),
        ([("total\n", 0.4)], None),
        (
            [("a_long_and_certain_line(once, its, start, is, chosen)\n", 0.4)],
            "x = a_long_and_certain_line(once, its, start, is, chosen)‸",
        ),
    ],
)
def test_the_gate_cuts_at_a_boundary_or_hides(script, expected):
    assert after_tab("x = ‸", script, min_confidence=0.5) == expected


@pytest.mark.parametrize(
    ("text", "script", "options"),
    [
        ("x = ‸", "1\n" + "y" * 300, {}),
        ("x = ‸", [("a ", 0.2), ("y" * 300, 1)], {"min_confidence": 0.5}),
        ("x = f(‸, 2)", "1)" + "y" * 300, {}),
        ("x = ‸", "ab " * 100, {}),
        ("x = ‸", "a b c d" * 40, {"time_budget": 1e-9}),
    ],
)
def test_nothing_is_computed_past_a_stop(text, script, options):
    model = ScriptedModel(script)
    Engine(model).complete(query_at(text, **options), CancelFlag())
    assert 0 < model.steps < 40


FRAGMENTS = st.sampled_from(["a", "bc", " ", "    ", "\t", "\n", "(", ")", "{", "}", '"', ":", ";", ",", "a\n", "."])


@settings(max_examples=600)
@given(
    st.lists(FRAGMENTS, max_size=8), st.lists(FRAGMENTS, max_size=6), st.lists(FRAGMENTS, max_size=14), st.booleans()
)
def test_streamed_text_is_never_taken_back(before, after, written, block):
    cursor = read_cursor(query_at("".join([*before, "‸", *after]), multiline="always" if block else "auto"))
    pieces, streamed = [], []
    for text in [*written, END_OF_TEXT]:
        pieces.append(Piece(text, 1))
        if (verdict := judge(cursor, pieces, 0)).is_final:
            break
        streamed.append(settled_text(cursor, pieces))
    final = verdict.suggestion.text if verdict.suggestion else ""
    assert all(final.startswith(text) for text in streamed)


def test_text_streams_before_the_answer_is_final():
    pieces = [Piece(text, 1) for text in ("first", " + ", "second", " + ", "thi")]
    assert settled_text(read_cursor(query_at("x = ‸")), pieces) == "first"
