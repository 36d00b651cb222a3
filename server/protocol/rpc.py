"""pygls's protocol, changed so that every request gets one reply and no message leaks memory."""

import asyncio
import contextvars
import logging
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from contextlib import suppress
from enum import Enum, EnumType
from typing import Any, BinaryIO, TypeVar

from cattrs import Converter
from lsprotocol import converters, types
from pygls.io_ import StdoutWriter
from pygls.protocol import LanguageServerProtocol, default_converter

from smol_lsp.server.protocol.wire import Frame, Unreadable, read_frames

_log = logging.getLogger(__name__)
_Params = TypeVar("_Params")

# pygls's own documents go out of step with the editor, and it decodes folders' URIs twice, so the server keeps its own.
_REPLACED_BUILTINS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
)
_MOST_QUEUED_MESSAGES = 64
# If the loop is stuck writing to a client that doesn't read, this many more are taken, so that their end is seen.
_MOST_WHILE_STUCK = 50_000
_STUCK_SECONDS = 1
_END_OF_INPUT = object()


class StrictProtocol(LanguageServerProtocol):
    # Told the URI of a document whose edit was dropped.
    on_lost_edit: Callable[[str], None]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        for method in _REPLACED_BUILTINS:
            del self.fm.builtin_features[method]

    async def serve(self, stdin: BinaryIO, stdout: BinaryIO, on_end_of_input: Callable[[], object] = object) -> int:
        """Runs until `exit` or the end of input, and gives the exit status. The callback is on another thread."""
        self.set_writer(StdoutWriter(stdout))
        return await self.answer(messages_from(read_frames(stdin), on_end_of_input))

    async def answer(self, messages: AsyncIterable[Any]) -> int:
        """The same for any transport, once its writer is set."""
        async for message in messages:
            if isinstance(message, dict) and message.get("method") == types.EXIT:
                break
            self._dispatch(message)
            # Lets an async handler take its snapshot before the next message can change the document.
            await asyncio.sleep(0)
        pending: list[Any] = [future for future in self._request_futures.values() if isinstance(future, asyncio.Future)]
        for future in pending:
            future.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        return 0 if self._shutdown else 1

    def structured(self, params: object, kind: type[_Params]) -> _Params:
        """For our own methods, whose params come as plain JSON."""
        return self._converter.structure(params, kind)

    def _dispatch(self, message: Any) -> None:
        codes = types.ErrorCodes
        if isinstance(message, Unreadable):
            self._refuse(message.id, codes.ParseError, message.problem)
            if message.uri:
                self.on_lost_edit(message.uri)
            return
        if not isinstance(message, dict) or not isinstance(message.get("id", 0), (int, str, type(None))):
            self._refuse(None, codes.InvalidRequest, "A message must be an object whose id is a number or a string.")
            return
        method, message_id = message.get("method"), message.get("id")
        is_response = "method" not in message and ("result" in message or "error" in message)
        if is_response:
            if message_id in self._result_types:
                self._handle_response(message_id, message.get("result"), _response_error(message.get("error")))
        elif refusal := self._refusal(message):
            if "id" in message:
                self._refuse(message_id, *refusal)
        else:
            self._handle(message, str(method))

    def _refusal(self, message: dict[str, Any]) -> tuple[int, str] | None:
        codes, method = types.ErrorCodes, message.get("method")
        if not isinstance(method, str) or message.get("jsonrpc") != self.VERSION:
            return codes.InvalidRequest, 'A request needs a method and "jsonrpc": "2.0".'
        if self._shutdown:
            return codes.InvalidRequest, "The server has been shut down."
        if self._workspace is None and method != types.INITIALIZE:
            return codes.ServerNotInitialized, "Send `initialize` first."
        if self._workspace is not None and method == types.INITIALIZE:
            return codes.InvalidRequest, "The server is initialized already."
        kind = self.get_message_type(method)
        if kind and ("id" in message) != ("id" in kind.__annotations__):
            return codes.InvalidRequest, f"{method} is a notification, so it takes no id."
        return None

    def _handle(self, message: dict[str, Any], method: str) -> None:
        params, kind = message.get("params"), self.get_message_type(method)
        converter = self._converter
        if method == types.INITIALIZE:
            converter = _LENIENT_CONVERTER
            _mend_capabilities(params)
        try:
            params = converter.structure(message, kind).params if kind else params
        except Exception:
            # The error's text would quote the document.
            if "id" in message:
                self._refuse(message["id"], types.ErrorCodes.InvalidParams, f"The params of {method} are invalid.")
                return
            _log.warning("Dropped a %s with invalid params.", method)
            document = params.get("textDocument") if isinstance(params, dict) else None
            if method == types.TEXT_DOCUMENT_DID_CHANGE and isinstance(document, dict):
                self.on_lost_edit(str(document.get("uri")))
            return
        if "id" in message:
            contextvars.copy_context().run(self._handle_request, message["id"], method, params)
        else:
            self._handle_notification(method, params)

    def _refuse(self, message_id: Any, code: int, problem: str) -> None:
        _log.warning("%s", problem)
        self._send_data({"jsonrpc": self.VERSION, "id": message_id, "error": {"code": code, "message": problem}})

    def _execute_handler(self, msg_id: Any, *arguments: Any, **options: Any) -> None:
        super()._execute_handler(msg_id, *arguments, **options)
        # pygls keeps the future of every notification and every nested handler for good.
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))


async def messages_from(frames: Iterable[Frame], on_end_of_input: Callable[[], object] = object) -> AsyncIterator[Any]:
    """They are read and parsed on a thread of their own."""
    loop = asyncio.get_running_loop()
    room, is_over = threading.Semaphore(_MOST_QUEUED_MESSAGES), threading.Event()
    queue: asyncio.Queue[Any] = asyncio.Queue()

    def read() -> None:
        overflow = 0
        # The loop may have closed, in a process that outlives its client.
        with suppress(RuntimeError):
            try:
                for frame in frames:
                    overflow = 0 if room.acquire(timeout=0 if overflow else _STUCK_SECONDS) else overflow + 1
                    while overflow > _MOST_WHILE_STUCK and not (is_over.is_set() or room.acquire(timeout=1)):
                        pass
                    loop.call_soon_threadsafe(queue.put_nowait, frame.parsed())
            finally:
                on_end_of_input()
                loop.call_soon_threadsafe(queue.put_nowait, _END_OF_INPUT)

    threading.Thread(target=read, name="smol-reader", daemon=True).start()
    try:
        while (message := await queue.get()) is not _END_OF_INPUT:
            room.release()
            yield message
    finally:
        is_over.set()


def _response_error(error: object) -> types.ResponseError | None:
    if not error:
        return None
    code = error.get("code") if isinstance(error, dict) else None
    is_unknown_method = code == types.ErrorCodes.MethodNotFound
    return types.ResponseError(
        types.ErrorCodes.MethodNotFound if is_unknown_method else types.ErrorCodes.InternalError, str(error)
    )


def _mend_capabilities(params: Any) -> None:
    """Emacs's lsp-mode has ghost text, but its empty object comes out as null."""
    with suppress(KeyError, TypeError):
        text_document = params["capabilities"]["textDocument"]
        if text_document["inlineCompletion"] is None:
            text_document["inlineCompletion"] = {}


def _lenient_converter() -> Converter:
    """A client's capabilities may name values that are newer than lsprotocol. Those stay as they came."""

    def member_or_raw(value: object, kind: type[Enum]) -> object:
        return next((member for member in kind if member.value == value), value)

    converter = converters.get_converter()
    for kind in vars(types).values():
        if isinstance(kind, EnumType):
            converter.register_structure_hook(kind, member_or_raw)
    return converter


# Windows share these, as a converter writes its code for each type at first use, which takes far longer than the rest
# of `initialize`. They are made on import, as lsprotocol fails if two threads make their first at once.
CONVERTER: Converter = default_converter()  # type: ignore[no-untyped-call]
_LENIENT_CONVERTER = _lenient_converter()
