"""What a Claude or GPT model id implies, wherever the model is served."""

import re
from typing import Literal

from attrs import evolve, frozen

from thermos.models.formats import FORMAT_TRAITS, NATIVE_API
from thermos.models.traits import CacheTraits
from thermos_protocol.catalog import Api

MARKERS = CacheTraits("markers", minimum_tokens=1024, short_seconds=300)
BREAKPOINTS = CacheTraits("breakpoints", minimum_tokens=1024, short_seconds=1800, key="partitions")

_CLAUDE = evolve(MARKERS, long_seconds=3600, pings=True, diagnostics=True)
_GPT = evolve(BREAKPOINTS, long_seconds=43_200, pings=True, diagnostics=True)
_OLD_GPT = CacheTraits("automatic", 1024, short_seconds=300, key="routes", granularity=128)


@frozen
class Family:
    vendor: Literal["anthropic", "openai"]
    names: str
    """A pattern for the model's name, without its version."""
    since: tuple[int, int]
    context_window: int
    max_output_tokens: int
    cache: CacheTraits
    thinking: bool = False
    system_messages: bool = False
    hosted_web: bool = False
    message_effort: bool = False
    effort: str | None = None
    """What Thermos asks for by default: medium, wherever Claude Code does."""
    long_write: float | None = None
    """As a multiple of the input price, where that is not the usual one for its cache."""


def _claude(names: str, since: tuple[int, int], minimum: int, *, system: bool = False) -> Family:
    cache = evolve(_CLAUDE, minimum_tokens=minimum)
    return Family("anthropic", names, since, 1_000_000, 64_000, cache, True, system, True)


def _old_claude(names: str, since: tuple[int, int], minimum: int, output: int) -> Family:
    cache = evolve(_CLAUDE, minimum_tokens=minimum)
    return Family("anthropic", names, since, 200_000, output, cache)


def _gpt(names: str, since: tuple[int, int], window: int, cache: CacheTraits) -> Family:
    return Family("openai", names, since, window, 64_000, cache, True, True, True)


# Their "24h" retention typically lasts half an hour.
_RETAINED = evolve(_OLD_GPT, long_seconds=1800)

# The first match wins, so a model newer than this table is taken to be like the newest.
_FAMILIES = (
    evolve(_claude(".*", (5, 2), 512, system=True), message_effort=True, effort="medium"),
    _claude(".*", (5, 1), 512, system=True),
    evolve(_claude("opus", (5, 0), 512, system=True), message_effort=True),
    _claude("fable|mythos", (5, 0), 512, system=True),
    _claude("opus", (4, 8), 1024, system=True),
    _claude("opus", (4, 7), 2048),
    _claude("opus", (4, 6), 4096),
    _claude("sonnet", (4, 6), 1024),
    _old_claude("opus|haiku", (4, 5), 4096, 32_000),
    _old_claude(".*", (3, 7), 1024, 32_000),
    _old_claude(".*", (0, 0), 2048, 4096),
    evolve(_gpt(".*", (6, 2), 1_050_000, _GPT), message_effort=True, long_write=2),
    evolve(_gpt(".*", (6, 0), 1_050_000, _GPT), message_effort=True),
    _gpt(".*", (5, 6), 1_050_000, _GPT),
    _gpt(".*", (5, 5), 1_000_000, evolve(_OLD_GPT, short_seconds=1800, granularity=2048)),
    _gpt("|pro", (5, 4), 1_050_000, _RETAINED),
    _gpt("mini|nano", (5, 0), 400_000, _OLD_GPT),
    _gpt(".*", (5, 0), 400_000, _RETAINED),
    _gpt("o-series", (0, 0), 200_000, _OLD_GPT),
    Family("openai", ".*", (4, 1), 1_000_000, 32_000, _OLD_GPT, system_messages=True),
    Family("openai", ".*", (0, 0), 128_000, 16_000, _OLD_GPT, system_messages=True),
)

_VERSION = r"(?P<major>\d{1,2})(?:[.-](?P<minor>\d))?(?!\d)"
_IDS = (
    ("anthropic", rf"claude-(?P<name>[a-z]+)-{_VERSION}"),
    ("anthropic", rf"claude-{_VERSION}-(?P<name>[a-z]+)"),
    ("anthropic", r"claude-(?P<name>[a-z]+)-latest"),
    ("openai", rf"gpt-{_VERSION}(?:-(?P<name>[a-z]+))?"),
    ("openai", r"(?:^|/)o[134](?:-|$)"),
)
_LATEST = 99


def dotted(model: str) -> str:
    """At Azure, GPT-4.1 is often deployed as `gpt-41`."""
    return re.sub(r"gpt-([3-9])(\d)(?!\d)", r"gpt-\1.\2", model)


def family_of(model: str) -> Family | None:
    """Finds the id within a gateway's prefixes and suffixes, as in `us.anthropic.claude-…-v1:0`."""
    for vendor, pattern in _IDS:
        if match := re.search(pattern, dotted(model.lower())):
            parts = match.groupdict()
            name = parts.get("name", "o-series") or ""
            unversioned = _LATEST if "name" in parts else 0
            version = (int(parts.get("major") or unversioned), int(parts.get("minor") or 0))
            return next(
                family
                for family in _FAMILIES
                if family.vendor == vendor
                and version >= family.since
                and re.fullmatch(family.names, name)
            )
    return None


def cache_through(family: Family, api: Api) -> CacheTraits:
    """In a format other than the vendor's own, less of its cache can be controlled."""
    if api == NATIVE_API[family.vendor]:
        return family.cache
    if not FORMAT_TRAITS[api].is_generic:
        return CacheTraits()
    cache = evolve(family.cache, pings=False, diagnostics=False)
    return evolve(cache, long_seconds=None) if cache.style == "breakpoints" else cache
