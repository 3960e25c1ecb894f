"""Runs the scenarios that the arguments name, or all."""

import sys

from benchmarks.scale import run

run(sys.argv[1:])
