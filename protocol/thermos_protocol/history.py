"""Stored tasks, and going back within one."""

from attrs import frozen

from thermos_protocol.task import TaskStatus


@frozen
class TaskSummary:
    task_id: str
    title: str
    workspace: str
    updated_at: float
    simulated: bool
    usd: float | None = None
    status: TaskStatus | None = None
    """Present while it is open in this sidecar."""
    excerpt: str | None = None
    """Where the search matched."""


@frozen
class TaskList:
    tasks: tuple[TaskSummary, ...]
    """Newest first."""
    has_more: bool


@frozen
class Export:
    markdown: str


@frozen
class RewindPreview:
    files: tuple[str, ...]
    """Those that would be restored."""
    conflicts: tuple[str, ...]
    """Those among them that the user has edited since, on disk or in an unsaved buffer."""
    problem: str | None = None
    """Why files cannot be restored, or only in part."""


@frozen
class FileVersions:
    path: str
    before: str | None = None
    after: str | None = None
    """Absent where the file does not exist."""


@frozen
class Images:
    uris: tuple[str, ...]
    """Data URIs."""
