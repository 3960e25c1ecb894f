"""What changed in a span or in a turn's spans, and how much of that is surely the agent's."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal

from attrs import evolve

from thermos.checkpoints import snapshots, stamps
from thermos.checkpoints.git.shadow import Shadow
from thermos.checkpoints.snapshots import UNRECORDED, Edit, Snapshot, Version, same
from thermos.checkpoints.stamps import Stamp, Stamps, folders_of
from thermos.store.entries import FileSpan
from thermos.util.errors import ThermosError
from thermos_protocol.chat import ChangedFile


class Span:
    def __init__(
        self, workspace: Path, stored: FileSpan, ends: tuple[Snapshot, Snapshot], edits: list[Edit]
    ) -> None:
        self.stored, self.edits = stored, edits
        self._workspace = workspace
        claims = stored.claims or ()
        self._writes = {path for each in claims for path in each.writes}
        self._copies = {path for each in claims for path in each.copies}
        self._removes = {path for each in claims for path in each.removes}
        self._reads = {path for each in claims for path in each.reads}
        self._contents = {pair for each in claims for pair in each.contents.items()}
        self._quick = {p for each in claims if not each.lingers for p in each.writes + each.copies}
        self.is_partial = all(each.only is not None for each in ends)
        is_whole = snapshots.scope(*ends) is None
        self.before, self.after = ends if is_whole else (_stamping(x, self._writes) for x in ends)

    def is_own(self, edit: Edit) -> bool:
        """Only the calls' words can tell, since no system says who wrote a file."""
        if self.stored.uncertain or edit.path in self.stored.user_saved:
            return False
        if self.stored.claims is None:
            return True
        if edit.new is None:
            return _is_within(edit.path, self._removes)
        if self.is_copy(edit.path):
            is_own = edit.new.blob in self._moved_blobs or _is_within(edit.path, self._quick)
        else:
            is_own = edit.path in self._quick
        return is_own or (edit.path, edit.new.blob) in self._contents

    def names(self, path: str) -> bool:
        return path in self._writes or self.is_copy(path) or _is_within(path, self._removes)

    def has_read(self, path: str) -> bool:
        return _is_within(path, self._reads)

    def is_copy(self, path: str) -> bool:
        return _is_within(path, self._copies)

    @cached_property
    def _moved_blobs(self) -> set[str]:
        return {e.old.blob for e in self.edits if e.old and _is_within(e.path, self._removes)}

    @cached_property
    def derived(self) -> set[str]:
        """The files whose new content may have come from other files."""
        return {
            edit.path
            for edit in self.edits
            if edit.new and (edit.path, edit.new.blob) not in self._contents
            if edit.path not in self._writes or self.is_copy(edit.path)
        }

    @cached_property
    def consumed(self) -> set[str]:
        """The files that it removed and left no exact copy of."""
        left = {edit.new.blob for edit in self.edits if edit.new}
        return {e.path for e in self.edits if e.old and not e.new and e.old.blob not in left}

    @cached_property
    def unrecorded(self) -> dict[str, tuple[Stamp | None, Stamp | None]]:
        """The changes that are not among the edits."""
        known = {edit.path for edit in self.edits}
        return {
            path: (old, new)
            for path, (old, new) in stamps.differences(
                self.before.stamps, self.after.stamps
            ).items()
            if path not in known
            if self.before.leaves_out(path) or (old is None and self.after.leaves_out(path))
        }

    def removed_unseen(self) -> list[str]:
        """What its commands removed outside the workspace, or deep in a folder that is left out."""
        return [
            path
            for path in self._removes - self.after.taken_in.keys()
            if os.path.isabs(path) or self.before.stamps.hides(path)  # noqa: PTH117
            if not os.path.lexists(self._workspace / path)
        ]


def open_spans(shadow: Shadow, stored: Sequence[FileSpan]) -> list[Span]:
    """All at once, since Git takes longer to start than to answer."""
    ids = [(each.before, each.after or "") for each in stored]
    loaded = {x.id: x for x in snapshots.load_all(shadow, {x for pair in ids for x in pair})}
    ends = [(loaded[before], loaded[after]) for before, after in ids]
    edits = snapshots.edits(shadow, ends) if ends else []
    return [Span(shadow.workspace, *each) for each in zip(stored, ends, edits, strict=True)]


def _stamping(snapshot: Snapshot, paths: set[str]) -> Snapshot:
    """With only these stamps. Beside a partial snapshot, any other would pass for a change."""
    noted = snapshot.stamps.paths
    return evolve(snapshot, stamps=Stamps({path: noted[path] for path in paths & noted.keys()}))


def _is_within(path: str, names: set[str]) -> bool:
    return any(folder[:-1] in names for folder in folders_of(f"{path}/"))


def turn_changes(spans: Sequence[Span]) -> tuple[ChangedFile, ...]:
    unsure = {edit.path for span in spans for edit in span.edits if not span.is_own(edit)}
    found = []
    for path, edits in sorted(_by_path(spans).items()):
        old, new = edits[0].old, edits[-1].new
        is_mixed = any(not same(one.new, later.old) for one, later in pairwise(edits))
        if not same(old, new):
            status: Literal["added", "changed", "removed"] = "changed" if new else "removed"
            is_unsure = path in unsure or is_mixed
            found.append(ChangedFile(path, status if old else "added", is_unsure or None))
    return tuple(found)


def turn_ends(shadow: Shadow, spans: Sequence[Span], path: str) -> list[bytes | None]:
    """What others changed between two spans is on both sides, so that a diff leaves it out."""

    def read(version: Version | None) -> bytes | None:
        if version == UNRECORDED:
            raise ThermosError(f"Cannot show {path}: it is ignored or too large.")
        return next(shadow.blobs([version.blob])) if version else None

    if not (edits := _by_path(spans).get(path)):
        raise ThermosError("There is no checkpoint of that change.")
    before = read(edits[0].old)
    for one, later in pairwise(edits):
        if before is not None and not same(one.new, later.old):
            merged = shadow.merged(before, read(one.new) or b"", read(later.old) or b"")
            before = before if merged is None else merged
    return [before, read(edits[-1].new)]


def _by_path(spans: Sequence[Span]) -> dict[str, list[Edit]]:
    found = defaultdict(list)
    for span in spans:
        for edit in span.edits:
            if edit.path not in span.stored.user_saved or span.names(edit.path):
                found[edit.path].append(edit)
    return found
