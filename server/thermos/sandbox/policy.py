"""What a command is granted, and the description of that from which each sandbox is generated."""

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from attrs import frozen

from thermos.permissions.denials import Denials
from thermos.util.errors import ThermosError
from thermos.util.files import upwards

Access = Literal["write", "read", "hide", "deny"]
"""A hidden folder may have visible places below it. A denied one has none."""

RUN_PROGRAMS = (
    *(".vscode", ".idea", ".zed", ".cursor", ".devcontainer", ".devcontainer.json"),
    *(".claude", ".codex", ".gemini", ".mcp.json", "mcp.json", ".husky", ".envrc"),
    *(".pre-commit-config.yaml", "lefthook.yml"),
)
"""These make an editor, an agent, Git or a shell run programs."""

_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/usr/local/bin:/run/current-system/sw/bin"


class SandboxError(ThermosError):
    """The sandbox could not be set up, so nothing ran."""


@frozen
class SandboxPolicy:
    """What one command may do. Every path has its links resolved."""

    workspace: Path
    thermos_home: Path
    cache: Path
    """Holds the workspace's own build caches."""
    denials: Callable[[], Denials] = Denials
    warn: Callable[[str], object] = str
    readable: tuple[Path, ...] = ()
    read_only: bool = False
    folders: tuple[Path, ...] = ()
    """Those that it may write besides the workspace."""
    network: bool = False
    viewed: tuple[Path, ...] = ()
    """Those that it has asked to read."""


@frozen
class Layout:
    """The deepest place that holds a path decides its access. All else can be read."""

    places: Mapping[str, Access]
    """Parents come first. One that is to be read need not exist."""
    pinned: frozenset[str]
    """Folders that keep their names, since a rename would carry a place out of its protection."""
    temporary: Path
    network: bool
    pnpm_store: Path | None = None
    """The workspace's own. It is not in the cache, where a command could make it a link."""


def access_to(path: str, places: Mapping[str, Access]) -> Access:
    return next((places[each] for each in upwards(path) if each in places), "read")


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def system_program(name: str) -> str | None:
    """Not from PATH, which may hold a folder that commands can write."""
    return shutil.which(name, path=_SYSTEM_PATH)
