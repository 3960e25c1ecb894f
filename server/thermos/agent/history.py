"""Writes one conversation: each change goes to the transcript, and only then takes effect."""

import asyncio
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from attrs import evolve

from thermos.agent.chat import ChatFeed
from thermos.conversation.chat_items import items_of
from thermos.conversation.estimator import head_tokens
from thermos.conversation.state import Conversation, fold
from thermos.core.markup import as_data
from thermos.core.messages import AssistantMessage, Message, Recorded, SystemMessage, ToolResult
from thermos.models.traits import Traits
from thermos.prompt.frozen import AppendedChange, FrozenPrompt
from thermos.providers.registry import adapter_for
from thermos.store import entries
from thermos.store.entries import Delivery, Entry, Event, Rebased, new_id
from thermos.store.transcript import Transcript
from thermos.util.clock import Clock
from thermos.util.errors import ThermosError
from thermos.util.signals import Signal
from thermos_protocol.chat import ChatItem, NoticeItem, ToolItem

_INTERRUPTED = (
    "Interrupted: Thermos stopped before this call's result was stored. It may have run in part "
    "or not at all, so check before repeating it."
)
_NOT_RUN = "Not run: Thermos stopped while this call waited for approval."
_UNSENT = "The call ran, but its result could not be sent."


def encode_all(messages: Iterable[Message], traits: Traits) -> tuple[Recorded, ...]:
    """Appended changes are left out: a build folds them in, or they are delivered again."""
    encode = adapter_for(traits).encode
    return tuple(encode(each, traits) for each in messages if not isinstance(each, SystemMessage))


def start_of(prompt: FrozenPrompt) -> Rebased:
    return Rebased(prompt.prefix, prompt.head.traits, head_tokens(prompt.head), (), "task_start")


def replay(branch: list[Entry]) -> tuple[Conversation, list[ChatItem]]:
    """It changes nothing, so a long branch can be replayed off the event loop."""
    return fold(branch), [item for entry in branch for item in items_of(entry)]


class History:
    """One conversation's transcript, with the state and the chat that follow from it."""

    def __init__(
        self,
        transcript: Transcript,
        chat: ChatFeed,
        clock: Clock,
        changed: Signal,
        replayed: tuple[Conversation, list[ChatItem]] | None = None,
        *,
        speaker: str | None = None,
        inherited: Sequence[Message] = (),
    ) -> None:
        self.speaker = speaker
        """The title of the subagent whose conversation this is."""
        self._inherited = inherited
        """What was said before a fork, which the placeholders in it name by number."""
        self.transcript = transcript
        self.chat = chat
        self._clock = clock
        self._changed = changed
        self.conversation, items = replayed or replay(transcript.branch)
        chat.load(items)

    def add(self, event: Event, entry_id: str | None = None) -> Entry:
        entry = self.transcript.append(event, self._clock.now(), entry_id=entry_id)
        self.conversation.apply(entry)
        for item in items_of(entry):
            self.chat.put(item)
        self._changed.emit()
        return entry

    async def branch(self, parent: str, event: entries.Branched | entries.Noted) -> None:
        conversation, items = await asyncio.to_thread(replay, self.transcript.trace(parent))
        entry = self.transcript.append(event, self._clock.now(), parent=parent)
        conversation.apply(entry)
        self.conversation = conversation
        self.chat.load([*items, *items_of(entry)])
        self._changed.emit()
        await self.sync()

    async def sync(self) -> None:
        """Makes all that was added survive a power cut, as it already survives a crash."""
        await asyncio.to_thread(self.transcript.sync)

    def notice(self, level: Literal["info", "warning", "error"], text: str) -> None:
        self.add(entries.Noted(NoticeItem(new_id(), level, text)))

    def encode(self, message: Message) -> Recorded:
        traits = self.conversation.base.traits
        return adapter_for(traits).encode(message, traits)

    def earlier_messages(self) -> list[Message]:
        """All that was said before the last reply, summarised or not."""
        said = (entries.UserSaid, entries.Replied, entries.ToolAnswered)
        events = (entry.event for entry in self.transcript.branch)
        messages = [*self._inherited, *(x.recorded.message for x in events if isinstance(x, said))]
        return messages[: max(i for i, each in enumerate(messages) if each.kind == "assistant")]

    def close_calls(self, why: str = _INTERRUPTED) -> None:
        """An unanswered call would fail every later request."""
        shown = self.transcript.running.take_all() if self.conversation.open_calls else {}
        for call in self.conversation.open_calls:
            item = shown.get(call.id, ToolItem(new_id(), call.name, call.name, "cancelled"))
            text = why
            if item.status == "running":
                text = f"{as_data(item.text.rstrip())}\n{why}".lstrip()
                item = evolve(item, status="interrupted")
            elif item.status == "waiting":
                item, text = evolve(item, status="cancelled"), _NOT_RUN
            elif item.text:  # It had ended, behind a call that had not.
                text = item.text
            result = self.encode(ToolResult(call.id, text, is_error=item.status != "done"))
            self.add(entries.ToolAnswered(result, evolve(item, text="", images=None)))

    def reopen_failed_calls(self, tool: str) -> None:
        """Takes back this tool's failures, if they are unsent, so that the calls can run again."""
        conversation = self.conversation
        settled = conversation.messages[: conversation.settled]
        unsent = conversation.messages[conversation.settled :]
        reply = settled[-1].message if settled else None
        if not isinstance(reply, AssistantMessage):
            return
        results = [each.message for each in unsent if isinstance(each.message, ToolResult)]
        ids = {call.id for call in reply.calls if call.name == tool}
        failed = [each for each in results if each.is_error and each.call_id in ids]
        if failed and len(results) == len(unsent):
            self.add(entries.Withdrawn(tuple(x for x in unsent if x.message not in failed)))

    def undelivered(self, prompt: FrozenPrompt) -> list[AppendedChange]:
        return [each for each in prompt.appended if each.id not in self.conversation.delivered]

    def delivery(self, prompt: FrozenPrompt) -> Delivery | None:
        """Appended changes go last in a request, and only after a user turn."""
        changes = self.undelivered(prompt)
        if not changes or not self.conversation.can_append_user_text:
            return None
        return Delivery(
            self.encode(SystemMessage("\n\n".join(change.text for change in changes))),
            tuple(change.id for change in changes),
            {key: text for change in changes for key, text in change.loaded.items()},
        )

    def loaded(self, prompt: FrozenPrompt) -> dict[str, str]:
        """The accepted text of each skill, workflow and scoped rule in this conversation."""
        loaded = dict(self.conversation.loaded)
        for change in self.undelivered(prompt):
            loaded.update(change.loaded)
        return {input_id: text for input_id, text in loaded.items() if text}

    def follows(self, prompt: FrozenPrompt) -> bool:
        """Whether the stored wire blocks are valid, as they are, behind this prompt."""
        conversation = self.conversation
        in_force = {change.id for change in prompt.appended}
        is_whole = not conversation.has_gap and conversation.delivered <= in_force
        return is_whole and conversation.base.prefix == prompt.prefix

    def rebase(
        self,
        prompt: FrozenPrompt,
        cause: entries.RebaseCause,
        messages: Sequence[Message] | None = None,
        *,
        summary: str | None = None,
        loaded: dict[str, str] | None = None,
        delivered: tuple[str, ...] = (),
        cleared: entries.Cleared | None = None,
    ) -> None:
        """Encodes the conversation anew, which drops its thinking for good."""
        if messages is None:
            messages = [each.message for each in self.conversation.messages]
        start = evolve(start_of(prompt), delivered=delivered, cleared=cleared)
        recorded = encode_all(messages, start.traits)
        self.add(evolve(start, messages=recorded, cause=cause, summary=summary, loaded=loaded))

    def repair(self, prompt: FrozenPrompt) -> None:
        """The canonical form: each call has a unique id and one result, straight after it."""
        messages = [each.message for each in self.conversation.messages]
        repaired: list[Message] = []
        for index, message in enumerate(messages):
            if isinstance(message, AssistantMessage):
                repaired += _paired(message, messages[index + 1 :], f"call_{index}_")
            elif not isinstance(message, ToolResult):
                repaired.append(message)
        self.rebase(prompt, "repair", repaired)

    def withdraw_results(self, reason: ThermosError, folder: Path) -> bool:
        """Swaps tool output that the provider refused for a pointer to it on disk."""
        refused = [each.message for each in self.conversation.messages[self.conversation.settled :]]
        if not refused or not all(isinstance(each, ToolResult) for each in refused):
            return False
        self.withdraw(reason, folder)
        return True

    def withdraw(self, reason: ThermosError | str, folder: Path) -> None:
        replacements = []
        for each in self.conversation.messages[self.conversation.settled :]:
            if isinstance(each.message, ToolResult):
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / f"refused-{new_id()}.txt"
                path.write_bytes(each.message.text.encode("utf-8", "replace"))
                text = f"{_UNSENT} {reason} The text is in {path}; read it in small parts."
                replacements.append(self.encode(ToolResult(each.message.call_id, text, True)))
        self.add(entries.Withdrawn(tuple(replacements)))


def _paired(reply: AssistantMessage, later: Sequence[Message], id_prefix: str) -> list[Message]:
    results: list[ToolResult] = []
    for message in later:
        if isinstance(message, AssistantMessage):
            break
        if isinstance(message, ToolResult):
            results.append(message)
    calls, answers = [], []
    for number, call in enumerate(reply.calls):
        found = next((each for each in results if each.call_id == call.id), None)
        if found:
            results.remove(found)
        calls.append(evolve(call, id=f"{id_prefix}{number}"))
        answers.append(evolve(found or ToolResult("", _INTERRUPTED, True), call_id=calls[-1].id))
    return [evolve(reply, calls=tuple(calls)), *answers]
