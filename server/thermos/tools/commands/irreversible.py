"""What must still ask in a sandbox, because no rewind takes it back.

It goes by the words of the command, so it cannot see what a script or a build does.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from attrs import evolve

from thermos.permissions.allowances import Use
from thermos.permissions.denials import Denials
from thermos.tools.commands.denials import check_command, taken_in
from thermos.tools.commands.grants import discussion_grant
from thermos.tools.commands.programs import api_request, use_of
from thermos.tools.commands.readers import names, only_reads
from thermos.tools.commands.shells import has_bash_syntax
from thermos.tools.commands.words import Run, runs_in
from thermos.tools.core.base import ApprovalRequirement, ToolContext
from thermos.tools.core.paths import may_hold_secrets, show
from thermos.tools.core.walk import (
    CACHE_FOLDERS,
    DEPENDENCY_FOLDERS,
    MOST_FILE_BYTES,
    ignored_in,
    walk,
)

_ANY = r"(\ \S+)*?"
_CLEANS = re.compile(rf"git\ clean(?!{_ANY}\ (-[a-zA-Z]*n|--d))")  # Not a dry run.
# Each matches the start of a command. Git takes any unambiguous start of a long option.
_EFFECTS = {
    "publishes, or changes something on a server": rf"""
        git\ ((lfs\ |subtree{_ANY}\ )?push|send-email|send-pack|svn\ dcommit|p4\ submit)
      | (hg|jj\ git|docker(\ image|\ compose|-compose)?|podman|helm|gem|(dotnet\ )?nuget)\ push
      | svn\ (commit|ci) | docker{_ANY}\ --push | twine\ upload | mvnw?{_ANY}\ deploy
      | (npm|pnpm|yarn|bun|deno|jsr|lerna|changeset|cargo|uv|poetry|pdm|hatch|flit|vsce|ovsx
          |gradlew?|dart|flutter)(\ (-\S+(\ [^-]\S*)?|npm|pub|workspace\ \S+)){{0,6}}
          \ (publish|unpublish|deprecate|yank)
      | (gh|glab)(\ (-R|--repo)\ \S+)?\ (?!api\ |search\ )[\w-]+\ (create|edit|delete\S*|merge|close
          |reopen|comment|note|review|ready|lock|unlock|transfer|upload|set|add|remove|run|rerun
          |cancel|enable|disable|archive|rename|fork|sync|update-branch)
      | (gh|glab)\ api{_ANY}\ (-[XfF]|--(method|field|raw-field|input))\S*
      | (terraform|tofu){_ANY}\ (apply|destroy) | pulumi\ (up|destroy)
      | kubectl{_ANY}\ (apply|create|delete|patch|replace|scale|drain)
      | helm\ (install|upgrade|uninstall|rollback)
      | (vercel|netlify|fly|flyctl|firebase|wrangler|serverless|cdk|gcloud\ \w+)\ deploy""",
    "deletes or overwrites a branch, a tag or a stash": rf"""
        git\ (branch{_ANY}\ (-[a-z]*[dDfMC][a-zA-Z]*|--(d|forc)\S*)
          | tag{_ANY}\ (-[a-z]*[df][a-z]*|--(d|forc)\S*) | stash\ (drop|clear)
          | checkout{_ANY}\ -[a-z]*B\S* | switch{_ANY}\ (-[a-z]*C|--force-c)\S*
          | update-ref | remote\ (remove|rm))""",
    # After a rebase or a reset, the reflog still holds the commits.
    "rewrites or erases Git's history": rf"""
        git\ (filter-branch|filter-repo|prune|reflog\ (expire|delete|drop)|gc{_ANY}\ --pr\S*
          | lfs\ (prune|migrate\ (import|export)))""",
    "removes files that no checkpoint holds": rf"""
        {_CLEANS.pattern}{_ANY}\ (-[a-z]*([xX]|f[a-z]*f)\S*|-f{_ANY}\ -f)
      | git\ (worktree\ remove{_ANY}\ (-f|--f)\S* | submodule\ deinit)""",
}
_PATTERNS = {
    effect: re.compile(rf"({pattern})(\ |$)", re.VERBOSE) for effect, pattern in _EFFECTS.items()
}
_MOST_ENTRIES = 5_000
_REMOVERS = names("rm unlink shred rimraf trash remove-item del rd")
_TEMPORARY = re.compile(r"\$(\(mktemp|\{?TMPDIR\b)(?!.*/\.\.)")


def irreversible_needs(command: str, context: ToolContext) -> tuple[ApprovalRequirement, ...]:
    """It reads folders, so call it in a thread."""
    runs = list(runs_in(command, {}, is_bash=has_bash_syntax(context.settings.shell)))
    needs = [need for run in runs for need in _effects(run)]
    if context.redact(command) != command:
        needs.append(ApprovalRequirement("The command holds a key or a secret"))
    files = _Files(context)
    needs += check_command(command, evolve(context, denials=Denials()), files.needs)
    needs += (need for run in runs if _CLEANS.match(_line(run)) for need in files.cleaned(run))
    return tuple(dict.fromkeys(needs))


def _effects(run: Run) -> Iterator[ApprovalRequirement]:
    if run.words[:2] == ("gh", "api") and (api_request(run.words) or ("",))[0] == "GET":
        return
    line = _line(run)
    effects = [effect for effect, pattern in _PATTERNS.items() if pattern.match(line)]
    if run.program in ("xargs", "parallel") and _REMOVERS.intersection(run.words):
        effects.append("removes files that it does not name")
    for effect in effects:
        grant = discussion_grant(run.words)
        yield ApprovalRequirement(f"The command {effect}", grant, allowed_by=_uses(run))


def _line(run: Run) -> str:
    """With no space inside a word, the text of a message cannot pass for an option."""
    return " ".join(re.sub(r"\s", "_", word[:100]) or "_" for word in (run.program, *run.words[1:]))


def _uses(run: Run) -> tuple[Use, ...]:
    return (use_of(run.words),)


class _Files:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._is_ignored = ignored_in(context.workspace)

    def needs(self, path: Path, run: Run, is_written: bool) -> Iterator[ApprovalRequirement]:
        context = self._context
        named = Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))
        if any(may_hold_secrets(each, context) for each in (named, Path(os.path.realpath(path)))):
            use = Use("read" if run.words and only_reads(run.words) else "write", str(path))
            reason = f"{show(named, context.workspace)} may hold secrets"
            yield ApprovalRequirement(reason, allowed_by=(use,))
        elif not _removes(run) or _TEMPORARY.search(str(path)):
            return
        elif re.search(r"[$`]", show(path, context.workspace)):
            reason = "The command removes files that it does not name"
            yield ApprovalRequirement(reason, allowed_by=_uses(run))
        elif run.program != "mv" or path != Path(run.words[-1]):
            yield from self._losing(_removed(named, run), run)

    def cleaned(self, run: Run) -> Iterator[ApprovalRequirement]:
        """For `git clean`. Only Git could tell which of these files are tracked."""
        entries = islice(walk(self._context.workspace), _MOST_ENTRIES)
        return self._losing((Path(each.path) for each in entries), run)

    def _losing(self, paths: Iterator[Path], run: Run) -> Iterator[ApprovalRequirement]:
        if lost := next(filter(self._is_unsaved, paths), None):
            shown = show(lost, self._context.workspace)
            yield ApprovalRequirement(f"A rewind may not bring back {shown}", allowed_by=_uses(run))

    def _is_unsaved(self, path: Path) -> bool:
        context, workspace = self._context, self._context.workspace
        if not os.path.lexists(path):
            return False
        if not path.is_relative_to(workspace):
            return path in workspace.parents or not _is_temporary(path)
        parts = set(path.relative_to(workspace).parts)
        return parts.isdisjoint(CACHE_FOLDERS) and (
            not context.settings.checkpoints
            or not parts.isdisjoint((".git", *DEPENDENCY_FOLDERS))
            or os.path.lexists(path / ".git")
            or os.path.lexists(path / "pyvenv.cfg")
            or self._is_ignored(path)
            or may_hold_secrets(path, context)
            or path.lstat().st_size > MOST_FILE_BYTES
        )


def _removes(run: Run) -> bool:
    if run.program == "find":
        return "-delete" in run.words or not _REMOVERS.isdisjoint(run.words)
    if run.program == "mv":  # The sandbox's temporary folder is deleted when the task closes.
        return bool(_TEMPORARY.match(run.words[-1]) or re.match(r"/tmp(/|$)", run.words[-1]))
    return run.program in _REMOVERS


def _removed(path: Path, run: Run) -> Iterator[Path]:
    if run.program != "find":
        yield path
    elif {"!", "-not", "-o"}.intersection(run.words):
        run = Run()  # Its filters no longer say what it selects.
    if not os.path.islink(path):  # noqa: PTH114 (never raises)
        yield from (Path(entry.path) for entry in taken_in(path, run, is_choosy=False))


def _is_temporary(path: Path) -> bool:
    folders = (tempfile.gettempdir(), "/tmp")
    return any(path.is_relative_to(os.path.realpath(each)) for each in folders)
