"""A window's end of its connection to the engine. If the engine goes, it finds another, and no request is lost."""

import json
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from smol_lsp.models.errors import SmolError, describe
from smol_lsp.server.daemon import control
from smol_lsp.server.daemon.address import GONE, Tag
from smol_lsp.server.daemon.replay import Replay, as_frame, found_in, is_own_reply
from smol_lsp.server.protocol.wire import Frame

_log = logging.getLogger(__name__)

# Editors show an error as a pop-up, so these get their own way of saying nothing.
_EMPTY_RESULTS: dict[str, object] = {
    "textDocument/inlineCompletion": [],
    "textDocument/completion": [],
    "textDocument/copilotInlineEdit": {"edits": []},
    "shutdown": None,
}
_MOST_UNRECORDED_BYTES = 2**15
_MOST_UNRECORDED = 256
_REQUEST_FAILED = -32803
# After these, an earlier request's answer would be for another text, or unwanted, or given twice.
_OUTDATING = ("textDocument/didChange", "textDocument/didOpen", "textDocument/didClose", "$/cancelRequest")
CHAT_TEXT = "smol/chatText"
# If this many engines die under it in this time, another window may be the cause.
_MOST_DEATHS = 3
_DEATHS_SECONDS = 120.0
_STOPPED = {"state": "idle", "device": None, "message": "The engine was stopped. The next key starts it again."}


@dataclass
class _Request:
    frame: Frame
    message: dict[str, Any]
    may_repeat: bool = True


def greeting_for(layers: Mapping[str, object]) -> bytes:
    """`layers` are settings, by where they come from."""
    folder = ""
    with suppress(OSError):
        folder = os.getcwd()  # noqa: PTH109  (JSON takes no Path)
    told = {"layers": layers, "environment": dict(os.environ), "folder": folder, "logLevel": _log.getEffectiveLevel()}
    return json.dumps(told).encode()


def join_engine(greeting: bytes, may_start: Callable[[], bool] = lambda: True) -> Connection | None:
    try:
        return control.join(greeting, may_start)
    except (SmolError, OSError) as error:
        _log.warning("Running alone, with a copy of the model for this window. %s", describe(error))
        return None


class Relay:
    def __init__(
        self,
        greeting: bytes,
        connection: Connection | None,
        deliver: Callable[[bytes], object],
        finish: Callable[[int], object],
    ) -> None:
        """With no connection it runs a server in this process. The callbacks come on any thread, one at a time."""
        self._greeting, self._deliver, self._finish = greeting, deliver, finish
        self._is_alone = connection is None
        # Held while anything is sent. The reader never waits for it while its engine lives.
        self._sending = threading.Lock()
        self._delivering = threading.Lock()
        self._recording = threading.Lock()
        # What went to the engine, and the bodies that came from it, in order.
        self._unrecorded: deque[Frame | bytes] = deque()
        self._sent_bytes = 0
        self._replay = Replay()
        self._unanswered: dict[int | str | None, _Request] = {}
        self._status: dict[str, Any] = {}
        self._progress_tokens: set[str] = set()
        self._deaths: deque[float] = deque(maxlen=_MOST_DEATHS)
        self._is_shut_down = self._has_ended = False
        self._connection: Connection | None = None
        self._attach(connection or self._serve_here())

    def send(self, frame: Frame) -> None:
        with self._sending:
            self._unrecorded.append(frame)
            if self._connection:
                self._forward(frame)
            else:
                self._record()
                self._wake()
            self._sent_bytes += len(frame.body)
            if self._sent_bytes > _MOST_UNRECORDED_BYTES:
                self._sent_bytes = 0
                self._record()
                with self._recording:
                    requests = self._replay.requests_for_texts()
                self._forward(*requests)

    def end_of_input(self) -> None:
        with self._sending:
            self._has_ended = True
            if self._connection is None:
                self._without_an_engine()
                return
            with suppress(*GONE):
                self._connection.send_bytes(Tag.END_OF_INPUT)

    def _record(self) -> None:
        """In batches, as only a lost engine needs it, and a key is waiting for each message."""
        with self._recording:
            while self._unrecorded:
                if isinstance(passed := self._unrecorded.popleft(), Frame):
                    self._record_sent(passed, passed.parsed())
                else:
                    self._record_received(json.loads(passed))

    def _record_sent(self, frame: Frame, message: Any) -> None:
        method = found_in(message, "method")
        self._is_shut_down |= method == "shutdown"
        self._has_ended |= method == "exit"
        if method in _OUTDATING:
            self._outdate()
        if isinstance(method, str) and isinstance(message.get("id", ()), (int, str, type(None))):
            self._unanswered[message["id"]] = _Request(frame, message)
        self._replay.record(frame, message)

    def _record_received(self, message: dict[str, Any]) -> None:
        method, params = message.get("method"), message.get("params", {})
        if method is None:
            self._replay.answered(message.get("id"), message.get("result"))
            request = self._unanswered.pop(message.get("id"), None)
            if request and request.message["method"] == "initialize" and "result" in message:
                self._replay.initialized_by(request.message)
        elif method == "smol/status":
            self._status = params
        elif method == "$/progress":
            is_over = params["value"]["kind"] == "end"
            (self._progress_tokens.discard if is_over else self._progress_tokens.add)(params["token"])
        elif method == CHAT_TEXT:
            self._outdate()

    def _wake(self) -> None:
        """After `smol-lsp stop`, only a request starts another engine."""
        if self._unanswered and not (self._is_shut_down or self._has_ended):
            self._reconnect()
        else:
            self._without_an_engine()

    def _forward(self, *frames: Frame) -> None:
        """If the engine has gone, the reader finds out."""
        with suppress(*GONE):
            for frame in frames if self._connection else ():
                assert self._connection
                self._connection.send_bytes((Tag.TOO_LONG if frame.is_too_long else Tag.MESSAGE) + frame.body)

    def _attach(self, connection: Connection) -> None:
        self._connection = connection
        threading.Thread(target=self._read, args=(connection,), name="smol-relay", daemon=True).start()

    def _read(self, connection: Connection) -> None:
        while True:
            try:
                packet = connection.recv_bytes()
            except GONE:
                packet = b""
            if packet.startswith(Tag.MESSAGE):
                self._received(packet[1:])
            elif packet.startswith(Tag.LOG):
                with suppress(OSError):
                    print(packet[1:].decode(), file=sys.stderr, flush=True)
            elif packet.startswith(Tag.EXIT):
                self._finish(int(packet[1:]))
                return
            else:
                with self._sending:
                    connection.close()
                    self._lost(packet)
                return

    def _received(self, body: bytes) -> None:
        self._unrecorded.append(body)
        if not is_own_reply(body):
            with self._delivering:
                self._deliver(body)
        if len(self._unrecorded) > _MOST_UNRECORDED:
            self._record()

    def _lost(self, last_packet: bytes) -> None:
        self._connection = None
        self._record()
        while self._progress_tokens:
            self._tell(
                {"method": "$/progress", "params": {"token": self._progress_tokens.pop(), "value": {"kind": "end"}}}
            )
        if self._is_alone:
            self._has_ended = True
        elif last_packet == Tag.RUN_ALONE:
            self._is_alone = True
        elif last_packet != Tag.STOPPED:
            self._deaths.append(time.monotonic())
            self._is_alone = len(self._deaths) == _MOST_DEATHS and self._deaths[-1] - self._deaths[0] < _DEATHS_SECONDS
            _log.warning(
                "The engine ended. %s", "Running alone, as it keeps doing so." if self._is_alone else "Joining another."
            )
        is_starting = any(each.message["method"] == "initialize" for each in self._unanswered.values())
        is_stopped = last_packet == Tag.STOPPED and not is_starting
        if not (self._has_ended or self._is_shut_down or is_stopped):
            self._reconnect()
            return
        self._without_an_engine()
        if self._status and is_stopped:
            self._tell({"method": "smol/status", "params": {"model": self._status["model"], **_STOPPED}})

    def _reconnect(self) -> None:
        """A request is repeated once at most, as it may be what killed the engine."""
        initialize, repeated = None, []
        for request_id, request in list(self._unanswered.items()):
            if request.message["method"] == "initialize" and initialize is None:
                initialize = request.frame
            elif request.may_repeat:
                request.may_repeat = False
                repeated.append(request.frame)
            else:
                self._give_up(request_id)
        connection = None if self._is_alone else join_engine(self._greeting)
        self._is_alone = connection is None
        with self._recording:
            frames = list(self._replay.frames(initialize))
        self._attach(connection or self._serve_here())
        self._forward(*frames, *repeated)

    def _without_an_engine(self) -> None:
        for request_id in list(self._unanswered):
            self._give_up(request_id)
        if self._has_ended:
            self._finish(0 if self._is_shut_down else 1)

    def _give_up(self, request_id: int | str | None) -> None:
        method = self._unanswered.pop(request_id).message["method"]
        failure = {"error": {"code": _REQUEST_FAILED, "message": "The engine ended before it could answer."}}
        self._tell({"id": request_id} | ({"result": _EMPTY_RESULTS[method]} if method in _EMPTY_RESULTS else failure))

    def _outdate(self) -> None:
        for request in list(self._unanswered.values()):
            request.may_repeat = False

    def _tell(self, message: dict[str, Any]) -> None:
        with self._delivering:
            self._deliver(as_frame(message).body)

    def _serve_here(self) -> Connection:
        from smol_lsp.server.daemon.session import Session, prepare_process
        from smol_lsp.server.window import Shared

        def serve() -> None:
            with theirs:
                Session(theirs, self._greeting, can_run_alone=False).serve(Shared())

        prepare_process()
        ours, theirs = Pipe()
        threading.Thread(target=serve, name="smol-window", daemon=True).start()
        return ours
