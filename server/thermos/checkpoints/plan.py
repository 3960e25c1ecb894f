"""Decides what undoing some spans does to each file, and what the user must be asked or told."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from attrs import Factory, frozen

from thermos.checkpoints import snapshots, stamps, worktree
from thermos.checkpoints.access import FOLDER, Access
from thermos.checkpoints.git.shadow import EMPTY_BLOB, Shadow
from thermos.checkpoints.snapshots import UNRECORDED, Edit, Snapshot, same
from thermos.checkpoints.span import Span
from thermos.checkpoints.stamps import Stamp, folders_of, renamed

_NAMED_IN_FOLDER = 5


@frozen
class RestorePlan:
    """What a rewind would change, and what it would leave."""

    edits: tuple[Edit, ...] = ()
    conflicts: frozenset[str] = frozenset()
    """The paths where a restore would or might discard someone else's change."""
    unsure: frozenset[str] = frozenset()
    """Those among the conflicts where it only might."""
    blocked: tuple[str, ...] = ()
    """Left alone: restoring them might destroy something that cannot be brought back."""
    unrecorded: tuple[str, ...] = ()
    """Changed, but no snapshot holds them."""
    folders: Mapping[str, Access] = Factory(dict)
    """As they were, for those that must be made again."""
    is_partial: bool = False
    """It was made from partial snapshots alone."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(edit.path for edit in self.edits)


class Planner:
    def __init__(self, shadow: Shadow, spans: Sequence[Span]) -> None:
        self._shadow, self._workspace, self._spans = shadow, shadow.workspace, spans
        self._first: dict[str, Edit] = {}
        self._last: dict[str, tuple[Edit, Span]] = {}
        self._others: set[str] = set()
        self._unsure: set[str] = set()
        self._unrecorded: dict[str, Stamp | None] = {}
        """Each file that changed unrecorded, with the stamp that it had before."""
        self._folders: dict[str, Access] = {}
        for span in spans:
            self._add(span)

    def _add(self, span: Span) -> None:
        self._others.update(span.stored.user_saved)
        for path, (old, new) in span.unrecorded.items():
            if path not in self._first:
                self._unrecorded.setdefault(path, old)
                if new is None and not span.is_own(Edit(path, UNRECORDED, None)):
                    self._unsure.add(path.removesuffix("/"))
        for edit in span.edits:
            if edit.path in self._last and self._differs(edit.path, edit.old, span.before):
                self._others.add(edit.path)
            if not span.is_own(edit):
                self._unsure.add(edit.path)
            for folder in folders_of(edit.path) if edit.old else ():
                if known := span.before.access.of(folder, FOLDER):
                    self._folders.setdefault(folder, known)
            self._first.setdefault(edit.path, edit)
            self._last[edit.path] = (edit, span)

    def _differs(self, path: str, version: snapshots.Version | None, later: Snapshot) -> bool:
        """Whether it is no longer as the last span to change it left it."""
        edit, span = self._last[path]
        if edit.new == UNRECORDED:
            return span.after.stamps.paths.get(path) != later.stamps.paths.get(path)
        return not same(edit.new, version)

    @property
    def paths(self) -> Collection[str]:
        return self._first

    def plan(self, now: Snapshot, unsaved: Collection[str]) -> RestorePlan:
        """`now` was asked to record the paths."""
        current = snapshots.versions(self._shadow, now, self._first)
        edits, blocked = dict[str, Edit](), set[str]()
        for path, first in self._first.items():
            if path not in current and path in now.left_out:
                blocked.add(path)
            elif not same(current.get(path), first.old):
                edits[path] = Edit(path, current.get(path), first.old)
                if self._differs(path, current.get(path), now):
                    self._others.add(path)
        if any(span.unrecorded or span.removed_unseen() for span in self._spans):
            self._move_back(edits, now)
        blocked = self._spread(blocked | self._only_copies(edits, now), edits)
        edits = {path: edit for path, edit in edits.items() if path not in blocked}
        others = self._others.union(unsaved)
        others = conflicts = others and self._spread(others, edits) & edits.keys()
        if self._unsure:
            conflicts = self._spread(others | self._unsure, edits) & edits.keys()
        return RestorePlan(
            tuple(edits[path] for path in sorted(edits)),
            frozenset(conflicts),
            frozenset(conflicts - others),
            tuple(sorted(blocked)),
            _shortened(self._left_changed(edits), now),
            self._folders,
            now.only is not None,
        )

    def _left_changed(self, edits: dict[str, Edit]) -> list[str]:
        """The unrecorded files that will not be as they were."""
        stamp_after = self._stamps_after(edits)
        named = {p for span in self._spans for p in span.removed_unseen() if not stamp_after(p)}
        for path, old in self._unrecorded.items():
            if (new := stamp_after(path)) != old and not (old == () and new):
                named.add(path)
        return list(named)

    def _stamps_after(self, edits: dict[str, Edit]) -> Callable[[str], Stamp | None]:
        """Gives the stamp that a path will have after the edits."""
        homes = {edit.source: edit.path for edit in edits.values() if edit.source}
        sources = {home: source for source, home in homes.items()}

        def stamp_after(path: str) -> Stamp | None:
            if (source := renamed(path, sources)) != path:
                return stamps.stamp(self._workspace, source)
            if path in edits:
                return () if edits[path].new else None
            return stamps.stamp(self._workspace, path) if renamed(path, homes) == path else None

        return stamp_after

    def _move_back(self, edits: dict[str, Edit], now: Snapshot) -> None:
        """A file that was moved to or from an unrecorded name goes back the same way."""
        places = {stamps.stamp(self._workspace, path): path for path in edits}
        places |= {stamp: path for path, stamp in now.stamps.paths.items()}
        homes: dict[str, str] = {}
        for span in self._spans:
            for path, stamp in span.before.stamps.paths.items():
                is_gone = path not in span.after.stamps.paths and path not in self._first
                if is_gone and stamp in places:
                    homes.setdefault(places[stamp], path)
        missing = {e.new.blob: e.path for e in edits.values() if e.new and not e.old}
        missing.pop(EMPTY_BLOB, None)
        for path, old in self._unrecorded.items() if missing else ():
            if old is None and (blob := worktree.blob_at(self._workspace / path) or "") in missing:
                homes.setdefault(path, missing.pop(blob))
        busy = {folder for path in edits for folder in folders_of(path)}
        moved = set[str]()
        for place, home in sorted(homes.items()):
            source, path = place.removesuffix("/"), home.removesuffix("/")
            ways = {*folders_of(f"{source}/"), *folders_of(f"{path}/")}
            is_nested = f"{source}/" in folders_of(path) or f"{path}/" in folders_of(source)
            is_free = not os.path.lexists(self._workspace / path) and moved.isdisjoint(ways)
            if is_free and not is_nested and busy.isdisjoint((place, home)):
                moved.update((f"{source}/", f"{path}/"))
                version = edits[path].new if path in edits else UNRECORDED
                edits[path] = Edit(path, None, version, source)
                edits.setdefault(source, Edit(source, UNRECORDED, None))

    def _only_copies(self, edits: dict[str, Edit], now: Snapshot) -> set[str]:
        """The files that may be all that is left of an unrecorded one, as after `gzip .env`."""
        stamp_after = self._stamps_after(edits)
        noted = {each for span in self._spans for each in span.before.stamps.files()}
        gone = {
            (path, stamp)
            for path, stamp in noted - set(now.stamps.files())
            if (path in self._unrecorded or path not in self._first) and stamp_after(path) != stamp
        }
        sizes = {stamp[0] for path, stamp in gone if stamp and path[-1] != "/"} - {0}
        lost = {
            span: [path for path in span.removed_unseen() if not stamp_after(path)]
            + [
                path
                for path, (old, new) in span.unrecorded.items()
                if (path, old) in gone and (new is None or span.names(path))
            ]
            for span in self._spans
        }
        all_lost = [path for paths in lost.values() for path in paths]
        all_lost += [path for path, _ in gone if not stamp_after(path)]
        if not (gone or all_lost):
            return set()
        safe = {edit.new.blob for edit in edits.values() if edit.new} | {EMPTY_BLOB}
        safe.update(
            blob for path, _, blob in snapshots.files(self._shadow, now) if path not in edits
        )
        held, sources = set(), {edit.source for edit in edits.values()}
        for span in self._spans:
            had_lost = bool(lost[span]) or any(map(span.has_read, all_lost))
            for path in span.derived & edits.keys() - sources:
                edit = edits[path]
                if edit.old and edit.old.blob not in safe:
                    is_copy, is_new = span.is_copy(path), edit.new is None
                    size = (stamps.stamp(self._workspace, path) or (0,))[0]
                    is_likely = had_lost or size in sizes
                    is_possible = is_copy and bool(all_lost)
                    if (is_likely and (is_copy or is_new)) or (is_possible and is_new):
                        held.add(path)
                    elif is_likely or is_possible:
                        self._unsure.add(path)
        return held

    def _spread(self, paths: Iterable[str], edits: dict[str, Edit]) -> set[str]:
        """Adds what must stay if these do: their copies, and what they are in the way of."""
        staying, count = set(paths), -1
        while count < len(staying):
            count = len(staying)
            blobs = {
                e.old.blob for s in self._spans for e in s.edits if e.old and e.path in staying
            }
            blobs -= {EMPTY_BLOB}
            for span in self._spans:
                is_packed = not staying.isdisjoint(span.consumed)
                for edit in span.edits:
                    if edit.new and edit.path in span.derived and edit.path in edits:
                        is_made = edit.old is None or span.is_copy(edit.path)
                        if edit.new.blob in blobs or (is_packed and is_made):
                            staying.add(edit.path)
            for edit in edits.values():
                if edit.source and (edit.source in staying or edit.path in staying):
                    staying.update((edit.source, edit.path))
            rest = [edit for path, edit in edits.items() if path not in staying]
            staying |= worktree.obstructed(self._workspace, rest)
        return staying


def _shortened(paths: Collection[str], now: Snapshot) -> tuple[str, ...]:
    """Many files in one folder are named by that folder."""

    def folder(path: str) -> str:
        folders = [*folders_of(path)] or [path]
        return next((each for each in folders if each in now.left_out), folders[-1])

    counts = Counter(map(folder, paths))
    return tuple(sorted({folder(p) if counts[folder(p)] > _NAMED_IN_FOLDER else p for p in paths}))
