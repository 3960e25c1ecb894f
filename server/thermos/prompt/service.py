"""Owns a task's frozen prompt: builds it, stores it, and changes it only for a named reason."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from attrs import evolve, frozen

from thermos.models.profile import Profile, traits_for
from thermos.models.traits import Traits
from thermos.prompt import changes
from thermos.prompt.baseline import PromptFreshnessBaseline, Target
from thermos.prompt.capabilities import hosted_tools, unshown_tools
from thermos.prompt.frozen import AppendedChange, FrozenPrompt
from thermos.prompt.parts import PromptInputs
from thermos.providers.common.base import HeadSpec
from thermos.providers.registry import adapter_for
from thermos.store import document
from thermos.store.entries import new_id
from thermos.util.background import InOrder
from thermos.util.clock import Clock
from thermos.util.files import digest
from thermos_protocol.converter import converter
from thermos_protocol.task import BuildReason


@frozen
class Namespace:
    """Whose cache a prompt belongs to."""

    workspace_id: str
    task_id: str


def with_appended(
    prompt: FrozenPrompt, inputs: PromptInputs, loaded: Mapping[str, str]
) -> FrozenPrompt:
    accepted = changes.accept_appendable(prompt.accepted, inputs)
    appended = list(prompt.appended)
    unshown = {f"tool:{name}" for name in unshown_tools(prompt.head.traits)}
    differences = changes.part_changes(prompt.accepted, accepted)
    if changed_parts := [each for each in differences if each.part.id not in unshown]:
        appended.append(AppendedChange(new_id(), changes.describe_parts(changed_parts)))
    if loaded:
        appended.append(AppendedChange(new_id(), changes.describe_loaded(loaded), dict(loaded)))
    return evolve(
        prompt,
        accepted=accepted,
        runtime=accepted.runtime,
        baseline=PromptFreshnessBaseline.of(prompt.target, prompt.head.traits, accepted),
        appended=tuple(appended),
    )


def _with_reloaded(prompt: FrozenPrompt, loaded: Mapping[str, str]) -> FrozenPrompt:
    """An appended change may be delivered again, and must not undo a text loaded since."""
    appended = list(prompt.appended)
    for index, change in enumerate(appended):
        texts = {key: loaded.get(key, text) for key, text in change.loaded.items()}
        if texts != change.loaded:
            appended[index] = AppendedChange(change.id, changes.describe_loaded(texts), texts)
    return evolve(prompt, appended=tuple(appended))


class SystemPromptCacheService:
    """Stores one conversation's frozen prompt. `due` and `rebuilt` only look ahead."""

    def __init__(self, path: Path, namespace: Namespace, clock: Clock) -> None:
        self._path = path
        self.namespace = namespace
        self._clock = clock
        self._starting = asyncio.Lock()
        self._changes = InOrder()
        self._prompt: FrozenPrompt | None = None

    @property
    def prompt(self) -> FrozenPrompt:
        assert self._prompt is not None, "start() comes first"
        return self._prompt

    async def start(
        self,
        profile: Callable[[], Profile],
        read_inputs: Callable[[], Awaitable[PromptInputs]],
        report: Callable[[str], None],
    ) -> FrozenPrompt:
        """Loads the stored prompt, or builds the first. Concurrent callers share one build."""
        async with self._starting:
            if self._prompt is None:
                try:
                    self._prompt = document.load(self._path, FrozenPrompt)
                except document.DamagedFileError:
                    kept = document.set_aside(self._path)
                    report(f"The frozen prompt was unreadable. It is kept as {kept.name}.")
            if self._prompt is None:
                first = (profile(), await read_inputs())
                await asyncio.to_thread(lambda: self.adopt(self.built(None, *first, "task_start")))
            return self.prompt

    def adopt(self, prompt: FrozenPrompt) -> None:
        """Starts on a prompt that is already built, as a subagent does. It waits for the disk."""
        document.save(self._path, prompt)
        self._prompt = prompt

    async def for_request(self, profile: Profile) -> FrozenPrompt:
        await self.settled()
        if self.due(self.prompt, profile) is not self.prompt:
            await self._change(lambda prompt: self.due(prompt, profile))
        return self.prompt

    def due(self, prompt: FrozenPrompt, profile: Profile) -> FrozenPrompt:
        """After any build that is due. It renders the accepted inputs, never the current ones."""
        accepted, pending = prompt.accepted, prompt.pending_reason
        if Target.of(profile, traits_for(profile)) != prompt.target:
            reason: BuildReason = pending if pending == "mode_switch" else "capability_change"
            return self.built(prompt, profile, accepted, reason)
        if pending == "post_compaction":
            return self._rendered(prompt, accepted, prompt.target, prompt.head.traits, pending)
        return evolve(prompt, pending_reason=None) if pending else prompt  # It was switched back.

    async def set_pending(self, reason: BuildReason) -> None:
        def pending(prompt: FrozenPrompt) -> FrozenPrompt:
            is_due = prompt.pending_reason == "post_compaction"
            return prompt if is_due else evolve(prompt, pending_reason=reason)

        await self._change(pending)

    async def clear_pending(self) -> None:
        await self._change(lambda prompt: evolve(prompt, pending_reason=None))

    async def rebuild(
        self, profile: Profile, inputs: PromptInputs, loaded: Mapping[str, str]
    ) -> None:
        await self._change(lambda _: self.rebuilt(profile, inputs, loaded))

    def rebuilt(
        self, profile: Profile, inputs: PromptInputs, loaded: Mapping[str, str]
    ) -> FrozenPrompt:
        return with_appended(self.built(self.prompt, profile, inputs, "manual"), inputs, loaded)

    async def append(self, inputs: PromptInputs, loaded: Mapping[str, str]) -> None:
        await self._change(lambda prompt: with_appended(prompt, inputs, loaded))

    async def reloaded(self, loaded: Mapping[str, str]) -> None:
        if loaded:
            await self._change(lambda prompt: _with_reloaded(prompt, loaded))

    async def settled(self) -> None:
        await self._changes.settled()

    def built(
        self, before: FrozenPrompt | None, profile: Profile, inputs: PromptInputs, why: BuildReason
    ) -> FrozenPrompt:
        traits = traits_for(profile)
        return self._rendered(before, inputs, Target.of(profile, traits), traits, why)

    def _rendered(
        self,
        before: FrozenPrompt | None,
        inputs: PromptInputs,
        target: Target,
        traits: Traits,
        why: BuildReason,
    ) -> FrozenPrompt:
        hosted = hosted_tools(inputs.runtime, traits)
        spec = HeadSpec(
            system=inputs.system,
            tools=tuple(
                tool for tool in inputs.tools if tool.name not in hosted | unshown_tools(traits)
            ),
            parallel_tool_calls=inputs.runtime.parallel_tool_calls,
            hosted_search="web_search" in hosted,
            hosted_fetch="web_fetch" in hosted,
            workspace_id=self.namespace.workspace_id,
            task_id=self.namespace.task_id,
        )
        return FrozenPrompt(
            system=spec.system,
            tools=spec.tools,
            head=adapter_for(traits).head(spec, traits),
            capability_hash=digest(converter.unstructure(target)),
            runtime=inputs.runtime,
            baseline=PromptFreshnessBaseline.of(target, traits, inputs),
            accepted=inputs,
            build_reason=why,
            built_at=self._clock.now(),
            appended=tuple(x for x in (before.appended if before else ()) if x.loaded),
        )

    async def _change(self, change: Callable[[FrozenPrompt], FrozenPrompt]) -> None:
        """In the order of the calls. In force once stored, even if its caller is cancelled."""

        async def store() -> None:
            if (prompt := change(self.prompt)) != self.prompt:
                await asyncio.to_thread(document.save, self._path, prompt)
                self._prompt = prompt

        await self._changes.run(store)
