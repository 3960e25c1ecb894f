"""Holds the file tools to the sandbox's list of protected files."""

from attrs import evolve

from thermos.sandbox.accepting import accept
from thermos.tools.core.base import Action, ApprovalRequirement
from thermos.tools.core.guard import Call, Guard
from thermos.tools.core.paths import show
from thermos.tools.shell.runner import sandbox_session

_PROTECTED = "can make programs run outside the sandbox"
_LINKED = "is a hard link, so the change also reaches a file elsewhere"


class SandboxGuard(Guard):
    async def check(self, call: Call, action: Action) -> Action:
        context = call.context
        policy = context.sandbox if context.approvals == "sandboxed" else None
        if not (policy and action.changes_things and action.paths) or policy.read_only:
            return action
        session = sandbox_session(context)
        survey = await session.survey(policy, context.environment)
        written = (path for path in action.paths if path not in action.removes)
        reasons = dict.fromkeys(await session.linked_elsewhere(written, survey, policy), _LINKED)
        reasons |= dict.fromkeys(filter(survey.protects, action.paths), _PROTECTED)
        needs = (
            ApprovalRequirement(f"{show(path, context.workspace)} {reason}")
            for path, reason in reasons.items()
        )
        return evolve(action, needs=(*action.needs, *needs))

    async def before(self, call: Call, action: Action) -> None:
        for path in action.paths if action.changes_things else ():
            accept(path)
