"""Fills in the arguments and variables of a skill or workflow, and finds its commands."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from attrs import frozen

from thermos.inputs.model import PromptInput
from thermos.util.errors import ThermosError

# `$1.50` and `$100` are money.
_PLACEHOLDER = re.compile(
    r"(?P<escape>\\?)\$(?:ARGUMENTS\[(?P<index>\d{1,3})\]|(?P<all>ARGUMENTS)\b"
    r"|(?P<digit>\d)(?![.,]?\d)|(?P<name>[A-Za-z_]\w*)"
    r"|\{input:(?P<input>[\w-]++)[^}\n]{0,500}\}|\{(?P<variable>\w+)\})"
)
_COUNTS_FROM_ZERO = re.compile(r"(?<!\\)\$(?:0(?![.,]?\d)|ARGUMENTS\[)")
# A block of Markdown or YAML is an example of a command file, and nothing in it runs.
# Nor does anything in a block that is never closed.
_COMMAND = re.compile(
    r"^ *(?P<example>```+)(?:markdown|md|yaml)\n.*?(?:^ *(?P=example)$|\Z)"
    r"|^ *```! *\n(?:(?P<block>.*?)\n *```$|.*)|(?<!\S)!`(?P<line>[^`\n]+)`",
    re.DOTALL | re.MULTILINE,
)
# Unlike a shell, this leaves apostrophes and Windows paths alone.
_WORD = re.compile(r"""([\w-]+=)?(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"])""", re.DOTALL)
_PLAIN_WORD = re.compile(r"[\w./:=-]+")
_LONGEST_COMMAND, _MOST_IN_COMMAND = 10_000, 100
_MOST_FILLED = 10_000_000
_UNFILLABLE = {
    "claude": re.compile(r"\$\{(CLAUDE_(?:EFFORT|PLUGIN_ROOT|PLUGIN_DATA))\}"),
    "copilot": re.compile(r"\$\{(selection|selectedText)\}"),
}


class BadArgumentError(ThermosError):
    """A command cannot be run with the arguments that were given."""


@frozen
class Command:
    """It runs before the text is sent, and its output takes its place."""

    line: str


def unfillable(each: PromptInput) -> list[str]:
    pattern = _UNFILLABLE.get(each.style)
    names = pattern.findall(each.body) if pattern and "${" in each.body else ()
    return sorted(set(names) - dict(each.variables).keys())


def with_variables(each: PromptInput) -> str:
    """The body with what does not depend on how it is invoked."""
    body = each.body
    for name, value in each.variables:
        body = body.replace(f"${{{name}}}", value)
    return body


def allow_rules(each: PromptInput) -> tuple[str, ...]:
    """With paths quoted as `expand` quotes them, so that a rule matches its command."""
    values = dict(each.variables)

    def fill(match: re.Match[str]) -> str:
        value = values.get(match["variable"] or "")
        is_command = match.string.lower().startswith("bash(")
        return match[0] if value is None else _quoted(match, [value]) if is_command else value

    return tuple(_PLACEHOLDER.sub(fill, rule) for rule in each.allowed if not _is_large(rule))


def _is_large(command: str) -> bool:
    """Each placeholder is quoted by reading the command up to it."""
    return len(command) > _LONGEST_COMMAND or len(_PLACEHOLDER.findall(command)) > _MOST_IN_COMMAND


def expand(
    each: PromptInput, arguments: str, variables: Mapping[str, str], *, is_posix: bool = True
) -> list[str | Command]:
    """Arguments that no placeholder takes are appended, so none is lost.

    Commands are found first, so that an argument cannot add one.
    """
    filler = _Filler(each, arguments.strip(), dict(each.variables) | dict(variables), is_posix)
    pieces: list[str | Command] = []
    start = 0
    for match in _COMMAND.finditer(each.body) if each.is_dynamic else ():
        if command := match["block"] or match["line"]:
            pieces += [filler.text(each.body[start : match.start()])]
            pieces += [Command(filler.command(command))]
            start = match.end()
    return [*pieces, filler.text(each.body[start:]) + filler.left_over()]


class _Filler:
    def __init__(
        self, each: PromptInput, arguments: str, variables: Mapping[str, str], is_posix: bool
    ) -> None:
        self._each, self._arguments, self._variables = each, arguments, variables
        self._is_posix = is_posix
        self._words = dict(enumerate(map("".join, _WORD.findall(arguments))))
        pairs = ((i, *word.partition("=")) for i, word in reversed(self._words.items()))
        self._named = {key: {i: value} for i, key, _, value in pairs if value}
        self._room = _MOST_FILLED
        self._used: set[int] = set()
        # Claude Code used to count from 1, and files that were written then never say `$0`.
        is_claudes = each.style == "claude" or (each.is_dynamic and each.kind == "skill")
        self._first = 0 if is_claudes and _COUNTS_FROM_ZERO.search(each.body) else 1

    def left_over(self) -> str:
        return "" if self._used.issuperset(self._words) else f"\n\n{self._arguments}"

    def text(self, written: str) -> str:
        """A placeholder with no argument stays: `rm -r build/$1` must not lose its end."""

        def fill(match: re.Match[str], words: list[str]) -> str:
            return (self._arguments if match["all"] else "".join(words)) or match[0]

        return self._fill(written, fill)

    def command(self, written: str) -> str:
        if _is_large(written):
            raise BadArgumentError(
                f"A command in {self._each.name} has more than {_LONGEST_COMMAND:,} characters "
                f"or {_MOST_IN_COMMAND} placeholders."
            )

        def fill(match: re.Match[str], words: list[str]) -> str:
            if words and self._is_posix:
                return _quoted(match, words)
            if words and (match["variable"] or all(map(_PLAIN_WORD.fullmatch, words))):
                return " ".join(words)
            if words:
                raise BadArgumentError(f"In this shell, `{written}` takes only plain words.")
            around = match.string[: match.start()][-1:] + match.string[match.end() :][:1]
            if match["all"] and not around.strip():
                return ""
            if _open_quote(match) == "'":  # Such as awk's `$1`, which the shell leaves alone.
                return match[0]
            raise BadArgumentError(f"The command `{written}` needs an argument for {match[0]}.")

        return self._fill(written, fill)

    def _fill(self, written: str, fill: Callable[[re.Match[str], list[str]], str]) -> str:
        def replace(match: re.Match[str]) -> str:
            if name := match["variable"]:
                value = self._variables.get(name)
                return match[0] if value is None else match["escape"] + fill(match, [value])
            if (found := self._arguments_for(match)) is None:
                return match[0]
            if match["escape"]:
                return match[0][1:]
            self._used.update(found)
            self._room -= len(filled := fill(match, list(found.values())))
            if self._room < 0:
                raise BadArgumentError(f"The arguments fill over {_MOST_FILLED:,} characters.")
            return filled

        return _PLACEHOLDER.sub(replace, written)

    def _arguments_for(self, match: re.Match[str]) -> dict[int, str] | None:
        """By position. None where it is no placeholder in this file's style."""
        words, each = self._words, self._each
        name = match["input"] or match["name"]
        if match["all"]:
            return words
        if name in each.argument_names:
            index = each.argument_names.index(name)
        elif name:
            if not (each.style == "copilot" if match["input"] else each.style == "codex"):
                return None
            return self._named.get(name, {})
        else:
            index = int(match["index"]) if match["index"] else int(match["digit"]) - self._first
        return None if index < 0 else {index: words[index]} if index in words else {}


def _open_quote(match: re.Match[str]) -> str:
    """The shell's quotation mark that the placeholder stands inside, if any."""
    return next(filter(None, _QUOTED.findall(match.string[: match.start()])), "")


def _quoted(match: re.Match[str], words: Sequence[str]) -> str:
    if (quote := _open_quote(match)) == '"':
        return re.sub(r'["$`\\]', r"\\\g<0>", " ".join(words))
    return " ".join(words).replace("'", r"'\''") if quote else shlex.join(words)
