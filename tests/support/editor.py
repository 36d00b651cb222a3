"""An editor that speaks raw JSON-RPC, and works out positions and edits by itself."""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from smol_lsp.server.protocol.lsp import SmolServer
from smol_lsp.server.window import Shared
from support.scripted import CURSOR

PATIENCE_SECONDS = 120
COMMAND = [sys.executable, "-m", "smol_lsp.server"]
OUR_CLIENTS = {"experimental": {"smol": {"closePairs": True, "growth": True}}}
SWALLOWED_ERROR = re.compile(r"(?:Inference|Indexing|Maintenance|A message) failed: (?!JsonRpc).*")
_UNIT_BYTES = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def patched(code):
    """A command that runs `code` first, in the engine too."""
    tests = str(Path(__file__).parents[1])
    run = f"import sys; sys.path.insert(0, {tests!r})\n{code}\nfrom support.patched import run_patched"
    return [sys.executable, "-c", f"{run}\nsys.exit(run_patched())"]


def position_of(text, index, encoding):
    lines = re.split(r"\r\n|\r|\n", text[:index])
    codec, size = _UNIT_BYTES[encoding]
    return {"line": len(lines) - 1, "character": len(lines[-1].encode(codec, "surrogatepass")) // size}


def folders(*paths):
    return [{"uri": path.as_uri(), "name": path.name} for path in paths]


class Editor:
    def __init__(self, to_server, from_server):
        self._to_server, self._from_server = to_server, from_server
        self.messages = []
        self._arrived = threading.Condition()
        self._last_id = 0
        self.encoding, self.section = "utf-16", None
        # While this is False, the server's requests wait for `answer`.
        self.answers_at_once = True
        self.uri, self.text, self.cursor = None, "", 0
        threading.Thread(target=self._read, daemon=True).start()

    def start(self, settings=None, encoding="utf-16", capabilities=None, **params):
        self.encoding = encoding
        self.closes_pairs = capabilities == OUR_CLIENTS
        able = {"general": {"positionEncodings": [encoding]}, "textDocument": {"inlineCompletion": {}}}
        params = {"processId": None, "capabilities": able | (capabilities or {}), **params}
        self.capabilities = self.call("initialize", params | {"initializationOptions": settings})["capabilities"]
        self.notify("initialized", {})
        return self

    def send_bytes(self, data):
        self._to_server.write(data)
        self._to_server.flush()

    def send_body(self, body):
        self.send_bytes(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def notify(self, method, params=None, **more):
        self.send_body(json.dumps({"jsonrpc": "2.0", **more, "method": method, "params": params}).encode())

    def request(self, method, params=None):
        self._last_id += 1
        self.notify(method, params, id=self._last_id)
        return self._last_id

    def wait_for(self, wanted, since=0):
        with self._arrived:
            found = self._arrived.wait_for(lambda: next(filter(wanted, self.messages[since:]), None), PATIENCE_SECONDS)
        assert found, f"It never came. The last messages were {self.messages[-5:]}"
        return found

    def reply(self, request_id):
        return self.wait_for(lambda message: "method" not in message and message["id"] == request_id)

    def replies(self):
        return [message for message in self.messages if "method" not in message]

    def call(self, method, params=None):
        return self.reply(self.request(method, params))["result"]

    def notifications(self, method):
        return [message["params"] for message in self.messages if message.get("method") == method]

    def wait_state(self, state, since=0):
        return self.wait_for(lambda m: m.get("method") == "smol/status" and m["params"]["state"] == state, since)[
            "params"
        ]

    def configure(self, **settings):
        self.notify("workspace/didChangeConfiguration", {"settings": {"smol": settings}})

    def open(self, marked, uri="file:///project/main.py", language="python"):
        self.uri, self.text, self.cursor = uri, marked.replace(CURSOR, ""), max(marked.find(CURSOR), 0)
        document = {"uri": uri, "languageId": language, "version": 1, "text": self.text}
        self.notify("textDocument/didOpen", {"textDocument": document})

    def ready(self, marked, **document):
        self.open(marked, **document)
        self.wait_state("ready")
        return self

    def position(self, index):
        return position_of(self.text, index, self.encoding)

    def edit(self, start, end, text):
        change = {"range": {"start": self.position(start), "end": self.position(end)}, "text": text}
        self.notify(
            "textDocument/didChange", {"textDocument": {"uri": self.uri, "version": 2}, "contentChanges": [change]}
        )
        self.text = self.text[:start] + text + self.text[end:]
        if end <= self.cursor:
            self.cursor += len(text) - (end - start)

    @property
    def marked(self):
        return self.text[: self.cursor] + CURSOR + self.text[self.cursor :]

    def type(self, text):
        self.edit(self.cursor, self.cursor, text)

    def backspace(self):
        self.edit(self.cursor - 1, self.cursor, "")

    def start_asking(self, invoked=False, position=None, **context):
        params = {"textDocument": {"uri": self.uri}, "position": position or self.position(self.cursor)}
        return self.request(
            "textDocument/inlineCompletion", params | {"context": {"triggerKind": 1 if invoked else 2, **context}}
        )

    def ask(self, invoked=False, position=None, **context):
        return self.reply(self.start_asking(invoked, position, **context))["result"]

    def texts(self, invoked=False):
        return [item["insertText"] for item in self.ask(invoked)]

    def why(self):
        return self.call("smol/explain")["reason"]

    def accept(self, item):
        """Checks the rules by which editors take an item, applies it, and gives the text."""
        near = range(max(self.cursor - 80, 0), min(self.cursor + 80, len(self.text)) + 1)
        start, end = (next(i for i in near if self.position(i) == item["range"][edge]) for edge in ("start", "end"))
        assert start <= self.cursor <= end and item["range"]["start"]["line"] == item["range"]["end"]["line"]
        text, closers = item["insertText"], ""
        if self.closes_pairs and not isinstance(text, str):
            assert text["kind"] == "snippet"
            text, closers = (re.sub(r"\\(.)", r"\1", part) for part in text["value"].rsplit("$0", 1))
        assert isinstance(text, str) and text.strip() and "\r" not in text
        assert text.startswith(self.text[start : self.cursor])
        remaining = iter(text)
        assert all(char in remaining for char in self.text[self.cursor : end])
        self.edit(start, end, text + closers)
        self.cursor = start + len(text)
        self.call("workspace/executeCommand", {key: item["command"][key] for key in ("command", "arguments")})
        return self.text

    def tab(self, invoked=False):
        return self.accept(self.ask(invoked)[0])

    def answer(self, request):
        result = [self.section] if request["method"] == "workspace/configuration" else None
        self.send_body(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode())

    def change_folders(self, added=(), removed=()):
        event = {"added": folders(*added), "removed": folders(*removed)}
        self.notify("workspace/didChangeWorkspaceFolders", {"event": event})

    def close(self, uri):
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def set_text(self, uri, text):
        """Changes a document other than the current one."""
        params = {"textDocument": {"uri": uri, "version": 2}, "contentChanges": [{"text": text}]}
        self.notify("textDocument/didChange", params)

    def run(self, coroutine):
        """In this process only: runs it on the server's loop, after all that was sent."""
        self.why()
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(PATIENCE_SECONDS)

    @property
    def worker(self):
        """In this process only."""
        return self.server.window.lease.worker

    def until_idle(self):
        """In this process only: waits for the worker to finish its idle work."""
        self.why()
        if self.worker is None:
            return
        self.worker.do_first((chores_done := threading.Event()).set)
        assert chores_done.wait(PATIENCE_SECONDS)
        for job in list(self.worker._queue):
            job.result.result(PATIENCE_SECONDS)
        self.why()

    def hang_up(self):
        with suppress(BrokenPipeError):
            self._to_server.close()

    def _read(self):
        with self._from_server as stream:
            while header := stream.readline():
                assert header.startswith(b"Content-Length: "), f"Not the protocol: {header!r}"
                while stream.readline().strip():
                    pass
                message = json.loads(stream.read(int(header.split(b":")[1])))
                if "method" in message and "id" in message and self.answers_at_once:
                    self.answer(message)
                with self._arrived:
                    self.messages.append(message)
                    self._arrived.notify_all()


@contextmanager
def in_process(layers=(), shared=None):
    """The real server and worker on threads of this process, where a test can swap or break the model."""
    (server_in, to_server), (from_server, server_out) = os.pipe(), os.pipe()
    editor = Editor(os.fdopen(to_server, "wb"), os.fdopen(from_server, "rb"))
    own = Shared()

    async def serve():
        with os.fdopen(server_in, "rb") as stdin, os.fdopen(server_out, "wb") as stdout:
            editor.loop = asyncio.get_running_loop()
            editor.server = SmolServer(layers, shared or own)
            await editor.server.protocol.serve(stdin, stdout)
            editor.server.close()
            await asyncio.to_thread(own.workers.close)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    try:
        yield editor
    finally:
        editor.hang_up()
        thread.join(PATIENCE_SECONDS)
        assert not thread.is_alive()


@contextmanager
def spawned(*flags, command=COMMAND, **options):
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        process = subprocess.Popen([*command, "--stdio", *flags], **pipes | options)
        editor = Editor(process.stdin, process.stdout)
        editor.process = process
        try:
            yield editor
        finally:
            editor.hang_up()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()
                log.seek(0)
                print(logged := log.read(), file=sys.stderr)
    assert not SWALLOWED_ERROR.findall(logged)
