"""Does for one conversation's tools what only the task can."""

import asyncio
import base64
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from attrs import define, evolve

from thermos.agent.history import History
from thermos.agent.limits import SpendingLimits
from thermos.agent.permissions import ToolPermissions
from thermos.agent.requests.charge import Charge
from thermos.cache.ledger import RequestRecord, cost
from thermos.conversation.estimator import text_tokens
from thermos.core.messages import Message, Usage
from thermos.mcp.tools import find_tools
from thermos.models.prices import image_prices_for
from thermos.prompt.collect import full_text
from thermos.prompt.service import SystemPromptCacheService
from thermos.providers.registry import FORMATS
from thermos.runtime.approvals import STEERED, PendingApprovals
from thermos.runtime.services import Services
from thermos.runtime.task_inputs import TaskInputs
from thermos.runtime.workspace import Workspace
from thermos.store.entries import new_id
from thermos.store.ledger import Ledger
from thermos.tools.core.base import ToolError
from thermos.tools.core.services import LoadedInput, Progress, SubagentJob
from thermos.turn.file_changes import FileChanges
from thermos.turn.invocation import Invoker
from thermos_protocol.task import Approval

_IMAGE_TOKENS = 4_160
"""OpenAI's count for a square image of high quality. The provider picks the size and quality."""


@define(eq=False)
class TaskToolServices:
    """Connects tools to the user, subagents, prompt inputs and the ledger."""

    run_subagent: Callable[[SubagentJob, Progress], Coroutine[Any, Any, str]]
    _services: Services
    _workspace: Workspace
    _inputs: TaskInputs
    _approvals: PendingApprovals
    _changes: FileChanges
    _ledger: Ledger
    _limits: SpendingLimits
    _history: History
    _prompts: SystemPromptCacheService
    _permissions: ToolPermissions
    _invoker: Callable[[], Invoker]

    async def ask_user(self, question: str, options: tuple[str, ...]) -> str | None:
        if self._approvals.mode == "auto":  # Nobody is watching.
            return None
        await self._changes.pause()
        approval = Approval(new_id(), question, "", options=options)
        answer = await self._approvals.ask(approval, steerable=True)
        if answer.allowed or answer is STEERED or not answer.feedback:
            return answer.feedback
        return f"The user skipped the question and said: {answer.feedback}"

    async def load(self, name: str, arguments: str, room: int) -> LoadedInput:
        found = await self._inputs.fetch(name, prompt := self._prompts.prompt)
        current = full_text(found)
        accepted = self._history.loaded(prompt).get(found.id, current)
        if found.kind == "rule" or accepted != current:  # An edit waits for Refresh.
            self._permissions.use(evolve(found, allowed=()))
            return LoadedInput(found.id, accepted)
        invoker = self._invoker()
        return await invoker.load(invoker.prepare(found, arguments, None), room)

    async def find_mcp_tools(self, query: str) -> str:
        servers, system = self._inputs.enabled_servers(), self._prompts.prompt.accepted.system
        return await find_tools(self._workspace.hub, servers, query, system)

    def earlier_messages(self) -> list[Message]:
        return self._history.earlier_messages()

    def remember(self, fact: str) -> Path:
        return self._workspace.memory.remember(fact)

    async def generate_image(self, prompt: str) -> bytes:
        config, transport = self._services.config, self._services.transport
        profile = config.profile(self._prompts.prompt.runtime.image_route)
        model, path = profile.image_model, FORMATS[profile.api].images_path
        if not (model and path):
            raise ToolError(f"The Profile {profile.name} needs an OpenAI format and an imageModel.")
        prices = await asyncio.to_thread(image_prices_for, model)
        usd = cost(Usage(text_tokens(prompt), output=_IMAGE_TOKENS), prices)
        await self._limits.before_request(usd, profile, on_wait=lambda: None)
        endpoint, at = config.endpoint(profile), self._services.clock.now()
        record = RequestRecord(at, "other", profile.name, model, forecast_usd=usd)
        with Charge(self._ledger, prices, record) as charge:
            body = {"model": model, "prompt": prompt}
            answer = await transport.post_json(profile.api, endpoint, path, body)
            counts = answer.get("usage") or {}
            charge.usage(Usage(counts.get("input_tokens"), output=counts.get("output_tokens")))
        if not (encoded := (answer.get("data") or [{}])[0].get("b64_json")):
            raise ToolError(f"{model} did not return an image in base64.")
        return base64.b64decode(encoded)
