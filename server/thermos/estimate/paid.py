"""What a recording's own requests cost at list prices."""

from collections.abc import Iterator

from attrs import frozen

from thermos.cache.ledger import cost, extra_per_token
from thermos.cache.state import lifetime_seconds
from thermos.core.messages import Usage
from thermos.estimate.sizes import Sizes
from thermos.estimate.terms import terms_of
from thermos.models.traits import Lifetime
from thermos.recordings import Recording, Step


@frozen
class Paid:
    step: Step
    usd: float | None
    expiry_usd: float = 0
    """What it paid, over the price of a read, for tokens whose lifetime had run out."""


def paid(recording: Recording, sizes: Sizes) -> Iterator[Paid]:
    compacted = {each.after_steps for each in recording.compactions}
    previous: Step | None = None
    lifetime: Lifetime = "short"
    for number, step in enumerate(recording.steps):
        if (terms := terms_of(step)) is None:
            yield Paid(step, None)
            continue
        logged, expiry_usd = step.usage, 0.0
        written = logged.written_5m + logged.written_1h
        usage = Usage(logged.prompt, logged.read, written, logged.written_1h, sizes.output(step))
        if previous and previous.model == step.model and number not in compacted:
            seconds = lifetime_seconds(terms.traits.cache, lifetime)
            if seconds and step.start - previous.start >= seconds:
                cached = min(previous.usage.prompt - previous.usage.uncached, logged.prompt)
                if (lost := cached - logged.read) > 0:
                    expiry_usd = lost * extra_per_token(usage, terms.prices)
        yield Paid(step, cost(usage, terms.prices), expiry_usd)
        previous = step
        if written:
            lifetime = "short" if logged.written_5m else "long"
