"""Helix, with the configuration that the docs give."""

import pytest
from editors.drivers import sample, terminal
from editors.drivers.manual import snippet
from editors.drivers.requirements import program
from editors.drivers.waiting import containing, saved_text, until

pytestmark = pytest.mark.real_model


def test_the_menu_offers_the_suggestion_and_tab_enter_inserts_it(tmp_path, request):
    command = [program("hx"), "totals.py"]
    homes = {"XDG_CONFIG_HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    (tmp_path / "helix").mkdir()
    (tmp_path / "helix/languages.toml").write_text(snippet("Helix", "toml"))
    (tmp_path / "totals.py").write_text(sample.TEXT)
    environment, wait_until_ready = request.getfixturevalue("overheard")
    with terminal.running(command, tmp_path, environment | homes) as helix:
        until(helix.screen, containing("white_total"))
        wait_until_ready()
        helix.type("geo" + sample.TYPED)
        helix.press("C-x")
        until(helix.screen, containing(sample.GHOST))
        helix.press("Tab", "Enter")
        until(helix.screen, containing(sample.LINE))
        helix.press("Escape")
        until(helix.screen, containing("NOR"))
        helix.press(":w", "Enter")
        until(lambda: saved_text(tmp_path / "totals.py"), sample.TEXT + sample.LINE + "\n")
