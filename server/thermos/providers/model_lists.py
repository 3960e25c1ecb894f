"""Reads a provider's list of models. Servers agree on `data` and `id`, and on little else."""

import asyncio
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

from attrs import frozen

from thermos.core.messages import Json
from thermos.models.listed import ListedFacts, is_model_id
from thermos.models.profile import PriceOverrides
from thermos.providers.common.base import Endpoint, ProviderError
from thermos.providers.common.usage import value_at
from thermos.providers.registry import FORMATS
from thermos.providers.transport import Transport
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import Api

_SECONDS = 20
_MOST_PAGES = 50
_MOST_MODELS = 10_000
_LONGEST_NAME = 100

_WINDOWS = (
    "max_input_tokens",  # Anthropic, LiteLLM
    "context_length",  # OpenRouter, Together
    "context_window",  # Groq, Vercel
    "max_context_length",  # Mistral
    "max_model_len",  # vLLM
    "meta.n_ctx",  # llama.cpp, whose `n_ctx_train` is more than it was started with
)
_OUTPUT_LIMITS = ("max_tokens", "top_provider.max_completion_tokens", "max_completion_tokens")
# In dollars for one token. Servers that say `input` and `output` disagree about the unit.
_PRICES = {
    "input": "pricing.prompt",
    "output": "pricing.completion",
    "read": "pricing.input_cache_read",
    "write": "pricing.input_cache_write",
}
# OpenAI, Ollama and LM Studio list every kind of model, and only the id tells them apart.
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|dall-e|moderation|transcribe|realtime|gpt-image|gpt-audio"
    r"|\b(tts|sora|imagen|veo)\b|^(babbage|davinci)-"
)


@frozen
class ListedModel:
    id: str
    name: str | None
    facts: ListedFacts


async def read_models(transport: Transport, api: Api, endpoint: Endpoint) -> list[ListedModel]:
    """Those that can chat, the newest first where the list gives dates."""
    await transport.preload(api)  # A slow import is no fault of the server's.
    try:
        async with asyncio.timeout(_SECONDS):
            entries = await _entries(transport, api, endpoint)
    except TimeoutError:
        raise ThermosError(f"The list did not arrive in {_SECONDS} seconds.") from None
    except ProviderError as error:
        if error.kind != "not_found":
            raise
        raise ThermosError("There is no list of models at this address.") from None
    entries.sort(key=lambda each: -(_number(each, "created") or 0))
    return list({each.id: each for each in _models(entries)}.values())


async def _entries(transport: Transport, api: Api, endpoint: Endpoint) -> list[Json]:
    path, query = FORMATS[api].model_list
    entries: list[Json] = []
    for _ in range(_MOST_PAGES):
        page = await transport.get_json(api, endpoint, f"{path}?{query}" if query else path)
        if isinstance(page, list):  # Together
            page = {"data": page}
        # Ollama's is null until a model has been pulled.
        if not isinstance(page, dict) or not isinstance(page.get("data", 0), list | None):
            raise ThermosError("The server's answer is not a list of models.")
        entries += (each for each in page["data"] or () if isinstance(each, dict))
        if len(entries) > _MOST_MODELS:
            break
        asked, query = query, _next_query(page)
        if query in ("", asked) or not page["data"]:
            return entries
    raise ThermosError(f"The list has more than {_MOST_MODELS:,} models or {_MOST_PAGES} pages.")


def _next_query(page: Json) -> str:
    if page.get("has_more") and isinstance(last := page.get("last_id"), str):
        return urlencode({"limit": 1000, "after_id": last}, errors="replace")
    # Of OpenRouter's link only the query is used, so that the key goes to no other address.
    with suppress(ValueError):
        if isinstance(link := value_at(page, "links.next"), str) and link.isprintable():
            return urlsplit(link).query
    return ""


def _models(entries: list[Json]) -> Iterator[ListedModel]:
    for entry in entries:
        if not isinstance(model := entry.get("id"), str) or not is_model_id(model := model.strip()):
            continue
        if _NOT_FOR_CHAT.search(model.lower()):
            continue
        if _lists(entry, "architecture.output_modalities", "text") is False:
            continue
        name = entry.get("display_name") or entry.get("name")
        is_shown = isinstance(name, str) and name.isprintable() and name != model
        if entry.get("owned_by") == "google":
            model = model.removeprefix("models/")
        facts = ListedFacts(
            context_window=int(_number(entry, *_WINDOWS) or 0) or None,
            max_output_tokens=int(_number(entry, *_OUTPUT_LIMITS) or 0) or None,
            prices=_prices(entry),
            images=_lists(entry, "architecture.input_modalities", "image"),
            native_tools=_lists(entry, "supported_parameters", "tools"),
        )
        yield ListedModel(model, str(name)[:_LONGEST_NAME] if is_shown else None, facts)


def _prices(entry: Json) -> PriceOverrides | None:
    found = {kind: _number(entry, place) for kind, place in _PRICES.items()}
    rates = {kind: round(usd * 1e6, 6) for kind, usd in found.items() if usd is not None}
    return PriceOverrides(**rates) if {"input", "output"} <= rates.keys() else None


def _number(entry: Json, *places: str) -> float | None:
    """The first that is usable. OpenRouter writes prices as text, and -1 for one that varies."""
    for place in places:
        with suppress(ValueError, OverflowError):
            value = value_at(entry, place)
            if type(value) in (int, float, str) and 0 <= float(value) * 1e6 < math.inf:
                return float(value)
    return None


def _lists(entry: Json, place: str, wanted: str) -> bool | None:
    values = value_at(entry, place)
    return wanted in values if isinstance(values, list) and values else None
