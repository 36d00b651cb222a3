"""What the playground and the HTTP front share: a port on this machine, and a check of who is asking."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from smol_lsp.models.errors import SmolError

HOST = "127.0.0.1"
# A browser sends every cookie that any program on this address has set, up to 180 of 4 kB each.
_MOST_HEADER_BYTES = 2**20


def listen(port: int, fix: str) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise SmolError(f"Could not listen on port {port}: {os.strerror(error.errno or 0)}. {fix}") from error


@asynccontextmanager
async def serving(application: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    """A dropped connection cancels its handler."""
    runner = web.AppRunner(
        application, handler_cancellation=True, access_log=None, shutdown_timeout=0.1, max_field_size=_MOST_HEADER_BYTES
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()


def is_own_host(request: web.Request) -> bool:
    """Another site's name can be made to resolve to this address."""
    _, port = request.get_extra_info("sockname", (HOST, 0))
    host = ",".join(request.headers.getall("Host", ())).lower()
    return host in (f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost"))
