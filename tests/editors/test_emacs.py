"""Emacs with Eglot, and the configuration that the docs give."""

import pytest
from editors.drivers import sample, terminal
from editors.drivers.manual import snippet
from editors.drivers.requirements import program
from editors.drivers.waiting import containing, saved_text, until

pytestmark = pytest.mark.real_model


def test_completion_at_point_inserts_the_suggestion_over_a_closer(tmp_path, request):
    command = [program("emacs"), "-nw", "-Q", "-l", "init.el", "totals.py"]
    (tmp_path / "init.el").write_text(snippet("With Eglot", "elisp"))
    (tmp_path / "totals.py").write_text(sample.TEXT + sample.TYPED + "compute_total(yel)")
    environment, wait_until_ready = request.getfixturevalue("overheard")
    with terminal.running(command, tmp_path, environment | {"HOME": str(tmp_path)}) as emacs:
        until(emacs.screen, containing("white_total"))
        emacs.press("M->", "C-b", "M-x", "eglot", "Enter")
        until(emacs.screen, containing("[eglot:"))
        wait_until_ready()
        emacs.press("C-M-i")
        until(emacs.screen, containing(sample.LINE))
        emacs.press("C-x", "C-s")
        until(lambda: saved_text(tmp_path / "totals.py"), sample.TEXT + sample.LINE + "\n")
