"""In VS Code, every place that keeps something out holds, and the stricter one wins."""

import pytest
from editors.drivers import vscode
from editors.drivers.sample import TEXT
from editors.drivers.vscode_settings import prefixed, running, wait_for_settings
from editors.drivers.waiting import containing, until

EXCLUDED = "smol: off in this file"


def workspace(*folders, **settings):
    return {"folders": [{"path": name} for name in folders], "settings": prefixed(**settings)}


def set_workspace(code, *folders, **settings):
    vscode.write_json(code.folder / vscode.WORKSPACE_FILE, workspace("project", *folders, **settings))


def set_folder(code, name, **settings):
    vscode.write_json(code.folder / name / ".vscode/settings.json", prefixed(**settings))


def open_file(code, path):
    (code.folder / path).parent.mkdir(parents=True, exist_ok=True)
    (code.folder / path).write_text(f"# {path}\n{TEXT}")
    code.open(f"../{path}")
    until(lambda: code.text_of(".view-lines:visible"), containing(f"# {path}"))


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    vscode.write_json(folder / "second/.vscode/settings.json", prefixed(exclude=["/private*.py"]))
    user = prefixed(projectContext="open")
    with running(folder, prefixed(exclude=["!private.py"]), user, workspace("project", "second")) as code:
        yield code


def test_a_folders_own_patterns_start_at_that_folder_and_its_file_is_never_quoted(code):
    open_file(code, "second/private.py")
    until(code.status, EXCLUDED)
    for path in ("project/private_not.py", "second/sub/private_nor.py"):
        open_file(code, path)
        code.wait_until_ready()
    open_file(code, "second/asking.py")
    code.suggest(ghost="done")
    code.command("smol: Show the Last Prompt")
    prompt = until(lambda: code.text_of(".view-lines:visible"), containing("--- passage from file://"))
    assert "second/private.py" not in prompt


def test_a_folder_brings_its_settings_and_takes_them_along(code):
    set_folder(code, "third", exclude=["*.py"], diskCache=False, disabledLanguages=["go"], projectContext="none")
    set_workspace(code, "second", "third")
    wait_for_settings(code, diskCache=False, disabledLanguages=["go"], projectContext="none")
    open_file(code, "third/added.py")
    until(code.status, EXCLUDED)
    set_workspace(code, "third")
    wait_for_settings(code, exclude=[f"{code.folder}/third/**/*.py"])
    assert code.status() == EXCLUDED
    set_workspace(code, "second")
    wait_for_settings(code, diskCache=True, disabledLanguages=[], projectContext="open")


def test_a_folder_can_be_turned_off_alone(code):
    set_folder(code, "second", enabled=False)
    open_file(code, "second/off.py")
    until(code.status, EXCLUDED)
    open_file(code, "project/on.py")
    code.wait_until_ready()


@pytest.mark.parametrize("strict", ["remote", "workspace", "folder"])
def test_the_strictest_place_wins(code, strict):
    # Each case waits for a mark from each place, so that it never sees the last case's values.
    marks = [f"{place}-{strict}" for place in ("remote", "workspace", "folder")]
    remote, whole, folder = (
        {"diskCache": "false", "projectContext": "none", "disabledLanguages": [mark]}
        if mark.startswith(strict)
        else {"diskCache": True, "projectContext": "workspace", "disabledLanguages": [mark]}
        for mark in marks
    )
    code.set_machine_settings(prefixed(**remote))
    set_workspace(code, "second", **whole)
    set_folder(code, "second", **folder)
    wait_for_settings(code, diskCache=False, projectContext="none", disabledLanguages=marks)


def test_an_empty_value_undoes_nothing_and_a_wrong_one_is_not_passed_over(code):
    code.set_machine_settings(prefixed(exclude=["a.py"]))
    set_folder(code, "project")
    set_folder(code, "second")
    set_workspace(code, "second", exclude={}, maxTokens=7)
    wait_for_settings(code, exclude=["a.py"], maxTokens=7)
    set_folder(code, "second", exclude="b.py, c.py")
    until(code.notifications, containing("“exclude” must be a list"))
    set_folder(code, "second")
    code.wait_until_ready()


def test_turning_on_takes_out_each_value_that_turned_off(code):
    open_file(code, "project/turned.py")
    code.set_machine_settings(prefixed(enabled=False))
    set_workspace(code, "second", enabled=True, maxTokens=8)
    wait_for_settings(code, enabled=False, maxTokens=8)
    set_workspace(code, "second", enabled=False, maxTokens=9)
    wait_for_settings(code, enabled=False, maxTokens=9)
    code.menu("Turn suggestions on")
    code.wait_until_ready()

    vscode.write_json(code.folder / "project/.vscode/settings.json", {"[python]": prefixed(enabled=False)})
    set_folder(code, "second", disabledLanguages=["python", "go"])
    wait_for_settings(code, enabled=True, disabledLanguages=["python", "go", "python"])
    code.menu("Turn suggestions on for python")
    wait_for_settings(code, enabled=True, disabledLanguages=["go"])

    # VS Code lets no extension change this one.
    code.set_machine_settings({"[python]": prefixed(enabled=False)})
    wait_for_settings(code, disabledLanguages=["go", "python"])
    code.menu("Turn suggestions on for python")
    until(code.notifications, containing("python are still off"))
