"""What the frontmatter of a rule, skill, workflow or subagent means."""

from functools import lru_cache
from typing import TYPE_CHECKING

from attrs import Factory, evolve, frozen

from thermos.inputs.document import Document, list_items, normalise
from thermos.inputs.model import InputKind, PromptInput, Unused
from thermos.inputs.placeholders import unfillable
from thermos.inputs.tool_names import COPILOT_SETS, entries, translate
from thermos.permissions.path_patterns import compiled
from thermos.permissions.rules import excess_of
from thermos_protocol.catalog import Problem

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


MAX_DESCRIPTION_CHARS = 4096
MAX_NAME_CHARS = 128
MAX_PATTERNS = 256
_LONGEST_GLOB, _MOST_BRACES = 1_000, 16
_EVERY_FILE = {"*", "**", "**/*"}
_TRUE = {"true", "yes", "on", "y", "1"}
_FALSE = {"false", "no", "off", "n", "0"}
_READING_TOOLS = ("read_file", "list_files", "search")

# These change nothing that any agent does.
_LABELS = (
    "name description title version author authors license metadata compatibility tags keywords "
    "category color"
)
_NAMED = (
    "hooks tools allowedtools disallowedtools whentouse arguments argumenthint userinvocable "
    "userinvokable disablemodelinvocation hidefromslashcommandtool prompt systemprompt instructions"
)
_USED: dict[InputKind, str] = {
    "rule": "hooks paths globs applyto alwaysapply",
    "skill": _NAMED,
    "workflow": _NAMED,
    "subagent": f"{_NAMED} profile model readonly skills infer",
}
# Fields that are used only with one of these values, which mostly say what Thermos does anyway.
_USED_VALUES = {
    "model": ("inherit",),
    "permissionmode": ("plan", "default", "manual"),
    "agent": ("agent", "ask", "edit"),
    "mode": ("agent", "ask", "edit"),
}


@frozen
class Remarks:
    """What there is to say about one file."""

    _about: PromptInput
    problems: list[Problem] = Factory(list)
    unused: list[Unused] = Factory(list)

    def fault(self, line: int | None, message: str) -> None:
        self.problems.append(Problem(self._about.file, message, line, str(self._about.path)))

    def omit(self, line: int | None, reason: str, detail: str = "") -> None:
        place = Problem(self._about.source, detail, line, str(self._about.path))
        self.unused.append(Unused(reason, place))


def command_name(name: str) -> str:
    """A name that can be typed after a slash."""
    return "-".join(normalise(name).split())[:MAX_NAME_CHARS]


def describe(description: str, body: str) -> str:
    """One line for the index: the description, or else how the body starts."""
    line = " ".join(description.split()) or body.partition("\n")[0].lstrip("# ")[:200]
    return line[:MAX_DESCRIPTION_CHARS]


def as_rule(blank: PromptInput, document: Document, opt_in: bool, remarks: Remarks) -> PromptInput:
    rule = evolve(blank, body=document.body)
    _note_unused_fields(blank, document, remarks)
    always = document.text("alwaysapply").lower()
    patterns = document.field("paths", "globs", "applyto")
    globs = list_items(patterns) if patterns else ()
    excludes = any(glob.startswith("!") for glob in globs)
    if always in _TRUE or (_EVERY_FILE.intersection(globs) and not excludes):
        return rule
    if patterns and globs:
        try:
            compile_globs(globs)
        except ValueError:
            remarks.fault(
                patterns.line,
                f"The file patterns are not valid, are too large, or expand to more than "
                f"{MAX_PATTERNS}, so the rule always applies.",
            )
            return rule
        return evolve(rule, globs=globs)
    if document.fields and (always or patterns or opt_in or blank.file.lower().endswith(".mdc")):
        return evolve(rule, on_request=True, description=_description(document, rule.body, remarks))
    return rule


def as_named(blank: PromptInput, document: Document, remarks: Remarks) -> PromptInput:
    """A skill, workflow or subagent. Only Copilot lets a workflow's frontmatter name it."""
    kind, style = blank.kind, blank.style
    declared = command_name(document.text("name")) * (kind != "workflow" or style == "copilot")
    name = declared or blank.name
    body = document.body or normalise(document.text("prompt", "systemprompt", "instructions"))
    _note_unused_fields(blank, document, remarks)
    named = evolve(
        _with_tools(blank, document, remarks),
        id=f"{kind}:{name}",
        name=name,
        aliases=(blank.name, *blank.aliases),
        body=body,
        description=_description(document, body, remarks),
        by_model=_is_for_model(blank, document),
        by_user=document.text("userinvocable", "userinvokable").lower() not in _FALSE,
        argument_names=entries(_items(document, "arguments")),
        argument_hint=document.text("argumenthint"),
        profile=document.text("profile") or None,
        model=document.text("model") or None,
        skills=_items(document, "skills"),
    )
    if names := unfillable(named):
        remarks.omit(None, "Thermos has no value for these placeholders.", ", ".join(names))
    return named


def _items(document: Document, key: str) -> tuple[str, ...]:
    return list_items(field) if (field := document.field(key)) else ()


def _is_for_model(blank: PromptInput, document: Document) -> bool:
    if blank.kind == "workflow" and blank.style in ("codex", "copilot", "cursor"):
        return False  # In those tools only the user can start one.
    hidden = document.text("disablemodelinvocation", "hidefromslashcommandtool").lower() in _TRUE
    return not hidden and document.text("infer").lower() not in _FALSE


def _note_unused_fields(blank: PromptInput, document: Document, remarks: Remarks) -> None:
    used = f"{_LABELS} {_USED[blank.kind]}".split()
    for key, field in document.fields.items():
        value = document.text(key).lower()
        if value and key not in used and value not in _USED_VALUES.get(key, ()):
            remarks.omit(field.line, f"Thermos does not use the field {field.name}.")


def _description(document: Document, body: str, remarks: Remarks) -> str:
    description = f"{document.text('description')} {document.text('whentouse')}"
    if len(" ".join(description.split())) > MAX_DESCRIPTION_CHARS:
        field = document.field("description", "whentouse")
        reason = f"The description was cut at the limit of {MAX_DESCRIPTION_CHARS:,} characters."
        remarks.omit(field.line if field else None, reason)
    return describe(description, body)


def _with_tools(blank: PromptInput, document: Document, remarks: Remarks) -> PromptInput:
    """`allowed-tools` approves in advance, except on a subagent, where it can only be a limit."""
    is_subagent, tools = blank.kind == "subagent", None
    limit = document.field("tools", "allowedtools") if is_subagent else document.field("tools")
    if limit and blank.style == "claude" and not is_subagent:
        remarks.omit(limit.line, "The field tools limits only a subagent, as in Claude Code.")
    elif limit and "*" not in (names := list_items(limit)):
        sets = COPILOT_SETS if blank.style == "copilot" else {}
        tools, unknown = translate(sets.get(name, name) for name in names)
        if unknown:
            remarks.omit(limit.line, "These tools have no match in Thermos.", ", ".join(unknown))
    elif not limit and document.text("agent", "mode").lower() == "ask":
        tools = _READING_TOOLS
    names_tools = limit or document.field("disallowedtools")
    must_opt_in = is_subagent and blank.style == "thermos" and not names_tools
    return evolve(
        blank,
        tools=tools,
        refused=translate(_items(document, "disallowedtools"))[0],
        allowed=() if is_subagent else entries(_items(document, "allowedtools")),
        read_only=(document.text("readonly") or str(must_opt_in)).lower() in _TRUE
        or document.text("permissionmode").lower() == "plan",
    )


@lru_cache(maxsize=1024)
def compile_globs(globs: tuple[str, ...]) -> "GitIgnoreSpec":
    """Gitignore syntax with braces, for lower-case paths. Raises ValueError if it is unusable."""
    import bracex

    # Rules written on Windows separate folders with backslashes.
    cleaned = [glob.lower().replace("\\", "/").removeprefix("./") for glob in globs]
    if any(len(glob) > _LONGEST_GLOB or glob.count("{") > _MOST_BRACES for glob in cleaned):
        raise ValueError("too large")
    try:
        patterns = list(bracex.iexpand("{" + ",".join(cleaned) + ",}", limit=MAX_PATTERNS + 1))
    except (bracex.ExpansionLimitException, RecursionError) as error:
        raise ValueError("too many patterns") from error
    if any(map(excess_of, patterns)):
        raise ValueError("too large")
    # `app/[id]/page.tsx` is more often a route than a character class, so it matches as both.
    literal = [pattern.replace("[", r"\[") for pattern in patterns if "[" in pattern]
    return compiled(literal + patterns)
