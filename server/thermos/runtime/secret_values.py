"""Keeps the values that a workspace's secret files hold, so that output can be masked."""

import asyncio
import os
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from thermos.core.secret_files import is_secret
from thermos.core.secret_text import masks_for
from thermos.process.programs import on_path
from thermos.tools.core.walk import is_junction
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text, signature

_LARGEST_FILE = 256 * 1024
_MOST_FOLDERS = 20_000
_MOST_FILES = 200
_MOST_COMMITS = 200
_FIRST_WAIT_SECONDS, _LATER_WAIT_SECONDS = 5.0, 0.05
_REST_PER_SECOND_WALKED = 50
_SETTLED_NS = 2_000_000_000
_NOT_WALKED = {"node_modules", "site-packages", "__pycache__", ".git", ".venv", ".cache", "target"}

_is_secret = lru_cache(maxsize=20_000)(is_secret)


class SecretValues:
    """A value stays masked once it has left its file, since logs and diffs may still hold it."""

    def __init__(self, root: Path, environment: Callable[[], Mapping[str, str]]) -> None:
        self._root = root
        self._environment = environment
        self._masks: dict[str, str] = {}
        self._files: dict[Path, object] = {}
        self._listings: dict[str, tuple[int, list[str], list[str]]] = {}
        self._found: list[Path] = []
        self._walking: asyncio.Task[None] | None = None
        self._wait_until = self._rest_until = 0.0
        self._history_state: object = None

    def mask(self, text: str) -> str:
        for secret, masked in self._masks.items():
            text = text.replace(secret, masked)
        return text

    def include(self, text: str) -> None:
        """As if a secret file held it."""
        self._add(masks_for(text))

    def look_for_files(self) -> None:
        """In the background, so that it is done by the time the model calls a tool."""
        if not self._walking or self._walking.done():
            wait = _LATER_WAIT_SECONDS if self._walking else _FIRST_WAIT_SECONDS
            self._wait_until = time.monotonic() + wait
            self._walking = asyncio.create_task(asyncio.to_thread(self._walk))

    async def refresh(self) -> None:
        """Known files are always checked. Looking for new ones takes 2% of the time at most."""
        if time.monotonic() >= self._rest_until:
            self.look_for_files()
        if self._walking and not self._walking.done():
            await asyncio.wait([self._walking], timeout=self._wait_until - time.monotonic())
        files = [*self._found, *self._secrets_in("")]
        changed = {x: now for x in files if self._files.get(x) != (now := signature(x))}
        if changed:
            self._add(await asyncio.to_thread(lambda: _masks_in(map(_read, changed))))
            self._files |= changed

    async def include_history(self) -> None:
        """Git can print what the files held before."""
        state = (signature(self._root / ".git/logs/HEAD"), dict(self._files))
        if state != self._history_state:
            with suppress(OSError, subprocess.SubprocessError):
                self._add(await asyncio.to_thread(lambda: _masks_in(self._earlier_versions())))
            self._history_state = state

    def _add(self, masks: dict[str, str]) -> None:
        # The longest first, since one may hold another. A new dict, since threads read it.
        self._masks = dict(sorted((self._masks | masks).items(), key=lambda each: -len(each[0])))

    def _walk(self) -> None:
        """Also where Git ignores, since that is where secrets are kept."""
        began = time.monotonic()
        found: list[Path] = []
        self._found = self._found or found
        queue = deque([""])
        for _ in range(_MOST_FOLDERS):
            if not queue or len(found) >= _MOST_FILES:
                break
            found += self._secrets_in(folder := queue.popleft())
            queue += self._listings[folder][1]
        self._found = found
        self._rest_until = began + (time.monotonic() - began) * _REST_PER_SECOND_WALKED

    def _secrets_in(self, folder: str) -> list[Path]:
        """A folder is listed again only once it has changed."""
        path = f"{self._root}/{folder}"
        try:
            changed = os.stat(path).st_mtime_ns  # noqa: PTH116 (it is called for every folder)
            if self._listings.get(folder, (0,))[0] != changed:
                folders, secrets = [], []
                with os.scandir(path) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False) and not is_junction(entry):
                            folders += [f"{folder}{entry.name}/"] * (entry.name not in _NOT_WALKED)
                        elif _is_secret(name := folder + entry.name):
                            secrets.append(name)
                # A clock with coarse ticks may give a later change the same time.
                is_settled = time.time_ns() - changed > _SETTLED_NS
                self._listings[folder] = (changed if is_settled else 0, folders, secrets)
        except OSError:
            self._listings[folder] = (0, [], [])
        names = self._listings[folder][2] + [".git/config"] * (not folder)
        return [self._root / name for name in names]

    def _earlier_versions(self) -> Iterator[bytes]:
        log = ("log", "--all", f"-{_MOST_COMMITS}", "--raw", "--no-abbrev", "--no-renames")
        changes = self._git(*log, "--no-show-signature", "--format=", "-z").split(b"\0")
        staged = self._git("ls-files", "--stage", "-z", ":/").split(b"\0")
        entries = [*zip(changes[::2], changes[1::2], strict=False)]
        entries += [each.partition(b"\t")[::2] for each in staged]
        blobs = dict.fromkeys(
            word
            for details, name in entries
            if _is_secret(os.fsdecode(name))
            for word in details.split()
            if len(word) >= 40 and word.strip(b"0")
        )
        wanted = b"\n".join(list(blobs)[:_MOST_FILES])
        rest = self._git("cat-file", "--batch", given=wanted) if wanted else b""
        while rest:
            header, _, rest = rest.partition(b"\n")
            if (size := header.rpartition(b" ")[2]).isdigit():
                yield rest[: min(int(size), _LARGEST_FILE)]
                rest = rest[int(size) + 1 :]

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        environment = {**self._environment(), "GIT_NO_LAZY_FETCH": "1"}
        if not (git := on_path("git", environment)):
            return b""
        return subprocess.run(
            [git, "-c", "core.fsmonitor=false", *arguments],
            cwd=self._root,
            env=environment,
            input=given,
            capture_output=True,
            timeout=10,
        ).stdout


def _read(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_LARGEST_FILE)
    return b""


def _masks_in(contents: Iterator[bytes]) -> dict[str, str]:
    masks: dict[str, str] = {}
    for data in filter(None, contents):
        with suppress(ThermosError):
            masks |= masks_for(decode_text(data))
    return masks
