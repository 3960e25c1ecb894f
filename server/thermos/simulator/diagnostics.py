"""The providers' diagnostics: how a request differs from an earlier one that it names."""

from attrs import frozen

from thermos.simulator.request import Request


@frozen
class _Summary:
    facets: dict[str, str]
    last_key: bytes
    tokens: int


class Diagnostics:
    def __init__(self) -> None:
        self._summaries: dict[str, _Summary] = {}

    def remember(self, response_id: str, request: Request) -> None:
        for block in reversed(request.prefix.blocks):
            if block.markable:
                self._summaries[response_id] = _Summary(request.facets, block.key, block.end)
                return

    def compare(self, request: Request, read: int) -> tuple[str | None, int]:
        """The first difference, if there is one, and the tokens that it cost."""
        if request.compare_with is None:
            return None, 0
        earlier = self._summaries.get(request.compare_with)
        if earlier is None:
            return "not_found", 0
        missed = max(0, earlier.tokens - read)
        for name, value in request.facets.items():
            if earlier.facets.get(name) != value:
                return name, missed
        if any(block.key == earlier.last_key for block in reversed(request.prefix.blocks)):
            return None, 0
        return "history", missed
