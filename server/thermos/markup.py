"""The tags that Thermos puts around text, which that text can neither close nor forge."""

import re
from html import escape

_OWN_TAG = re.compile(
    r"<(?=\s*/?\s*(?:environment|rule|skill|workflow|system_message|summary_of_earlier_work"
    r"|user_said|mentioned)\b)",
    re.IGNORECASE,
)


def inert(text: str) -> str:
    return _OWN_TAG.sub("&lt;", text)


def tagged(tag: str, text: str, **attributes: str) -> str:
    opening = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
    return f"<{tag}{opening}>\n{inert(text)}\n</{tag}>"
