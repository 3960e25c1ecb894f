"""Installs what development and the tests need, skipping whatever is already current."""

import hashlib
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from dev_shell import EXTENSION, ROOT, TOOLS, VENV, CommandError, npm, run, venv

REQUIREMENTS = ROOT / "tests" / "requirements.txt"
CONDA_PREFIX = TOOLS / "conda"
# conda-forge has no code-server for Windows.
CONDA_PACKAGES = ["ripgrep"] if os.name == "nt" else ["ripgrep", "code-server=4.114.0"]
# There, a test serves the extension the version of Python that it asks uv for.
LINUX_X64 = (sys.platform, platform.machine()) == ("linux", "x86_64")
SERVED_PYTHON = "python=3.13"


def unless_current(folder: Path, inputs: bytes, install: Callable[[], object]) -> None:
    stamp, digest = folder / ".installed", hashlib.sha256(inputs).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        install()
        stamp.write_text(digest)


def _install_python() -> None:
    if not venv("python").exists():
        run(sys.executable, "-m", "venv", VENV)
    if not venv("uv").exists():
        pin = re.findall(r"^uv==\S+", REQUIREMENTS.read_text(), re.MULTILINE)
        run(venv("python"), "-m", "pip", "install", "--quiet", *pin)
    install: list[str | Path] = ["pip", "install", "--quiet", "--python", venv("python")]
    run(venv("uv"), *install, "--require-hashes", "-r", REQUIREMENTS)
    run(venv("uv"), *install, "--no-deps", "--editable", ROOT)


def python_inputs() -> bytes:
    return REQUIREMENTS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()


def python() -> None:
    unless_current(VENV, python_inputs(), _install_python)


def everything() -> None:
    python()
    unless_current(
        EXTENSION / "node_modules",
        (EXTENSION / "package-lock.json").read_bytes(),
        lambda: npm("ci", "--no-audit", "--no-fund"),
    )


def conda(prefix: Path, *packages: str, platform: str = "") -> None:
    program = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    if program is None:
        raise CommandError(f"Installing {', '.join(packages)} needs micromamba, mamba or conda.")
    create = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    if platform:
        create += ["--platform", platform]
    shutil.rmtree(prefix, ignore_errors=True)
    run(program, *create, "--prefix", prefix, *packages)


def can_use_apt() -> bool:
    return sys.platform == "linux" and os.geteuid() == 0 and bool(shutil.which("apt-get"))


def apt(*packages: str) -> None:
    run("apt-get", "update", "-qq")
    run("apt-get", "install", "-qq", "--yes", "--no-install-recommends", *packages)


def _conda_tools() -> None:
    inputs = " ".join(CONDA_PACKAGES).encode()
    unless_current(CONDA_PREFIX, inputs, lambda: conda(CONDA_PREFIX, *CONDA_PACKAGES))


def _served_python() -> None:
    if LINUX_X64:
        prefix = TOOLS / "served-python"
        unless_current(prefix, SERVED_PYTHON.encode(), lambda: conda(prefix, SERVED_PYTHON))


def _chromium() -> None:
    if shutil.which("chromium") or shutil.which("google-chrome"):
        return
    if can_use_apt():
        apt("chromium")
    else:
        run(venv("playwright"), "install", "chromium")


def _bubblewrap() -> None:
    if not shutil.which("bwrap") and can_use_apt():
        apt("bubblewrap")


def test_tools() -> None:
    """Outside CI a tool may be missing: the tests that need it then skip, and say why."""
    for install in (_conda_tools, _served_python, _chromium, _bubblewrap):
        try:
            install()
        except CommandError as error:
            if os.environ.get("CI"):
                raise
            print(f"Going on without a test tool. {error}")
