"""Lists a workspace's prompt inputs, and stores the user's toggles and consents."""

import asyncio
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import Literal

from attrs import evolve

from thermos.app.catalogs.input_remarks import size_of, unused_in
from thermos.app.controller import TaskController
from thermos.conversation.estimator import text_tokens
from thermos.hooks.conditions import guards_hosted
from thermos.hooks.definitions import Hook
from thermos.inputs.model import McpServer, PromptInput, Unused
from thermos.mcp.sign_ins import takes_sign_in
from thermos.mcp.tools import within_budget
from thermos.prompt.collect import full_text, is_always_sent, part_for, usable
from thermos.prompt.mcp_instructions import instruction_parts
from thermos.runtime.workspace import Workspace, server_enabled
from thermos.store.tasks import TaskChoices
from thermos.util.errors import ThermosError
from thermos.util.files import to_json
from thermos_protocol.catalog import InputCatalog, InputInfo, Problem, ToggleScope
from thermos_protocol.converter import converter
from thermos_protocol.task import Approval


def _describe_input(each: PromptInput, toggles: Mapping[str, bool], nested: bool) -> InputInfo:
    whole, part = text_tokens(full_text(each)), part_for(each)
    if nested or each.globs:
        tokens, note = whole, f"Sent with the first file in {', '.join(each.globs) or 'its folder'}"
    elif not each.by_model:
        tokens, note = 0, f"Only you can start it. {whole:,} tokens when used"
    elif is_always_sent(each) or each.kind == "subagent":
        tokens, note = text_tokens(part.text if part else ""), None
    else:
        tokens, note = text_tokens(part.text if part else ""), f"{whole:,} tokens more when used"
    return InputInfo(
        id=each.id,
        kind=each.kind,
        name=each.name,
        file=each.source,
        enabled=toggles.get(each.id, True),
        tokens=0 if each.consent else tokens,
        note=None if each.consent else note,
        path=str(each.path) if each.path else None,
        consent=each.consent.question if each.consent else None,
        consent_id=each.consent.id if each.consent else None,
    )


def _describe_server(
    server: McpServer, workspace: Workspace, toggles: Mapping[str, bool], in_prompt: Set[str]
) -> InputInfo:
    offered = [tool.definition for tool in workspace.hub.tools() if tool.server_id == server.id]
    tools = [tool for tool in offered if tool.name in in_prompt]
    note = workspace.hub.status(server.id) if workspace.task_toggles else "starts with a task"
    if len(tools) < len(offered):
        note += f" ({len(tools)} in the prompt)"
    link, is_signed_in = workspace.hub.link(server.id), workspace.config.mcp_sign_ins.has(server)
    may_need = takes_sign_in(server) and not (server.consent or (link and link.connected))
    possible: Literal["possible"] | None = "possible" if may_need and not is_signed_in else None
    texts = [to_json(converter.unstructure(tool)).decode() for tool in tools]
    texts += [part.text for part in instruction_parts(workspace.hub.instructions([server.id]))]
    return InputInfo(
        id=server.id,
        kind="mcp",
        name=server.name,
        file=server.source,
        enabled=server_enabled(server, toggles),
        tokens=sum(map(text_tokens, texts)),
        note=note,
        path=str(server.path),
        consent=server.consent.question if server.consent else None,
        consent_id=server.consent.id if server.consent else None,
        sign_in="needed" if link and link.needs_sign_in else possible,
        signed_in=is_signed_in or None,
    )


def awaited_rules(workspace: Workspace, toggles: Mapping[str, bool]) -> Iterator[InputInfo]:
    inputs = usable(workspace.found.discovery.inputs, toggles)
    lists = (
        *(("permissions.allow", each) for each in workspace.rules().lists),
        *(("allowed-tools", workspace.allow_list(each)) for each in inputs if each.allowed),
    )
    for field, each in lists:
        if each.consent:
            input_id = f"permissions:{each.name}"
            yield InputInfo(
                id=input_id,
                kind="permissions",
                name=f"{field} in {each.name}",
                file=each.name,
                enabled=toggles.get(input_id, True),
                tokens=0,
                path=str(each.path) if each.path else None,
                consent=each.consent.question,
                consent_id=each.consent.id,
            )


def _describe_hook(hook: Hook, workspace: Workspace, toggles: Mapping[str, bool]) -> InputInfo:
    redact = workspace.config.redact
    return InputInfo(
        id=hook.id,
        kind="hook",
        name=hook.when,
        file=hook.source.label,
        enabled=toggles.get(hook.id, True),
        tokens=0,
        note=redact(hook.line) or hook.fault,
        path=str(hook.path),
        consent=redact(hook.consent.question) if hook.consent else None,
        consent_id=hook.consent.id if hook.consent else None,
    )


def hook_problems(workspace: Workspace, task_id: str | None) -> Iterator[Problem]:
    config = workspace.config
    for each in workspace.hook_files.current().problems:
        yield evolve(each, message=config.redact(each.message))
    settings = config.last_settings()
    routes = {"web_search": settings.web_search_route, "web_fetch": settings.web_fetch_route}
    for hook in workspace.hooks(task_id):
        for tool in (x for x in routes if routes[x] == "hosted" and guards_hosted(hook, x)):
            message = (
                f"The {hook.label} cannot check the provider's own {tool}, so that is switched "
                "off. Choose another route for it, or switch the hook off."
            )
            yield Problem(hook.source.label, config.redact(message), path=str(hook.path))


def missing_profiles(workspace: Workspace, toggles: Mapping[str, bool]) -> Iterator[Problem]:
    known = {each.name for each in workspace.config.describe_profiles().profiles}
    for each in usable(workspace.found.discovery.inputs, toggles):
        if each.profile and each.profile not in known:
            message = f'There is no Profile named "{each.profile}", so calls to it fail.'
            yield Problem(each.source, message, path=str(each.path) if each.path else None)


async def list_inputs(controller: TaskController, path: Path, task_id: str | None) -> InputCatalog:
    workspace, config = controller.visit(path), controller.config
    problems = (*config.settings_problems(), *config.describe_profiles().problems)
    found, toggles = await workspace.read(), workspace.toggles(task_id)
    infos = {each.id: _describe_input(each, toggles, False) for each in found.discovery.inputs}
    problems = (*found.discovery.problems, *found.mcp.problems, *problems)
    problems += tuple(missing_profiles(workspace, toggles))
    unused: list[Unused] = []
    profile = None
    if task_id:
        task = controller.task(task_id)
        profile = task.state().profile
        # Nested rules are known only once met. One that was switched off must stay in the list.
        met, in_prompt = task.inputs_in_use()
        for nested in map(task.inputs.beside, sorted({*met, *toggles} - infos.keys())):
            infos |= {each.id: _describe_input(each, toggles, True) for each in nested.inputs}
            problems += nested.problems
            unused += nested.unused
    else:
        shown = within_budget(workspace.hub.tools(), config.last_settings().mcp_token_budget)
        in_prompt = {tool.definition.name for tool in shown}
    if (size := size_of(workspace, toggles, profile)).leaves_no_room:
        problems += (Problem("The prompt", str(size)),)
    memory = workspace.memory.folder
    servers = (_describe_server(each, workspace, toggles, in_prompt) for each in found.mcp.servers)
    hooks = (_describe_hook(x, workspace, toggles) for x in workspace.hook_files.current().hooks)
    return InputCatalog(
        (*infos.values(), *servers, *hooks, *awaited_rules(workspace, toggles)),
        tuple(dict.fromkeys((*problems, *hook_problems(workspace, task_id)))),
        str(memory) if memory.is_dir() else None,
        unused_in(workspace, unused) or None,
    )


async def toggle(
    controller: TaskController,
    path: Path,
    task_id: str | None,
    input_id: str,
    enabled: bool,
    scope: ToggleScope,
) -> None:
    """It overrides any narrower choice that would hide it from the caller."""
    task = controller.task(task_id) if task_id else None

    def switched(choices: TaskChoices) -> TaskChoices:
        own = {name: on for name, on in choices.toggles.items() if name != input_id}
        return evolve(choices, toggles=own | {input_id: enabled} if scope == "task" else own)

    if task:
        await task.choose(switched)
    if scope == "task":
        if task is None:
            raise ThermosError("There is no task to switch it for. Choose another scope.")
        return await task.staleness.coordinator.flush("task_capability_toggle")
    await controller.config.change_toggles(
        lambda toggles: toggles.switched(input_id, enabled, path.resolve(), scope == "global"),
    )
    return await _flush_all(controller)


def title_of(info: InputInfo) -> str:
    """For the middle of a sentence."""
    titles = {
        "mcp": f'the MCP server "{info.name}"',
        "hook": f"the hook for {info.name} in {info.file}",
        "permissions": f"the list {info.name}",
    }
    return titles.get(info.kind, f"the {info.kind} {info.name}")


def awaited(catalog: InputCatalog) -> list[InputInfo]:
    """Those that wait for the user's consent, which no blanket approval gives."""
    return [each for each in catalog.inputs if each.enabled and each.consent_id]


async def awaiting_consent(controller: TaskController, path: Path) -> dict[str, Approval]:
    """The question to ask for each consent id. Its own id is the input's title."""
    return {
        each.consent_id or "": Approval(title, f"Use {title}?", each.consent or "", is_limit=True)
        for each in awaited(await list_inputs(controller, path, None))
        if (title := title_of(each))
    }


async def consent(controller: TaskController, consent_id: str) -> None:
    await controller.config.change_toggles(
        lambda toggles: evolve(toggles, consents=tuple({*toggles.consents, consent_id})),
    )
    await _flush_all(controller)


async def _flush_all(controller: TaskController) -> None:
    tasks = controller.tasks_in(None)
    await asyncio.gather(
        *(task.staleness.coordinator.flush("capability_mutation") for task in tasks)
    )
