"""Start-up, overhead per step, memory and idle CPU, beside pi."""

import subprocess
import sys

from benchmarks import pi


def run() -> None:
    pi.install()
    subprocess.run([*pi.loopback_only(), sys.executable, "-m", __name__], check=True)
