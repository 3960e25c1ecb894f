"""The names of files that usually hold secrets, and the private parts of a home folder."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path, PurePath

_STAGE = "(local|dev|development|staging|prod|production)"
_DATA = "(json|ya?ml|toml|ini|xml|csv|txt|properties)"
_NOT_REAL = "(invalid|bad|wrong|missing|empty|fake|mock)"
_SECRET = re.compile(
    rf"""/(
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
      | \.\w+[_-]history | \.(zhistory|rhistory|histfile) | fish_history | consolehost_history\.txt
      | (gh|github\ cli)/hosts\.yml | \.?rclone\.conf | gcloud/[^/]*\.db
      | \.?(codex|composer|containers)/auth\.json
    )$""",
    re.VERBOSE,
)
_TEMPLATE = re.compile(
    r"[._-](example|sample|template|dist)(\.(?!local$)\w+)?$|/(example|sample)\.env$"
)
# What editors and file managers add to the name of a copy: `.env.bak`, `key (1).pem`, `#.env#`.
_COPY = re.compile(r"(\.(bak|backup|old|orig|save)|[~#]|( -)? copy( \d+)?| ?\(\d+\)| \d+)(?=\.|$)")
_TIDY = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_PRIVATE_IN_HOME = re.compile(r"\..*|library|appdata|snap|_.*(rc|info)|ntuser\..*")
_HOMES = re.compile(r"(/[a-z])?(/(home|users)/[^/]+|/root)")
_SYSTEM = re.compile(r"(/private)?/(etc|proc|sys|dev|run|var|library)|/[a-z]/(programdata|windows)")


def is_secret(path: str | PurePath, *, even_templates: bool = False) -> bool:
    is_tidy = isinstance(path, str) and _TIDY.fullmatch(path)  # Parsing it takes as long again.
    name = "/" + plain_name(str(path) if is_tidy else PurePath(path).as_posix())
    original = _COPY.sub("", name).replace("/#", "/")
    return bool(_SECRET.search(original)) and (even_templates or not _TEMPLATE.search(original))


def user_home(environ: Mapping[str, str]) -> Path:
    name = environ.get("USERPROFILE" if sys.platform == "win32" else "HOME")
    return Path(os.path.realpath(name or os.path.expanduser("~")))  # noqa: PTH111 (never raises)


def is_private(path: Path, opened: Path, home: Path) -> bool:
    """Whether it lies where programs keep their state, in a part below the folder that is open.

    Any program may keep a token or a history there, under any name. One who opens `~/.config/nvim`
    means to work in it, but one who opens `~` does not mean all of that.
    """
    own = _plain_path(home)
    folder = _plain_path(opened)
    for name in plain_name(path.relative_to(opened).as_posix()).split("/"):
        if (folder == own or _HOMES.fullmatch(folder)) and _PRIVATE_IN_HOME.fullmatch(name):
            return True
        folder = f"{folder}/{name}"
        if _SYSTEM.fullmatch(folder):
            return True
    return False


def _plain_path(path: Path) -> str:
    return f"/{plain_name(path.as_posix()).strip('/')}".rstrip("/")


def plain_name(path: str) -> str:
    """Without what Windows ignores in a name: case, a stream suffix, trailing dots and spaces."""
    return "/".join(part.partition(":")[0].rstrip(". ") for part in path.lower().split("/"))
