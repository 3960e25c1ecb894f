"""A command reaches each shell as it was written, and its output comes back."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.wine import IS_WINE
from thermos.process.programs import on_path

windows = pytest.mark.skipif(sys.platform != "win32", reason="It tests a shell of Windows.")


async def printed(host, command):
    return (await host.call("run_command", command=command)).text


async def test_output_that_the_event_loop_hands_over_as_a_bytearray_is_kept(host, monkeypatch):
    """As Python 3.11 does on Windows."""
    loop = asyncio.get_running_loop()
    start = loop.subprocess_exec

    def start_as_on_windows(factory, *arguments, **options):
        protocol = factory()
        receive = protocol.pipe_data_received
        protocol.pipe_data_received = lambda fd, data: receive(fd, bytearray(data))
        return start(lambda: protocol, *arguments, **options)

    monkeypatch.setattr(loop, "subprocess_exec", start_as_on_windows)
    host.write("a.txt", "needle\n")
    assert await printed(host, "echo hello") == "hello\n[Exit code 0.]"
    assert (await host.call("search", pattern="needle")).text == "a.txt\n1:needle"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat <<'END'\n  a\\\\b $HOME \"é\"\nEND", '  a\\\\b $HOME "é"\n[Exit code 0.]'),
        ("[ -p /dev/stdin ] || echo no pipe; echo $#", "no pipe\n0\n[Exit code 0.]"),
        ("set -e; false; echo never", "[No output. Exit code 1.]"),
        ("echo é", "é\n[Exit code 0.]"),
        pytest.param(f"a={'x' * 30_000}; echo ${{#a}}", "30000\n[Exit code 0.]", id="long"),
    ],
)
async def test_bash(host, command, expected):
    assert await printed(host, command) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="Only POSIX limits a program's environment.")
async def test_a_command_that_is_too_long_says_what_to_do(host):
    output = await host.call("run_command", command=f"touch made # {'x' * 1_100_000}")
    assert output.is_error and "too long" in output.text and "to a file" in output.text


async def test_no_part_of_a_command_with_a_nul_is_run(host):
    output = await host.call("run_command", command="touch made\0 more")
    assert output.is_error and "NUL" in output.text and not (host.workspace / "made").exists()


@windows
async def test_git_bash(host):
    if IS_WINE:  # The same runtime as Git Bash's. Under Wine, only its built-in commands work.
        host.shell = str(Path(sys.prefix, "Library/usr/bin/bash.exe"))
    command = rf"""a={"x" * 9_000}; printf '%s\n' 'a\\b \" é' ${{#a}}; exit 3"""
    assert (await printed(host, command)).endswith('a\\\\b \\" é\n9000\n[Exit code 3.]')


@windows
async def test_cmd(host):
    host.shell = "cmd"
    command = 'echo "a  & b"& echo %OS% hi! 5^>3& exit 3'
    assert await printed(host, command) == '"a  & b"\nWindows_NT hi! 5>3\n[Exit code 3.]'
    assert "one line" in await printed(host, "echo a > made\necho b")
    assert not (host.workspace / "made").exists()


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell 7 is not installed.")
async def test_powershell(host):
    host.shell = "pwsh"
    command = f"""$a = '{"x" * 20_000}'\n'a\\\\b "é" ' + $a.Length"""
    assert await printed(host, command) == 'a\\\\b "é" 20000\n[Exit code 0.]'
    assert await printed(host, f"& '{sys.executable}' -c 'exit(3)'") == "[No output. Exit code 3.]"
    for failing in ("Get-Item missing.txt", "throw 'missing.txt'", "1 missing.txt"):
        text = await printed(host, failing)
        assert "missing.txt" in text and text.endswith("[Exit code 1.]") and "CLIXML" not in text


def test_a_workspace_cannot_supply_the_shell(host):
    for name in ("git.exe", "bin/bash.exe", "pwsh.exe", "bash", "pwsh"):
        host.write(name, "").chmod(0o755)
    script = "from thermos.tools.shell.runner import *; print(shell_command(None, '')[0][0])"
    environment = host.environment | {"PATH": f".{os.pathsep}{host.environment['PATH']}"}
    found = subprocess.check_output(
        [sys.executable, "-c", script], cwd=host.workspace, env=environment, text=True
    )
    assert not (host.workspace / found.strip()).resolve().is_relative_to(host.workspace)


def test_a_program_in_the_current_folder_neither_runs_nor_hides_the_real_one(tmp_path, monkeypatch):
    for name in ("git", "git.js", "git.exe"):
        (tmp_path / name).touch(0o755)
    installed = shutil.which("git")
    monkeypatch.chdir(tmp_path)
    found = on_path("git", {"PATH": os.pathsep.join([".", "", os.environ["PATH"]])})
    assert Path(found) == Path(installed)
