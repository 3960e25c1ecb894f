"""Finds every program that a command line runs, with its words, as far as the line shows them.

Unlike `syntax`, which vouches for plain commands only, this gives up only past its limits.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from attrs import define, evolve, frozen

from thermos.tools.commands.syntax import UnclearCommandError, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_SHELL = re.compile(r"(ba|z|da|a|k|c|tc|fi)?sh|pwsh|powershell|cmd|su|eval|watch|trap")
# What precedes the program that it runs.
_WRAPPER = re.compile(
    r"(env|sudo|doas|xargs|g?timeout|time|nice|ionice|nohup|setsid|stdbuf|command(?! -v)|builtin"
    r"|exec|noglob|busybox|parallel|strace|taskset|caffeinate|xvfb-run|cross-env|dotenv|wsl"
    r"|npx|pnpx|bunx|uvx|flock \S+|direnv exec \S+|(npm|pnpm|yarn|bundle|mise) (exec|dlx|x)"
    r"|(uv|poetry|pipenv|pipx|pdm|hatch|conda|pixi|devbox) run|python[\d.]* -m)(?= )",
    re.IGNORECASE,
)
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_SUBSTITUTION = re.compile(r"\$\(|`|^[<>]\(")
_BETWEEN_STREAMS = re.compile(r"\d?[<>]&(\d+|-)(\s|$)")
_SEPARATOR = re.compile(r"[;&|\n(){}`]+")
_ROUGH_WORD = re.compile(r""">+|(?:"[^"]*"|'[^']*'|[^\s<>])+""")
_DEEPEST = 5
_MOST_ALTERNATIVES = 5_000
_MOST_NUMBERS = 256
_MOST_BRACES = 32
_MOST_WORDS = 20_000
_MOST_CHARACTERS = 500_000
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{""", re.DOTALL)
NUMBERS = re.compile(r"\{\d{1,9}\.\.\d{1,9}(\.\.\d{1,9})?\}")
"""A long range of them stays in its word."""


@frozen
class Run:
    """A program and its arguments, without their quotes. A redirect or assignment has none."""

    words: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()
    """Words that may be paths: a variable's value, or the items of a loop."""
    given: str = ""
    """The text of its here-document."""
    quoted: frozenset[str] = frozenset()
    """The words in which the shell expands no wildcard."""
    piped: bool = False
    is_unknown: bool = False
    """It stands for the rest of a line that is too large or deep to follow."""

    @property
    def program(self) -> str:
        name = PureWindowsPath(self.words[0]).name if self.words else ""
        return re.sub(r"\.(exe|cmd|bat)$", "", name.lower())


@define
class _Budget:
    """Variables, braces and nested shells can each multiply a short line."""

    words: int = _MOST_WORDS
    characters: int = _MOST_CHARACTERS

    def spend(self, words: int, characters: int) -> None:
        self.words -= words
        self.characters -= characters
        _require(self.words >= 0 and self.characters >= 0)


def _require(is_within_limit: bool) -> None:
    if not is_within_limit:
        raise UnclearCommandError


def runs_in(command: str, variables: Mapping[str, str], *, is_bash: bool) -> Iterator[Run]:
    try:
        yield from _runs(command, variables, is_bash, 0, _Budget())
    except UnclearCommandError:
        yield Run(is_unknown=True)


def _runs(
    command: str, variables: Mapping[str, str], is_bash: bool, depth: int, budget: _Budget
) -> Iterator[Run]:
    _require(depth <= _DEEPEST)
    budget.spend(1, len(command))
    known, command = dict(variables), command.encode("utf-8", "replace").decode()
    found = _parsed(command, known, budget) if is_bash else _rough(command.replace("\\", "/"))
    printed = ""
    for run in (inner for each in found for inner in _unwrapped(each)):
        budget.spend(len(run.words), 0)
        yield run
        if run.piped and run.program in ("echo", "printf", "cat"):
            printed = run.given or " ".join(run.words[1:])
        if _SHELL.fullmatch(run.program):
            script = [word for word in run.words[1:] if not re.fullmatch(r"-\w*|/\w", word)]
            texts = {*script, " ".join(run.words[len(run.words) - len(script) :]), run.given}
            texts.add(printed if run.piped else "")
            for text in sorted(filter(None, texts)):
                yield from _runs(text, known, is_bash, depth + 1, budget)


def _parsed(command: str, known: dict[str, str], budget: _Budget) -> Iterator[Run]:
    source = command.replace("\\\n", "").encode()
    root = parse(source)

    def text(node: "Node") -> str:
        return source[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def words(nodes: "list[Node]") -> tuple[str, ...]:
        return tuple(word for node in nodes for word in _expanded(text(node), known, budget))

    stack = [(root, False)]
    while stack:
        node, piped = stack.pop()
        piped |= node.type == "pipeline"
        stack += ((child, piped) for child in reversed(node.children))
        values = node.children_by_field_name("value")
        if node.type == "command":
            parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
            redirects = node.children_by_field_name("redirect")
            if node.parent and node.parent.type == "redirected_statement":
                redirects += node.parent.children_by_field_name("redirect")
            given = ""
            for each in redirects:
                # The grammar takes the arguments after a redirect for more of its target.
                parts += each.children_by_field_name("destination")[1:]
                given += "".join(text(x) for x in each.children if x.type == "heredoc_body")
                if each.type == "herestring_redirect":
                    given += " ".join(words(each.named_children))
            quoted = words([x for x in parts if x.type in ("string", "raw_string")])
            in_substitution = node.parent is not None and "substitution" in node.parent.type
            yield Run(
                words(parts), given=given, quoted=frozenset(quoted), piped=piped or in_substitution
            )
        elif node.type == "file_redirect" and not _BETWEEN_STREAMS.match(text(node)):
            target = words(node.children_by_field_name("destination")[:1])
            writing = any(">" in each.type for each in node.children)
            yield Run(writes=target) if writing else Run(reads=target)
        elif node.type in ("variable_assignment", "for_statement") and values:
            name = node.child_by_field_name("name") or node.child_by_field_name("variable")
            budget.spend(len(items := words(values)), 0)
            yield Run(mentions=items)
            known[text(name) if name else ""] = " ".join(items)
    if root.has_error:
        yield from _rough(command)


def _rough(command: str) -> Iterator[Run]:
    """For other shells, and for what does not parse."""
    for part in _SEPARATOR.split(command):
        found = [re.sub(r"""["']""", "", word) for word in _ROUGH_WORD.findall(part)]
        targets = tuple(found[i + 1] for i, word in enumerate(found[:-1]) if word[:1] == ">")
        yield Run(tuple(word for word in found if word[:1] != ">"), writes=targets)


def _expanded(word: str, known: Mapping[str, str], budget: _Budget) -> list[str]:
    def value(match: re.Match[str]) -> str:
        budget.spend(0, len(found := known.get(match[1], match[0])))
        return found

    found = []
    # Braces come first, so those in a variable's value are plain text.
    for choice in [word] if _SUBSTITUTION.search(word) else _alternatives(word):
        text = choice if word.startswith("'") else _VARIABLE.sub(value, choice)
        budget.spend(0, len(text))
        found += _split(text)
    return found


def _split(text: str) -> list[str]:
    with suppress(ValueError):
        if not _SUBSTITUTION.search(text):
            return shlex.split(re.sub(r"""^\$(?=['"])""", "", text))
    return [text.strip("'\"")]


def _alternatives(word: str) -> list[str]:
    import bracex

    if "{" not in (unquoted := _QUOTED.sub("", word)) or not re.search(r",|\.\.", unquoted):
        return [word]
    _require(word.count("{") <= _MOST_BRACES)
    only_numbers = "{" not in NUMBERS.sub("", unquoted)
    limit = _MOST_NUMBERS if only_numbers else _MOST_ALTERNATIVES
    try:
        return bracex.expand(word, keep_escapes=True, limit=limit)
    except (bracex.ExpansionLimitException, ValueError):  # The latter for a number's length.
        _require(only_numbers)
        return [word]


def _unwrapped(run: Run) -> Iterator[Run]:
    """Itself, and what it runs: the `rm a` in `sudo -u me rm a`."""
    starts = [0]
    for start in starts:
        yield (inner := evolve(run, words=run.words[start:]))
        found = (start + each for each in _inner_starts(inner))
        starts += [each for each in found if each not in starts]
        words = inner.words
        if inner.program == "git" and words[1:] and words[1].startswith("-"):
            while words[1:] and words[1].startswith("-"):
                if words[1] == "-C":
                    yield Run(("cd", *words[2:3]))
                words = ("git", *words[3 if words[1] in _GIT_OPTIONS_WITH_VALUE else 2 :])
            yield evolve(run, words=words)


def _inner_starts(run: Run) -> Iterator[int]:
    words = run.words
    if wrapper := _WRAPPER.match(" ".join((run.program, *words[1:4]))):
        # A word after an option may be that option's value, so the next one is tried too.
        for index in range(wrapper[0].count(" ") + 1, len(words)):
            if not re.match(r"-|\d|\w+=|\{\}", words[index]):
                yield index
                if not words[index - 1].startswith("-") or words[index - 1] in ("--", "-m"):
                    return
    elif run.program in ("find", "fd"):
        yield from (i for i, x in enumerate(words, 1) if re.fullmatch(r"--?(exec|ok)\S*|-x", x))
