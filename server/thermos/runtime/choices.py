"""Stores what the user chooses for an open task."""

import asyncio
from collections.abc import Awaitable, Callable

from attrs import Factory, define, evolve

from thermos.models.profile import Profile
from thermos.runtime.workspace import Workspace
from thermos.store.tasks import TaskChoices, TaskFolder
from thermos.util.background import InOrder
from thermos.util.signals import Signal


@define(eq=False)
class Choices:
    """An open task's mode, Profiles, models, title, toggles and queue."""

    folder: TaskFolder
    current: TaskChoices
    _workspace: Workspace
    _changed: Signal
    _changes: InOrder = Factory(InOrder)

    def profile(self) -> Profile:
        profile, effort = self.profile_without_effort(), self.current.effort
        return evolve(profile, chosen_effort=effort) if effort else profile

    def profile_without_effort(self) -> Profile:
        return self._workspace.config.profile(self.current.profile, self.current.model)

    def profile_version(self) -> str | None:
        """Changes whenever the Profile, its key or the task's model does."""
        version = self._workspace.config.profile_version(self.current.profile)
        return version and f"{version} {self.current.model}"

    def change(
        self,
        change: Callable[[TaskChoices], TaskChoices],
        then: Callable[[TaskChoices], Awaitable[None]] | None = None,
    ) -> Awaitable[None]:
        """In the order of the calls. In force once stored, whether or not anyone waits for that."""

        async def store() -> None:
            before = self.current
            if (choices := change(before)) != before:
                await asyncio.to_thread(self.folder.save, choices)
                self.current = choices
                self._workspace.task_toggles[self.folder.id] = choices.toggles
                self._changed.emit()
                if then:
                    await then(before)

        return self._changes.run(store)

    async def settled(self) -> None:
        await self._changes.settled()
