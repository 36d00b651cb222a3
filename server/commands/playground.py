"""`smol-lsp playground [FILE]`"""

import asyncio
import os
import socket
import sys
import threading
import webbrowser
from argparse import Namespace
from contextlib import suppress
from typing import NoReturn

from websockets.asyncio.server import Server, serve

from smol_lsp.models.errors import SmolError
from smol_lsp.server.commands.serve import THREAD_SWITCH_SECONDS
from smol_lsp.server.playground.documents import MOST_CHARACTERS, copy_of, samples
from smol_lsp.server.playground.site import Site
from smol_lsp.server.playground.tabs import Tabs
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err

# JSON spends at most six bytes on a character.
_MOST_MESSAGE_BYTES = 8 * MOST_CHARACTERS


def run(arguments: Namespace, settings: Settings) -> NoReturn:
    documents = samples()
    if arguments.file:
        documents.insert(0, copy_of(arguments.file, settings))
    listener = listen(arguments.port)
    site = Site(listener.getsockname(), documents, settings.model)
    tabs = Tabs(arguments.settings_layer, documents)
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(listener, site, tabs, opens_browser=not arguments.no_browser))
    # A normal exit would wait for native threads. All that is on disk is safe to stop in the middle.
    os._exit(0)


async def _serve(listener: socket.socket, site: Site, tabs: Tabs, opens_browser: bool) -> None:
    await start_serving(listener, site, tabs)
    print(site.url, flush=True)
    err.print("The playground is at that URL. Ctrl+C stops it.")
    if opens_browser:
        # Some launchers return only when the browser exits.
        threading.Thread(target=webbrowser.open, args=(site.url,), daemon=True).start()
    await asyncio.Event().wait()


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SmolError(f"Could not listen on port {port}: {cause}. Leave out --port to get a free one.") from error


async def start_serving(listener: socket.socket, site: Site, tabs: Tabs) -> Server:
    return await serve(
        tabs.serve,
        sock=listener,
        process_request=lambda _, request: site.respond(request),
        max_size=_MOST_MESSAGE_BYTES,
        compression=None,
        # A laptop's sleep would look like a lost tab.
        ping_interval=None,
        close_timeout=1,
    )
