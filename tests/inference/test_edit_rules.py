"""What the rules propose before any model has judged it, and what the guard lets through."""

from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.edit_query import EditQuery, NextEdit, SourceFile, WholeEdit
from smol_lsp.inference.edits.acceptance_model import fitted_weights
from smol_lsp.inference.edits.features import features
from smol_lsp.inference.edits.finder import EditFinder
from smol_lsp.inference.edits.guard import is_safe
from smol_lsp.inference.edits.project import Project as Files
from smol_lsp.inference.edits.words import balance, changed_span
from smol_lsp.inference.parsing import tree
from smol_lsp.inference.text.languages import language_named
from support.tabbing import Project


def lines(text):
    return tuple(text.split("\n")) if text else ()


def query(old, new, below, above="# top", earlier=(), language="python"):
    edit = WholeEdit("a", lines(old), lines(new), lines(above)[-1], lines(below)[0], len(lines(above)))
    text = "\n".join([*lines(above), *lines(new), *lines(below)])
    return EditQuery((*earlier, edit), (SourceFile("a", text, language_named(language)),), len(lines(above)))


def proposed(*arguments, **options):
    found = EditFinder(None).propose(query(*arguments, **options), CancelFlag())
    return [("\n".join(each.edit.old), "\n".join(each.edit.new)) for each in found]


@pytest.mark.parametrize(
    ("old", "new", "line", "wanted"),
    [
        ("x = user_name", "x = login_id", "f(user_name)", "f(login_id)"),
        ("x = größe", "x = höhe", "f(größe)", "f(höhe)"),
        ("get(a)", "get(a, timeout=5)", "r = get(b + f(c, d))", "r = get(b + f(c, d), timeout=5)"),
        ("put(a, b)", "put(ctx, a, b)", "put('x, y', [1, 2])", "put(ctx, 'x, y', [1, 2])"),
        ("put(a, 1, b)", "put(a, b)", "z = put(c, g(2), d)", "z = put(c, d)"),
        ("width = row[0]", "width = int(row[0])", "height = row[1]", "height = int(row[1])"),
        ("width = width", "self.width = width", "height = height", "self.height = height"),
        ("a = load(1)", "a = await load(1)", "return load(x)", "return await load(x)"),
        ("self.a: int = a", "self.a = a", "self.b: list[str] = b", "self.b = b"),
    ],
)
def test_a_change_is_made_again(old, new, line, wanted):
    assert (line, wanted) in proposed(old, new, line)


def test_a_line_is_added_after_similar_lines_with_their_own_names():
    found = EditFinder(None).propose(
        query("", "  red.open()", "\n    blue = connect(2)\n", "  red = connect(1)"), CancelFlag()
    )
    assert [(each.edit.line, each.edit.old, each.edit.new) for each in found] == [(4, (), ("    blue.open()",))]


def test_the_same_lines_are_replaced_at_any_depth():
    found = proposed("lock()\ngo()", "with lock:\n  go()", "\n  lock()\n  go()")
    assert ("  lock()\n  go()", "  with lock:\n    go()") in found


def test_below_comes_before_above_and_then_other_files():
    project = Project({"a.py": "above(count)\nf(count)\n\n\nbelow(count)\n", "b.py": "other(count)\n"})
    ordered = sorted(project.edit("f(count)", "f(total)").proposals(), key=lambda each: each.place)
    assert [each.edit.new for each in ordered] == [("below(total)",), ("above(total)",), ("other(total)",)]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        pytest.param("f(count)", "f(total)", "g(discount, counter)", id="inside words"),
        pytest.param("x = name", "x = self.name", "y = self.name", id="wrapped already"),
        pytest.param("get(a)", "get(a, timeout=5)", "response = get(elsewhere, timeout=9)", id="has the keyword"),
        pytest.param("get(a)", "get(a, timeout=5)", "put(a)", id="another function"),
        pytest.param("f(a)", "f(g(a)", "f(a)", id="left open"),
        pytest.param("f(a,b)", "f(a, b)", "f(a,b)", id="only spaces"),
        pytest.param("", "x = 1", "y = 2", id="no like anchor"),
        pytest.param("debug(1)", "", "run()\ndebug(1)", id="one cut"),
        pytest.param("a = f(12)", "a = f(13)", "b = f(12)", id="one number"),
        pytest.param("a = f('on')", "a = f('off')", "b = f('on')", id="one string"),
        pytest.param("a = f(True)", "a = f(False)", "b = f(True)", id="one flag"),
        pytest.param("a = size", "a = self.size", "log('the size is', 1)", id="code and then a string"),
    ],
)
def test_nothing_is_proposed(old, new, line):
    assert proposed(old, new, line) == []


def test_what_the_user_did_is_never_taken_back():
    renamed = WholeEdit("a", ("first(count)",), ("first(total)",))
    assert proposed("second(total)", "second(count)", "third(1)", "first(total)", [renamed]) == []


def test_lines_that_were_moved_are_not_deleted_elsewhere():
    text = "".join(f"def {name}():\n    debug(1)\n    {name}()\n" for name in "abc")
    project = Project({"a.py": text})
    for name in "ab":
        project.edit(f"    debug(1)\n    {name}()\n", f"    {name}()\n")
        project.edit(f"    {name}()\n", f"    {name}()\n    debug(1)\n")
    assert all(each.edit.new for each in project.proposals())


def test_deleting_doubles_in_two_places_takes_no_last_copy():
    project = Project({"a.py": "".join(f"def {name}():\n    go()\n    log(1)\n    log(1)\n" for name in "ab")})
    project.edit("    log(1)\n    log(1)\n", "    log(1)\n").edit("    log(1)\n    log(1)\n", "    log(1)\n")
    assert project.take_all()["a.py"].count("log(1)") == 2


@pytest.mark.parametrize(
    ("language", "marked", "new", "is_allowed"),
    [
        ("python", "a = 1\n‸b = 2\n", "b = = 2", False),
        ("python", "a = = 1\n‸b = 2\n", "b = 3", True),
        ("python", "if a:\n    # Why.\n‸    b()\nc()\n", None, False),
        ("python", "if a:\n‸    b()\n    c()\n", None, True),
        ("kotlin", "if (a) {\n‸    b()\n}\n", None, False),
        ("python", "def f():\n‸    a = 1\n    return a\n", None, False),
        ("python", "def f():\n‸    a = 1\n    return 2\n", None, True),
        ("javascript", "‸import { a } from 'a';\nb(a);\n", None, False),
        ("javascript", "‸x = { a: 1, b: 2 };\n", "x = { a: 1, 'a': 2 };", False),
        ("javascript", "‸x = { a: 1, b: { c: 2 } };\n", "x = { a: 1, b: { a: 2 } };", True),
        ("c", "void f() { switch (a) {\ncase 1: break;\n‸case 2: break;\n} }\n", "case 1: return;", False),
        ("toml", "[a]\nb = 1\n‸c = 2\n", "b = 2", False),
        ("toml", "[a]\nb = 1\n[d]\n‸c = 2\n", "b = 2", True),
        ("css", "a {\n  color: red;\n‸  top: 0;\n}\n", "  color: blue;", False),
        ("html", '‸<a id="a" b="c"></a>\n', '<a id="a" id="c"></a>', False),
        ("c", "void f() {\n  if (a)\n    b();\n+  d();\n}\n", "    c();", False),
        ("c", "void f() {\n  if (a) {\n    b();\n+  }\n}\n", "    c();", True),
        ("python", "def f():\n    a()\n+    b()\n    c()\n", "    c()", False),
        ("ini", "[a]\nb = 1\n+c = 2\n", "c = 3", False),
    ],
)
def test_the_guard(language, marked, new, is_allowed):
    """The line after `‸` is changed or deleted. One is added above the line after `+`."""
    before, mark, after = marked.partition("‸" if "‸" in marked else "+")
    asked = EditQuery((), (SourceFile("a", before + after, language_named(language)),), 0)
    file = Files(asked, {}, CancelFlag()).own
    edit = NextEdit("a", before.count("\n"), lines(after)[: mark == "‸"], lines(new))
    assert is_safe(edit, file) == is_allowed


def test_every_query_compiles():
    names = [file.name.removesuffix(".scm") for file in (files(tree.__package__) / "queries").iterdir()]
    assert len(names) > 18 and all(tree.grammar_of(name) for name in names if name[0] != "_")


def test_where_the_wheels_are_missing_a_rename_is_followed_without_a_parse(monkeypatch):
    monkeypatch.setattr(tree, "find_spec", lambda _: None)
    monkeypatch.setattr("smol_lsp.inference.edits.search.grammar_of", tree.grammar_of.__wrapped__)
    text = "def f():\n    total = 0\n    print(total)\ndef g():\n    total = 0\n"
    project = Project({"a.py": text}).edit("total", "summed")
    assert [each.edit.new for each in project.proposals() if not each.is_certain] == [("    print(summed)",)]


def test_a_key_stops_a_parse():
    cancel = CancelFlag()
    checks = iter([False])
    cancel.is_set = lambda: next(checks, False) or cancel.set() or True
    with pytest.raises(CancelledError):
        tree.Tree(tree.grammar_of("python"), "a = f(1)\n" * 5000, cancel, None)


FRAGMENTS = st.sampled_from([*"(),= .:'\"\t", "a", "ab", "a_b", "İ", "😀", "def ", "{", "}", "\\"])
LINES = st.lists(FRAGMENTS, max_size=8).map("".join)


@settings(max_examples=400)
@given(
    st.sampled_from(["python", "typescript", "ruby", "kotlin"]),
    st.lists(LINES, max_size=2),
    st.lists(LINES, max_size=2),
    st.lists(LINES, min_size=1, max_size=5),
)
def test_any_proposal_fits_its_file_and_leaves_no_pair_open(language, old, new, rest):
    file = SourceFile("a", "\n".join([*new, *rest, *old]), language_named(language))
    asked = EditQuery((WholeEdit("a", tuple(old), tuple(new), "", rest[0]),), (file,), 0)
    for proposal in EditFinder(None).propose(asked, CancelFlag()):
        edit = proposal.edit
        before, after = "\n".join(edit.old), "\n".join(edit.new)
        start, end, text = changed_span(before, after)
        assert tuple(file.lines[edit.line :][: len(edit.old)]) == edit.old != edit.new
        assert balance(before) == balance(after) and before[:start] + text + before[end:] == after
        known = features(proposal, asked, 1)
        assert known.keys() == fitted_weights().features.keys() and np.isfinite(fitted_weights().log_odds(known))
        is_safe(edit, proposal.file)


@pytest.mark.parametrize(("probability", "is_offered"), [(0.9, True), (0.4, False)])
def test_a_change_that_was_just_made_twice_needs_less_where_the_model_agrees(probability, is_offered):
    text = "".join(f"{name}:\n  image: shop/{name}\n  ports: [80]\n" for name in ("web", "api", "jobs"))
    project = Project({"c.yaml": text}, "yaml", probability)
    for name in ("web", "api"):
        project.edit(f"/{name}\n", f"/{name}\n  restart: always\n")
    assert bool(project.offer()) == is_offered
    assert fitted_weights().bar_when_repeated < project.answers[-1].confidence < fitted_weights().bar
