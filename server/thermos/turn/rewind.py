"""Takes the chat, the files or both back to just before a message, and undoes that."""

from collections.abc import Collection, Iterator
from typing import Literal

from attrs import evolve, frozen

from thermos.agent.history import History
from thermos.checkpoints.plan import RestorePlan
from thermos.checkpoints.store import Restore
from thermos.checkpoints.worktree import PartlyRestoredError
from thermos.runtime.editor import Editor, unsaved_among
from thermos.runtime.workspace import Workspace
from thermos.store import entries
from thermos.store.entries import Branched, Entry, FileSpan
from thermos.tools.files.buffers import Buffers
from thermos.turn.file_changes import (
    MISSED,
    FileChanges,
    from_first_request,
    spans_in,
    unrecorded_edits,
)
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text
from thermos_protocol.chat import NoticeItem
from thermos_protocol.history import FileVersions, RewindPreview

Choice = Literal["keep", "overwrite", "overwrite_unsure"]

_LISTED_FILES = 100
_OFFERED_FOR_MESSAGES = 1


@frozen
class _Destination:
    parent: str | None
    """The entry that the chat goes on from. None where the chat has nowhere to go."""
    undone: list[Entry]
    """The entries whose changes to files are taken back."""


@frozen
class Rewinder:
    """Without a message to go back to, it undoes the last rewind, or redoes it after that."""

    _workspace: Workspace
    _task_id: str
    _editor: Editor
    _buffers: Buffers
    _history: History
    _changes: FileChanges

    def report_if_cut_short(self) -> None:
        last = self._history.transcript.branch[-1].event
        if isinstance(last, Branched) and last.restored:
            self._history.notice("warning", f"A rewind was cut short. {_way_back(last)}")

    @property
    def offer(self) -> Literal["undo", "redo"] | None:
        conversation = self._history.conversation
        last = conversation.last_rewind and conversation.last_rewind.event
        if isinstance(last, Branched) and conversation.said_since_rewind <= _OFFERED_FOR_MESSAGES:
            return "redo" if last.undoes else "undo"
        return None

    async def preview(self, item_id: str | None, *, redo: bool = False) -> RewindPreview:
        try:
            await self._changes.pause()
            destination = self._destination(item_id, redo)
            plan, _ = await self._plan(destination)
        except ThermosError as error:
            return RewindPreview((), (), str(error))
        has_turns = bool(from_first_request(destination.undone))
        return RewindPreview(
            files=plan.paths,
            conflicts=tuple(sorted(plan.conflicts)),
            problem=" ".join(_shortfalls(plan, destination)) or None,
            removed=tuple(edit.path for edit in plan.edits if edit.new is None) or None,
            unsure=tuple(sorted(plan.unsure)) or None,
            drops_turns=(has_turns and not item_id) or None,
        )

    async def rewind(
        self, item_id: str | None, chat: bool, files: bool, conflicts: Choice | None, redo: bool
    ) -> None:
        await self._changes.pause()
        history, destination = self._history, self._destination(item_id, redo)
        parent = destination.parent if chat else None
        tip = history.transcript.branch[-1].id
        prepared, left = await self._prepare(destination, conflicts) if files else (None, [])
        span = prepared.span if prepared else None
        if not (parent or span or left):
            undone = "The files are already as they were before the rewind."
            raise ThermosError("There is nothing to rewind." if item_id else undone)
        if parent or span:
            event = Branched(tip if parent else None, span, undoes=not (item_id or redo) or None)
            await self._carry_out(parent or tip, event, prepared, tip)
        # A later rewind must know of the changes that stay while their turns go, and of this one.
        if parent and (left or not files):
            for each in (entry.event for entry in destination.undone):
                if isinstance(each, FileSpan) and each.after is not None:
                    history.add(each)
        if span and (left or not parent):
            history.add(FileSpan(*span))
        done = "rewound" if item_id or redo else "put back"
        said = _outcome(bool(parent), len(prepared.edits) if prepared else 0, done, left)
        history.notice("info", " ".join((said, *left)))

    async def _carry_out(
        self, parent: str, event: Branched, prepared: Restore | None, tip: str
    ) -> None:
        try:
            # Stored before any file changes, so that no crash or full disk loses the way back.
            await self._history.branch(parent, event)
            if prepared:
                paths = (edit.path for edit in prepared.edits)
                self._workspace.checkpoints.activity.note(self._task_id, paths, ran_command=False)
                await self._workspace.checkpoints.restore(prepared)
        except PartlyRestoredError as error:
            self._history.notice("warning", told := f"{error} {_way_back(event)}")
            raise ThermosError(told) from error
        except ThermosError as error:
            if self._history.transcript.branch[-1].id != tip:
                notice = NoticeItem(entries.new_id(), "warning", f"Nothing was rewound. {error}")
                await self._history.branch(tip, entries.Noted(notice))
            raise

    async def _prepare(
        self, destination: _Destination, choice: Choice | None
    ) -> tuple[Restore | None, list[str]]:
        """With a sentence for each kind of file that it leaves as it is."""
        plan, unsaved = await self._plan(destination)
        if plan.conflicts and choice is None:
            raise ThermosError(
                f"Someone else may have changed {_listed(plan.conflicts)}. "
                "Choose to keep or overwrite that."
            )
        if unsaved and choice == "overwrite":
            raise ThermosError(f"Save or revert {_listed(unsaved)} in the editor first.")
        overwritten = {"overwrite": plan.conflicts, "overwrite_unsure": plan.unsure}
        kept = plan.conflicts.difference(overwritten.get(choice or "", ()))
        left = [f"Kept, as you chose: {_listed(kept)}."] if kept else []
        left += _shortfalls(plan, destination)
        if kept.issuperset(plan.paths):
            return None, left
        return await self._workspace.checkpoints.prepare(self._task_id, plan, kept), left

    async def _plan(self, destination: _Destination) -> tuple[RestorePlan, list[str]]:
        spans, root = spans_in(destination.undone), self._workspace.path
        plan = await self._workspace.checkpoints.plan(spans)
        paths = {root / name: name for name in plan.paths}
        reported = unsaved_among(paths, await self._editor.inspect())
        unsaved = [paths[path] for path in reported or await self._buffers.unsaved(paths)]
        return (
            await self._workspace.checkpoints.plan(spans, unsaved) if unsaved else plan
        ), unsaved

    def _destination(self, item_id: str | None, redo: bool) -> _Destination:
        branch, last = self._history.transcript.branch, self._history.conversation.last_rewind
        if item_id is None:
            if not (last and isinstance(last.event, Branched) and bool(last.event.undoes) == redo):
                raise ThermosError(f"There is no rewind to {'redo' if redo else 'undo'}.")
            restored = last.event.restored
            undone = [evolve(last, event=FileSpan(*restored))] if restored else []
            if last.event.left:  # The turns since then leave the chat, and take their changes.
                index = [entry.id for entry in branch].index(last.id)
                undone += from_first_request(branch[index:])
            return _Destination(last.event.left, undone)
        for index, entry in enumerate(branch):
            if entry.id == item_id and isinstance(entry.event, entries.UserSaid):
                return _Destination(entry.parent, branch[index:])
        raise ThermosError("A rewind goes back to one of your messages in this chat.")

    async def versions(self, turn_id: str, path: str) -> FileVersions:
        stretch: list[Entry] = []
        for entry in self._history.transcript.branch:
            if not isinstance(entry.event, entries.TurnEnded):
                stretch.append(entry)
            elif entry.event.item.id == turn_id:
                ends = await self._workspace.checkpoints.versions(
                    spans_in(from_first_request(stretch)), path
                )
                return FileVersions(path, *(self._text(data, path) for data in ends))
            else:
                stretch = []
        raise ThermosError("There is no checkpoint of that change.")

    def _text(self, data: bytes | None, path: str) -> str | None:
        try:
            return None if data is None else self._workspace.redact(decode_text(data))
        except ThermosError as error:
            raise ThermosError(f"Cannot show {path}: {error}.") from error


def _shortfalls(plan: RestorePlan, destination: _Destination) -> Iterator[str]:
    """The same words are shown before a rewind and after it."""
    if plan.blocked:
        yield f"Left alone, as restoring might destroy an only copy: {_listed(plan.blocked)}."
    edited = unrecorded_edits(destination.undone)
    if unrecorded := {*plan.unrecorded, *edited}:
        yield f"Not restored, as no checkpoint holds them: {_listed(unrecorded)}."
    if any(entry.event == MISSED for entry in destination.undone):
        yield "Some steps ran with no checkpoint, so what they changed is not restored."


def _outcome(chat: bool, restored: int, done: str, left: Collection[str]) -> str:
    if not restored:
        said = [f"The chat was {done}."] if chat else []
        return " ".join([*said, "No file was changed."] if left else said)
    files = "some of the files" if left else "files" if chat else "the files"
    return f"{f'The chat and {files}' if chat else files.capitalize()} were {done}."


def _way_back(event: Branched) -> str:
    verb = "Redo" if event.undoes else "Undo"
    return f"Only some files may have been restored. {verb} the rewind to get them all back."


def _listed(names: Collection[str]) -> str:
    shown, more = sorted(names)[:_LISTED_FILES], len(names) - _LISTED_FILES
    return ", ".join(shown) + (f" and {more:,} more" if more > 0 else "")
