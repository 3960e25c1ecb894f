"""`thermos run`: one turn in the current folder."""

import asyncio
import json
from contextlib import aclosing, suppress
from pathlib import Path

from attrs import frozen

from thermos.app.catalogs import input_catalog
from thermos.app.commands import words
from thermos.app.controller import TaskController
from thermos.app.stored.archive import latest_task
from thermos.app.task import Task
from thermos.cli.stdin import keyboard, read_prompt
from thermos.cli.terminal import EventStream, Terminal, write
from thermos.util.errors import ThermosError
from thermos.util.interpreter import cancel_when_terminated
from thermos_protocol.chat import AssistantItem, ToolItem, TurnItem
from thermos_protocol.converter import converter
from thermos_protocol.params import SendParams
from thermos_protocol.task import Answer, Approval, ApprovalMode, Effort, Mode, RefreshMethod

INTERRUPTED = 130


@frozen
class RunOptions:
    task: str | None = None
    profile: str | None = None
    mode: Mode | None = None
    yes: bool = False
    max_usd: float | None = None
    refresh: RefreshMethod | None = None
    as_json: bool = False
    take_over: bool = False
    effort: Effort | None = None
    approvals: ApprovalMode | None = None
    model: str | None = None
    continues: bool = False
    streams_json: bool = False


async def run_turn(typed: list[str], options: RunOptions) -> int:
    main = asyncio.current_task()
    assert main is not None
    cancel_when_terminated(main)
    terminal = EventStream() if options.streams_json else Terminal(show_replies=not options.as_json)
    with terminal.showing_log():
        async with aclosing(TaskController(terminal)) as controller:
            if not (options.task or options.continues):  # A stored task has its own Profile.
                controller.preload(options.profile)  # During the wait for a pipe or a server.
            prompt = await read_prompt(typed)
            task = await _open(controller, terminal, options)
            await _report_inputs(controller, task, terminal, options)
            try:
                await play_turn(task, terminal, prompt, options)
            except asyncio.CancelledError:
                await task.cancel()
                terminal.warn("\nStopped.")
                _conclude(task, terminal, options)
                return INTERRUPTED
            return _conclude(task, terminal, options)


async def _open(controller: TaskController, terminal: Terminal, options: RunOptions) -> Task:
    task_id = await latest_task(controller, Path.cwd()) if options.continues else options.task
    if task_id is None:
        await _ask_consents(controller, terminal, Path.cwd())
        return await controller.start(
            Path.cwd(), options.profile, options.mode, model=options.model
        )
    task = await controller.open(task_id, take_over=options.take_over)
    if task.workspace.path != Path.cwd().resolve():
        terminal.warn(f"This task works in {task.workspace.path}.")
    await _ask_consents(controller, terminal, task.workspace.path)
    if options.mode:
        await task.set_mode(options.mode)
    if options.profile:
        await task.set_profile(options.profile)
    if options.model is not None:
        await task.set_model(options.model)
    if warning := (await task.preview_switch(effort=options.effort)).warning:
        terminal.warn(warning)
    return task


async def _ask_consents(controller: TaskController, terminal: Terminal, workspace: Path) -> None:
    """`--yes` does not answer these: a cloned repository must not start programs unseen."""
    questions = await input_catalog.awaiting_consent(controller, workspace)
    for consent_id, question in questions.items():
        if (typing := keyboard()) is None:
            where = "in a terminal or the panel"
            terminal.warn(f"Thermos does not use {question.id} until you agree to it {where}.")
        elif (await terminal.ask(question, typing)).allowed:
            await input_catalog.consent(controller, consent_id)


async def _report_inputs(
    controller: TaskController, task: Task, terminal: Terminal, options: RunOptions
) -> None:
    catalog = await input_catalog.list_inputs(controller, task.workspace.path, task.id)
    for warning in words.unusable_inputs(catalog):
        terminal.warn(warning)
    if options.refresh:
        await task.refresh(options.refresh)
    if (freshness := task.state().freshness).status == "stale":
        terminal.warn(
            "The prompt is stale. Accept this with --refresh append or --refresh rebuild:"
        )
        for change in freshness.changes:
            terminal.warn(f"  {change.summary}")


async def play_turn(task: Task, terminal: Terminal, prompt: str, options: RunOptions) -> None:
    async def answer_questions() -> None:
        while True:
            approval = await terminal.questions.get()
            if approval in task.state().pending:
                answer = await _answer(approval, terminal, task.state().approvals)
                with suppress(ThermosError):  # It was withdrawn while the user was typing.
                    task.answer(approval.id, answer)

    terminal.following = True
    if options.approvals:
        await task.set_approvals(options.approvals)
    task.override("auto" if options.yes else None, options.max_usd)
    answering = asyncio.create_task(answer_questions())
    try:
        await (await task.send(SendParams(task.id, prompt, effort=options.effort)))
    finally:
        answering.cancel()
        terminal.rest()


async def _answer(approval: Approval, terminal: Terminal, mode: ApprovalMode) -> Answer:
    if typing := keyboard():
        return await terminal.ask(approval, typing)
    if approval.is_limit or approval.options is not None:
        return Answer("deny")
    how = "in a terminal" if mode == "auto" else "in a terminal, or with --yes"
    terminal.warn(f"{approval.title} needs approval: run Thermos {how}.")
    return Answer("deny", f"Nobody is there to approve it. The user can run Thermos again {how}.")


def _conclude(task: Task, terminal: Terminal, options: RunOptions) -> int:
    terminal.rest()
    state, items = task.state(), list(terminal.items.values())
    if state.taken_over and state.error:
        terminal.warn(state.error)
    if options.as_json:
        replies = [item.text for item in items if isinstance(item, AssistantItem)]
        turn = next((item for item in items if isinstance(item, TurnItem)), None)
        result = {"text": replies[-1] if replies else "", "turn": converter.unstructure(turn)}
        write(json.dumps(converter.unstructure(state) | result) + "\n")
    else:
        terminal.say(f"Go on with: thermos run --task {task.id} PROMPT", "dim")
    if state.status == "failed" or state.taken_over:
        return 1
    denied = any(isinstance(item, ToolItem) and item.status == "denied" for item in items)
    return 3 if denied or state.error else 0
