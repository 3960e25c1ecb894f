"""Anthropic's cache markers: where they may go and in what order."""

from thermos.simulator.cache import FIVE_MINUTES, ONE_HOUR
from thermos.simulator.prefix import Block, Json
from thermos.simulator.request import Rejection, Request

_TTLS = {"5m": FIVE_MINUTES, "1h": ONE_HOUR}
_MOST = 4


def marker_ttl(request: Request, holder: Json) -> int | None:
    marker = holder.get("cache_control")
    if marker is None or request.dialect.strips_markers:
        return None
    if marker.get("type") != "ephemeral" or marker.get("ttl", "5m") not in _TTLS:
        raise Rejection("cache_control: type should be 'ephemeral', and ttl '5m' or '1h'")
    return _TTLS[marker.get("ttl", "5m")]


def forbid_marker(request: Request, holder: Json, what: str) -> None:
    if marker_ttl(request, holder):
        raise Rejection(f"cache_control cannot be set on {what}")


def finish_markers(request: Request) -> None:
    """Place the top-level marker, then check them all."""
    blocks = request.prefix.blocks
    automatic = marker_ttl(request, request.body)
    count = sum(bool(block.ttl) for block in blocks) + bool(automatic)
    if count > _MOST:
        raise Rejection(
            f"A maximum of {_MOST} blocks with cache_control may be provided. Found {count}."
        )
    last: Block | None = next((block for block in reversed(blocks) if block.markable), None)
    if automatic and last:
        if last.ttl not in (None, automatic):
            raise Rejection("Top-level cache_control conflicts with the ttl on the last block")
        last.ttl = automatic
    ttls = [block.ttl for block in blocks if block.ttl]
    if ttls != sorted(ttls, reverse=True):
        raise Rejection(
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
        )
