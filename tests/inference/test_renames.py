"""A rename follows its binding. In renames.txt the user changes ⟦this⟧, and Tab must change «these» and no more."""

import re
from pathlib import Path

import pytest

from smol_lsp.inference.parsing.tree import Tree
from support.python_renames import attempt, standard_library
from support.tabbing import Project

CASES = dict(
    re.findall(r"(?ms)^== (.*?)\n(.*?)(?=^== |\Z)", (Path(__file__).parent / "renames.txt").read_text("utf-8"))
)


def renamed(text, new):
    """A shorthand is marked with the part that it keeps: `«total: »` is `total` before, and `total: new` after."""

    def spelt(found):
        inside = found[1]
        return inside + new if inside.endswith(" ") else new + inside if inside.startswith(":") else new

    return re.sub("[⟦«](.*?)[⟧»]", spelt, text)


def original(text, language):
    kept = " " if language == "ruby" else ":= "
    return re.sub("[⟦«](.*?)[⟧»]", lambda found: found[1].strip(kept), text)


@pytest.mark.parametrize("new", ["Q", "other_name"])
@pytest.mark.parametrize("title", CASES)
def test_a_rename_changes_every_use_and_nothing_else(title, new):
    language, files = title.partition(":")[0], dict(re.findall(r"(?ms)^-- (.*?)\n(.*?)(?=^-- |\Z)", CASES[title]))
    name, text = next(iter(files.items()))
    before, old = re.match("(?s)(.*)⟦(.*)⟧", text).groups()
    new = new.upper() if old[0].isupper() else new.lower()
    project = Project({name: original(text, language) for name, text in files.items()}, language)
    start = len(original(before, language))
    assert project.replace(name, start, start + len(old), new).take_all() == {
        name: renamed(text, new) for name, text in files.items()
    }


FUNCTION = "def f(rows):\n    total = 0\n    check(total)\n    return total\n"


def certain(project):
    return [each.edit.new[0].strip() for each in project.proposals() if each.is_certain]


def test_the_model_has_no_say_in_a_use():
    assert "total" not in Project({"a.py": FUNCTION}, probability=0).edit("total", "t").take_all()["a.py"]


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        pytest.param(FUNCTION, "total", "rows", id="a name that the scope has"),
        pytest.param(FUNCTION, "total = 0", "summed = start(1)", id="rewritten too"),
        pytest.param("def f():\n    a = 0\n    a = g(a)\n    return a\n", "a = g", "b = g", id="a later assignment"),
        pytest.param("A = 1\nA = 1\nprint(A)\n", "A", "B", id="a copy"),
        pytest.param("def f(a):\n    return [a for b in c]\n", "(a)", "(b)", id="captured by an inner name"),
        pytest.param("def f(a, b):\n    return a - b\n", "a, b", "b, a", id="parameters change places"),
        pytest.param("from m import b, a\na(b)\n", "b, a", "a, b", id="imports are sorted"),
        pytest.param("import os\nos.abort()\n", "os", "sys", id="another module"),
        pytest.param("from m import warn\nwarn()\n", "warn", "fail", id="another import"),
    ],
)
def test_what_is_no_certain_rename(text, old, new):
    assert certain(Project({"a.py": text}).edit(old, new)) == []


def test_names_that_change_places_teach_nothing_of_their_uses():
    text = "use m::{bail, Context, Result};\nfn f() -> Result<()> {\n    bail!();\n}\n"
    assert Project({"a.rs": text}).edit("bail, Context, Result", "Context, Result, bail").proposals() == []


def test_the_original_of_a_renamed_copy_keeps_its_name():
    text = "def test_a():\n    pass\n\n\n"
    assert Project({"a.py": text * 2}).replace("a.py", len(text) + 9, len(text) + 10, "b").proposals() == []


def test_the_old_name_may_be_defined_anew():
    project = Project({"a.py": "def old():\n    pass\n\n\nprint(old)\n"}).edit("old", "new")
    texts = project.edit("print(old)\n", "print(old)\n\n\ndef old(a):\n    warn()\n").take_all()
    assert "def old(a):\n    warn()\n" in texts["a.py"]


def test_with_no_grammar_a_variable_is_followed_to_the_end_of_its_function():
    text = (
        'fun a() {\n  var total = 0\n  check(total)\n  go()\n  log(total, "total")\n}\nfun b() {\n  var total = 0\n}\n'
    )
    project = Project({"a.kt": text}, "kotlin").edit("total", "sum").edit("(total", "(sum")
    assert [each.edit.new for each in project.proposals()] == [('  log(sum, "total")',)]


def test_a_name_that_was_typed_in_two_goes():
    project = Project({"a.py": FUNCTION}).edit("total", "sum")
    project.take(project.offer())
    assert project.edit("sum = 0", "summed = 0").take_all()["a.py"] == FUNCTION.replace("total", "summed")


def test_a_rename_can_be_taken_back():
    project = Project({"a.py": FUNCTION}).edit("total", "summed")
    project.take_all()
    assert project.edit("summed", "total").take_all()["a.py"] == FUNCTION


def test_after_a_dismissal_the_rest_is_no_longer_certain():
    project = Project({"a.py": FUNCTION}).edit("total", "summed")
    project.declined.add(project.offer().identity)
    assert certain(project) == []


def test_a_rename_outlasts_the_lines_that_move_it_and_a_long_chain():
    text = "def f(rows):\n" + "".join(f"    check({number}, rows)\n" for number in range(120))
    project = Project({"a.py": text}).edit("rows", "xs").edit("def f", "import os\n\n\ndef f")
    assert "rows" not in project.take_all()["a.py"]


def test_a_rename_in_the_middle_of_50_000_lines(monkeypatch):
    asked, matches = [], Tree.matches
    monkeypatch.setattr(Tree, "matches", lambda *arguments: asked.append(1) or matches(*arguments))
    text = "".join(FUNCTION.replace("f(", f"f{number}(") + "\n" for number in range(10_000))
    project = Project({"a.py": text}).edit("f5000(rows):\n    total", "f5000(rows):\n    summed")
    assert project.offer() and len(asked) < 500
    assert project.take_all()["a.py"].count("summed") == 3


def test_a_global_is_told_from_more_locals_of_its_name_than_are_looked_at():
    functions = "".join(FUNCTION.replace("f(", f"f{number}(") for number in range(200))
    project = Project({"a.py": f"total = 1\nprint(total)\n{functions}"}).edit("total", "summed")
    assert project.take_all()["a.py"] == f"summed = 1\nprint(summed)\n{functions}"


@pytest.mark.parametrize("line", ["# " + "long " * 100, "password = 'canary'"])
def test_a_neighbour_that_may_be_a_secret_is_only_left_out(line):
    project = Project({"a.py": FUNCTION.replace("    total", f"    {line}\n    total")}).edit("total", "summed")
    assert line not in repr(project.query().edits) and "total" not in project.take_all()["a.py"]


def test_a_variable_that_holds_a_secret_is_renamed_without_its_value():
    project = Project({"a.py": "def f():\n    token = get('canary')\n    return token\n"}).edit("token", "api_token")
    assert "canary" not in repr(project.query().edits) and certain(project) == ["return api_token"]


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_locals_in_real_files_by_pythons_own_compiler(first):
    paths = standard_library()
    faults = [fault for seed in range(first, first + 100) if (fault := attempt(seed, paths))]
    assert len(faults) <= 2, faults
