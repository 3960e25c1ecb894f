"""Parses with tree-sitter, whose grammars take quadratic time over some broken input."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_CHUNK_BYTES = 1024


def parse_within(language: "Language", source: bytes, seconds: float) -> "Node | None":
    """None if it takes more of the processor's time than that. Other threads run meanwhile."""
    from tree_sitter import Parser

    deadline = time.thread_time() + seconds

    def read(start: int, _: object) -> bytes:
        return source[start : start + _CHUNK_BYTES] if time.thread_time() < deadline else b""

    root = Parser(language).parse(read).root_node
    return root if time.thread_time() < deadline else None
