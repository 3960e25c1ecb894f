"""The extension's first-start script, on a tiny bundle and with no network."""

import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

SCRIPT = Path(__file__).resolve().parent.parent / "extension/sidecar/bootstrap.py"


def write_wheel(folder, name, source="", version=1, metadata=""):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{info}/METADATA", head + metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def pin(wheel):
    name = wheel.name.partition("-")[0]
    return f"{name}==1 --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"


@pytest.fixture
def start(tmp_path):
    needed = write_wheel(tmp_path / "wheels", "needed")
    write_wheel(tmp_path / "bundle", "sidecar", "import needed; print('first')")
    (tmp_path / "bundle/requirements.txt").write_text(pin(needed))
    command = [sys.executable, "-I", SCRIPT, tmp_path / "bundle", tmp_path / "storage"]
    command += ["--wheels", tmp_path / "wheels"]
    return lambda: subprocess.Popen(command, stdout=subprocess.PIPE)


def messages(process):
    return [json.loads(line) for line in process.communicate()[0].splitlines()]


def run_sidecar(said):
    return subprocess.check_output([said[-1]["python"], "-Im", "sidecar"], text=True).strip()


def test_two_windows_share_one_set_up_made_with_pip(start, monkeypatch):
    monkeypatch.setenv("PATH", "")
    first, second = map(messages, [start(), start()])
    assert first[-1] == second[-1]
    assert [*first, *second].count({"progress": "Installing dependencies"}) == 1
    assert run_sidecar(first) == "first"


@pytest.mark.parametrize("has_pip", [True, False])
def test_the_bundled_uv_stands_in_only_for_a_missing_pip(start, tmp_path, monkeypatch, has_pip):
    monkeypatch.setenv("PATH", "")
    bundle, wheels = tmp_path / "bundle", tmp_path / "wheels"
    (bundle / "uv").mkdir()
    shutil.copy(find_uv_bin(), bundle / "uv")
    (bundle / "requirements-azure.txt").write_text(pin(write_wheel(wheels, "signer")))
    arguments = [bundle, tmp_path / "storage", "--wheels", wheels]
    hide = "" if has_pip else "sys.modules['ensurepip'] = None; "
    code = f"import runpy, sys; {hide}runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    said = subprocess.check_output([sys.executable, "-Ic", code, *arguments]).splitlines()
    python = json.loads(said[-1])["python"]
    subprocess.run([python, "-I", SCRIPT, *arguments, "--extra", "azure"], check=True)
    installers = {each.read_text().strip() for each in tmp_path.glob("storage/**/INSTALLER")}
    assert installers == {"pip" if has_pip else "uv"}


def test_a_newer_release_of_a_pinned_package_changes_nothing(start, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    wheels = tmp_path / "wheels"
    needed = write_wheel(wheels, "needed", metadata="Requires-Dist: tokens[crypto]\n")
    tokens = write_wheel(wheels, "tokens", metadata="Provides-Extra: crypto\n")
    write_wheel(wheels, "tokens", version=2, metadata="Provides-Extra: crypto\n")
    (tmp_path / "bundle/requirements.txt").write_text(pin(needed) + pin(tokens))
    assert run_sidecar(messages(start())) == "first"


def test_an_extra_is_added_once_and_only_from_its_lock(start, tmp_path):
    wheels, bundle = tmp_path / "wheels", tmp_path / "bundle"
    write_wheel(bundle, "sidecar", "import signer; print('signed')")
    signer = write_wheel(wheels, "signer")
    genuine = signer.read_bytes()
    (bundle / "requirements-bedrock.txt").write_text(pin(signer))
    before = messages(start())

    def add(python=before[-1]["python"]):
        command = [python, "-I", SCRIPT, bundle, tmp_path / "storage", "--wheels", wheels]
        return messages(subprocess.Popen([*command, "--extra", "bedrock"], stdout=subprocess.PIPE))

    assert "not the sidecar's private environment" in add(sys.executable)[-1]["error"]
    write_wheel(wheels, "signer", "# Not the file that was pinned.")
    assert "Installing the bedrock extra failed" in add()[-1]["error"]
    signer.write_bytes(genuine)
    assert add()[0] == {"progress": "Installing the bedrock extra"}
    assert run_sidecar(before) == "signed"
    assert ["progress" in each for each in add()] == [False]


def test_a_set_up_that_stopped_halfway_recovers_and_an_upgrade_is_installed(start, tmp_path):
    (needed,) = (tmp_path / "wheels").iterdir()
    genuine = needed.read_bytes()
    write_wheel(tmp_path / "wheels", "needed", "# Not the file that was pinned.")
    assert "Installing dependencies failed" in messages(start())[-1]["error"]
    needed.write_bytes(genuine)
    before = messages(start())
    assert messages(start()) == before[-1:]

    write_wheel(tmp_path / "bundle", "sidecar", "print('second')")
    assert run_sidecar(messages(start())) == "second"
    assert run_sidecar(before) == "first"
