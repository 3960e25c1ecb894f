"""Opaque tokens that show tampering: thinking signatures and encrypted content.

A seal carries its own facts, so a conversation outlives the simulator that began it.
"""

from attrs import astuple, frozen

from thermos.simulator.prefix import fingerprint


@frozen
class Seal:
    model: str  # A fingerprint of the model's name.
    binding: str  # The content that came before.
    previous: str  # A fingerprint of the seal before this one.
    earlier: int  # How many seals came before.
    tokens: int

    def sign(self, text: str) -> str:
        facts = ".".join(map(str, astuple(self)))
        return f"{facts}.{fingerprint(facts, text)}"

    @classmethod
    def verify(cls, signed: str, text: str) -> "Seal | None":
        facts, _, check = signed.rpartition(".")
        if check != fingerprint(facts, text):
            return None
        model, binding, previous, earlier, tokens = facts.split(".")
        return cls(model, binding, previous, int(earlier), int(tokens))


def seal_search_result(url: str, title: str) -> str:
    return fingerprint("search result", url, title)
