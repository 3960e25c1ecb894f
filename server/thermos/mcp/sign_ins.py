"""Where the user's sign-ins are kept: tokens in a vault, and on disk only that they exist."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

from attrs import Factory, define, evolve, field, frozen

from thermos.inputs.model import McpServer
from thermos.store import system_keyring
from thermos.store.document import LearntDocument
from thermos.util.errors import ThermosError
from thermos.util.files import digest

T = TypeVar("T")

_SHORTEST_TOKEN = 8


class Vault(Protocol):
    @property
    def name(self) -> str: ...

    async def read(self, key: str) -> str | None: ...

    async def write(self, key: str, value: str | None) -> None:
        """None deletes it."""


class Keyring:
    name = "keyring"

    async def read(self, key: str) -> str | None:
        return await _in_keyring(lambda: system_keyring.read(key))

    async def write(self, key: str, value: str | None) -> None:
        await _in_keyring(lambda: system_keyring.write(key, value))


async def _in_keyring(work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except system_keyring.KeyringError as error:
        raise ThermosError(
            f"{error} It keeps sign-ins. Unlock or install one, or put a token in the server's "
            '"headers".'
        ) from error


def takes_sign_in(server: McpServer) -> bool:
    """Not if its definition has credentials of its own."""
    has_header = "authorization" in map(str.lower, server.headers)
    return bool(server.url) and not has_header and "@" not in urlsplit(server.url or "").netloc


@frozen
class _Note:
    stored: bool = False
    """Without it the vault is left alone, since a look may ask the user to unlock it."""
    scopes: tuple[str, ...] = ()
    """Those that the server has asked for since."""


@define(eq=False)
class SignIns:
    """One for each server address, shared by all workspaces and processes."""

    _folder: Path
    vault: Vault = Factory(Keyring)
    tokens: set[str] = field(factory=set, repr=False)
    """Those that this process has seen."""

    def has(self, server: McpServer) -> bool:
        return takes_sign_in(server) and self._note(server).read().stored

    def wanted_scopes(self, server: McpServer) -> tuple[str, ...]:
        return self._note(server).read().scopes

    def want_scopes(self, server: McpServer, scopes: tuple[str, ...]) -> None:
        if scopes != self.wanted_scopes(server):
            self._note(server).update(lambda note: evolve(note, scopes=scopes))

    async def check_vault(self, server: McpServer) -> None:
        await self.vault.read(self._key(server))

    @asynccontextmanager
    async def locked(self, server: McpServer) -> AsyncIterator[None]:
        """Around each read and write, as a refresh token may work only once."""
        from filelock import AsyncFileLock  # Slow to load.

        self._folder.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(self._folder / f".{self._key(server)}.lock"):
            yield

    async def read(self, server: McpServer) -> str | None:
        return await self.vault.read(self._key(server)) if self.has(server) else None

    async def write(self, server: McpServer, value: str | None) -> None:
        await self.vault.write(self._key(server), value)
        if self.has(server) != bool(value):
            await asyncio.to_thread(self._note(server).update, lambda _: _Note(bool(value)))

    def without_tokens(self, value: Any) -> Any:
        """For any JSON from a server, which may repeat the token that it was sent."""
        if not self.tokens:
            return value
        if isinstance(value, dict):
            return {key: self.without_tokens(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.without_tokens, value))
        for token in self.tokens if isinstance(value, str) else ():
            value = value.replace(token, "[hidden]") if len(token) >= _SHORTEST_TOKEN else value
        return value

    def _key(self, server: McpServer) -> str:
        return digest([str(self._folder), self.vault.name, server.url])[:32]

    def _note(self, server: McpServer) -> LearntDocument[_Note]:
        return LearntDocument(self._folder / f"{self._key(server)}.json", _Note())
