"""The questions that a task is waiting for the user to answer."""

import asyncio

from attrs import Factory, define, frozen

from thermos.runtime.sandboxing import TaskSandbox
from thermos.runtime.workspace import Workspace
from thermos.tools.core.approvals import describe_grants, unmet
from thermos.tools.core.base import Action, ApprovalRequirement, PrepareAgainError
from thermos.util.errors import ThermosError
from thermos.util.signals import Signal
from thermos_protocol.history import FileVersions
from thermos_protocol.task import Answer, Approval, ApprovalMode

STEERED = Answer("deny", "The user has sent a message instead. Go on from that.")


@frozen
class _Question:
    approval: Approval
    answer: asyncio.Future[Answer]
    versions: FileVersions | None
    steerable: bool
    asked_in: ApprovalMode | None
    """None where no mode would answer it."""


@define(eq=False)
class PendingApprovals:
    """Decides which actions need the user's answer, and waits for it."""

    mode: ApprovalMode
    """May differ from the stored choice for as long as the task is open."""
    _workspace: Workspace
    _changed: Signal
    sandbox: TaskSandbox
    _waiting: dict[str, _Question] = Factory(dict)

    @property
    def in_force(self) -> ApprovalMode:
        return "ask" if self.mode == "sandboxed" and not self.sandbox.works else self.mode

    async def switch(self, mode: ApprovalMode) -> None:
        """Calls that wait for an answer are looked at again."""
        self.mode = mode
        self._changed.emit()
        if mode == "sandboxed":
            await self.sandbox.check(is_chosen=True, retry=True)
        for question in self._waiting.values():
            if question.asked_in not in (None, self.in_force) and not question.answer.done():
                question.answer.set_exception(PrepareAgainError())

    @property
    def pending(self) -> tuple[Approval, ...]:
        return tuple(each.approval for each in self._waiting.values() if not each.answer.done())

    def versions(self, approval_id: str) -> FileVersions | None:
        return self._waiting[approval_id].versions if approval_id in self._waiting else None

    def unmet(self, action: Action) -> tuple[ApprovalRequirement, ...]:
        needs = unmet(action.needs, (), self.in_force)
        return needs and unmet(needs, self._workspace.grants.all(), self.in_force)

    async def ask_about(self, item_id: str, action: Action, asker: str | None) -> Answer:
        """`asker` is the subagent that wants it. "Always allow" is remembered."""
        workspace, needs = self._workspace, self.unmet(action)
        grants = describe_grants(needs)
        reason = workspace.redact(". ".join(dict.fromkeys(need.reason for need in needs)))
        verb = "Changes" if action.edit else "Runs"
        repeats_title = reason == f"{verb} {action.title.partition(' ')[2]}"
        approval = Approval(
            id=item_id,
            title=action.title,
            reason="" if repeats_title else reason,
            command=action.command,
            edit=action.edit,
            always_allow=grants and f"{grants} in {workspace.path}",
            asker=asker,
        )
        answer = await self.ask(approval, action.versions, steerable=asker is None)
        if answer.decision == "always" and grants:
            await asyncio.to_thread(workspace.grants.add, [x.grant for x in needs if x.grant])
        return answer

    async def ask(
        self, approval: Approval, versions: FileVersions | None = None, *, steerable: bool = False
    ) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        asked_in = None if approval.is_limit or approval.options is not None else self.in_force
        self._waiting[approval.id] = _Question(approval, answer, versions, steerable, asked_in)
        self._changed.emit()
        try:
            return await answer
        finally:
            del self._waiting[approval.id]
            self._changed.emit()

    def steer(self) -> None:
        """The user has written to the model instead of answering it."""
        for approval in self.pending:
            if self._waiting[approval.id].steerable:
                self.answer(approval.id, STEERED)

    def answer(self, approval_id: str, answer: Answer) -> Approval:
        if (question := self._waiting.get(approval_id)) is None or question.answer.done():
            raise ThermosError("That approval is no longer pending.")
        question.answer.set_result(answer)
        return question.approval
