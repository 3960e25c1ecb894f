"""Turns one entry of profiles.json into a Profile. No message repeats a value: it may be a key."""

import difflib
import re
import sys
from typing import Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

import attrs

from thermos.models.clouds import BEDROCK, VERTEX, VertexAddress
from thermos.models.headers import Headers, parse_headers
from thermos.models.profile import Profile
from thermos.util.errors import ThermosError
from thermos_protocol.converter import camel_case

_KINDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}
_KEY_FIELDS = ("apikey", "key", "token", "authtoken")


def normal_name(name: str) -> str:
    """`baseURL` and `base_url` both mean `baseUrl`."""
    return re.sub(r"[-_]", "", name).lower()


def parse_profile(name: str, entry: object) -> Profile:
    if isinstance(entry, dict) and any(normal_name(field) in _KEY_FIELDS for field in entry):
        raise ThermosError(
            'a key may not be written in this file. Remove "apiKey", and either enter the key in '
            'Thermos or name an environment variable in "apiKeyEnv"'
        )
    profile: Profile = _structure(Profile, entry, "", name=name, chosen_effort=None)
    if profile.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,39}", profile.api_key_env):
        raise ThermosError('"apiKeyEnv" must be the name of an environment variable, not a key')
    if profile.base_url is not None:
        _check_url(profile.base_url)
    if profile.key_command and profile.api_key_env:
        raise ThermosError('it has both "keyCommand" and "apiKeyEnv". Remove one')
    if profile.key_lifetime_seconds is not None and not profile.key_command:
        raise ThermosError('"keyLifetimeSeconds" needs "keyCommand"')
    _check_cloud(profile)
    return profile


def _check_cloud(profile: Profile) -> None:
    cloud = profile.server.cloud
    if profile.aws_profile and cloud is not BEDROCK:
        raise ThermosError('"awsProfile" needs an address at Bedrock, or "dialect": "bedrock"')
    if cloud and not profile.base_url:
        raise ThermosError('"baseUrl" is missing')
    if cloud and (blank := re.search(r"YOUR-([A-Z]+)", profile.url)):
        raise ThermosError(f'"baseUrl" needs your {blank[1].lower()} in place of {blank[0]}')
    if cloud is VERTEX and profile.form.vertex_client:
        VertexAddress.of(profile.url)


def unknown_field(field: str, known: list[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(field, known, n=1)
    hint = f' (did you mean "{prefix}{close[0]}"?)' if close else ""
    return f'"{prefix}{field}" is not a known field{hint}'


def _check_url(url: str) -> None:
    try:
        address = urlsplit(url)
        valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\x00-\x20]", url):
        raise ThermosError('"baseUrl" must be an address that starts with http:// or https://')
    if "@" in address.netloc or address.query:
        raise ThermosError('"baseUrl" may not hold a user name, a password or a query')


def _structure(cls: Any, entry: object, prefix: str, **values: Any) -> Any:
    if not isinstance(entry, dict):
        subject = f'"{prefix[:-1]}"' if prefix else "it"
        raise ThermosError(f"{subject} must be an object")
    fields = {
        normal_name(field.name): field for field in attrs.fields(cls) if field.name not in values
    }
    for written, value in entry.items():
        field = fields.get(normal_name(written))
        if field is None:
            known = [camel_case(each.name) for each in fields.values()]
            raise ThermosError(unknown_field(written, known, prefix))
        if isinstance(value, str):
            value = value.strip() or None
        if value is not None:
            values[field.name] = _value(field.type, value, prefix + camel_case(field.name))
    for field in fields.values():
        if field.default is attrs.NOTHING and field.name not in values:
            raise ThermosError(f'"{prefix}{camel_case(field.name)}" is missing')
    return cls(**values)


def _value(kind: Any, value: Any, label: str) -> Any:
    if kind == Headers:
        return parse_headers(value)
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if attrs.has(kind):
        return _structure(kind, value, f"{label}.")
    if get_origin(kind) is Literal:
        for choice in get_args(kind):
            if isinstance(value, str) and normal_name(value) == normal_name(choice):
                return choice
        raise ThermosError(f'"{label}" must be one of {", ".join(get_args(kind))}')
    if kind in (int, float) and type(value) in (int, float):
        if not 0 <= value <= sys.float_info.max:
            raise ThermosError(f'"{label}" must be zero or more')
        if kind is float or value == int(value):
            return kind(value)
    if type(value) is not kind:
        raise ThermosError(f'"{label}" must be {_KINDS[kind]}')
    return value
