"""The playground's server, as a process or on a thread of this one."""

import asyncio
import signal
import subprocess
import threading
from contextlib import contextmanager

from smol_lsp.server.loopback import listen, serving
from smol_lsp.server.playground.documents import samples
from smol_lsp.server.playground.site import Site
from smol_lsp.server.playground.tabs import Tabs
from smol_lsp.server.settings.layers import SettingsLayer
from smol_lsp.server.settings.schema import Settings
from support.editor import COMMAND, PATIENCE_SECONDS


@contextmanager
def spawned(*arguments, command=COMMAND, **options):
    """Gives the process, with the `url` that it printed."""
    # A shell's background job ignores Ctrl+C, and so would its child.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "playground", "--port", "0", *arguments], **pipes, **options) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url, process.stderr.read()
            yield process
        finally:
            process.kill()


def interrupt(process):
    """Gives its exit status, and what it wrote to standard error."""
    process.send_signal(signal.SIGINT)
    return process.wait(PATIENCE_SECONDS), process.stderr.read()


@contextmanager
def in_process(*files, port=0):
    """Gives the URL. Here a test can swap the model."""
    documents = [*files, *samples()]
    listener, tabs = listen(port, ""), Tabs(SettingsLayer("the test", {}), documents)
    site = Site(listener.getsockname(), documents, Settings().model, tabs)
    is_over = threading.Event()

    async def serve():
        async with serving(site.application(), listener):
            await asyncio.to_thread(is_over.wait)
        await asyncio.to_thread(tabs.shared.workers.close)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    try:
        yield site.url
    finally:
        is_over.set()
        thread.join(PATIENCE_SECONDS)
        assert not thread.is_alive()
