"""Reads framed messages on a thread of their own, whatever the client sends."""

import asyncio
import json
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

MOST_MESSAGE_BYTES = 128 * 2**20
_LENGTH = re.compile(rb"content-length: *(\d{1,12})\s*$", re.IGNORECASE)
_EDGE_BYTES = 4096
_MOST_QUEUED_MESSAGES = 64
_STUCK_SECONDS = 1
_END_OF_INPUT = object()


@dataclass(frozen=True)
class Unreadable:
    """A message that was dropped, with what could be made out of it."""

    problem: str
    id: int | str | None
    uri: str | None


async def messages_from(stream: BinaryIO, on_end_of_input: Callable[[], object]) -> AsyncIterator[Any]:
    loop = asyncio.get_running_loop()
    room = threading.Semaphore(_MOST_QUEUED_MESSAGES)
    queue: asyncio.Queue[Any] = asyncio.Queue()

    def read() -> None:
        is_flowing = True
        try:
            for message in read_messages(stream):
                # If the loop is stuck writing to a client that doesn't read, the end must still be seen.
                is_flowing = room.acquire(timeout=_STUCK_SECONDS if is_flowing else 0)
                loop.call_soon_threadsafe(queue.put_nowait, message)
        finally:
            on_end_of_input()
            loop.call_soon_threadsafe(queue.put_nowait, _END_OF_INPUT)

    threading.Thread(target=read, name="smol-reader", daemon=True).start()
    while (message := await queue.get()) is not _END_OF_INPUT:
        room.release()
        yield message


def read_messages(stream: BinaryIO) -> Iterator[Any]:
    length = None
    while line := stream.readline(1 << 16):
        # Searched, not matched, so that a header is found again after a body of the wrong length.
        if found := _LENGTH.search(line):
            length = int(found[1])
        elif not line.strip() and length is not None:
            yield _parsed(stream.read(length)) if length <= MOST_MESSAGE_BYTES else _skipped(stream, length)
            length = None


def _parsed(body: bytes) -> Any:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        # Neovim sends a buffer's invalid bytes as they are. One "?" for each keeps positions right.
        text = re.sub("[\udc80-\udcff]", "?", body.decode(errors="surrogateescape"))
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return _unreadable(f"The message is not valid JSON: {error}", body[:_EDGE_BYTES] + body[-_EDGE_BYTES:])


def _skipped(stream: BinaryIO, length: int) -> Unreadable:
    head, tail = stream.read(_EDGE_BYTES), b""
    length -= len(head)
    while length and (block := stream.read(min(length, 1 << 20))):
        tail, length = (tail + block)[-_EDGE_BYTES:], length - len(block)
    return _unreadable(f"The message is over the limit of {MOST_MESSAGE_BYTES >> 20} MiB.", head + tail)


def _unreadable(problem: str, edges: bytes) -> Unreadable:
    def value_of(key: bytes) -> Any:
        found = re.search(rb'(?<!\\)"%s"\s*:\s*(-?\d{1,18}|"(?:[^"\\]|\\.)*")' % key, edges)
        try:
            return json.loads(found[1]) if found else None
        except ValueError:
            return None

    is_edit = value_of(b"method") in ("textDocument/didChange", "textDocument/didOpen")
    return Unreadable(problem, value_of(b"id"), value_of(b"uri") if is_edit else None)
