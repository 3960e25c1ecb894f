"""Git's branch and a short status, for the environment note."""

import asyncio
import os
import re
import subprocess
from itertools import islice

from thermos.process.programs import on_path
from thermos.runtime.workspace import Workspace
from thermos.tools.core.walk import repository_root

_SECONDS = 1.0
_LISTED_FILES = 8
# A status runs the monitor and the filters that a repository, or a submodule, names.
_STATUS = ("status", "-bz", "--no-renames", "--ignore-submodules", ".")
_OWN_FILTER = re.compile(r"^(local|worktree)\tfilter\.", re.MULTILINE)


async def git_status(workspace: Workspace) -> str | None:
    """None where Git is missing or slow, or would run the repository's own programs."""
    environment = workspace.config.child_environment() | {"GIT_NO_LAZY_FETCH": "1"}
    git, top = on_path("git", environment), repository_root(workspace.path)
    if not (top and git):
        return None

    def run(*arguments: str) -> str:
        return subprocess.check_output(
            [git, "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=workspace.path,
            env=environment,
            timeout=_SECONDS,
        ).decode(errors="replace")

    try:
        if _OWN_FILTER.search(await asyncio.to_thread(run, "config", "-l", "--show-scope")):
            return None
        output = await asyncio.to_thread(run, *_STATUS)
    except (OSError, subprocess.SubprocessError):
        return None
    branch, *records = output.split("\0")[:-1]
    denials = workspace.denials()
    allowed = (each for each in records if not denials.of_path(top / each[3:]))
    listed = [
        f"{each[:2].strip()} {os.path.relpath(top / each[3:], workspace.path).replace(os.sep, '/')}"
        for each in islice(allowed, _LISTED_FILES)
    ]
    more = " and more" if next(allowed, None) else ""
    return workspace.redact(f"{branch[3:]}; {', '.join(listed) or 'no changes'}{more}")
