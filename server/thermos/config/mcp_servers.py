"""The MCP servers that the user's and the workspace's files define."""

import io
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from thermos.config.claude_servers import claude_servers
from thermos.config.mcp_variables import Variables
from thermos.inputs.model import Consent, McpServer, OAuthOptions, Origin
from thermos.inputs.roots import roots_for
from thermos.util.errors import ThermosError
from thermos.util.files import decode_text, digest, is_blank_jsonc, parse_jsonc
from thermos_protocol.catalog import Problem

_MOST_SERVERS = 200
MAX_FILE_BYTES = 256 * 1024

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|COOKIE|DSN|UR[LI]", re.IGNORECASE)
_TRANSPORTS = {"", "stdio", "local", "http", "streamablehttp", "remote", "sse"}
_OAUTH_FIELDS = ("clientId", "clientSecret", "callbackPort", "scopes")
_KNOWN_FIELDS = (
    "type transporttype command args env envfile cwd url serverurl headers oauth auth disabled "
    "enabled name description version gallery"
)


@frozen
class McpConfig:
    """The MCP servers that are defined, and the faults in their files."""

    servers: tuple[McpServer, ...] = ()
    problems: tuple[Problem, ...] = ()

    def may_hide(self, tool_name: str) -> bool:
        """Whether a tool that has gone may belong to a definition that could not be read."""
        known = tuple(f"mcp__{server.name}__" for server in self.servers)
        return bool(self.problems) and not tool_name.startswith(known)


@frozen
class _Entry:
    """A definition as written, with its variables still in place."""

    command: str
    args: list[str]
    env: dict[str, str]
    env_file: str
    cwd: str
    url: str
    headers: dict[str, str]


def load_servers(
    workspace: Path,
    home: Path,
    environ: Mapping[str, str],
    consented: Collection[str],
    from_client: Collection[McpServer] = (),
) -> McpConfig:
    roots = roots_for(workspace, home, environ)
    claude = claude_servers([x.folder for x in roots if x.boundary == x.folder], environ)
    # Thermos's own file comes before other agents', and an inner folder's before an outer one's.
    files = {
        root.folder / each.path: (root, root.prefix + each.path)
        for root in reversed(roots)
        for each in root.locations
        if each.source == "mcp_registry"
    }
    read: list[McpServer | Problem] = [*claude.problems]
    for path, (root, file) in files.items():
        project = root.folder if root.boundary else workspace
        read += _read_file(root.origin, path, file, project, environ)
        if root.origin == "global" and claude.path:
            document, file = {"mcpservers": claude.servers}, "~/.claude.json"
            read += _servers_in(document, "", "user", claude.path, file, workspace, environ)
    found: dict[str, dict[str, McpServer]] = {"own": {}, "workspace": {}}
    problems = [each for each in read if isinstance(each, Problem)]
    for item in (each for each in read if isinstance(each, McpServer)):
        if (item.path.name, item.name) in claude.switched_off:
            item = evolve(item, disabled=True)
        # Projects often repeat a server for each editor; the first definition counts.
        found["workspace" if item.origin == "workspace" else "own"].setdefault(item.id, item)

    servers = {each.id: each for each in from_client} | found["own"]
    for server in found["workspace"].values():
        if server.consent and server.consent.id in consented:
            server = evolve(server, consent=None)
        elif server.id in servers:
            server = evolve(server, id=f"{server.id}@workspace")
        servers[server.id] = server
    return McpConfig(tuple(servers[key] for key in sorted(servers)), tuple(problems))


def _read_file(
    origin: Origin, path: Path, file: str, workspace: Path, environ: Mapping[str, str]
) -> Iterator[McpServer | Problem]:
    try:
        text = _read_text(path) if path.is_symlink() or path.exists() else ""
        if is_blank_jsonc(text):
            return
        document = _fields(parse_jsonc(text), "the file")
        if len(_entries(document)) > _MOST_SERVERS:
            raise ThermosError(f"it defines more than {_MOST_SERVERS} servers")
    except (ThermosError, OSError, ValueError) as error:
        reason, line = _reason(error), None
        if located := re.match(r"<string>:(\d+) (.*)", reason):
            reason, line = f"it is not valid JSON ({located[2]})", int(located[1])
        yield Problem(file, f"No MCP server was read from {file}: {reason}.", line, str(path))
        return
    yield from _servers_in(document, text, origin, path, file, workspace, environ)


def _servers_in(
    document: dict[str, Any],
    text: str,
    origin: Origin,
    path: Path,
    file: str,
    workspace: Path,
    environ: Mapping[str, str],
) -> Iterator[McpServer | Problem]:
    for name, raw in _entries(document).items():
        server = McpServer(f"mcp:{name}", name, origin, file, path)
        try:
            fields = _fields(raw, "its definition")
            disabled = _flag(fields, "disabled", False) or not _flag(fields, "enabled", True)
            server = evolve(server, disabled=disabled, ignored=tuple(_ignored(raw)))
            yield _complete(server, fields, Variables(workspace, environ, _inputs(document)))
        except (ThermosError, OSError, ValueError) as error:
            if server.disabled:
                continue
            message = f'The MCP server "{name}" was skipped: {_reason(error)}.'
            yield Problem(file, message, _line_of(name, text), str(path))


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise ThermosError(f"{path.name} is missing or is not a file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ThermosError(f"{path.name} is larger than {MAX_FILE_BYTES // 1024} KB")
    return decode_text(path.read_bytes())


def _reason(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def _line_of(name: str, text: str) -> int | None:
    key = rf"""(?<![\w-])["']?{re.escape(name)}["']?\s*:"""
    match = re.search(key + r"\s*\{", text) or re.search(key, text)
    return text.count("\n", 0, match.start()) + 1 if match else None


def _plain(word: str) -> str:
    return re.sub(r"[\W_]", "", word).lower()


def _fields(value: Any, what: str) -> dict[str, Any]:
    """An object whose keys are Thermos's to interpret, so `envFile` is also `env_file`."""
    if not isinstance(value, dict):
        raise ThermosError(f"{what} must be a JSON object")
    return {_plain(key): item for key, item in value.items() if item is not None}


def _entries(document: dict[str, Any]) -> dict[str, Any]:
    tables = [document[key] for key in ("servers", "mcpservers") if key in document]
    if not tables and document.keys() - {"inputs", "schema"}:
        raise ThermosError('put the servers under "mcpServers" or "servers"')
    if not all(isinstance(table, dict) for table in tables):
        raise ThermosError("the servers must be a JSON object, keyed by name")
    return {name: raw for table in tables for name, raw in table.items()}


def _inputs(document: dict[str, Any]) -> dict[str, dict[str, Any]]:
    declared = document.get("inputs")
    items = declared if isinstance(declared, list) else []
    inputs = [_fields(item, "an input") for item in items if isinstance(item, dict)]
    return {str(item.get("id")): item for item in inputs}


def _text(value: Any, what: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise ThermosError(f'"{what}" must be text')
    return str(value)


def _table(fields: dict[str, Any], key: str) -> dict[str, str]:
    table = fields.get(key, {})
    if not isinstance(table, dict):
        raise ThermosError(f'"{key}" must be a JSON object')
    return {name: _text(table[name], name) for name in sorted(table) if table[name] is not None}


def _flag(fields: dict[str, Any], key: str, default: bool) -> bool:
    word = _plain(_text(fields.get(key, default), key))
    if word not in ("true", "false"):
        raise ThermosError(f'"{key}" must be true or false')
    return word == "true"


def _transport(fields: dict[str, Any]) -> str:
    transport = _text(fields.get("type", fields.get("transporttype", "")), "type")
    if _plain(transport) not in _TRANSPORTS:
        raise ThermosError(f'the type "{transport}" is not supported; use "stdio", "http" or "sse"')
    return _plain(transport)


def _oauth_fields(fields: dict[str, Any]) -> dict[str, str]:
    """Claude Code and VS Code write "oauth", and Cursor writes "auth"."""
    written = fields.get("oauth", fields.get("auth"))
    options = _fields(written, '"oauth"') if isinstance(written, dict) else {}
    if isinstance(scopes := options.get("scopes"), list):
        options["scopes"] = " ".join(_text(each, "scopes") for each in scopes)
    return {
        key: _text(options[key.lower()], key) for key in _OAUTH_FIELDS if key.lower() in options
    }


def _ignored(definition: dict[str, Any]) -> Iterator[str]:
    for key, value in definition.items():
        if _plain(key) in ("oauth", "auth") and isinstance(value, dict):
            known = [each.lower() for each in _OAUTH_FIELDS]
            yield from (f"{key}.{each}" for each in value if _plain(each) not in known)
        elif value and _plain(key) not in _KNOWN_FIELDS.split():
            yield key


def _oauth(written: dict[str, str], fill: Callable[[str], str]) -> OAuthOptions:
    def get(key: str) -> str:
        return fill(written.get(key, "")).strip()

    port, scopes = get("callbackPort") or "0", tuple(get("scopes").split())
    if not re.fullmatch("[0-9]{1,5}", port) or int(port) >= 2**16:
        raise ThermosError('"callbackPort" must be a port number')
    return OAuthOptions(get("clientId"), get("clientSecret"), int(port), scopes)


def _entry(fields: dict[str, Any]) -> _Entry:
    args = fields.get("args", [])
    if not isinstance(args, list):
        raise ThermosError('"args" must be a list')
    entry = _Entry(
        command=_text(fields.get("command", ""), "command").strip(),
        args=[_text(arg, "args") for arg in args],
        env=_table(fields, "env"),
        env_file=_text(fields.get("envfile", ""), "envFile"),
        cwd=_text(fields.get("cwd", ""), "cwd"),
        url=_text(fields.get("url", fields.get("serverurl", "")), "url").strip(),
        headers=_table(fields, "headers"),
    )
    if bool(entry.command) == bool(entry.url):
        raise ThermosError('it needs either "command" or "url"')
    return entry


def _complete(server: McpServer, fields: dict[str, Any], variables: Variables) -> McpServer:
    transport, oauth = _transport(fields), _oauth_fields(fields)
    entry, expand = _entry(fields), variables.expand
    from_file = (
        _read_env_file(variables.workspace / expand(entry.env_file)) if entry.env_file else {}
    )
    # The file may fill in a token, but not the command or address that the user is shown.
    fill = evolve(variables, environ={**variables.environ, **from_file}).expand
    server = evolve(
        server,
        command=expand(entry.command) or None,
        args=tuple(expand(arg) for arg in entry.args),
        env=from_file | {name: fill(value) for name, value in entry.env.items()},
        cwd=str(variables.workspace / expand(entry.cwd)) if entry.cwd else None,
        url=expand(entry.url) or None,
        headers={name: fill(value).strip() for name, value in entry.headers.items()},
        sse=transport == "sse",
        oauth=_oauth(oauth, fill),
    )
    if not server.command and not re.match(r"https?://.", server.url or "", re.IGNORECASE):
        raise ThermosError('"url" must start with http:// or https://, or "command" be filled in')
    for name, value in server.headers.items():
        if not re.fullmatch(r"[ -~]*", name + value):
            raise ThermosError(f'the header "{name}" holds an invisible or non-ASCII character')
    if server.origin != "workspace":
        return server
    terms = _terms(entry, variables, sorted(from_file))
    agreed = [
        str(variables.workspace),
        server.name,
        asdict(entry),
        variables.defaults_used,
        from_file,
        *([oauth] if oauth else []),
    ]
    question = f'Start the MCP server "{printable(server.name)}", defined in {server.file}?'
    return evolve(server, consent=Consent(digest(agreed), "\n".join([question, *terms])))


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(_read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _terms(entry: _Entry, variables: Variables, from_file: list[str]) -> list[str]:
    """What the user agrees to. It names variables and never holds their values."""
    show = variables.show
    settings = [
        name if _SECRET_NAME.search(name) else f"{name}={shlex.quote(show(value))}"
        for name, value in entry.env.items()
    ]
    terms = {
        "It runs": entry.command and shlex.join(map(show, [entry.command, *entry.args])),
        "It connects to": show(entry.url),
        "In the folder": show(entry.cwd),
        "It sets": ", ".join(settings),
        "It loads": entry.env_file and f"{show(entry.env_file)} ({', '.join(from_file)})",
        "It sends the headers": ", ".join(entry.headers),
        "It reads your variables": ", ".join(sorted(variables.read)),
    }
    return [printable(f"{label}: {value}") for label, value in terms.items() if value]


def printable(text: str) -> str:
    """Line breaks and invisible characters could make one command look like another."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
