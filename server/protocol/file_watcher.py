"""Asks the editor to say when files change, where it can."""

import asyncio
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from smol_lsp.inference.text.languages import SUFFIXES
from smol_lsp.server.permission.disk import IGNORE_FILES

_PATTERNS = (
    "**/*.{" + ",".join(suffix.removeprefix(".") for suffix in SUFFIXES) + "}",
    *(f"**/{name}" for name in IGNORE_FILES),
    # A branch switch, which may change files of any other ending too.
    "**/.git/HEAD",
)


class FileWatcher:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._registering: asyncio.Task[None] | None = None

    def start(self) -> None:
        workspace = self._server.client_capabilities.workspace
        watching = workspace and workspace.did_change_watched_files
        if self._registering is None and watching and watching.dynamic_registration:
            self._registering = asyncio.ensure_future(self._register())

    async def _register(self) -> None:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(glob) for glob in _PATTERNS])
        registration = types.Registration("smol-files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        # Without events, the index looks for itself.
        with suppress(JsonRpcException):
            await self._server.client_register_capability_async(types.RegistrationParams([registration]))
