"""Applies a message's reasoning effort: in the conversation where possible, else by a rebuild."""

from attrs import evolve, frozen

from thermos.conversation.state import Conversation
from thermos.models.profile import Profile, traits_for
from thermos.prompt.service import SystemPromptCacheService
from thermos.providers.common.optional import NO_MESSAGE_EFFORT
from thermos.providers.registry import FORMATS
from thermos_protocol.task import Effort


@frozen
class EffortChoice:
    """How one message gets its effort."""

    in_profile: Effort | None
    in_message: str | None = None


def choose_effort(
    wanted: Effort | None,
    profile: Profile,
    chosen: Effort | None,
    prompts: SystemPromptCacheService,
    conversation: Conversation,
    rejected: frozenset[str],
) -> EffortChoice:
    """`chosen` is what the last message put into the Profile."""
    chosen = chosen if prompts.prompt.target.is_for(profile) else None
    traits = prompts.due(prompts.prompt, evolve(profile, chosen_effort=chosen)).head.traits
    usual = (traits_for(profile) if chosen else traits).reasoning_effort
    if not traits.message_effort or rejected & NO_MESSAGE_EFFORT:
        return EffortChoice(None if wanted == usual else wanted)
    default = FORMATS[traits.api].default_effort
    in_force = conversation.effort or traits.reasoning_effort or default
    effort = wanted or usual or default
    return EffortChoice(chosen, None if effort == in_force else effort)
