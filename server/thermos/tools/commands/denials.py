"""Applies denials to a command, as far as its words show what it runs and touches."""

import glob
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch
from itertools import chain, islice, takewhile
from pathlib import Path

from thermos.core.secret_files import user_home
from thermos.tools.commands.readers import names, only_reads
from thermos.tools.commands.shells import has_bash_syntax
from thermos.tools.commands.syntax import UnclearCommandError, multiplies_matches
from thermos.tools.commands.words import NUMBERS, Run, runs_in
from thermos.tools.core.base import ApprovalRequirement, DeniedError, ToolContext
from thermos.tools.core.paths import is_unknown_share, lifting_needs, require_allowed, show
from thermos.tools.core.sites import require_site_allowed
from thermos.tools.core.walk import expand_braces, walk

# Each operand of these is a path, whether or not it exists. To other programs, `build` is a verb.
_SEARCHES = names("grep egrep fgrep rg ag ack select-string")
_TAKES_SCRIPT = _SEARCHES | names("sed awk gawk jq yq git+grep")
_MOVES = names("mv rm rmdir move-item remove-item rename-item del rd git+mv git+rm")
_COPIES = names("cp ln install rsync scp copy-item")
_WRITES = _MOVES | names("""
    tee touch truncate mkdir unlink shred chmod chown chgrp patch gzip gunzip bzip2 xz set-content
    add-content out-file new-item git+restore""")
_READS = names("""
    cat tac nl head tail less more bat od xxd hexdump strings base64 cut paste sort uniq rev wc
    diff cmp comm file stat du ls tree find cd pushd tar zip unzip zcat md5sum sha1sum sha256sum
    get-content gc type dir get-childitem git+diff git+log git+show git+blame git+ls-files
    git+add""")
_INTERPRETER = re.compile(r"(python|pypy|node|deno|bun|ruby|perl|php|lua|g?awk|sqlite)[\d.]*")
_CHANGES_IN_PLACE = re.compile(r"--(write|fix|in-place).*|-delete")
_OUTPUT_OPTION = re.compile(r"-o|-O|--out(put|file)?=?|of=")
_LEAVES_OUT = re.compile(r"--(exclude(-dir)?|ignore(-dir|-pattern)?)=?|-path")
_SELECTS = re.compile(r"-i?name|-g|--(include|glob)=?")
# With these options, or always, they read whatever they find in a folder.
_SEARCHES_FOLDERS = (
    dict.fromkeys(("rg", "ag", "ack", "git grep"), "")
    | dict.fromkeys(("grep", "egrep", "fgrep", "diff"), r"(^| )(-\w*[rR]|--rec)")
    | {"find": "-exec|-ok|-delete"}
)
_LISTS_NAMES = names("find git+ls-files")
_NOT_A_PATH = re.compile(r"-[a-z]*m|--(message|title|body)=?")
_SEARCH_OPTION = re.compile(r"-[ABCmtg]|--(type|glob|include|regexp)=?")
# If all else is joined by && and |, nothing runs unless this cd succeeds.
_STARTS_ELSEWHERE = re.compile(r"cd +(\w[\w./-]*) *&&((?:[^;&|\n]|&&|>&|\|(?!\|))*)")
_MOST_MISSING_FOLDERS = 32
_MOST_ENTRIES = 5_000
_MOST_SECONDS = 5
_UNCHECKED = ApprovalRequirement(
    "The command is too large or too deeply nested for Thermos to check", even_on_auto=True
)

PathJudge = Callable[[Path, Run, bool], Iterable[ApprovalRequirement]]


def check_command(
    command: str, context: ToolContext, judge: PathJudge = lambda *_: ()
) -> tuple[ApprovalRequirement, ...]:
    """Raises RefusedError for what is denied. Returns what may affect a denial, and so asks.

    `judge` sees each path that the command names, and whether it is surely written.
    """
    home = user_home(context.environment)
    start = context.workspace
    if elsewhere := _STARTS_ELSEWHERE.fullmatch(command):
        require_allowed(start := start / elsewhere[1], context, writing=False)
    check = _Check(context, home, start, judge, opens_names=bool(re.search(r"\bxargs\b", command)))
    check.require_command_allowed(" ".join(re.sub(r"""["']""", "", command).split()))
    variables = {"HOME": home.as_posix(), "PWD": start.as_posix()}
    runs = runs_in(
        elsewhere[2] if elsewhere else command,
        variables,
        is_bash=has_bash_syntax(context.settings.shell),
    )
    needs: list[ApprovalRequirement] = []
    for run in runs:
        try:
            needs += check.needs(run)
        except UnclearCommandError:
            needs.append(_UNCHECKED)
    return tuple(dict.fromkeys(needs))


class _Check:
    def __init__(
        self, context: ToolContext, home: Path, start: Path, judge: PathJudge, *, opens_names: bool
    ) -> None:
        self._judge = judge
        self._context = context
        self._denials = context.denials
        self._home = home
        self._opens_names = opens_names
        # A cd may fail or be skipped, so each folder that the shell may be in is considered.
        self._folders = [start]
        self._deadline = time.thread_time() + _MOST_SECONDS

    def require_command_allowed(self, line: str) -> None:
        if rule := self._denials.of("command", line):
            raise DeniedError("this command", rule)

    def needs(self, run: Run) -> Iterator[ApprovalRequirement]:
        if run.is_unknown:
            raise UnclearCommandError
        for word in run.reads:
            yield from self._touch(word, run, certain=True)
        for word in run.writes:
            yield from self._touch(word, run, certain=True, writing=True)
        for word in run.mentions:
            yield from self._touch(word, run)
        if not run.words:
            return
        for first in (run.words[0], run.program):
            self.require_command_allowed(" ".join((first, *run.words[1:])))
        if "/" in run.words[0]:
            yield from self._touch(run.words[0], run)
        if run.program not in ("echo", "printf") or run.piped:
            yield from self._arguments(run)
        if _INTERPRETER.fullmatch(run.program):
            code = "\n".join((run.given, *run.words[1:]))
            for word in dict.fromkeys(re.findall(r"""(?<=["'`])[^"'`\n*?]+(?=["'`])""", code)):
                yield from self._touch(word, run)
        if run.program in ("cd", "pushd"):
            reached = (x for word in run.words[1:] or ("~",) for x in self._paths(word, run))
            self._enter(reached)

    def _enter(self, reached: Iterable[Path]) -> None:
        """The first is where the shell is if every cd succeeds. It may not exist yet."""
        tidied = (Path(os.path.normpath(each)) for each in reached)
        first, *others = dict.fromkeys([*tidied, *self._folders])
        existing = filter(os.path.isdir, others)
        self._folders = [*dict.fromkeys([first, *existing, *others[:_MOST_MISSING_FOLDERS]])]

    def _arguments(self, run: Run) -> Iterator[ApprovalRequirement]:
        name, arguments = run.program, list(run.words[1:])
        if name == "git" and arguments:
            name = f"git {arguments.pop(0)}"
        is_known = name in _TAKES_SCRIPT | _COPIES | _WRITES | _READS
        in_place = any(map(_CHANGES_IN_PLACE.fullmatch, arguments)) or (
            name in ("sed", "perl") and any(re.match(r"-[a-zA-Z]*i", x) for x in arguments)
        )
        writing = in_place or name in _WRITES or (name == "git checkout" and "--" in arguments)
        operands = []
        for option, word in _with_options(arguments):
            if _leaves_out(option, word) or (
                name in _SEARCHES and _SEARCH_OPTION.fullmatch(option)
            ):
                continue
            if "://" in word and name in ("curl", "wget"):
                require_site_allowed(word, self._denials)
            elif _OUTPUT_OPTION.fullmatch(option) and name not in _SEARCHES | {"find", "ls"}:
                yield from self._touch(word, run, certain="." in word, writing=True)
            elif is_known and not (option.endswith("=") or word.startswith("-")):
                operands.append(word)
            elif is_known or not _NOT_A_PATH.fullmatch(option):
                for part in dict.fromkeys((word, *re.split(r"[:,@]|^-\w", word))):
                    yield from self._touch(part, run)
        if name in _TAKES_SCRIPT and not any(
            re.match("-[ef].|-f|--(file|reg)", x) for x in arguments
        ):
            operands = operands[1:]
        if name == "find":
            operands = list(takewhile(lambda word: word[:1] not in "-(!", arguments))
        for index, word in enumerate(operands, 1):
            is_target = name in _COPIES and index == len(operands)
            # `HEAD:a.txt` names a file too.
            for part in {word, word.partition(":")[2] if name.startswith("git") else word}:
                yield from self._touch(part, run, certain=True, writing=writing or is_target)
        for word in operands[:-1] if name in _COPIES | {"mv"} else ():
            arrival = f"{operands[-1]}/{Path(word).name}"
            yield from self._touch(arrival, run, certain=True, writing=True)
        if not self._denials.is_empty:
            yield from self._whole_folders(name, run, operands)

    def _whole_folders(
        self, name: str, run: Run, operands: list[str]
    ) -> Iterator[ApprovalRequirement]:
        """Some programs take in all that a folder holds."""
        options = " ".join(word for word in run.words if word.startswith("-"))
        is_search = (self._opens_names and run.piped and name in _LISTS_NAMES) or (
            name in _SEARCHES_FOLDERS and re.search(_SEARCHES_FOLDERS[name], options)
        )
        if is_search:
            operands = operands or ([] if run.piped and name == "rg" else ["."])
        elif name in _COPIES | {"mv", "git mv"}:
            operands = operands[:-1]
        elif name not in _MOVES | {"tar", "zip"}:
            return
        is_choosy = name in ("rg", "ag") and not re.search(r"(^| )(-\w*[u.]|--hid|--no-i)", options)
        for folder in (path for word in operands for path in self._paths(word, run)):
            if name in _MOVES:
                yield from lifting_needs(folder, self._context)
            for entry in taken_in(folder, run, is_choosy=is_choosy):
                path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
                writing = name in _MOVES or "-delete" in run.words
                if rule := self._denials.of_entry(path, is_folder=is_folder, writing=writing):
                    held = show(path, self._context.workspace)
                    if is_search:
                        raise DeniedError(
                            held,
                            rule,
                            f"Not run: it would also reach {held}, which is denied by {rule}. "
                            "Name narrower paths, or use the search tool, which "
                            "leaves denied files out.",
                        )
                    yield ApprovalRequirement(
                        f"The command also takes in {held}, which {rule} covers", even_on_auto=True
                    )
                    break

    def _touch(
        self, word: str, run: Run, *, certain: bool = False, writing: bool = False
    ) -> Iterator[ApprovalRequirement]:
        """A word that is not certain to be a path counts only if it plainly names one."""
        for path in self._paths(word, run):
            is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
            if not certain:
                is_bare = "/" not in word and (is_folder or not os.path.lexists(path))
                if is_bare or _is_installed_program(path):
                    continue
                if not os.path.lexists(path):
                    path = path.parent
            require_allowed(path, self._context, writing=writing)
            yield from self._judge(path, run, writing)
            changes = writing or not only_reads(run.words or ("cat",))
            if changes and not is_folder:
                yield from lifting_needs(path, self._context)

    def _paths(self, word: str, run: Run) -> Iterator[Path]:
        expands = word not in run.quoted
        word = re.sub(r"^~(?=/|$)", lambda _: self._home.as_posix(), word)
        if sys.platform == "win32":
            word = re.sub(r"^/([a-zA-Z])/", r"\1:/", word)  # As Git Bash writes it.
        if (
            not word
            or "\0" in word
            or len(word) > 4096
            or is_unknown_share(Path(word), self._context)
        ):
            return
        pattern = NUMBERS.sub("[0-9]*", word) if expands else ""
        if multiplies_matches(pattern):
            raise UnclearCommandError
        most = _MOST_ENTRIES if self._denials.is_empty else None
        for folder in self._folders:
            matches = glob.iglob(pattern, root_dir=folder) if re.search(r"[*?\[]", pattern) else ()  # noqa: PTH207 (also absolute ones)
            for name in chain([word], islice(matches, most)):
                if time.thread_time() > self._deadline:
                    raise UnclearCommandError
                yield folder / name


def _is_installed_program(path: Path) -> bool:
    """An ignored `.venv` or `node_modules` still holds the project's tools."""
    is_in_venv = os.path.lexists(path.parent.parent / "pyvenv.cfg")
    return is_in_venv or path.parts[-3:-1] in (("node_modules", ".bin"), ("vendor", "bin"))


def _with_options(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each word, after the option whose value it may be."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        if match := re.fullmatch(r"(-[\w-]+|if|of)=(.*)", word, re.DOTALL):
            yield f"{match[1]}=", match[2]
        else:
            yield before if before.startswith("-") and "=" not in before else "", word


def _leaves_out(option: str, word: str) -> bool:
    return bool(_LEAVES_OUT.fullmatch(option)) or word.startswith(("!", ":!", ":^", ":(exclude)"))


def taken_in(folder: Path, run: Run, *, is_choosy: bool) -> Iterator[os.DirEntry[str]]:
    """What its filters by name leave. A choosy program skips hidden and ignored files too."""
    wanted: list[str] = []
    unwanted = [".*"] * is_choosy
    for option, word in _with_options(list(run.words)):
        if option == "-path" and not {"!", "-not", "-prune"} & {*run.words}:
            continue
        if _leaves_out(option, word):
            unwanted.append(Path(word.lstrip("!:^").rstrip("*/")).name)
        elif _SELECTS.fullmatch(option):
            wanted += (Path(each).name.lower() for each in expand_braces(word))
    entries = walk(
        Path(os.path.realpath(folder)),
        lambda path, _: any(fnmatch(path.name, each) for each in unwanted),
        ignoring=is_choosy or run.words[1:2] in (("grep",), ("ls-files",)),
    )
    for entry in islice(entries, _MOST_ENTRIES):
        if not wanted or any(fnmatch(entry.name.lower(), each) for each in wanted):
            yield entry
