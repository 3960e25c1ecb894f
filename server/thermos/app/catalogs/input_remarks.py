"""What Inputs and `doctor` both say about inputs that did load: what is unused, and their size."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from attrs import evolve, frozen

from thermos.cache.budget import TURN_END_SHARE, compaction_budget
from thermos.conversation.estimator import text_tokens
from thermos.inputs.model import Unused
from thermos.models.profile import traits_for
from thermos.prompt.collect import input_parts, usable
from thermos.runtime.workspace import Workspace
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import Problem, UnusedInfo

_LARGE_SHARE = 0.25
_LARGEST_NAMED = 3
_NO_PROFILE = "No Profile is named after the subagent's model, so it runs on the usual one."
_NO_FIELD = "Thermos does not use these fields of an MCP server."
_NO_RULE = "These allowed-tools approve nothing in Thermos."


@frozen
class Size:
    """What the rules and the lists of skills, workflows and subagents add to every request."""

    tokens: int
    budget: int
    largest: tuple[str, ...]

    @property
    def is_large(self) -> bool:
        return self.tokens > self.budget * _LARGE_SHARE

    @property
    def leaves_no_room(self) -> bool:
        return self.tokens > self.budget * TURN_END_SHARE

    def __str__(self) -> str:
        effect = "leaves no room for" if self.leaves_no_room else "crowds out"
        return (
            f"Rules, and the lists of skills, workflows and subagents, put about {self.tokens:,} "
            f"tokens in every request. That {effect} the conversation, whose budget is "
            f"{self.budget:,}. Switch some off, or give rules `paths`. "
            f"The largest: {', '.join(self.largest)}."
        )


def size_of(workspace: Workspace, toggles: Mapping[str, bool], profile: str | None) -> Size:
    config = workspace.config
    settings = config.last_settings()
    budget = settings.budget_tokens
    with suppress(ThermosError):  # It is reported with the Profiles.
        traits = traits_for(config.profile(profile or settings.act_profile or None))
        budget = compaction_budget(budget, traits, None)
    parts = input_parts(usable(workspace.found.discovery.inputs, toggles), settings)
    sizes = sorted(((text_tokens(part.text), part.label) for part in parts), reverse=True)
    largest = (f"{label} ({tokens:,})" for tokens, label in sizes[:_LARGEST_NAMED])
    return Size(sum(tokens for tokens, _ in sizes), budget, tuple(largest))


def unused_in(workspace: Workspace, nested: Iterable[Unused] = ()) -> tuple[UnusedInfo, ...]:
    """By reason, since a collection may give the same one for hundreds of files."""
    places: dict[str, dict[Problem, None]] = {}
    for each in (*workspace.found.discovery.unused, *nested, *_unmet(workspace)):
        place = evolve(each.place, message=workspace.config.redact(each.place.message))
        places.setdefault(each.reason, {})[place] = None
    return tuple(UnusedInfo(reason, tuple(found)) for reason, found in places.items())


def _unmet(workspace: Workspace) -> Iterator[Unused]:
    profiles = {"inherit", *(each.name for each in workspace.config.describe_profiles().profiles)}
    for server in (each for each in workspace.found.mcp.servers if each.ignored):
        fields = f"{server.name}: {', '.join(server.ignored)}"
        yield Unused(_NO_FIELD, Problem(server.source, fields, path=str(server.path)))
    for each in workspace.found.discovery.inputs:
        if each.kind == "subagent" and each.model and not (each.profile or each.model in profiles):
            yield Unused(_NO_PROFILE, Problem(each.source, each.model, path=str(each.path)))
        if each.allowed:
            stated = workspace.allow_list(each)
            if idle := [text for effect, text in stated.entries if stated.why_unused(effect, text)]:
                yield Unused(_NO_RULE, Problem(each.source, ", ".join(idle), path=str(each.path)))
