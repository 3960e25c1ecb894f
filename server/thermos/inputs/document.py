"""Splits an input file into fields and a body, accepting the loose YAML that other agents do."""

import re
import unicodedata

from attrs import frozen

from thermos.util.files import decode_text, with_lf

_FRONTMATTER = re.compile(r"\A---+\n(.*?)^(?:---+|\.\.\.)$", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"---+\n+[\w-]+ *:")
_KEY = re.compile(r"""["']?([A-Za-z][\w -]{0,200}?)["']?[ \t]*:(.*)""")
_CONTINUATION = re.compile(r"""$|[-\s\[\]{}"']""")
# A comma inside braces or brackets belongs to its item: `*.{ts,tsx}`, `Bash(a, b)`.
_LIST_ITEM = re.compile(r"(?:\{(?:[^{}]|\{[^{}]*\})*\}|\([^()]*\)|[^,\n])+")
_SIMPLE_VALUE = re.compile(r"""(\w[\w .,/-]*)|'([^'\n]*)'|"([^"\\\n]*)\"""")
# A description may run on, unindented, into a dialogue whose lines look like fields.
_DIALOGUE = {"example", "examples", "user", "assistant"}
_ENDS_A_DIALOGUE = {
    "name", "tools", "allowedtools", "disallowedtools", "readonly", "permissionmode", "model",
    "profile", "color", "skills", "hooks", "mcpservers", "memory", "maxturns", "effort", "agent",
    "background", "isolation", "version", "license", "metadata", "arguments", "argumenthint",
    "disablemodelinvocation", "userinvocable", "whentouse", "paths", "globs", "alwaysapply",
    "applyto", "prompt", "systemprompt", "instructions",
}  # fmt: skip


@frozen
class Field:
    value: str | tuple[str, ...]
    line: int
    name: str
    """As written."""


@frozen
class Document:
    body: str
    fields: dict[str, Field]
    """By lower-case name without separators: `allowedtools`."""
    faults: tuple[tuple[int, str], ...] = ()

    def field(self, *keys: str) -> Field | None:
        """The first of these that has a value."""
        present = (self.fields[key] for key in keys if key in self.fields)
        return next((field for field in present if field.value not in ("", "null", "~")), None)

    def text(self, *keys: str) -> str:
        value = field.value if (field := self.field(*keys)) else ""
        return value if isinstance(value, str) else ", ".join(value)


def list_items(field: Field) -> tuple[str, ...]:
    """A YAML list, or items separated by commas."""
    text = field.value if isinstance(field.value, str) else "\n".join(field.value)
    if isinstance(field.value, str) and text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = (item.strip().removeprefix("- ").strip(" \"'“”") for item in _LIST_ITEM.findall(text))
    return tuple(item for item in items if item)


def normalise(text: str) -> str:
    """The same text whatever its line endings, BOM, accent encoding and trailing blank space."""
    lines = with_lf(unicodedata.normalize("NFC", text.lstrip("\ufeff"))).split("\n")
    return "\n".join(map(str.rstrip, lines)).strip("\n")


def parse(data: bytes, *, is_yaml: bool = False) -> Document:
    decoded = decode_text(data)
    text = normalise(decoded)
    first_line = 1 + decoded[: len(decoded) - len(decoded.lstrip())].count("\n")
    if match := _FRONTMATTER.match(text):
        fields, faults = _read_fields(match[1], first_line + 1)
        if fields or not match[1].strip():
            return Document(text[match.end() :].lstrip("\n"), fields, faults)
    if is_yaml:
        return Document("", *_read_fields(text, first_line))
    if _OPENING.match(text):
        return Document(text, {}, ((first_line, "The frontmatter has no closing `---` line."),))
    return Document(text, {})


def _read_fields(
    text: str, first_line: int
) -> tuple[dict[str, Field], tuple[tuple[int, str], ...]]:
    """Reads each top-level entry alone, so that one that is not YAML spoils no other."""
    entries: list[tuple[int, str, list[str]]] = []
    faults, open_examples = [], 0
    lines = text.split("\n")
    content = [line for line in lines if line and not line.lstrip().startswith("#")]
    indent = content[0][: -len(content[0].lstrip())] if content else ""
    for number, indented in enumerate(lines, first_line):
        line = indented.removeprefix(indent)
        describes = bool(entries) and _plain(entries[-1][1]) == "description"
        match = _KEY.fullmatch(line)
        if describes and _runs_on(entries[-1][2][0], match, open_examples):
            entries[-1][2].append(line)
        elif line.startswith(("#", "---", "%", "...", "```")):
            continue
        elif match:
            entries.append((number, match[1], [match[2].strip()]))
            open_examples = 0
        elif describes or (entries and _CONTINUATION.match(line)):
            entries[-1][2].append(line)
        elif line and not line.lstrip().startswith("#"):
            faults.append((number, "This line should have the form `name: value`."))
        open_examples += line.lower().count("<example") - line.lower().count("</example")
    fields = {
        _plain(name): Field(_read_value(_plain(name), lines), number, name)
        for number, name, lines in entries
    }
    return fields, tuple(faults[:1])


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def _runs_on(opening: str, field: re.Match[str] | None, open_examples: int) -> bool:
    key = _plain(field[1]) if field else ""
    if key in _ENDS_A_DIALOGUE or not opening[:1].isalnum():
        return False
    return key in _DIALOGUE or open_examples > 0


def _read_value(key: str, lines: list[str]) -> str | tuple[str, ...]:
    # YAML allows neither tabs nor the no-break spaces of pasted text as indentation.
    indented = (re.sub(r"^\s+", lambda m: " " * len(m[0].expandtabs(2)), line) for line in lines)
    raw = "\n".join(indented)
    if key == "description" and raw[:1].isalnum():
        return raw.strip()  # As YAML, `Fixes #12` would lose its end to a comment.
    if simple := _SIMPLE_VALUE.fullmatch(raw.strip()):  # Most are, and PyYAML is slow.
        return simple[simple.lastindex or 0].strip()
    import yaml

    try:
        # BaseLoader builds only strings, lists and maps, so `name: no` stays a name.
        value = yaml.load(f"key: {raw}\n", yaml.BaseLoader)["key"]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return raw.strip()
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(dict.fromkeys(value))
    return raw.strip()
