"""The one socket, which carries both the page's files and its WebSocket."""

import os
import socket

from websockets.asyncio.server import Server, serve

from smol_lsp.models.errors import SmolError
from smol_lsp.server.playground.documents import MOST_CHARACTERS
from smol_lsp.server.playground.site import Site
from smol_lsp.server.playground.tabs import Tabs

# JSON spends at most six bytes on a character.
_MOST_MESSAGE_BYTES = 8 * MOST_CHARACTERS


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
