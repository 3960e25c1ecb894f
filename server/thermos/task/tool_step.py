"""Hosts the executor for one reply: asks for approvals, shows progress and stores results."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from thermos.messages import ToolCall, ToolResult
from thermos.prompt.frozen import FrozenPrompt
from thermos.store import entries
from thermos.store.entries import new_id
from thermos.task.context import TaskContext
from thermos.task.desk import STEERED
from thermos.task.history import History
from thermos.task.on_demand import OnDemandInputs
from thermos.task.toolset import Toolset
from thermos.tools.approvals import describe_grants, unmet
from thermos.tools.base import Action, ToolContext
from thermos.tools.executor import execute
from thermos.tools.host import Outcome, Verdict
from thermos_protocol.chat import ToolItem, ToolStatus
from thermos_protocol.task import Approval, Mode


class ToolStep:
    def __init__(
        self, task: TaskContext, history: History, toolset: Toolset, prompt: FrozenPrompt
    ) -> None:
        self._task = task
        self._history = history
        self._toolset = toolset
        self._prompt = prompt
        self._item_ids: dict[str, str] = defaultdict(new_id)
        self._steered = False
        self.outcomes: list[tuple[ToolCall, Outcome]] = []

    async def run(self, calls: Sequence[ToolCall]) -> None:
        tools, runtime = self._toolset.tools(self._prompt), self._prompt.runtime
        try:
            await execute(calls, tools, self, parallel=runtime.parallel_tool_calls)
        finally:
            self._toolset.changes.step_ended(self)

    def context(self) -> ToolContext:
        conversation = self._history.conversation
        return self._task.tool_context(conversation.seen, conversation.facts.other_folders)

    def mode(self) -> Mode:
        return self._task.choices.mode

    def refusal(self, tool_name: str) -> str | None:
        return self._toolset.refusal(tool_name)

    async def unseen_rules(self, paths: Sequence[Path]) -> dict[str, str]:
        loaded = self._history.loaded(self._prompt)
        return OnDemandInputs(self._task).unseen_rules(paths, self._prompt, loaded)

    async def authorise(self, call: ToolCall, action: Action) -> Verdict:
        verdict = await self._ask(call, action)
        if verdict.allowed and action.changes_things:
            self._show(call, action, "running")  # A large workspace's first checkpoint is slow.
            await self._toolset.changes.before_change(self, action.paths)
            await self._task.choices_settled()  # A switch to Plan binds from when it was asked for.
        return verdict

    async def _ask(self, call: ToolCall, action: Action) -> Verdict:
        task = self._task
        if not unmet(action.needs, (), task.approvals):
            return Verdict(allowed=True)
        needs = unmet(action.needs, task.workspace.grants.all(), task.approvals)
        if not needs:
            return Verdict(allowed=True)
        if self._steered:
            return Verdict(False, STEERED.feedback)
        self._show(call, action, "waiting")
        await self._toolset.changes.rest(self)
        approval = Approval(
            id=self._item_ids[call.id],
            title=action.title,
            reason=task.config.redact(". ".join(dict.fromkeys(need.reason for need in needs))),
            command=action.command,
            edit=action.edit,
            always_allow=describe_grants(needs),
        )
        answer = await task.desk.ask(approval, action.versions, steerable=self._toolset.is_main)
        self._steered |= answer is STEERED
        if answer.decision == "always" and approval.always_allow:
            task.workspace.grants.add([need.grant for need in needs if need.grant])
        return Verdict(answer.allowed, answer.feedback)

    def started(self, call: ToolCall, action: Action) -> None:
        self._show(call, action, "running")
        if running := asyncio.current_task():
            self._task.running_calls[self._item_ids[call.id]] = running

    def progress(self, call: ToolCall, text: str) -> None:
        self._history.chat.append(self._item_ids[call.id], text)

    def finished(self, call: ToolCall, outcome: Outcome) -> None:
        output = outcome.output
        result = ToolResult(call.id, output.text, output.is_error, output.images)
        item_id = self._item_ids.pop(call.id, None) or new_id()
        self._task.running_calls.pop(item_id, None)
        images = len(output.images) or None
        item = ToolItem(item_id, call.name, outcome.title, outcome.status, "", output.edit, images)
        self._history.add(
            entries.ToolAnswered(
                self._history.encode(result), item, output.seen, output.loaded, output.checklist
            )
        )
        self.outcomes.append((call, outcome))
        self._task.changed()

    def _show(self, call: ToolCall, action: Action, status: ToolStatus) -> None:
        self._history.chat.put(ToolItem(self._item_ids[call.id], call.name, action.title, status))
