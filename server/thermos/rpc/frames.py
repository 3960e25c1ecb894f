"""Reads LSP frames. A bad one costs one error response, and the next is read as usual."""

import json
import re
from typing import Any, BinaryIO

MAX_FRAME_BYTES = 128 * 2**20
PARSE_ERROR, INVALID_REQUEST = -32700, -32600

_CHUNK_BYTES = 2**16
_REQUEST_MEMBERS = {"jsonrpc", "id", "method", "params"}
# Unanchored, so that it is also found behind the remains of a frame whose length was wrong.
_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,18})\s*\Z", re.IGNORECASE)
# Clients write the id before the params, so even an unreadable request can be answered by it.
_LEADING_ID = re.compile(rb'\s*\{[^{\[]*?"id"\s*:\s*(0|[1-9]\d{0,17}|"[\w.-]{1,100}")\s*,')


class FrameError(Exception):
    def __init__(self, code: int, message: str, body: bytes = b"") -> None:
        super().__init__(message)
        self.code = code
        found = _LEADING_ID.match(body[:_CHUNK_BYTES])
        self.request_id = json.loads(found[1]) if found else None


class FrameReader:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.bytes_read = 0
        self._to_skip = 0
        self._lost = False

    def read(self) -> dict[str, Any] | None:
        """Blocks until the next message. None is the end of the input."""
        while self._to_skip and (skipped := self._stream.read(min(self._to_skip, _CHUNK_BYTES))):
            self._to_skip -= len(skipped)
        if (length := self._read_headers()) is None:
            return None
        if length > MAX_FRAME_BYTES:
            start = self._stream.read(_CHUNK_BYTES)
            self._to_skip = length - len(start)
            limit = f"The message is larger than {MAX_FRAME_BYTES // 2**20} MB."
            raise FrameError(INVALID_REQUEST, limit, start)
        body = self._stream.read(length)
        self.bytes_read += length
        return _message(body) if len(body) == length else None

    def _read_headers(self) -> int | None:
        length = None
        while line := self._stream.readline(_CHUNK_BYTES):
            if found := _LENGTH.search(line):
                length, self._lost = int(found[1]), False
            elif not line.strip():
                if length is not None:
                    return length
            elif length is None and not (self._lost or line.lower().startswith(b"content-type:")):
                self._lost = True
                raise FrameError(PARSE_ERROR, "A message needs a Content-Length header.", line)
        return None


def _message(body: bytes) -> dict[str, Any]:
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        raise FrameError(PARSE_ERROR, "The message is not valid JSON in UTF-8.", body) from None
    if not isinstance(message, dict) or not _is_json_rpc(message):
        raise FrameError(INVALID_REQUEST, "The message is not one JSON-RPC 2.0 object.", body)
    return message


def _is_json_rpc(message: dict[str, Any]) -> bool:
    if message.get("jsonrpc") != "2.0" or not isinstance(message.get("id"), int | str | None):
        return False
    if "method" in message:
        return isinstance(message["method"], str) and message.keys() <= _REQUEST_MEMBERS
    return "id" in message and ("result" in message or "error" in message)
