"""Where a path really leads, and whether touching it needs the user's approval."""

import os
from pathlib import Path

from attrs import frozen

from thermos.secret_files import is_secret, plain_name
from thermos.tools.approvals import EDIT_GRANT
from thermos.tools.base import Need, ToolContext, ToolError


@frozen
class CheckedPath:
    path: Path
    """Absolute, with symlinks resolved."""
    shown: str
    """Relative to the workspace where it is inside."""
    needs: tuple[Need, ...]
    named: Path
    """Absolute, as it was given."""

    def confirm(self) -> None:
        """An approval holds for the file that was shown, wherever a link has come to point."""
        if _resolve(self.named) != self.path:
            raise ToolError(f"{self.shown} now leads to another file. Make the call again.")


def check_path(given: str | Path, context: ToolContext, *, writing: bool = False) -> CheckedPath:
    if "\0" in str(given):
        raise ToolError("A path cannot hold a NUL character.")
    named = context.workspace / os.path.expanduser(given)  # noqa: PTH111 (Path's raises on ~name)
    # Windows signs in to a share merely to resolve a path on it, which would precede any approval.
    known = (context.workspace, *context.readable_dirs)
    if named.drive.startswith("\\\\") and all(named.drive != each.drive for each in known):
        raise ToolError("Network and device paths are refused. Use a mapped drive or a command.")
    path = _resolve(named)
    shown = show(path, context.workspace)
    needs = []
    if not path.is_relative_to(context.workspace) and (writing or not _readable(path, context)):
        needs.append(Need(f"{shown} is outside the workspace"))
    if is_secret(shown) or (named is not path and is_secret(show(named, context.workspace))):
        needs.append(Need(f"{shown} may hold secrets"))
    if writing and ".git" in plain_name(f"{shown}/{show(named, context.workspace)}").split("/"):
        needs.append(Need(f"{shown} is one of Git's own files"))
    if writing and not needs and _is_own(path, context):
        needs.append(Need(f"{shown} is one of Thermos's own files"))
    if writing and not needs:
        needs.append(Need(f"Changes {shown}", EDIT_GRANT))
    return CheckedPath(path, shown, tuple(needs), named)


def show(path: Path, workspace: Path) -> str:
    return (path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix()


def _resolve(path: Path) -> Path:
    # At a symlink loop realpath gives up and tidies the rest, which may hold further links.
    real = os.path.realpath(path)
    return path if real == str(path) else Path(os.path.realpath(real))


def _is_own(path: Path, context: ToolContext) -> bool:
    """They hold grants and name programs, so the grant to edit does not cover them."""
    if not (context.home and context.home.is_relative_to(context.workspace)):
        return False
    return Path(str(path).casefold()).is_relative_to(str(context.home).casefold())


def _readable(path: Path, context: ToolContext) -> bool:
    folders = (context.output_dir, *context.readable_dirs)
    return any(path.is_relative_to(_resolve(folder)) for folder in folders)
