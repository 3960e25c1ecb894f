"""The commands that all text front doors offer."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from thermos.app.commands import choosing, spending
from thermos.app.commands.base import Command, CommandContext, Outcome


async def _help(context: CommandContext, _: str) -> Outcome:
    return "\n".join(f"- /{each.name}: {each.summary}" for each in COMMANDS)


COMMANDS = (
    Command(
        "refresh",
        "Bring changed rules and tools in, with the price of each way",
        spending.refresh,
        "append or rebuild",
    ),
    Command("plan", "Read and plan, and change nothing", partial(choosing.set_mode, "plan")),
    Command("act", "Edit files and run commands", partial(choosing.set_mode, "act")),
    Command("model", "Choose the model", choosing.choose_model, "a Profile or a model"),
    Command("effort", "Choose how hard the model thinks", choosing.choose_effort, "a level"),
    Command(
        "approvals",
        "Choose what needs your approval",
        choosing.choose_approvals,
        "ask, sandboxed or auto",
    ),
    Command("compact", "Summarise the conversation now", spending.compact),
    Command("cost", "Show what this task has cost, and what the cache saved", spending.cost),
    Command("help", "List the commands", _help),
)


T = TypeVar("T")


def find_among(commands: Mapping[str, T], text: str) -> tuple[T, str] | None:
    """With its argument. Any other text is a message, which may name a workflow or a skill."""
    name, argument, *_ = (*text.split(maxsplit=1), "", "")
    found = commands.get(name[1:].lower()) if name.startswith("/") else None
    return (found, argument.strip()) if found else None
