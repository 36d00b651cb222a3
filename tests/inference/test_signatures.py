"""A changed signature, or a changed call, goes to that function's calls and no others."""

import pytest

from smol_lsp.inference.edit_query import BLANK
from support.tabbing import Project

MAIL = """\
class Mail:
    def send(self, to):
        return post(to)
    def queue(self, to):
        return self.send(to)
class Socket:
    def send(self, to):
        return self.send(to)
def main(mail: Mail, sock: Socket, retries):
    mail.send(
        boss,
    )
    mail.queue(boss), sock.send(boss)
    mail.send(first).send(second)
"""


def test_a_new_parameter_goes_to_its_methods_calls_only():
    result = Project({"a.py": MAIL}).edit("self, to", "self, to, retries").take_all()["a.py"]
    wanted = MAIL.replace("self, to", "self, to, retries", 1)
    # In `queue` there is nothing to pass, so that call is only gone to.
    assert result == wanted.replace("boss,\n", "boss,\n        retries,\n").replace("(first", "(first, retries")


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "wanted"),
    [
        (
            "a.py",
            "def f(a, b): pass\nf(1, b=2)\nf(\n    1,\n    2,\n)\n",
            "a, b",
            "a",
            "def f(a): pass\nf(1)\nf(\n    1,\n)\n",
        ),
        (
            "a.py",
            "def f(a, c=1): pass\nb = 0\nf(1)\nf(a=1)\n",
            "a, c",
            "a, b, c",
            "def f(a, b, c=1): pass\nb = 0\nf(1, b)\nf(a=1, b=b)\n",
        ),
        ("a.py", "def f(a): pass\nf(1)\n", "(a)", "(a, b=2)", "def f(a, b=2): pass\nf(1)\n"),
        (
            "a.py",
            "class A:\n    def __init__(self, a, b): pass\nA(1, 2)\n",
            "a, b",
            "b",
            "class A:\n    def __init__(self, b): pass\nA(2)\n",
        ),
        ("a.py", "def f(\n    a,\n    b,\n): pass\nf(1, 2)\n", "    a,\n", "", "def f(\n    b,\n): pass\nf(2)\n"),
        (
            "a.go",
            "func Run(a int) {}\nfunc main(ctx C) { Run(4); Stop(4) }\n",
            "(a int",
            "(ctx C, a int",
            "func Run(ctx C, a int) {}\nfunc main(ctx C) { Run(ctx, 4); Stop(4) }\n",
        ),
        ("a.rs", "fn f() {}\nfn g(n: u8) { f(); }\n", "f()", "f(n: u8)", "fn f(n: u8) {}\nfn g(n: u8) { f(n); }\n"),
        (
            "a.ts",
            "function f(a: A<B, C>, b: D) {}\nf(g(1, 2), 'x, y');\n",
            ", b: D",
            "",
            "function f(a: A<B, C>) {}\nf(g(1, 2));\n",
        ),
        (
            "A.java",
            "class A { void f(int a, int b) {}\n void g() { f(1, 2); } }\n",
            "int a, ",
            "",
            "class A { void f(int b) {}\n void g() { f(2); } }\n",
        ),
    ],
)
def test_a_parameter_that_comes_or_goes(name, text, old, new, wanted):
    assert Project({name: text}).edit(old, new).take_all() == {name: wanted}


def test_calls_in_a_file_that_imports_the_function():
    files = {
        "lib.py": "def f(a, b): pass\n",
        "main.py": "from lib import f\nf(1, 2)\n",
        "own.py": "from x import f\nf(1, 2)\n",
    }
    wanted = files | {"lib.py": "def f(a): pass\n", "main.py": "from lib import f\nf(1)\n"}
    assert Project(files).edit("a, b", "a").take_all() == wanted


def test_the_argument_that_the_user_typed_is_passed_at_the_next_call():
    project = (
        Project({"a.py": "def f(a): pass\nf(1)\nprint()\nf(2)\n"}).edit("(a)", "(a, loud)").edit("f(1)", "f(1, True)")
    )
    assert project.take_all()["a.py"].endswith("f(2, True)\n")


def test_an_argument_goes_on_to_the_next_chained_call():
    text = "const a = hasher\n  .sha256(first)\n  .trim()\n  .sha256(second)\n  .pad(2)\n  .sha256(third);\n"
    project = Project({"a.js": text}).edit("(first)", "(first, salt)").edit("(second)", "(second, salt)")
    assert project.take_all()["a.js"].endswith(".pad(2)\n  .sha256(third, salt);\n")


@pytest.mark.parametrize(
    ("caller", "passed"),
    [
        ("def g(n):\n    f(1)", "n"),
        ("def g():\n    f(1)", BLANK),
        ("def g():\n    f(1)\n    n = 2", BLANK),
        ("def g():\n    n = f(1)", BLANK),
        ("import n\nf(1)", BLANK),
        ("def n(): pass\nf(1)", BLANK),
        ("class A:\n    def h(self): self.n = 1\n    def g(self):\n        f(1)", "self.n"),
        ("class A:\n    def h(self): self.n = 1\n    @staticmethod\n    def g():\n        f(1)", BLANK),
        ("class A:\n    def h(self): self.n = 1\nclass B:\n    def g(self):\n        f(1)", BLANK),
        ("def g(one: Count):\n    f(1)", "one"),
        ("def g(one: Count, two: Count):\n    f(1)", BLANK),
    ],
)
def test_a_new_argument_is_what_is_in_scope_or_else_only_a_place(caller, passed):
    answer = Project({"a.py": f"def f(a): pass\n{caller}\n"}).edit("(a)", "(a, n: Count)").edit("pass", "...").answer()
    assert answer.edit.new[0].endswith(f"f(1, {passed})")


def test_a_call_of_another_overload_is_left_alone():
    text = "class A { void f(int a) {}\n void f() {}\n void g(int b) { f(); }\n void h(int b) { f(1); } }\n"
    result = Project({"A.java": text}).edit("int a", "int a, int b").take_all()["A.java"]
    assert "{ f(); }" in result and "{ f(1, b); }" in result


def test_go_parameters_that_share_a_type_count_one_each():
    text = "package p\nfunc f(a, b int) {}\nfunc g(c int) { f(1, 2) }\n"
    assert Project({"a.go": text}).edit("b int", "b int, c int").take_all()["a.go"].endswith("f(1, 2, c) }\n")


def test_a_signature_is_followed_through_more_calls_than_guesses_remember():
    calls = "".join(f"def g{number}(n):\n    f({number})\n" for number in range(40))
    project = Project({"a.py": f"def f(a): pass\n{calls}"}, probability=0).edit("(a)", "(a, n)")
    assert project.take_all()["a.py"].count(", n)") == 41 and project.answers[-2].confidence == 1
