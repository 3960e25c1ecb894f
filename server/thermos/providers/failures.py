"""Turns whatever went wrong with a request into a ProviderError that the user can act on."""

import json
import math
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from attrs import field, frozen

from thermos.core.messages import Json
from thermos.providers.common.base import CredentialSource, FailureKind, ProviderError
from thermos.providers.common.optional import refused_option
from thermos.util.errors import chain_of
from thermos.util.files import nests_within

_DETAIL_LIMIT = 400
_WORDING_LIMIT = 20_000
"""An error may quote the whole request."""

_TOO_MUCH = r"(exceed|too (long|large|big|many)|(longer|greater|larger|more) than|overflow)"
_WINDOW = r"(context.(length|size|window|limit)|(input|prompt|model).(length|token.(count|limit)))"
_OVERFLOWS = (
    rf"{_TOO_MUCH}.{{0,60}}{_WINDOW}|{_WINDOW}.{{0,60}}{_TOO_MUCH}",
    r"(prompt|input|conversation|messages?) (is |are )?too (long|large)|request_too_large",
    r"max(imum)? (context|prompt) length|configured context size|context length of only",
    r"range of input length",
    r"reduce the length of the (messages|prompt)|too many (input )?tokens|token.limit.exceeded",
    r"max_prompt_tokens_exceeded|(input tokens|prompt) exceed|inputs. tokens.*must be",
)
# Tried in order on an error's codes and wording, each within the statuses that it can have.
_REFUSALS = (200, 400, 413, 422, 500)
_WORDINGS: tuple[tuple[FailureKind, tuple[int, ...], str], ...] = (
    ("blocked", (200, 400, 403), r"misalignment_policy_violation"),
    ("not_found", (200, 400, 403), r"data_residency_mismatch"),
    (
        "billing",
        (200, 400, 403, 429),
        r"insufficient[_ ](quota|balance|credits)|credit balance|billing_(error|hard_limit|not)"
        r"|spend(ing)?[_ -](cap|limit)|usage[_ ]limits?",
    ),
    ("malformed_call", _REFUSALS, r"tool_use_failed|output_parse_failed|malformed_function_call"),
    # No wait lets through a request that is larger than a whole minute's allowance.
    ("overflow", (200, 413, 429), r"request too large for"),
    ("rate_limit", (400,), r"throttling|rate_limit_e|rate limit (reached|exceeded)"),
    ("rate_limit", (200, 500), r"\brate.?limit|too.many.requests|throttl|resource_exhausted"),
    ("overflow", _REFUSALS, "|".join(_OVERFLOWS)),
    (
        "thinking",
        _REFUSALS,
        r"bound to a different conversation|invalid .?signature.? in .?thinking"
        r"|thinking.? blocks.*cannot be modified|invalid_encrypted_content"
        r"|without its required .?(reasoning|following)|missing a thought_signature",
    ),
    (
        "pairing",
        _REFUSALS,
        r"ids were found without .?tool_result|unexpected .?tool_use_id|ids must be unique"
        r"|found without a corresponding|no tool (output|call) found"
        r"|must be followed by tool messages|must be a response to a prece+ding message",
    ),
    (
        "auth",
        (200, 400),
        r"authentication_error|permission_error|invalid_api_key|api key not valid",
    ),
    (
        "not_found",
        (200, 400),
        r"not_found_error|model_not_found|not a valid model|model not exist|invalid model",
    ),
    ("refused", (200,), r"invalid_request|invalid_prompt|image_|_image|policy"),
    # Objections to the content, under statuses that usually mean something else.
    ("refused", (403, 404, 500), r"input was flagged|support image input|image input is not"),
    ("refused", (500,), r"system (message|role)|roles must alternate"),  # from a chat template
)
_STATUSES: dict[int, FailureKind] = {
    200: "unavailable",
    401: "auth",
    402: "billing",
    403: "auth",
    404: "not_found",
    405: "not_found",
    408: "unavailable",
    409: "unavailable",
    413: "overflow",
    429: "rate_limit",
}

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_AMOUNT = (
    r"(\d{1,9}(?:\.\d+)?) ?(ms|(?:millisecond|second|sec|minute|min|hour|day)s?|[smhd])(?![a-z])"
)
_STATED_WAIT = re.compile(
    rf"(?:(?:try again|retry|resets?|available) (?:in|after)|wait(?: for)?|retry.?delay)"
    rf"(?:\W|about|approximately){{1,15}}((?:{_AMOUNT}(?:,? (?:and )?)?)+)"
)

_SENTENCES: dict[FailureKind, str] = {
    "auth": "{host} did not accept the API key. Check this Profile's key and what it may use.",
    "billing": "{host} refused the request because of credit or a spending limit. "
    "Check the account's billing.",
    "not_found": "{host} does not know this model or address. "
    "Check this Profile's model, api and baseUrl.",
    "rate_limit": "{host} is limiting the rate of requests.",
    "unavailable": "{host} is overloaded or has failed.",
    "pairing": "{host} found a tool call and a result that do not match.",
    "thinking": "{host} no longer accepts the model's earlier thinking.",
    "overflow": "The conversation is too long for the model's context window at {host}.",
    "option": "{host} does not accept {field}.",
    "malformed_call": "The model wrote a tool call that {host} could not read.",
    "blocked": "{host} has stopped this conversation for review. Check what the model has done.",
    "refused": "{host} refused the request.",
}


def error_in(event: Json) -> Json | None:
    """The error that a response with status 200 carries, if any."""
    if event.get("type") == "response.failed":
        return {"error": event["response"].get("error") or "the response failed"}
    holders = (event, *(event.get("choices") or [])[:1], event.get("x_groq") or {})
    kinds = (event.get("type"), event.get("object"))
    return next((x for x in holders if x.get("error")), event if "error" in kinds else None)


@frozen
class Failures:
    """For one request."""

    url: str
    api_key: str | None = field(repr=False)
    sent: bytes = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Any others that the request carries."""
    source: CredentialSource | None = None

    @property
    def _host(self) -> str:
        return urlsplit(self.url).netloc

    def from_response(self, status: int, headers: Mapping[str, str], text: str) -> ProviderError:
        if 300 <= status < 400:
            target = self._clean(headers.get("location", "another address").partition("?")[0])
            return ProviderError(
                "not_found",
                f"{self._host} redirects to {target}, and Thermos sends the key nowhere else. "
                "Correct this Profile's baseUrl.",
            )
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = _page_title(text)
        error = self.from_body(body, status, _retry_after(headers))
        if error.retry_after is None and headers.get("x-should-retry") == "false":
            error.retry_after = math.inf
        return error

    def from_body(
        self, body: Any, status: int = 200, retry_after: float | None = None
    ) -> ProviderError:
        error = _innermost(body)
        # A router reports its upstream's status in the body.
        if status == 200 and type(error.get("code")) is int and 400 <= error["code"] < 600:
            status = error["code"]
        wording = json.dumps(error, ensure_ascii=False).lower()[:_WORDING_LIMIT]
        retry_after = _stated_wait(wording) if retry_after is None else retry_after
        kind = _kind(status, wording, retry_after)
        rejected = refused_option(wording, self.sent) if kind == "refused" else None
        if rejected:
            kind = "option"
        sentence = _SENTENCES[kind].format(host=self._host, field=rejected)
        if kind == "auth" and self.source:
            sentence = (
                f"{self._host} did not accept {self.source.name}, which may have expired or "
                f"lack access to this model. {self.source.remedy}"
            )
        elif kind == "auth" and not (self.api_key or self.secrets):
            sentence = f"{self._host} needs an API key, and this Profile has none."
        detail = self._clean(str(error.get("message") or error.get("detail") or ""))
        said = ": ".join(filter(None, [f"HTTP {status}" if status != 200 else "", detail]))
        message = f"{sentence} ({said})" if said else sentence
        failure = ProviderError(kind, message, retry_after=retry_after, rejected_field=rejected)
        failure.may_be_billed |= (status, kind) == (200, "unavailable")
        return failure

    def from_connection(self, error: BaseException, dropped: FailureKind = "cut") -> ProviderError:
        causes = chain_of(error)
        names = {type(cause).__name__ for cause in causes}
        detail = self._clean(next((str(c) for c in reversed(causes) if str(c)), "timed out"))
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
            return ProviderError(
                "unreachable",
                f"The TLS certificate of {self._host} is not trusted ({detail}). Add its "
                "authority to the system's trust store, or name a bundle in SSL_CERT_FILE.",
            )
        if "ConnectError" in names and any(type(cause) is ssl.SSLError for cause in causes):
            return ProviderError(
                "unreachable",
                f"The TLS handshake with {self._host} failed ({detail}). "
                "If it speaks plain HTTP, start this Profile's baseUrl with http://.",
            )
        if "ReadTimeout" in names:
            return self.stalled()
        if names & {"ReadError", "WriteError", "RemoteProtocolError", "DecodingError"}:
            return ProviderError(
                dropped, f"The connection to {self._host} was cut before the reply was complete."
            )
        return ProviderError(
            "unreachable",
            f"Thermos could not reach {self._host} ({detail}). "
            "Check the network, that the server is running, and this Profile's baseUrl.",
        )

    def not_an_api(self, text: str) -> ProviderError:
        return ProviderError(
            "not_found",
            f"{self._host} answered, but not as a model's API ({self._clean(_page_title(text))}). "
            "Check this Profile's baseUrl and api, and whether the network wants a sign-in.",
        )

    def stalled(self) -> ProviderError:
        return ProviderError("cut", f"{self._host} stopped responding.")

    def malformed(self) -> ProviderError:
        return ProviderError("cut", f"{self._host} sent a reply that was cut off or malformed.")

    def _clean(self, text: str) -> str:
        # A stand-in such as "x" is no secret, and hiding it would garble the message.
        for secret in filter(None, (self.api_key, *self.secrets)):
            key = re.escape(secret)
            text = re.sub(key if len(secret) >= 8 else rf"\b{key}\b", "[key]", text)
        text = " ".join(re.sub(r"\bsk-[\w*.-]{8,}", "[key]", text).split())
        return text if len(text) <= _DETAIL_LIMIT else f"{text[:_DETAIL_LIMIT]}…"


def _kind(status: int, wording: str, retry_after: float | None) -> FailureKind:
    # A limit that says when it lifts is a rate limit, whatever it is called.
    is_lasting = re.search(r"enforced_spend_limit_reached|request too large for", wording)
    if status == 429 and retry_after is not None and not is_lasting:
        return "rate_limit"
    for kind, statuses, pattern in _WORDINGS:
        if status in statuses and re.search(pattern, wording):
            return kind
    return _STATUSES.get(status, "unavailable" if status >= 500 else "refused")


def _innermost(body: Any) -> Json:
    if not nests_within(body):
        return {"message": "an error that is nested too deeply to read"}
    if isinstance(body, list) and body:
        return _innermost(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    if "Message" in body:  # AWS
        body.setdefault("message", body["Message"])
    error, message = body.get("error"), body.get("message")
    # Some gateways put only the status's name in `error`, and the reason beside it.
    if error and isinstance(error, str) and isinstance(message, str) and message not in error:
        return {"message": f"{error}: {message}"}
    if error:
        return _innermost(error)
    metadata = body.get("metadata")
    if not (isinstance(metadata, dict) and (raw := metadata.get("raw"))):
        return body
    # OpenRouter's own message is only "Provider returned error".
    with suppress(ValueError, TypeError, RecursionError):
        raw = json.loads(raw)
    upstream = _innermost(raw)
    return body | {
        "message": upstream.get("message") or raw,
        "metadata": metadata | {"raw": upstream},
    }


def _page_title(text: str) -> str:
    if not text.lstrip().startswith("<"):
        return text
    title = re.search(r"<title[^>]*>([^<]*)", text[:_WORDING_LIMIT], re.IGNORECASE)
    return f"a web page titled “{title[1].strip()}”" if title else "a web page"


def _stated_wait(wording: str) -> float | None:
    """As in "try again in 1m30s", "retry after 6 seconds" or `"retry_after": 6`."""
    if found := _STATED_WAIT.search(wording):
        amounts = re.findall(_AMOUNT, found[1])
        return sum(
            float(n) * _SECONDS["ms" if u.startswith(("ms", "mil")) else u[0]] for n, u in amounts
        )
    found = re.search(r'retry.after(?:.seconds)?": "?(\d{1,9}(?:\.\d+)?)', wording)
    return float(found[1]) if found else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if 0 <= seconds < math.inf:
            return seconds
    try:
        # Measured on the server's own clock, which may differ from ours.
        then, now = (parsedate_to_datetime(headers[name]) for name in ("retry-after", "date"))
        return max(0.0, (then - now).total_seconds())
    except (KeyError, ValueError, TypeError, OverflowError):
        return None
