"""Replaces the older part of a conversation with a summary, written while the cache is warm."""

from collections.abc import Sequence

from attrs import evolve

from thermos.errors import ThermosError
from thermos.messages import AssistantMessage, Message, SystemMessage, UserMessage
from thermos.prompt.note import render_note
from thermos.prompt.service import SystemPromptCacheService
from thermos.prompt.summary import left_out_text, restart_text, summary_instruction
from thermos.providers.base import ProviderError
from thermos.store import entries
from thermos.store.entries import Entry, NoteFacts, new_id
from thermos.task.accounts import Accounts
from thermos.task.context import TaskContext
from thermos.task.conversation import Conversation, fold
from thermos.task.estimator import message_tokens
from thermos.task.history import History
from thermos.task.remains import boundary, newest_that_fit, shortened, tail_start, typed_by_user
from thermos.task.requester import Draft, Requester
from thermos.task.scope import RequestApiScope
from thermos_protocol.chat import NoticeItem

# Shares of the budget that are kept word for word.
_TAIL_SHARE = 0.015
_USER_WORDS_SHARE = 0.03
_LOADED_SHARE = 0.08
_WORTHWHILE_SHARE = 0.2
"""Less than this is not worth a summary. After a failure or an undo, so much must be added."""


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
        # An earlier summary would only be replaced by another.
        first = 1 if conversation.last_compaction else 0
        if sum(map(message_tokens, self._messages()[first : self._summarisable()])) < worthwhile:
            return
        if self._leaves_no_room(scope):
            return
        try:
            await self.compact()
        except ThermosError as error:
            self._failed_at_tokens = tokens
            self._history.notice("warning", str(error))

    def _messages(self) -> list[Message]:
        return [each.message for each in self._history.conversation.messages]

    def _summarisable(self) -> int:
        """Up to the last request's end, which is cached. What came after it stays as it is."""
        messages = self._messages()
        return max(self._history.conversation.accepted, boundary(messages, len(messages)))

    def _leaves_no_room(self, scope: RequestApiScope) -> bool:
        newest = sum(map(message_tokens, self._messages()[self._summarisable() :]))
        return self._history.conversation.base.head_tokens + newest > scope.traits.context_window

    def require_something(self) -> None:
        if not self._summarisable() or _just_compacted(self._history.conversation):
            raise ThermosError("There is nothing to compact yet.")

    async def compact(self, *, overflowed: bool = False) -> None:
        scope = await self._requester.scope()
        if not self._summarisable():
            raise ThermosError("There is nothing to compact yet.")
        budget = scope.budget
        if overflowed:
            if self._leaves_no_room(scope):
                raise ThermosError("The newest step alone is larger than the context window.")
            # The real window is smaller than this conversation, whatever the Profile says.
            budget = min(budget, self._history.conversation.tokens())
        progress = NoticeItem(new_id(), "info", "Summarising the conversation…")
        self._history.chat.put(progress)
        try:
            summary, rest = await self._summarise_what_fits(budget)
        except ThermosError as error:
            raise ThermosError(f"The conversation was not compacted. {error}") from error
        finally:
            self._history.chat.remove(progress.id)
        self._restart_from(summary, len(self._messages()) - rest, budget)

    async def _summarise_what_fits(self, budget: int) -> tuple[str, int]:
        """With how many messages follow it. Unlike a count from the start, a rebase keeps that."""
        count = self._summarisable()
        while True:
            rest = len(self._messages()) - count
            try:
                return await self._summarise(rest, budget), rest
            except ProviderError as error:
                count = boundary(self._messages(), count * 3 // 4)
                if error.kind != "overflow" or not count:
                    raise

    async def _summarise(self, rest: int, budget: int) -> str:
        history, insist = self._history, False

        def draft(_: RequestApiScope) -> Draft:
            conversation = history.conversation
            count = len(conversation.messages) - rest
            # A turn's last reply often says how it ended, so the summary should know of it.
            ends_turn = rest == 1 and not (conversation.awaits_reply or conversation.is_paused)
            messages = conversation.messages[: count + ends_turn]
            warmth = self._accounts.live_warmth(conversation)
            # Nothing that this request writes would ever be read.
            is_warm = warmth and not warmth.expired(self._context.clock.now())
            cached = min(conversation.accepted, count) if is_warm else 0
            instruction = history.encode(UserMessage(summary_instruction(budget, insist=insist)))
            return Draft([*messages, instruction], "compaction", cache_end=cached)

        for _ in range(2):
            reply = await self._requester.ask(draft)
            if reply.stop == "overflow":
                raise ProviderError("overflow", "The summary did not fit in the context window.")
            message = reply.recorded.message
            calls = message.calls if isinstance(message, AssistantMessage) else ()
            if reply.stop == "end" and not calls and message.text.strip():
                return message.text.strip()
            insist = True
        raise ThermosError("The model did not write a whole summary.")

    def _restart_from(self, summary: str, count: int, budget: int) -> None:
        history, prompt, messages = self._history, self._prompts.prompt, self._messages()
        # An older tail could bring back a text that has been superseded since.
        share = 0 if any(change.loaded for change in prompt.appended) else _TAIL_SHARE
        tail = messages[tail_start(messages, count, budget * share) :]
        tail = [each for each in tail if not isinstance(each, SystemMessage)]
        loaded = history.loaded(prompt)
        # What is left out arrives again with the next file that it covers, or the next `load`.
        kept = newest_that_fit(reversed(loaded.values()), budget * _LOADED_SHARE)
        in_force = {input_id: text for input_id, text in loaded.items() if text in kept}
        restated = [text for text in in_force.values() if all(text not in m.text for m in tail)]
        if left_out := [input_id for input_id in loaded if input_id not in in_force]:
            restated.append(left_out_text(left_out))
        facts = evolve(history.conversation.facts, changed_files={}, recalled=(), no_rules=False)
        opening = UserMessage(
            restart_text(summary, self._user_words(tail, budget * _USER_WORDS_SHARE), restated),
            render_note(self._context.clock.now(), NoteFacts(), facts),
        )
        history.rebase(
            prompt,
            "compaction",
            [opening, *tail],
            summary=summary,
            loaded=in_force,
            # Restated above as they now stand. They stay in the prompt for the sake of an undo.
            delivered=tuple(change.id for change in prompt.appended if change.loaded),
        )
        self._prompts.set_pending("post_compaction")
        self._accounts.health.reset()
        self._failed_at_tokens = 0

    def _user_words(self, tail: Sequence[Message], tokens: float) -> list[str]:
        said = (
            shortened(event.shown, tokens / 2)
            for event in reversed(typed_by_user(self._history.transcript.branch))
            if event.recorded.message not in tail
        )
        return newest_that_fit(dict.fromkeys(said), tokens)[::-1]

    def undo(self) -> None:
        history, branch = self._history, self._history.transcript.branch
        compaction = history.conversation.last_compaction
        if compaction is None:
            raise ThermosError("There is no compaction to undo.")
        at = branch.index(compaction)
        before = fold(branch[:at])
        if _just_compacted(history.conversation):
            history.add(_as_it_was(before), durable=True)
            self._prompts.clear_pending()
        else:
            messages = [*(each.message for each in before.messages), *_since(branch[at:])]
            loaded = before.loaded | history.conversation.loaded
            history.rebase(self._prompts.prompt, "undo", messages, loaded=loaded)
        history.notice("info", "The compaction was undone: the model has the messages again.")


def _just_compacted(conversation: Conversation) -> bool:
    base = conversation.base
    untouched = not conversation.accepted and tuple(conversation.messages) == base.messages
    return base.cause == "compaction" and untouched


def _as_it_was(before: Conversation) -> entries.Rebased:
    """The same wire blocks, thinking included, so that the provider's cache still matches."""
    return evolve(
        before.base,
        messages=tuple(before.messages),
        cause="undo",
        summary=None,
        loaded=before.loaded,
        delivered=tuple(sorted(before.delivered)),
        accepted=before.accepted,
    )


def _since(branch: Sequence[Entry]) -> list[Message]:
    """The messages that were added after the compaction that starts this stretch."""
    start = branch[0].event
    assert isinstance(start, entries.Rebased)
    empty = evolve(branch[0], event=evolve(start, messages=(), cause="task_start"))
    later = [entry for entry in branch[1:] if not isinstance(entry.event, entries.Rebased)]
    return [each.message for each in fold([empty, *later]).messages]
