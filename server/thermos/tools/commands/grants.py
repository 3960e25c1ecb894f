"""The names by which a sandboxed task remembers its approvals of commands."""

import re
import shlex
from collections.abc import Sequence

from thermos.tools.commands.programs import approved_prefix
from thermos.tools.commands.rules import assess
from thermos.tools.core.approvals import COMMAND_GRANT, SANDBOX_GRANT
from thermos.tools.core.base import ApprovalRequirement, ToolContext

# Their author can edit or close these afterwards, so "Always allow" is on offer.
_DISCUSSES = re.compile(
    r"gh (pr|issue) (create|comment|edit)|gh api -X (POST|PATCH) repos(/[\w.-]+){2}"
    r"(/(issues|pulls|commits)(/\w+)?)?/comments(/N(/replies)?)?"
)
_GH_READS = re.compile(r"gh (api -X GET|(pr|issue|run|repo) (view|list|diff|checks|status))")
# With the network, these can do no more than `git pull` alone.
_GIT_UPDATES = re.compile(
    r"git (fetch|pull|merge|stash( pop)?|checkout -b|switch -c"
    r"|(checkout|switch|rebase|reset --hard) \w[\w./-]*)"
)
# One approval stands for all the commands of such a group.
_DISCUSSING = "gh commands that open, edit or comment on pull requests and issues"
_GROUPS = {_GH_READS: "gh commands that only read", _DISCUSSES: _DISCUSSING}
_CONFINED_GROUPS = _GROUPS | {_GIT_UPDATES: "git commands that fetch, merge or switch branches"}
_GIT = f"{COMMAND_GRANT}git"
# No checkpoint holds the uncommitted work in another folder.
_GIT_KEEPS_FILES = re.compile(
    r"git( -C [^\s'\"]+)* (?!reset|checkout|restore|switch|clean|rm|mv|worktree|submodule"
    r"|sparse-checkout|read-tree.* -\w*u)\w"
)


def programs_of(
    command: str, context: ToolContext, *, is_confined: bool = False, is_offline: bool = False
) -> tuple[str, ...] | None:
    """The names by which an approval for it is remembered, or None where it cannot be."""
    if not (assessment := assess(command, context)).is_clear:
        return None
    needs = (x for x in assessment.needs if not (is_confined and _is_about_file(x)))
    # With only a folder at stake, Git is one program, as a build tool is.
    grants = dict.fromkeys(_GIT if is_offline and _runs_git(x) else x.grant or "" for x in needs)
    if grants and all(each.startswith(COMMAND_GRANT) for each in grants):
        found = (each.removeprefix(COMMAND_GRANT) for each in grants)
        groups = (_CONFINED_GROUPS if is_confined else _GROUPS).items()
        named = (next((name for form, name in groups if form.fullmatch(x)), x) for x in found)
        return tuple(dict.fromkeys(named))
    return (command,)  # It only reads, or names files that a program's name would not cover.


def discussion_grant(words: Sequence[str]) -> str | None:
    prefix = shlex.join(approved_prefix(words) or ())
    return SANDBOX_GRANT + _DISCUSSING if _DISCUSSES.fullmatch(prefix) else None


def _runs_git(need: ApprovalRequirement) -> bool:
    """Its uses spell the command with and without any wrapper. For a path, both must be Git."""
    commands = (x.value for x in need.allowed_by if x.subject == "command" and x.match != "line")
    is_git = [bool(_GIT_KEEPS_FILES.match(each)) for each in commands]
    return bool(
        need.grant and any(is_git) and (need.grant.startswith(COMMAND_GRANT) or all(is_git))
    )


def _is_about_file(need: ApprovalRequirement) -> bool:
    """The sandbox decides which files it reaches. To bash, /dev/tcp is the network."""
    paths = (each.value for each in need.allowed_by if each.subject != "command")
    return any(not re.search("/dev/(tcp|udp)/", each) for each in paths)
