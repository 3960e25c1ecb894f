"""What several editor tests script, and how they read the provider's requests."""

import io
import json
from itertools import pairwise

from PIL import Image

FIX = {
    "path": "cart.py",
    "old_text": "subtotal - discount",
    "new_text": "subtotal * (100 - discount) // 100",
}


def picture():
    file = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(file, "PNG")
    return file.getvalue()


def turns(provider):
    return [each for each in provider.exchanges if each.accepted and each.purpose == "turn"]


def last_message(provider):
    return json.dumps(turns(provider)[-1].body["messages"][-1])


def _without_markers(exchange):
    return json.loads(
        exchange.raw,
        object_hook=lambda item: {key: item[key] for key in item if key != "cache_control"},
    )


def assert_each_request_extends_the_last(provider, count):
    assert len(turns(provider)) == count
    for earlier, later in pairwise(turns(provider)):
        before, after = _without_markers(earlier), _without_markers(later)
        assert (after["system"], after["tools"]) == (before["system"], before["tools"])
        assert after["messages"][: len(before["messages"])] == before["messages"]
        assert later.read >= earlier.cacheable_tokens > 0
