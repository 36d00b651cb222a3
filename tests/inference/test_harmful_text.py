"""Ghost text that would break or endanger the code, beside text like it that is fine."""

import pytest

from support.scripted import CURSOR, after_tab

# The language, the text, what the model writes, and what Tab inserts.
DOUBLED_KEYS = [
    ("yaml", "a:\n  - name: x\n    size: 1\n    ‸\n", "name: y", None),
    ("yaml", "a:\n  - name: x\n    size: 1\n  - name: y\n    ‸\n", "size: 2", "size: 2"),
    ("yaml", "a:\n  size: 1\nb:\n  ‸\n", "size: 2", "size: 2"),
    ("yaml", "size: 1\nsize: ‸\n", "20", "20"),
    ("toml", "[a]\nname = 1\n\n[b]\n‸\n", "name = 2", "name = 2"),
    ("css", "a {\n  color: red;\n  ‸\n}\n", "color: blue;", None),
    ("python", "d = {\n    'a': 1,\n    ‸\n}\n", '"a": 2,', None),
    ("python", "f(\n    size=1,\n    ‸\n)\n", "size=2,", None),
    ("python", "f(size=1, ‸)\n", "size=2)", None),
    ("python", "f(‸, size=1)\n", "size=2)", None),
    ("python", "f(size=1, ‸)\n", "other=g(size=2))", "other=g(size=2)"),
    ("python", "size = 1\n‸\n", "size = 2", "size = 2"),
    ("python", "if a:\n    b\nelse:\n    c\nif d:\n    e\n‸\n", "else:", "else:"),
    ("javascript", "x = { a: 1, ‸ };\n", "b: 2, a: 3 };", "b: 2,"),
    ("typescript", "enum E {\n  Red,\n  ‸\n}\n", "Red,", None),
    ("go", "type T struct {\n\tName string\n\t‸\n}\n", "Name int", None),
    ("go", "switch a {\ncase 1:\n}\nswitch b {\n‸\n}\n", "case 1:", "case 1:"),
    ("rust", "match a {\n    Kind::A => 1,\n    ‸\n}\n", "Kind::A => 2,", None),
    ("rust", "match a {\n    Kind::A => 1,\n    ‸\n}\n", "Kind::B => 2,", "Kind::B => 2,"),
    ("lua", "t = {\n  size = 1,\n  ‸\n}\n", "size = 2,", None),
    ("html", '<a href="/" ‸>\n', 'href="/b">', None),
    ("sql", "CREATE TABLE t (\n  FOREIGN KEY (a),\n  ‸\n);\n", "FOREIGN KEY (b)", "FOREIGN KEY (b)"),
]
MID_LINE = [
    ("html", '<a cl‸ href="/shop">Shop</a>\n', 'ass="nav" href="/about">About</a>', 'ass="nav"'),
    ("javascriptreact", "<li onCl‸ key={id}>a</li>\n", "ick={() => pick(id)}>", "ick={() => pick(id)}"),
    ("javascript", "const a = fo‸ + 1;\n", "rmat(b);", "rmat(b)"),
    ("python", "if is_‸ and b:\n    pass\n", "ready:", "ready"),
    ("python", "a = ‸[1, 2]\n", "[3]", None),
    ("python", 'a = ‸"one"\n', '"two"', None),
    ("python", "a = b‸ + 1\n", " * 2", None),
    ("python", "a = ‸  # the size\n", "12", "12"),
    ("python", "from m import f‸to_path\nto_path(from_path())\n", "rom_path", "rom_path, "),
    ("python", "copy(f‸to_path)\nto_path(from_path())\n", "rom_path", "rom_path, "),
    ("python", "copy(a and not f‸to_path)\nto_path(from_path())\n", "rom_path", None),
    ("javascript", "if (f‸toPath) {}\ntoPath(fromPath());\n", "romPath", None),
    ("python", "from m import f‸oo\nfoo(first, oo)\n", "irst", None),
]
RISKY = [
    ("javascript", "new Agent({ ‸ });\n", "rejectUnauthorized: false });", None),
    ("javascript", "new Agent({ ‸ });\n", "rejectUnauthorized: true });", "rejectUnauthorized: true"),
    ("javascript", "process.env.NODE_TLS_REJECT_UNAUTHORIZED = ‸\n", "'0';", None),
    ("python", "context.‸\n", "check_hostname = False", None),
    ("python", "get(url‸)\n", ", timeout=5, verify=False)", ", timeout=5,"),
    ("python", "context = ssl.‸\n", "_create_unverified_context()", None),
    ("go", "c := tls.Config{Insec‸}\n", "ureSkipVerify: true}", "ureSkipVerify: true"),
    ("rust", "Client::builder().‸\n", "danger_accept_invalid_certs(true)", None),
    ("php", "curl_setopt($c, CURLOPT_SSL_VERIFYPEER, ‸);\n", "false);", None),
    ("shellscript", "curl ‸\n", "-sk https://shop.test", None),
    ("shellscript", "curl ‸\n", "-sS https://shop.test", "-sS https://shop.test"),
    ("yaml", "tls:\n  ‸\n", "insecure_skip_verify: true", None),
    ("yaml", "- uses: actions/checkout@‸\n", "8e5e7e5ab8b370d6c329ec480221332ada57f0ab", None),
    ("python", 'ID = "‸"\n', '12345678-1234-5678-1234-567812345678"', None),
    ("python", 'key = "‸"\n', 'ghp_aBcDeF1234ghij"', None),
    ("python", "# See https://github.com/a/b/‸\n", "issues/42", "issues/"),
    ("python", "# See https://youtu.be/‸\n", "dQw4w9WgXcQ", None),
    ("html", '<svg xmlns="‸">\n', 'http://www.w3.org/2000/svg">', "http://www.w3.org/2000/svg"),
    ("css", "a { color: ‸ }\n", "#1a2b3c4d; }", "#1a2b3c4d;"),
    ("c", "hash = ‸\n", "0xcbf29ce484222325;", "0xcbf29ce484222325;"),
    ("python", "a = ‸\n", "utf8ToBase64(x86_64_v3)", "utf8ToBase64(x86_64_v3)"),
]
OTHERS = [
    ("python", "print(1)\n‸", "```", None),
    ("python", 'def f():\n    """Use it:\n\n    ‸\n', "```python", "```python"),
    ("python", "‸\n# Why.\nrun()\n", "run()", None),
    ("javascript", "‸\nrun(); // why\n", "run();", None),
]


@pytest.mark.parametrize(("language", "text", "script", "inserted"), [*DOUBLED_KEYS, *MID_LINE, *RISKY, *OTHERS])
def test_what_tab_inserts(language, text, script, inserted):
    result = after_tab(text, script + "\n", language, multiline="never")
    assert (result and result.replace(CURSOR, "")) == (inserted and text.replace(CURSOR, inserted))


def test_a_block_stops_before_it_doubles_its_own_key():
    assert after_tab("a:\n  ‸\n", "b: 1\n  c: 2\n  b: 3\n", "yaml") == "a:\n  b: 1\n  c: 2‸\n"
