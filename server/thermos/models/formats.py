"""What each API format implies for a Profile. Its code is in a folder under `providers`."""

from typing import NamedTuple

from thermos_protocol.catalog import Api


class FormatTraits(NamedTuple):
    vendor: str
    address: str
    """The vendor's own, for a Profile that names none."""
    is_generic: bool = False
    """It serves any vendor's models, and passes on some of their cache fields."""
    marks_cache: bool = False
    """Even a model that Thermos does not know is taken to cache at markers."""
    vertex_client: str | None = None
    """The SDK's class for Vertex, if that cloud changes the format."""


FORMAT_TRAITS: dict[Api, FormatTraits] = {
    "anthropic-messages": FormatTraits(
        "anthropic",
        "https://api.anthropic.com",
        marks_cache=True,
        vertex_client="AsyncAnthropicVertex",
    ),
    "openai-responses": FormatTraits("openai", "https://api.openai.com/v1"),
    "openai-chat": FormatTraits("openai", "https://api.openai.com/v1", is_generic=True),
}
NATIVE_API = {each.vendor: api for api, each in FORMAT_TRAITS.items() if not each.is_generic}
