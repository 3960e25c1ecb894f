"""Watches one task's prompt inputs, and accepts their changes when the user says so."""

import logging

from attrs import Factory, define, field

from thermos.agent.history import History
from thermos.freshness.comparison import Reading, compare
from thermos.freshness.coordinator import PromptFreshnessInvalidationCoordinator, Source
from thermos.freshness.registry import Subscription
from thermos.inputs.discovery import Discovery
from thermos.prompt.service import SystemPromptCacheService
from thermos.runtime.choices import Choices
from thermos.runtime.services import Services
from thermos.runtime.task_inputs import TaskInputs
from thermos.runtime.workspace import Workspace
from thermos.util.errors import ThermosError
from thermos.util.signals import Signal
from thermos_protocol.task import Freshness, PromptChange, RefreshMethod

_log = logging.getLogger(__name__)


@define(eq=False)
class Staleness:
    """Knows whether one task's prompt is fresh."""

    _services: Services
    _workspace: Workspace
    _choices: Choices
    _inputs: TaskInputs
    _history: History
    _prompts: SystemPromptCacheService
    _changed: Signal
    freshness: Freshness = Factory(lambda: Freshness("unknown"))
    coordinator: PromptFreshnessInvalidationCoordinator = field(init=False)
    _subscription: Subscription = field(init=False)
    _files: dict[str, str] = Factory(dict)

    def __attrs_post_init__(self) -> None:
        self.coordinator = PromptFreshnessInvalidationCoordinator(self._compare)
        self._inputs.met_rule.connect(self.coordinator.recheck)
        watchers = self._services.watchers
        self._subscription = watchers.subscribe(self._workspace.path, self.coordinator.invalidate)

    async def aclose(self) -> None:
        self._subscription.close()
        await self.coordinator.aclose()

    async def refresh(self, method: RefreshMethod) -> None:
        reading = await self.read(patiently=True)
        self._choices.folder.require_unreleased()
        try:
            if method == "rebuild":
                profile = self._choices.profile()
                await self._prompts.rebuild(profile, reading.inputs, reading.loaded_changes)
            else:
                await self._prompts.append(reading.inputs, reading.loaded_changes)
        finally:
            self.coordinator.recheck()  # The write goes on even if the caller is cancelled.
        self._changed.emit()
        await self.coordinator.flush()

    async def read(self, *, patiently: bool = False) -> Reading:
        inputs, prompt = await self._inputs.read(patiently=patiently), self._prompts.prompt
        loaded = self._history.loaded(prompt)
        nested = [self._inputs.beside(each) for each in loaded.keys() | self._inputs.rules_met]
        discoveries = [self._workspace.found.discovery, *nested]
        self._subscription.follow(path for each in discoveries for path in each.to_watch)
        self._require_readable(
            loaded.keys() | (prompt.accepted.by_id.keys() - inputs.by_id.keys()), discoveries
        )
        current = {input_id: self._inputs.current_text(input_id) for input_id in loaded}
        changes = {input_id: text for input_id, text in current.items() if text != loaded[input_id]}
        # A switch that the user has made is not drift; an edit to this Profile is.
        choices, target = self._choices.current, prompt.target
        switched = (choices.profile, choices.effort) != (target.profile, target.effort)
        switched |= choices.model not in (None, target.model)
        try:
            profile = None if switched else self._choices.profile()
        except ThermosError:
            if self._services.config.describe_profiles().problems:
                raise
            profile = None  # Nor is its removal, which the next turn reports.
        return Reading(profile, inputs, changes, self._broken(discoveries))

    def _broken(self, discoveries: list[Discovery]) -> frozenset[str]:
        """A broken file may not give its input's name, so each input's file is remembered."""
        present = {x.id.lower(): str(x.path) for each in discoveries for x in each.inputs}
        self._files |= present
        broken = {name: x.path for each in discoveries for name, x in each.broken.items()}
        named = {name for name, path in self._files.items() if path in broken.values()}
        return frozenset((named | broken.keys()) - present.keys())

    def _require_readable(self, input_ids: set[str], discoveries: list[Discovery]) -> None:
        """An input that cannot be read must not pass for one that was deleted."""
        toggles, mcp = self._inputs.toggles(), self._workspace.found.mcp
        for input_id in sorted(each for each in input_ids if toggles.get(each, True)):
            kind, _, name = input_id.partition(":")
            if any(each.may_hide(input_id) for each in discoveries) or (
                kind == "mcp" and mcp.may_hide(name)
            ):
                raise ThermosError(f"Cannot read {input_id}. The Inputs view says why.")

    async def _compare(self, sources: frozenset[Source]) -> None:
        compared = None
        # What was read before the prompt changed says nothing about the prompt after it.
        while compared is not self._prompts.prompt:
            compared = self._prompts.prompt
            freshness = await self._read_freshness()
            await self._prompts.settled()
        self.freshness = freshness
        self._changed.emit()
        if sources:
            self._services.client.catalog_changed()

    async def _read_freshness(self) -> Freshness:
        try:
            return compare(await self.read(), self._prompts.prompt)
        except ThermosError as error:
            _log.warning("The prompt inputs could not be compared: %s", error)
            summary = "Some inputs could not be read. The Inputs view names them."
            return Freshness("unknown", (PromptChange("unreadable", summary, False),))
