"""The permission rules that one settings file or layer states, and the removal of one."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import get_args

from attrs import evolve, frozen

from thermos.config.jsonc_edit import remove_item
from thermos.config.settings import Layer, merge, read_settings_file
from thermos.config.settings_schema import Setters
from thermos.inputs.model import Consent
from thermos.permissions.allowances import why_not_honoured
from thermos.permissions.rules import Effect, Source, parse_rule
from thermos.util.atomic import replace_file
from thermos.util.errors import ThermosError
from thermos.util.files import decode, digest, signature

_EFFECTS: tuple[Effect, ...] = get_args(Effect)
_VERBS = {"deny": "denies", "ask": "asks about", "allow": "allows"}


@frozen
class RuleList:
    name: str
    source: Source
    author: Setters
    """`anyone` is a workspace."""
    path: Path | None = None
    entries: tuple[tuple[Effect, str], ...] = ()
    fault: str | None = None
    """Why it could not be read."""
    notes: tuple[str, ...] = ()
    consent: Consent | None = None
    """Set while its allow rules wait for the user's consent."""

    def consent_needed(self) -> Consent | None:
        allowed = [text for effect, text in self.entries if effect == "allow"]
        if self.author != "anyone" or not allowed:
            return None
        # A rule must not be able to hide another with control characters.
        shown = (text if text.isprintable() else ascii(text) for text in allowed)
        question = "\n".join([f"{self.name} lets the agent do this without asking:", *shown])
        return Consent(digest(["allow", str(self.path), sorted(set(allowed))]), question)

    def with_consents(self, consents: Callable[[], Collection[str]]) -> "RuleList":
        needed = self.consent_needed()
        return evolve(self, consent=needed) if needed and needed.id not in consents() else self

    def why_unused(self, effect: Effect, text: str) -> str | None:
        if (rule := parse_rule(text, self.source)) is None:
            reason: str | None = "no tool of that name takes a pattern"
        elif rule.excess and effect != "allow":
            return f"Every tool is refused because of {text[:100]}: {rule.excess}."
        elif effect == "allow" and self.author == "organisation":
            reason = "an organisation cannot loosen approvals"
        else:
            reason = rule.why_unmatched() or (why_not_honoured(rule) if effect == "allow" else None)
        return reason and f"{text} {_VERBS[effect]} nothing: {reason}."

    def excess(self) -> str | None:
        """The limit that one of its deny or ask rules passes."""
        rules = (parse_rule(text, self.source) for x, text in self.entries if x != "allow")
        return next((rule.excess for rule in rules if rule and rule.excess), None)

    def why_kept(self) -> str | None:
        """Why Thermos cannot remove its rules."""
        if self.author == "organisation":
            return "Your organisation sets this rule."
        return None if self.path else "Remove it in the editor's settings."

    def remove(self, effect: Effect, text: str) -> "RuleList":
        """Every other byte of the file stays as it is."""
        if self.path is None:
            raise ThermosError(self.why_kept())
        read_settings_file(self.path)  # Only a file that parses can be edited.
        sections = "(permissions|tools)" if effect == "deny" else "permissions"
        key = re.compile(rf"(thermos\.)?{sections}\.{effect}", re.IGNORECASE)
        try:
            data = self.path.read_bytes()
            bom, before, encoding = _decoded(data)
            if (after := remove_item(before, key, text)) == before:
                raise ThermosError(f"{self.path} does not hold {text}. Remove it where it is set.")
            replace_file(self.path.resolve(), bom + after.encode(encoding, "surrogateescape"))
        except OSError as error:
            raise ThermosError(f"{self.path} could not be changed: {error.strerror}.") from error
        return evolve(self, entries=tuple(x for x in self.entries if x != (effect, text)))


def from_layer(layer: Layer, source: Source, home: Path) -> RuleList:
    settings, _ = merge([layer])
    lists = (settings.denied_tools + settings.deny, settings.ask, settings.allow)
    entries = tuple((x, text) for x, texts in zip(_EFFECTS, lists, strict=True) for text in texts)
    # The editor does not say where it keeps the user's settings.
    paths = {
        "settings.json": home / "settings.json",
        "workspace settings": source.folder / ".vscode" / "settings.json",
    }
    return RuleList(layer.label, source, layer.author, paths.get(layer.label), entries)


def from_claude_file(blank: RuleList) -> RuleList:
    assert blank.path
    return _read(blank, blank.path, signature(blank.path))


@lru_cache(maxsize=64)
def _read(blank: RuleList, path: Path, state: object) -> RuleList:
    entries: list[tuple[Effect, str]] = []
    try:
        permissions = _lowered(read_settings_file(path).values).get("permissions") or {}
        if not isinstance(permissions, dict):
            raise ThermosError("permissions must be an object.")
        notes = [
            f"Thermos does not use permissions.{name}."
            for name, value in permissions.items()
            if value and name.lower() not in _EFFECTS
        ]
        for effect in _EFFECTS:
            texts = _lowered(permissions).get(effect) or []
            if isinstance(texts, list) and all(isinstance(each, str) for each in texts):
                entries += ((effect, text) for text in texts)
            elif effect == "allow":
                notes.append("permissions.allow must be a list of strings, so it was ignored.")
            else:
                raise ThermosError(f"permissions.{effect} must be a list of strings.")
    except ThermosError as error:
        note = f"Every tool is refused, since it may hold denials. {error}"
        return evolve(blank, fault=str(error), notes=(note,))
    return evolve(blank, entries=tuple(entries), notes=tuple(notes))


def _lowered(values: Mapping[str, object]) -> dict[str, object]:
    return {name.lower(): value for name, value in reversed(list(values.items()))}


def _decoded(data: bytes) -> tuple[bytes, str, str]:
    """Its byte order mark, and a text and an encoding that give back the rest exactly."""
    text, guess = decode(data)
    for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", guess):
        for bom in (b"", "\ufeff".encode(encoding, "ignore")):
            if bom + text.encode(encoding, "replace") == data:
                return bom, text, encoding
    return b"", data.decode("utf-8", "surrogateescape"), "utf-8"
