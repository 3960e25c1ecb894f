"""What the parts of one open task share."""

from collections.abc import Callable
from typing import Any

from attrs import evolve

from thermos.inputs.settings_schema import Settings
from thermos.store.ledger import Ledger
from thermos.store.tasks import TaskChoices, TaskFolder
from thermos.task.desk import Desk
from thermos.task.services import Services
from thermos.task.workspace import Workspace
from thermos.tools.jobs import Jobs


class TaskContext:
    def __init__(
        self,
        services: Services,
        workspace: Workspace,
        folder: TaskFolder,
        choices: TaskChoices,
        changed: Callable[[], None],
    ) -> None:
        self.services = services
        self.config = services.config
        self.clock = services.clock
        self.workspace = workspace
        self.folder = folder
        self.choices = choices
        self.approvals = choices.approvals
        """May differ from the stored choice for as long as the task is open."""
        self.changed = changed
        """Says that the task's state may have changed."""
        self.ledger = Ledger(folder.ledger)
        self.desk = Desk(changed)
        self.jobs = Jobs()
        self.rules_met: set[str] = set()
        """The ids of the nested rules that tools have come across, sent or not."""
        self.recheck: Callable[[], None] = lambda: None
        """Compares the prompt's inputs anew."""

    def choose(self, **changes: Any) -> None:
        choices = evolve(self.choices, **changes)
        if choices != self.choices:
            self.folder.save(choices)
            self.choices = choices
            self.workspace.task_toggles[self.folder.id] = choices.toggles
            self.changed()

    def settings(self) -> Settings:
        return self.config.settings()

    def toggles(self) -> dict[str, bool]:
        return self.workspace.toggles(self.folder.id)
