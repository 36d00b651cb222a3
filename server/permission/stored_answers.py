"""Which answers may be on disk."""

import re
from contextlib import closing
from functools import cache
from pathlib import PurePath

from smol_lsp.inference.completion.disk_cache import DiskCache
from smol_lsp.inference.query import Completion, Query
from smol_lsp.inference.text.languages import language_named, language_of_file
from smol_lsp.server.documents.documents import path_of
from smol_lsp.server.permission.permissions import Permissions, Policy
from smol_lsp.server.permission.secrets import shows_a_secret
from smol_lsp.server.settings.schema import Settings

_NAME = re.compile(r"\w{2,}")


def store_answer(disk_cache: DiskCache, query: Query, completion: Completion) -> None:
    """A model copies from all that it is shown, so a secret anywhere in the prompt keeps its answer out too."""
    if not (completion.cache_key and query.cache_scope):
        return
    prompt = "".join(part.text for part in completion.prompt)
    answer = "".join(piece.text for piece in completion.pieces)
    if shows_a_secret(prompt + answer, language_named(query.language).has_bare_strings):
        return
    # The n-grams don't say which file a name is from, so it could not be removed with that file.
    new_names = {name for name in _NAME.findall(prompt[-100:] + answer) if name not in prompt}
    if not any(table.has_name(name) for table in query.evidence.project for name in new_names):
        files = sorted({str(path_of(part.source)) for part in completion.prompt if part.source})
        disk_cache.store(completion.cache_key, completion.pieces, [query.cache_scope, *files])


def remove_excluded_answers(settings: Settings, folders: tuple[PurePath, ...]) -> None:
    """Those from any window and any earlier day, which were made from a file that may no longer be shared."""
    permissions_in = cache(lambda *folders: Permissions(Policy(folders, settings.exclude)))

    def may_keep(origin: list[str]) -> bool:
        folder, *files = map(PurePath, origin)
        # A pattern starts at a workspace folder, so both the answer's own and this window's count.
        permitted = (
            each.of(file).may_share for each in (permissions_in(folder), permissions_in(*folders)) for file in files
        )
        return all(permitted) and not any(settings.disables(language_of_file(file.name), file) for file in files)

    with closing(DiskCache()) as disk_cache:
        disk_cache.remove_unless(may_keep)
