"""An organisation's settings, rules, skills and workflows, kept current in the background."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from attrs import Factory, evolve, frozen

from thermos.inputs.document import normalise
from thermos.inputs.formats import command_name, describe
from thermos.inputs.loader import MAX_FILE_BYTES
from thermos.inputs.model import InputKind, PromptInput
from thermos.store import document
from thermos.util.background import Background, wait_for
from thermos.util.clock import Clock
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text, digest
from thermos.util.network import DIRECT_MOUNTS, LOOPBACK_HOSTS
from thermos_protocol.catalog import Problem

if TYPE_CHECKING:
    import httpx2


REFRESH_SECONDS = 3600.0
TIMEOUT_SECONDS = 15.0
MAX_BYTES = 2 * 1024 * 1024
_MAX_REDIRECTS = 5

_log = logging.getLogger(__name__)
REMOTE_FILE = "remote config"
_SECTIONS: dict[str, InputKind] = {"rules": "rule", "skills": "skill", "workflows": "workflow"}


@frozen
class RemoteConfig:
    settings: dict[str, Any] = Factory(dict)
    """As published. Whoever applies them must drop those that a remote may not set."""
    inputs: tuple[PromptInput, ...] = ()
    problems: tuple[Problem, ...] = ()


def parse_remote(text: str) -> RemoteConfig:
    """Raises ThermosError if the whole is unusable. A bad entry is only a problem."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ThermosError("the reply is not valid JSON") from error
    # A gateway's `{"error": ...}` must not pass for a config that withdraws every rule.
    if not isinstance(data, dict) or (data and not data.keys() & {"settings", *_SECTIONS}):
        raise ThermosError("the reply has no settings, rules, skills or workflows")
    if not isinstance(settings := data.get("settings") or {}, dict):
        raise ThermosError("`settings` is not an object")
    inputs: dict[str, PromptInput] = {}
    problems = []
    for section, kind in _SECTIONS.items():
        if not isinstance(entries := data.get(section) or [], list):
            raise ThermosError(f"`{section}` is not a list")
        for number, entry in enumerate(entries, 1):
            try:
                item = _input(kind, entry)
                if inputs.setdefault(item.id, item) is not item:
                    raise ThermosError("an earlier entry has the same name")
            except ThermosError as error:
                message = f"Entry {number} of `{section}` was not loaded: {error}."
                problems.append(Problem(REMOTE_FILE, message))
    return RemoteConfig(settings, tuple(inputs.values()), tuple(problems))


def _input(kind: InputKind, entry: Any) -> PromptInput:
    match entry:
        case {"name": str(name), "text": str(text), **rest} if name.strip() and text.strip():
            description = str(rest.get("description") or "")
        case _:
            raise ThermosError("it needs a `name` and a `text`")
    if len(text) > MAX_FILE_BYTES:
        raise ThermosError(f"it is larger than the limit of {MAX_FILE_BYTES // 1024} KB")
    name, body = command_name(name), normalise(text)
    if kind == "rule":
        return PromptInput(f"rule:remote:{name}", kind, name, "remote", REMOTE_FILE, body)
    return PromptInput(
        f"{kind}:{name}", kind, name, "remote", REMOTE_FILE, body, describe(description, body)
    )


@frozen
class _Copy:
    text: str
    etag: str | None = None


class RemoteConfigSource:
    """`on_change` runs on the event loop whenever `current()` has changed."""

    def __init__(self, cache_dir: Path, clock: Clock, on_change: Callable[[], None]) -> None:
        self._cache_dir = cache_dir
        self._clock = clock
        self._on_change = on_change
        self._url: str | None = None
        self._config = RemoteConfig()
        self._fetched = asyncio.Event()
        self._fetched.set()
        self._background = Background()
        self._fetching: asyncio.Task[None] | None = None

    def current(self) -> RemoteConfig:
        return self._config

    def set_url(self, url: str | None) -> None:
        """Setting the URL that is already set does nothing."""
        url = (url or "").strip() or None
        if url == self._url:
            return
        self._url = url
        if self._fetching:
            self._fetching.cancel()
        if url is None:
            self._fetched.set()
            self._publish(RemoteConfig())
            return
        # The URL may hold a token, so only its digest is stored.
        path = self._cache_dir / f"remote-{digest(url)[:32]}.json"
        copy, config = _load_copy(path)
        self._fetched.clear()
        self._fetching = self._background.start(self._keep_current(url, path, copy, config))
        self._publish(config)

    async def ready(self, timeout: float) -> None:
        """Returns once the first fetch has ended, well or badly, or after `timeout` seconds."""
        await wait_for(self._fetched, timeout)

    async def aclose(self) -> None:
        await self._background.aclose()
        self._fetched.set()

    async def _keep_current(
        self, url: str, path: Path, copy: _Copy | None, good: RemoteConfig
    ) -> None:
        while True:
            next_fetch = self._clock.now() + REFRESH_SECONDS
            try:
                latest = await _fetch(url, copy)
                if latest != copy:
                    good, copy = await asyncio.to_thread(parse_remote, latest.text), latest
                    await asyncio.to_thread(_save_copy, path, copy)
                self._publish(good)
            except ThermosError as error:
                kept = " The last good copy is in use." if copy else ""
                problem = Problem(REMOTE_FILE, f"It could not be fetched: {error}.{kept}")
                self._publish(evolve(good, problems=(*good.problems, problem)))
            self._fetched.set()
            await self._clock.sleep_until(next_fetch)

    def _publish(self, config: RemoteConfig) -> None:
        if config != self._config:
            self._config = config
            try:
                self._on_change()
            except Exception:
                _log.exception("A listener to the remote config failed")


def _load_copy(path: Path) -> tuple[_Copy | None, RemoteConfig]:
    with contextlib.suppress(ThermosError, OSError):  # A damaged copy is simply fetched again.
        if copy := document.load(path, _Copy):
            return copy, parse_remote(copy.text)
    return None, RemoteConfig()


def _save_copy(path: Path, copy: _Copy) -> None:
    try:
        document.save(path, copy)
    except ThermosError as error:
        _log.warning("The remote config could not be saved for offline use: %s", error)


def _is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK_HOSTS


def _new_client() -> "httpx2.AsyncClient":
    import httpx2

    # The library logs each URL at INFO.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    return httpx2.AsyncClient(timeout=None, mounts=DIRECT_MOUNTS)


async def _fetch(url: str, copy: _Copy | None) -> _Copy:
    try:
        async with (
            await asyncio.to_thread(_new_client) as client,
            asyncio.timeout(TIMEOUT_SECONDS),
        ):
            return await _download(client, url, copy)
    except ThermosError:
        raise
    except TimeoutError as error:
        raise ThermosError(f"there was no answer within {TIMEOUT_SECONDS:g} seconds") from error
    except Exception as error:
        # The library's own message can quote the URL.
        raise ThermosError(f"the request failed ({type(error).__name__})") from error


async def _download(client: "httpx2.AsyncClient", url: str, copy: _Copy | None) -> _Copy:
    headers = {"If-None-Match": copy.etag} if copy and copy.etag else {}
    local = _is_loopback(url)
    for _ in range(_MAX_REDIRECTS + 1):
        if urlsplit(url).scheme != "https" and not (local and _is_loopback(url)):
            raise ThermosError("its address must use https, unless it is on this machine")
        async with client.stream("GET", url, headers=headers) as response:
            if response.next_request is not None:
                url = str(response.next_request.url)
                continue
            if response.status_code == 304 and copy:
                return copy
            if response.status_code != 200:
                raise ThermosError(f"the server answered with HTTP {response.status_code}")
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    raise ThermosError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
            text = await asyncio.to_thread(decode_text, bytes(data))
            return _Copy(text, response.headers.get("etag"))
    raise ThermosError("it redirects too many times")
