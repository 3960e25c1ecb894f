"""Finds the scripts that a hook's command runs, as far as its words show them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from thermos.hooks.definitions import Hook
from thermos.tools.commands.words import Run, runs_in

PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"

_INTERPRETER = re.compile(
    r"python[\d.]*|py|uv|node|bun|deno|tsx|ts-node|ruby|perl|php|lua|go"
    r"|(ba|z|da|k|fi)?sh|source|pwsh|powershell"
)
_SCRIPT = re.compile(r".+\.(py|[cm]?[jt]s|rb|pl|php|lua|go|(ba|z|fi)?sh|ps1)", re.IGNORECASE)
# The other ways in which hooks name the project's folder.
_PROJECT = re.compile(
    rf"\$env:{PROJECT_VARIABLE}\b|\$\{{(env:)?{PROJECT_VARIABLE}\b[^}}]{{0,200}}\}}"
    r"|\$\((git rev-parse --show-toplevel[^)]{0,200}|pwd)\)"
)


def program_and_arguments(hook: Hook) -> list[str]:
    """For a hook with `args`, which has no shell to fill in the project's folder."""
    words, folder = (hook.command, *(hook.args or ())), hook.source.folder.as_posix()
    return [word.replace(f"${{{PROJECT_VARIABLE}}}", folder) for word in words]


def scripts_of(hook: Hook, user_home: Path) -> tuple[Path, ...]:
    """Some may not exist. Other files that it names are data, which may change at any time."""
    # A real path could hold spaces, which would split the words.
    variables = {PROJECT_VARIABLE: ".", "PWD": ".", "HOME": "~"}
    if hook.args is None:
        command = _PROJECT.sub(".", hook.command)
        runs = list(runs_in(command, variables, is_bash=not hook.is_powershell))
    else:
        runs = [Run(tuple(program_and_arguments(hook)))]
    words = (word for run in runs for word in _script_words(run, hook.source.folder))
    paths = (
        user_home / word[2:] if word.startswith("~/") else hook.source.folder / word
        for word in words
        if not re.search(r"[$`*\n\0]", word)
    )
    return tuple(dict.fromkeys(Path(os.path.normpath(each)) for each in paths))


def _script_words(run: Run, folder: Path) -> Iterator[str]:
    if not run.words:
        return
    program, *arguments = run.words
    if _INTERPRETER.fullmatch(run.program) or program == ".":
        if {"-c", "-e", "-m"}.isdisjoint(arguments[:1]):
            is_file = os.path.isfile  # It never raises.
            scripts = (x for x in arguments if _SCRIPT.fullmatch(x) or is_file(folder / x))
            yield from filter(None, [next(scripts, None)])
    elif re.search(r"[/\\]", program):
        yield program
