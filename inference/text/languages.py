"""All that is known about each language, in one record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache


@dataclass(frozen=True, eq=False)
class Language:
    # VS Code's id for it.
    id: str
    # How its files' names end.
    suffixes: tuple[str, ...] = ()
    # Other editors' ids.
    aliases: tuple[str, ...] = ()
    line_comment: str = ""
    is_prose: bool = False
    # Files of one family are shown to the model together. By default, a language is its own.
    family: str = ""
    # Its files hold credentials and nothing else.
    is_secret: bool = False
    # Pygments' name for it, where that isn't the id.
    lexer: str = ""
    # Each word that opens a block, and the one that closes it.
    block_words: Mapping[str, str] = field(default_factory=dict)
    # Whether a plain double-quoted string can go on past a line's end.
    has_long_strings: bool = False
    has_heredocs: bool = False
    needs_semicolons: bool = False
    # Its closers pile up at a line's end, and don't stand under their openers.
    is_lisp: bool = False

    @property
    def has_bare_strings(self) -> bool:
        """Whether a word without quotes can be a value, as in a shell or a configuration file."""
        return self.line_comment in ("", "#") and self.id not in ("python", "ruby")


def _closed_by_end(words: str) -> dict[str, str]:
    return dict.fromkeys(words.split(), "end")


def _lisp(name: str, *suffixes: str, aliases: tuple[str, ...] = ()) -> Language:
    return Language(name, suffixes, aliases, ";", has_long_strings=True, is_lisp=True)


_C, SCRIPT_FAMILY = "c", "javascript"
COMMIT_MESSAGE = Language("git-commit", ("COMMIT_EDITMSG",), ("gitcommit", "scminput"), is_prose=True)
_LANGUAGES = (
    Language("c", (".c", ".h"), (), "//", family=_C, needs_semicolons=True),
    _lisp("clojure", ".clj"),
    _lisp("common-lisp", ".lisp", aliases=("lisp", "commonlisp")),
    Language("cpp", (".cc", ".cpp", ".cxx", ".hpp"), ("c++",), "//", family=_C, needs_semicolons=True),
    Language("csharp", (".cs",), ("cs", "c#", "c-sharp"), "//", needs_semicolons=True),
    Language("css", (".css", ".scss")),
    Language("dotenv", aliases=("env",), is_secret=True),
    Language("elixir", (".ex", ".exs"), (), "#", block_words=_closed_by_end("do fn")),
    _lisp("emacs-lisp", ".el", aliases=("elisp",)),
    COMMIT_MESSAGE,
    Language("go", (".go",), (), "//"),
    Language("haskell", (".hs",), (), "--"),
    Language("html", (".html", ".htm")),
    Language("java", (".java",), (), "//", needs_semicolons=True),
    Language("javascript", (".js", ".mjs", ".cjs"), ("js",), "//", family=SCRIPT_FAMILY, lexer="jsx"),
    Language("javascriptreact", (".jsx",), ("jsx",), "//", family=SCRIPT_FAMILY, lexer="jsx"),
    Language("kotlin", (".kt",), (), "//"),
    Language("latex", (".tex",), ("tex",), is_prose=True),
    Language("lua", (".lua",), (), "--", block_words=_closed_by_end("do function if") | {"repeat": "until"}),
    Language("markdown", (".md",), ("quarto", "mdx", "rmd"), is_prose=True),
    Language("netrc", is_secret=True),
    Language("pem", is_secret=True),
    Language("php", (".php",), (), "//", needs_semicolons=True, has_heredocs=True),
    Language("plaintext", (".txt",), ("text",), is_prose=True),
    Language("python", (".py", ".pyi"), (), "#"),
    Language("restructuredtext", (".rst",), ("rst",), is_prose=True),
    Language(
        "ruby",
        (".rb",),
        (),
        "#",
        block_words=_closed_by_end("begin case class def do if module unless until while"),
        has_heredocs=True,
    ),
    Language("rust", (".rs",), (), "//", has_long_strings=True, needs_semicolons=True),
    _lisp("scheme", ".scm"),
    Language(
        "shellscript",
        (".sh", ".bash"),
        ("sh", "bash", "shell", "zsh"),
        "#",
        lexer="bash",
        block_words={"if": "fi", "do": "done", "case": "esac"},
        has_heredocs=True,
    ),
    Language("sql", (".sql",), (), "--"),
    Language("swift", (".swift",), (), "//"),
    Language("toml", line_comment="#"),
    Language("typescript", (".ts",), ("ts",), "//", family=SCRIPT_FAMILY),
    Language("typescriptreact", (".tsx",), ("tsx",), "//", family=SCRIPT_FAMILY, lexer="tsx"),
    Language("yaml", line_comment="#"),
    Language("zig", (".zig",), (), "//", needs_semicolons=True),
)
_BY_ID = {name: language for language in _LANGUAGES for name in (language.id, *language.aliases)}
_BY_SUFFIX = {suffix.lower(): language for language in _LANGUAGES for suffix in language.suffixes}
SUFFIXES = tuple(suffix for suffix in _BY_SUFFIX if suffix.startswith("."))


@lru_cache(maxsize=256)
def language_named(language_id: str) -> Language:
    """An unknown id gets a record with the defaults."""
    return _BY_ID.get(language_id.lower()) or Language(language_id.lower())


def language_of_file(name: str) -> str:
    """The id that an editor would give it, for the commands that have no editor. Empty where it is unknown."""
    _, dot, ending = name.lower().rpartition(".")
    language = _BY_SUFFIX.get(dot + ending)
    return language.id if language else ""


def stand_in_name(language_id: str) -> str:
    """For an untitled buffer. With no name, a model answers Go's `import ` in JavaScript."""
    language = language_named(language_id)
    return f"main{language.suffixes[0]}" if language.suffixes and not language.is_prose else ""
