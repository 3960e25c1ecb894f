"""The image endpoint, which draws one small square whatever it is asked for."""

import base64
import struct
import zlib

from thermos.simulator.prefix import Json, count_tokens
from thermos.simulator.request import Rejection

IMAGES_PATH = "/v1/images/generations"
IMAGE_TOKENS = 4160
_SIDE = 16


def generate_image(body: Json, now: float) -> Json:
    if not body.get("prompt"):
        raise Rejection("Missing required parameter: 'prompt'.", param="prompt")
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress((b"\0" + b"\xe0\x70\x30" * _SIDE) * _SIDE),
        b"IEND",
    ]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    tokens = count_tokens(str(body["prompt"]))
    return {
        "created": int(now),
        "data": [{"b64_json": base64.b64encode(png).decode()}],
        "usage": {
            "input_tokens": tokens,
            "input_tokens_details": {"text_tokens": tokens, "image_tokens": 0},
            "output_tokens": IMAGE_TOKENS,
            "total_tokens": tokens + IMAGE_TOKENS,
        },
    }
