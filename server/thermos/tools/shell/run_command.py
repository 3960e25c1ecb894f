"""The run_command tool."""

import asyncio
import shlex

from attrs import evolve

from thermos.core.messages import Json, ToolDefinition
from thermos.process.children import kill
from thermos.sandbox.accepting import accepting_changes
from thermos.tools.commands.denials import check_command
from thermos.tools.commands.irreversible import irreversible_needs
from thermos.tools.commands.rules import Assessment, assess
from thermos.tools.core.approvals import COMMAND_GRANT
from thermos.tools.core.base import Action, DeniedError, Tool, ToolContext, ToolError, ToolOutput
from thermos.tools.core.paths import check_path
from thermos.tools.core.schema import parameters, require_known
from thermos.tools.core.services import Progress
from thermos.tools.shell.access import Access, parse_access
from thermos.tools.shell.jobs import UNTIL_SECONDS, Jobs
from thermos.tools.shell.runner import policy_for

DEFAULT_TIMEOUT = 300
_STARTUP_SECONDS = 1.0
_TITLE_LENGTH = 100
_LONGEST_COMMAND = 100_000
_SHORT_COMMAND = 80
"""Assessing one takes less time than handing it to a thread."""


def assess_call(
    command: str, change_folder: str, access: Access, context: ToolContext
) -> Assessment:
    if change_folder and (rule := context.denials.of("command", " ".join(command.split()))):
        raise DeniedError("this command", rule)
    needs = check_command(change_folder + command, context)
    assessment = assess(change_folder + command, context)
    if context.approvals == "sandboxed":
        line = change_folder + command
        needs = (*access.needs(line, context), *irreversible_needs(line, context), *needs)
        return evolve(assessment, needs=needs)
    # No cd is run, so none needs a grant. What the folder itself needs stays.
    own = (x for x in assessment.needs if not (change_folder and x.grant == f"{COMMAND_GRANT}cd"))
    return evolve(assessment, needs=(*needs, *own))


async def _prepare(arguments: Json, context: ToolContext) -> Action:
    # A task from an earlier release has a definition without `access`, and may still pass it.
    require_known(arguments, RUN_COMMAND.definition.parameters["properties"])
    command, until = arguments["command"].strip(), arguments.get("until", "")
    background = arguments.get("background", False) or bool(until)
    timeout = arguments.get("timeout") or (UNTIL_SECONDS if until else DEFAULT_TIMEOUT)
    if not command:
        raise ToolError("The command is empty.")
    if len(command) > _LONGEST_COMMAND:
        limit = f"It may have at most {_LONGEST_COMMAND:,} characters."
        raise ToolError(f"The command is too long. {limit} Write it to a file.")
    if timeout < 0:
        raise ToolError("The timeout must be a positive number of seconds.")
    jobs, policy = context.resources.get(Jobs), policy_for(context)
    access = parse_access(arguments.get("access"), context) if policy.sandbox else Access()
    is_read_only = bool(policy.sandbox and policy.sandbox.read_only and access == Access())
    policy = evolve(policy, sandbox=policy.sandbox and access.widened(policy.sandbox))
    # The user, the rules and the checkpoints all see a working folder as a cd.
    folder, change_folder = check_path(cwd, context) if (cwd := arguments.get("cwd")) else None, ""
    if folder and folder.path != context.workspace:
        policy = evolve(policy, folder=folder.path)
        name = f"./{folder.shown}" if folder.shown.startswith("-") else folder.shown
        change_folder = f"cd {shlex.quote(name)} && "

    async def run(progress: Progress) -> ToolOutput:
        for granted in (*access.folders, *access.viewed):
            granted.confirm()
        if folder:
            folder.confirm()
            if not folder.path.is_dir():
                raise ToolError(f"cwd must be a folder, and {folder.shown} is not one.")
        job = await jobs.start(command, policy, context)
        with job.output.reporting(progress, until):
            try:
                if until:
                    await job.watch(timeout)
                exited = not until and await job.wait(_STARTUP_SECONDS if background else timeout)
            except asyncio.CancelledError:
                await kill([job.child])
                raise
            if timed_out := not (exited or background):
                await kill([job.child])
        if timed_out:
            advice = "Give it a longer timeout, or run it with background=true."
            status = f"Timed out after {timeout:g} s and killed. {advice}"
            return await job.result(status, is_error=True)
        return await jobs.report(job, until)

    async def run_unconfined(progress: Progress) -> ToolOutput:
        async with accepting_changes():
            return await run(progress)

    is_quick = len(command) <= _SHORT_COMMAND and {*command}.isdisjoint("*?[{$")
    if is_quick and context.denials.is_empty and context.approvals != "sandboxed":
        assessment = assess_call(command, change_folder, access, context)
    else:
        assessment = await asyncio.to_thread(assess_call, command, change_folder, access, context)
    line = " ".join(context.redact(change_folder + command).split())
    return Action(
        title=f"Run {line if len(line) <= _TITLE_LENGTH else line[:_TITLE_LENGTH] + '...'}",
        run=run if policy.sandbox else run_unconfined,
        changes_things=not is_read_only and (not assessment.read_only or access != Access()),
        needs=assessment.needs,
        command=change_folder + command,
        policy=policy,
    )


RUN_COMMAND = Tool(
    ToolDefinition(
        "run_command",
        "Run a shell command, to build and test; use the file tools to read, search and edit. "
        "Each call starts a new shell, with no input or terminal. Long output is shortened and "
        "saved, so do not pipe it to head or tail. Plain commands without redirects, variables or "
        "substitutions need fewer approvals.",
        parameters(
            ["command"],
            command="string",
            cwd="string",
            timeout=("number", f"Seconds. Default {DEFAULT_TIMEOUT}."),
            background=("boolean", "Leave it running. Returns an id."),
            until=("string", "In the background, wait for this literal text, or one of a|b."),
            access={"type": "array", "items": {"type": "string"}},
        ),
    ),
    _prepare,
    checks_names=True,
)
