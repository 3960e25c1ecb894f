"""Finds where one request body stops extending another."""

import json
from typing import Any

_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_HEAD_FIELDS = ("model", "tools", "system", "prompt_cache_key")


def _unmarked(body: bytes) -> Any:
    return json.loads(
        body, object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k not in _MARKERS}
    )


def first_difference(earlier: bytes, later: bytes) -> str | None:
    old, new = _unmarked(earlier), _unmarked(later)
    for field in _HEAD_FIELDS:
        if json.dumps(old.get(field)) != json.dumps(new.get(field)):
            return f"`{field}`"
    field = "input" if "input" in old else "messages"
    for index, item in enumerate(old[field]):
        if json.dumps([item]) != json.dumps(new.get(field, [])[index : index + 1]):
            return f"`{field}[{index}]`"
    return None
