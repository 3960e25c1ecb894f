"""Holds the providers' lists of models, and remembers what they say of the models chosen."""

import asyncio

from attrs import Factory, define, evolve, frozen

from thermos.models.families import family_of
from thermos.models.listed import ListedFacts, on_model
from thermos.models.prices import prices_for
from thermos.models.profile import Profile, traits_for
from thermos.providers.common.base import Endpoint, ProviderError
from thermos.providers.model_lists import ListedModel, read_models
from thermos.providers.transport import Transport
from thermos.runtime.configuration import Configuration
from thermos.util.background import Background
from thermos.util.clock import Clock
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import ModelInfo, ModelList

_KEPT_SECONDS = 600
_FAILURE_SECONDS = 30


@frozen
class _Reading:
    at: float
    asked_with: tuple[Profile, Endpoint]
    result: "asyncio.Future[ModelList]"

    def is_old(self, now: float, *, refresh: bool) -> bool:
        """A failure is kept too, so that a search does not ask again at each key press."""
        if not self.result.done():
            return False
        kept = _FAILURE_SECONDS if self.result.result().problem else _KEPT_SECONDS
        return refresh or now > self.at + kept


@define(eq=False)
class ModelLists:
    """Looking at a list changes no task. Only a choice from it does."""

    _config: Configuration
    _transport: Transport
    _clock: Clock
    _background: Background
    _readings: dict[str, _Reading] = Factory(dict)
    _facts: dict[str, dict[str, ListedFacts]] = Factory(dict)
    """By address and model."""

    async def of(self, profile: Profile, endpoint: Endpoint, *, refresh: bool) -> ModelList:
        now, last = self._clock.now(), self._readings.get(profile.name)
        if not last or last.asked_with != (profile, endpoint) or last.is_old(now, refresh=refresh):
            result = self._background.start(self._read(profile, endpoint))
            last = self._readings[profile.name] = _Reading(now, (profile, endpoint), result)
        return await asyncio.shield(last.result)

    def chosen(self, profile: Profile) -> None:
        """From now on, requests to this model follow what its list said."""
        facts = self._listed(profile)
        if facts and facts != (self._config.listed.of(profile) or ListedFacts()):
            self._config.listed.note(profile, facts)

    def preview(self, profile: Profile, model: str | None) -> Profile:
        """As it would be if that model were chosen."""
        return on_model(profile, model, lambda x: self._listed(x) or self._config.listed.of(x))

    def _listed(self, profile: Profile) -> ListedFacts | None:
        return self._facts.get(profile.url, {}).get(profile.model)

    async def _read(self, profile: Profile, endpoint: Endpoint) -> ModelList:
        if profile.server.cloud:  # Azure lists models, where a request names a deployment.
            return ModelList((), "This cloud does not list the models that your account may use.")
        try:
            listed = await read_models(self._transport, profile.api, endpoint)
        except ThermosError as error:
            is_refused = isinstance(error, ProviderError) and error.kind == "auth"
            return ModelList((), self._config.redact(str(error)), is_refused or None)
        return await asyncio.to_thread(self._described, profile, listed)

    def _described(self, profile: Profile, listed: list[ListedModel]) -> ModelList:
        blank = evolve(profile, model="", context_window=None)
        self._facts[profile.url] = {x.id: _news(on_model(blank, x.id), x.facts) for x in listed}
        return ModelList(tuple(describe(self.preview(profile, x.id), x.name) for x in listed))


def _news(profile: Profile, facts: ListedFacts) -> ListedFacts:
    """What differs from what Thermos assumes. Its own prices also know the price cliffs."""
    window, prices, assumed = facts.context_window, facts.prices, traits_for(profile)
    is_known = family_of(profile.model) is not None
    # A list may name a window that only a beta header opens.
    if window and is_known and window >= assumed.context_window:
        window = None
    asked = traits_for(evolve(profile, context_window=window)).max_output_tokens
    known = prices_for(profile) if prices and is_known else None
    if prices and known and (known.base.input, known.base.output) == (prices.input, prices.output):
        prices = None
    return ListedFacts(
        context_window=window,
        max_output_tokens=limit if (limit := facts.max_output_tokens or asked) < asked else None,
        prices=prices,
        images=None if facts.images == assumed.images else facts.images,
        native_tools=None if facts.native_tools else facts.native_tools,
    )


def describe(profile: Profile, name: str | None = None) -> ModelInfo:
    """Slow at first, like `prices_for`. A window that is only assumed is left out."""
    is_known = profile.context_window or family_of(profile.public_model)
    window = traits_for(profile).context_window if is_known else None
    # A look-up takes milliseconds, which hundreds of models would add up.
    if (given := profile.prices) and None not in (given.input, given.output):
        return ModelInfo(profile.model, name, window, given.input, given.output, given.read)
    if prices := prices_for(profile):
        base = prices.base
        return ModelInfo(profile.model, name, window, base.input, base.output, base.read)
    return ModelInfo(profile.model, name, window)
