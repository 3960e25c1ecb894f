"""Runs the scenarios that the arguments name, or all."""

import sys

from benchmarks.panel import run

run(sys.argv[1:])
