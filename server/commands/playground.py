"""`smol-lsp playground [FILE]`"""

import asyncio
import socket
import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress
from typing import NoReturn

from smol_lsp.models.errors import SmolError
from smol_lsp.server.daemon.session import prepare_process
from smol_lsp.server.loopback import listen, serving
from smol_lsp.server.playground.documents import copy_of, samples
from smol_lsp.server.playground.site import Site
from smol_lsp.server.playground.tabs import Tabs
from smol_lsp.server.protocol.lifetime import exit_now
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err

# A browser keeps what a page has stored apart for each port.
USUAL_PORT = 27615


def run(arguments: Namespace, settings: Settings) -> NoReturn:
    documents = samples()
    if arguments.file:
        documents.insert(0, copy_of(arguments.file, settings))
    listener = _usual_listener() if arguments.port is None else listen(arguments.port, "Leave out --port.")
    site = Site(listener.getsockname(), documents, settings.model, Tabs(arguments.settings_layer, documents))
    prepare_process()
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(listener, site, opens_browser=not arguments.no_browser))
    exit_now(0)


def _usual_listener() -> socket.socket:
    try:
        return listen(USUAL_PORT, "")
    except SmolError:
        err.print(f"Port {USUAL_PORT} is in use, so this run won't show the texts that you typed there.")
        return listen(0, "")


async def _serve(listener: socket.socket, site: Site, opens_browser: bool) -> None:
    async with serving(site.application(), listener):
        print(site.url, flush=True)
        err.print("The playground is at that URL. Ctrl+C stops it.")
        if opens_browser:
            # Some launchers return only when the browser exits.
            threading.Thread(target=webbrowser.open, args=(site.opening_url,), daemon=True).start()
        await asyncio.Event().wait()
