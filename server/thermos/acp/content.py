"""Turns what a client sends, its prompts and its MCP servers, into what the API takes."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit
from urllib.request import url2pathname

from acp import schema
from attrs import frozen

from thermos.app.controller import ClientServer
from thermos.app.stored.markdown import fenced
from thermos.util.errors import ThermosError

# As in #L5, #L5:9 and #L5-L9.
_LINES = re.compile(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?")


@frozen
class Message:
    text: str
    images: tuple[str, ...]


def _parts(uri: str) -> SplitResult:
    """One that is malformed names no file, and reaches the model as text."""
    with suppress(ValueError):
        return urlsplit(uri.encode().decode())
    return urlsplit("")


def path_of(uri: str) -> Path | None:
    parts = _parts(uri)
    host = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"
    # Before Python 3.14, Windows misses a drive with an escaped colon, and refuses a second colon.
    # From 3.14, other systems refuse a host.
    with suppress(OSError):
        if parts.scheme == "file":
            return Path(url2pathname(host + re.sub(r"(?i)^(/[a-z])%3A/", r"\1:/", parts.path)))
    return None


def message(blocks: Sequence[object], workspace: Path, reads_buffers: bool) -> Message:
    """A workspace's file becomes an @ mention, so that the rules for reading files apply to it."""
    text, after_name, quotes, images = "", False, list[str](), list[str]()
    for block in blocks:
        match getattr(block, "resource", block):
            case schema.TextContentBlock(text=words):
                text += " " * (after_name and not words[:1].isspace()) + words
                after_name = False
                continue
            case schema.ImageContentBlock(data=data):
                images.append(data)
                continue
            case schema.BlobResourceContents(blob=data, mime_type=str(kind)) if "image/" in kind:
                images.append(data)
                continue
            case schema.TextResourceContents(uri=uri, text=quoted):
                # Without its buffers, only the client's copy has the unsaved changes.
                is_whole = reads_buffers and not (_parts(uri).fragment or _parts(uri).query)
                if not (name := is_whole and _mention(uri, workspace)):
                    name = _label(uri)
                    quotes.append(f"{name}:\n{fenced(quoted)}")
            case schema.ResourceContentBlock(uri=uri) | schema.BlobResourceContents(uri=uri):
                name = _mention(uri, workspace) or _label(uri)
            case _:
                raise ThermosError("Thermos takes text, images and files, but no audio.")
        text += " " * bool(text[-1:].strip()) + name
        after_name = True
    return Message("\n\n".join([text, *quotes]), tuple(images))


def _mention(uri: str, workspace: Path) -> str | None:
    # Only a path on the workspace's drive is looked at, since Windows would sign in to a share.
    if (path := path_of(uri)) is None or path.drive.lower() != workspace.drive.lower():
        return None
    if "\0" in str(path) or not (path := Path(os.path.realpath(path))).is_relative_to(workspace):
        return None
    name, lines = path.relative_to(workspace).as_posix(), _LINES.fullmatch(_parts(uri).fragment)
    if '"' in name or not (name.isprintable() and os.path.exists(path)):  # noqa: PTH110
        return None
    return f'@"{name}"' + (f":{lines[1]}-{lines[2] or lines[1]}" if lines else "")


def _label(uri: str) -> str:
    path, fragment = path_of(uri), _parts(uri).fragment
    return " ".join((f"{path}{'#' * bool(fragment)}{fragment}" if path else uri).split())


def server(given: object) -> ClientServer:
    if isinstance(given, schema.McpServerStdio):
        env = {each.name: each.value for each in given.env}
        return ClientServer(given.name, given.command, given.args, env)
    if not isinstance(given, schema.HttpMcpServer | schema.SseMcpServer):
        raise ThermosError("Thermos reaches MCP servers only over stdio, HTTP and SSE.")
    headers = {each.name: each.value for each in given.headers}
    return ClientServer(given.name, url=given.url, headers=headers, is_sse=given.type == "sse")
