"""Every value here is made up."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smol_lsp.server.permission import secrets
from smol_lsp.server.permission.secrets import without_secret_values


@pytest.mark.parametrize(
    "text",
    [
        'DB_PASSWORD = "plum-Kettle"',
        "password: str = 'plum kettle'",
        'const apiKey = "plumkettle";',
        '    "client_secret": "plumkettle",',
        'headers["X-Auth-Token"] = `plumkettle`',
        'connect(user="shop", passwd="plumkettle")',
        'os.getenv("DB_PASS", "plumkettle")',
        'builder.setPassword("plumkettle");',
        '#define WIFI_PASS "plumkettle"',
        'const SIGNING_KEY: &str = "plumkettle";',
        'var dbPass string = "plumkettle"',
        'if password == "plumkettle":',
        'url = "postgres://shop:plumkettle@db.invalid/shop"',
        'url = "https://api.invalid/v1?token=plumkettle"',
        'header = "Bearer plumkettle"',
        'client = Client("plum9f3b71c2d8e04a55kettle")',
        'client = Client("ghp' + '_plumkettleplumkettle")',
        'SECRET_KEY = (\n    "plum"\n    "kettle"\n)',
        'const accessToken =\n  "plumkettle";',
        "# password: plum-Kettle-4471",
    ],
)
def test_a_secret_in_code_is_left_out(text):
    kept = without_secret_values(f"before = 1\n{text}\nafter = 2", has_bare_strings=False)
    assert "plum" not in kept and "ettle" not in kept
    assert kept.startswith("before = 1\n") and kept.endswith("\nafter = 2")


@pytest.mark.parametrize(
    "text",
    [
        "password: plumkettle",
        "export API_TOKEN=plumkettle",
        "<password>plumkettle</password>",
        "token: |\n  plumkettle",
    ],
)
def test_a_bare_secret_in_configuration_is_left_out(text):
    assert "plum" not in without_secret_values(text, has_bare_strings=True)


@pytest.mark.parametrize(
    "line",
    [
        "token = lexer.next_token()",
        'if token.type == "block_end":',
        "self.password = password",
        "def login(user, password):",
        "    password: string;",
        'rows = sorted(rows, key=itemgetter("name"))',
        'tokenizer = load("base")',
        'password = ""',
        'author = "A. Writer"',
        'passed = "all tests"',
        "value = Base64Utf8StringEncoder(int32Value)",
    ],
)
def test_code_about_secrets_stays(line):
    assert without_secret_values(line, has_bare_strings=False) == line


@settings(max_examples=300)
@given(
    st.one_of(
        st.from_regex(secrets._SECRET_WORD, alphabet=string.printable).map(lambda word: f'{word} = "abc"'),
        st.from_regex(secrets._TELLING_SHAPE, alphabet=string.printable),
        st.from_regex(r"(?:[A-Za-z+/]{5}[0-9]){3}|(?:[a-f-]{10}[0-9]){3}", fullmatch=True),
    )
)
def test_the_quick_look_passes_no_line_that_the_full_one_would_stop(line):
    assert secrets._read_line(line, True) == (False, False) or secrets._SUSPECT.search(line.casefold())
