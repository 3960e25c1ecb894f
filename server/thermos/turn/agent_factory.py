"""Puts the parts of an agent together, for a task's own conversation or a subagent's."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from attrs import evolve, frozen

from thermos.agent.compaction.policy import ContextPolicy
from thermos.agent.compaction.summariser import Summariser
from thermos.agent.history import History
from thermos.agent.hooks.events import HookEvents
from thermos.agent.hooks.guard import HookGuard
from thermos.agent.hooks.runner import HookRunner
from thermos.agent.limits import SpendingLimits
from thermos.agent.loop import Agent
from thermos.agent.notes import Notes
from thermos.agent.permissions import Confinement, ToolPermissions
from thermos.agent.requests.cost_tracker import CostTracker
from thermos.agent.requests.forecast import Forecaster
from thermos.agent.requests.keep_alive import KeepAlive
from thermos.agent.requests.lifetime_probe import LifetimeProbe
from thermos.agent.requests.requester import Requester
from thermos.agent.requests.scope import PriceBook
from thermos.agent.requests.served_window import ServedWindow
from thermos.agent.sandboxing import Sandboxing
from thermos.agent.tool_calls.editor_guard import EditorGuard
from thermos.agent.tool_calls.guards import DenialGuard, ReadOnlyGuard, SecretsGuard
from thermos.agent.tool_calls.rules_guard import RulesGuard
from thermos.agent.tool_calls.sandbox_guard import SandboxGuard
from thermos.agent.tool_calls.step import OwnStep, ToolStep
from thermos.agent.tool_calls.toolset import Toolset
from thermos.models.profile import Profile
from thermos.prompt.service import SystemPromptCacheService
from thermos.runtime.approvals import PendingApprovals
from thermos.runtime.choices import Choices
from thermos.runtime.services import Services
from thermos.runtime.task_inputs import TaskInputs
from thermos.runtime.workspace import Workspace
from thermos.store.ledger import Ledger
from thermos.tools.core.guard import Guard
from thermos.tools.core.services import Resources
from thermos.tools.shell.jobs import Jobs
from thermos.turn.file_changes import CheckpointGuard, FileChanges
from thermos.turn.invocation import Invoker
from thermos.turn.subagents import SubagentParts, Subagents
from thermos.turn.tool_services import TaskToolServices
from thermos.util.signals import Signal


class AgentParts(NamedTuple):
    """A new agent, and those of its parts that its creator hands on."""

    agent: Agent
    notes: Notes
    permissions: ToolPermissions
    toolset: Toolset
    costs: CostTracker
    forecaster: Forecaster
    requester: Requester
    keep_alive: KeepAlive
    context_policy: ContextPolicy
    hooks: HookEvents
    invoker: Invoker


@frozen(eq=False)
class AgentFactory:
    """Holds what all of one task's agents share."""

    _services: Services
    _workspace: Workspace
    _choices: Choices
    _inputs: TaskInputs
    _approvals: PendingApprovals
    _ledger: Ledger
    _limits: SpendingLimits
    _changes: FileChanges
    _resources: Resources
    _running_calls: dict[str, asyncio.Task[Any]]
    _changed: Signal
    _hook_runner: HookRunner

    def create(
        self,
        history: History,
        prompts: SystemPromptCacheService,
        profile: Callable[[], Profile],
        confinement: Confinement | None = None,
    ) -> AgentParts:
        """With a confinement, it is a subagent."""
        services, workspace, choices = self._services, self._workspace, self._choices
        inputs, approvals = self._inputs, self._approvals
        limits, changed = self._limits, self._changed
        clock, output, jobs = services.clock, choices.folder.output, self._resources.get(Jobs)

        sandboxing = Sandboxing(approvals, choices, bool(confinement and confinement.read_only))
        permissions = ToolPermissions(workspace, inputs, history, confinement, sandboxing)
        agent_type = confinement.agent_type if confinement else None
        hooks = HookEvents(self._hook_runner, history, prompts, self._changes.recording, agent_type)
        notes = Notes(history, prompts, choices, permissions, jobs, clock, hooks)
        costs = CostTracker(services, self._ledger, is_main=confinement is None)
        forecaster = Forecaster(services, history, costs)
        requester = Requester(
            profile, services, history, prompts, permissions, costs, forecaster, changed,
            PriceBook(clock), ServedWindow(services, history),
        )  # fmt: skip
        probe = LifetimeProbe(services, self._ledger)
        keep_alive = KeepAlive(services, history, costs, requester, limits, probe, changed)
        summariser = Summariser(history, prompts, requester, clock, output, hooks)
        policy = ContextPolicy(history, prompts, requester, summariser, limits, keep_alive)

        subagents = Subagents(
            self._subagent, services, choices.folder, inputs, history, prompts, costs, forecaster
        )
        served = TaskToolServices(
            subagents.run, services, workspace, inputs, approvals, self._changes, self._ledger,
            limits, history, prompts, permissions, lambda: invoker,
        )  # fmt: skip
        guards = [*self._guards(confinement), HookGuard(hooks)]
        toolset = Toolset(
            workspace, history, prompts, permissions, self._resources, served, output, guards
        )
        hosting = (
            toolset, history, prompts, permissions, choices, approvals, inputs, jobs,
            services.background, self._running_calls,
        )  # fmt: skip
        step = ToolStep(*hosting)
        invoker: Invoker = Invoker(
            workspace, choices.folder.id, permissions, lambda: OwnStep(*hosting), toolset,
            services.editor,
        )  # fmt: skip
        agent = Agent(
            "subagent" if confinement else "turn", workspace, history, notes, requester, policy,
            step, hooks, keep_alive, limits, clock, output,
        )  # fmt: skip
        return AgentParts(
            agent, notes, permissions, toolset, costs, forecaster, requester, keep_alive, policy,
            hooks, invoker,
        )  # fmt: skip

    def _guards(self, confinement: Confinement | None) -> list[Guard]:
        """In the order that they see a call. Results pass them in reverse."""
        return [
            CheckpointGuard(self._changes, self._choices),
            EditorGuard(self._services.editor, self._services.config),
            SecretsGuard(self._workspace),
            SandboxGuard(),
            DenialGuard(self._workspace),
            RulesGuard(self._workspace, self._inputs.allowances),
            *([ReadOnlyGuard()] if confinement and confinement.read_only else []),
        ]

    def _subagent(
        self, history: History, prompts: SystemPromptCacheService, confinement: Confinement
    ) -> SubagentParts:
        target, config = prompts.prompt.target, self._services.config

        def profile() -> Profile:
            return evolve(config.profile(target.profile, target.model), chosen_effort=target.effort)

        parts = self.create(history, prompts, profile, confinement)
        return parts.agent, parts.notes, parts.costs, parts.requester, parts.keep_alive
