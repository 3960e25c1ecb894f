"""Invariant 1, checked on captured HTTP bodies: each request extends the one before."""

import json
from itertools import pairwise

_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_PER_REQUEST = ("diagnostics", "prompt_cache_options", "prompt_cache_retention", "stream")
_OUTPUT_LIMITS = ("max_tokens", "max_output_tokens", "max_completion_tokens")


def split(exchange):
    """A request's head and its messages, as JSON text in the order sent, without markers."""
    body = json.loads(
        exchange.raw,
        object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in _MARKERS},
    )
    messages = body.pop("input" if "input" in body else "messages")
    head = {k: v for k, v in body.items() if k not in _PER_REQUEST + _OUTPUT_LIMITS}
    head["betas"] = exchange.headers.get("anthropic-beta")
    return json.dumps(head), [json.dumps(message) for message in messages]


def extends(earlier, later):
    (old_head, old), (new_head, new) = split(earlier), split(later)
    return old_head == new_head and new[: len(old)] == old


def assert_each_extends(exchanges):
    for earlier, later in pairwise(exchanges):
        (old_head, old), (new_head, new) = split(earlier), split(later)
        assert new_head == old_head
        assert new[: len(old)] == old


def assert_each_reads_the_last(exchanges):
    assert len(exchanges) > 1
    for earlier, later in pairwise(exchanges):
        assert later.read >= earlier.cacheable_tokens > 0
