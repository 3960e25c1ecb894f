"""Strategies that spoil good input a little, since wholly random input stops at the first check."""

import copy

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from tests.support.effort import effort

fuzz = settings(
    max_examples=effort(25, 2000),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

_ODD = ("", " ", "\0", "\ud800", "\ufeff", "\n", "é🙂", "${", "${A}", "~/", "[", "http://[", "text")
scalars = st.one_of(
    st.sampled_from((None, True, False, 0, -1, 1, 10**400, 0.5, float("inf"), float("nan"), *_ODD)),
    st.text(max_size=6),
)


def json_values(keys=("a", "type", "text")):
    return st.recursive(
        scalars,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=4)
        ),
        max_leaves=12,
    )


def text_of(*pieces):
    """Text that is dense in one format's own syntax."""
    piece = st.one_of(*[st.sampled_from(pieces)] * 3, st.sampled_from(_ODD), st.text(max_size=3))
    return st.lists(piece, max_size=20).map("".join)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@st.composite
def spoilt(draw, good):
    """The JSON value, with a few of its parts removed or replaced."""
    value = copy.deepcopy(good)
    for _ in range(draw(st.integers(1, 3))):
        if found := list(places(value)):
            holder, key = found[draw(st.integers(0, len(found) - 1))]
            if draw(st.booleans()):
                holder[key] = draw(scalars | json_values())
            else:
                del holder[key]
    return value
