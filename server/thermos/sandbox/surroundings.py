"""What is hidden outside the workspace, and the toolchains that stay visible within that."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from thermos.core.secret_files import is_secret, user_home
from thermos.sandbox.policy import Access, access_to, real
from thermos.util.files import upwards

# Home folders, and the places where services and desktops keep their sockets.
_HIDDEN = """/home /root /Users /run /tmp /var/tmp /mnt/c/Users /mnt/wsl /mnt/wslg
    /Library/Keychains"""
_HIDDEN_FROM_ROOT = "/etc/shadow /etc/shadow- /etc/gshadow /etc/ssh /etc/ssl/private"
_HIDING_VARIABLE = re.compile(
    r"XDG_(CONFIG_HOME|DATA_HOME|STATE_HOME|RUNTIME_DIR)|GNUPGHOME|KUBECONFIG|DOCKER_CONFIG|NETRC"
    r"|CLAUDE_CONFIG_DIR|\w+_CREDENTIALS(_FILE)?"
)
_TOOLCHAINS = """.asdf .bun/bin .cargo/bin .conda/envs .deno/bin .elan .ghcup .jdks .nix-profile
    .nodenv .nvm .opam .pyenv .rbenv .rustup .rvm .rye .sdkman .volta .tool-versions .local/bin
    .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/mise .local/share/pipx
    .local/share/pnpm .local/share/pypoetry/venv .local/share/uv/python .local/share/uv/tools
    .local/share/virtualenvs .virtualenvs anaconda3 miniconda3 miniforge3 micromamba
    Library/Python Library/Java"""
_SHOWING_VARIABLE = re.compile(
    r"(JAVA|RUSTUP|ANDROID|VOLTA|PNPM)_HOME|(PYENV|RBENV|DOTNET)_ROOT|GOROOT|NVM_DIR|VIRTUAL_ENV"
    r"|CONDA_PREFIX|UV_(PYTHON_INSTALL|TOOL)_DIR|(ASDF|MISE)_DATA_DIR"
    r"|SSL_CERT_(FILE|DIR)|\w+_(CA_BUNDLE|CA_CERTS|CAINFO)|PIP_CERT"
)


def surroundings(environment: Mapping[str, str], workspace: Path) -> dict[str, Access]:
    """A home folder is hidden whole, since any program may keep a token there under any name."""
    home = user_home(environment)
    private = {real(each) for each in _private(environment, home)} - {Path("/"), workspace}
    places: dict[str, Access] = {str(x): "hide" for x in private if os.path.lexists(x)}
    hidden = dict(places)
    toolchains = list(filter(os.path.exists, _toolchains(environment, home)))
    for named in toolchains:
        # A command could turn a folder of the workspace into a link to anywhere.
        if any(real(each).is_relative_to(workspace) for each in (named, *named.parents)):
            continue
        place = real(named)
        holds_private = any(each.is_relative_to(place) for each in private)
        if access_to(str(place), hidden) == "hide" and not holds_private:
            places[str(place)] = "read"
    own = (x for x in on_path(environment) if access_to(os.path.realpath(x), hidden) == "hide")
    programs = (each for folder in own for each in folder.glob("*") if os.path.islink(each))
    return places | hidden_links((*toolchains, *programs), places)


def hidden_links(paths: Iterable[Path], places: Mapping[str, Access]) -> dict[str, Access]:
    """Those on the way to what can be read. A link is shown as a link, and so opens nothing."""
    waiting = [
        str(each)
        for each in paths
        if os.path.exists(each) and access_to(os.path.realpath(each), places) in ("read", "write")
    ]
    links: set[str] = set()
    for path in waiting:
        for each in filter(os.path.islink, upwards(path)):
            folder = os.path.realpath(os.path.dirname(each))
            if (link := os.path.join(folder, os.path.basename(each))) not in links:
                links.add(link)
                with suppress(OSError):
                    waiting.append(os.path.join(folder, os.readlink(link)))
    return {each: "read" for each in links if access_to(each, places) == "hide"}


def on_path(environment: Mapping[str, str]) -> Iterator[Path]:
    return map(Path, filter(os.path.isabs, environment.get("PATH", "").split(":")))


def _private(environment: Mapping[str, str], home: Path) -> Iterator[str | Path]:
    yield home
    yield from _HIDDEN.split()
    if os.access("/etc/shadow", os.R_OK):
        yield from _HIDDEN_FROM_ROOT.split()
    yield from _named_by(_HIDING_VARIABLE, environment)
    if cargo := environment.get("CARGO_HOME"):
        yield Path(cargo, "credentials.toml")
    with suppress(OSError):
        yield from [each for each in home.iterdir() if each.is_symlink() and is_secret(each.name)]


def _toolchains(environment: Mapping[str, str], home: Path) -> Iterator[Path]:
    for data in {".local/share", environment.get("XDG_DATA_HOME") or ".local/share"}:
        yield from (home / name.replace(".local/share", data) for name in _TOOLCHAINS.split())
    yield from _named_by(_SHOWING_VARIABLE, environment)
    yield from (Path("/etc/resolv.conf"), Path("/run/current-system"))
    for folder in on_path(environment):
        yield folder
        # A program in PREFIX/bin loads from PREFIX/lib. But ~/.local holds much else.
        prefix = folder.parent
        if folder.name == "bin" and prefix.name != ".local" and os.access(prefix / "lib", os.X_OK):
            yield prefix


def _named_by(names: re.Pattern[str], environment: Mapping[str, str]) -> Iterator[Path]:
    return (Path(x) for name, x in environment.items() if names.fullmatch(name) and x[:1] == "/")
