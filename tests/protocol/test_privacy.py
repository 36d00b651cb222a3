"""The claims of docs/privacy.md about prompts, over the protocol. The secrets are made up."""

import json

import pytest

from smol_lsp.server.protocol import configuration
from support.editor import PATIENCE_SECONDS, folders
from support.stored import stored_texts

OTHER = "client = connect(host)\nclient.login(canary)\n‸"
MAIN = "client = connect(host)\nclient.‸"
PULLS = {"workspace": {"configuration": True}}


@pytest.fixture
def project(tmp_path, editor, model):
    """Two workspace folders. The second has a name that must be decoded only once."""
    model.script = "10\n"
    one, two = tmp_path / "one", tmp_path / "C#"
    (one / "private").mkdir(parents=True)
    two.mkdir()
    editor.start(workspaceFolders=folders(one, two)).ready("‸", uri="untitled:start", language="lua")
    return one, two


def is_quoted(editor, model, other, main, text=OTHER):
    editor.open(text, uri=other.as_uri())
    editor.open(MAIN, uri=main.as_uri())
    assert editor.texts(invoked=True) == ["10"]
    return "canary" in model.prompt_text


@pytest.mark.parametrize("named_by", [None, "exclude", "an absolute path", ".smolignore", "its private key"])
@pytest.mark.parametrize("name", ["private/db.py", "link.py"])
def test_an_open_file_enters_the_prompt_unless_it_is_excluded(editor, model, project, named_by, name):
    one, _ = project
    (one / "link.py").symlink_to("private/db.py")
    (one / ".smolignore").write_text("private/\n" if named_by == ".smolignore" else "")
    editor.configure(exclude={"exclude": ["/private/*.py"], "an absolute path": [f"{one}/private/"]}.get(named_by))
    text = "-----BEGIN PRIVATE KEY-----\n" * (named_by == "its private key") + OTHER
    editor.open(text, uri=(one / name).as_uri())
    editor.ask(invoked=True)
    assert editor.why() == ("excluded" if named_by else "shown")
    assert is_quoted(editor, model, one / name, one / "main.py", text) == (named_by is None)


def test_a_git_ignored_file_gets_suggestions_and_feeds_no_other(editor, model, project):
    one, _ = project
    (one / ".gitignore").write_text("local.py\n")
    assert not is_quoted(editor, model, one / "local.py", one / "main.py")
    editor.open(MAIN, uri=(one / "local.py").as_uri())
    assert editor.texts() == ["10"]


def test_a_file_in_a_disabled_language_feeds_no_other(editor, model, project):
    one, _ = project
    editor.configure(disabledLanguages=[".pyi"])
    assert not is_quoted(editor, model, one / "db.pyi", one / "main.py")


def test_one_folder_does_not_feed_another(editor, model, project):
    one, two = project
    assert not is_quoted(editor, model, two / "db.py", one / "main.py")
    assert is_quoted(editor, model, two / "db.py", two / "main.py")


def test_a_folders_uri_is_decoded_once(editor, model, project):
    _, two = project
    editor.configure(exclude=["/db.py"])
    assert not is_quoted(editor, model, two / "db.py", two / "main.py")
    assert is_quoted(editor, model, two / "src/db.py", two / "main.py")


def test_only_the_six_latest_files_of_the_language_are_quoted_and_no_closed_one(editor, model, project):
    one, _ = project
    (one / "closed.py").write_text(OTHER)
    for number in range(7):
        editor.open(f"connect(file{number})\n" + "x\n" * 9, uri=(one / f"{number}.py").as_uri())
    editor.open("connect(lua)\n", uri=(one / "a.lua").as_uri(), language="lua")
    editor.open(MAIN, uri=(one / "main.py").as_uri())
    editor.ask(invoked=True)
    assert [number for number in range(7) if f"file{number}" in model.prompt_text] == [1, 2, 3, 4, 5, 6]
    assert "lua" not in model.prompt_text and "canary" not in model.prompt_text


def test_a_secret_value_is_left_out_of_another_files_passage_but_not_of_its_own_file(editor, model, project):
    one, _ = project
    text = 'client = connect(host)\nclient.password = "canary"\nclient.close()\n‸'
    assert not is_quoted(editor, model, one / "db.py", one / "main.py", text)
    assert "client.close()" in model.prompt_text
    editor.open(text, uri=(one / "db.py").as_uri())
    editor.ask(invoked=True)
    assert "canary" in model.prompt_text


@pytest.mark.parametrize("change", ["exclude", ".smolignore", ".gitignore", "a rename", "closing"])
def test_the_next_request_drops_what_another_file_no_longer_gives(editor, model, project, change):
    one, _ = project
    other = one / "db.py"
    editor.open(OTHER, uri=other.as_uri())
    editor.open(MAIN, uri=(one / "main.py").as_uri())
    model.script = "login(canary)\n"
    assert editor.texts() == ["login(canary)"]
    if change == "exclude":
        editor.configure(exclude=["db.py"])
    elif change == "a rename":
        editor.set_text(other.as_uri(), OTHER.replace("canary", "user"))
    elif change == "closing":
        editor.close(other.as_uri())
    else:
        (one / change).write_text("db.py")
    model.script = "login(user)\n"
    assert editor.texts() == ["login(user)"]
    assert "canary" not in model.prompt_text


def test_an_edit_elsewhere_in_a_quoted_file_costs_no_prefill(editor, model, project):
    one, _ = project
    text = OTHER.replace("‸", "".join(f"unrelated_{number}()\n" for number in range(20)))
    editor.open(text, uri=(one / "db.py").as_uri())
    editor.open(MAIN, uri=(one / "main.py").as_uri())
    assert editor.texts() == ["10"] and "canary" in model.prompt_text
    editor.set_text((one / "db.py").as_uri(), text + "more()\n")
    assert editor.texts() == ["10"] and len(set(model.prompts)) == 1


def test_an_answer_is_neither_sent_nor_stored_if_its_file_was_excluded_meanwhile(editor, model, project, home):
    one, _ = project
    model.script = "canary\n"
    editor.open(MAIN, uri=(one / "main.py").as_uri())
    model.may_step.clear()
    request = editor.start_asking()
    assert model.started.wait(PATIENCE_SECONDS)
    (one / ".smolignore").write_text("main.py")
    model.may_step.set()
    assert (editor.reply(request)["result"], editor.why()) == ([], "excluded")
    editor.until_idle()
    assert stored_texts() == {}


def test_a_file_that_is_opened_before_its_folder_is_announced(editor, model, tmp_path):
    model.script = "10\n"
    editor.start({"exclude": ["src/private/"]}).open(OTHER, uri=(tmp_path / "src/private/a.py").as_uri())
    assert editor.ask(invoked=True) == []
    editor.change_folders(added=[tmp_path])
    assert (editor.ask(invoked=True), editor.why()) == ([], "excluded")


def test_a_broken_settings_file_stops_everything_until_it_is_mended(model, home, request):
    model.script = "10\n"
    home.mkdir()
    (home / "config.toml").write_text('exclude = ["private/"]\nenabled = True\n')
    editor = request.getfixturevalue("editor").start()
    editor.open(MAIN)
    assert editor.ask() == editor.ask(invoked=True) == []
    for message in (editor.wait_state("error")["message"], editor.call("smol/explain")["message"]):
        assert "config.toml, line 2" in message and "lower case" in message
    assert model.loads == 0 and not (home / "cache").exists()
    (home / "config.toml").write_text('exclude = ["private/"]\n')
    editor.notify("textDocument/didSave", {"textDocument": {"uri": (home / "config.toml").as_uri()}})
    editor.wait_state("ready")
    assert editor.texts() == ["10"]
    since = len(editor.messages)
    (home / "config.toml").write_text("enabled = false\n")
    editor.wait_state("off", since)


def test_nothing_is_suggested_until_the_editors_settings_come_however_late(editor, model, monkeypatch):
    monkeypatch.setattr(configuration, "_CLIENT_ANSWER_SECONDS", 0.01)
    model.script = "10\n"
    editor.answers_at_once, editor.section = False, {"exclude": ["db.py"]}
    editor.start(capabilities=PULLS).open(MAIN, uri="file:///project/db.py")
    assert editor.ask(invoked=True) == []
    assert "workspace/configuration" in editor.wait_state("error")["message"] and model.loads == 0
    since = len(editor.messages)
    editor.answer(editor.wait_for(lambda message: message.get("method") == "workspace/configuration"))
    editor.wait_state("idle", since)
    assert (editor.ask(invoked=True), editor.why()) == ([], "excluded")
    editor.open(MAIN)
    assert editor.texts(invoked=True) == ["10"]


@pytest.mark.parametrize(("code", "texts"), [(-32601, ["10"]), (-32603, [])])
def test_only_an_editor_that_has_no_settings_may_answer_with_an_error(editor, model, code, texts):
    model.script = "10\n"
    editor.answers_at_once = False
    editor.start(capabilities=PULLS).open(MAIN)
    asked = editor.wait_for(lambda message: message.get("method") == "workspace/configuration")
    editor.send_body(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": code, "message": ""}}).encode())
    assert editor.texts(invoked=True) == texts


def test_the_last_prompt_is_shown_with_its_sources_while_they_are_permitted(editor, model, project):
    one, _ = project
    assert editor.call("smol/prompt")["parts"] == []
    assert is_quoted(editor, model, one / "db.py", one / "main.py")
    shown = editor.call("smol/prompt")
    assert "".join(part["text"] for part in shown["parts"]) == model.prompt_text.replace("«", "").replace("»", "")
    sources = {part["kind"]: part["source"] for part in shown["parts"]}
    assert sources == {"template": None, "passage": (one / "db.py").as_uri(), "name": editor.uri, "prefix": editor.uri}
    assert f"--- passage from {(one / 'db.py').as_uri()}\nclient = connect(host)\n" in shown["text"]
    assert editor.call("smol/pieces")
    (one / ".smolignore").write_text("db.py")
    assert "canary" not in str(editor.call("smol/prompt"))
    assert editor.call("smol/pieces") == []
