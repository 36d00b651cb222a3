"""Text that looks right and does harm: a value that was made up, or a certificate check that is turned off."""

import re
from collections.abc import Iterator

from smol_lsp.inference.text.cursor import Cursor

_IS = r"""["'\]]*\s*(?:=>|[:=,(]|\s)\s*["']?"""
_OFF = r"(false|no|off|0|none)\b"
# Each has one group: the part that shows what the user means, once they have begun to type it.
_TURNS_A_CHECK_OFF = re.compile(
    "|".join(
        [
            rf"\b(?:\w*(?:ssl|tls|cert)[_.-]?)?verify(?:[_-]?(?:ssl|tls|certs?|peer(?:_name)?|host(?:name)?))?{_IS}{_OFF}",
            rf"\b(?:\w*reject_?unauthorized|check_hostname|validate_certs?|strict[_-]?ssl){_IS}{_OFF}",
            rf"\bStrictHostKeyChecking{_IS}{_OFF}",
            r"(?-i:\bssl=(False))",
            r"\b(?:SSL_)?(?:VERIFY|CERT)_(NONE)",
            rf"\b(insecure(?:[_-]?skip[_-]?(?:tls[_-]?)?verify|IgnoreHostKey|{_IS}(?:true|yes)))",
            rf"\b((?:tls[_-]?)?skip[_-]?(?:tls|ssl)?[_-]?(?:verify|CertificateCheck)|ignoreHTTPSErrors){_IS}(?:true|yes)",
            r"\bTrustServerCertificate=(true|yes)",
            r"\b_create_(unverified)_context|\b(danger)_accept_invalid|\b(Dangerous)AcceptAny",
            r"\b(Noop)HostnameVerifier|\b(ALLOW_ALL)_HOSTNAME|\bServerCertificate\w*Callback\b.*=>\s*(true)",
            r"--(insecure)\b|--(no-check)-certificate|-(Skip)CertificateCheck",
            r"(?<=curl )(?:.* )?-(?-i:[a-zA-Z]*(k))[a-z]*\s",
        ]
    ),
    re.IGNORECASE,
)
# Only one whose end has been written.
_WORD = re.compile(r"[A-Za-z\d]{6,}+(?=[^A-Za-z\d])")
_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f]{7,}|(?=.{12})(?:\D*+\d++){3,}\D*|eyJ\w{6,}|AKIA\w{8,}")
_OPAQUE = re.compile(
    r"""(?ix) \b([\da-f]{8}-[\da-f]{4})-
    | \b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_](?:live|test|proj|ant)?[-_]?)((?=\w*\d)\w{8,}+)(?=\W)
    | (?:[ug]uid|token|hash|sha\d*|digest|checksum|secret|api_?key)["']?\s*[:=]\s*
      (?:["']|(?=\d)(?!0x))((?=[a-z]*\d)\w{6,}+)(?=\W)"""
)
_LINK = re.compile(r"https?://(?!localhost|127\.|(?:\w+\.)?example\.)[^\s/]+(/[^\s\"'`)>]*)")
# A year in a path is no id.
_LINK_ID = re.compile(
    r"(?:(?<=issues/)|(?<=pull/)|(?<=/a/)|(?<=/q/))\d++(?=\D)|(?<!\d)(?!(?:19|20)\d\d[/-])\d{4,}+(?=\D)"
    r"|(?:(?<=[?&]v=)|(?<=youtu\.be/))[\w-]{6,}+(?=[^\w-])"
)


def risky_starts(cursor: Cursor, text: str) -> Iterator[int]:
    """`text` starts at the cursor's line, and so do the indexes."""
    typed = len(cursor.typed)
    if may_be_about_a_check(text):
        turned_off = _TURNS_A_CHECK_OFF.finditer(text)
        yield from (found.start() for found in turned_off if found.start(found.lastindex or 0) >= typed)
    for start, end in _opaque_values(text):
        if end > typed and not _is_known(cursor, text[start:end], text[:start]):
            yield start


def may_be_about_a_check(text: str) -> bool:
    """This is many times quicker than the search itself."""
    return re.search("verif|cert|ssl|insecure|unauthorized|host|httpse|danger|curl", text.lower()) is not None


def _opaque_values(text: str) -> Iterator[tuple[int, int]]:
    for word in _WORD.finditer(text):
        capitals = sum(map(str.isupper, word[0])) / len(word[0])
        is_random = _HASH.fullmatch(word[0]) or (len(word[0]) >= 20 and 0.35 < capitals < 0.75)
        # A colour, a number and an alphabet are no secrets.
        is_plain = text[word.start() - 1] == "#" or word[0].startswith("0x") or "abcdef" in word[0].lower()
        if is_random and not (is_plain and len(word[0]) < 32) and "uvwxyz" not in word[0]:
            yield word.span()
    yield from (found.span(found.lastindex or 0) for found in _OPAQUE.finditer(text))
    for link in _LINK.finditer(text):
        yield from (found.span() for found in _LINK_ID.finditer(text, link.start(1), link.end() + 1))


def _is_known(cursor: Cursor, value: str, written: str) -> bool:
    query = cursor.query
    texts = (written, query.before, query.after, query.lead_in, *(passage.text for passage in query.passages))
    whole = re.compile(rf"{re.escape(value)}(?![A-Za-z\d])")
    return any(value in text and whole.search(text) for text in texts) or query.evidence.has_name(value)
