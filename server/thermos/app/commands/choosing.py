"""The commands that choose how a task works: its mode, model, effort and approvals."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import get_args

from thermos.app.catalogs.model_catalog import list_models
from thermos.app.commands.base import Choice, CommandContext, Option, Outcome
from thermos.util.figures import tokens
from thermos_protocol.catalog import ModelInfo, ModelList
from thermos_protocol.task import ApprovalMode, Effort, Mode, SwitchQuote

MODE_NOTES: dict[Mode, str] = {
    "plan": "Thermos reads and plans, and changes nothing.",
    "act": "Thermos edits files and runs commands.",
}
APPROVAL_NOTES: dict[ApprovalMode, str] = {
    "ask": "Thermos asks before edits, and before commands that may change something.",
    "sandboxed": "In the sandbox, edits and commands run without asking. "
    "Thermos asks for the network, and before what a rewind cannot take back.",
    "auto": "Edits and commands run without asking and with no sandbox. They can read your "
    "secrets, use the network, push, and delete files that no rewind brings back.",
}


async def _price_first(quote: SwitchQuote, switch: Callable[[], Awaitable[str]]) -> Outcome:
    if quote.warning is None:
        return await switch()
    return Choice("The cache is warm", (Option("switch", "Switch", switch),), (quote.warning,))


async def set_mode(mode: Mode, context: CommandContext, _: str) -> Outcome:
    async def switch() -> str:
        await context.task.set_mode(mode)
        return f"{mode.capitalize()} mode: {MODE_NOTES[mode]}"

    quote = await context.task.preview_switch(mode=mode, effort=context.effort)
    return await _price_first(quote, switch)


async def choose_model(context: CommandContext, typed: str) -> Outcome:
    """Offers the present Profile's models, and the other Profiles."""
    task, state = context.task, context.task.state()

    async def switch(profile: str | None, model: str | None) -> str:
        await (task.set_profile(profile) if profile else task.set_model(model or ""))
        now = task.state()
        return f'The next message goes to {now.model}, through the Profile "{now.profile}".'

    async def pick(profile: str | None = None, model: str | None = None) -> Outcome:
        quote = await task.preview_switch(profile, effort=context.effort, model=model)
        return await _price_first(quote, partial(switch, profile, model))

    profiles = context.controller.profiles().profiles
    if any(each.name == typed for each in profiles):
        return await pick(typed)
    listed = ModelList(())
    if any(each.name == state.profile for each in profiles):
        listed = await list_models(context.controller, state.profile, typed)
    if typed and (not listed.models or listed.models[0].id == typed):
        return await pick(model=typed)
    options = [Option(x.id, x.id, partial(pick, model=x.id), _facts(x)) for x in listed.models]
    if not typed:
        options[1:1] = (
            Option(each.name, f"Profile {each.name}", partial(pick, each.name), each.model)
            for each in profiles
            if each.name != state.profile
        )
    elif typed.split() == [typed]:
        options.append(Option(typed, typed, partial(pick, model=typed), "Not in the list."))
    problems = (listed.problem,) if listed.problem else ()
    return Choice("Model", tuple(options), problems, state.model)


def _facts(model: ModelInfo) -> str:
    prices = {"in": model.input_usd, "cached": model.read_usd, "out": model.output_usd}
    known = ", ".join(f"${usd:g} {kind}" for kind, usd in prices.items() if usd is not None)
    window = f" Window of {tokens(model.context_window)}." if model.context_window else ""
    return (f"{known}, per million tokens." if known else "Price unknown.") + window


async def choose_effort(context: CommandContext, typed: str) -> Outcome:
    async def switch(effort: Effort | None) -> str:
        context.effort = effort
        return f"The next messages use {effort or 'the default'} effort."

    async def pick(effort: Effort | None) -> Outcome:
        quote = await context.task.preview_switch(effort=effort)
        return await _price_first(quote, partial(switch, effort))

    options = (
        Option("default", "default", partial(pick, None), "As the Profile says."),
        *(Option(each, each, partial(pick, each)) for each in get_args(Effort)),
    )
    choice = Choice("How hard the model thinks", options, preselected=context.effort or "default")
    return await choice.answered(typed)


async def choose_approvals(context: CommandContext, typed: str) -> Outcome:
    async def pick(mode: ApprovalMode) -> str:
        await context.task.set_approvals(mode)
        return APPROVAL_NOTES[mode]

    options = tuple(Option(m, m, partial(pick, m), note) for m, note in APPROVAL_NOTES.items())
    choice = Choice("Approvals", options, preselected=context.task.state().approvals)
    return await choice.answered(typed)
