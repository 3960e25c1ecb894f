"""Which shell runs commands, and how it is called."""

import base64
import shutil
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PureWindowsPath

NON_INTERACTIVE = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "AWS_PAGER": "",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
}

_POWERSHELL_SCRIPT = """$ProgressPreference = 'SilentlyContinue'
[Console]::OutputEncoding = $OutputEncoding = [Text.UTF8Encoding]::new($false)
{}
if (-not $?) {{ if ($LASTEXITCODE) {{ exit $LASTEXITCODE }} else {{ exit 1 }} }}"""

# Input that ends before the NUL is no command, so a killed sidecar never leaves half of one to run.
_WAITING_SCRIPT = (
    "IFS= builtin read -r -d '' BASH_EXECUTION_STRING || exit; exec </dev/null; SECONDS=0; "
    'eval -- "$BASH_EXECUTION_STRING"'
)
_CHANGES_THE_START = frozenset(("BASH_ENV", "SHELLOPTS", "TMOUT"))


@cache
def shell_name(configured: str | None) -> str:
    name = PureWindowsPath(configured or _default_shell()).name.lower().removesuffix(".exe")
    return "PowerShell" if name in ("pwsh", "powershell") else name


def has_bash_syntax(configured: str | None) -> bool:
    return shell_name(configured) in ("bash", "sh", "dash", "ash", "ksh", "zsh")


def shell_command(configured: str | None, command: str) -> list[str]:
    shell = configured or _default_shell()
    match shell_name(configured):
        case "PowerShell":
            # Encoding spares the script Windows's quoting rules.
            script = base64.b64encode(_POWERSHELL_SCRIPT.format(command).encode("utf-16-le"))
            options = ["-NoProfile", "-NonInteractive", "-OutputFormat", "Text", "-EncodedCommand"]
            return [shell, *options, script.decode()]
        case "cmd":
            return [shell, "/d", "/c", command]
        case _:
            return [shell, "-c", command]


def waiting_shell(configured: str | None, environment: Mapping[str, str]) -> list[str] | None:
    """Starts a shell that runs what `shell_input` gives it.

    Only the system's own bash, with nothing of the user's to run first: it starts unapproved.
    """
    if configured or sys.platform == "win32" or not _CHANGES_THE_START.isdisjoint(environment):
        return None
    shell = _default_shell()
    is_bash = shell_name(shell) == "bash" and shell.startswith("/")
    return [shell, "--norc", "-c", _WAITING_SCRIPT] if is_bash else None


def shell_input(command: str) -> bytes:
    if "\0" in command:
        raise ValueError("the command holds a NUL character")
    # In some locales, bash would take a NUL straight after non-ASCII text as part of a character.
    ending = "\0" if command[-1:].isascii() else "\n\0"
    return (command + ending).encode()


@cache
def _default_shell() -> str:
    if sys.platform != "win32":
        return shutil.which("bash") or "/bin/sh"
    # The bash on PATH is usually WSL's, which sees another file system.
    git = shutil.which("git")
    for folder in Path(git).parents[:3] if git else ():
        if (bash := folder / "bin" / "bash.exe").is_file():
            return str(bash)
    return shutil.which("pwsh") or "powershell.exe"
