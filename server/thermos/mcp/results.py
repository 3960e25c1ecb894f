"""Turns the result of `tools/call` into a tool's output."""

import json

from thermos.files import to_json
from thermos.markup import inert
from thermos.messages import Image, Json
from thermos.tools.base import ToolOutput

_IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
_MAX_IMAGE_BASE64 = 5 * 1024 * 1024


def to_output(result: Json) -> ToolOutput:
    parts = [_part(block) for block in result.get("content", [])]
    texts = [part for part in parts if isinstance(part, str)]
    images = tuple(part for part in parts if isinstance(part, Image))
    structured = result.get("structuredContent")
    if structured is not None and not any(_repeats(text, structured) for text in texts):
        texts.append(to_json(structured).decode())
    text = "\n".join(texts) or ("The tool returned an image." if images else "(no output)")
    return ToolOutput(inert(text), is_error=result.get("isError", False), images=images)


def _repeats(text: str, structured: object) -> bool:
    """Most servers send the same value twice, some wrapped in `result`."""
    try:
        value = json.loads(text)
    except ValueError:
        value = text
    return structured in (value, {"result": value}, {"result": text})


def _part(block: Json) -> str | Image:
    if block["type"] == "resource_link":
        return f"[Resource {block['uri']}] {block.get('description') or block['name']}"
    body = block.get("resource", block)
    label = f"Resource {body['uri']}" if "uri" in body else ""
    if "text" in body:
        return f"[{label}]\n{body['text']}" if label else str(body["text"])
    media_type, data = body.get("mimeType", "binary"), body.get("data", body.get("blob", ""))
    if media_type in _IMAGE_TYPES and 0 < len(data) <= _MAX_IMAGE_BASE64:
        return Image(media_type, data)
    size = len(data.rstrip("=")) * 3 // 4
    return f"[{label or 'Content'}: {size:,} bytes of {media_type}, which cannot be shown]"
