"""The two sizes at which each scenario is timed, through every interface."""

GROWTH = 10

_USUAL = {
    "entries": (1_000, "entries in a task"),
    "tasks": (500, "stored tasks"),
    "files": (10_000, "files"),
    "skills": (20, "skills"),
    "tools": (50, "MCP tools"),
    "streams": (2, "tasks at once"),
    "others": (40, "inputs of other agents"),
    "repository": (10_000, "files in Git"),
    "edits": (20, "edits in a turn"),
    "rules": (50, "permission rules"),
    "hooks": (2, "hooks for each event"),
    "results": (40, "tool results"),
    "logs": (50, "Claude Code logs"),
    "models": (300, "models"),
}


def sizes_of(scenario: str) -> tuple[int, int]:
    usual = _USUAL[scenario][0]
    return usual, usual * GROWTH


def title_of(scenario: str) -> str:
    usual, large = sizes_of(scenario)
    return f"{usual:,} and {large:,} {_USUAL[scenario][1]}"
