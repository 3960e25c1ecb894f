"""A named connection, and the traits that follow from it."""

import re
from functools import lru_cache
from typing import Any, TypeVar

from attrs import asdict, evolve, frozen

from thermos.models.clouds import Cloud
from thermos.models.dialects import DIALECTS, Dialect, DialectName, dialect_at
from thermos.models.families import BREAKPOINTS, MARKERS, Family, cache_through, family_of
from thermos.models.formats import FORMAT_TRAITS, NATIVE_API, FormatTraits
from thermos.models.headers import Headers
from thermos.models.traits import CacheKey, CacheStyle, CacheTraits, Traits
from thermos_protocol.catalog import Api

T = TypeVar("T", Traits, CacheTraits)

_CACHE_OF_STYLE = {"markers": MARKERS, "breakpoints": BREAKPOINTS}


@frozen
class PriceOverrides:
    """USD per million tokens."""

    input: float | None = None
    output: float | None = None
    read: float | None = None
    write: float | None = None
    write_long: float | None = None


@frozen
class CacheOverrides:
    style: CacheStyle | None = None
    minimum_tokens: int | None = None
    short_seconds: int | None = None
    long_seconds: int | None = None
    """Zero says that there is no longer lifetime."""
    pings: bool | None = None
    key: CacheKey | None = None
    diagnostics: bool | None = None


@frozen
class Profile:
    """A field left as None follows from the model id and the server."""

    name: str
    api: Api
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    behaves_as: str | None = None
    """The public id of a model that a gateway serves under another."""
    dialect: DialectName | None = None
    context_window: int | None = None
    max_output_tokens: int | None = None
    prices: PriceOverrides | None = None
    cache: CacheOverrides | None = None
    native_tools: bool | None = None
    system_messages: bool | None = None
    hosted_web: bool | None = None
    images: bool | None = None
    reasoning_effort: str | None = None
    thinking: bool | None = None
    image_model: str | None = None
    message_effort: bool | None = None
    headers: Headers = ()
    """As written, with the names of variables in place of their values."""
    key_command: str | None = None
    key_lifetime_seconds: int | None = None
    aws_profile: str | None = None
    chosen_effort: str | None = None
    """The user's choice for a message, where only a rebuild can apply it. No file sets this."""

    @property
    def form(self) -> FormatTraits:
        return FORMAT_TRAITS[self.api]

    @property
    def url(self) -> str:
        return self.base_url or self.form.address

    @property
    def public_model(self) -> str:
        return self.behaves_as or self.model

    @property
    def server(self) -> Dialect:
        return DIALECTS[self.dialect] if self.dialect else dialect_at(self.url)


@lru_cache(maxsize=64)
def traits_for(profile: Profile) -> Traits:
    family = family_of(profile.public_model)
    implied = _known(profile, family) if family else _unknown(profile)
    if cloud := profile.server.cloud:
        implied = _on_cloud(implied, cloud)
    window = profile.context_window or implied.context_window
    return _overridden(
        implied,
        context_window=window,
        max_output_tokens=profile.max_output_tokens
        or max(1, min(implied.max_output_tokens, window // 4)),
        cache=_cache(implied.cache, profile.cache or CacheOverrides()),
        native_tools=profile.native_tools,
        system_messages=profile.system_messages,
        hosted_web=profile.hosted_web,
        images=profile.images,
        reasoning_effort=profile.chosen_effort or profile.reasoning_effort,
        thinking=profile.thinking,
        # Anthropic's is a system message.
        message_effort=profile.message_effort if profile.system_messages is not False else False,
    )


def _known(profile: Profile, family: Family) -> Traits:
    native = profile.api == NATIVE_API[family.vendor]
    # A gateway that translates the format may move a system message to the top of the prompt.
    untranslated = profile.form.vendor == family.vendor
    hosted = profile.server.host is not None
    return Traits(
        api=profile.api,
        model=profile.model,
        context_window=family.context_window,
        max_output_tokens=family.max_output_tokens,
        cache=cache_through(family, profile.api),
        system_messages=family.system_messages and untranslated,
        hosted_web=family.hosted_web and native,
        reasoning_effort=family.effort if native else None,
        thinking=family.thinking and native,
        message_effort=(family.message_effort and native) or None,
        quirks=profile.server.quirks if hosted else DIALECTS[family.vendor].quirks,
        patch_tool=family.vendor == "openai" or None,
    )


def _on_cloud(traits: Traits, cloud: Cloud) -> Traits:
    traits = evolve(traits, cache=evolve(traits.cache, diagnostics=False), hosted_web=False)
    if cloud.system_messages:
        return traits
    return evolve(traits, system_messages=False, message_effort=None)


def _unknown(profile: Profile) -> Traits:
    server = profile.server
    is_listed = re.fullmatch(server.marked_models or "", profile.public_model.lower())
    is_marked = profile.form.marks_cache or (profile.form.is_generic and is_listed)
    format_cache = MARKERS if is_marked else CacheTraits()
    return Traits(
        api=profile.api,
        model=profile.model,
        context_window=server.context_window,
        max_output_tokens=server.max_output_tokens,
        cache=server.cache or format_cache,
        images=server.images,
        quirks=server.quirks,
    )


def _cache(implied: CacheTraits, overrides: CacheOverrides) -> CacheTraits:
    if overrides.style not in (None, implied.style):
        implied = _CACHE_OF_STYLE.get(overrides.style or "", CacheTraits())
    cache = _overridden(implied, **asdict(overrides))
    return evolve(
        cache, short_seconds=cache.short_seconds or None, long_seconds=cache.long_seconds or None
    )


def _overridden(implied: T, **overrides: Any) -> T:
    return evolve(implied, **{k: value for k, value in overrides.items() if value is not None})
