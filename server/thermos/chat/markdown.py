"""Markdown that is still arriving, cut into its finished blocks and the unfinished one."""

import re
from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from thermos.util.files import with_lf

# Rich would drop HTML, such as List<T>, and the addresses of images and references.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["strikethrough", "table"])
    .disable(["image", "reference"])
)
_BLOCK_PARSER = (
    MarkdownIt("commonmark", {"html": False}).enable("table").disable(["inline", "reference"])
)
_LONG_LINES, _MOST_LINES, _MOST_PARSED_LINES = 30, 150, 400
_LIVE_CHARACTERS, _MOST_STYLED_CHARACTERS = 6_000, 20_000
_DEEPEST = 16
"""Soon after, the parser drops text."""
_LINE = re.compile(r".*\n")


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """With no margin, and long lines left for the terminal to wrap, so that it copies well."""
        code = str(self.text).rstrip().expandtabs(4)
        text = Syntax(code, self.lexer_name, theme="ansi_dark").highlight(code)
        text.rstrip()
        is_nested = options.max_width < console.width
        yield from (text,) if is_nested else text.render(console, end="\n")


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # A link's address stays in sight.
        self.parsed = _PARSER.parse(text)


def _styled(text: str) -> RenderableType:
    if len(text) <= _MOST_STYLED_CHARACTERS:
        styled = _Markdown(text)
        if all(each.level <= _DEEPEST for each in styled.parsed):
            return styled
    return Text(text)


class Block:
    """Begins with an empty line only where one is wanted. Rich adds some of its own."""

    def __init__(self, text: str, *, is_spaced: bool) -> None:
        self._text, self._is_spaced = text, is_spaced

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self._is_spaced:
            yield ""
        lines = [*Segment.split_lines(console.render(_styled(self._text), options))]
        filled = [n for n, line in enumerate(lines) if any(each.text.strip() for each in line)]
        for line in lines[filled[0] : filled[-1] + 1] if filled else ():
            yield from (*line, Segment.line())


class MarkdownStream:
    """Each finished part is given once, so the work for each piece does not grow with the reply."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._is_spaced = True

    def add(self, text: str) -> Iterator[RenderableType]:
        whole, newline, self._partial = (self._partial + text).rpartition("\n")
        self._lines += _LINE.findall(with_lf(whole + newline))
        while newline and (parts := self._take_finished()):
            yield from parts

    def finish(self) -> Iterator[RenderableType]:
        yield from self.add("\n")
        if (rest := "".join(self._lines)).strip():
            yield Block(rest, is_spaced=self._is_spaced)

    def unfinished(self) -> RenderableType | None:
        text = "".join(self._lines) + self._partial
        if len(text) > _LIVE_CHARACTERS:  # Its first line says what kind of block it is.
            text = "".join(self._lines[:1])[-100:] + text[-_LIVE_CHARACTERS:]
        return Block(text, is_spaced=self._is_spaced) if text.strip() else None

    def _take_finished(self) -> list[Block]:
        tokens = _BLOCK_PARSER.parse("".join(self._lines[:_MOST_PARSED_LINES]))
        blocks = [(each, each.map[0]) for each in tokens if each.level == 0 and each.map]
        if len(blocks) > 1:
            return [self._take(blocks[-1][1], "")]
        if blocks and len(self._lines) > _LONG_LINES:
            return self._take_part_of(*blocks[0], tokens)
        return []

    def _take_part_of(self, block: Token, start: int, tokens: list[Token]) -> list[Block]:
        """A long block would otherwise scroll out of sight before it is printed."""
        assert block.map
        end, lines = block.map[1], self._lines
        if block.type.endswith("list_open"):
            last = [each.map[0] for each in tokens if each.level == 1 and each.map][-1]
            cuts, again = [last] * (last > start), ""
        elif block.type == "fence":
            # Before an unindented line after a gap, a string or a comment is rarely still open.
            inner = range(start + 3, end - 1)
            cuts = [n for n in inner if not lines[n - 1].strip() and lines[n][0].strip()]
            again = lines[start]
        else:
            cuts, again = [], "".join(lines[start : start + 2]) * (block.type == "table_open")
        if not cuts and len(lines) > _MOST_LINES:
            cuts = [min(end - 1, len(lines) - 1)] if end - start > _LONG_LINES else [end]
            again *= end - start > _LONG_LINES
        if not cuts:
            return []
        return [self._take(cuts[-1], again, is_spaced_after=not lines[cuts[-1] - 1].strip())]

    def _take(self, count: int, again: str, *, is_spaced_after: bool = True) -> Block:
        """`again` opens the rest of a block that has been cut."""
        block = Block("".join(self._lines[:count]), is_spaced=self._is_spaced)
        self._lines[:count] = _LINE.findall(again)
        self._is_spaced = is_spaced_after
        return block
