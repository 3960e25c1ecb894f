"""Splits a shell command into simple commands, or says why it cannot be vouched for."""

import glob
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from thermos.util.syntax_trees import parse_within

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_LONGEST_COMMAND = 10_000
_PARSING_SECONDS = 1
_CONTAINERS = {"program", "list", "pipeline", "subshell", "redirected_statement"}
_PUNCTUATION = {"&&", "||", "|", "|&", ";", "&", "(", ")", "comment"}
_WORDS = {"word", "number", "string", "raw_string", "concatenation"}
_WORDS |= {"command_substitution", "simple_expansion"}
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|([12&]?>>?|<) ?/dev/null")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\$`]|\\.|\$(?=["|)\s]))*\"""", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
_EXPANDS = re.compile(r"""[$`"'\s()<>;&|]|\{.*(,|\.\.).*\}|^=.|^#""")
_WILDCARD = re.compile(r"[*?\[]|(^|[=:])~")
# The grammar and real shells disagree on these: odd spaces, and a word continued on the next line.
_AMBIGUOUS = re.compile(r"[^\S \t\n]|[\x00-\x08\x0e-\x1f]|(?<![ \t])\\\n")
_BETWEEN_WORDS = re.compile(rb"[ \t]+(\\\n[ \t]*)*")
_BETWEEN_COMMANDS = re.compile(rb"([ \t\n]|\\\n)*")
# The grammar's scanner reads out of bounds, and can crash, on a rare character after a brace.
_ASCII_STAND_INS = bytes(range(128)) + b"x" * 128
_UNPARSED = "could not be parsed"
_EXPANSION = "has a substitution or an expansion"
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
# Bash gives no meaning of its own to such a name.
_LOCAL = re.compile(r"[a-z][a-z0-9_]*")
_SUBSTITUTION = re.compile(r"\$\((?!\()[^#<\n]*\)")
_HASH_COMMAND = re.compile(r"git (merge-base( \w[\w./~^-]*)+|rev-parse( --short)? HEAD[~^\d]*)")
_READS_COMMITS = re.compile(r"git (diff|log|show|rev-list)")
_COMMIT_RANGE = re.compile(r"(\w[\w/-]*\.\.\.?)?0(\.\.\.?\w[\w/-]*)?")
_FILE_REDIRECT = re.compile(r"((?P<in><)|[12&]?>>?) *(?P<target>[^ ].*)")
# With its delimiter quoted, the shell expands nothing in it.
_HERE = r"""<< ?(?P<quote>['"])(?P<end>\w+)(?P=quote)\n(?P<body>.*\n)(?P=end)"""
_DOCUMENT = re.compile(_HERE, re.DOTALL)
_MESSAGE = re.compile(rf'(?P<name>[\w-]+=)?"\$\(cat {_HERE}\n *\)"', re.DOTALL)
_PAIR = r"""(?<!\\)\((?:{0}|"{0}*"|'{0}*'|`{0}*`)*\)"""
_BRACKETS = re.compile(_PAIR.format(r"""[^()'"`\\]"""))
_BRACKETS_IN_LINE = re.compile(_PAIR.format(r"""[^()'"`\\\n]"""))


class UnclearCommandError(Exception):
    """Its message completes "The command ..."."""


@frozen
class Word:
    text: str
    """Without its quotes."""
    pattern: str | None = None
    """For `glob`, if the shell will put file names, or the home folder, in its place."""
    varies: bool = False
    """Part of the text stands in for what a command prints."""


@frozen
class Segment:
    """A simple command, or a redirect."""

    words: tuple[Word, ...] = ()
    variables: tuple[str, ...] = ()
    """Those set for this command alone, as NAME=VALUE."""
    piped: bool = False
    """Whether another command may supply its input."""
    reads: Word | None = None
    """It is empty for text that the command line itself holds."""
    writes: Word | None = None
    local: str | None = None
    """A shell variable that the line sets or prints."""

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.words)

    @property
    def varies(self) -> bool:
        return any(word.pattern or word.varies for word in self.words)


def split_command(command: str) -> list[Segment]:
    if len(command) > _LONGEST_COMMAND or _AMBIGUOUS.search(command):
        raise UnclearCommandError(_UNPARSED)
    source = command.encode("utf-8", "replace")
    root = parse(source)
    outside = source[: root.start_byte] + source[root.end_byte :]
    if root.has_error or outside.strip():
        raise UnclearCommandError(_UNPARSED)
    try:
        segments = list(_segments(root, source, piped=False))
    except RecursionError as error:
        raise UnclearCommandError(_UNPARSED) from error
    if not any(each.words for each in segments):
        raise UnclearCommandError(_UNPARSED)
    return segments


def parse(source: bytes) -> "Node":
    if root := parse_within(_bash(), source.translate(_ASCII_STAND_INS), _PARSING_SECONDS):
        return root
    raise UnclearCommandError(_UNPARSED)


def multiplies_matches(pattern: str) -> bool:
    """As in `*/../*`, where each further wildcard matches the whole folder again."""
    return any("/../" in part for part in re.split(r"[*?\[]", pattern)[1:-1])


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _segments(node: "Node", source: bytes, *, piped: bool) -> Iterator[Segment]:
    if node.type == "command":
        _check_gaps(node, source, _BETWEEN_WORDS)
        yield from _command(node, source, piped)
    elif node.type in _CONTAINERS:
        _check_gaps(node, source, _BETWEEN_COMMANDS)
        for child in node.children:
            piped = piped or child.type in ("|", "|&")
            yield from _segments(child, source, piped=piped)
    elif node.type.endswith("_redirect"):
        yield from _redirect(node, source)
    elif node.type == "variable_assignment" and _LOCAL.fullmatch(
        name := _text(node, source).partition("=")[0]
    ):
        yield Segment(local=name)
        for value in node.children_by_field_name("value"):
            text, inner = _without_substitutions(value, source)
            _fixed(text)
            yield from inner
    elif node.type == "comment" and source[node.start_byte - 1 : node.start_byte].strip():
        raise UnclearCommandError(_UNPARSED)
    elif node.type not in _PUNCTUATION:
        is_variable = node.type.startswith(("variable_", "declaration_"))
        raise UnclearCommandError(
            "sets a variable" if is_variable else "is more than a list of plain commands"
        )


def _command(node: "Node", source: bytes, piped: bool) -> Iterator[Segment]:
    words: list[Word] = []
    variables: list[str] = []
    for child in node.children:
        if child.type.endswith("_redirect"):
            yield from _redirect(child, source)
        elif child.type == "variable_assignment":
            variables.append(_fixed(_text(child, source)))
        elif child.type == "command_name":
            words.append(Word(_fixed(_text(child, source))))
        elif (message := _message(child, source)) is not None:
            words.append(Word(message))
        else:
            text, inner = _without_substitutions(child, source)
            word = evolve(_word(text), varies=text != _text(child, source))
            if word.varies and not _may_vary(words, word, inner, is_quoted=child.type == "string"):
                raise UnclearCommandError(_EXPANSION)
            yield from inner
            words.append(word)
    if not words or "=" in words[0].text or not all(map(_ASSIGNMENT.match, variables)):
        raise UnclearCommandError(_UNPARSED)
    yield Segment(tuple(words), tuple(variables), piped)


def _word(text: str) -> Word:
    unquoted = _QUOTED.sub("_", text)
    if _EXPANDS.search(unquoted):
        raise UnclearCommandError(_EXPANSION)
    plain = _QUOTED.sub(_unquote, text)
    if not _WILDCARD.search(unquoted):
        return Word(plain)
    pattern = _QUOTED.sub(lambda match: glob.escape(_unquote(match)), text)
    # Shells differ on these. In some, `.*` matches `..` and `**` goes down into every folder.
    differs = re.search(r"\[|\*\*|^~[^/]|[=:]~", unquoted) or re.search(r"(^|/)\.[^/]*[*?]", plain)
    if differs or multiplies_matches(plain):
        raise UnclearCommandError("has a wildcard or ~ that may name any file")
    return Word(plain, pattern if plain[0] != "~" or text[0] == "~" else f"./{pattern}")


def _fixed(text: str) -> str:
    if (word := _word(text)).pattern:
        raise UnclearCommandError(_EXPANSION)
    return word.text


def _without_substitutions(node: "Node", source: bytes) -> tuple[str, list[Segment]]:
    """The word with a stand-in for `$?`, `$name` and each `$(...)`, and what is inside those."""
    if node.type not in _WORDS:
        raise UnclearCommandError(_EXPANSION)
    text, inner, position = "", list[Segment](), node.start_byte
    for part in node.children if node.type in ("string", "concatenation") else [node]:
        # The grammar counts the spaces before one as part of it.
        written = _text(part, source).lstrip(" ")
        if part.type == "command_substitution" and _SUBSTITUTION.fullmatch(written):
            _check_gaps(part, source, _BETWEEN_COMMANDS)
            for child in part.children[1:-1]:
                inner += _segments(child, source, piped=True)
        elif part.type == "simple_expansion" and _LOCAL.fullmatch(written[1:]):
            inner.append(Segment(local=written[1:]))
        elif (part.type, written) != ("simple_expansion", "$?"):
            continue
        text += source[position : part.end_byte - len(written.encode())].decode() + "0"
        position = part.end_byte
    return text + source[position : node.end_byte].decode(), inner


def _may_vary(before: list[Word], word: Word, inner: list[Segment], *, is_quoted: bool) -> bool:
    """Whether it is neither an option nor a path, whatever is printed into it, even nothing."""
    if before[:1] == [Word("echo")]:
        return is_quoted or not (inner or word.pattern)
    return bool(
        _READS_COMMITS.fullmatch(" ".join(each.text for each in before[:2]))
        and _COMMIT_RANGE.fullmatch(word.text)
        and all(
            _HASH_COMMAND.fullmatch(" ".join(each.texts)) and not (each.varies or each.variables)
            for each in inner
        )
    )


def _message(node: "Node", source: bytes) -> str | None:
    """The text of `"$(cat <<'EOF' ... EOF)"`, in which models pass a commit message."""
    match = _MESSAGE.fullmatch(_text(node, source))
    if not match or not _is_whole_body(match["body"], match["end"]):
        return None
    # The bash of macOS looks for the closing bracket without knowing of here-documents.
    rest, count = match["body"], 1
    brackets = _BRACKETS_IN_LINE if "#" in rest else _BRACKETS
    while count:
        rest, count = brackets.subn("_", rest)
    if ")" in rest or b")" in source[node.end_byte :]:
        return None
    return (match["name"] or "") + match["body"].rstrip("\n")


def _is_whole_body(body: str, end: str) -> bool:
    return not re.search(rf"^\s*{end}", body, re.MULTILINE)


def _redirect(node: "Node", source: bytes) -> Iterator[Segment]:
    text = _text(node, source)
    if _HARMLESS_REDIRECT.fullmatch(text):
        return
    if match := _FILE_REDIRECT.fullmatch(text):
        target = _word(match["target"])
        if not re.search(r"[*?]", target.pattern or ""):
            yield Segment(reads=target) if match["in"] else Segment(writes=target)
            return
    elif text.startswith("<<<"):
        _fixed(text[3:].lstrip(" "))
        yield Segment(reads=Word(""))
        return
    elif node.type == "heredoc_redirect":
        for each in node.children_by_field_name("redirect"):
            yield from _redirect(each, source)
            text = text.replace(f" {_text(each, source)}", "", 1)
        match = _DOCUMENT.fullmatch(text)
        is_last = source[node.end_byte : node.end_byte + 1] in (b"", b"\n")
        if match and is_last and _is_whole_body(match["body"], match["end"]):
            yield Segment(reads=Word(""))
            return
    raise UnclearCommandError("has a redirect that Thermos cannot follow")


def _unquote(match: re.Match[str]) -> str:
    quote, rest = match[0][0], match[0][1:]
    if quote == '"':
        return _ESCAPED_IN_QUOTES.sub(r"\1", rest[:-1])
    return rest[:-1] if quote == "'" else rest.removeprefix("\n")


def _check_gaps(node: "Node", source: bytes, allowed: re.Pattern[bytes]) -> None:
    """The grammar skips some text that a shell would act on."""
    for left, right in pairwise(node.children):
        if not allowed.fullmatch(source, left.end_byte, right.start_byte):
            raise UnclearCommandError(_UNPARSED)


def _text(node: "Node", source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode()
