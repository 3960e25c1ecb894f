"""A sandboxed command's variables and tool settings: no credentials, and caches of its own."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from thermos.core.secret_files import user_home
from thermos.sandbox.git import user_settings

_WITHHELD = re.compile(
    r"(.*_)?(\w*TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASS|PASSPHRASE|(API)?KEY|CREDENTIALS?|AUTH|PAT"
    r"|COOKIE|DSN|JWT|WEBHOOK|ASKPASS|CONNECTION_STRING)(_.*)?|.+_PWD|(OP|BW)_SESSION.*"
    r"|GIT_CONFIG_.*|(VSCODE|DBUS|SSH|GPG)_.*|(WAYLAND_)?DISPLAY|XAUTHORITY|WSL_INTEROP|TMUX",
    re.IGNORECASE,
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_LOGIN_LINE = re.compile(r"^[^=\n]*(token|password|auth|secret|key).*\n?", re.I | re.MULTILINE)
_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "XDG_STATE_HOME": "state",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "CCACHE_DIR": "ccache",
    "COMPOSER_CACHE_DIR": "composer",
    "DENO_DIR": "deno",
    "DOTNET_CLI_HOME": "dotnet",
    "GOCACHE": "go-build",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GRADLE_USER_HOME": "gradle",
    "NUGET_PACKAGES": "nuget",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "UV_CACHE_DIR": "uv",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-berry",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm",
}
# They name the registries to use, and are copied without their logins.
_SETTINGS = {
    ".npmrc": "npmrc",
    ".pip/pip.conf": "pip/pip.conf",
    ".config/pip/pip.conf": "pip/pip.conf",
    ".config/uv/uv.toml": "uv/uv.toml",
    ".config/git/ignore": "git/ignore",
    ".cargo/config.toml": "cargo.toml",
}


def sandbox_environment(
    environment: Mapping[str, str], cache: Path, temporary: str
) -> dict[str, str]:
    """`temporary` is the task's folder as commands see it."""
    kept = {
        # A proxy is of no use without its login, and cannot be reached without the network.
        name: value if name.lower().endswith("_proxy") else _LOGIN_IN_URL.sub("", value)
        for name, value in environment.items()
        if not _WITHHELD.fullmatch(name) and name.lower() not in _CACHES
    }
    settings = f"{temporary}/.config"
    return {
        **kept,
        **{name: f"{cache}/{folder}" for name, folder in _CACHES.items()},
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"), temporary),
        "XDG_CONFIG_HOME": settings,
        "GIT_CONFIG_GLOBAL": f"{settings}/git/config",
        "NPM_CONFIG_USERCONFIG": f"{settings}/npmrc",
        "MAVEN_OPTS": f"{kept.get('MAVEN_OPTS', '')} -Dmaven.repo.local={cache}/maven".lstrip(),
        "TAR_OPTIONS": "--no-same-owner",  # Root cannot give files away in here.
        "THERMOS_SANDBOX": "1",
    }


def copy_settings(
    environment: Mapping[str, str], workspace: Path, cache: Path, temporary: Path
) -> None:
    """Into a temporary folder that no command has seen yet."""
    home, copies = user_home(environment), {}
    for name, copy in _SETTINGS.items():
        with suppress(OSError, ValueError):
            text = (home / name).read_text("utf-8")
            copies[copy] = text if "git" in name else _without_logins(text)
    copies |= user_settings(environment, workspace)
    copies["pnpm/rc"] = "store-dir=${pnpm_config_store_dir}\n"  # pnpm 10 ignores the variable.
    if not cache.exists():  # Later on, a command may have left links in it.
        (cache / "cargo").mkdir(parents=True, exist_ok=True)
        (cache / "cargo/config.toml").write_text(copies.get("cargo.toml", ""), "utf-8")
    for name, text in copies.items():
        (path := temporary / ".config" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", "surrogateescape")


def _without_logins(text: str) -> str:
    return _LOGIN_IN_URL.sub("", _LOGIN_LINE.sub("", text))
