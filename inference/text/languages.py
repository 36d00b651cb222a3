"""All that is known about each language, in one record."""

from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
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

    @property
    def has_bare_strings(self) -> bool:
        """Whether a word without quotes can be a value, as in a shell or a configuration file."""
        return self.line_comment not in ("//", "--") and self.id not in ("python", "ruby", "php")


_C, _SCRIPT = "c", "javascript"
_LANGUAGES = (
    Language("c", (".c", ".h"), line_comment="//", family=_C),
    Language("cpp", (".cc", ".cpp", ".cxx", ".hpp"), ("c++",), "//", family=_C),
    Language("csharp", (".cs",), ("cs", "c#", "c-sharp"), "//"),
    Language("css", (".css", ".scss")),
    Language("dotenv", aliases=("env",), is_secret=True),
    Language("git-commit", ("COMMIT_EDITMSG",), ("gitcommit", "scminput"), is_prose=True),
    Language("go", (".go",), line_comment="//"),
    Language("haskell", (".hs",), line_comment="--"),
    Language("html", (".html", ".htm")),
    Language("java", (".java",), line_comment="//"),
    Language("javascript", (".js", ".jsx", ".mjs", ".cjs"), line_comment="//", family=_SCRIPT),
    Language("javascriptreact", aliases=("jsx",), line_comment="//", family=_SCRIPT),
    Language("kotlin", (".kt",), line_comment="//"),
    Language("lua", (".lua",), line_comment="--"),
    Language("markdown", (".md",), is_prose=True),
    Language("netrc", is_secret=True),
    Language("pem", is_secret=True),
    Language("php", (".php",)),
    Language("plaintext", (".txt",), ("text",), is_prose=True),
    Language("python", (".py", ".pyi"), line_comment="#"),
    Language("restructuredtext", (".rst",), ("rst",), is_prose=True),
    Language("ruby", (".rb",), line_comment="#"),
    Language("rust", (".rs",), line_comment="//"),
    Language("shellscript", (".sh", ".bash"), ("sh", "bash", "shell"), "#"),
    Language("sql", (".sql",), line_comment="--"),
    Language("swift", (".swift",), line_comment="//"),
    Language("toml", line_comment="#"),
    Language("typescript", (".ts", ".tsx"), line_comment="//", family=_SCRIPT),
    Language("typescriptreact", aliases=("tsx",), line_comment="//", family=_SCRIPT),
    Language("yaml", line_comment="#"),
    Language("zig", (".zig",), line_comment="//"),
)
_BY_ID = {name: language for language in _LANGUAGES for name in (language.id, *language.aliases)}
_BY_SUFFIX = {suffix.lower(): language for language in _LANGUAGES for suffix in language.suffixes}


@lru_cache(maxsize=256)
def language_named(language_id: str) -> Language:
    """An unknown id gets a record with the defaults."""
    return _BY_ID.get(language_id.lower()) or Language(language_id.lower())


def language_of_file(name: str) -> str:
    """The id that an editor would give it, for the commands that have no editor. Empty where it is unknown."""
    _, dot, ending = name.lower().rpartition(".")
    language = _BY_SUFFIX.get(dot + ending)
    return language.id if language else ""
