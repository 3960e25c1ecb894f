"""Finds the rules that apply in a workspace: in settings, and in other agents' ignore files."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import Factory, evolve, frozen

from thermos.config.rule_lists import RuleList, from_claude_file, from_layer
from thermos.config.settings import Layer
from thermos.core.secret_files import user_home
from thermos.permissions.allowances import Allowances
from thermos.permissions.denials import Denials, IgnoreFile
from thermos.permissions.path_patterns import PathPatterns, for_ignore_file, for_rules
from thermos.permissions.rules import Effect, Rule, Source, parse_rule
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text, signature
from thermos_protocol.catalog import Problem

IGNORE_FILES = (
    ".clineignore",
    ".cursorignore",
    ".rooignore",
    ".kilocodeignore",
    ".continueignore",
    ".codeiumignore",
    ".windsurfignore",
    ".aiderignore",
    ".aiignore",
    ".aiexclude",
    ".geminiignore",
    ".claudeignore",
)
_INCLUDE = re.compile(r"!include +(\S.*)")
_LARGEST_FILE = 1024 * 1024


@frozen
class RuleSet:
    """A workspace's rules at one moment."""

    denials: Denials = Factory(Denials)
    asks: Denials = Factory(Denials)
    """Ask rules cover what the same deny rules would."""
    allowances: Allowances = Factory(Allowances)
    lists: tuple[RuleList, ...] = ()
    problems: tuple[Problem, ...] = ()


class PermissionFiles:
    """Reads a file again only once it has changed."""

    def __init__(self, workspace: Path, home: Path, environ: Mapping[str, str]) -> None:
        self._workspace, self._home = workspace, home
        self._user_home = user_home(environ)
        self._own_source = Source("the user's settings", workspace, workspace)
        # A workspace inside a repository is bound by the files above it, up to that one's root.
        folders = (workspace, *workspace.parents)
        top = next((i for i, each in enumerate(folders) if os.path.lexists(each / ".git")), 0)
        self._folders, self._beyond = folders[: top + 1], frozenset(folders[top + 1 :])
        claude = Path(environ.get("CLAUDE_CONFIG_DIR") or self._user_home / ".claude")
        label = "~/.claude/settings.json"
        user = RuleList(label, Source(label, claude, workspace), "user", claude / "settings.json")
        # In a container, HOME may still name the closed folder of another user.
        self._claude = [user] * os.access(claude.parent, os.X_OK) + [
            RuleList(self._label(path), Source(self._label(path), folder, folder), "anyone", path)
            for folder in self._folders
            for path in (folder / ".claude/settings.json", folder / ".claude/settings.local.json")
        ]
        self._own: tuple[object, tuple[RuleList, ...]] = (None, ())
        self._held = RuleSet()
        self._ignore_files: dict[str, tuple[object, IgnoreFile, Problem | None]] = {}

    def settings_files(self) -> list[tuple[Path, Source, bool]]:
        """Thermos's own and Claude Code's, each with whether it is the user's or a workspace's."""
        claude = [(x.path, x.source, x.name.startswith("~")) for x in self._claude if x.path]
        return [(self._home / "settings.json", self._own_source, True), *claude]

    def rules(
        self, layers: Callable[[], Sequence[Layer]], consents: Callable[[], Collection[str]]
    ) -> RuleSet:
        stated = (*self._own_lists(layers), *map(from_claude_file, self._claude))
        lists = tuple(each.with_consents(consents) for each in stated)
        if (held := self._held).lists != lists:
            self._held = held = self._compile(lists)
        ignore_files = tuple(x for folder in self._folders for x in self._ignore_files_in(folder))
        denials = evolve(
            held.denials,
            ignore_files=ignore_files,
            ignore_files_in=self._ignore_files_in,
            by_folder={},
        )
        read = list(self._ignore_files.items())
        unread = tuple(x for name, (*_, x) in read if x and os.path.lexists(name))
        return evolve(held, denials=denials, problems=held.problems + unread)

    def _own_lists(self, layers: Callable[[], Sequence[Layer]]) -> tuple[RuleList, ...]:
        source = self._own_source
        try:
            current = layers()
        except ThermosError as error:  # It is reported with the other settings.
            return (RuleList("settings.json", source, "user", fault=str(error)),)
        if self._own[0] != current:
            self._own = (current, tuple(from_layer(x, source, self._home) for x in current))
        return self._own[1]

    def _compile(self, lists: tuple[RuleList, ...]) -> RuleSet:
        rules: dict[Effect, list[Rule]] = {"deny": [], "ask": [], "allow": []}
        problems, files, fault = [], [], None
        for each in lists:
            notes = list(each.notes)
            if why := each.fault or each.excess():
                fault = f"{each.source.label}, which may deny anything until it is mended ({why})"
            for effect, text in each.entries:
                if note := each.why_unused(effect, text):
                    notes.append(note)
                elif (rule := parse_rule(text, each.source)) and not (
                    effect == "allow" and each.consent
                ):
                    rules[effect].append(rule)
            if any(effect != "allow" for effect, _ in each.entries):
                # settings.json also names the organisation, whose rules are in no file here.
                files.append(each.path or self._home / "settings.json")
            path = str(each.path) if each.path else None
            problems += [Problem(each.name, x, path=path) for x in notes]
        return RuleSet(
            evolve(self._covered_by(rules["deny"]), settings_files=tuple(files), fault=fault),
            self._covered_by(rules["ask"]),
            Allowances.of_rules(rules["allow"], self._user_home),
            lists,
            tuple(problems),
        )

    def _covered_by(self, rules: Sequence[Rule]) -> Denials:
        reading, writing = (
            tuple(for_rules([rule for rule in rules if rule.subject == subject], self._user_home))
            for subject in ("read", "write")
        )
        return Denials(tuple(rules), reading, writing)

    def _ignore_files_in(self, folder: Path) -> tuple[IgnoreFile, ...]:
        if folder in self._beyond:
            return ()
        # Asked of every folder on the way to every path, so it makes no objects and raises nothing.
        names = (f"{folder}{os.sep}{name}" for name in IGNORE_FILES)
        return tuple(self._ignore_file(name) for name in names if os.access(name, os.F_OK))

    def _ignore_file(self, name: str) -> IgnoreFile:
        held = self._ignore_files.get(name)
        if held and held[0] == [signature(each) for each in held[1].files]:
            return held[1]
        path = Path(name)
        label, problem = self._label(path), None
        states: dict[Path, object] = {}
        try:
            patterns = tuple(for_ignore_file(path.parent, list(_lines(path, states)), label))
        except (OSError, ThermosError) as error:
            reason = f"cannot be read ({getattr(error, 'strerror', None) or error})"
            patterns = (PathPatterns(path.parent, [("*", f"{label}, which {reason}")]),)
            problem = Problem(label, f"It {reason}, so all of its folder is denied.", path=name)
        file = IgnoreFile(patterns, tuple(states))
        self._ignore_files[name] = (list(states.values()), file, problem)
        return file

    def _label(self, path: Path) -> str:
        inside = path.is_relative_to(self._workspace)
        return (path.relative_to(self._workspace) if inside else path).as_posix()


def _lines(path: Path, states: dict[Path, object]) -> Iterator[str]:
    """Follows Cline's `!include`, and notes the state of each file before it is read."""
    states[path] = signature(path)
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise ThermosError(f"{path.name} is not a text file of at most 1 MB")
    for line in decode_text(path.read_bytes()).split("\n"):
        if not (include := _INCLUDE.match(line)):
            yield line
        elif (other := Path(os.path.normpath(path.parent / include[1].rstrip()))) not in states:
            states[other] = None
            # Windows signs in to a share merely to look at a path on it.
            if other.drive == path.drive and os.path.lexists(other):
                yield from _lines(other, states)
