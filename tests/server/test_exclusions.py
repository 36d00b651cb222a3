from pathlib import PurePath

import pytest

from smol_lsp.server.workspace.exclusions import is_excluded_by_name, is_excluded_on_disk


@pytest.mark.parametrize(
    "name",
    [".env", ".env.local", ".envrc", "prod.env", "TLS.PEM", "a.key", "id_ed25519", ".ssh/config", ".aws/credentials",
     ".npmrc", ".netrc", "credentials.json", "secrets.yaml", "main.tfvars", ".docker/config.json"],
)  # fmt: skip
def test_secrets_are_known_by_name(name):
    assert is_excluded_by_name(f"/home/me/{name}", "", (), None)


@pytest.mark.parametrize("name", ["environment.py", "keyboard.rs", "credentials/views.py", "secrets.py", "config.json"])
def test_code_about_secrets_is_not(name):
    assert not is_excluded_by_name(f"/home/me/{name}", "", (), None)


def test_patterns_are_relative_to_the_workspace():
    root = PurePath("/project")
    assert is_excluded_by_name("/project/gen/a.py", "", ["/gen"], root)
    assert not is_excluded_by_name("/project/src/gen/a.py", "", ["/gen"], root)
    assert is_excluded_by_name("/elsewhere/a.min.js", "", ["*.min.js"], root)


def test_the_nearest_smolignore_decides(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".smolignore").write_text("*.sql\r\n", "utf-16", newline="")
    (tmp_path / "sub/.smolignore").write_text("!schema.sql\n")
    assert [is_excluded_on_disk(tmp_path / name) for name in ("a.py", "sub/a.sql", "sub/schema.sql")] == [
        False,
        True,
        False,
    ]


def test_an_unreadable_smolignore_excludes_everything_under_it(tmp_path):
    (tmp_path / ".smolignore").write_bytes(b"caf\xe9.py")
    assert is_excluded_on_disk(tmp_path / "a.py")


def test_a_link_to_a_secret_is_one(tmp_path):
    (tmp_path / "settings.sh").symlink_to(tmp_path / ".env")
    assert is_excluded_on_disk(tmp_path / "settings.sh")
