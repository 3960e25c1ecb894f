"""Plays one day through pi and prints its requests. `peers` starts it in a network namespace."""

import json
import sys

from attrs import asdict

from benchmarks.bill.peers import PEERS
from benchmarks.bill.pi_player import PiPlayer
from benchmarks.bill.play import play
from benchmarks.bill.workload import day

name, seed = sys.argv[1:]
print(json.dumps([asdict(request) for request in play(PiPlayer(*PEERS[name]), day(int(seed)))]))
