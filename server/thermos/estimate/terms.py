"""What a recorded model costs, and how it caches, at its vendor's own endpoint."""

from functools import lru_cache

from attrs import frozen

from thermos.models.families import family_of
from thermos.models.formats import NATIVE_API
from thermos.models.prices import prices_for
from thermos.models.profile import Profile, traits_for
from thermos.models.traits import PriceList, Traits
from thermos.recordings import Step


@frozen
class Terms:
    traits: Traits
    prices: PriceList


@lru_cache(maxsize=64)
def listed_terms(model: str) -> Terms | None:
    if (family := family_of(model)) is None:
        return None
    profile = Profile(model, NATIVE_API[family.vendor], model)
    prices = prices_for(profile)
    return Terms(traits_for(profile), prices) if prices else None


def terms_of(step: Step) -> Terms | None:
    """None for a step that cannot be priced, since its model or its token counts are unknown."""
    return listed_terms(step.model) if step.usage.prompt else None
