"""Which shell runs commands, and so which syntax they have."""

import os
import sys
from functools import cache
from pathlib import Path, PureWindowsPath

from thermos.process.programs import on_path


@cache
def shell_name(configured: str | None) -> str:
    name = PureWindowsPath(configured or default_shell()).name.lower().removesuffix(".exe")
    return "PowerShell" if name in ("pwsh", "powershell") else name


def has_bash_syntax(configured: str | None) -> bool:
    return shell_name(configured) in ("bash", "sh", "dash", "ash", "ksh", "zsh")


@cache
def default_shell() -> str:
    if sys.platform != "win32":
        return find_program("bash") or "/bin/sh"
    # The bash on PATH is usually WSL's, which sees another file system.
    git = find_program("git")
    for folder in Path(git).parents[:3] if git else ():
        if (bash := folder / "bin" / "bash.exe").is_file():
            return str(bash)
    built_in = Path(os.environ["SYSTEMROOT"], "System32/WindowsPowerShell/v1.0/powershell.exe")
    return find_program("pwsh") or str(built_in)


@cache
def find_program(name: str) -> str | None:
    return on_path(name) if Path(name).name == name else None
