"""The servers that Thermos knows, and what it assumes of a model that it does not know."""

import re
from typing import Literal
from urllib.parse import urlsplit

from attrs import field, frozen

from thermos.models.clouds import AZURE, BEDROCK, FOUNDRY, VERTEX, Cloud
from thermos.models.traits import CacheTraits, Quirks
from thermos.util.network import LOOPBACK_HOSTS

DialectName = Literal[
    "anthropic",
    "openai",
    "openrouter",
    "deepseek",
    "gemini",
    "bedrock",
    "vertex",
    "foundry",
    "azure",
    "ollama",
    "llama.cpp",
    "generic",
]


@frozen
class Dialect:
    host: str | None = None
    """A hosted provider's address. Such a provider needs a key."""
    cloud: Cloud | None = None
    local_port: int | None = None
    key_variable: str | None = None
    price_source: str | None = None
    """The provider's id in genai-prices."""
    reports_cost: bool = False
    context_window: int = 128_000
    max_output_tokens: int = 8192
    images: bool = True
    cache: CacheTraits | None = None
    """None leaves it to the API format."""
    marked_models: str | None = None
    """A pattern for the ids of other models than Claude that cache only at markers."""
    quirks: Quirks = field(factory=Quirks)


DIALECTS: dict[DialectName, Dialect] = {
    "anthropic": Dialect(
        host="api.anthropic.com",
        key_variable="ANTHROPIC_API_KEY",
        price_source="anthropic",
        context_window=200_000,
    ),
    "openai": Dialect(
        host="api.openai.com",
        key_variable="OPENAI_API_KEY",
        price_source="openai",
        quirks=Quirks(output_limit_field="max_completion_tokens", stores=True),
    ),
    "openrouter": Dialect(
        host="openrouter.ai",
        key_variable="OPENROUTER_API_KEY",
        price_source="openrouter",
        reports_cost=True,
        max_output_tokens=16_000,
        # Those that Alibaba serves, but not their dated snapshots.
        marked_models=r"(qwen/qwen[\d.]*(-coder)?-(max|plus|flash)(-preview)?|deepseek/deepseek-v3\.2)(:\w+)?",
        quirks=Quirks(session_field="session_id", effort_in_reasoning=True),
    ),
    "deepseek": Dialect(
        host="api.deepseek.com",
        key_variable="DEEPSEEK_API_KEY",
        price_source="deepseek",
        context_window=1_000_000,
        max_output_tokens=32_000,
        images=False,
        cache=CacheTraits(granularity=128),
        quirks=Quirks(needs_reasoning_content=True),
    ),
    "gemini": Dialect(
        host="generativelanguage.googleapis.com",
        key_variable="GEMINI_API_KEY",
        price_source="google",
        context_window=1_000_000,
        max_output_tokens=32_000,
        cache=CacheTraits(minimum_tokens=4096, granularity=4096),
        quirks=Quirks(stand_in_signature="skip_thought_signature_validator"),
    ),
    "bedrock": Dialect(cloud=BEDROCK, key_variable="AWS_BEARER_TOKEN_BEDROCK", price_source="aws"),
    "vertex": Dialect(cloud=VERTEX, price_source="google"),
    "foundry": Dialect(cloud=FOUNDRY, key_variable="ANTHROPIC_FOUNDRY_API_KEY"),
    "azure": Dialect(cloud=AZURE, key_variable="AZURE_OPENAI_API_KEY", price_source="azure"),
    "ollama": Dialect(local_port=11434, context_window=32_768, images=False, cache=CacheTraits()),
    "llama.cpp": Dialect(local_port=8080, context_window=32_768, images=False, cache=CacheTraits()),
    "generic": Dialect(),
}


def dialect_at(url: str) -> Dialect:
    address = urlsplit(url)
    local_port = address.port if address.hostname in LOOPBACK_HOSTS else None
    for dialect in DIALECTS.values():
        if (dialect.host and dialect.host == address.hostname) or (
            dialect.local_port and dialect.local_port == local_port
        ):
            return dialect
        if dialect.cloud and re.match(dialect.cloud.address, f"{address.hostname}{address.path}"):
            return dialect
    return DIALECTS["generic"]
