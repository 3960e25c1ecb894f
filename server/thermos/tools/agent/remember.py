"""The tool that remembers a fact for a workspace."""

import asyncio

from thermos.config.settings_schema import Settings
from thermos.core.messages import Json, ToolDefinition
from thermos.store.memory import FACT_CHARACTERS
from thermos.tools.core.base import (
    Action,
    ApprovalRequirement,
    Capability,
    Tool,
    ToolContext,
    ToolError,
    ToolOutput,
)
from thermos.tools.core.schema import parameters
from thermos.tools.core.services import Progress


async def _prepare(arguments: Json, context: ToolContext) -> Action:
    fact = " ".join(context.redact(arguments["fact"]).split())
    if not 0 < len(fact) <= FACT_CHARACTERS:
        raise ToolError(f"Give one fact, in at most {FACT_CHARACTERS} characters.")

    async def run(_: Progress) -> ToolOutput:
        path = await asyncio.to_thread(context.services.remember, fact)
        return ToolOutput(f"Remembered in {path}")

    # It steers later tasks, so text from a file or a page must not plant one unseen.
    need = ApprovalRequirement(f"Later tasks in {context.workspace} will be told this.", "memory")
    return Action(f"Remember: {fact}", run, changes_things=True, needs=(need,))


def _capability(settings: Settings) -> Capability | None:
    return Capability("memory", {"memory": True}) if settings.memory else None


_DEFINITION = ToolDefinition(
    "remember",
    "Keep one lasting fact about this project or the user's preferences for later tasks: "
    "something that the code does not show. Name its subject, since it is recalled by keyword.",
    parameters(["fact"], fact="string"),
)
REMEMBER = Tool(_DEFINITION, _prepare, capability=_capability, callers="main")
