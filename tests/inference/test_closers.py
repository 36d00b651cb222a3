"""Invariant 12: a model that writes the true rest of a line gives back the true line, whatever the editor closed."""

import random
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


def outcome_at(text, start, line, column, language, closes_pairs):
    pairs = pairs_of(line, language)
    marked = text[: start + column] + CURSOR + closers_at(pairs, column) + text[start + len(line) :]
    result = after_tab(marked, line[column:] + "\n", language=language, multiline="never", closes_pairs=closes_pairs)
    got = (result or marked).replace(CURSOR, "")[start:].partition("\n")[0]
    return outcome(line, pairs, column, got), got


@pytest.mark.parametrize(("language", "line"), [(name, line) for name, lines in HARD_LINES.items() for line in lines])
def test_every_cursor_in_a_hard_line(language, line):
    columns = columns_inside_pairs(line, pairs_of(line, language))
    assert len(columns) > 10
    for column in columns:
        found, got = outcome_at(line + "\n", 0, line, column, language, closes_pairs=False)
        # Where only a space is missing before the closers, nothing is offered.
        assert found == "whole" or got.replace(" ", "") == line.replace(" ", ""), (line[:column], got)


@pytest.mark.parametrize("pattern", ["server/**/*.py", "editors/vscode/src/*.ts", "editors/nvim/**/*.lua", "docs/*.md"])
def test_seeded_cursors_in_this_projects_source(pattern):
    chance, found = random.Random(0), []
    files = [(path.read_text("utf-8"), language_of_file(path.name)) for path in sorted(REPOSITORY.glob(pattern))]
    while len(found) < 150:
        text, language = chance.choice(files)
        start = text.rfind("\n", 0, chance.randrange(len(text) or 1)) + 1
        line = text[start:].partition("\n")[0]
        if CURSOR not in text and (columns := columns_inside_pairs(line, pairs_of(line, language))):
            found.append(outcome_at(text, start, line, chance.choice(columns), language, closes_pairs=True))
    assert [got for result, got in found if result == "damaged"] == []
    assert sum(result == "whole" for result, _ in found) >= 0.96 * len(found)


def test_the_judge_of_lines_knows_damage():
    line = 'f("{a}")'
    pairs = pairs_of(line, "python")
    results = line, 'f("{}")', 'f("{a}}")', 'f("{a}"'
    assert [outcome(line, pairs, 4, result) for result in results] == ["whole", "short", "damaged", "damaged"]
