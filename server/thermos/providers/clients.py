"""The official SDKs' clients, cut off from the environment. Everything here is slow to call."""

import importlib
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from attrs import frozen

from thermos.core.messages import Json
from thermos.models.clouds import VERTEX, VertexAddress
from thermos.models.formats import FORMAT_TRAITS
from thermos.providers.common.base import (
    END_OF_STREAM,
    Credential,
    Endpoint,
    ProviderError,
    WireRequest,
)
from thermos.providers.failures import Failures
from thermos.providers.registry import FORMATS
from thermos.util.interpreter import loading
from thermos.util.network import DIRECT_MOUNTS
from thermos_protocol.catalog import Api

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 15.0
_LARGEST_DOCUMENT = 20_000_000

# A signature covers the request as the SDK has finished it, which only the HTTP client sees.
_signer: ContextVar[Callable[[Any], Any] | None] = ContextVar("signer", default=None)


@cache
@loading()
def import_sdk(api: Api) -> Any:
    import anyio

    # The rest of the HTTP stack, which would otherwise load during the first request.
    anyio.get_available_backends()
    importlib.import_module("httpcore2")
    return importlib.import_module(FORMATS[api].sdk)


class _Shared(list[Json]):
    """Spares a long conversation the deep copy that Vertex's client makes of each request."""

    def __deepcopy__(self, memo: object) -> "_Shared":
        return self


@frozen
class SdkClient:
    sdk: Any
    client: Any
    endpoint: Endpoint
    api: Api

    async def send(
        self, request: WireRequest, credential: Credential, failures: Failures
    ) -> "httpx2.Response":
        """The response, unread unless its status is an error. A request with no body is a GET."""
        import httpx2

        headers = self._key_headers(credential) | dict(self.endpoint.headers) | request.headers
        given = {"cast_to": httpx2.Response, "stream": True, "options": {"headers": headers}}
        _signer.set(credential.sign)
        try:
            if not request.body:
                response = await self.client.get(request.path, **given)
            elif _vertex_client(self.api, self.endpoint):  # It moves the model to the path.
                body = json.loads(request.body)
                body["messages"] = _Shared(body["messages"])
                response = await self.client.post(request.path, body=body, **given)
            else:
                response = await self.client.post(request.path, content=request.body, **given)
        except self.sdk.APIStatusError as error:
            response = error.response
        except (self.sdk.APIError, httpx2.HTTPError, OSError) as error:
            raise failures.from_connection(error, dropped="dropped") from None
        return cast("httpx2.Response", response)

    def _key_headers(self, credential: Credential) -> dict[str, Any]:
        key, cloud = credential.key, self.endpoint.cloud
        values = {"authorization": f"Bearer {key}", "x-api-key": key}
        if credential.is_token or not FORMATS[self.api].has_key_header:
            used = ["authorization"]
        else:
            used = [cloud.key_header] if cloud else [*values]
        return {x: value if key and x in used else self.sdk.Omit() for x, value in values.items()}

    async def document(self, response: "httpx2.Response", failures: Failures) -> Any:
        """A whole body of JSON, of any shape."""
        import httpx2

        body = bytearray()
        try:
            async with aclosing(response):
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > _LARGEST_DOCUMENT:
                        raise ProviderError("refused", "The server's answer is over 20 MB.")
        except (self.sdk.APIError, httpx2.HTTPError, OSError) as error:
            raise failures.from_connection(error) from None
        text = body.decode("utf-8-sig", "replace")
        if not response.is_success:
            raise failures.from_response(response.status_code, response.headers, text)
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise failures.not_an_api(text) from None

    async def events(self, response: "httpx2.Response", failures: Failures) -> AsyncGenerator[Json]:
        import httpx2

        content_type = response.headers.get("content-type", "")
        try:
            async with aclosing(response):
                if response.is_success and "text/event-stream" in content_type:
                    async for sent in httpx2.EventSource(response, max_event_size=None):
                        if sent.data.strip() == "[DONE]":
                            yield END_OF_STREAM
                        elif sent.event != "ping" and sent.data.strip():
                            yield _object(sent.data, failures.malformed())
                    return
                await response.aread()
        except (self.sdk.APIError, httpx2.HTTPError, OSError) as error:
            raise failures.from_connection(error) from None
        if not response.is_success:
            raise failures.from_response(response.status_code, response.headers, response.text)
        is_json = "json" in content_type
        yield _object(
            response.text, failures.malformed() if is_json else failures.not_an_api(response.text)
        )


def _object(text: str, otherwise: ProviderError) -> Json:
    try:
        value = json.loads(text)
    except ValueError:
        raise otherwise from None
    if not isinstance(value, dict):
        raise otherwise
    return value


def _vertex_client(api: Api, endpoint: Endpoint) -> str | None:
    return FORMAT_TRAITS[api].vertex_client if endpoint.cloud is VERTEX else None


async def _sign(request: "httpx2.Request") -> None:
    if sign := _signer.get():
        sign(request)


def connect(api: Api, url: str, endpoint: Endpoint, stall_seconds: float) -> SdkClient:
    import httpx2

    sdk, form = import_sdk(api), FORMATS[api]
    # Without a key of its own, an SDK would look for one. Each request replaces it.
    name, place = form.client_class, {"api_key": "unused", "base_url": url}
    if for_vertex := _vertex_client(api, endpoint):
        at, name = VertexAddress.of(url), for_vertex
        place = {"access_token": "unused", "base_url": at.root}
        place |= {"project_id": at.project, "region": at.location}
    client = getattr(sdk, name)(
        **place,
        max_retries=0,
        timeout=httpx2.Timeout(stall_seconds, connect=_CONNECT_SECONDS),
        http_client=httpx2.AsyncClient(
            follow_redirects=False, mounts=DIRECT_MOUNTS, event_hooks={"request": [_sign]}
        ),
        **form.client_options,
    )
    # No argument stops the SDKs from taking these from the environment.
    client._custom_headers = {}
    client.organization = client.project = client.admin_api_key = None
    return SdkClient(sdk, client, endpoint, api)
