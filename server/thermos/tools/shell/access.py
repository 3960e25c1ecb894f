"""What the model asks for beyond the sandbox, and the approval that it needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve, frozen

from thermos.core.secret_files import is_private, is_secret, user_home
from thermos.sandbox.policy import SandboxPolicy
from thermos.tools.commands.grants import programs_of
from thermos.tools.commands.rules import is_workspace_program
from thermos.tools.commands.words import runs_in
from thermos.tools.core.approvals import SANDBOX_GRANT
from thermos.tools.core.base import ApprovalRequirement, ToolContext, ToolError
from thermos.tools.core.paths import CheckedPath, check_path

_READ = "read:"
_USAGE = 'access takes a list of "network", "unsandboxed", "read:FOLDER" and folders to write.'


@frozen
class Access:
    network: bool = False
    unsandboxed: bool = False
    folders: tuple[CheckedPath, ...] = ()
    viewed: tuple[CheckedPath, ...] = ()

    def widened(self, policy: SandboxPolicy) -> SandboxPolicy | None:
        if self.unsandboxed:
            return None
        folders, viewed = (tuple(x.path for x in each) for each in (self.folders, self.viewed))
        return evolve(policy, network=self.network, folders=folders, viewed=viewed)

    def needs(self, command: str, context: ToolContext) -> Iterator[ApprovalRequirement]:
        for path in (each.path for each in self.viewed):
            if _is_sensitive(path, context):
                yield ApprovalRequirement(f"Reads {path}, which may hold secrets or settings")
            else:  # The sandbox keeps any program to reading, so the answer is for them all.
                grant, *outer = (f"{SANDBOX_GRANT}reading {x}" for x in (path, *path.parents))
                yield ApprovalRequirement(f"Reads {path}", grant, other_grants=tuple(outer))
        if not (wishes := list(self._wishes(context))):
            return
        is_confined = not self.unsandboxed
        is_offline = is_confined and not self.network
        programs = programs_of(command, context, is_confined=is_confined, is_offline=is_offline)
        # Otherwise a sandboxed command could put its own `gh` in place of the one that was allowed.
        names = (x.words[0] for x in runs_in(command, {}, is_bash=True) if x.words)
        is_own = any(
            is_workspace_program(x, context, [context.workspace]) for x in names if "/" not in x
        )
        whose = ", using the workspace's programs" * is_own
        for reason, wish in wishes:
            if wish and programs:
                grants = (f"{SANDBOX_GRANT}{each} {wish}{whose}" for each in programs)
                yield from (ApprovalRequirement(reason, grant) for grant in grants)
            else:
                yield ApprovalRequirement(reason)

    def _wishes(self, context: ToolContext) -> Iterator[tuple[str, str | None]]:
        """The reason to ask, and the end of the grant where it can be remembered."""
        if self.unsandboxed:
            yield "Runs outside the sandbox", "outside the sandbox"
            return
        if self.network:
            yield "Uses the network, including servers on this machine", "with the network"
        for path in (each.path for each in self.folders):
            if _is_sensitive(path, context):
                yield f"Reads and writes {path}, which may hold secrets or settings", None
            else:
                yield f"Reads and writes {path}", f"with the folder {path}"


def parse_access(given: object, context: ToolContext) -> Access:
    words = [given] if isinstance(given, str) else given or []
    if not (isinstance(words, Sequence) and all(isinstance(each, str) for each in words)):
        raise ToolError(_USAGE)
    if "unsandboxed" in words:
        return Access(unsandboxed=True)

    def outside(*, writing: bool) -> tuple[CheckedPath, ...]:
        names = (x for x in dict.fromkeys(words) if x.startswith(_READ) != writing)
        found = (_folder(x.removeprefix(_READ), context, writing) for x in names if x != "network")
        return tuple(each for each in found if not each.path.is_relative_to(context.workspace))

    return Access("network" in words, folders=outside(writing=True), viewed=outside(writing=False))


def _is_sensitive(folder: Path, context: ToolContext) -> bool:
    return is_secret(folder) or is_private(folder, Path("/"), user_home(context.environment))


def _folder(name: str, context: ToolContext, writing: bool) -> CheckedPath:
    folder = check_path(name, context, writing=writing)
    if not folder.path.is_dir():
        raise ToolError(f"{name} is not a folder. {_USAGE}")
    is_own = context.home and folder.path.is_relative_to(context.home)
    is_system = folder.path.parts[1:2] in (("proc",), ("sys",), ("dev",), ("run",))
    holds_home = user_home(context.environment).is_relative_to(folder.path)
    if not folder.path.is_relative_to(context.workspace) and (is_own or is_system or holds_home):
        raise ToolError(f'A sandbox cannot be given {name}. Name less, or ask for "unsandboxed".')
    return folder
