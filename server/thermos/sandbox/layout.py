"""Works out a command's Layout from its policy and from what is on the disk at this moment."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from thermos.core.secret_files import user_home
from thermos.permissions.denials import Denials
from thermos.sandbox import git
from thermos.sandbox.policy import (
    RUN_PROGRAMS,
    Access,
    Layout,
    SandboxPolicy,
    access_to,
    real,
)
from thermos.sandbox.scan import Finding, Kind, Scanner
from thermos.sandbox.surroundings import hidden_links, on_path, surroundings
from thermos.util.files import upwards

# Thermos runs these outside the sandbox, and an active virtual environment comes first on PATH.
_OWN_PROGRAMS = ("git", "rg", "bash")
_LITERAL_START = re.compile(r"(//|~/|/|)((?:[^*?\[/]+(?:/|$))+)")
_MOST_LINKS = 8
_PROTECTED_KINDS = ("git pointer", "ignore file", "protected")


@frozen
class Survey:
    """What lies in and around the folders that a command may write."""

    places: dict[str, Access]
    """Before anything within them is protected."""
    roots: tuple[Path, ...]
    protected: frozenset[str]
    """No parent is a link. Each may be one itself, or may be missing."""
    unreadable: frozenset[str]
    git_folders: frozenset[Path]
    git_pointers: frozenset[Path]
    may_hold_links: frozenset[Path]
    """Dependency folders, and any other that holds a hard link."""

    def protects(self, path: Path) -> bool:
        folded = {each.casefold() for each in self.protected}
        return path.suffix == ".code-workspace" or not folded.isdisjoint(
            upwards(str(path).casefold())
        )


class Surveyor:
    """For one workspace."""

    def __init__(self, environment: Mapping[str, str], workspace: Path) -> None:
        self._home = user_home(environment)
        self._surroundings = surroundings(environment, workspace)
        self._path = {real(each) for each in on_path(environment)}
        self._scanner = Scanner()

    def survey(self, policy: SandboxPolicy, denials: Denials) -> Survey:
        top, git_folder = git.enclosing_repository(policy.workspace, self._home)
        roots = (policy.workspace, *policy.folders)
        if git_folder and not git_folder.is_relative_to(policy.workspace):
            roots += (git_folder,)
        shown = [*policy.readable, *policy.viewed, *([top] if top and top not in roots else [])]
        places: dict[str, Access] = {**self._surroundings, str(policy.thermos_home): "hide"}
        places |= {str(x): "read" for x in shown if not self._home.is_relative_to(x) and x.exists()}
        places |= {str(each): "read" if policy.read_only else "write" for each in roots}
        places[str(policy.cache)] = "write"

        found = self._scan(roots, denials, policy)
        reads, writes = ({*_named_in_rules(x, denials, self._home)} for x in ("read", "write"))
        inside = {each for each in reads | writes if each.is_relative_to(policy.workspace)}
        for start in inside:
            found |= self._scanner.among_dependencies(start, policy.workspace, denials)
        unreadable = _of_kind("unreadable", found | self._scan(policy.viewed, denials, policy))
        if not denials.is_empty:
            named = reads - inside
            others = [x for x in (*shown, *named) if access_to(str(x), places) == "read"]
            unreadable |= _of_kind("unreadable", self._scan(others, denials, policy))
            readable = (Path(x) for x in self._surroundings if places[x] == "read")
            unreadable |= {x for x in (*named, *readable) if x.exists() and denials.of_path(x)}
        protected = self._protected(policy, denials, found, top or policy.workspace)
        return Survey(
            places | hidden_links(_of_kind("interpreter", found), places),
            roots,
            frozenset(_with_links(protected, places)),
            frozenset(map(os.path.realpath, unreadable)),
            frozenset(_of_kind("git folder", found)),
            frozenset(_of_kind("git pointer", found)),
            frozenset(_of_kind("links", found)),
        )

    def _scan(self, roots: Iterable[Path], denials: Denials, policy: SandboxPolicy) -> set[Finding]:
        skip = {str(policy.thermos_home), str(policy.workspace)}
        return {each for root in roots for each in self._scanner.scan(root, denials, skip)}

    def _protected(
        self, policy: SandboxPolicy, denials: Denials, found: set[Finding], top: Path
    ) -> Iterator[Path]:
        for root in (policy.workspace, *policy.folders):
            yield from (root / name for name in RUN_PROGRAMS)
            within = (each for each in self._path if f"{each}/".startswith(f"{root}/"))
            yield from (folder / name for folder in within for name in _OWN_PROGRAMS)
        # Those in a hidden home folder may be links into the workspace.
        for file in (*denials.settings_files, *git.user_files(self._home)):
            yield from (file, real(file))
        yield from (file for each in denials.ignore_files for file in each.files)
        yield from (path for kind, path in found if kind in _PROTECTED_KINDS)
        worktrees = {git.pointer_in(each): each.parent for each in _of_kind("git pointer", found)}
        for folder in _of_kind("git folder", found):
            usual = folder.parent if folder.is_relative_to(policy.workspace) else top
            yield from git.control_files(folder, worktrees.get(folder, usual), self._home)


def layout_for(survey: Survey, policy: SandboxPolicy, temporary: Path) -> Layout:
    wanted: dict[str, Access] = {**survey.places, str(temporary): "write"}
    wanted |= {x: "read" for x in survey.protected if access_to(x, survey.places) == "write"}
    wanted |= {x: "deny" for x in survey.unreadable if access_to(x, survey.places) != "hide"}
    places: dict[str, Access] = {}
    pinned: set[str] = set()
    for path, access in sorted(wanted.items()):
        outer = access_to(path, places)
        if outer not in (access, "deny") or path == "/tmp":
            places[path] = access
            if outer == "write" and (os.path.lexists(path) or "/.git/" in path):
                parents = upwards(path.rpartition("/")[0])
                pinned.update(x for x in parents if access_to(x, places) == "write")
    store = policy.cache.with_name("pnpm-store")
    return Layout(places, frozenset(pinned - places.keys()), temporary, policy.network, store)


def _of_kind(kind: Kind, found: Iterable[Finding]) -> set[Path]:
    return {path for each, path in found if each == kind}


def _with_links(paths: Iterable[Path], places: Mapping[str, Access]) -> set[str]:
    """Each path that could be written, the links on the way to it, and where its own lead."""
    done: set[str] = set()
    resolved: dict[str, str] = {}
    waiting = [(str(each), 0) for each in paths]
    for named, depth in waiting:
        parent, _, name = named.rpartition("/")
        if parent not in resolved:
            resolved[parent] = os.path.realpath(parent or "/")
            if resolved[parent] != parent:
                waiting += [(each, depth + 1) for each in upwards(parent) if os.path.islink(each)]
        path = os.path.normpath(f"{resolved[parent]}/{name}")
        if path in done or depth > _MOST_LINKS or access_to(path, places) != "write":
            continue
        done.add(path)
        with suppress(OSError):
            if os.path.islink(path):
                waiting.append((os.path.join(resolved[parent], os.readlink(path)), depth + 1))
            else:
                with os.scandir(path) as entries:
                    waiting += [(each.path, depth + 1) for each in entries if each.is_symlink()]
    return done


def _named_in_rules(subject: str, denials: Denials, home: Path) -> Iterator[Path]:
    """Where each rule about paths starts, up to its first wildcard."""
    for rule in denials.rules:
        if rule.subject == subject and (start := _LITERAL_START.match(rule.patterns[0])):
            bases = {"//": Path("/"), "~/": home, "/": rule.source.root, "": rule.source.folder}
            yield real(bases[start[1]] / start[2])
