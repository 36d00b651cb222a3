"""Gathers the settings' layers from the editor, and applies each change."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from smol_lsp.server.settings import Settings, SettingsLayer, resolve, unwrapped

_log = logging.getLogger(__name__)

SECTION = "smol"
_CLIENT_ANSWER_SECONDS = 5


class Configuration:
    def __init__(
        self,
        server: LanguageServer,
        startup: Sequence[SettingsLayer],
        apply: Callable[[Settings], None],
        warn: Callable[[str], None],
    ) -> None:
        self._server, self._layers, self._apply, self._warn = server, list(startup), apply, warn
        self._workspace: object = None
        self._applied: Settings | None = None
        self._changes = 0
        # Until this is set, the editor may yet name another model, or turn suggestions off.
        self.settled = asyncio.Event()

    def initialize(self, options: object) -> None:
        self._layers.append(SettingsLayer("initializationOptions", unwrapped(options)))

    async def until_settled(self) -> None:
        # A client that never sends `initialized` must still get its replies.
        if not self._changes:
            await asyncio.shield(self.refresh())
        await self.settled.wait()

    async def refresh(self, pushed: object = None) -> None:
        self._changes += 1
        change, workspace = self._changes, self._server.client_capabilities.workspace
        if isinstance(pushed, Mapping) and SECTION in pushed:
            self._workspace = pushed[SECTION]
        elif workspace and workspace.configuration:
            params = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
            with suppress(JsonRpcException, TimeoutError):
                async with asyncio.timeout(_CLIENT_ANSWER_SECONDS):
                    sections = await self._server.workspace_configuration_async(params)
                if change == self._changes and isinstance(sections, list) and sections:
                    self._workspace = sections[0]
        if change != self._changes:
            return
        settings, warnings = resolve(
            [*self._layers, SettingsLayer(f"the editor's `{SECTION}` settings", self._workspace)]
        )
        for warning in warnings:
            _log.warning("%s", warning)
            self._warn(warning)
        if settings != self._applied:
            self._applied = settings
            self._apply(settings)
        self.settled.set()
