"""Hosts the executor for one reply: asks for approvals, shows progress and stores results."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from thermos.messages import ToolCall, ToolResult
from thermos.prompt.frozen import FrozenPrompt
from thermos.store import entries
from thermos.store.entries import new_id
from thermos.task.context import TaskContext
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
        self.outcomes: list[tuple[ToolCall, Outcome]] = []

    async def run(self, calls: Sequence[ToolCall]) -> None:
        tools, runtime = self._toolset.tools(self._prompt), self._prompt.runtime
        await execute(calls, tools, self, parallel=runtime.parallel_tool_calls)

    def context(self) -> ToolContext:
        task, config = self._task, self._task.config
        return ToolContext(
            workspace=task.workspace.path,
            output_dir=task.folder.output,
            readable_dirs=(task.folder.output, config.home / "skills"),
            seen=self._history.conversation.seen,
            environment=config.child_environment(),
            jobs=task.jobs,
            shell=config.last_settings().shell or None,
            ripgrep=config.environ.get("THERMOS_RIPGREP"),
            redact=config.redact,
        )

    def mode(self) -> Mode:
        return self._task.choices.mode

    def refusal(self, tool_name: str) -> str | None:
        return self._toolset.refusal(tool_name)

    async def unseen_rules(self, paths: Sequence[Path]) -> dict[str, str]:
        loaded = self._history.loaded(self._prompt)
        return OnDemandInputs(self._task).unseen_rules(paths, self._prompt, loaded)

    async def authorise(self, call: ToolCall, action: Action) -> Verdict:
        task = self._task
        if not unmet(action.needs, (), task.approvals):
            return Verdict(allowed=True)
        needs = unmet(action.needs, task.workspace.grants.all(), task.approvals)
        if not needs:
            return Verdict(allowed=True)
        self._show(call, action, "waiting")
        approval = Approval(
            id=self._item_ids[call.id],
            title=action.title,
            reason=task.config.redact(" ".join(dict.fromkeys(need.reason for need in needs))),
            command=action.command,
            edit=action.edit,
            always_allow=describe_grants(needs),
        )
        answer = await task.desk.ask(approval)
        if answer.decision == "always" and approval.always_allow:
            task.workspace.grants.add([need.grant for need in needs if need.grant])
        return Verdict(answer.allowed, answer.feedback)

    def started(self, call: ToolCall, action: Action) -> None:
        self._show(call, action, "running")

    def progress(self, call: ToolCall, text: str) -> None:
        self._history.chat.append(self._item_ids[call.id], text)

    def finished(self, call: ToolCall, outcome: Outcome) -> None:
        output = outcome.output
        result = ToolResult(call.id, output.text, output.is_error, output.images)
        item_id = self._item_ids.pop(call.id, None) or new_id()
        item = ToolItem(item_id, call.name, outcome.title, outcome.status, edit=output.edit)
        self._history.add(
            entries.ToolAnswered(self._history.encode(result), item, output.seen, output.loaded)
        )
        self.outcomes.append((call, outcome))

    def _show(self, call: ToolCall, action: Action, status: ToolStatus) -> None:
        self._history.chat.put(ToolItem(self._item_ids[call.id], call.name, action.title, status))
