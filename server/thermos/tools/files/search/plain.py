"""Stands in for ripgrep. It is a program, since a runaway regex can only be stopped by a kill."""

import argparse
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from thermos.tools.core.base import ToolError
from thermos.tools.core.walk import walk
from thermos.tools.files.text_file import LARGEST_FILE, decode, read_bytes

_Marked = Iterator[tuple[str, int | None, int]]
"""Each line, where it first matches, and how many matches start in it."""


def main() -> int:
    """Takes ripgrep's options, and prints and exits as it does."""
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--regexp")
    for flag in ("--count", "--count-matches", "--multiline"):
        parser.add_argument(flag, action="store_true")
    for number in ("--max-count", "--before-context", "--after-context"):
        parser.add_argument(number, type=int, default=0)
    options = parser.parse_args()
    try:
        regex = re.compile(options.regexp, re.MULTILINE)
    except re.error as error:
        print(f"regex parse error: {error}")
        return 2
    for root in options.paths:
        files = (Path(each.path) for each in walk(root) if each.is_file(follow_symlinks=False))
        for path in files if root.is_dir() else [root]:
            with suppress(OSError, ToolError):
                for row in _rows(path, regex, options):
                    sys.stdout.buffer.write(os.fsencode(path) + f"\0{row}\n".encode())
                sys.stdout.buffer.flush()
    return 0


def _rows(path: Path, regex: re.Pattern[str], options: argparse.Namespace) -> Iterator[str]:
    marked = (_across_lines if options.multiline else _by_line)(_lines(path), regex)
    if options.count or options.count_matches:
        if count := sum(started for *_, started in marked):
            yield str(count)
        return
    before: deque[str] = deque(maxlen=options.before_context)
    left, last = options.max_count, 0
    for number, (line, column, started) in enumerate(marked, 1):
        row = f"{number}-{line}"
        if column is not None:
            row = f"{number}:{len(line[:column].encode()) + 1}:{line}"
            if left > 0 or not started:
                left, last = left - started, number + options.after_context
        if number <= last:
            yield from (*before, row)
            before.clear()
        elif left > 0:
            before.append(row)
        else:
            return


def _by_line(lines: Iterable[str], regex: re.Pattern[str]) -> _Marked:
    for line in lines:
        match = regex.search(line)
        yield (line, match.start(), 1) if match else (line, None, 0)


def _across_lines(lines: Iterable[str], regex: re.Pattern[str]) -> _Marked:
    lines = list(lines)
    spans = deque(each.span() for each in regex.finditer("\n".join([*lines, ""])))
    start = reach = 0
    for line in lines:
        end, column, started = start + len(line) + 1, 0 if reach > start else None, 0
        while spans and spans[0][0] < end:
            first, reach = spans.popleft()
            column, started = first - start if column is None else column, started + 1
        yield line, column, started
        start = end


def _lines(path: Path) -> Iterator[str]:
    if path.stat().st_size > LARGEST_FILE:
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            if "\0" not in file.read(65_536):
                file.seek(0)
                yield from (line.rstrip("\r\n") for line in file)
    elif text := decode(read_bytes(path, path.name) or b"", path.name).text:
        yield from (line.rstrip("\r") for line in text.removesuffix("\n").split("\n"))


if __name__ == "__main__":
    sys.exit(main())
