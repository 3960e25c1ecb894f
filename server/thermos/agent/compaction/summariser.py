"""Replaces the older part of a conversation with a summary, written while the cache is warm."""

from collections.abc import Sequence
from pathlib import Path

from attrs import define, evolve

from thermos.agent.compaction.kept_verbatim import boundary, newest_that_fit, shortened, tail_start
from thermos.agent.history import History
from thermos.agent.hooks.events import HookEvents
from thermos.agent.limits import TurnDeclinedError
from thermos.agent.requests.forecast import Draft
from thermos.agent.requests.requester import Attempts, Gate, Requester
from thermos.agent.requests.scope import RequestApiScope
from thermos.conversation.estimator import message_tokens
from thermos.core.markup import hook_context_of, with_hook_context
from thermos.core.messages import (
    AssistantMessage,
    Image,
    Message,
    SystemMessage,
    UserMessage,
)
from thermos.prompt.note import render_note
from thermos.prompt.service import SystemPromptCacheService
from thermos.prompt.summary import left_out_text, restart_text, summary_instruction
from thermos.providers.common.base import ProviderError
from thermos.store.entries import NoteFacts, new_id
from thermos.tools.files.references import without_lost_references
from thermos.util.clock import Clock
from thermos.util.errors import ThermosError
from thermos_protocol.chat import NoticeItem

# Shares of the budget that are kept word for word.
_TAIL_SHARE = 0.015
_USER_WORDS_SHARE = 0.03
_CURRENT_MESSAGE_SHARE = 0.1
_LOADED_SHARE = 0.08
_HOOK_SHARE = 0.03


@define(eq=False)
class Summariser:
    """Asks the model for a summary, and restarts the conversation from it."""

    _history: History
    _prompts: SystemPromptCacheService
    _requester: Requester
    _clock: Clock
    _output_dir: Path
    _hooks: HookEvents

    def removable_tokens(self, scope: RequestApiScope) -> int:
        # An earlier summary would only be replaced by another.
        first = 1 if self._history.conversation.last_compaction else 0
        removable = self._messages()[first : self.summarisable()]
        return 0 if self._leaves_no_room(scope) else sum(map(message_tokens, removable))

    def _messages(self) -> list[Message]:
        return [each.message for each in self._history.conversation.messages]

    def summarisable(self) -> int:
        """Up to the last request's end, which is cached. What came after it stays as it is."""
        messages = self._messages()
        return max(self._history.conversation.accepted, boundary(messages, len(messages)))

    def _leaves_no_room(self, scope: RequestApiScope) -> bool:
        newest = sum(map(message_tokens, self._messages()[self.summarisable() :]))
        return self._history.conversation.base.head_tokens + newest > scope.traits.context_window

    async def summarise(
        self, gate: Gate, *, overflowed: bool = False, manual: bool = False
    ) -> None:
        scope = await self._requester.update_prompt()
        if not self.summarisable():
            raise ThermosError("There is nothing to compact yet.")
        budget = scope.budget
        if overflowed:
            if self._leaves_no_room(scope):
                raise ThermosError("The newest step alone is larger than the context window.")
            # The real window is smaller than this conversation, whatever the Profile says.
            budget = min(budget, self._history.conversation.tokens())
        await self._hooks.before_compaction("manual" if manual else "auto")
        progress = NoticeItem(new_id(), "info", "Summarising the conversation…")
        self._history.chat.put(progress)
        try:
            summary, rest = await self._summarise_what_fits(budget, gate)
        except TurnDeclinedError:
            raise
        except ThermosError as error:
            raise ThermosError(f"The conversation was not compacted. {error}") from error
        finally:
            self._history.chat.remove(progress.id)
        self._restart_from(summary, len(self._messages()) - rest, budget)
        await self._prompts.set_pending("post_compaction")
        await self._history.sync()
        await self._hooks.after_compaction()

    async def _summarise_what_fits(self, budget: int, gate: Gate) -> tuple[str, int]:
        """With how many messages follow it. Unlike a count from the start, a rebase keeps that."""
        count = self.summarisable()
        while True:
            rest = len(self._messages()) - count
            try:
                return await self._summarise(rest, budget, gate), rest
            except ProviderError as error:
                count = boundary(self._messages(), count * 3 // 4)
                if error.kind != "overflow" or not count:
                    raise

    async def _summarise(self, rest: int, budget: int, gate: Gate) -> str:
        for insist in (False, True):
            reply, attempts = None, Attempts()
            while reply is None:
                scope = await self._requester.update_prompt()
                draft = self._draft(scope, rest, summary_instruction(budget, insist=insist))
                reply = await self._requester.ask(scope, draft, gate, attempts)
            if reply.stop == "overflow":
                raise ProviderError("overflow", "The summary did not fit in the context window.")
            message = reply.recorded.message
            calls = message.calls if isinstance(message, AssistantMessage) else ()
            if reply.stop == "end" and not calls and message.text.strip():
                return message.text.strip()
        raise ThermosError("The model did not write a whole summary.")

    def _draft(self, scope: RequestApiScope, rest: int, instruction: str) -> Draft:
        conversation = self._history.conversation
        count = len(conversation.messages) - rest
        # A turn's last reply often says how it ended, so the summary should know of it.
        ends_turn = rest == 1 and not (conversation.awaits_reply or conversation.is_paused)
        asking = self._history.encode(UserMessage(instruction))
        messages = [*conversation.messages[: count + ends_turn], asking]
        warm = Draft(messages, "compaction", min(conversation.accepted, count))
        # Nothing that this request writes would ever be read.
        return warm if self._requester.forecast(scope, warm).is_warm else evolve(warm, cache_end=0)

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
        words, images = self._user_words(tail, budget)
        opening = UserMessage(
            with_hook_context(restart_text(summary, words, restated), self._added(tail, budget)),
            render_note(self._clock.now(), NoteFacts(), facts),
            images,
            effort=history.conversation.effort,
        )
        history.rebase(
            prompt,
            "compaction",
            [opening, *without_lost_references(tail)],
            summary=summary,
            loaded=in_force,
            # Restated above as they now stand. They stay in the prompt for the sake of an undo.
            delivered=tuple(change.id for change in prompt.appended if change.loaded),
        )

    def _added(self, tail: Sequence[Message], budget: int) -> list[str]:
        """The latest context from hooks, which may be instructions that still hold."""
        kept = {hook_context_of(each.text) for each in tail}
        said = (each for each in reversed(self._messages()) if each.kind != "assistant")
        texts = dict.fromkeys(hook_context_of(each.text) for each in said)
        dropped = (each for each in texts if each and each not in kept)
        return newest_that_fit(dropped, budget * _HOOK_SHARE)[::-1]

    def _user_words(
        self, tail: Sequence[Message], budget: int
    ) -> tuple[list[str], tuple[Image, ...]]:
        """The message that a turn is working on gets more room, and keeps its images."""
        history, folder, typed = self._history, self._output_dir, self._history.conversation.typed
        said = [each for each in typed if each.recorded.message not in tail]
        texts = [each.shown or each.recorded.message.text for each in said]
        current: list[str] = []
        images: tuple[Image, ...] = ()
        if history.conversation.awaits_reply and said and said[-1] is typed[-1]:
            current = [shortened(texts[-1], budget * _CURRENT_MESSAGE_SHARE, folder)]
            images = getattr(said[-1].recorded.message, "images", ())
            texts = [text for text in texts if text != texts[-1]]
        tokens = budget * _USER_WORDS_SHARE
        earlier = (shortened(text, tokens / 2, folder) for text in dict.fromkeys(reversed(texts)))
        return [*newest_that_fit(earlier, tokens)[::-1], *current], images
