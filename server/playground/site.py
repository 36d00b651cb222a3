"""Answers HTTP: checks who is asking, serves the page's files, and lets only that page open the WebSocket."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web

from smol_lsp.server.loopback import is_own_host
from smol_lsp.server.playground.documents import MOST_CHARACTERS, Offered
from smol_lsp.server.playground.tabs import Tabs

# JSON spends at most six bytes on a character.
_MOST_MESSAGE_BYTES = 8 * MOST_CHARACTERS
_SOCKET = "lsp"
# Not `mimetypes`, which on Windows takes them from a registry where .js is often text/plain.
_CONTENT_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_HEADERS = {
    "Cache-Control": "no-store",
    # With Trusted Types, the browser itself refuses to make markup of a string.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Site:
    def __init__(self, address: tuple[str, int], documents: Sequence[Offered], model: str, tabs: Tabs) -> None:
        host, port = address
        self._tabs = tabs
        # In the path and not in a cookie, which the browser would send to every other port too.
        self._token = secrets.token_urlsafe(24)
        self.url = f"http://{host}:{port}/{self._token}/"
        # For the browser's command line, which other users can see. It works once.
        self._unused_ticket = f"/{secrets.token_urlsafe(24)}"
        self.opening_url = f"http://{host}:{port}{self._unused_ticket}"
        page = (file for file in files("smol_lsp.web").iterdir() if PurePath(file.name).suffix in _CONTENT_TYPES)
        self._files = {file.name: file.read_bytes() for file in page}
        self._start = {"documents": list(map(asdict, documents)), "model": model, "mostCharacters": MOST_CHARACTERS}

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_get("/{path:.*}", self._respond)
        return app

    async def _respond(self, request: web.Request) -> web.StreamResponse:
        token, slash, name = request.raw_path.partition("?")[0].removeprefix("/").partition("/")
        if not is_own_host(request):
            return _refusal(HTTPStatus.FORBIDDEN, "The playground answers only at 127.0.0.1 and localhost.")
        # Browsers name the origin of every WebSocket, and leave it out for a page's own files.
        origins = request.headers.getall("Origin", [])
        if origins != [f"http://{request.host}"] and (origins or name == _SOCKET):
            return _refusal(HTTPStatus.FORBIDDEN, "Only the playground's own page may ask for this.")
        if self._unused_ticket and _is_same(request.raw_path, self._unused_ticket):
            self._unused_ticket = ""
            return web.Response(status=HTTPStatus.SEE_OTHER, headers=_HEADERS | {"Location": self.url})
        if not (slash and _is_same(token, self._token)):
            return _refusal(HTTPStatus.FORBIDDEN, "Open the whole URL that `smol-lsp playground` printed.")
        if name == _SOCKET:
            tab = web.WebSocketResponse(timeout=1, compress=False, max_msg_size=_MOST_MESSAGE_BYTES)
            await tab.prepare(request)
            # A closed connection cancels this handler, and the tab's server must still end in its own way.
            await asyncio.shield(self._tabs.serve(tab))
            return tab
        if name == "start.json":
            return _response(HTTPStatus.OK, ".json", json.dumps(self._start | self._tabs.as_left()).encode())
        name = name or "index.html"
        if name not in self._files:
            return _refusal(HTTPStatus.NOT_FOUND, "The playground has no such file.")
        return _response(HTTPStatus.OK, PurePath(name).suffix, self._files[name])


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(status: HTTPStatus, reason: str) -> web.Response:
    return _response(status, ".txt", f"{reason}\n".encode())


def _response(status: HTTPStatus, suffix: str, body: bytes) -> web.Response:
    return web.Response(
        status=status, body=body, headers=_HEADERS, content_type=_CONTENT_TYPES[suffix], charset="utf-8"
    )
