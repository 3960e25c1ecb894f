"""The key and headers that go with each Profile, and the variables that hold secrets."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from thermos.config.profiles import SDK_VARIABLES, Catalog
from thermos.models.dialects import DIALECTS, dialect_at
from thermos.models.headers import KEY_HEADERS, expand, secret_variables
from thermos.models.profile import Profile
from thermos.providers.common.base import Endpoint
from thermos.util.errors import ThermosError
from thermos.util.network import LOOPBACK_HOSTS
from thermos_protocol.catalog import Extra

_OTHER_SECRETS = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_ADMIN_KEY",
    "OPENAI_CUSTOM_HEADERS",
)
# AWS_ACCESS_KEY_ID stays, so that the AWS CLI stops instead of turning to another account.
_SIGN_IN_SECRETS: dict[Extra | None, tuple[str, ...]] = {
    "bedrock": ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
    "azure": ("AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD"),
}


def endpoint_for(profile: Profile, environ: Mapping[str, str], keys: Mapping[str, str]) -> Endpoint:
    """`keys` holds what the user entered, by Profile name. It comes before the environment."""
    key, address = _key(profile, environ, keys), urlsplit(profile.url)
    try:
        headers = expand(profile.headers, environ)
    except ThermosError as error:
        raise ThermosError(f'The Profile "{profile.name}" {error}.') from None
    is_open = address.scheme == "http" and address.hostname not in LOOPBACK_HOSTS
    if is_open and sign_in_extra(profile, environ, keys):
        raise ThermosError(
            f'The Profile "{profile.name}" would send your cloud credentials unencrypted. '
            "Start its baseUrl with https://."
        )
    variables = secret_variables(profile.headers, environ)
    secrets = tuple(environ[each].strip() for each in sorted(variables))
    return Endpoint(profile.base_url, key, headers, profile.server.cloud, secrets=secrets)


def sign_in_extra(
    profile: Profile, environ: Mapping[str, str], keys: Mapping[str, str]
) -> Extra | None:
    """The extra for its cloud's usual credentials, if it names no other way to get in."""
    cloud = profile.server.cloud
    has_own = profile.api_key_env or _replaces_key(profile) or _given_key(profile, environ, keys)
    return cloud.extra if cloud and not has_own else None


def needs_key(profile: Profile, environ: Mapping[str, str], keys: Mapping[str, str]) -> bool:
    """Whether the user must supply a key before the Profile can be used."""
    try:
        _key(profile, environ, keys)
    except ThermosError:
        return True
    return False


def key_variables(catalog: Catalog, environ: Mapping[str, str]) -> frozenset[str]:
    """The variables to hide from child processes."""
    profiles = catalog.profiles.values()
    named = [profile.api_key_env for profile in profiles]
    named += secret_variables((each for profile in profiles for each in profile.headers), environ)
    for profile in profiles:
        if not profile.aws_profile:  # Given one, boto3 does not sign with the variables.
            named += _SIGN_IN_SECRETS.get(sign_in_extra(profile, environ, {}), ())
    usual = [dialect.key_variable for dialect in DIALECTS.values()]
    return catalog.refused_key_variables.union(filter(None, [*named, *usual, *_OTHER_SECRETS]))


def _key(profile: Profile, environ: Mapping[str, str], keys: Mapping[str, str]) -> str | None:
    key = _given_key(profile, environ, keys)
    is_required = dialect_at(profile.url).host and not _replaces_key(profile)
    if not key and (profile.api_key_env or is_required):
        variable = _key_variable(profile, environ)
        remedy = f"set {variable}" if variable else 'name its variable in "apiKeyEnv"'
        raise ThermosError(
            f'The Profile "{profile.name}" has no API key. Enter one in Thermos, or {remedy}.'
        )
    if not re.fullmatch(r"[!-~]*", key):
        raise ThermosError(
            f'The API key for the Profile "{profile.name}" holds a space or another character '
            "that no key has. Copy it again."
        )
    return key or None


def _given_key(profile: Profile, environ: Mapping[str, str], keys: Mapping[str, str]) -> str:
    variable = _key_variable(profile, environ) or ""
    return keys.get(profile.name, "").strip() or environ.get(variable, "").strip()


def _replaces_key(profile: Profile) -> bool:
    return bool(profile.key_command or KEY_HEADERS & dict(profile.headers).keys())


def _key_variable(profile: Profile, environ: Mapping[str, str]) -> str | None:
    """A provider's usual variable serves only the address that it belongs to."""
    if profile.api_key_env or profile.aws_profile or _replaces_key(profile):
        return profile.api_key_env
    for preset, key_variable, url_variable in SDK_VARIABLES:
        url = environ.get(url_variable, "").strip().rstrip("/")
        if profile.form.vendor == preset.name and url == profile.url.rstrip("/"):
            return key_variable
    return dialect_at(profile.url).key_variable if urlsplit(profile.url).scheme == "https" else None
