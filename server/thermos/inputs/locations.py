"""Every place that an input can live. Discovery and watching both follow from these tables."""

from typing import Literal

from attrs import frozen

from thermos.inputs.model import InputKind, Style

FileSource = Literal[
    "prompt_input_file", "mcp_registry", "profile_catalog", "settings", "capability_mutation"
]

SKILL_FILE = "skill.md"

_MARKDOWN = (".md", ".markdown")
_RULES = (*_MARKDOWN, ".mdc", ".txt")
_SUBAGENTS = (*_MARKDOWN, ".yaml", ".yml")


@frozen
class Location:
    """A place where one kind of input may be kept."""

    path: str
    """Under a root, in any letter case."""
    kind: InputKind | None = None
    """None for a file that is watched here and read elsewhere."""
    suffixes: tuple[str, ...] = ()
    """For a folder: how the names of its inputs end. Empty for a single file."""
    may_be_file: bool = False
    """For a folder: one file of the same name will do."""
    skip: tuple[str, ...] = ()
    """Subfolders that hold something else."""
    opt_in: bool = False
    """Its rules load on request unless their frontmatter says when they apply."""
    source: FileSource = "prompt_input_file"
    style: Style = "thermos"
    replaces: str | None = None
    """A file beside it that is not read while this one has text."""
    unused: str | None = None
    """For what another agent keeps here: why Thermos only lists it."""

    def holds(self, name: str) -> bool:
        """Whether a file of this name, in this folder, is an input."""
        lower = name.lower()
        return lower == SKILL_FILE if self.kind == "skill" else lower.endswith(self.suffixes)


def skills(path: str, style: Style = "thermos") -> Location:
    return Location(path, "skill", (SKILL_FILE,), style=style)


def workflows(path: str, style: Style = "thermos") -> Location:
    suffixes = (".prompt.md",) if style == "copilot" else _MARKDOWN
    return Location(path, "workflow", suffixes, style=style)


def subagents(path: str, style: Style = "thermos") -> Location:
    return Location(path, "subagent", _SUBAGENTS, style=style)


def _servers(path: str) -> Location:
    return Location(path, source="mcp_registry")


def _instructions(path: str) -> Location:
    return Location(path, "rule", (".instructions.md",), opt_in=True, style="copilot")


_HOOKS = "Thermos runs only the hooks in its own and Claude Code's settings.json."
_OUTPUT_STYLES = "Thermos has no output styles. Put the text in a rule."
_CODEX = {
    "config.toml": "Thermos does not read Codex's settings. Define its MCP servers in mcp.json.",
    "agents": "Thermos does not read subagents that are written in TOML.",
    "rules": "Thermos does not read Codex's command rules. State them under permissions.",
}
_OTHER_AGENT = "Thermos does not read this agent's files. Import a rule with @ in CLAUDE.md."
_NESTED = "Thermos reads these only in the workspace's root and the folders above it."

_AGENTS_FILES = (
    Location("AGENTS.override.md", "rule", replaces="AGENTS.md"),
    Location("AGENTS.md", "rule"),
)
CLAUDE_FILES = tuple(
    Location(path, "rule", style="claude")
    for path in ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
)
_CLAUDE_RULES = Location(".claude/rules", "rule", _RULES, style="claude")
_CURSOR_RULES = Location(".cursor/rules", "rule", _RULES, opt_in=True, style="cursor")

HOME_LOCATIONS = (
    Location("AGENTS.md", "rule"),
    Location("rules", "rule", _RULES),
    skills("skills"),
    workflows("workflows"),
    subagents("subagents"),
    _servers("mcp.json"),
    Location("profiles.json", source="profile_catalog"),
    Location("settings.json", source="settings"),
    Location("toggles.json", source="capability_mutation"),
)

WORKSPACE_LOCATIONS = (
    *_AGENTS_FILES,
    *CLAUDE_FILES,
    Location(".agents/rules", "rule", _RULES),
    _CLAUDE_RULES,
    Location(
        ".clinerules", "rule", _RULES, may_be_file=True, skip=("workflows", "hooks", "skills")
    ),
    Location(".cursorrules", "rule"),
    _CURSOR_RULES,
    Location(".windsurfrules", "rule"),
    Location(".github/copilot-instructions.md", "rule"),
    _instructions(".github/instructions"),
    skills(".agents/skills"),
    skills(".claude/skills", "claude"),
    skills(".clinerules/skills", "plain"),
    skills(".cline/skills", "plain"),
    skills(".codex/skills", "codex"),
    skills(".cursor/skills", "cursor"),
    skills(".github/skills", "copilot"),
    workflows(".agents/workflows"),
    workflows(".clinerules/workflows", "plain"),
    workflows(".claude/commands", "claude"),
    workflows(".cursor/commands", "cursor"),
    workflows(".github/prompts", "copilot"),
    subagents(".agents/subagents"),
    subagents(".claude/agents", "claude"),
    subagents(".cursor/agents", "cursor"),
    subagents(".github/agents", "copilot"),
    subagents(".github/chatmodes", "copilot"),
    *map(_servers, ("mcp.json", ".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json")),
    Location(".claude/output-styles", unused=_OUTPUT_STYLES),
    *(Location(f".codex/{path}", unused=why) for path, why in _CODEX.items()),
    *(
        Location(path, unused=_HOOKS)
        for path in (
            ".clinerules/hooks",
            ".codex/hooks.json",
            ".cursor/hooks.json",
            ".github/hooks",
        )
    ),
    *(Location(path, unused=_OTHER_AGENT) for path in ("GEMINI.md", ".roo", ".windsurf")),
)

# In a folder below the workspace's root.
NESTED_LOCATIONS = (
    *_AGENTS_FILES,
    *CLAUDE_FILES,
    _CLAUDE_RULES,
    _CURSOR_RULES,
    *(Location(path, unused=_NESTED) for path in (".agents/skills", ".claude/skills")),
)

_PROFILE = "Thermos does not read an editor's profile. Copy these to THERMOS_HOME to use them."
PROFILE_LOCATIONS = tuple(
    Location(path, unused=_PROFILE)
    for path in (
        "prompts",
        "mcp.json",
        "globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    )
)

# By folder in the user's home.
USER_LOCATIONS = {
    "Documents/Cline": (
        Location("Rules", "rule", _RULES),
        workflows("Workflows", "plain"),
        Location("Hooks", unused=_HOOKS),
    ),
    ".cline": (skills("skills", "plain"),),
    ".copilot": (
        Location("copilot-instructions.md", "rule"),
        _instructions("instructions"),
        skills("skills", "copilot"),
        subagents("agents", "copilot"),
        Location("mcp-config.json", unused="Define these MCP servers in Thermos's mcp.json."),
    ),
    ".cursor": (
        skills("skills", "cursor"),
        workflows("commands", "cursor"),
        subagents("agents", "cursor"),
        _servers("mcp.json"),
        Location("hooks.json", unused=_HOOKS),
    ),
    ".codex": (
        *_AGENTS_FILES,
        skills("skills", "codex"),
        workflows("prompts", "codex"),
        *(Location(path, unused=why) for path, why in _CODEX.items()),
        Location("hooks.json", unused=_HOOKS),
    ),
    ".agents": (skills("skills"),),
    ".claude": (
        Location("CLAUDE.md", "rule", style="claude"),
        Location("rules", "rule", _RULES, style="claude"),
        skills("skills", "claude"),
        workflows("commands", "claude"),
        subagents("agents", "claude"),
        Location("settings.json"),
        Location("plugins/installed_plugins.json"),
        Location("output-styles", unused=_OUTPUT_STYLES),
    ),
}
