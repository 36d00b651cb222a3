"""Invariant 12: a model that writes the true rest of a line gives back the true line, whatever the editor closed.

`EXEMPT` has the three cases that get only a start of it. No line is ever damaged.
"""

import random
import re
from pathlib import Path

import pytest

from smol_lsp.inference.text.languages import language_of_file
from support.closing_editor import closers_at, columns_inside_pairs, outcome, pairs_of
from support.scripted import CURSOR, after_tab

REPOSITORY = Path(__file__).parents[2]
HARD_LINES = {
    "python": ["""print(f"{row['a']:>{width}} ({n})", end="")  # (sic)""", 'x = re.sub(r"\\(", """a "b".""", s[1:])'],
    "typescriptreact": [
        "const a = <p title={`${b(c)}`}>It's <b>{d[0]}</b> (so)</p>;",
        "const m = useState<Map<string, () => void>>(s.replace(/[a]\\(/g, '('));",
    ],
    "rust": ['fn f<\'a>(x: &\'a [u8]) -> Vec<Option<char>> { println!("{x:?} {}", \'(\'); }'],
    "go": ['m := map[string]int{`a(`: f("\\"", \')\')} // see (b)'],
    "java": ['Map<String, List<int[]>> m = of("(", new ArrayList<>()); /* (a) */'],
    "cpp": ['std::vector<std::pair<int, char>> v{{f(a[0]), \'}\'}};'],
    "ruby": ['puts "a #{b.map { |c| "(#{c})" }.join(\', \')}" if %w(d e).any?'],
    "shellscript": ['dir="$(dirname "${1:-$(pwd)}")"; [[ -d "$dir" ]] && echo \'(a\''],
    "lua": ['local t = { ["a)"] = f(function(x) return x[1] end), [[b]] } -- (c)'],
    "emacs-lisp": ["(add-hook 'a-hook #'b (lambda () (c '(d \"e)\") [f])))"],
    "html": ['<li><a href="b(c)" title=\'d\'>It\'s (e)</a></li>'],
    "markdown": ['- **Fast** (see [`a(b)`](c.md)): it\'s "quick". Really.'],
    "unknown": ['call(a[1], "b)", {c})'],
}  # fmt: skip

# The text with its cursor, and the line after Tab.
EXEMPT = [
    # Only spaces are missing.
    ("lua", "t = { 1‸ }", "t = { 1}"),
    # The pair goes on below, and its closer would land in a comment or in place of a callback's body.
    ("python", "f(‸a,  # why", "f(a,)"),
    ("typescript", "f(‸a, (b) =>", "f(a,)"),
    # It would be cut with no closers there too.
    ("lua", "require('a')\nrequire('‸a')", "require('')"),
]
_ENDS_IN_COMMENT_OR_CALLBACK_HEAD = re.compile(r"(?:^|\s)(?:#|//|--)\s|(?:=>|\blambda\b[^:]*:)$")


def line_after_tab(text, start, line, column, rest, **options):
    marked = text[: start + column] + CURSOR + rest + text[start + len(line) :]
    result = after_tab(marked, line[column:] + "\n", multiline="never", max_tokens=10_000, **options)
    return (result or marked).replace(CURSOR, "")[start:].partition("\n")[0]


def outcome_at(text, start, line, column, language, closes_pairs):
    pairs = pairs_of(line, language)
    rest = closers_at(pairs, column)
    got = line_after_tab(text, start, line, column, rest, language=language, closes_pairs=closes_pairs)
    return outcome(line, pairs, column, got), got


def lacks_only_spaces(line, column, language):
    return line[column:].replace(" ", "") == closers_at(pairs_of(line, language), column)


def is_exempt(text, start, line, column, language):
    goes_on_below = closers_at(pairs_of(line, language), len(line), opened_by=column)
    without_closers = line_after_tab(text, start, line, column, "", language=language)
    # Prose stops at a sentence's end, but not inside a pair.
    is_cut_anyway = without_closers != line and not without_closers[column:].endswith((".", "!", "?"))
    return bool(
        lacks_only_spaces(line, column, language)
        or (goes_on_below and _ENDS_IN_COMMENT_OR_CALLBACK_HEAD.search(line))
        or is_cut_anyway
    )


def can_be_typed(line, language):
    """The test's editor loses a triple quote's closer where the string holds lone quotes, and no real one does."""
    return language != "python" or line.count('"""') // 2 == sum(p.closer == '"""' for p in pairs_of(line, language))


@pytest.mark.parametrize(("language", "line"), [(name, line) for name, lines in HARD_LINES.items() for line in lines])
def test_every_cursor_in_a_hard_line(language, line):
    columns = columns_inside_pairs(line, pairs_of(line, language))
    assert len(columns) > 10
    for column in columns:
        found, got = outcome_at(line + "\n", 0, line, column, language, closes_pairs=False)
        may_be_short = lacks_only_spaces(line, column, language)
        assert found == "whole" or (found == "short" and may_be_short), (line[:column], got)


@pytest.mark.parametrize(("language", "marked", "start_of_it"), EXEMPT)
def test_an_exempt_line_gets_its_start(language, marked, start_of_it):
    text, start = marked.replace(CURSOR, "") + "\n", marked.rfind("\n") + 1
    place = text, start, text[start:-1], marked.index(CURSOR) - start, language
    assert is_exempt(*place)
    assert outcome_at(*place, closes_pairs=True) == ("short", start_of_it)


@pytest.mark.parametrize("pattern", ["server/**/*.py", "editors/vscode/src/*.ts", "editors/nvim/**/*.lua", "docs/*.md"])
def test_seeded_cursors_in_this_projects_source(pattern):
    chance, tried = random.Random(0), 0
    files = [(path.read_text("utf-8"), language_of_file(path.name)) for path in sorted(REPOSITORY.glob(pattern))]
    while tried < 150:
        text, language = chance.choice(files)
        start = text.rfind("\n", 0, chance.randrange(len(text) or 1)) + 1
        line = text[start:].partition("\n")[0]
        columns = columns_inside_pairs(line, pairs_of(line, language))
        if columns and CURSOR not in text and can_be_typed(line, language):
            tried += 1
            place = text, start, line, chance.choice(columns), language
            found, got = outcome_at(*place, closes_pairs=True)
            assert found == "whole" or (found == "short" and is_exempt(*place)), (*place[2:], got)


def test_the_judge_of_lines_knows_damage():
    line = 'f("{a}")'
    pairs = pairs_of(line, "python")
    results = line, 'f("{}")', 'f("{a}}")', 'f("{a}"'
    assert [outcome(line, pairs, 4, result) for result in results] == ["whole", "short", "damaged", "damaged"]
