"""Things for a scripted model to say, and for a user to attach."""

import base64
import io
import json

from attrs import evolve
from PIL import Image

from thermos.simulator import Call, Reply


def calling(tool, /, **arguments):
    return Reply(calls=[Call(tool, arguments)])


def as_text(reply):
    """The same reply from a model without tool support."""
    calls = (
        f'<tool_call>{{"name": {json.dumps(call.name)}, "arguments": {call.arguments_text}}}'
        "</tool_call>"
        for call in reply.calls
    )
    return evolve(reply, text="\n".join([reply.text, *calls]), calls=())


def png(width=40, height=30):
    file = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
