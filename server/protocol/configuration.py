"""Gathers the settings' layers from the file and the editor, and applies each change."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound
from pygls.lsp.server import LanguageServer

from smol_lsp.server.protocol.status import Status
from smol_lsp.server.settings.file import file_layer
from smol_lsp.server.settings.layers import SettingsLayer, Shell, resolve, unwrapped
from smol_lsp.server.settings.schema import Settings

_log = logging.getLogger(__name__)

SECTION = "smol"
_EDITOR = f"the editor's `{SECTION}` settings"
_CLIENT_ANSWER_SECONDS = 5
_FILE_POLL_SECONDS = 1
_NOT_SENT = (
    f"The editor has not sent its `{SECTION}` settings, which the server asked for with workspace/configuration. "
    "Wait for it, or restart the server."
)


class Configuration:
    def __init__(
        self,
        server: LanguageServer,
        flags: Sequence[SettingsLayer],
        shell: Shell,
        apply: Callable[[Settings | None], None],
        status: Status,
    ) -> None:
        """`apply` is given None while the settings are unknown."""
        self._server = server
        self._shell = shell
        self._apply = apply
        self._status = status
        self._file = file_layer()
        self._startup = list(flags)
        # None while the editor is being asked.
        self._editor: SettingsLayer | None = None
        self._applied: Settings | None = None
        self._asking: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._reading = asyncio.Lock()
        self._has_asked = False
        # Clear while the editor's answer is still worth waiting for.
        self._settled = asyncio.Event()

    def initialize(self, options: object) -> None:
        self._startup.append(SettingsLayer("initializationOptions", unwrapped(options)))
        self._watching = asyncio.ensure_future(self._watch_file())

    async def until_settled(self) -> None:
        # A client that never sends `initialized` must still get its replies.
        if not self._has_asked:
            self.refresh()
        await self._settled.wait()

    def refresh(self, pushed: object = None) -> None:
        self._has_asked = True
        if self._asking:
            self._asking.cancel()
        workspace = self._server.client_capabilities.workspace
        if isinstance(pushed, Mapping) and SECTION in pushed:
            self._set_editor(SettingsLayer(_EDITOR, pushed[SECTION]))
        elif workspace and workspace.configuration:
            self._set_editor(None)
            self._asking = asyncio.ensure_future(self._ask())
        else:
            self._set_editor(self._editor or SettingsLayer(_EDITOR, None))

    async def read_file(self) -> None:
        # In turn, so that an earlier read can't finish last.
        async with self._reading:
            layer = await asyncio.to_thread(file_layer)
        if layer != self._file:
            self._file = layer
            self._resolve()

    def close(self) -> None:
        for task in (self._asking, self._watching):
            if task:
                task.cancel()

    async def _watch_file(self) -> None:
        while True:
            await asyncio.sleep(_FILE_POLL_SECONDS)
            await self.read_file()

    async def _ask(self) -> None:
        """However late the answer comes, it applies."""
        params = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
        answer = asyncio.ensure_future(self._server.workspace_configuration_async(params))
        await asyncio.wait([answer], timeout=_CLIENT_ANSWER_SECONDS)
        if not answer.done():
            self._set_editor(SettingsLayer(_EDITOR, None, _NOT_SENT))
        try:
            sections = await asyncio.shield(answer)
        except JsonRpcException as error:
            has_none = error.code == JsonRpcMethodNotFound.CODE
            self._set_editor(SettingsLayer(_EDITOR, None, None if has_none else _NOT_SENT))
        else:
            self._set_editor(SettingsLayer(_EDITOR, sections[0] if isinstance(sections, list) and sections else None))

    def _set_editor(self, layer: SettingsLayer | None) -> None:
        self._editor = layer
        if layer is None:
            self._settled.clear()
        else:
            self._settled.set()
        self._resolve()

    def _resolve(self) -> None:
        settings = None
        if self._editor is not None:
            resolved = resolve([self._file, *self._startup, self._editor], self._shell)
            for warning in resolved.warnings:
                _log.warning("%s", warning)
                self._status.tell_once(warning)
            self._status.apply(resolved.settings, resolved.errors)
            settings = None if resolved.errors else resolved.settings
        if settings != self._applied:
            self._applied = settings
            self._apply(settings)
