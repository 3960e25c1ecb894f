"""Runs subagents: conversations of their own, whose cost goes into their parent's ledger."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from attrs import Factory, define, evolve

from thermos.agent.chat import ChatFeed
from thermos.agent.history import History, start_of
from thermos.agent.loop import Agent
from thermos.agent.notes import Notes
from thermos.agent.permissions import Confinement
from thermos.agent.requests.cost_tracker import CostTracker
from thermos.agent.requests.forecast import Forecaster
from thermos.agent.requests.keep_alive import KeepAlive
from thermos.agent.requests.requester import Requester
from thermos.inputs.model import PromptInput
from thermos.inputs.placeholders import with_variables
from thermos.prompt.collect import full_text
from thermos.prompt.frozen import FrozenPrompt
from thermos.prompt.parts import PromptInputs, PromptPart
from thermos.prompt.service import SystemPromptCacheService
from thermos.runtime.demo import DEMO_PROFILE
from thermos.runtime.services import Services
from thermos.runtime.task_inputs import TaskInputs
from thermos.store.entries import NoteFacts
from thermos.store.tasks import TaskFolder
from thermos.store.transcript import Transcript
from thermos.tools.core.base import ToolError
from thermos.tools.core.services import Progress, SubagentJob
from thermos.util.errors import ThermosError
from thermos.util.files import digest
from thermos.util.signals import Signal
from thermos_protocol.chat import AssistantItem, ChatChange, NoticeItem, PutItem, ToolItem

SubagentParts = tuple[Agent, Notes, CostTracker, Requester, KeepAlive]

_AT_ONCE = 8
_BRIEF = (
    "You are now a subagent, with the one job below. {powers} You cannot ask the user, start "
    "subagents or keep the checklist. Your last message is all that the main agent will see: "
    "make it a complete, concise report, with paths and line numbers."
)


def _opening(job: SubagentJob, definition: PromptInput | None, confinement: Confinement) -> str:
    limits = {
        "You may only read: edits and changing commands are refused.": confinement.read_only,
        f"You may use only: {', '.join(confinement.tools or ['no tools'])}.": (
            confinement.tools is not None
        ),
        f"You may not use: {', '.join(confinement.refused)}.": confinement.refused,
    }
    powers = " ".join(text for text in limits if limits[text]) or "You may edit and run commands."
    # A fork keeps its parent's system prompt, so its role has to come with the job.
    role = [definition.body] if definition and job.fork else []
    return "\n\n".join([_BRIEF.format(powers=powers), *role, job.prompt])


def _report_progress(progress: Progress, change: ChatChange) -> None:
    match change:
        case PutItem(item=ToolItem(status="running") as item):
            progress(f"{item.title}\n")
        case PutItem(item=NoticeItem() as notice):
            progress(f"{notice.text}\n")


def _work_so_far(history: History) -> str:
    lines = (
        item.text if isinstance(item, AssistantItem) else f"[{item.title}: {item.status}]"
        for item in history.chat.items
        if isinstance(item, AssistantItem | ToolItem)
    )
    return "\n".join(lines) or "Nothing."


@define(eq=False)
class Subagents:
    """Runs the jobs that one conversation hands out."""

    _create_agent: Callable[[History, SystemPromptCacheService, Confinement], SubagentParts]
    _services: Services
    _folder: TaskFolder
    _inputs: TaskInputs
    _history: History
    _prompts: SystemPromptCacheService
    _costs: CostTracker
    _forecaster: Forecaster
    _slots: asyncio.Semaphore = Factory(lambda: asyncio.Semaphore(_AT_ONCE))
    _first_on_prefix: dict[tuple[str, str, bool], asyncio.Event] = Factory(dict)

    async def run(self, job: SubagentJob, progress: Progress) -> str:
        parent, definition = self._history.conversation, None
        confinement = Confinement()
        if job.agent:
            found = await self._inputs.fetch(job.agent, self._prompts.prompt, ("subagent",))
            definition = evolve(found, body=await self._role(found))
            confinement = Confinement(found.tools, found.refused, found.read_only, found.name)
        # Without a definition of its own, it reads its parent's head from the cache.
        prompt = evolve(self._prompts.prompt, pending_reason=None)
        if definition and not job.fork:
            prompt = self._prompt_for(definition, confinement)
        elif not job.fork and (name := self._explorer()) != prompt.target.profile:
            profile = self._services.config.profile(name)
            prompt = self._prompts.built(None, profile, prompt.accepted, "task_start")
        async with self._slots:
            history, prompts = await self._open(job, prompt, progress)
            agent, notes, costs, requester, keep_alive = self._create_agent(
                history, prompts, confinement
            )
            if job.fork:
                history.conversation.seen.update(parent.seen)
                costs.warmth = self._costs.warmth
            history.close_calls()
            await notes.prepare()
            if not history.conversation.in_turn:
                place = NoteFacts(parent.facts.workspace, other_folders=parent.facts.other_folders)
                notes.tell(_opening(job, definition, confinement), place)
            try:
                await self._wait_for_sibling(prompt.prefix, job, requester.began)
                await agent.work()
            except ThermosError as error:
                done = _work_so_far(history)
                raise ToolError(f"{error}\nThe subagent's work so far:\n{done}") from error
            finally:
                requester.began.set()
                await keep_alive.aclose()
        last = history.conversation.messages[-1].message
        if last.kind != "assistant" or not last.text.strip():
            raise ToolError("The subagent ended without a report.")
        return last.text

    async def _role(self, definition: PromptInput) -> str:
        """With the skills that it starts with. One that cannot be had is named instead."""
        texts, plugin = [with_variables(definition)], definition.name.rpartition(":")[0]
        for name in definition.skills:
            own = f"{plugin}:{name}"
            name = own if f"skill:{own}" in self._prompts.prompt.accepted.by_id else name
            with suppress(ToolError):
                if not self._inputs.is_denied(name):
                    skill = await self._inputs.fetch(name, self._prompts.prompt, ("skill",))
                    texts.append(full_text(skill))
                    continue
            texts.append(f"The skill {name} is not available.")
        return "\n\n".join(texts)

    def _explorer(self) -> str:
        """The Profile for subagents that name none. The demo stays on its simulated model."""
        own, chosen = self._prompts.prompt.target.profile, self._services.config.settings()
        return own if own == DEMO_PROFILE else chosen.subagent_profile or own

    def _reply_id(self) -> str:
        return next(
            x.id for x in reversed(self._history.transcript.branch) if x.event.kind == "reply"
        )

    async def _wait_for_sibling(self, prefix: str, job: SubagentJob, began: asyncio.Event) -> None:
        """Simultaneous requests on a cold prefix would each pay to write it."""
        parent = self._prompts.prompt
        if prefix != parent.prefix or not self._forecaster.cached_tokens(parent):
            first = self._first_on_prefix.setdefault((self._reply_id(), prefix, job.fork), began)
            if first is not began:
                await first.wait()

    async def _open(
        self, job: SubagentJob, prompt: FrozenPrompt, progress: Progress
    ) -> tuple[History, SystemPromptCacheService]:
        """A call that Retry runs again finds its earlier conversation, and goes on from there."""
        told, clock = self._history.conversation, self._services.clock
        start = told.as_start("task_start", told.accepted) if job.fork else start_of(prompt)
        folder = self._folder.path / "subagents" / digest([self._reply_id(), job.call_id])[:12]
        prompts = SystemPromptCacheService(folder / "context.json", self._prompts.namespace, clock)

        def store() -> Transcript:
            prompts.adopt(prompt)
            transcript = Transcript(folder / "transcript.jsonl")
            transcript.begin(start, clock.now())
            return transcript

        feed = ChatFeed(lambda _, change: _report_progress(progress, change))
        transcript = await asyncio.to_thread(store)
        said = self._history.earlier_messages() if job.fork else ()
        history = History(transcript, feed, clock, Signal(), speaker=job.title, inherited=said)
        return history, prompts

    def _prompt_for(self, definition: PromptInput, confinement: Confinement) -> FrozenPrompt:
        inherited = self._prompts.prompt
        parts = (
            part
            for part in inherited.accepted.parts
            if part.kind != "subagent" and not any(confinement.refusal(t.name) for t in part.tools)
        )
        role = PromptPart("role", "instructions", definition.name, f"\n{definition.body}")
        config, own = self._services.config, inherited.target
        profiles = (each.name for each in config.describe_profiles().profiles)
        named = definition.profile or next((x for x in profiles if x == definition.model), None)
        name = named or (own.profile if definition.model == "inherit" else self._explorer())
        model = own.model if name == own.profile and not named else None
        profile = config.profile(name, model)
        return self._prompts.built(None, profile, PromptInputs((*parts, role)), "task_start")
