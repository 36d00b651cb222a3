"""The engine as a process: joining it, losing it, and doing without it."""

import json
import os
import random
import shutil
import signal
import stat
import subprocess
from contextlib import ExitStack, contextmanager
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path

import psutil
import pytest
from editors.drivers.waiting import until

import smol_lsp.server
from smol_lsp.server.cli import main
from smol_lsp.server.daemon import control
from smol_lsp.server.daemon.address import Address, private_folder
from smol_lsp.server.daemon.replay import DOCUMENT_TEXT, Replay, as_frame
from support.editor import PATIENCE_SECONDS, folders, patched, spawned

# Its model writes "price", but stops in any prompt that says "hold" while the file of that name is there.
SCRIPTED = """
import os, pathlib
from smol_lsp.server.daemon import address, control, process, relay, replay
address.ANSWER_SECONDS = control.ANSWER_SECONDS = float(os.environ.get("ANSWER_SECONDS", 60))
process.LINGER_SECONDS = float(os.environ.get("LINGER_SECONDS", 600))
relay._MOST_UNRECORDED_BYTES = replay._MOST_CHANGED_BYTES = 2000
if "--as-engine" in sys.argv or os.environ.get("SCRIPT_THE_RELAY"):
    from smol_lsp.inference.loading import loader
    from smol_lsp.server.keystroke import completer
    from support.scripted import ScriptedModel

    class Holding(ScriptedModel):
        def generate(self, prompt, options, bans, cancel, *others, **more):
            hold = pathlib.Path(os.environ["HOLD"])
            if b"hold" in self.tokenizer.spell(prompt.tokens) and hold.exists():
                hold.write_text(str(os.getpid()))
                while hold.exists():
                    cancel.check()
                    __import__("time").sleep(0.01)
            return super().generate(prompt, options, bans, cancel, *others, **more)

    completer._AUTOMATIC_DECODE_SECONDS = 600
    loader.load = lambda *_: loader.Loaded(Holding("price\\n"), f"In process {os.getpid()}.")
"""


@pytest.fixture
def hold(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLD", str(tmp_path / "hold"))
    return tmp_path / "hold"


@pytest.fixture
def window(hold, tmp_path):
    """Starts one more relay. `log` gives what it has written to standard error."""

    def start(*flags, env=None, **options):
        path = tmp_path / f"log{len(logs)}"
        logs.append(stack.enter_context(path.open("w")))
        options |= {"stderr": logs[-1], "env": os.environ | (env or {})}
        editor = stack.enter_context(spawned(*flags, command=patched(SCRIPTED), **options))
        editor.log = path.read_text
        return editor

    logs = []
    with ExitStack() as stack:
        yield start


ALSO_ALONE = {"SCRIPT_THE_RELAY": "1"}


def engines():
    return [record["pid"] for _, record in control.engines()]


def process_of(editor, since=0):
    """The one that runs its model."""
    return int(editor.wait_state("ready", since)["message"].split()[-1].rstrip("."))


def kill(process_id):
    os.kill(process_id, signal.SIGKILL)
    until(lambda: process_id in engines(), False)


def prompt_of(editor):
    assert editor.texts(invoked=True) == ["price"]
    return editor.call("smol/prompt")["text"]


@contextmanager
def held(editor, hold, invoked=True):
    """Gives a request that the model is in the middle of."""
    hold.write_text("")
    request = editor.start_asking(invoked)
    until(hold.read_text, bool)
    yield request
    hold.unlink(missing_ok=True)


def replies_to(editor, request):
    editor.reply(request)
    editor.why()
    return [each.get("result", "an error") for each in editor.replies() if each["id"] == request]


def test_windows_that_start_at_once_get_one_engine_which_outlives_the_first_and_leaves_after_the_last(window):
    editors = [window(env={"LINGER_SECONDS": "2"}) for _ in range(3)]
    (engine,) = {process_of(each.start().ready("x = ‸")) for each in editors}
    assert engines() == [engine]
    for editor in editors[:2]:
        # As an editor does that ends all that it has started.
        for process in (*psutil.Process(editor.process.pid).children(recursive=True), editor.process):
            process.kill()
    assert editors[2].texts() == ["price"] and engines() == [engine] and editors[2].log() == ""
    ((address, _),) = control.engines()
    editors[2].hang_up()
    until(engines, [])
    assert not address.record.exists() and not Path(address.socket).exists()


def test_only_its_user_can_reach_it_and_it_keeps_nothing_in_the_home_folder(window, home):
    """So that folder may be on a network disk."""
    window().start().ready("x = ‸")
    ((address, _),) = control.engines()
    assert stat.S_IMODE(Path(address.socket).parent.stat().st_mode) == 0o700 and not home.exists()
    with pytest.raises(AuthenticationError):
        Client(address.socket, authkey=b"a guess")


def test_each_window_has_its_own_flags_folder_variables_and_log(window, tmp_path):
    (tmp_path / "weights").mkdir()
    uri = (tmp_path / "client/a.py").as_uri()
    first = window().start({"exclude": ["$CLIENT/"], "bogus": 1}).ready("x = ‸", uri=uri)
    second = window("--verbose", "--model", "weights", env={"CLIENT": str(tmp_path / "client")}, cwd=tmp_path)
    second.start({"exclude": ["$CLIENT/"]}).open("x = ‸", uri=uri)
    assert (first.texts(), second.texts(), second.why()) == (["price"], [], "excluded") and len(engines()) == 1
    assert second.notifications("smol/status")[-1]["model"] == str(tmp_path / "weights")
    until(second.log, lambda log: "DEBUG excluded" in log)
    assert "bogus" in first.log() and "DEBUG" not in first.log() and "bogus" not in second.log()


def test_another_home_version_or_deciding_variable_gets_another_engine(monkeypatch, tmp_path):
    shutil.copytree(smol_lsp.server.__path__[0], tmp_path / "copy")
    names = [Address.ours().name]
    monkeypatch.setattr(smol_lsp.server, "__path__", [str(tmp_path / "copy")])
    monkeypatch.setenv("TERM", "another")
    assert Address.ours().name == names[0]
    with (tmp_path / "copy/cli.py").open("a") as source:
        source.write("# upgraded\n")
    names.append(Address.ours().name)
    for name in ("SMOL_LSP_HOME", "SMOL_LSP_API_KEY", "https_proxy", "CUDA_VISIBLE_DEVICES", "GIT_CONFIG_GLOBAL"):
        monkeypatch.setenv(name, str(tmp_path / "changed"))
        names.append(Address.ours().name)
    monkeypatch.setattr("socket.gethostname", lambda: "another machine with the same home")
    assert len({*names, Address.ours().name}) == 8


def test_after_an_upgrade_both_engines_run_until_one_command_stops_them(window, capsys):
    old, new = (window(env={"SMOL_LSP_RELEASE": name}).start().ready("x = ‸") for name in ("old", "new"))
    assert len(engines()) == 2 and old.texts() == new.texts() == ["price"]
    since = len(old.messages)
    assert main(["stop"]) == 0 and not engines() and capsys.readouterr().out.count("Stopped the engine") == 2
    assert "was stopped" in old.wait_state("idle", since)["message"]
    # Only a request starts another, and what was typed meanwhile is there.
    old.type("unsaved_")
    new.hang_up()
    assert new.process.wait(PATIENCE_SECONDS) == 1 and not engines()
    assert "x = unsaved_" in prompt_of(old) and len(engines()) == 1


def test_doctor_shows_it(window, tiny_model, capsys):
    def finding():
        main(["doctor", "--json", "--model", tiny_model, "--device", "cpu", "--threads", "1"])
        return next(each for each in json.loads(capsys.readouterr().out)["findings"] if each["check"] == "engine")

    assert "None is running" in finding()["message"]
    (engine,) = {process_of(window().start().ready("x = ‸")) for _ in range(2)}
    assert f"Process {engine} " in (told := finding()["message"]) and "2 windows, with granite-4.0-350m on cpu" in told


def test_when_it_is_killed_in_mid_request_each_request_gets_one_reply_and_each_window_its_text(window, hold, tmp_path):
    one = window().start(workspaceFolders=folders(tmp_path / "a"), encoding="utf-8").ready("hold = 'é' + ‸")
    two = window().start().ready("other = ‸")
    two.configure(exclude=["/private.py"])
    two.change_folders(added=[tmp_path / "b"])
    two.open("canary = 1", uri=(tmp_path / "b/private.py").as_uri())
    two.open("closed_canary = 1", uri=(tmp_path / "b/closed.py").as_uri())
    two.close(two.uri)
    two.open("canary = ‸", uri=(tmp_path / "b/main.py").as_uri())
    one.type("unsaved_")
    first = process_of(one)
    with held(one, hold) as request:
        os.kill(first, signal.SIGSTOP)
        outdated = two.start_asking(invoked=True)
        two.type("\ntyped_")
        explaining = two.request("smol/explain")
        # Both relays must have passed all that on.
        until(lambda: psutil.Process(two.process.pid).cpu_percent(0.2), 0)
        kill(first)
    assert replies_to(one, request)[0][0]["insertText"] == "price" and len(replies_to(one, request)) == 1
    assert replies_to(two, outdated) == [[]] and len(replies_to(two, explaining)) == 1
    assert "hold = 'é' + unsaved_" in prompt_of(one)
    assert "canary = \ntyped_" in prompt_of(two)
    states = (
        two.call("smol/documentState", {"uri": (tmp_path / name).as_uri()}) for name in ("b/private.py", "b/closed.py")
    )
    assert [each["reason"] for each in states] == ["excluded", "unsynced"]
    assert len(engines()) == 1 and "The engine ended" in one.log()
    assert all(isinstance(each["id"], int) for each in one.replies())


def test_a_relay_that_is_killed_in_mid_request_frees_the_model_for_the_others(window, hold):
    one, two = window().start().ready("hold = ‸"), window().start().ready("other = ‸")
    ((address, _),) = control.engines()
    with held(one, hold, invoked=False):
        one.process.kill()
        request = two.start_asking(invoked=True)
        assert len(replies_to(two, request)) == 1 and two.reply(request)["result"]
        until(lambda: control.describe(address)["windows"], 1)


def test_a_window_that_floods_and_reads_nothing_holds_up_no_other(window):
    one, two = window().start().ready("x = ‸"), window().start().ready("y = ‸")
    # Its reader waits for this, so the pipe and then the socket fill up.
    with one._arrived:
        for _ in range(4000):
            one.request("smol/prompt")
        assert two.texts() == ["price"]
    one.reply(one._last_id)
    assert len(one.replies()) == 4001


def test_a_request_that_kills_each_engine_is_given_up_and_the_window_ends_up_alone(window, hold):
    editor = window(env=ALSO_ALONE).start().ready("hold = ‸")
    with held(editor, hold) as request:
        for _ in range(2):
            kill(int(until(hold.read_text, lambda text: text and int(text) in engines())))
        assert replies_to(editor, request) == [[]]
    assert editor.texts(invoked=True) == ["price"]
    since = len(editor.messages)
    kill(*engines())
    assert process_of(editor, since) == editor.process.pid and "Running alone" in editor.log()
    assert "hold =" in prompt_of(editor) and not engines()


def test_text_that_was_deleted_is_not_brought_back_into_a_prompt(window):
    editor = window().start().ready("total = canary‸(1)\n")
    editor.edit(8, 14, "q")
    assert "canary" in prompt_of(editor)
    kill(*engines())
    assert "total = q" in prompt_of(editor) and "canary" not in prompt_of(editor)


def test_a_long_history_of_edits_is_exchanged_for_the_text(window):
    editor, rng = window().start().ready("‸"), random.Random(0)
    for number in range(400):
        start = rng.randint(0, len(editor.text))
        editor.edit(start, min(start + rng.randint(0, 2), len(editor.text)), rng.choice(["a", "é", "😀", "\n", "bc"]))
        if number % 130 == 129:
            editor.why()
            kill(*engines()) if number > 200 else None
    assert editor.call(DOCUMENT_TEXT, {"uri": editor.uri}) == editor.text
    assert all(isinstance(each["id"], int) for each in editor.replies())


def test_what_a_relay_keeps_stays_bounded():
    replay, document = Replay(), {"uri": "untitled:a", "version": 1, "languageId": "", "text": ""}

    def send(method, **params):
        frame = as_frame({"method": f"textDocument/{method}", "params": {"textDocument": document, **params}})
        replay.record(frame, frame.parsed())

    send("didOpen")
    for _ in range(3000):
        send("didChange", contentChanges=[{"range": {}, "text": "a"}])
    (request,) = replay.requests_for_texts()
    send("didChange", contentChanges=[{"range": {}, "text": "b"}])
    replay.answered(request.parsed()["id"], "all that")
    opening, change, _ = (each.parsed().get("params") for each in replay.frames(None))
    assert (opening["textDocument"]["text"], change["contentChanges"][0]["text"]) == ("all that", "b")
    for _ in range(3):
        send("didChange", contentChanges=[{"text": "whole"}])
    assert len(list(replay.frames(None))) == 3


@pytest.mark.parametrize("where", ["a flag", "the file", "initializationOptions", "a change of settings"])
def test_a_setting_runs_it_alone(window, home, where):
    if where == "the file":
        home.mkdir()
        (home / "config.toml").write_text("sharedEngine = false")
    editor = window(*["--no-shared-engine"] * (where == "a flag"), env=ALSO_ALONE)
    editor.start({"sharedEngine": where != "initializationOptions"}).open("unsaved = ‸")
    if where == "a change of settings":
        assert process_of(editor) in engines()
        editor.configure(sharedEngine=False)
    editor.wait_for(lambda message: f"process {editor.process.pid}." in str(message))
    assert "unsaved =" in prompt_of(editor) and editor.log() == ""
    assert bool(engines()) == (where not in ("a flag", "the file"))
    editor.call("shutdown")
    editor.notify("exit")
    assert editor.process.wait(PATIENCE_SECONDS) == 0


@pytest.mark.parametrize(("fault", "cause"), [("open", "only you can enter"), ("long", "path too long")])
def test_where_none_can_start_it_runs_alone_and_says_why(window, tmp_path, fault, cause):
    runtime = tmp_path / ("x" * 120 if fault == "long" else "x")
    (folder := runtime / private_folder().name).mkdir(parents=True)
    folder.chmod(0o755 if fault == "open" else 0o700)
    editor = window(env=ALSO_ALONE | {"XDG_RUNTIME_DIR": str(runtime)}).start().ready("x = ‸")
    assert process_of(editor) == editor.process.pid and editor.texts() == ["price"]
    assert "Running alone" in editor.log() and cause in editor.log()


def test_one_that_hangs_is_passed_over_and_can_be_stopped_and_its_socket_is_then_replaced(window, monkeypatch):
    first = window().start().ready("x = ‸")
    os.kill(hung := process_of(first), signal.SIGSTOP)
    first.process.kill()
    editor = window(env=ALSO_ALONE | {"ANSWER_SECONDS": "0.2"}).start().ready("x = ‸")
    assert process_of(editor) == editor.process.pid and "doesn't answer" in editor.log()
    ((address, _),) = control.engines()
    monkeypatch.setattr("smol_lsp.server.daemon.address.ANSWER_SECONDS", 0.2)
    assert main(["stop"]) == 0 and not engines() and Path(address.socket).exists()
    assert process_of(window().start().ready("x = ‸")) in set(engines()) - {hung}


def test_stop_kills_no_other_program_that_has_a_dead_engines_id(home, capsys):
    with subprocess.Popen(["sleep", "600"]) as other:
        record = {"version": 1, "pid": other.pid, "home": os.path.realpath(home), "key": "00"}
        (private_folder() / "0123456789abcdef.json").write_text(json.dumps(record))
        main(["stop"])
        is_alive = other.poll() is None
        other.kill()
    assert is_alive and "No engine" in capsys.readouterr().out
