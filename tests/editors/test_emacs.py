"""Emacs with Eglot, and the configuration that the docs give."""

import pytest
from editors.drivers import sample, terminal
from editors.drivers.manual import snippet
from editors.drivers.requirements import program
from editors.drivers.waiting import containing, until, until_after

pytestmark = pytest.mark.real_model


def test_completion_at_point_inserts_the_suggestion_over_a_closer(tmp_path, request):
    command = [program("emacs"), "-nw", "-Q", "-l", "init.el", "totals.py"]
    (tmp_path / "init.el").write_text(snippet("With Eglot", "elisp"))
    (tmp_path / "totals.py").write_text(sample.TEXT)
    with terminal.running(command, tmp_path, request.getfixturevalue("with_model") | {"HOME": str(tmp_path)}) as emacs:
        until(emacs.screen, containing("white_total"))
        emacs.press("M->", "M-x", "eglot", "Enter")
        until(emacs.screen, containing("[eglot:"))
        # The line is typed afresh for each try, as an answer that ran out of time leaves a part of it.
        keys = ("C-e", "x", "C-a", "C-k", sample.TYPED + "compute_total(yel)", "C-b", "C-M-i")
        until_after(lambda: emacs.press(*keys), emacs.screen, containing(sample.LINE))
        emacs.press("C-x", "C-s")
        until((tmp_path / "totals.py").read_text, sample.TEXT + sample.LINE + "\n")
