"""The names of files that usually hold secrets."""

import re
from pathlib import PurePath

_STAGE = "(local|dev|development|staging|prod|production)"
_DATA = "(json|ya?ml|toml|ini|xml|csv|txt|properties)"
_NOT_REAL = "(invalid|bad|wrong|missing|empty|fake|mock)"
_SECRET = re.compile(
    rf"""(^|/)(
        \.(env|envrc|flaskenv|dev\.vars)([._-][^/]*)?
      | [^/]*\.env(\.{_STAGE})?
      | id_(rsa|dsa|ecdsa|ed25519)[^/.]*
      | [^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars(\.json)?|tfstate(\.\d+)?)
      | [._](netrc|npmrc|pypirc|pgpass|git-credentials)
      | \.(htpasswd|vault-token|vault[-_]pass(word)?(\.txt)?|my\.cnf|s3cfg|boto|dockercfg)
      | \.terraformrc | \.?credentials | \.secret
      | \.?(credentials|secrets?)([._-]{_STAGE}|\.tfrc)?\.{_DATA}
      | (?!{_NOT_REAL}[._-])[^/]*[._-]credentials\.json | [^/]*\.secrets?\.{_DATA}
      | (client_secret|service[-_]?account|[^/]*firebase-adminsdk)[^/]*\.json
      | ([^/]*\.)?kubeconfig(\.ya?ml)?
      | secrets/((?!cmakelists|requirements|readme)[^/]*\.txt|[^/.]*(password|token|key|secret))
      | \.(ssh|aws|gnupg|secrets)(/.*)? | \.envs/(\..*|[^/]+)
      | \.(kube|git)/config | \.docker/config\.json
    )$""",
    re.VERBOSE,
)
_TEMPLATE = re.compile(
    r"[._-](example|sample|template|dist)(\.(?!local$)\w+)?$|/(example|sample)\.env$"
)
# What editors and file managers add to the name of a copy: `.env.bak`, `key (1).pem`, `#.env#`.
_COPY = re.compile(r"(\.(bak|backup|old|orig|save)|[~#]|( -)? copy( \d+)?| ?\(\d+\)| \d+)(?=\.|$)")


def is_secret(path: str | PurePath, *, even_templates: bool = False) -> bool:
    name = "/" + plain_name(PurePath(path).as_posix())
    original = _COPY.sub("", name).replace("/#", "/")
    return bool(_SECRET.search(original)) and (even_templates or not _TEMPLATE.search(original))


def plain_name(path: str) -> str:
    """Without what Windows ignores in a name: case, a stream suffix, trailing dots and spaces."""
    return "/".join(part.partition(":")[0].rstrip(". ") for part in path.lower().split("/"))
