"""What the sidecar asks of an editor that has said `inspects` in `thermos/configure`."""

from attrs import frozen


@frozen
class InspectParams:
    path: str | None = None
    """Absolute. Without it, the whole workspace."""
    settle: bool | None = None
    """The file has just been written: give language servers a moment to look at it."""


@frozen
class Diagnostic:
    path: str
    line: int
    """From 1."""
    message: str
    is_error: bool
    """Otherwise a warning. Lesser kinds are left out."""


@frozen
class Inspection:
    unsaved: tuple[str, ...]
    """Every file with unsaved changes, by absolute path."""
    diagnostics: tuple[Diagnostic, ...]
