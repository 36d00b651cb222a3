"""What looks like a secret: a file by its name, and a value by its shape or by what it is assigned to."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath

from smol_lsp.server.permission.ignore_rules import Rules, ignored_by

_SECRET_PATTERNS = """
    .env* *.env *.pem *.key *.crt *.cer *.der *.csr *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.gpg *.asc *.kdbx
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials
    .vault-token .dev.vars credentials.json credentials.toml credentials.y*ml credentials.xml client_secret*.json
    service*account*.json secrets.json secrets.toml secrets.y*ml *.secret *.secrets *.tfvars *.tfstate *.ovpn
    kubeconfig .ssh/ .aws/ .gnupg/ .kube/ **/.docker/config.json
"""
_SECRET_FILES = Rules(_SECRET_PATTERNS.split(), ignore_case=True)
_SECRET_NAMES = frozenset({"credentials", ".credentials", "secrets", ".secrets"})
# Where the tools that edit secrets put the decrypted text. Some names tell only inside a temporary folder.
_TEMPORARY = re.escape(PurePath(os.environ.get("TMPDIR") or "/tmp").as_posix())
_DECRYPTED = re.compile(
    rf"""/(?: pass(?:age)?\.\w{{10,}} | gopass-edit[^/]* | chezmoi-encrypted[^/]* )/
    | /(?: ansible-local-[^/]* | \.ansible/tmp )/
    | /(?: (?:kubectl|oc)(?:\.exe)?-edit- | eyaml_edit )[^/]*$
    | \.ya?ml\.dec$                                 # helm secrets
    | (?: /tmp | /dev/shm | /T | /Temp | {_TEMPORARY} )/
      (?: \d+[.-][^/]*\.ya?ml                       # rails credentials:edit
        | tmp\w{{8}}(?:\.ya?ml|\.json)?             # ansible-vault
        | \d{{6,}}/[^/]+                            # sops
        | \.tmp\w{{6}}/rbw
      )$""",
    re.VERBOSE,
)
_PRIVATE_KEY = "PRIVATE KEY" + "-----"

# The words of a name such as DB_PASSWORD, apiKey or x-auth-token.
_SECRET_WORD = re.compile(
    r"""(?ix) pass(?:word|wd|phrase|code) | secret | credential | authorization
    | (?: token | pwd | (?<![a-z])(?:pass|pw|auth|pin|salt|dsn) | (?-i:(?<=[a-z])(?:Pass|Key))
        | (?:api|access|private|auth|client|master|app|license|licence|signing|encryption|ssh)[ _.-]?key | (?<=_)key
        | (?-i:\bKEY)
      ) (?-i:(?![a-z]))"""
)
_QUOTED = r"""(?:"[^"\n]{3,}|'[^'\n]{3,}|`[^`\n]{3,})"""
# From that word on: the rest of the name, what binds it, and a literal somewhere after.
_THEN_A_LITERAL = re.compile(rf"""[\w-]*["'`\]]*(?:\s*[:=,(>]|\s)[^"'`]*(?:(?:""|''|"."|'.')[^"'`]*)?{_QUOTED}""")
# The same with no quotes, as in YAML, a shell, XML or a URL's query. A call, a member or a variable is no value.
_THEN_A_BARE_VALUE = re.compile(r"""[\w-]*["']?\s*(?::?=|:|>)\s*(?![$=])([^\s<"'`(\[]{3,})(?![^\s<"'`])""")
_CODE_NAME = re.compile(r"[A-Za-z_.&:]+[,;)]*")
_THEN_THE_NEXT_LINE = re.compile(r"""[\w-]*["'\]]*[^"'#]*(?:[:=(\[\\|>-]|"{3}|'{3}|`)\s*$""")
_LONE_VALUE = re.compile(r"""\s*(?:[bfr+]?\s*["'`].*|(?:- )?[^\s(]+)\s*$""")
_TELLING_SHAPE = re.compile(
    r"://[^\s/:@]*:[^\s/@]+@"  # a URL's password
    r"|\b(?:Bearer|Basic) [\w.+/=-]{8,}"
    r"|\b(?:AKIA|ASIA|AIza|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_](?:live|test|proj|ant)|hf_|eyJ)[\w-]{12,}"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{16,}|\b[0-9a-fA-F-]{32,}")
_DIGITS = re.compile(r"\d+")
# Every line that the patterns above match has one of these, which are many times quicker to look for.
_SUSPECT = re.compile(
    r"pass|pw|pin|secret|salt|credential|auth|token|dsn|key|://|bearer |basic |akia|asia|aiza|gh[pousr]_|github_pat_"
    r"|glpat-|xox|k[-_][ltpa]|hf_|eyj|0[\w+/-]|1[\w+/-]|2[\w+/-]|3[\w+/-]|4[\w+/-]|5[\w+/-]|6[\w+/-]|7[\w+/-]"
    r"|8[\w+/-]|9[\w+/-]"
)
_LEAST_DIGIT_GROUPS = 3
_LONGEST_LINE = 400


def why_secret(path: PurePath) -> str | None:
    if path.name.lower() in _SECRET_NAMES or ignored_by(path, [(PurePath(path.anchor), _SECRET_FILES)]):
        return "files with its name usually hold secrets"
    return "it looks like a secret that a tool has decrypted" if _DECRYPTED.search(path.as_posix()) else None


def holds_private_key(text: str) -> bool:
    return _PRIVATE_KEY in text or "PRIVATE KEY BLOCK" in text


def shows_a_secret(text: str, has_bare_strings: bool) -> bool:
    return holds_private_key(text) or any(is_secret for _, is_secret in _marked(text, has_bare_strings))


def secret_free(text: str, has_bare_strings: bool) -> str:
    """Whole lines go, since a blanked value would teach the model to write a blank one.

    `has_bare_strings` is for languages in which a plain word can be a value, and not only a variable.
    """
    return "\n".join(line for line, is_secret in _marked(text, has_bare_strings) if not is_secret)


def secret_lines_blank(text: str, has_bare_strings: bool) -> str:
    """For text whose lines must keep their numbers."""
    return "\n".join("" if is_secret else line for line, is_secret in _marked(text, has_bare_strings))


def _marked(text: str, has_bare_strings: bool) -> Iterator[tuple[str, bool]]:
    awaits_value = False
    for line in text.split("\n"):
        if awaits_value and _LONE_VALUE.match(line[:_LONGEST_LINE]):
            yield line, True
            continue
        is_suspect = len(line) > _LONGEST_LINE or _SUSPECT.search(line.casefold())
        is_secret, awaits_value = _read_line(line, has_bare_strings) if is_suspect else (False, False)
        yield line, is_secret


# For open documents, whose text is the same from key to key.
without_secret_values = lru_cache(maxsize=16)(secret_free)
with_secret_lines_blank = lru_cache(maxsize=64)(secret_lines_blank)


@lru_cache(maxsize=4096)
def _read_line(line: str, has_bare_strings: bool) -> tuple[bool, bool]:
    """Whether it holds a secret, and whether it names one whose value follows on the next lines."""
    if len(line) > _LONGEST_LINE:
        return True, False
    ends = [word.end() for word in _SECRET_WORD.finditer(line)]
    is_secret = (
        any(_binds_a_value(line, end, has_bare_strings) for end in ends)
        or _TELLING_SHAPE.search(line) is not None
        or any(len(_DIGITS.findall(run)) >= _LEAST_DIGIT_GROUPS for run in _LONG_RUN.findall(line))
    )
    return is_secret, any(_THEN_THE_NEXT_LINE.match(line, end) for end in ends)


def _binds_a_value(line: str, word_end: int, has_bare_strings: bool) -> bool:
    if _THEN_A_LITERAL.match(line, word_end):
        return True
    bare = _THEN_A_BARE_VALUE.match(line, word_end)
    if bare is None:
        return False
    is_in_string = any(line.count(quote, 0, word_end) % 2 for quote in "\"'`") and line[bare.start(1) - 1] == "="
    return has_bare_strings or is_in_string or not _CODE_NAME.fullmatch(bare[1])
