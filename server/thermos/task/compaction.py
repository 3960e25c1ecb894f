"""Replaces the older part of a conversation with a summary, written while the cache is warm."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from thermos.errors import ThermosError
from thermos.messages import AssistantMessage, Message, ToolResult, UserMessage
from thermos.prompt.note import render_note
from thermos.prompt.service import SystemPromptCacheService
from thermos.prompt.summary import restart_text, summary_instruction
from thermos.providers.base import ProviderError
from thermos.store import entries
from thermos.store.entries import Entry, NoteFacts, new_id
from thermos.task.accounts import Accounts
from thermos.task.context import TaskContext
from thermos.task.conversation import fold
from thermos.task.estimator import CHARACTERS_PER_TOKEN, message_tokens, text_tokens
from thermos.task.history import History
from thermos.task.requester import Draft, Requester
from thermos.task.scope import RequestApiScope
from thermos_protocol.chat import NoticeItem

# Shares of the budget that are kept word for word.
_TAIL_SHARE = 0.015
_USER_WORDS_SHARE = 0.03
_LOADED_SHARE = 0.08
_WORTHWHILE_SHARE = 0.2
"""Less than this is not worth a summary. After a failure or an undo, so much must be added."""


def _boundary(messages: Sequence[Message], at_most: int) -> int:
    """The last place to cut that splits no tool pair and leaves a user turn before it."""
    cuts = (i for i in range(min(at_most, len(messages) - 1), 0, -1))
    return next((i for i in cuts if isinstance(messages[i], AssistantMessage)), 0)


def _tail_start(messages: Sequence[Message], summarised: int, tokens: float) -> int:
    start = summarised
    tokens -= sum(map(message_tokens, messages[start:]))
    for index in range(summarised - 1, 0, -1):
        tokens -= message_tokens(messages[index])
        if tokens < 0:
            break
        if not isinstance(messages[index], ToolResult):
            start = index
    return start


def _newest(texts: Iterable[str], tokens: float) -> list[str]:
    """Those that fit, newest first. One long text does not crowd out the shorter ones."""
    kept = []
    for text in texts:
        if text_tokens(text) <= tokens:
            tokens -= text_tokens(text)
            kept.append(text)
    return kept


def _shortened(text: str, tokens: float) -> str:
    half = int(tokens * CHARACTERS_PER_TOKEN) // 2
    if len(text) <= 2 * half:
        return text
    return f"{text[:half]}\n[... search_history has the rest ...]\n{text[-half:]}"


class Compactor:
    def __init__(
        self,
        context: TaskContext,
        history: History,
        prompts: SystemPromptCacheService,
        accounts: Accounts,
        requester: Requester,
    ) -> None:
        self._context = context
        self._history = history
        self._prompts = prompts
        self._accounts = accounts
        self._requester = requester
        self._failed_at_tokens = 0

    async def compact_past(self, share: float, scope: RequestApiScope) -> None:
        """A failure is shown, and the work goes on without the summary."""
        conversation = self._history.conversation
        tokens, worthwhile = conversation.tokens(), scope.budget * _WORTHWHILE_SHARE
        held_at = max(self._failed_at_tokens, conversation.restored_tokens)
        if tokens < max(scope.budget * share, held_at + worthwhile):
            return
        if sum(map(message_tokens, self._messages()[: self._summarisable()])) < worthwhile:
            return
        try:
            await self.compact()
        except ThermosError as error:
            self._failed_at_tokens = tokens
            self._history.notice("warning", f"The conversation was not compacted. {error}")

    def _messages(self) -> list[Message]:
        return [each.message for each in self._history.conversation.messages]

    def _summarisable(self) -> int:
        """Up to the last request's end, which is cached. What came after it stays as it is."""
        messages = self._messages()
        return max(self._history.conversation.accepted, _boundary(messages, len(messages)))

    def require_something(self) -> None:
        if not self._summarisable():
            raise ThermosError("There is nothing to compact yet.")

    async def compact(self) -> None:
        scope = await self._requester.scope()
        self.require_something()
        count = self._summarisable()
        progress = NoticeItem(new_id(), "info", "Summarising the conversation…")
        self._history.chat.put(progress)
        try:
            while True:
                try:
                    summary = await self._summarise(count)
                    break
                except ProviderError as error:
                    count = _boundary(self._messages(), count * 3 // 4)
                    if error.kind != "overflow" or not count:
                        raise
        finally:
            self._history.chat.remove(progress.id)
        self._restart_from(summary, count, scope.budget)

    async def _summarise(self, count: int) -> str:
        history = self._history
        # A rebase while the request waits drops system messages, so count from the other end.
        rest = len(history.conversation.messages) - count

        def draft(scope: RequestApiScope) -> Draft:
            conversation = history.conversation
            messages = conversation.messages[: len(conversation.messages) - rest]
            warmth = self._accounts.live_warmth(conversation)
            # Nothing that this request writes would ever be read.
            is_warm = warmth and not warmth.expired(self._context.clock.now())
            cached = conversation.accepted if is_warm and conversation.accepted <= count else 0
            instruction = history.encode(UserMessage(summary_instruction(scope.budget)))
            return Draft([*messages, instruction], "compaction", cache_end=cached)

        for _ in range(2):
            reply = await self._requester.ask(draft)
            if reply.stop == "overflow":
                raise ProviderError("overflow", "The summary did not fit in the context window.")
            if reply.stop == "end" and reply.recorded.message.text.strip():
                return reply.recorded.message.text.strip()
        raise ThermosError("The model did not write a whole summary.")

    def _restart_from(self, summary: str, count: int, budget: int) -> None:
        history, prompt, messages = self._history, self._prompts.prompt, self._messages()
        tail = messages[_tail_start(messages, min(count, len(messages)), budget * _TAIL_SHARE) :]
        loaded = history.loaded(prompt)
        # What is left out arrives again with the next file that it covers, or the next `load`.
        kept = _newest(reversed(loaded.values()), budget * _LOADED_SHARE)
        in_force = {input_id: text for input_id, text in loaded.items() if text in kept}
        restated = [text for text in in_force.values() if all(text not in m.text for m in tail)]
        facts = evolve(history.conversation.facts, changed_files={})
        opening = UserMessage(
            restart_text(summary, self._user_words(tail, budget * _USER_WORDS_SHARE), restated),
            render_note(self._context.clock.now(), NoteFacts(), facts),
        )
        history.rebase(prompt, "compaction", [opening, *tail], summary=summary, loaded=in_force)
        self._prompts.set_pending("post_compaction")
        self._accounts.health.reset()
        self._failed_at_tokens = 0

    def _user_words(self, tail: Sequence[Message], tokens: float) -> list[str]:
        events = (entry.event for entry in reversed(self._history.transcript.branch))
        said = (
            _shortened(event.shown, tokens / 2)
            for event in events
            if isinstance(event, entries.UserSaid)
            and event.shown
            and event.recorded.message not in tail
        )
        return _newest(dict.fromkeys(said), tokens)[::-1]

    def undo(self) -> None:
        history, branch = self._history, self._history.transcript.branch
        compaction = history.conversation.last_compaction
        if compaction is None:
            raise ThermosError("There is no compaction to undo.")
        at = branch.index(compaction)
        before = fold(branch[:at])
        messages = [*(each.message for each in before.messages), *_since(branch[at:])]
        loaded = before.loaded | history.conversation.loaded
        history.rebase(self._prompts.prompt, "undo", messages, loaded=loaded)
        history.notice("info", "The compaction was undone: the model has the messages again.")


def _since(branch: Sequence[Entry]) -> list[Message]:
    """The messages that were added after the compaction that starts this stretch."""
    start = branch[0].event
    assert isinstance(start, entries.Rebased)
    empty = evolve(branch[0], event=evolve(start, messages=(), cause="task_start"))
    later = [entry for entry in branch[1:] if not isinstance(entry.event, entries.Rebased)]
    return [each.message for each in fold([empty, *later]).messages]
