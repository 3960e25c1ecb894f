"""How much the seeded fault tests try."""

import os

LONG = bool(os.environ.get("THERMOS_TEST_LONG"))


def effort(quick, long):
    return long if LONG else quick
