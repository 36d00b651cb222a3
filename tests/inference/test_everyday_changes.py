"""The benchmark's changes, in files on disk, with a model that believes every guess. So a decoy can't hide."""

import importlib.util
from pathlib import Path

import pytest

from support.tabbing import Project

BENCHMARK = Path(__file__).parents[2] / "benchmarks/everyday_changes.py"
spec = importlib.util.spec_from_file_location("everyday_changes", BENCHMARK)
spec.loader.exec_module(benchmark := importlib.util.module_from_spec(spec))
PATHS = [*sorted(BENCHMARK.with_name("everyday").iterdir()), Path(__file__).with_name("harder_changes.txt")]
CHANGES = {each.name: each for path in PATHS for each in benchmark.changes_in(path)}


@pytest.mark.parametrize("name", CHANGES)
def test_tab_finishes_the_change_and_does_no_more(name, tmp_path):
    change = CHANGES[name]
    (file, start, old, new), texts = change.typing, change.texts(1, 1)
    project = Project({file: texts[file]} | texts, folder=tmp_path).replace(file, start, start + len(old), new)
    assert project.take_all() == change.texts(2, 2)


def test_the_benchmark_tells_damage_from_a_change_left_half_done():
    change = benchmark.Change("", {"a": "«a¦b»\n‹a¦b›(1)\n‹a¦b›(2)\nc\n"})
    texts = ["b\nb(1)\nb(2)\nc\n", "b\nb(1)\na(2)\nc\n", "b\nb(1)\nx(2)\nc\n", "b\nb(1)\nb(2)\n"]
    assert [change.outcome({"a": each}) for each in texts] == ["finished", "unfinished", "damaged", "damaged"]
