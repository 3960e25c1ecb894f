"""`/consent`, and what to say about inputs that are not in use, where there is no Inputs view."""

from functools import partial

from thermos.app.catalogs import input_catalog
from thermos.app.commands import words
from thermos.app.commands.base import Choice, Command, CommandContext, Option, Outcome
from thermos_protocol.catalog import InputCatalog


async def _catalog(context: CommandContext) -> InputCatalog:
    task = context.task
    return await input_catalog.list_inputs(context.controller, task.workspace.path, task.id)


async def input_warnings(context: CommandContext) -> list[str]:
    catalog = await _catalog(context)
    failed = (x for x in catalog.inputs if x.kind == "mcp" and (x.note or "").startswith("failed"))
    titles = map(input_catalog.title_of, input_catalog.awaited(catalog))
    return [
        *words.unusable_inputs(catalog),
        *(f'The MCP server "{x.name}" {x.note}' for x in failed),
        *(f"Thermos does not use {x} until you agree to it with /consent." for x in titles),
    ]


async def _ask(context: CommandContext, _: str, skipped: int = 0) -> Outcome:
    """One at a time. Nothing may follow the command, so that the terms are always shown first."""
    if not (awaited := input_catalog.awaited(await _catalog(context))[skipped:]):
        return "Nothing waits for your consent." if not skipped else "The rest stay unused."

    async def agree() -> Outcome:
        await input_catalog.consent(context.controller, awaited[0].consent_id or "")
        if awaited[1:]:
            return await _ask(context, "", skipped)
        return f"Agreed to {input_catalog.title_of(awaited[0])}."

    question, *terms = (awaited[0].consent or "").split("\n")
    skip = partial(_ask, context, "", skipped + 1)
    return Choice(question, (Option("yes", "Yes", agree), Option("no", "No", skip)), tuple(terms))


CONSENT = Command("consent", "Review this project's MCP servers, hooks and allow rules", _ask)
