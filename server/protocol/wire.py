"""Reads framed messages, whatever the client sends."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

MOST_MESSAGE_BYTES = 128 * 2**20
_LENGTH = re.compile(rb"content-length: *(\d{1,12})\s*$", re.IGNORECASE)
_EDGE_BYTES = 4096


@dataclass(frozen=True)
class Unreadable:
    """A message that was dropped, with what could be made out of it."""

    problem: str
    id: int | str | None
    uri: str | None


@dataclass(frozen=True)
class Frame:
    body: bytes
    # Of a message that is over the limit, only the start and the end are kept.
    is_too_long: bool = False

    def parsed(self) -> Any:
        if self.is_too_long:
            return _unreadable(f"The message is over the limit of {MOST_MESSAGE_BYTES >> 20} MiB.", self.body)
        return _parsed(self.body)


def read_frames(stream: BinaryIO) -> Iterator[Frame]:
    length = None
    while line := stream.readline(1 << 16):
        # Searched, not matched, so that a header is found again after a body of the wrong length.
        if found := _LENGTH.search(line):
            length = int(found[1])
        elif not line.strip() and length is not None:
            yield Frame(stream.read(length)) if length <= MOST_MESSAGE_BYTES else _skipped(stream, length)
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


def _skipped(stream: BinaryIO, length: int) -> Frame:
    head, tail = stream.read(_EDGE_BYTES), b""
    length -= len(head)
    while length and (block := stream.read(min(length, 1 << 20))):
        tail, length = (tail + block)[-_EDGE_BYTES:], length - len(block)
    return Frame(head + tail, is_too_long=True)


def _unreadable(problem: str, edges: bytes) -> Unreadable:
    def value_of(key: bytes) -> Any:
        found = re.search(rb'(?<!\\)"%s"\s*:\s*(-?\d{1,18}|"(?:[^"\\]|\\.)*")' % key, edges)
        try:
            return json.loads(found[1]) if found else None
        except ValueError:
            return None

    is_edit = value_of(b"method") in ("textDocument/didChange", "textDocument/didOpen")
    return Unreadable(problem, value_of(b"id"), value_of(b"uri") if is_edit else None)
