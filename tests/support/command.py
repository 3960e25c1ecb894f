"""Runs the real `thermos` command in a rig's workspace."""

import sys
from subprocess import DEVNULL, PIPE, Popen


def launch(rig, *arguments, **options):
    streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE} | options
    command = [sys.executable, "-m", "thermos", *arguments]
    return Popen(command, cwd=rig.workspace, env=rig.environment, **streams)


def thermos(rig, *arguments, piped=b""):
    with launch(rig, *arguments, stdin=PIPE) as process:
        out, err = process.communicate(piped)
    return process.returncode, out.decode(), err.decode()
