"""The one list that VS Code sends keeps out all that each place would alone, as the server reads them."""

import json
from itertools import product
from pathlib import Path

from editors.drivers import node

from smol_lsp.server.permission.exclude_patterns import ExcludeList, problem_with

NAMES = ["a.py", "b.ts", "sub/a.py", "sub/deep/a.py", "deep/sub/b.ts", "with space/a.py"]
EXACT = [
    *(["a.py"], ["/a.py"], ["./a.py"], ["sub/"], ["/sub/"], ["sub//"], ["sub/a.py"], ["**/deep/*"], ["*"], ["/*"]),
    *(["*.{py,ts}"], ["with space/"], ["sub/ "], ["[ab].py"], ["*.py", "!/a.py"], ["/*", "!/sub/"]),
]
INEXACT = [["."], ["sub\\a.py"], ["{sub/a.py,b.ts}"], ["{a,}/a.py"], [" a.py"], ["$FIRST/sub/"], ["~/sub/"]]
UNDOING = [["!a.py"], ["!*"], [" !a.py"], ["{!a.py,c}"], ["!/sub/", "!sub/a.py"]]


def joined(cases):
    return node.evaluated("excludeList", f"{json.dumps(cases)}.map(it.excludeList)")


def kept_out(patterns, *folders):
    rules = ExcludeList([pattern for pattern in patterns if not problem_with(pattern)])
    return {folder / name for folder in folders for name in NAMES if rules.names(folder / name, [folder])}


def test_a_folders_patterns_mean_the_same_there_and_nothing_in_another_folder(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    sent = joined([[{"patterns": patterns, "folder": str(first)}] for patterns in EXACT])
    for patterns, got in zip(EXACT, sent, strict=True):
        assert kept_out(got, first, second) == kept_out(patterns, first) != set(), patterns


def test_no_form_of_pattern_or_name_of_a_folder_keeps_less_out(tmp_path, monkeypatch):
    for folder in (*(tmp_path / name for name in ("first", "a [b]", "{a,b}", "$HOME")), Path("/")):
        monkeypatch.setenv("FIRST", str(tmp_path / "first"))
        monkeypatch.setenv("HOME", str(tmp_path / "first"))
        lists = [*EXACT, *INEXACT, [f"{tmp_path}/first/sub/"]]
        sent = joined([[{"patterns": patterns, "folder": str(folder)}] for patterns in lists])
        for patterns, got in zip(lists, sent, strict=True):
            assert kept_out(got, folder) >= kept_out(patterns, folder), (folder, patterns)


def test_no_place_brings_back_what_another_excludes(tmp_path):
    lists = [["a.py"], ["/sub/"], [f"{tmp_path}/sub/a.py"]]
    scopes = [{}, {"folder": str(tmp_path)}]
    cases = [
        (patterns, [{"patterns": patterns, **scope}, {"patterns": undoing, **other_scope}][::order])
        for patterns, undoing, scope, other_scope, order in product(lists, UNDOING, scopes, scopes, (1, -1))
    ]
    for (patterns, places), got in zip(cases, joined([places for _, places in cases]), strict=True):
        assert kept_out(got, tmp_path) == kept_out(patterns, tmp_path) != set(), places
