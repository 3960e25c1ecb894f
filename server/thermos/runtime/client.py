"""What the sidecar needs from a front door."""

from typing import Protocol

from thermos_protocol.chat import ChatDelta
from thermos_protocol.editor import Inspection, InspectParams
from thermos_protocol.report import Progress
from thermos_protocol.task import TaskState


class Client(Protocol):
    """A front door, as tasks see it. One that subclasses it may leave the last three out."""

    def task_changed(self, state: TaskState) -> None: ...

    def chat_changed(self, delta: ChatDelta) -> None: ...

    def warn(self, message: str) -> None: ...

    def catalog_changed(self) -> None:
        return

    def compare_progressed(self, progress: Progress) -> None:
        return

    async def inspect(self, params: InspectParams) -> Inspection:
        """Asked only of a client that has said that it is an editor."""
        return Inspection((), ())
