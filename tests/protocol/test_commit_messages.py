"""A commit message's prompt, from the files that the real git writes."""

import os
from pathlib import Path

import pytest

FILES = {"app.py": "public_change", "my file.py": "spaced_change", "private/plans.py": "canary"}


@pytest.fixture
def commit(tmp_path, git, editor, model):
    """Starts a commit of FILES in a checkout of that kind, and gives the prompt for its message."""

    def prompt(kind, *settings, flags=("--verbose",), folder=".", cursor=lambda text: 0):
        source, tree = tmp_path / "source", tmp_path / "app/tree"
        git(tmp_path, "init", source)
        git(source, "commit", "--allow-empty", "-m", "Start")
        git(tmp_path, "init", "app")
        if kind == "submodule":
            git(tree.parent, "-c", "protocol.file.allow=always", "submodule", "add", source, "tree")
        elif kind == "worktree of a bare clone":
            git(tmp_path, "clone", "--bare", source, "bare.git")
            git(tmp_path / "bare.git", "worktree", "add", tree)
        else:
            git(tmp_path, "clone", *[f"--separate-git-dir={tmp_path}/apart"] * (kind == "apart"), source, tree)
        (tree / "private").mkdir()
        for name, text in FILES.items():
            (tree / name).write_text(f"{text}\n")
        git(tree, "add", ".")
        (tree / ".smolignore").write_text("/private/\n")
        options = [word for setting in settings for word in ("-c", setting)]
        printed = git(tree / folder, *options, "commit", *flags, env=os.environ | {"GIT_EDITOR": "echo"})
        text = (message := Path(printed.strip())).read_text()
        model.script = "Add things\n"
        editor.start({"contextTokens": 2048}).ready(
            text[: cursor(text)] + "‸" + text[cursor(text) :], uri=message.as_uri(), language="gitcommit"
        )
        editor.ask(invoked=True)
        return model.prompt_text if model.prompts else ""

    return prompt


@pytest.mark.parametrize("kind", ["clone", "submodule", "worktree of a bare clone"])
@pytest.mark.parametrize(
    "setting", ["color.ui=false", "diff.noprefix=true", "diff.mnemonicPrefix=true", "core.commentChar=;"]
)
def test_only_permitted_diffs_are_quoted(commit, kind, setting):
    prompt = commit(kind, setting)
    assert "public_change" in prompt and "spaced_change" in prompt
    assert "canary" not in prompt and "plans" not in prompt


@pytest.mark.parametrize("folder", [".", "private"])
@pytest.mark.parametrize("setting", ["color.ui=false", "core.commentChar=;"])
def test_only_permitted_names_are_listed(commit, folder, setting):
    prompt = commit("submodule", setting, flags=(), folder=folder)
    assert "plans" not in prompt and ("app.py" in prompt) == (folder == ".")


def test_nothing_is_quoted_where_the_work_tree_is_unknown(commit):
    prompt = commit("apart")
    assert prompt and "_change" not in prompt and "canary" not in prompt and "plans" not in prompt


@pytest.mark.parametrize("cursor", [len, lambda text: text.index("plans") + 8], ids=["in the diff", "in the list"])
def test_nothing_is_suggested_in_gits_notes(commit, editor, cursor):
    assert commit("clone", cursor=cursor) == "" and editor.why() == "off"


def test_nor_do_the_names_above_the_cursor_enter_the_prompt(commit):
    prompt = commit("clone", flags=(), cursor=len)
    assert prompt and "plans" not in prompt


def test_one_message_gives_another_nothing(commit, editor, model):
    commit("clone")
    editor.open("diff canary plans\n‸", uri=editor.uri.replace("COMMIT_EDITMSG", "TAG_EDITMSG"), language="gitcommit")
    editor.ask(invoked=True)
    assert not model.evidence.project[0] and "public" not in model.prompt_text
