"""Makes the sidecar's private environment, once, and prints its interpreter.

Each line of standard output is a JSON object: any number of `progress`, then `python` or `error`.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

READY = "ready"
UNUSED_SECONDS = 30 * 24 * 3600


class SetupError(Exception):
    pass


def report(**message: str) -> None:
    print(json.dumps(message), flush=True)


def try_lock(file: BinaryIO) -> bool:
    """The system releases the lock when this process ends, however it ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def interpreter(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(step: str, *command: str | Path) -> None:
    report(progress=step)
    if subprocess.run(command, stdout=sys.stderr, stdin=subprocess.DEVNULL).returncode:
        raise SetupError(f"{step} failed with Python {sys.version.split()[0]} ({sys.executable}).")


def find_uv(bundle: Path, has_pip: bool) -> str | None:
    """The user's own tools come first, since the bundled uv knows nothing of pip's mirror."""
    return shutil.which("uv") or (None if has_pip else shutil.which("uv", path=bundle / "uv"))


def installer(environment: Path, uv: str | None, offline: Path | None) -> list[str | Path]:
    python = interpreter(environment)
    install: list[str | Path]
    if uv:
        install = [uv, "pip", "install", "--compile-bytecode", "--python", python]
    else:
        install = [python, "-I", "-m", "pip", "install", "--no-input", "--no-user"]
    # The lock is complete. Resolving it again, older pips take the newest release for an extra.
    install.append("--no-deps")
    return [*install, "--no-index", "--find-links", offline] if offline else install


def build(environment: Path, wheel: Path, requirements: Path, offline: Path | None) -> None:
    shutil.rmtree(environment, ignore_errors=True)
    downloaded = Path(sys.base_prefix).resolve().is_relative_to(environment.parent.resolve())
    # Debian and Ubuntu keep ensurepip in a package of its own.
    uv = find_uv(wheel.parent, has_pip=bool(find_spec("ensurepip")) and not downloaded)
    create = [sys.executable, "-I", "-m", "venv"]
    if uv:
        create = [uv, "venv", "--no-project", "--python", sys.executable]
    install = installer(environment, uv, offline)
    run("Creating a private Python environment", *create, environment)
    run("Installing dependencies", *install, "--require-hashes", "-r", requirements)
    run("Installing the sidecar", *install, "--no-cache-dir", wheel)


@contextmanager
def alone_in(storage: Path) -> Iterator[None]:
    storage.mkdir(parents=True, exist_ok=True)
    with (storage / "setup.lock").open("ab") as lock:
        if not try_lock(lock):
            report(progress="Waiting for another window to finish setting up")
            while not try_lock(lock):
                time.sleep(0.5)
        yield


def add_extra(extra: str, bundle: Path, storage: Path, offline: Path | None) -> Path:
    """To the environment that runs this script. Its lock only adds packages."""
    environment = Path(sys.prefix)
    if not (environment / READY).exists():
        raise SetupError(f"{environment} is not the sidecar's private environment.")
    done, requirements = environment / f"{READY}-{extra}", bundle / f"requirements-{extra}.txt"
    with alone_in(storage):
        if not done.exists():
            uv = find_uv(bundle, has_pip=bool(find_spec("pip")))
            install = installer(environment, uv, offline)
            run(f"Installing the {extra} extra", *install, "--require-hashes", "-r", requirements)
            done.touch()
    return interpreter(environment)


def remove_unused(storage: Path) -> None:
    for marker in storage.glob(f"env-*/{READY}"):
        if time.time() - marker.stat().st_mtime > UNUSED_SECONDS:
            marker.unlink()
            shutil.rmtree(marker.parent, ignore_errors=True)


def prepare(bundle: Path, storage: Path, offline: Path | None) -> Path:
    (wheel,) = bundle.glob("*.whl")
    requirements = bundle / "requirements.txt"
    base = f"{sys.base_prefix} {sys.version}".encode()
    files = [wheel, *sorted(bundle.glob("requirements*.txt"))]
    digest = hashlib.sha256(b"".join(each.read_bytes() for each in files) + base).hexdigest()
    # One folder per version, so that an upgrade never changes what another window is running.
    environment = storage / f"env-{digest[:12]}"
    with alone_in(storage):
        if not ((environment / READY).exists() and interpreter(environment).exists()):
            build(environment, wheel, requirements, offline)
        (environment / READY).touch()
        remove_unused(storage)
    # The Microsoft Store's Python keeps what it writes in a folder of its own.
    return interpreter(environment.resolve())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="holds the wheel, its locks and any uv")
    parser.add_argument("storage", type=Path, help="where environments are kept")
    parser.add_argument("--wheels", type=Path, help="install from this folder, not from an index")
    parser.add_argument("--extra", help="add this extra to the environment that runs the script")
    arguments = parser.parse_args()
    extra, places = arguments.extra, (arguments.bundle, arguments.storage, arguments.wheels)
    try:
        report(python=str(add_extra(extra, *places) if extra else prepare(*places)))
    except (SetupError, OSError) as error:
        report(error=str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
