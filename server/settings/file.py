"""The settings file."""

import re
import tomllib
from dataclasses import replace

from smol_lsp.models.errors import SmolError
from smol_lsp.models.home import config_file
from smol_lsp.server.settings.layers import SettingsLayer, unwrapped
from smol_lsp.server.text_files import read_text

FILE_FORMAT_VERSION = 1
_NAME = re.compile(r"""[\s\["']*(?:smol\.)?([\w-]+)["']*\s*[=\].]""")
# What is usually wrong with a line that TOML refuses.
_FIXES = (
    (r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)", "Write true or false, in lower case."),
    (r'"[^"]*\\', "Put a path with backslashes in single quotes, or use forward slashes."),
    ("[\u201c\u201d\u2018\u2019]", "Use straight quotes."),
    (r"^\s*//", "Start a comment with #."),
    (r"""^\s*["']?\w+["']?\s*:""", "Write name = value, with an equals sign."),
    (r"=\s*\[?\s*[A-Za-z*~./]", "Put text in quotes."),
)
_GENERAL_FIX = 'Write each setting once, as in exclude = ["private/", "*.sql"].'


def file_layer() -> SettingsLayer:
    path = config_file()
    try:
        text = read_text(path) if path.exists() or path.is_symlink() else ""
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        return SettingsLayer(str(path), None, _syntax_problem(str(path), text.rstrip().split("\n"), str(error)))
    except (SmolError, OSError) as error:
        return SettingsLayer(str(path), None, str(error))
    matches = enumerate(map(_NAME.match, text.split("\n")), 1)
    layer = SettingsLayer(str(path), None, lines={found[1]: number for number, found in matches if found})
    if values.pop("version", FILE_FORMAT_VERSION) not in (FILE_FORMAT_VERSION, str(FILE_FORMAT_VERSION)):
        fix = f"This release reads version {FILE_FORMAT_VERSION}: write that, or update smol-lsp."
        return replace(layer, problem=f"In {layer.place_of('version')}, the version is unknown. {fix}")
    return replace(layer, values=unwrapped(values))


def _syntax_problem(path: str, lines: list[str], error: str) -> str:
    cause, _, place = error.partition(" (at ")
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    fix = next((fix for shape, fix in _FIXES if re.search(shape, lines[number - 1])), _GENERAL_FIX)
    return f"In {path}, line {number} is not valid TOML ({cause}). {fix}"
