"""Rules that apply to part of a workspace: nested AGENTS.md files, and rules with globs."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from thermos.inputs.discovery import distinct
from thermos.inputs.document import normalise
from thermos.inputs.globs import compile_globs
from thermos.inputs.links import real_path
from thermos.inputs.loader import Loader
from thermos.inputs.locations import NESTED_RULE_FILES, Location
from thermos.inputs.model import PromptInput
from thermos.inputs.scan import Scan

_LOCATIONS = tuple(Location(name, "rule") for name in NESTED_RULE_FILES)
_NESTED_ID = re.compile(
    rf"rule:(.+?)/(?:{'|'.join(map(re.escape, NESTED_RULE_FILES))})(?:@.+)?", re.IGNORECASE
)


def nested_rules(
    workspace: Path, path: Path | str, consented: Collection[str]
) -> tuple[PromptInput, ...]:
    """The rules in the folders below the root that lead to `path`, outermost first."""
    relative = _relative(workspace, path)
    folders = reversed(relative.parents[:-1]) if relative else ()
    return tuple(rule for folder in folders for rule in _rules_in(workspace, folder, consented))


def nested_rule(workspace: Path, input_id: str, consented: Collection[str]) -> PromptInput | None:
    """Reads again a rule that `nested_rules` returned. None if it is gone."""
    match = _NESTED_ID.fullmatch(input_id)
    if not match or not (folder := _relative(workspace, match[1])):
        return None
    return next((r for r in _rules_in(workspace, folder, consented) if r.id == input_id), None)


def applies_to(rule: PromptInput, relative_path: str) -> bool:
    """Whether the rule's globs match. A rule without globs matches nothing."""
    path = normalise(relative_path).replace("\\", "/").lower()
    return bool(rule.globs) and compile_globs(rule.globs).match_file(path)


def _relative(workspace: Path, path: Path | str) -> Path | None:
    if "\0" in str(path):
        return None
    absolute = Path(os.path.normpath(workspace / path))
    for root in (workspace, real_path(workspace)):
        if absolute.is_relative_to(root):
            return absolute.relative_to(root)
    return None


def _rules_in(workspace: Path, folder: Path, consented: Collection[str]) -> tuple[PromptInput, ...]:
    root = real_path(workspace)
    loader = Loader(root, "workspace", consented)
    loader.load(Scan(root / folder, _LOCATIONS), prefix=f"{folder.as_posix()}/")
    return distinct(loader.inputs)[0]
