"""Runs ripgrep, or the program that stands in for it."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import Factory, define

from thermos.process.children import collect, python_module, spawn, wait_or_kill
from thermos.process.programs import on_path
from thermos.tools.core.base import ToolContext
from thermos.tools.core.walk import expand_braces, repository_root

TIMEOUT_SECONDS = 30.0
_MOST_BYTES = 100_000_000
_BY_EXTENSION = re.compile(r"\*\.[\w.]+")
_RIPGREP_OPTIONS = (
    "--no-config",
    "--hidden",
    "--glob=!.git",
    "--no-ignore-global",
    "--no-ignore-messages",
    "--crlf",
    "--null",
    "--line-number",
    "--column",
    "--with-filename",
    "--no-heading",
    "--no-context-separator",
    "--color=never",
)


@define
class Engine:
    """For the runs of one search."""

    _root: Path
    _glob: str | None
    _context: ToolContext
    messages: list[bytes] = Factory(list)
    failed: bool = False
    stopped: str | None = None
    """Why a run was cut short."""

    async def run(self, options: Sequence[str], paths: Sequence[str]) -> dict[str, list[bytes]]:
        """The rows that it prints for each file."""
        printed = bytearray()
        feed = collect(printed, _MOST_BYTES)
        command, environment = self._command()
        workspace = self._context.workspace
        child = await spawn([*command, *options, "--", *paths], workspace, environment, feed)
        if not await wait_or_kill(child, child.drained, TIMEOUT_SECONDS):
            self.stopped = f"{TIMEOUT_SECONDS:g} s"
        elif len(printed) >= _MOST_BYTES:
            self.stopped = f"{_MOST_BYTES:,} bytes"
        self.failed |= child.exit_code == 2
        return await asyncio.to_thread(self._by_file, bytes(printed))

    def _by_file(self, printed: bytes) -> dict[str, list[bytes]]:
        rows = defaultdict(list)
        for line in printed.split(b"\n")[:-1]:
            name, separator, row = line.partition(b"\0")
            if separator:
                rows[os.fsdecode(name)].append(row)
            else:
                self.messages.append(line)
        return rows

    def _command(self) -> tuple[list[str], Mapping[str, str]]:
        context, glob = self._context, self._glob
        given = context.ripgrep and on_path(context.ripgrep)
        if not (ripgrep := given or on_path("rg", context.environment)):
            return python_module("thermos.tools.files.search.plain")
        options = list(_RIPGREP_OPTIONS)
        # Inside a repository, this option would also apply the ignore files above it.
        if repository_root(self._root) is None:
            options.append("--no-require-git")
        # Any other glob is left to the caller, since ripgrep's would override the ignore files.
        names = [each.rpartition("/")[2] for each in expand_braces(glob or "")]
        if glob and not glob.startswith("!") and all(map(_BY_EXTENSION.fullmatch, names)):
            options += [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]
        return [ripgrep, *options], context.environment
