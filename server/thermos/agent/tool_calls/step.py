"""Hosts the executor for one reply: asks for approvals, shows progress and stores results."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from attrs import Factory, define, evolve

from thermos.agent.history import History
from thermos.agent.permissions import ToolPermissions
from thermos.agent.tool_calls.toolset import Toolset
from thermos.cache.budget import MID_TURN_SHARE
from thermos.conversation.estimator import CHARACTERS_PER_TOKEN, message_tokens
from thermos.core.messages import Json, ToolCall, ToolResult
from thermos.prompt.service import SystemPromptCacheService
from thermos.runtime.approvals import STEERED, PendingApprovals
from thermos.runtime.choices import Choices
from thermos.runtime.task_inputs import TaskInputs
from thermos.store import entries
from thermos.store.entries import new_id
from thermos.tools.core.base import Action, PrepareAgainError, ToolContext
from thermos.tools.core.executor import execute
from thermos.tools.core.guard import Call
from thermos.tools.core.host import Outcome
from thermos.tools.shell.jobs import Jobs
from thermos.util.background import Background
from thermos.util.files import to_json
from thermos_protocol.chat import ToolItem, ToolStatus
from thermos_protocol.task import Answer, ApprovalMode, Mode

_BYTES_PER_TOKEN = 3
"""Fewer than the estimator's four, since code and logs are denser than prose."""
_LEAST_SHARE = 0.2
"""Results may take this much of the budget even when it is full: a compaction then makes room."""
_LEAST_ROOM = 300
_KEPT_OUTPUT = 10_000


@define(eq=False)
class ToolStep:
    """Runs the open calls of one conversation, a reply at a time."""

    _toolset: Toolset
    _history: History
    _prompts: SystemPromptCacheService
    _permissions: ToolPermissions
    _choices: Choices
    _approvals: PendingApprovals
    _inputs: TaskInputs
    _jobs: Jobs
    _background: Background
    _running: dict[str, asyncio.Task[Any]]
    """The whole task's calls, by chat item."""
    _shown: dict[str, ToolItem] = Factory(dict)
    _item_ids: dict[str, str] = Factory(lambda: defaultdict(new_id))
    _outcomes: list[tuple[ToolCall, Outcome]] = Factory(list)
    _prepared_for: dict[str, ApprovalMode] = Factory(dict)
    _room: int = 0
    _steered: bool = False

    async def run(self, budget: int) -> list[tuple[ToolCall, Outcome]]:
        left = budget * MID_TURN_SHARE - self._history.conversation.tokens()
        room = int(max(left, budget * _LEAST_SHARE)) * _BYTES_PER_TOKEN
        await self._execute(self._history.conversation.open_calls, room)
        loaded = (outcome.output.loaded.items() for _, outcome in self._outcomes)
        await self._prompts.reloaded(dict(chain.from_iterable(loaded)))
        return self._outcomes

    async def _execute(self, calls: Sequence[ToolCall], room: int) -> None:
        self._room, self._outcomes, self._steered = room, [], False
        try:
            await execute(calls, self)
        finally:
            self._background.start(self._toolset.idle())  # While the model thinks.

    def resolve(self, call: ToolCall) -> Call:
        context = evolve(self.context(), call_id=call.id)
        self._prepared_for[call.id] = context.approvals
        return self._toolset.call(*self._toolset.resolve(call.name, call.arguments), context)

    def is_concurrent(self, call: ToolCall) -> bool:
        return self._toolset.is_concurrent(call.name)

    def context(self) -> ToolContext:
        share = self._room // max(len(self._history.conversation.open_calls), 1)
        return evolve(self._toolset.context(), room=max(share, _LEAST_ROOM))

    def mode(self) -> Mode:
        return self._choices.current.mode

    def refusal(self, tool_name: str) -> str | None:
        return self._permissions.refusal(tool_name)

    async def unseen_rules(self, paths: Sequence[Path]) -> dict[str, str]:
        prompt = self._prompts.prompt
        return self._inputs.unseen_rules(paths, prompt, self._history.loaded(prompt))

    async def authorise(self, call: ToolCall, action: Action) -> Answer:
        answer = Answer("allow")
        self._require_same_approvals(call)
        if self._approvals.unmet(action):
            if self._steered:
                return STEERED
            self._show(call, action, "waiting")
            await self._toolset.idle()
            self._require_same_approvals(call)
            item_id = self._item_ids[call.id]
            answer = await self._approvals.ask_about(item_id, action, self._history.speaker)
            self._steered |= answer is STEERED
        if answer.allowed and action.changes_things:
            self._show(call, action, "running")  # A large workspace's first checkpoint is slow.
        return answer

    def _require_same_approvals(self, call: ToolCall) -> None:
        if self._prepared_for[call.id] != self._approvals.in_force:
            raise PrepareAgainError

    def started(self, call: ToolCall, action: Action) -> None:
        self._require_same_approvals(call)
        self._show(call, action, "running")
        if running := asyncio.current_task():
            self._running[self._item_ids[call.id]] = running

    def progress(self, call: ToolCall, text: str) -> None:
        item = self._shown[call.id]
        self._keep(call, evolve(item, text=(item.text + text)[-_KEPT_OUTPUT:]))
        self._history.chat.append(item.id, text)

    def ended(self, call: ToolCall, outcome: Outcome) -> None:
        if call in self._history.conversation.open_calls[1:]:
            self._put(call, evolve(self._item(call, outcome), text=outcome.output.text))

    def finished(self, call: ToolCall, outcome: Outcome) -> None:
        output = outcome.output
        result = ToolResult(
            call.id, output.text, output.is_error, output.images, output.excerpts or None
        )
        item, history, background = self._item(call, outcome), self._history, self._jobs.running
        # One that ended meanwhile stays listed, so that the next note tells of it.
        background += tuple(self._jobs.unreported(history.conversation.facts.background))
        del self._item_ids[call.id]
        self._shown.pop(call.id, None)
        self._prepared_for.pop(call.id, None)
        self._running.pop(item.id, None)
        self._room -= message_tokens(result) * CHARACTERS_PER_TOKEN
        history.add(
            entries.ToolAnswered(
                history.encode(result),
                item,
                output.seen,
                output.loaded,
                output.checklist,
                None if background == history.conversation.facts.background else background,
            )
        )
        history.transcript.running.remove(item.id)
        self._outcomes.append((call, outcome))

    def _show(self, call: ToolCall, action: Action, status: ToolStatus) -> None:
        self._put(call, ToolItem(self._item_ids[call.id], call.name, action.title, status))

    def _put(self, call: ToolCall, item: ToolItem) -> None:
        """Earlier calls get their places first, so that the chat keeps the order of the reply."""
        chat, calls = self._history.chat, self._history.conversation.open_calls
        for each in calls[: calls.index(call)]:
            if each.id not in self._shown:
                chat.put(ToolItem(self._item_ids[each.id], each.name, each.name, "running"))
        chat.put(item)
        self._keep(call, item)

    def _keep(self, call: ToolCall, item: ToolItem) -> None:
        if self._shown.get(call.id) != item:
            self._shown[call.id] = item
            self._history.transcript.running.save(call.id, item)

    def _item(self, call: ToolCall, outcome: Outcome) -> ToolItem:
        return ToolItem(
            id=self._item_ids[call.id],
            name=call.name,
            title=outcome.title,
            status=outcome.status,
            edit=outcome.output.edit,
            images=len(outcome.output.images) or None,
            refused=outcome.refused or None,
        )


class OwnStep(ToolStep):
    """Runs a call that no reply made, such as a workflow's command, past the same checks."""

    async def run_one(self, name: str, arguments: Json, room: int) -> Outcome:
        await self._execute([ToolCall(new_id(), name, to_json(arguments).decode())], room)
        return self._outcomes[0][1]

    def ended(self, call: ToolCall, outcome: Outcome) -> None:
        pass

    def finished(self, call: ToolCall, outcome: Outcome) -> None:
        item = evolve(self._item(call, outcome), text=outcome.output.text)
        self._running.pop(item.id, None)
        self._history.add(entries.Noted(item))
        self._outcomes.append((call, outcome))

    def _put(self, call: ToolCall, item: ToolItem) -> None:
        self._history.chat.put(item)
        self._keep(call, item)

    def _keep(self, call: ToolCall, item: ToolItem) -> None:
        self._shown[call.id] = item
