"""The checkout's places, and running a command in it."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXTENSION = ROOT / "extension"
VENV = ROOT / ".venv"
TOOLS = ROOT / ".tools"


class CommandError(Exception):
    pass


def venv(program: str) -> Path:
    return VENV / (f"Scripts/{program}.exe" if os.name == "nt" else f"bin/{program}")


def run(
    program: str | Path,
    *arguments: str | Path,
    cwd: Path = ROOT,
    env: Mapping[str, str] | None = None,
    capture: bool = False,
) -> str:
    # Unlike Windows itself, `which` finds npm.cmd for npm.
    found = shutil.which(program)
    if found is None:
        raise CommandError(f"{program} is needed, and was not found.")
    shown = " ".join([Path(program).stem, *map(str, arguments)]).replace(f"{ROOT}{os.sep}", "")
    print(f"$ {shown}", flush=True)
    stdout = subprocess.PIPE if capture else None
    result = subprocess.run([found, *arguments], cwd=cwd, env=env, stdout=stdout, encoding="utf-8")
    if result.returncode:
        raise CommandError(f"Failed: {shown}")
    return result.stdout or ""


def npm(*arguments: str | Path) -> None:
    run("npm", *arguments, cwd=EXTENSION)
