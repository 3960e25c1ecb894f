"""Makes any message legal in every format, whichever provider it came from."""

import json
import re
import uuid

from thermos.core.messages import Image, Json, Message, SystemMessage, ToolResult, UserMessage
from thermos.models.traits import Traits
from thermos.util.files import digest, to_json

NO_REPLY = "(no reply)"
Part = str | Image


def user_parts(message: UserMessage, traits: Traits) -> list[Part]:
    texts = [text for text in (message.text, message.note) if text.strip()]
    return [*_images(message.images, traits), *texts] or ["(empty message)"]


def effort_change(message: Message, traits: Traits) -> str | None:
    return message.effort if traits.message_effort and isinstance(message, UserMessage) else None


def result_parts(result: ToolResult, traits: Traits, *, label_errors: bool) -> list[Part]:
    return [result_text(result, label_errors=label_errors), *_images(result.images, traits)]


def result_text(result: ToolResult, *, label_errors: bool) -> str:
    """`label_errors` is for a format that has no flag for them."""
    text = result.text if result.text.strip() else "(no output)"
    if label_errors and result.is_error and not text.lower().startswith("error"):
        return f"Error: {text}"
    return text


def _images(images: tuple[Image, ...], traits: Traits) -> list[Part]:
    omitted = "(An image was left out, because this model cannot see images.)"
    return [image if traits.images else omitted for image in images]


def only_text(parts: list[Part]) -> str | None:
    texts = [part for part in parts if isinstance(part, str)]
    return "\n\n".join(texts) if len(texts) == len(parts) else None


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def tagged(tag: str, text: str) -> str:
    """The text cannot close its tag."""
    inner = re.sub(rf"</(?=\s*{tag})", r"<\\/", text, flags=re.IGNORECASE)
    return f"<{tag}>\n{inner}\n</{tag}>"


def as_user_message(message: SystemMessage) -> UserMessage:
    return UserMessage(tagged("system_message", message.text))


def sendable(message: Message, traits: Traits) -> Message:
    """A system message that the model cannot take goes as the user's."""
    if isinstance(message, SystemMessage) and not (traits.system_messages and message.text.strip()):
        return as_user_message(message)
    return message


def legal_id(call_id: str) -> str:
    """Within every provider's rules. A call and its result map to the same id."""
    legal = re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id)
    return call_id if legal else f"call_{digest(call_id)[:24]}"


def legal_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def new_call_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def parse_arguments(arguments: str) -> Json | None:
    """None unless it is a JSON object that can be written out again."""
    try:
        value = json.loads(arguments)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def arguments_object(arguments: str) -> Json:
    """Servers refuse a history with invalid arguments, yet the model should see its mistake."""
    parsed = parse_arguments(arguments.strip() or "{}")
    return {"invalid_json": arguments} if parsed is None else parsed


def arguments_text(arguments: str) -> str:
    valid = parse_arguments(arguments) is not None
    return arguments if valid else to_json(arguments_object(arguments)).decode()
