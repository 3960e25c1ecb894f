"""The names of files that usually hold secrets."""

import re
from pathlib import PurePath

_SECRET = re.compile(
    r"""(^|/)(
        \.env([._-][^/]*)? | [^/]*\.env | \.envrc | \.dev\.vars
      | id_(rsa|dsa|ecdsa|ed25519)[^/.]*(\.(bak|old))?
      | [^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate|tfstate\.backup)
      | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token|my\.cnf)
      | \.?(credentials|secrets?)\.(json|ya?ml|toml|ini|xml|csv|txt|properties) | \.?credentials
      | (client_secret|service[-_]?account)[^/]*\.json | kubeconfig
      | \.(ssh|aws|gnupg|secrets)(/.*)? | \.kube/config | \.docker/config\.json
    )~?$""",
    re.VERBOSE,
)
_TEMPLATE = re.compile(r"[._-](example|sample|template|dist)(\.\w+)?$|/(example|sample)\.env$")


def is_secret(path: str | PurePath, *, even_templates: bool = False) -> bool:
    name = "/" + plain_name(PurePath(path).as_posix())
    return bool(_SECRET.search(name)) and (even_templates or not _TEMPLATE.search(name))


def plain_name(path: str) -> str:
    """Without what Windows ignores in a name: case, a stream suffix, trailing dots and spaces."""
    return "/".join(part.partition(":")[0].rstrip(". ") for part in path.lower().split("/"))
