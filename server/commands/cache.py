"""`smol-lsp cache [clear]`"""

import json
from argparse import Namespace

from smol_lsp.inference.completion import disk_cache
from smol_lsp.models.home import cache_folder, size_on_disk
from smol_lsp.models.store import models_folder
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import out, size_text


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.action == "clear":
        disk_cache.clear()
    cached, models = size_on_disk(disk_cache.folder()), size_on_disk(models_folder())
    if arguments.json:
        print(json.dumps({"folder": str(cache_folder()), "cacheBytes": cached, "modelBytes": models}))
    else:
        out.print(f"Suggestions: {size_text(cached)} in {disk_cache.folder()}")
        out.print(f"Models: {size_text(models)} in {models_folder()}")
    return 0
