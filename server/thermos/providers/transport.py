"""Sends a request's bytes, once, and reads the reply. The caller owns retries."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from typing import TYPE_CHECKING

from attrs import frozen

from thermos.core.messages import Json
from thermos.models.formats import FORMAT_TRAITS
from thermos.models.traits import Traits
from thermos.providers.clients import SdkClient, connect, import_sdk
from thermos.providers.common.assembly import PURPOSE_HEADER
from thermos.providers.common.base import (
    END_OF_STREAM,
    Credential,
    Endpoint,
    ProviderError,
    Reply,
    StreamListener,
    WireRequest,
)
from thermos.providers.failures import Failures, error_in
from thermos.providers.registry import FORMATS, adapter_for
from thermos.util.files import to_json
from thermos_protocol.catalog import Api

if TYPE_CHECKING:
    import httpx2

MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError)


@frozen
class Timeouts:
    """How many seconds a response may stand still before it is given up and asked for again."""

    mid_text: float = 90
    """Within a sentence, where no model stops to think."""
    remote: float = 600
    """Without a byte. A reasoning model can be silent for minutes."""
    self_hosted: float = 1800
    """Without a byte, from a server that may be reading a long prompt on a CPU."""
    without_output: float = 3600
    """With nothing but heartbeats."""

    def silence_at(self, url: str) -> float:
        return self.remote if url.startswith("https:") else self.self_hosted

    def next_event(self, url: str, *, mid_sentence: bool) -> float:
        # Self-hosted servers hold a tool call back until it is whole, with the text left open.
        return self.mid_text if mid_sentence and url.startswith("https:") else self.without_output


class Transport:
    """Errors are raised without their cause, whose text may hold the key."""

    def __init__(self, timeouts: Timeouts | None = None) -> None:
        self._timeouts = timeouts or Timeouts()
        self._clients: dict[tuple[Api, Endpoint], SdkClient] = {}
        self._connecting = asyncio.Lock()

    async def preload(self, api: Api) -> None:
        await asyncio.to_thread(import_sdk, api)

    async def prepare(self, api: Api, endpoint: Endpoint) -> None:
        """Makes the client, which connects only when it first sends."""
        await self._client(api, endpoint)

    async def send(
        self,
        traits: Traits,
        endpoint: Endpoint,
        request: WireRequest,
        listener: StreamListener,
        refused_tools: tuple[str, ...] = (),
    ) -> Reply:
        """The provider runs hosted tools itself, so the only way to refuse one is to hang up."""
        form, failures = FORMATS[traits.api], _failures(traits.api, endpoint, request.body)
        _require_fit(endpoint, request)
        reader = adapter_for(traits).reader(traits, listener, request.body)
        accepted, broken, now = False, None, asyncio.get_running_loop().time
        try:
            async with (
                asyncio.timeout(self._timeouts.without_output) as deadline,
                AsyncExitStack() as stack,
            ):
                client, response, failures = await self._open(traits.api, endpoint, request)
                events = await stack.enter_async_context(
                    aclosing(client.events(response, failures))
                )
                async for event in events:
                    talks = form.is_mid_sentence(event)
                    wait = self._timeouts.next_event(failures.url, mid_sentence=talks)
                    deadline.reschedule(now() + wait)
                    error = error_in(event)
                    if not accepted and not error and event is not END_OF_STREAM:
                        accepted = True
                        listener.accepted()
                    # Even a failure may say what it cost.
                    reader.feed(event)
                    if error:
                        raise failures.from_body(error)
                    if refused_tools and (name := form.hosted_call(event)) in refused_tools:
                        message = f"A call to {name} was stopped, since it is switched off."
                        raise ProviderError("switched_off", message)
        except MALFORMED:
            raise failures.malformed() from None
        except TimeoutError:
            broken = failures.stalled()
        except ProviderError as error:
            if error.kind != "cut":
                raise
            broken = error
        try:
            # A connection that breaks after the closing event has lost nothing.
            return reader.finish()
        except ProviderError as error:
            raise broken or error from None
        except MALFORMED:
            raise failures.malformed() from None

    async def post_json(self, api: Api, endpoint: Endpoint, path: str, body: Json) -> Json:
        """`path` is relative to the base URL, as in `/images/generations`."""
        request = WireRequest(path, to_json(body), {PURPOSE_HEADER: "other"})
        client, response, failures = await self._open(api, endpoint, request)
        answers = [each async for each in client.events(response, failures)]
        if len(answers) != 1:
            raise failures.malformed()
        if error := error_in(answers[0]):
            raise failures.from_body(error)
        return answers[0]

    async def get_json(self, api: Api, endpoint: Endpoint, path: str) -> object:
        request = WireRequest(path, b"", {PURPOSE_HEADER: "other"})
        client, response, failures = await self._open(api, endpoint, request)
        return await client.document(response, failures)

    async def aclose(self) -> None:
        clients, self._clients = self._clients, {}
        for each in clients.values():
            await each.client.close()

    async def _open(
        self, api: Api, endpoint: Endpoint, request: WireRequest
    ) -> tuple[SdkClient, "httpx2.Response", Failures]:
        """A refused credential costs nothing, so the same bytes go once more with a new one."""
        client, source = await self._client(api, endpoint), endpoint.source
        credential = await source.current() if source else Credential(endpoint.api_key)
        for is_last in (False, True):
            failures = _failures(api, endpoint, request.body, credential)
            response = await client.send(request, credential, failures)
            if not source or response.status_code not in (401, 403):
                break
            source.discard(credential)
            if is_last or (renewed := await source.current()) == credential:
                break
            credential = renewed
        return client, response, failures

    async def _client(self, api: Api, endpoint: Endpoint) -> SdkClient:
        if (api, endpoint) not in self._clients:
            async with self._connecting:
                if (api, endpoint) not in self._clients:
                    failures = _failures(api, endpoint)
                    silence = self._timeouts.silence_at(failures.url)
                    try:
                        self._clients[api, endpoint] = await asyncio.to_thread(
                            connect, api, failures.url, endpoint, silence
                        )
                    except Exception as error:  # a bad proxy variable or certificate bundle
                        raise failures.from_connection(error) from None
        return self._clients[api, endpoint]


def _require_fit(endpoint: Endpoint, request: WireRequest) -> None:
    limit = endpoint.cloud and endpoint.cloud.max_request_bytes
    if limit and len(request.body) > limit:
        sizes = f"{len(request.body) / 1e6:.1f} MB, where this cloud takes {limit / 1e6:g} MB"
        raise ProviderError("overflow", f"The request is too large: {sizes}.")


def _failures(
    api: Api, endpoint: Endpoint, sent: bytes = b"", credential: Credential | None = None
) -> Failures:
    credential = credential or Credential(endpoint.api_key)
    url = endpoint.base_url or FORMAT_TRAITS[api].address
    secrets = endpoint.secrets + credential.secrets
    return Failures(url, credential.key, sent, secrets, endpoint.source)
