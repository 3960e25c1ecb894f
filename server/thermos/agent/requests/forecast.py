"""Prices a coming request. Every quote, figure and limit gets its price from here."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Self
from zlib import crc32

from attrs import define, evolve, frozen

from thermos.agent.history import History, encode_all, start_of
from thermos.agent.requests.context_plan import plan_context
from thermos.agent.requests.cost_tracker import CostTracker, Forecast
from thermos.agent.requests.scope import PriceBook, RequestApiScope
from thermos.cache import ledger
from thermos.cache.prefixes import Outline, Prefix, expected_usage, found
from thermos.cache.retention import choose_head_lifetime, choose_lifetime, ping_lifetime
from thermos.conversation.estimator import message_tokens, tool_tokens
from thermos.conversation.state import Conversation, has_image
from thermos.core.messages import AssistantMessage, Recorded, SystemMessage, ToolResult, Usage
from thermos.models.profile import Profile
from thermos.models.traits import PriceList
from thermos.prompt.frozen import FrozenPrompt
from thermos.providers.common import assembly
from thermos.providers.common.base import PINGS, Endpoint, RequestOptions
from thermos.runtime.services import Services
from thermos.store.entries import Cleared
from thermos.util.errors import ThermosError
from thermos.util.files import to_json
from thermos_protocol.report import Purpose

_LOOKBACK = 20
"""How many places before its end a request looks for a cached prefix."""
_NO_PART_OF_PREFIX = ("max_tokens", "max_output_tokens", "max_completion_tokens", "session_id")


@frozen
class Draft:
    """What a request is to hold."""

    messages: Sequence[Recorded]
    purpose: Purpose
    cache_end: int | None = None


@frozen
class _HeadKeys:
    """Worked out once for each prompt, since each step is priced several times."""

    source: tuple[Profile, FrozenPrompt]
    tools: int
    system: int
    whole: int
    """Of everything before the messages."""
    tool_tokens: int

    @classmethod
    def of(cls, scope: RequestApiScope) -> Self:
        profile, prompt, head = scope.profile, scope.prompt, scope.prompt.head
        fields = {name: v for name, v in head.fields.items() if name not in _NO_PART_OF_PREFIX}
        # Profiles with one address and one key share a cache.
        owner = _checksum(0, profile.url, profile.api_key_env or profile.name, head.traits.model)
        tools = _checksum(owner, fields.get("tools"), head.headers)
        system = _checksum(tools, prompt.system)
        whole = _checksum(owner, fields, head.preamble, head.headers)
        return cls((profile, prompt), tools, system, whole, tool_tokens(head))


@define(eq=False)
class Forecaster:
    """Chooses how one conversation's requests are cached, and says what each will cost."""

    _services: Services
    _history: History
    _costs: CostTracker
    _head_keys: _HeadKeys | None = None

    async def prices_of(self, profile: Profile) -> PriceList | None:
        return await PriceBook(self._services.clock).of(profile)

    def next_turn(
        self, profile: Profile, prompt: FrozenPrompt, prices: PriceList | None, at: float = 0
    ) -> Forecast:
        """The first request that a message would lead to, behind this prompt, then or now."""
        at = at or self._services.clock.now()
        settings = self._services.config.last_settings()
        endpoint = Endpoint(profile.base_url, None)
        extends = self._services.lifetimes.of(profile).extends
        no_pings = PINGS in self._services.rejections.of(profile)
        scope = RequestApiScope(profile, prompt, endpoint, prices, settings, extends, no_pings)
        conversation = self._history.conversation
        if not self._history.follows(prompt):
            encoded = encode_all((each.message for each in conversation.messages), scope.traits)
            conversation = conversation.restarted(evolve(start_of(prompt), messages=encoded))
        whole = self._turn(scope, conversation, at)
        plan = plan_context(scope, conversation, whole.read)
        if plan and plan.summarises:
            end = conversation.accepted if whole.is_warm else 0
            return self.of(scope, conversation, Draft(conversation.messages, "compaction", end), at)
        if not (plan and plan.clearing):
            return whole
        # What follows the unchanged part is new to the cache, so its bytes make no difference.
        place = plan.clearing.place
        changed = (Recorded(each, []) for each in plan.clearing.messages()[place.unchanged :])
        cleared = (*conversation.messages[: place.unchanged], *changed)
        start = evolve(start_of(prompt), messages=cleared, cleared=place)
        return self._turn(scope, conversation.restarted(start), at)

    def _turn(self, scope: RequestApiScope, conversation: Conversation, at: float) -> Forecast:
        messages, prompt = list(conversation.messages), scope.prompt
        if texts := [x.text for x in prompt.appended if x.id not in conversation.delivered]:
            messages.append(scope.adapter.encode(SystemMessage("\n\n".join(texts)), scope.traits))
        return self.of(scope, conversation, Draft(messages, "turn"), at)

    def cached_tokens(self, prompt: FrozenPrompt) -> int:
        """What the next request would read, if that includes some of the conversation."""
        with suppress(ThermosError):  # Its Profile is gone.
            profile = self._services.config.profile(prompt.target.profile, prompt.target.model)
            forecast = self.next_turn(profile, prompt, None)
            return forecast.read if forecast.is_warm else 0
        return 0

    def of(
        self,
        scope: RequestApiScope,
        conversation: Conversation,
        draft: Draft,
        at: float,
        options: RequestOptions | None = None,
    ) -> Forecast:
        """With `options` for a request whose bytes are already fixed."""
        options = options or self._options(scope, conversation, draft, at)
        if not (self._head_keys and self._head_keys.source == (scope.profile, scope.prompt)):
            self._head_keys = _HeadKeys.of(scope)
        head, head_key = _head(scope, conversation, options, self._head_keys), self._head_keys.whole
        keys = _keys(scope, draft.messages, head_key)
        last_key = keys[conversation.accepted] if conversation.accepted < len(keys) else -1
        held = self._costs.held(conversation, last_key)
        last = held.get(last_key)
        tokens = _tokens(conversation, draft.messages, last)
        outline = _outline(scope, conversation, draft, options, head, keys, tokens, last)
        hits = found(outline, held, at)
        if scope.traits.cache.style == "automatic" and last and last not in hits:
            # Later requests have kept all of their beginning warm, and a rewind returns to it.
            opening = (each for each in hits if each.key == keys[1])
            hits += [evolve(last, expires_at=each.expires_at) for each in opening][:1]
        usage = self._as_last_billed(scope, expected_usage(outline, hits))
        new = _estimate(conversation, draft.messages[conversation.sent_before :])
        return Forecast(
            options=options,
            outline=outline,
            hits=hits,
            usage=usage,
            usd=ledger.cost(usage, scope.prices),
            head_key=head_key,
            cached_before=last.tokens if last else conversation.last_cached_tokens,
            new_share=0 if conversation.accepted else min(new / tokens, 1),
        )

    def _options(
        self, scope: RequestApiScope, conversation: Conversation, draft: Draft, at: float
    ) -> RequestOptions:
        inputs = evolve(self._costs.retention_inputs(scope, conversation), now=at)
        policy = scope.settings.retention
        if draft.purpose == "subagent" and policy == "auto":
            policy = "short"  # No pause of the user's follows a subagent's request.
        lifetime = choose_lifetime(policy, inputs)
        if draft.purpose in ("keepalive", "compaction"):
            reads = inputs.warmth if draft.cache_end != 0 else None
            lifetime = reads.lifetime if reads else "short"
            if reads and draft.purpose == "keepalive":
                lifetime = ping_lifetime(scope.cache, reads)
        last = self._costs.last_step
        cache_end = len(draft.messages) if draft.cache_end is None else draft.cache_end
        cleared = conversation.base.cleared or Cleared(0, 0)
        previous_end = conversation.accepted or cleared.unchanged
        if cache_end and isinstance(draft.messages[cache_end - 1].message, SystemMessage):
            previous_end = cache_end - 1  # An appended change may yet move, if no reply comes.
        return RequestOptions(
            purpose=draft.purpose,
            lifetime=lifetime,
            head_lifetime="long" if lifetime == "long" else choose_head_lifetime(policy, inputs),
            previous_end=min(previous_end, cache_end),
            stable_end=min(cleared.stable, cache_end),
            cache_end=draft.cache_end,
            previous_response_id=last.response_id if last and conversation.accepted else None,
            rejected_fields=self._services.rejections.of(scope.profile),
        )

    def _as_last_billed(self, scope: RequestApiScope, usage: Usage) -> Usage:
        """An endpoint may have shown that it stores less than it is asked to, or charges more."""
        last, cache = self._costs.last_step, scope.traits.cache
        if last is None or (last.profile, last.model) != (scope.profile.name, scope.traits.model):
            return usage
        seen = last.usage
        says_so = cache.style != "automatic" or seen.read is None
        stored_nothing = says_so and not (seen.read or seen.written)
        if (last.miss and last.miss.cause == "not_cached") or (
            stored_nothing and (seen.prompt or 0) > cache.minimum_tokens
        ):
            usage = Usage(usage.prompt, min(seen.read or 0, usage.read or 0))
        return evolve(usage, price_factor=seen.price_factor, tier=seen.tier)


def _checksum(key: int, *values: object) -> int:
    return crc32(to_json(values), key)


def _estimate(conversation: Conversation, messages: Sequence[Recorded]) -> int:
    return conversation.estimator.scaled(sum(message_tokens(each.message) for each in messages))


def _tokens(conversation: Conversation, messages: Sequence[Recorded], last: Prefix | None) -> int:
    """Counted from the nearest point whose size the provider has reported."""
    stored = conversation.messages
    known = last.tokens + _estimate(conversation, messages[conversation.accepted :]) if last else 0
    if messages[: len(stored)] == stored:
        return max(known, conversation.tokens() + _estimate(conversation, messages[len(stored) :]))
    head = conversation.estimator.scaled(conversation.base.head_tokens)
    return known or head + _estimate(conversation, messages)


def _head(
    scope: RequestApiScope, conversation: Conversation, options: RequestOptions, keys: _HeadKeys
) -> tuple[Prefix, ...]:
    """The parts that are cached by themselves."""
    head, traits = scope.prompt.head, scope.traits
    lifetime, scaled = assembly.lifetimes(traits, options)[0], conversation.estimator.scaled
    tokens = scaled(conversation.base.head_tokens)
    if traits.cache.style != "markers":
        return (Prefix(keys.whole, tokens, lifetime),)
    system = Prefix(keys.system, tokens, lifetime)
    if head.preamble or "tools" not in head.fields:  # Only the Messages format marks the tools.
        return (system,)
    return Prefix(keys.tools, scaled(keys.tool_tokens), lifetime), system


def _keys(scope: RequestApiScope, messages: Sequence[Recorded], head_key: int) -> list[int]:
    """By the number of messages that a prefix holds."""
    # Anthropic caches a conversation with images apart from one without.
    seed = _checksum(head_key, scope.traits.cache.style == "markers" and has_image(messages))
    checksums = (each.checksum for each in messages)
    return list(accumulate(checksums, lambda key, each: crc32(each, key), initial=seed))


def _outline(
    scope: RequestApiScope,
    conversation: Conversation,
    draft: Draft,
    options: RequestOptions,
    head: tuple[Prefix, ...],
    keys: list[int],
    tokens: int,
    last: Prefix | None,
) -> Outline:
    traits, messages = scope.traits, draft.messages
    marks = traits.cache.style == "markers"
    end = draft.cache_end if marks and draft.cache_end is not None else len(messages)
    if traits.cache.style == "breakpoints" and draft.cache_end == 0:
        end = 0
    if traits.cache.style == "breakpoints" and traits.system_messages:
        while end and isinstance(messages[end - 1].message, SystemMessage):
            end -= 1
    reach: set[int] = set()
    if traits.cache.style == "automatic" and messages:
        end -= draft.purpose == "compaction"  # No later request repeats its instruction.
        reach.update(range(1, end + 1))
        opening = head[0].tokens + _estimate(conversation, messages[:1])
        head = (*head, evolve(head[0], key=keys[1], tokens=opening))
    for start in (end, options.previous_end) if marks else (end,):
        reach.update(range(_lookback(messages, start, counts_blocks=marks), start + 1))
    lifetime = assembly.lifetimes(traits, options)[1]

    def up_to(count: int) -> Prefix:
        if last and last.key == keys[count]:
            return Prefix(last.key, last.tokens, lifetime)
        return Prefix(keys[count], tokens - _estimate(conversation, messages[count:]), lifetime)

    reachable = frozenset((*(keys[each] for each in reach), *(each.key for each in head)))
    if marks:
        head = head[-1:] if options.stable_end else head  # That marker is taken from the tools.
        head += tuple(
            up_to(x) for x in sorted({options.stable_end, options.previous_end}) if 0 < x < end
        )
    return Outline(scope.cache, tokens, head, up_to(end) if end else None, reachable)


def _lookback(messages: Sequence[Recorded], end: int, *, counts_blocks: bool) -> int:
    """The fewest messages that a prefix may hold and still be found from `end`."""
    places = 0
    for count in range(end, 1, -1):
        message = messages[count - 1].message
        if isinstance(message, AssistantMessage):
            places += counts_blocks * sum(map(bool, (message.text, message.calls)))
        elif isinstance(message, ToolResult):
            places += not isinstance(messages[count - 2].message, ToolResult)
        else:
            places += 2 if counts_blocks else 1
        if places >= _LOOKBACK + (not counts_blocks):
            return count
    return 1
