"""On a battery, and beside other work."""

import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from smol_lsp.inference.cancel import CancelFlag, CancelledError
from smol_lsp.inference.completion.engine import Engine
from smol_lsp.inference.loading.loader import load
from smol_lsp.inference.query import POWER_SAVER, Budgets, ModelConfig
from smol_lsp.inference.runtime.speed import Speed
from smol_lsp.server.protocol import battery, status
from support.editor import in_process
from support.scripted import query_at

LONG = "".join(f"value_{number} = compute({number})\n" for number in range(200)) + "total = ‸"


@pytest.fixture
def slow(monkeypatch):
    """Passes count as slow, whatever they take here."""
    monkeypatch.setattr(Speed, "pass_seconds", lambda speed, tokens: tokens * 0.01)
    monkeypatch.setattr(Speed, "seconds_a_token", 0.01)


@pytest.fixture
def supply(tmp_path, monkeypatch):
    """Writes a power supply's facts, as Linux lists them."""
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(battery, "_LINUX_SUPPLIES", tmp_path)

    def write(name, **facts):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "uevent").write_text("".join(f"POWER_SUPPLY_{k.upper()}={v}\n" for k, v in facts.items()))

    return write


def test_a_keyboards_battery_is_not_the_machines(supply):
    supply("hid-00:11:22:33:44:55-battery", type="Battery", status="Discharging", scope="Device")
    assert not battery.Battery().is_in_use
    supply("macsmc-battery", type="Battery", status="Discharging", scope="System")
    assert battery.Battery().is_in_use


@pytest.mark.parametrize(("state", "is_in_use"), [(None, False), (True, False), (False, True)])
def test_other_systems_say_themselves_whether_the_plug_is_in(monkeypatch, state, is_in_use):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(
        psutil, "sensors_battery", lambda: None if state is None else SimpleNamespace(power_plugged=state)
    )
    assert battery.Battery().is_in_use == is_in_use


@pytest.mark.parametrize(("power", "saving"), [("auto", [False, True]), ("full", [False]), ("saver", [True])])
def test_auto_saves_power_once_the_plug_is_pulled(tiny_model, monkeypatch, supply, power, saving):
    supply("BAT0", type="Battery", status="Full")
    monkeypatch.setattr(battery, "_CHECK_SECONDS", 0)
    with in_process() as editor:
        editor.start({"model": tiny_model, "power": power}).ready("x = ‸")
        supply("BAT0", type="Battery", status="Discharging")
        editor.type("a")
        editor.run(_checked(editor.server))
        editor.ask(invoked=True)
        ready = [each["message"] for each in editor.notifications("smol/status") if each["state"] == "ready"]
        assert ["saving power" in message for message in ready] == saving
        session = editor.worker.lifecycle.model.kv._session._session
        spins = session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning")
        assert spins == ("0" if saving[-1] else "1")


async def _checked(server):
    await server.window._shared.battery._checking


@pytest.mark.parametrize("saves_power", [False, True])
def test_saver_decodes_nothing_ahead(tiny_model, saves_power):
    prefetched, query = (
        [],
        query_at("total = ‸", invoked=False, budgets=POWER_SAVER if saves_power else Budgets(), max_tokens=4),
    )
    Engine(load(ModelConfig(tiny_model)).model).look_ahead(query, CancelFlag(), prefetched.append)
    assert bool(prefetched) != saves_power


def test_the_speed_follows_the_passes_both_ways_and_shrugs_off_one_stall():
    speed = Speed([1, 32], [0.02, 0.064])
    quiet = speed.chunk_within(0.2)
    speed.observe(32, 60)
    assert speed.chunk_within(0.2) > 0.8 * quiet
    for seconds, least, most in [(0.25, 0.25, 0.4), (0.083, 0.9, 1.1)]:
        for _ in range(50):
            speed.observe(32, seconds)
        assert least < speed.chunk_within(0.2) / quiet < most


def test_steady_typing_reaches_the_full_context(tiny_model, slow):
    """Each key comes during the first pass of the idle work."""
    model = load(ModelConfig(tiny_model, context_tokens=320)).model
    engine, extend = Engine(model), model.kv.extend
    query = query_at(LONG, invoked=False, max_tokens=2)
    for _ in range(60):
        usage = engine.complete(query, CancelFlag()).usage
        key = CancelFlag()
        model.kv.extend = lambda *arguments, key=key: key.set() or extend(*arguments)
        with suppress(CancelledError):
            engine.look_ahead(query, key, lambda _: None)
        model.kv.extend = extend
    assert usage.context_tokens == usage.full_context_tokens == 320


def test_a_short_context_is_explained_and_shows_in_the_status_while_it_lasts(editor, tiny_model, slow, monkeypatch):
    monkeypatch.setattr(status, "_MOST_SHORT_ANSWERS", 2)
    monkeypatch.setattr(Engine, "look_ahead", lambda *arguments: None)
    editor.start({"model": tiny_model, "maxTokens": 1, "diskCache": False}).ready(LONG)
    for key in "§¶":
        editor.type(key)
        editor.ask()
    explained = editor.call("smol/explain")
    assert explained["contextTokens"] == 128 and "only 20% of the usual text" in explained["message"]
    assert "only 20% of the usual text" in editor.notifications("smol/status")[-1]["message"]
    editor.ask(invoked=True)
    assert "only" not in editor.call("smol/explain")["message"] + editor.notifications("smol/status")[-1]["message"]
