"""The environment note: everything per-turn, kept out of the system prompt."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from thermos.prompt.markup import tagged
from thermos.store.entries import NoteFacts

_LISTED_FILES = 20
_MODES = {
    "plan": "Mode: Plan. Investigate and propose; edits and changing commands are refused.",
    "act": "Mode: Act. Planning is over: you may now edit files and run commands.",
}


def _listed(paths: Sequence[str]) -> str:
    # A file name may hold a line break, which would pass for another line of the note.
    names = ", ".join(" ".join(path.splitlines()) for path in paths[:_LISTED_FILES])
    more = len(paths) - _LISTED_FILES
    return f"{names} and {more} more" if more > 0 else names or "none"


def _news(told: NoteFacts, facts: NoteFacts) -> Iterator[str]:
    if facts.workspace and facts.workspace != told.workspace:
        yield f"Workspace: {_listed([facts.workspace])}"
    if facts.mode != told.mode:
        yield _MODES[facts.mode]
    if facts.active_file != told.active_file:
        yield f"Active file: {_listed([facts.active_file] if facts.active_file else [])}"
    if facts.open_files != told.open_files:
        yield f"Open files: {_listed(facts.open_files)}"
    changed = [
        path for path, state in facts.changed_files.items() if told.changed_files.get(path) != state
    ]
    if changed:
        yield f"Changed since you last read them: {_listed(changed)}"


def render_note(now: float, told: NoteFacts, facts: NoteFacts) -> str:
    local = datetime.fromtimestamp(now).astimezone()
    time = f"Time: {local.isoformat(timespec='minutes')} ({local.tzname()})"
    return tagged("environment", "\n".join([time, *_news(told, facts)]))
