"""Plays a recording as Thermos would have, with the real policies and no requests.

The cache starts cold, and a ping is taken never to lengthen a lifetime.
"""

from collections.abc import Callable
from math import inf

from attrs import Factory, define, evolve

from thermos.cache.budget import MID_TURN_SHARE, TURN_END_SHARE, WORTHWHILE_SHARE, compaction_budget
from thermos.cache.economics import REREAD_TOKENS, SUMMARY_TOKENS, VERBATIM_TOKENS, ContextCosts
from thermos.cache.endings import Ending
from thermos.cache.ledger import RequestRecord
from thermos.cache.pauses import PauseModel, Waiting
from thermos.cache.retention import (
    LONGEST_MARGIN_SECONDS,
    RetentionInputs,
    choose_head_lifetime,
    choose_lifetime,
    next_ping,
)
from thermos.config.settings_schema import Settings
from thermos.conversation.old_results import Rereading
from thermos.estimate.context import Context
from thermos.estimate.provider import Provider
from thermos.estimate.sizes import EDITS, Sizes
from thermos.estimate.terms import Terms, terms_of
from thermos.recordings import Recording, Step, Turn
from thermos.store.waits import Wait, Waits

DISPLAY_SECONDS = 3_600
"""A finished task is taken to stay on display, and so to be pinged, for at most this long."""
REREAD_SHARE = 0.05
"""Of the results that a clearing removes. Fitted on the replay."""
_REREAD_CALL_TOKENS = 25
_GROWTH_BETWEEN_LEARNING = 1.02
"""Of the steps played so far. Learning takes far longer than playing a short session."""


@define
class Player:
    """Plays one recording after another, and learns the user's pauses from each."""

    settings: Settings
    terms_of: Callable[[Step], Terms | None] = terms_of
    _waits: Waits = Factory(Waits)
    _pauses: PauseModel = Factory(PauseModel.learnt)
    _steps: int = 0
    _learnt_at: int = 0

    def play(self, recording: Recording, sizes: Sizes) -> list[RequestRecord]:
        """A step without terms adds to the conversation, but is not billed."""
        terms = next(filter(None, map(self.terms_of, recording.steps)), None)
        if terms is None:
            return []
        context = Context(sizes.head)
        context.restart(0)
        task = _Task(self.settings, self._pauses, context, Provider(terms, context))
        turns, previous = recording.turns, None
        for turn, next_turn in zip(turns, [*turns[1:], None], strict=True):
            context.add_text(sizes.message(turn))
            tool_waits = []
            for step in turn.steps:
                is_first = step is turn.steps[0]
                if previous:
                    context.add_text(sizes.unlogged(previous, step, turn.message_size * is_first))
                if previous and not is_first:
                    tool_waits.append(Wait("tool", previous.end, step.start))
                    task.wait("tool", previous.end, step.start)
                output, previous = sizes.output(step), step
                if terms := self.terms_of(step):
                    task.ask(terms, step.start, output)
                results = [sizes.result(call) for call in step.calls]
                context.add_step(output, sizes.thinking(step), results)
            back = next_turn.start if next_turn else turn.end + DISPLAY_SECONDS
            task.end_turn(_ending(turn).eagerness, turn.end, back)
            self._waits = self._waits.after_turn(
                recording.session_id, turn.start, turn.end, tool_waits
            )
        self._steps += len(recording.steps)
        if self._steps >= self._learnt_at * _GROWTH_BETWEEN_LEARNING:
            self._pauses, self._learnt_at = self._waits.model(inf), self._steps
        return task.requests


def _ending(turn: Turn) -> Ending:
    calls = (call for step in turn.steps for call in step.calls)
    return Ending(
        last_words=turn.last_words,
        commands="\n".join(turn.commands),
        stopped=bool(turn.steps[-1].calls),
        finished_checklist=False,
        edited=any(call.name in EDITS for call in calls),
    )


@define
class _Task:
    """Asks the policies at the moments when `ContextPolicy` and `KeepAlive` do."""

    _settings: Settings
    _pauses: PauseModel
    _context: Context
    _provider: Provider
    requests: list[RequestRecord] = Factory(list)
    _rereading: Rereading = Factory(Rereading)
    _to_reread: int = 0

    def ask(self, terms: Terms, now: float, output: int) -> None:
        if terms is not self._provider.terms:
            self._provider = Provider(terms, self._context)
        self._shrink(now)
        if self._to_reread:
            self._step(now, _REREAD_CALL_TOKENS)
            self._context.add_step(_REREAD_CALL_TOKENS, 0, [self._to_reread])
            self._to_reread = 0
        self._step(now, output)

    def end_turn(self, eagerness: float, now: float, until: float) -> None:
        returns = 1 - self._pauses.scaled(eagerness).outlasts("turn", inf)
        gain = self._costs(now).summary_gain(self._budget, returns)
        self._summarise_past(
            0 if self._settings.early_summary and gain > 0 else TURN_END_SHARE, now
        )
        self.wait("turn", now, until, eagerness)

    def wait(self, waiting: Waiting, since: float, until: float, eagerness: float = 1) -> None:
        now, pings, policy = since, 0, self._settings.retention
        while (warmth := self._provider.warmth) and warmth.expired(until + LONGEST_MARGIN_SECONDS):
            clearable = round(self._removable() * (1 - self._rereading.share))
            inputs = evolve(self._inputs(now), eagerness=eagerness, clearable_tokens=clearable)
            due = next_ping(policy, inputs, waiting, since, now, pings).at
            if due is None or due >= until:
                return
            self.requests.append(self._provider.send("keepalive", due))
            now, pings = due, pings + 1

    def _step(self, now: float, output: int) -> None:
        provider, policy, inputs = self._provider, self._settings.retention, self._inputs(now)
        provider.lifetime = choose_lifetime(policy, inputs)
        provider.head_lifetime = choose_head_lifetime(policy, inputs)
        self.requests.append(provider.send("turn", now, output))

    def _shrink(self, now: float) -> None:
        costs, context = self._costs(now), self._context
        gain = costs.clearing_gain(self._removable(), context.stable, self._rereading.share)
        way = costs.cheapest_way(self._budget, gain, may_summarise=self._settings.early_summary)
        if way == "clear":
            reread = round(context.old_results() * REREAD_SHARE)
            self._rereading.cleared_tokens += context.old_results()
            self._rereading.reread_tokens += reread
            self._to_reread += reread
            self._provider.keep_only(context.stable)
            context.clear()
        self._summarise_past(0 if way == "summarise" else MID_TURN_SHARE, now)

    def _summarise_past(self, share: float, now: float) -> None:
        context, budget = self._context, self._budget
        if context.tokens >= max(budget * share, context.head + budget * WORTHWHILE_SHARE):
            self.requests.append(self._provider.send("compaction", now, SUMMARY_TOKENS))
            self._provider.keep_only(context.head)
            context.restart(SUMMARY_TOKENS + VERBATIM_TOKENS)
            self._to_reread = REREAD_TOKENS

    @property
    def _budget(self) -> int:
        terms = self._provider.terms
        return compaction_budget(self._settings.budget_tokens, terms.traits, terms.prices)

    def _removable(self) -> int:
        return self._context.removable() if self._settings.clearing else 0

    def _costs(self, now: float) -> ContextCosts:
        tokens, head = self._context.tokens, self._context.head
        rates = self._provider.terms.prices.at(tokens)
        if self._settings.retention == "long":
            rates = evolve(rates, write=rates.write_long)
        cached = max(self._provider.cached(now), head)
        return ContextCosts(rates, tokens, head, cached, self._context.steps)

    def _inputs(self, now: float) -> RetentionInputs:
        terms = self._provider.terms
        return RetentionInputs(
            cache=terms.traits.cache,
            prices=terms.prices,
            warmth=self._provider.warmth,
            prompt_tokens=self._context.tokens,
            head_tokens=self._context.head,
            budget=self._budget,
            pauses=self._pauses,
            pings_allowed=self._settings.keep_alive,
            now=now,
        )
