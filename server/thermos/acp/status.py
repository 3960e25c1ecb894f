"""Keeps a client told of a task's commands, selectors, usage and warnings."""

from collections.abc import Iterator
from contextlib import suppress

from acp import schema
from attrs import Factory, define

from thermos.acp.options import Options
from thermos.acp.updates import Updates
from thermos.app.commands import consenting, table
from thermos.app.commands.base import CommandContext
from thermos.app.commands.words import Alerts
from thermos.app.completion.completer import Completer
from thermos.util.background import Background
from thermos.util.errors import ThermosError
from thermos_protocol.task import ChecklistItem, Retry, TaskState

COMMANDS = {each.name: each for each in (*table.COMMANDS, consenting.CONSENT)}


@define(eq=False)
class Status:
    _context: CommandContext
    _options: Options
    _updates: Updates
    _background: Background
    warnings: list[str] = Factory(list)
    """They wait for a prompt, since some clients show no message between two."""
    _alerts: Alerts = Factory(Alerts)
    _told: set[str] = Factory(set)
    _has_begun: bool = False
    _has_plan: bool = False
    _inputs_are_told: bool = False
    _retry: Retry | None = None
    _chosen: object = None

    def begin_soon(self, *, with_chat: bool = False) -> None:
        """After the answer, since a client drops updates for a session that it does not know."""

        async def begin() -> None:
            await self._tell_commands()
            self._has_begun, self._chosen = True, None
            if with_chat:
                self._updates.replay(only_new=True)
            self.task_changed(self._context.task.state())

        self._background.start(begin())

    def task_changed(self, state: TaskState) -> None:
        if state.retry and state.retry != self._retry:
            self._updates.say(f"{state.retry.reason} Thermos will try again.")
        self._retry = state.retry
        if not self._has_begun:
            return
        tell, usd, context = self._updates.state, state.cost.total_usd, state.context
        cost = None if usd is None else schema.Cost(amount=usd, currency="USD")
        tell(schema.UsageUpdate(used=context.tokens, size=context.budget, cost=cost))
        self._has_plan |= bool(state.checklist)
        if self._has_plan:
            tell(schema.AgentPlanUpdate(entries=[*_plan(state.checklist)]))
        if state.title:
            tell(schema.SessionInfoUpdate(title=state.title))
        if (chosen := (state.profile, state.model)) != self._chosen:
            self._chosen = chosen
            self._background.start(self._list_models())

    def catalog_changed(self) -> None:
        self._inputs_are_told = False
        if self._has_begun:
            self._background.start(self._tell_commands())
            self.tell_options()

    async def _tell_commands(self) -> None:
        """Some clients refuse a command that is not listed, so workflows and skills are too."""
        controller, task = self._context.controller, self._context.task
        completer = Completer(controller, COMMANDS)
        found = await completer.commands(task.workspace.path, "", task.id)
        listed = {each.text[1:]: (each.detail or "", "anything to add") for each in found}
        listed |= {name: (each.summary, each.hint) for name, each in COMMANDS.items()}
        commands = [_command(name, *rest) for name, rest in listed.items()]
        self._updates.state(schema.AvailableCommandsUpdate(available_commands=commands))

    async def _list_models(self) -> None:
        with suppress(ThermosError):  # The next turn reports a Profile that is broken.
            await self._options.list_models()
        self.tell_options()

    def tell_options(self) -> None:
        tell = self._updates.state
        tell(schema.CurrentModeUpdate(current_mode_id=self._context.task.state().mode))
        tell(schema.ConfigOptionUpdate(config_options=[*self._options.selectors()]))

    async def check_inputs(self) -> None:
        if not self._inputs_are_told:
            self._inputs_are_told = True
            found = await consenting.input_warnings(self._context)
            self.warnings += (each for each in found if each not in self._told)
            self._told.update(found)

    def tell_warnings(self) -> None:
        warnings, self.warnings = self.warnings, []
        for text in (*warnings, *self._alerts.new_in(self._context.task.state())):
            self._updates.say(text)


def _command(name: str, summary: str, hint: str) -> schema.AvailableCommand:
    takes = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint))
    return schema.AvailableCommand(name=name, description=summary, input=takes if hint else None)


def _plan(checklist: tuple[ChecklistItem, ...]) -> Iterator[schema.PlanEntry]:
    current = next((each for each in checklist if not each.done), None)
    for each in checklist:
        yield schema.PlanEntry(
            content=each.text,
            priority="medium",
            status="completed" if each.done else "in_progress" if each is current else "pending",
        )
