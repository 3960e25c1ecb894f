"""What every adapter takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from attrs import field, frozen

from thermos.core.messages import Json, Message, Recorded, ToolDefinition, Usage
from thermos.models.clouds import Cloud
from thermos.models.headers import Headers
from thermos.models.traits import Lifetime, Traits
from thermos.util.errors import ThermosError
from thermos_protocol.report import Purpose

StopReason = Literal["end", "tools", "length", "refusal", "pause", "overflow"]
FailureKind = Literal[
    "auth",
    "billing",
    "not_found",
    "rate_limit",
    "unavailable",  # 5xx, or overloaded
    "unreachable",
    "dropped",  # the server hung up before it answered, as it may with a kept connection
    "cut",  # the stream ended early, stalled or was malformed
    "pairing",
    "thinking",  # a thinking block is bound to another prefix
    "overflow",
    "option",  # the request can do without what was refused
    "malformed_call",  # the model wrote a tool call that the provider could not read
    "switched_off",  # the model began to use a hosted tool that the user has switched off
    "blocked",  # the provider's monitor stopped the agent, and only the user may go on
    "refused",  # any other objection to the request's content
]


@frozen
class HeadSpec:
    """What an adapter builds a head from."""

    system: str
    tools: tuple[ToolDefinition, ...]
    parallel_tool_calls: bool
    hosted_search: bool
    hosted_fetch: bool
    workspace_id: str
    task_id: str


@frozen
class Head:
    """Everything ahead of the conversation that a provider counts as prefix, as it is sent."""

    traits: Traits
    fields: Json
    """Top-level request fields, free of cache markers."""
    preamble: list[Any]
    """Items that open the conversation, such as a developer message."""
    headers: dict[str, str]


PINGS = "keep-alive pings"
"""Among an endpoint's rejected fields once it has refused a request without output."""

END_OF_STREAM: Json = {"type": "[DONE]"}
"""Stands for the line that closes a Chat Completions stream."""

BETA_HEADER = "anthropic-beta"
"""A gateway may reject it, like a cache field. Without it, no message can change the effort."""


@frozen
class RequestOptions:
    """What may differ between requests without touching the prefix."""

    purpose: Purpose
    lifetime: Lifetime = "short"
    head_lifetime: Lifetime = "short"
    """For the tools and system prompt, which a workspace's tasks share. At least `lifetime`."""
    previous_end: int = 0
    """How many messages the last accepted request on this prefix held."""
    stable_end: int = 0
    """How many messages a later clearing of old results will leave as they are."""
    cache_end: int | None = None
    """How many messages are worth caching. By default, all."""
    previous_response_id: str | None = None
    """For the provider's cache diagnostics."""
    rejected_fields: frozenset[str] = frozenset()
    """The optional parts of a request that this endpoint has refused."""


@frozen
class WireRequest:
    """A request's exact bytes."""

    path: str
    body: bytes
    headers: dict[str, str]


@frozen
class Reply:
    """A whole response, in no provider's format."""

    recorded: Recorded
    """Its wire list is empty where the model said nothing that can be replayed."""
    usage: Usage
    stop: StopReason
    response_id: str | None = None
    diagnosis: str | None = None
    """The provider's own reason for a cache miss, such as `system_changed`."""
    upstream: str | None = None
    """Which provider a router chose."""
    objection: str | None = None
    """The provider's own reason for a refusal."""


class ProviderError(ThermosError):
    """A failed request, with the kind that decides what happens next."""

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        *,
        retry_after: float | None = None,
        rejected_field: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.may_be_billed = kind in ("cut", "dropped", "malformed_call")
        """Even if no part of a reply arrived."""
        self.retry_after = retry_after
        self.rejected_field = rejected_field


class StreamListener(NamedTuple):
    accepted: Callable[[], None]
    """The first chunk arrived: the request is billed, whatever happens next."""
    usage: Callable[[Usage], None]
    """Called whenever counts arrive, so that a stopped stream can still be booked."""
    text: Callable[[str], None] = lambda _: None
    thinking: Callable[[str], None] = lambda _: None


class StreamReader(Protocol):
    """Turns one response's events into a Reply."""

    def feed(self, event: Json) -> None:
        """An unstreamed response is fed whole, as one event."""

    def finish(self) -> Reply:
        """Raises ProviderError("cut") unless the closing event was seen."""


class Adapter(Protocol):
    """Pure: it cannot reach the clock, settings, files or the network."""

    def head(self, spec: HeadSpec, traits: Traits) -> Head: ...

    def encode(self, message: Message, traits: Traits) -> Recorded:
        """Leaves thinking out, so the result is valid after any prefix, from any provider."""

    def request(
        self, head: Head, history: Sequence[Recorded], options: RequestOptions
    ) -> WireRequest:
        """With the purpose `keepalive`, a request that refreshes the cache and gives no output."""

    @property
    def reader(self) -> Callable[[Traits, StreamListener, bytes], StreamReader]:
        """The bytes are the request's body, which shows the call ids that are already taken."""


class ApiFormat(Adapter, Protocol):
    """An adapter, with all else that differs between API formats."""

    sdk: str = "openai"
    client_class: str = "AsyncOpenAI"
    client_options: Mapping[str, Any] = {}
    head_fields: tuple[str, ...] = ("model", "tools", "prompt_cache_key")
    """The top-level fields that count as prefix."""
    markers: tuple[str, ...] = ("cache_control", "prompt_cache_breakpoint")
    """The fields that may move between requests."""
    default_effort: str = "medium"
    """What the provider does when no effort is asked for."""
    has_key_header: bool = False
    """Whether an API key may go in `x-api-key`, and not only in a bearer token."""
    fetches_without_search: bool = False
    """OpenAI has one web tool, which fetches only as part of a search."""
    model_list: tuple[str, str] = ("/models", "")
    """The path, and the query for its first page."""
    images_path: str | None = "/images/generations"

    def is_mid_sentence(self, event: Json) -> bool:
        """Whether more text is sure to follow this event soon."""
        return False

    def hosted_call(self, event: Json) -> str | None:
        """The name of the provider's own tool that this event starts, if any."""
        return None

    def has_hosted_call(self, reply: Recorded) -> bool:
        return False

    def has_unanswered_call(self, reply: Recorded) -> bool:
        """Whether a hosted call is still open, so that only tool results may follow."""
        return False

    def replays_thinking(self, reply: Recorded) -> bool:
        return True


@frozen
class Credential:
    """What one request proves its sender with."""

    key: str | None = field(default=None, repr=False)
    is_token: bool = False
    """An OAuth access token, which the clouds take only as a bearer token."""
    sign: Callable[[Any], Any] | None = None
    """Adds a signature to the finished HTTP request."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Those behind the signature."""


class CredentialSource(Protocol):
    """Gives credentials that expire."""

    name: str
    remedy: str
    """What the user can do when they are refused."""

    async def current(self) -> Credential: ...

    def discard(self, refused: Credential) -> None: ...


@frozen
class Endpoint:
    """Where requests go, and with which key."""

    base_url: str | None
    api_key: str | None = field(repr=False)
    headers: Headers = field(default=(), repr=False)
    cloud: Cloud | None = None
    source: CredentialSource | None = None
    """Takes the place of `api_key`."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Those in `headers`."""
