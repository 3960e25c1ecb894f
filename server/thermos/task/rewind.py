"""Takes the chat, the files or both back to just before a message, and undoes that."""

from typing import Literal

from attrs import evolve, frozen

from thermos.checkpoints.store import Restore, RestorePlan
from thermos.checkpoints.worktree import PARTLY_RESTORED, PartlyRestoredError
from thermos.errors import ThermosError
from thermos.files import decode_text
from thermos.store import entries
from thermos.store.entries import Entry, FileSpan
from thermos.task.agent import Agent
from thermos.task.file_changes import FileChanges, spans_in, spans_of_turn, unrecorded_edits
from thermos_protocol.chat import NoticeItem
from thermos_protocol.history import FileVersions, RewindPreview

_LISTED_CONFLICTS = 10


@frozen
class _Destination:
    parent: str | None
    """The entry that the chat goes on from. None where the chat has nowhere to go."""
    undone: list[Entry]
    """The entries whose changes to files are taken back."""


class Rewinder:
    def __init__(self, agent: Agent, changes: FileChanges) -> None:
        self._context = agent.context
        self._history = agent.history
        self._changes = changes
        self._store = agent.context.workspace.checkpoints
        last = agent.history.transcript.branch[-1].event
        if isinstance(last, entries.Branched) and last.restored:
            agent.history.notice("warning", f"A rewind was cut short. {PARTLY_RESTORED}")

    async def preview(self, item_id: str | None) -> RewindPreview:
        try:
            plan, _ = await self._plan(item_id)
        except ThermosError as error:
            return RewindPreview((), (), str(error))
        problems = []
        if not self._context.config.last_settings().checkpoints:
            problems.append("Checkpoints are off, so newer changes cannot be restored.")
        if plan.blocked:
            problems.append(
                f"Left alone, as restoring would destroy something: {', '.join(plan.blocked)}."
            )
        if unrecorded := unrecorded_edits(self._destination(item_id).undone):
            problems.append(
                f"Not restored, being secret or outside the folder: {', '.join(unrecorded)}."
            )
        problem = " ".join(problems) or None
        return RewindPreview(tuple(plan.paths), tuple(plan.conflicts), problem)

    async def rewind(
        self,
        item_id: str | None,
        *,
        chat: bool,
        files: bool,
        conflicts: Literal["keep", "overwrite"] | None,
    ) -> None:
        await self._changes.pause()
        history, destination = self._history, self._destination(item_id)
        parent = destination.parent if chat else None
        tip = history.transcript.branch[-1].id
        prepared = await self._prepare(item_id, conflicts) if files else None
        span = prepared.span if prepared else None
        if not (parent or span):
            undone = "The files are already as they were before the rewind."
            raise ThermosError("There is nothing to rewind." if item_id else undone)
        # Stored before any file changes, so that a crash or a full disk cannot lose the way back.
        await history.branch(parent or tip, entries.Branched(tip if parent else None, span))
        if prepared:
            await self._restore(prepared, tip)
        if span and not parent:
            history.add(FileSpan(*span))  # The chat goes on, so a later rewind must know of it.
        if item_id and not files:  # So must it of the changes that stay while their turns go.
            for event in (entry.event for entry in destination.undone):
                if isinstance(event, FileSpan) and event.after:
                    history.add(event)
        what = "chat and files were" if parent and span else "chat was" if parent else "files were"
        history.notice("info", f"The {what} {'rewound' if item_id else 'put back'}.")

    async def _restore(self, prepared: Restore, tip: str) -> None:
        for span in self._context.workspace.open_spans:  # Another task is at work.
            span.by_others.update(edit.path for edit in prepared.edits)
        try:
            await self._store.restore(prepared)
        except PartlyRestoredError as error:
            self._context.changed()
            self._history.notice("warning", str(error))
            raise
        except ThermosError as error:
            notice = NoticeItem(entries.new_id(), "warning", f"Nothing was rewound. {error}")
            await self._history.branch(tip, entries.Noted(notice))
            raise

    async def _prepare(self, item_id: str | None, conflicts: str | None) -> Restore | None:
        plan, unsaved = await self._plan(item_id)
        if plan.conflicts and conflicts is None:
            names = ", ".join(plan.conflicts[:_LISTED_CONFLICTS])
            raise ThermosError(
                f"Someone else may have changed {names}. Choose to keep or overwrite that."
            )
        if unsaved and conflicts == "overwrite":
            raise ThermosError(f"Save or revert {', '.join(unsaved)} in the editor first.")
        if not plan.paths:
            return None
        return await self._store.prepare(plan, skip_conflicts=conflicts == "keep")

    async def _plan(self, item_id: str | None) -> tuple[RestorePlan, list[str]]:
        await self._changes.pause()
        undone, root = self._destination(item_id).undone, self._context.workspace.path
        plan = await self._store.plan(spans_in(undone))
        paths = {root / name: name for name in plan.paths}
        unsaved = [paths[path] for path in await self._context.services.editor.unsaved(paths)]
        edited = {*plan.conflicts, *unsaved}
        for span in (entry.event for entry in undone):
            if isinstance(span, FileSpan) and span.after:
                edited.update(span.user_saved)
                if span.uncertain:
                    edited.update(
                        c.path for c in await self._store.changes(span.before, span.after)
                    )
        return evolve(plan, conflicts=tuple(name for name in plan.paths if name in edited)), unsaved

    def _destination(self, item_id: str | None) -> _Destination:
        branch = self._history.transcript.branch
        if item_id is None:
            last = self._history.conversation.last_rewind
            if last is None or not isinstance(last.event, entries.Branched):
                raise ThermosError("There is no rewind to undo.")
            restored = last.event.restored
            undone = [evolve(last, event=FileSpan(*restored))] if restored else []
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
            elif entry.event.item.id == turn_id and (spans := spans_of_turn(stretch)):
                ends = (spans[0][0], spans[-1][1])
                return FileVersions(path, *[await self._text(end, path) for end in ends])
            else:
                stretch = []
        raise ThermosError("There is no checkpoint of that change.")

    async def _text(self, snapshot: str, path: str) -> str | None:
        data = await self._store.content(snapshot, path)
        try:
            return None if data is None else self._context.config.redact(decode_text(data))
        except ThermosError as error:
            raise ThermosError(f"Cannot show {path}: {error}.") from error
