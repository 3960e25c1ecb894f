"""Generated files, lock files and packages."""

import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

from dev_shell import EXTENSION, ROOT, CommandError, npm, run, venv

MANIFEST = EXTENSION / "package.json"
SIDECAR_LOCK = ROOT / "server" / "requirements.txt"
EXTRA_LOCKS = {x: ROOT / "server" / f"requirements-{x}.txt" for x in ("azure", "bedrock", "vertex")}
TESTS_LOCK = ROOT / "tests" / "requirements.txt"
DIST = ROOT / "dist"
SETTINGS_PAGE = ROOT / "docs" / "reference" / "settings.md"
PROTOCOL_PAGE = ROOT / "docs" / "reference" / "protocol.md"
TABLE_MARK = "<!-- `python3 dev.py generate` writes the rest of this page. -->"
# VS Code's name for each platform, and the tag of uv's wheel for it.
TARGETS = {
    "linux-x64": "manylinux2014_x86_64",
    "linux-arm64": "manylinux_2_28_aarch64",
    "linux-armhf": "manylinux2014_armv7l",
    "alpine-x64": "musllinux_1_1_x86_64",
    "alpine-arm64": "musllinux_1_1_aarch64",
    "darwin-x64": "macosx_11_0_x86_64",
    "darwin-arm64": "macosx_11_0_arm64",
    "win32-x64": "win_amd64",
    "win32-arm64": "win_arm64",
}
if os.name == "nt":  # Its files have no executable bit for vsce to record.
    TARGETS = {target: tag for target, tag in TARGETS.items() if target.startswith("win32")}


def _protocol_types() -> str:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "protocol.ts")
        run(venv("python"), "-m", "thermos_protocol.typescript", output)
        return output.read_text(encoding="utf-8")


def _manifest() -> str:
    schema = run(venv("python"), "-m", "thermos.config.settings_schema", capture=True)
    host_only = (EXTENSION / "src/host/settings.json").read_bytes()
    manifest = json.loads(MANIFEST.read_bytes())
    properties = json.loads(schema) | json.loads(host_only)
    manifest["contributes"]["configuration"]["properties"] = properties
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"


def _with_table(page: Path, table: str) -> str:
    """The page as it is, up to the table that ends it."""
    text = page.read_text(encoding="utf-8")
    return f"{text.partition(TABLE_MARK)[0]}{TABLE_MARK}\n\n{table}"


def _settings_page() -> str:
    rows = ["| Setting | Default | Workspace may set it | Meaning |", "|---|---|---|---|"]
    for key, entry in json.loads(_manifest())["contributes"]["configuration"]["properties"].items():
        default, shared = (
            json.dumps(entry["default"]),
            "yes" if entry["scope"] == "window" else "no",
        )
        description = entry.get("markdownDescription") or entry["description"]
        if "enum" in entry:
            description += f" One of {', '.join(f'`{each}`' for each in entry['enum'])}."
        rows.append(
            f"| `{key.removeprefix('thermos.')}` | `{default}` | {shared} | {description} |"
        )
    return _with_table(SETTINGS_PAGE, "\n".join(rows) + "\n")


def _protocol_page() -> str:
    table = run(venv("python"), "-m", "thermos_protocol.markdown", capture=True)
    return _with_table(PROTOCOL_PAGE, table)


GENERATED = {
    EXTENSION / "src/protocol.generated.ts": _protocol_types,
    MANIFEST: _manifest,
    SETTINGS_PAGE: _settings_page,
    PROTOCOL_PAGE: _protocol_page,
}


def generate() -> None:
    for path, render in GENERATED.items():
        path.write_text(render(), encoding="utf-8", newline="\n")


def check_generated() -> None:
    stale = [path.name for path, render in GENERATED.items() if path.read_text("utf-8") != render()]
    if stale:
        raise CommandError(f"Out of date: {', '.join(stale)}. Run `python3 dev.py generate`.")


def _pins(path: Path) -> list[str]:
    """Each requirement, with its hashes."""
    return re.findall(r"^\S.*\n(?: .*\n)*", path.read_text("utf-8"), re.MULTILINE)


def lock() -> None:
    """Keeps each pin that still fits. The tests run on the versions that the sidecar ships with."""
    command = "pip compile pyproject.toml --universal --generate-hashes --python-version 3.11"
    options = [*command.split(), "--no-header", "--no-annotate", "--quiet"]
    run(venv("uv"), *options, "-o", SIDECAR_LOCK)
    run(venv("uv"), *options, "--group", "dev", "-c", SIDECAR_LOCK, "-o", TESTS_LOCK)
    # An extra's lock holds only what it adds, so installing it changes nothing that is running.
    installed = _pins(SIDECAR_LOCK)
    for extra, path in EXTRA_LOCKS.items():
        run(venv("uv"), *options, "--extra", extra, "-c", TESTS_LOCK, "-o", path)
        added = [pin for pin in _pins(path) if pin not in installed]
        path.write_text("".join(added), encoding="utf-8", newline="\n")
    npm_lock = EXTENSION / "package-lock.json"
    locked = json.loads(npm_lock.read_bytes())
    for entry in locked["packages"].values():
        for field_with_address in ("resolved", "funding", "deprecated"):
            entry.pop(field_with_address, None)
    npm_lock.write_text(json.dumps(locked, indent=2) + "\n", encoding="utf-8", newline="\n")


def _unpack_uv(tag: str, destination: Path) -> None:
    """The program and its licences, from a wheel that pip has checked against the lock."""
    with tempfile.TemporaryDirectory() as folder:
        pin = Path(folder, "uv.txt")
        pin.write_text(next(each for each in _pins(TESTS_LOCK) if each.startswith("uv==")))
        download = "-m pip download --quiet --no-deps --only-binary :all: --require-hashes"
        run(venv("python"), *download.split(), "--platform", tag, "-r", pin, "--dest", folder)
        (wheel,) = Path(folder).glob("*.whl")
        destination.mkdir()
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if found := re.search(r"/(?:scripts/(uv|uv\.exe)|licenses/([^/]+))$", name):
                    path = destination / (found[1] or found[2])
                    path.write_bytes(archive.read(name))
                    path.chmod(0o755 if found[1] else 0o644)


def package(targets: Iterable[str] = ()) -> Path:
    """Builds the wheel, the universal .vsix that carries it, and one with uv for each target."""
    bundle = EXTENSION / "dist" / "sidecar"
    shutil.rmtree(bundle.parent, ignore_errors=True)
    run(venv("uv"), "build", "--wheel", "--quiet", "--out-dir", bundle)
    for path in (SIDECAR_LOCK, *EXTRA_LOCKS.values()):
        shutil.copy(path, bundle)
    DIST.mkdir(exist_ok=True)
    (wheel,) = bundle.glob("*.whl")
    shutil.copy(wheel, DIST)
    vsix = DIST / "thermos.vsix"
    npm("run", "--silent", "build")
    npm("run", "--silent", "package", "--", "--out", vsix)
    for target in targets:
        _unpack_uv(TARGETS[target], bundle / "uv")
        out = DIST / f"thermos-{target}.vsix"
        npm("run", "--silent", "package", "--", "--target", target, "--out", out)
        shutil.rmtree(bundle / "uv")
    return vsix
