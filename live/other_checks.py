"""What the simulator assumes about images, broken streams and Gemini."""

import base64
import io
import json
from contextlib import suppress
from functools import partial

import PIL.Image
from attrs import evolve
from PIL.PngImagePlugin import PngInfo

from live.anthropic_checks import CLAUDE
from live.lab import UNHEARD, Check, Lab, Need, Unchecked, counts, expect
from live.openai_checks import GPT
from thermos.core.messages import (
    AssistantMessage,
    Image,
    Message,
    ToolCall,
    ToolDefinition,
    ToolResult,
    UserMessage,
)
from thermos.models.dialects import DIALECTS
from thermos.util.files import to_json

_GEMINI = Need("Gemini", lambda profile: profile.server is DIALECTS["gemini"])
_MEGABYTE = 1024 * 1024
_NEAR_BYTES = 2_000
_LONG_REPLY_TOKENS = 500


def _image(base64_bytes: int) -> Image:
    """A small picture, made large by a chunk that decoders skip."""
    info, file = PngInfo(), io.BytesIO()
    info.add(b"paDd", bytes(base64_bytes * 3 // 4))
    PIL.Image.new("RGB", (64, 64), "teal").save(file, "PNG", pnginfo=info)
    return Image("image/png", base64.b64encode(file.getvalue()).decode())


async def image_limit(megabytes: int, lab: Lab) -> str:
    async def refusal(size: int) -> str | None:
        message = UserMessage("Reply with the one word OK.", images=(_image(size),))
        return await lab.refusal(lab.built([message]))

    if not lab.traits.images:
        raise Unchecked("This Profile takes no images.")
    under = await refusal(megabytes * _MEGABYTE - _NEAR_BYTES)
    expect(not under, f"An image just under {megabytes} MB was refused: {under}")
    over = await refusal(megabytes * _MEGABYTE + _NEAR_BYTES)
    expect(over, f"An image just over {megabytes} MB was accepted.")
    return f"An image just under {megabytes} MB was accepted, and one just over it refused."


class _HungUp(Exception):
    pass


def _hang_up(delta: str) -> None:
    raise _HungUp


async def broken_stream(lab: Lab) -> str:
    message = UserMessage(f"{lab.fresh_text()}\n\nCount from 1 to 200.")
    listener = UNHEARD._replace(text=_hang_up, thinking=_hang_up)
    with suppress(_HungUp):
        await lab.send(lab.built([message], output=_LONG_REPLY_TOKENS), listener=listener)
        raise Unchecked("The reply had no text at which to hang up.")
    usage = await lab.send(lab.built([message]))
    if usage.read is None:
        raise Unchecked("The provider reports nothing about a cache.")
    expect(usage.read, f"The broken stream left nothing in the cache: {counts(usage)}.")
    return f"After hanging up at the first word, {counts(usage)}."


async def broken_stream_bill(lab: Lab) -> str:
    raise Unchecked("A broken stream never states its output, so only an invoice can show this.")


async def thought_signatures(lab: Lab) -> str:
    calls = tuple(ToolCall(f"call_{number}", "idle", "{}") for number in range(2))
    step: list[Message] = [UserMessage("Call idle twice."), AssistantMessage(calls=calls)]
    step += (ToolResult(call.id, "Done.") for call in calls)
    tool = ToolDefinition("idle", "Does nothing.", {"type": "object", "properties": {}})

    async def refusal(messages: list[Message], unsigned: slice) -> str | None:
        request = lab.built(messages, (tool,))
        body = json.loads(request.body)
        for call in body["messages"][1]["tool_calls"][unsigned]:
            call.pop("extra_content", None)
        return await lab.refusal(evolve(request, body=to_json(body)))

    second = await refusal(step, slice(1, 2))
    expect(not second, f"A step whose second call had no signature was refused: {second}")
    expect(await refusal(step, slice(2)), "A step with no signature was accepted.")
    earlier = await refusal([*step, AssistantMessage("Done."), UserMessage("Say OK.")], slice(2))
    expect(not earlier, f"An earlier turn with no signature was refused: {earlier}")
    return "Only the first call of a step in the current turn needed one."


CHECKS = (
    Check("thought signatures", thought_signatures, "Gemini checks the thought signature", _GEMINI),
    Check("Anthropic's image limit", partial(image_limit, 5), "above 5 MB of base64", CLAUDE),
    Check("OpenAI's image limit", partial(image_limit, 20), "those above 20 MB", GPT),
    Check("broken stream's cache", broken_stream, "has still written its cache entries"),
    Check("broken stream's bill", broken_stream_bill, "billed for its input only"),
)
