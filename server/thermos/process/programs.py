"""Finds a program on PATH, and never one that the current folder supplies."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path


def on_path(name: str, environment: Mapping[str, str] | None = None) -> str | None:
    """`name` may be an absolute path.

    Given a bare name, `which` on Windows starts in the current folder, which may be a workspace,
    and takes a `git.js` there for Git.
    """
    if sys.platform == "win32" and not name.lower().endswith((".exe", ".cmd", ".bat")):
        name += ".exe"
    files = (Path(folder, name) for folder in os.get_exec_path(environment))
    return next(filter(None, (shutil.which(str(x)) for x in files if x.is_absolute())), None)
