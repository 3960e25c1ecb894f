"""Runs a Profile's `keyCommand`, and keeps the key that it prints in memory until it expires."""

import asyncio
import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from thermos.models.profile import Profile
from thermos.process.children import collect, spawn, wait_or_kill
from thermos.providers.common.base import Credential, ProviderError
from thermos.tools.shell.runner import shell_command
from thermos.util.background import wait_for
from thermos.util.clock import Clock
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text

TIMEOUT_SECONDS = 60.0
_USUAL_LIFETIME_SECONDS = 300
_MARGIN_SECONDS = 60
_DRAIN_SECONDS = 1.0
_MOST_BYTES = 32_000
_DETAIL_LIMIT = 200


class KeyCommand:
    """Requests that need a key at the same time share one run."""

    remedy = "Run that command in a terminal to check it, then try again."

    def __init__(
        self,
        profile: Profile,
        folder: Path,
        environ: Mapping[str, str],
        clock: Clock,
        hide: Callable[[Credential], None],
    ) -> None:
        self._profile = profile
        self._folder = folder
        self._environ = environ
        self._clock = clock
        self._hide = hide
        self._held: Credential | None = None
        self._expires_at = 0.0
        self._lock = asyncio.Lock()
        self.name = 'the key from "keyCommand"'

    async def current(self) -> Credential:
        async with self._lock:
            if self._held is None or self._clock.now() >= self._expires_at:
                started, key = self._clock.now(), await self._run()
                stated, lifetime = _stated_expiry(key), self._profile.key_lifetime_seconds
                ends = [] if stated is None else [stated - _MARGIN_SECONDS]
                ends += [] if lifetime is None else [started + lifetime]
                self._expires_at = min(ends, default=started + _USUAL_LIFETIME_SECONDS)
                self._held = Credential(key, is_token=stated is not None)
                self._hide(self._held)
            return self._held

    def discard(self, refused: Credential) -> None:
        if refused is self._held:
            self._held = None

    async def _run(self) -> str:
        output, errors = bytearray(), bytearray()
        on_output, on_errors = collect(output, _MOST_BYTES), collect(errors, _MOST_BYTES)
        try:
            command, variables = shell_command(None, self._profile.key_command or "")
            environment = {**self._environ, **variables}
            child = await spawn(command, self._folder, environment, on_output, on_errors=on_errors)
        except (OSError, ValueError, ThermosError) as error:
            raise self._failure(f"could not start ({error})") from None
        if not await wait_or_kill(child, child.exited, TIMEOUT_SECONDS):
            raise self._failure(f"did not finish in {TIMEOUT_SECONDS:g} seconds")
        await wait_for(child.drained, _DRAIN_SECONDS)
        key = _text(output)
        if child.exit_code:
            raise self._failure(f"ended with code {child.exit_code}{_reason(_text(errors), key)}")
        if len(output) == _MOST_BYTES or not re.fullmatch(r"[!-~]+", key):
            raise self._failure("must print a key and nothing else" if key else "printed no key")
        return key

    def _failure(self, what: str) -> ProviderError:
        subject = f'The "keyCommand" of the Profile "{self._profile.name}"'
        return ProviderError("auth", f"{subject} {what}. {self.remedy}")


def _text(data: bytearray) -> str:
    with suppress(ThermosError):
        return decode_text(bytes(data)).strip()
    return ""


def _reason(errors: str, output: str) -> str:
    """The last line, without any word that may be a key, since a task stores its errors."""
    printed = output.split()
    words = errors.rpartition("\n")[2].split()
    kept = ("…" if len(x) >= 16 or any(each in x for each in printed) else x for x in words)
    return f" ({' '.join(kept)[:_DETAIL_LIMIT]})" if words else ""


def _stated_expiry(key: str) -> float | None:
    """A JSON Web Token says when it ends."""
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        _, claims, _ = key.split(".")
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"])
    return None
