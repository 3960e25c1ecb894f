"""A loopback provider that caches, bills and rejects, for the demo, tests and benchmarks."""

from thermos.simulator.provider import Simulator
from thermos.simulator.values import Call, Exchange, Fault, Prompt, Reply

__all__ = ["Call", "Exchange", "Fault", "Prompt", "Reply", "Simulator"]
