"""Asks Ollama for its context window, since it drops the start of a longer prompt unseen.

The window depends on the server's memory and settings, so it is no part of the frozen prompt.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from attrs import define, evolve

from thermos.agent.history import History
from thermos.models.dialects import DIALECTS
from thermos.models.profile import Profile
from thermos.providers.common.base import ProviderError
from thermos.runtime.services import Services

_OLLAMA = DIALECTS["ollama"]


@define(eq=False)
class ServedWindow:
    """What one conversation's server last reported."""

    _services: Services
    _history: History
    latest: int | None = None
    _profile: Profile | None = None
    _tells: bool = False

    def of(self, profile: Profile) -> int | None:
        return self.latest if profile == self._profile else None

    async def ask(self, profile: Profile) -> None:
        """Only before a request, as this may load the model."""
        if profile != self._profile:
            self._profile, self.latest = profile, None
            self._tells = tells_window(profile)
        if not self._tells:
            return
        try:
            served = await served_window(self._services, profile)
        except ProviderError:  # The request itself will report what matters.
            return
        if served is None:  # A model in Ollama's cloud, say.
            self._tells = False
            return
        if (window := min(served, profile.context_window or served)) == self.latest:
            return
        self.latest = window
        if warning := window_warning(profile, served):
            self._history.notice("warning", warning)


def tells_window(profile: Profile) -> bool:
    return profile.server is _OLLAMA or urlsplit(profile.url).port == _OLLAMA.local_port


def window_warning(profile: Profile, served: int) -> str | None:
    if served >= (profile.context_window or _OLLAMA.context_window):
        return None
    return (
        f"Ollama runs {profile.model} with a context window of only {served:,} tokens, and "
        "Thermos keeps within it. For more, raise the context length in Ollama's settings, "
        "or start it with OLLAMA_CONTEXT_LENGTH=64000."
    )


async def served_window(services: Services, profile: Profile) -> int | None:
    """Ollama tells only that of a loaded model, so this may load it."""
    transport, root = services.transport, profile.url.rstrip("/").removesuffix("/v1")
    endpoint = evolve(services.config.endpoint(profile), base_url=root)
    names = (profile.model.lower(), f"{profile.model.lower()}:latest")

    async def listed() -> int | None:
        running: Any = await transport.get_json(profile.api, endpoint, "/api/ps")
        with suppress(LookupError, TypeError, ValueError):  # Another server may have that port.
            for model in running["models"]:
                if str(model["name"]).lower() in names:
                    return max(int(model["context_length"]), 0) or None
        return None

    if window := await listed():
        return window
    # With no prompt, this only loads the model, as the coming request would.
    load = {"model": profile.model, "stream": False}
    await transport.post_json(profile.api, endpoint, "/api/generate", load)
    return await listed()
