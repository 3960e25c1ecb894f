"""Each cloud's usual credentials, from its own library. They are looked for only when needed."""

import asyncio
import importlib
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from thermos.models.clouds import aws_scope
from thermos.models.profile import Profile
from thermos.providers.common.base import Credential, ProviderError
from thermos.util.errors import ThermosError, chain_of
from thermos.util.extras import install_commands
from thermos.util.interpreter import loading
from thermos_protocol.catalog import Extra

if TYPE_CHECKING:
    import httpx2

_TIMEOUT_SECONDS = 60
_DETAIL_LIMIT = 300
_NETWORK_ERROR = re.compile(r"Connect(ion)?(Timeout)?Error|ReadTimeout|ServiceRequestError")

_Fetch = Callable[[], Credential]
"""Blocks. The library behind it keeps a credential, and renews it shortly before it expires."""


@frozen
class _AwsSigner:
    keys: Any = field(repr=False)
    service: str
    region: str

    def __call__(self, request: "httpx2.Request") -> "httpx2.Request":
        auth, aws = map(importlib.import_module, ("botocore.auth", "botocore.awsrequest"))
        # A proxy may change other headers on the way.
        headers = {k: v for k, v in request.headers.items() if k.startswith(("x-amz", "content-t"))}
        signed = aws.AWSRequest(request.method, str(request.url), headers, request.content)
        auth.SigV4Auth(self.keys, self.service, self.region).add_auth(signed)
        request.headers.update(dict(signed.headers))
        return request


def _aws(boto3: Any, profile: Profile) -> _Fetch:
    service, region = aws_scope(profile.url)
    session = boto3.Session(profile_name=profile.aws_profile, region_name=region)
    if (found := session.get_credentials()) is None:
        raise ThermosError("none were found")
    if not session.region_name:
        raise ThermosError("neither the address nor the AWS profile names a region")

    def fetch() -> Credential:
        keys = found.get_frozen_credentials()
        signer = _AwsSigner(keys, service, session.region_name)
        return Credential(sign=signer, secrets=tuple(filter(None, (keys.secret_key, keys.token))))

    return fetch


def _google(auth: Any, profile: Profile) -> _Fetch:
    found, _ = auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    request = importlib.import_module("google.auth.transport.requests").Request()

    def fetch() -> Credential:
        if not found.valid:
            found.refresh(request)
        return Credential(found.token, is_token=True)

    return fetch


def _azure(identity: Any, profile: Profile) -> _Fetch:
    found = identity.DefaultAzureCredential()
    token = identity.get_bearer_token_provider(found, "https://ai.azure.com/.default")
    return lambda: Credential(token(), is_token=True)


@frozen
class _Library:
    cloud: str
    module: str
    requirement: str
    open: Callable[[Any, Profile], _Fetch]
    remedy: str


_LIBRARIES: dict[Extra, _Library] = {
    "bedrock": _Library(
        "AWS",
        "boto3",
        "anthropic[bedrock]",
        _aws,
        "Run `aws sso login{}` or renew ~/.aws/credentials",
    ),
    "vertex": _Library(
        "Google Cloud",
        "google.auth",
        "anthropic[vertex]",
        _google,
        "Run `gcloud auth application-default login`",
    ),
    "azure": _Library(
        "Azure", "azure.identity", "azure-identity", _azure, "Run `az login` or enter an API key"
    ),
}


class CloudSignIn:
    """After any failure it starts afresh, and so finds a sign-in that the user has made since."""

    def __init__(self, extra: Extra, profile: Profile, hide: Callable[[Credential], None]) -> None:
        self._extra, self._library = extra, _LIBRARIES[extra]
        self._profile = profile
        self._hide = hide
        self._fetch: _Fetch | None = None
        self._lock = asyncio.Lock()
        self.name = f"your {self._library.cloud} credentials"
        option = f" --profile {profile.aws_profile}" if profile.aws_profile else ""
        self.remedy = f"{self._library.remedy.format(option)}, then try again."

    async def current(self) -> Credential:
        async with self._lock:
            fetch, self._fetch = self._fetch, None
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    fetch = fetch or await asyncio.to_thread(self._open)
                    credential = await asyncio.to_thread(fetch)
            except Exception as error:  # Each library has many kinds, with no common base.
                raise self._failure(error) from None
            self._fetch = fetch
        self._hide(credential)
        return credential

    def discard(self, refused: Credential) -> None:
        self._fetch = None

    def _open(self) -> _Fetch:
        importlib.invalidate_caches()  # It may have been installed since the last try.
        with loading():
            module = importlib.import_module(self._library.module)
        return self._library.open(module, self._profile)

    def _failure(self, error: Exception) -> ProviderError:
        if isinstance(error, ImportError):
            return ProviderError(
                "auth",
                f"To use {self.name}, Thermos needs its {self._extra} extra, which is not "
                f"installed. Run:\n{install_commands(self._library.requirement)}",
            )
        # Azure's further lines list every place that it looked in.
        said = str(error.args[0] if error.args else "").strip().partition("\n")[0].rstrip(".")
        said = said[:_DETAIL_LIMIT] or f"no answer in {_TIMEOUT_SECONDS} seconds"
        problem = f"Thermos could not get {self.name} ({said})."
        if any(_NETWORK_ERROR.search(type(each).__name__) for each in chain_of(error)):
            return ProviderError("unreachable", f"{problem} Check the network.")
        return ProviderError("auth", f"{problem} {self.remedy}")
