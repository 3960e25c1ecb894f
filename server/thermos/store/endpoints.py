"""The cache fields that endpoints have rejected, so that each is tried only once."""

from attrs import Factory, frozen


@frozen
class Rejections:
    fields: dict[str, tuple[str, ...]] = Factory(dict)
    """By a digest of the endpoint and model."""

    def adding(self, endpoint: str, field: str) -> "Rejections":
        return Rejections(self.fields | {endpoint: (*self.fields.get(endpoint, ()), field)})
