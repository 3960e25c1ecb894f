"""Recognises a failure that the sandbox may have caused, and tells the model what to ask for."""

import os
import re

from thermos.sandbox.policy import Layout, SandboxPolicy, access_to

_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|name resolution|getaddrinfo|dns error"
    r"|(could ?n.t|could not|unable to|cannot) (resolve|connect)|name or service not known"
    r"|nodename nor servname|connection refused|ECONNREFUSED|failed to (connect|establish)"
    r"|UnknownHost|dial (tcp|udp)|no matching distribution|fetch failed",
    re.IGNORECASE,
)
_WRITE = re.compile(
    r"read-only file ?system|EROFS|resource busy|EBUSY|cross-device link|EXDEV", re.IGNORECASE
)
_OTHER = re.compile(
    r"permission denied|EACCES|operation not permitted|EPERM|no new privileges|no such process"
    r"|unsupported file type|\.sock\b|authentication (agent|failed)|could not read Username"
    r"|gh auth login|^sudo: ",
    re.IGNORECASE | re.MULTILINE,
)
_PATH = re.compile(r"(?<![\w.])/[^\s'\"`:,;()]+")
_MISSING = re.compile(r"^.*(?:no such file|not found|ENOENT|cannot find|not exist).*$", re.I | re.M)
_LAST = 8_000
_NOT_SET_UP = re.compile(r"(?:bwrap|nsenter|sandbox-exec): (.*)")
_SETUP_CAUSES = {
    r"namespace|[ug]id map|RTM_NEW|make / slave|pivot_root|reassociate": (
        "This system does not let it create namespaces"
    ),
    r"mount proc": "This system does not let it mount /proc",
    r"unknown option": "The installed bubblewrap is too old",
    r"maximum number of arguments": "There are too many denied or protected files",
    r"source (path|type)": "A file that it had to protect has just been moved or removed",
}


def setup_failure(output: str) -> str | None:
    """In plain words, if the output is the sandbox's own complaint and not a command's."""
    if not (said := _NOT_SET_UP.match(output)):
        return None
    causes = (cause for sign, cause in _SETUP_CAUSES.items() if re.search(sign, said[1], re.I))
    return f"The sandbox could not start. {next(causes, said[1].rstrip('.'))}."


def explain(output: str, policy: SandboxPolicy, layout: Layout, *, failed: bool) -> str | None:
    """A pipe or `; echo` can hide a failure, so the plainest signs count after a success too."""
    if failed and (fault := setup_failure(output)):
        return f'{fault} The command did not run. Try once more, then use access=["unsandboxed"].'
    output = output[-_LAST:]
    named = (path for line in _MISSING.findall(output) for path in _PATH.findall(line))
    hidden = next((x for x in map(os.path.realpath, named) if _is_hidden(x, layout)), None)
    if _NETWORK.search(output if failed else output[-400:]) and not policy.network:
        cause = "has no network, and cannot reach servers that were started outside it"
        ask = '["network"]'
    elif hidden:
        cause, ask = f"hides {hidden}", '["read:<folder>"], or ["unsandboxed"] for credentials'
    elif _WRITE.search(output if failed else output[-400:]):
        cause = (
            "allows writing only in the workspace, and not to Git's, editors' or agents' config "
            "or to hard links that lead out of it"
        )
        ask = '["<folder>"] for another folder, or ["unsandboxed"]'
    elif failed and _OTHER.search(output):
        cause = "keeps out denied files, credentials, the host's sockets and other processes"
        ask = '["unsandboxed"]'
    else:
        return None
    if policy.read_only:
        return "This ran in a read-only sandbox, without the network or the home folder."
    return f"The sandbox {cause}. If that is the cause, run it again with access={ask}."


def _is_hidden(path: str, layout: Layout) -> bool:
    return access_to(path, layout.places) == "hide" and os.path.lexists(path)
