"""What the rules propose, before any model has judged it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smol_lsp.inference.cancel import CancelFlag
from smol_lsp.inference.edit_query import EditQuery, OpenFile, WholeEdit
from smol_lsp.inference.edits.acceptance_model import AcceptanceModel, fitted_weights
from smol_lsp.inference.edits.features import features, is_left_broken
from smol_lsp.inference.edits.proposals import propose
from smol_lsp.inference.edits.words import balance, changed_span


def lines(text):
    return tuple(text.split("\n")) if text else ()


def query(old, new, below, above="# top", earlier=()):
    edit = WholeEdit("a", lines(old), lines(new), lines(above)[-1], lines(below)[0])
    text = "\n".join([*lines(above), *lines(new), *lines(below)])
    return EditQuery((*earlier, edit), (OpenFile("a", text),), len(lines(above)))


def proposed(*arguments, **options):
    found = propose(query(*arguments, **options), CancelFlag())
    return [("\n".join(each.edit.old), "\n".join(each.edit.new)) for each in found]


@pytest.mark.parametrize(
    ("old", "new", "line", "wanted"),
    [
        ("x = user_name", "x = login_id", "f(user_name)", "f(login_id)"),
        ("x = user_name", "x = login_id", "f(userName, USER_NAME, UserName)", "f(loginId, LOGIN_ID, LoginId)"),
        ("x = user_name", "x = login_id", "get_user_name('user-name')", "get_login_id('login-id')"),
        ("x = user_name", "x = owner_name", "y = getUserId()", "y = getOwnerId()"),
        ("x = größe", "x = höhe", "f(größe)", "f(höhe)"),
        ("def f(n):", "def f(size):", "    self.n = g(n=n)  # n", "    self.n = g(n=size)  # n"),
        ("def f(n):", "def f(size):", '    log(f"n is {n}")', '    log(f"n is {size}")'),
        ("get(a)", "get(a, timeout=5)", "r = get(b + f(c, d))", "r = get(b + f(c, d), timeout=5)"),
        ("put(a, b)", "put(ctx, a, b)", "put('x, y', [1, 2])", "put(ctx, 'x, y', [1, 2])"),
        ("put(a, 1, b)", "put(a, b)", "z = put(c, g(2), d)", "z = put(c, d)"),
        ("put(a, 1)", "put(a, 2)", "put(somewhere_else, 7)", "put(somewhere_else, 2)"),
        ("def send(self, to):", "def send(self, to, retries: int):", "mail.send(boss)", "mail.send(boss, retries)"),
        ("func Run(a int) {", "func Run(ctx Context, a int) {", "Run(4)", "Run(ctx, 4)"),
        ("def send(to, loud):", "def send(to):", "send(boss, loud=True)", "send(boss)"),
        ("width = row[0]", "width = int(row[0])", "height = row[1]", "height = int(row[1])"),
        ("width = width", "self.width = width", "height = height", "self.height = height"),
        ("const a = load(1);", "const a = await load(1);", "return load(x);", "return await load(x);"),
        ("self.a: int = a", "self.a = a", "self.b: list[str] = b", "self.b = b"),
    ],
)
def test_a_change_is_made_again(old, new, line, wanted):
    assert (line, wanted) in proposed(old, new, line)


def test_a_line_is_added_after_similar_lines_with_their_own_names():
    found = propose(query("", "  red.open()", "\n    blue = connect(2)\n", above="  red = connect(1)"), CancelFlag())
    assert [(each.edit.line, each.edit.old, each.edit.new) for each in found] == [(4, (), ("    blue.open()",))]


def test_the_same_lines_are_deleted_or_replaced_at_any_depth():
    assert ("    debug(1)", "") in proposed("debug(1)", "", "run()\n    debug(1)")
    assert ("  lock()\n  go()", "  with lock:\n    go()") in proposed(
        "lock()\ngo()", "with lock:\n  go()", "\n  lock()\n  go()"
    )


def test_below_comes_before_above_and_then_other_files():
    own = query("f(count)", "f(total)", "\n\n\nbelow(count)", above="above(count)")
    found = propose(EditQuery(own.edits, (*own.files, OpenFile("b", "other(count)")), own.line), CancelFlag())
    ordered = sorted(found, key=lambda each: each.place)
    assert [each.edit.new for each in ordered] == [("below(total)",), ("above(total)",), ("other(total)",)]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("f(count)", "f(total)", "g(discount, counter)"),
        ("x = name", "x = self.name", "y = self.name"),
        ("get(a)", "get(a, timeout=5)", "response = get(elsewhere, timeout=9)"),
        ("f(a)", "f(g(a)", "f(a)"),
        ("f(a,b)", "f(a, b)", "f(a,b)"),
        ("", "x = 1", "y = 2"),
    ],
    ids=["inside words", "wrapped already", "has the keyword", "left open", "only spaces", "no like anchor"],
)
def test_nothing_is_proposed(old, new, line):
    assert proposed(old, new, line) == []


def test_a_parameters_type_is_never_passed_as_an_argument():
    assert proposed("def f(a):", "def f(a, b: int):", "\nx = f(10)") == [("x = f(10)", "x = f(10, b)")]


def test_what_the_user_did_is_never_taken_back():
    renamed = WholeEdit("a", ("first(count)",), ("first(total)",))
    assert proposed("second(total)", "second(count)", "third(total)", "first(total)", [renamed]) == []
    added = WholeEdit("a", (), ("import re",))
    assert proposed("import re", "", "import re", earlier=[WholeEdit("a", (), ("x",)), added]) == []


@pytest.mark.parametrize(
    ("below", "is_broken"),
    [
        ("    return count", True),
        ("    pass\ndef g():\n    return count", False),
        ("    def g(count):\n        return count", False),
        ("    return other.count", False),
    ],
)
def test_a_use_is_broken_only_in_the_scope_of_the_renamed_declaration(below, is_broken):
    asked = query("def f(count):", "def f(total):", below)
    known = [features(each, asked) for each in propose(asked, CancelFlag()) if "return" in each.edit.old[0]]
    assert known and any(map(is_left_broken, known)) == is_broken
    assert all(each.keys() == fitted_weights().features.keys() for each in known)


@pytest.mark.parametrize(("bar", "shift"), [(0.5, 0), (0.7, 0), (0.7, -1)])
def test_a_broken_call_needs_the_same_word_from_the_model_after_any_fit(bar, shift):
    asked = query("def f(a):", "def f(a, b):", "\nf(1)\nf(2)")
    proposals = [each for each in propose(asked, CancelFlag()) if "parameter" in each.kinds]
    assert [(each.edit.line, each.edit.new) for each in proposals] == [(3, ("f(1, b)",)), (4, ("f(2, b)",))]
    broken, later = (features(each, asked) for each in proposals)
    model = fitted_weights().model + np.array([shift, 0, 0])

    def fit(log_odds):
        """One that gives every proposal these odds."""
        return AcceptanceModel(bar, dict.fromkeys(broken, 0) | {"always": log_odds}, model)

    shy, bold = fit(-20), fit(20)
    less, enough, more = (shy.chance(shy.log_odds(broken), proposals[0].edit, word) for word in (0.015, 0.016, 0.017))
    assert less < enough == pytest.approx(bar) and enough < more
    # Only the next call is lifted, and a fit that is surer already is left alone.
    assert (shy.log_odds(later), bold.log_odds(broken)) == (-20, 20)


def test_routine_work_is_told_from_a_rewrite():
    def known(old, new, earlier=()):
        asked = query(old, new, "stop()\nstart()\nh(count)\nstop()", above="start()", earlier=earlier)
        found = propose(asked, CancelFlag())
        return features(next(each for each in found if each.edit.new == ("h(total)",)), asked)

    routine = known("f(count)", "f(total)")
    assert routine["size of its smallest edit"] == routine["size of the last edits"] == routine["rivals"] == 0
    assert routine["exchanges what its examples did"] == routine["likeness above"] == routine["likeness below"] == 1
    rewrite = known("f(count, 1)", "lock()\nwait()\nf(total, 1, x)", [WholeEdit("a", ("x = 1",), ("x = 2",))])
    assert rewrite["size of its smallest edit"] == math.log(3) == 2 * rewrite["size of the last edits"]
    assert rewrite["exchanges what its examples did"] == 0
    # `wait()` and `start()` have 13 characters, and both hold `at()`.
    assert rewrite["likeness above"] == pytest.approx(8 / 13)


LINES = st.lists(st.sampled_from([*"(),= .'\"\t", "a", "ab", "a_b", "İ", "def ", "\\"]), max_size=8).map("".join)


@settings(max_examples=300)
@given(st.lists(LINES, max_size=2), st.lists(LINES, max_size=2), st.lists(LINES, min_size=1, max_size=5))
def test_any_proposal_fits_its_file_and_leaves_no_pair_open(old, new, rest):
    file = OpenFile("a", "\n".join([*new, *rest, *old]))
    asked = EditQuery((WholeEdit("a", tuple(old), tuple(new), "", rest[0]),), (file,), 0)
    for proposal in propose(asked, CancelFlag()):
        edit = proposal.edit
        before, after = "\n".join(edit.old), "\n".join(edit.new)
        start, end, text = changed_span(before, after)
        assert tuple(file.lines[edit.line :][: len(edit.old)]) == edit.old != edit.new
        assert balance(before) == balance(after) and before[:start] + text + before[end:] == after
        features(proposal, asked)
