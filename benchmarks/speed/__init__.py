"""Start-up, overhead per step, memory and idle CPU, beside pi."""

import subprocess
import sys

from benchmarks import pi
from benchmarks.bill import claude_player


def run() -> None:
    pi.install()
    claude_player.install()
    subprocess.run([*pi.loopback_only(), sys.executable, "-m", __name__], check=True)
