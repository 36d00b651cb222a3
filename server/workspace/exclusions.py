"""Which files get no suggestions and enter no prompt."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from smol_lsp.inference.text.languages import language_named
from smol_lsp.models.errors import SmolError
from smol_lsp.server.text_files import read_text

IGNORE_FILE = ".smolignore"
_SECRET_PATTERNS = """
    .env* *.env *.pem *.key *.crt *.cer *.der *.csr *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.gpg *.asc *.kdbx
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials
    .vault-token .dev.vars credentials.json credentials.toml credentials.y*ml credentials.xml client_secret*.json
    service*account*.json secrets.json secrets.toml secrets.y*ml *.secret *.secrets *.tfvars *.tfstate *.ovpn
    kubeconfig .ssh/ .aws/ .gnupg/ .kube/ **/.docker/config.json
"""
_SECRETS = GitIgnoreSpec.from_lines(_SECRET_PATTERNS.split())
_SECRET_NAMES = frozenset({"credentials", ".credentials", "secrets", ".secrets"})
_PRIVATE_KEY = "PRIVATE KEY" + "-----"


def is_excluded_by_name(path: str, language: str, patterns: Sequence[str], root: PurePath | None) -> bool:
    whole = PurePath(path)
    if language_named(language).is_secret or whole.name.lower() in _SECRET_NAMES or _SECRETS.match_file(path.lower()):
        return True
    relative = whole.relative_to(root) if root and whole.is_relative_to(root) else whole
    return bool(patterns) and _compiled(tuple(patterns)).match_file(relative)


def is_excluded_on_disk(path: Path) -> bool:
    """Reads the disk: a link may point at a secret, and any folder above may have a `.smolignore`."""
    paths = {path}
    with suppress(OSError, RuntimeError, ValueError):
        paths.add(path.resolve())
    return any(is_excluded_by_name(str(each), "", (), None) or _is_ignored(each) for each in paths)


def holds_private_key(text: str) -> bool:
    return _PRIVATE_KEY in text or "PRIVATE KEY BLOCK" in text


def _is_ignored(path: Path) -> bool:
    for folder in path.parents:
        try:
            if not (folder / IGNORE_FILE).is_file():
                continue
            patterns = _compiled(tuple(read_text(folder / IGNORE_FILE).split("\n")))
        except OSError:
            continue
        except (SmolError, ValueError):
            # A list of secrets that can't be read might name this file.
            return True
        if (decision := patterns.check_file(path.relative_to(folder)).include) is not None:
            return decision
    return False


@lru_cache(maxsize=32)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)
