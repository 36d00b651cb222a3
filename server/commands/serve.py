"""`smol-lsp serve [--port N]`"""

import asyncio
import socket
from argparse import Namespace
from contextlib import suppress
from typing import Any, NoReturn
from urllib.parse import urlsplit

from smol_lsp.models.errors import SmolError
from smol_lsp.server.http_api.engine_client import EngineClient
from smol_lsp.server.http_api.requests import RefusedError
from smol_lsp.server.http_api.routes import Api
from smol_lsp.server.loopback import HOST, listen, serving
from smol_lsp.server.protocol.lifetime import exit_now
from smol_lsp.server.settings.layers import SettingsLayer
from smol_lsp.server.settings.schema import Settings
from smol_lsp.server.terminal import err, printable


def run(arguments: Namespace, settings: Settings) -> NoReturn:
    endpoint = urlsplit(settings.endpoint)
    if endpoint.hostname in (HOST, "localhost") and endpoint.port == arguments.port:
        raise SmolError("`endpoint` names the port that this would listen on. Choose another with --port.")
    listener = listen(arguments.port, "Stop what is there, or choose another with --port.")
    status = 0
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(listener, arguments.settings_layer, settings))
        status = 1
    exit_now(status)


async def _serve(listener: socket.socket, flags: SettingsLayer, settings: Settings) -> None:
    said = ["idle"]

    def say(status: dict[str, Any]) -> None:
        if status["state"] != said[0]:
            said[0] = status["state"]
            err.print(printable(f"{status['state']}: {status['message']}"))

    engine = EngineClient(flags, settings.shared_engine, say)
    async with serving(Api(engine, settings.model).application(), listener):
        print(f"http://{HOST}:{listener.getsockname()[1]}", flush=True)
        err.print("smol-lsp answers at that URL. Ctrl+C stops it.")
        # The status says why not.
        with suppress(RefusedError):
            await engine.ask("smol/load", {})
        await engine.has_ended.wait()
