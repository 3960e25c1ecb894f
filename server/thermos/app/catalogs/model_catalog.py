"""Lists and searches the models that a Profile's provider offers."""

import asyncio
import re

from attrs import evolve

from thermos.app.controller import TaskController
from thermos.config.keys import endpoint_for
from thermos.models.parsing import parse_profile
from thermos.models.profile import Profile
from thermos.runtime.configuration import Configuration
from thermos.runtime.model_lists import describe
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import ModelInfo, ModelList
from thermos_protocol.params import Connection


async def list_models(
    controller: TaskController,
    profile: str | None,
    query: str = "",
    connection: Connection | None = None,
    *,
    refresh: bool = False,
) -> ModelList:
    """A saved Profile's own model comes first, even where the provider has no list."""
    config = controller.config
    unsaved = connection and _unsaved(config, profile, connection)
    asking = unsaved or config.written_profile(profile)
    keys = {asking.name: connection.key} if connection and connection.key else {}
    try:
        endpoint = (
            endpoint_for(asking, config.environ, keys)
            if unsaved or keys
            else config.endpoint(asking)
        )
    except ThermosError as error:
        listed = ModelList((), str(error), needs_key=True)
    else:
        listed = await controller.services.model_lists.of(asking, endpoint, refresh=refresh)
    models = listed.models
    if not unsaved:
        own = [each for each in models if each.id == asking.model]
        own = own or [await asyncio.to_thread(describe, config.profile(profile))]
        models = (*own, *(each for each in models if each.id != asking.model))
    return evolve(listed, models=_matching(models, query))


def _unsaved(config: Configuration, name: str | None, connection: Connection) -> Profile | None:
    """None where the saved Profile of that name points to the same place."""
    entry = {"api": connection.api, "model": "?", "baseUrl": connection.base_url}
    try:
        wanted = parse_profile(name or "new", entry)
    except ThermosError as error:
        raise ThermosError(f"The models cannot be listed: {error}.") from None
    saved = config.written_profile(name) if name and config.profile_version(name) else None
    return None if saved and (saved.api, saved.url) == (wanted.api, wanted.url) else wanted


def _plain(text: str) -> str:
    """One provider's `5.5` is another's `5-5`."""
    return re.sub(r"[-_.]", "-", text.casefold())


def _matching(models: tuple[ModelInfo, ...], query: str) -> tuple[ModelInfo, ...]:
    """Those whose id or name holds every word. The id itself comes first."""
    words = set(_plain(query).split())
    texts = ((each, _plain(f"{each.id} {each.name or ''}")) for each in models)
    found = (each for each, text in texts if all(word in text for word in words))
    return tuple(sorted(found, key=lambda each: each.id != query.strip()))
