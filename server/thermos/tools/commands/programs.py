"""How far one approval of a program reaches."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import PureWindowsPath

from thermos.permissions.allowances import Use, spelled
from thermos.tools.commands import readers
from thermos.tools.commands.readers import any_match, names
from thermos.tools.commands.syntax import UnclearCommandError

# Their arguments say what runs or what is destroyed, so approval is for one exact command.
_EXACT = names("""
    sh bash zsh dash ash ksh csh tcsh fish nu pwsh powershell cmd wsl busybox
    python pythonw py pypy ipython node nodejs deno bun tsx ts-node ruby irb perl php lua luajit
    r rscript julia java groovy tclsh expect osascript awk gawk mawk nawk sed ed ex vi vim nvim
    emacs sqlite psql mysql mongosh redis-cli gdb lldb
    . source eval exec command builtin trap alias set shopt hash enable read printf let test
    mapfile readarray pushd popd coproc env xargs sudo doas su runuser pkexec time timeout nice
    ionice nohup setsid stdbuf watch parallel flock chroot unshare nsenter taskset strace ltrace
    perf valgrind script screen tmux xvfb-run caffeinate open xdg-open start fd entr cross-env
    gtimeout gxargs gsed gfind rimraf trash trash-put dropdb
    dotenv direnv npx pnpx bunx uvx pipx nix nix-shell asdf corepack
    ssh scp sftp rsync curl wget nc ncat socat
    rm rmdir unlink shred truncate dd mv cp ln install tee patch tar zip unzip chmod chown chgrp
    kill pkill killall mkfs mount umount shutdown reboot crontab at del rd
    git+push git+reset git+clean git+checkout git+restore git+switch git+rm git+rebase git+config
    git+bisect git+submodule git+clone git+fetch git+pull git+ls-remote git+difftool git+mergetool
    git+filter-branch git+update-ref git+reflog git+gc git+prune git+worktree git+archive
    git+read-tree git+checkout-index git+sparse-checkout git+filter-repo git+subtree git+hook
    git+for-each-repo git+send-email git+credential git+lfs+migrate git+stash+drop git+stash+clear
    gh+api gh+alias yarn+workspace yarn+workspaces yarn+node pnpm+node""")
_DESTROYING = names("rm rmi rb remove uninstall delete destroy terminate drop prune purge")
_TAKES_NAMES = names("add install test diff log show")
_EXACT_SUBCOMMANDS = _DESTROYING | names(
    "run r exec x dlx tool shell eval down publish unpublish apply watch"
)

_HAS_SUBCOMMANDS = names("""
    git gh hg svn npm pnpm yarn cargo rustup go dotnet swift pip uv poetry pdm hatch pipenv conda
    mamba micromamba pixi bundle gem composer mix mvn mvnw gradle gradlew make just task rake bazel
    docker docker-compose podman kubectl helm terraform brew apt apt-get dnf
    systemctl ruff flutter dart mise mise+run gh+run
    npm+run pnpm+run yarn+run git+stash docker+compose docker+container docker+image docker+volume
    docker+system uv+pip gh+pr gh+issue gh+repo gh+release gh+workflow gh+auth gh+secret
    gh+variable git+lfs docker+network terraform+state terraform+workspace kubectl+config
    npm+config pip+config conda+env""")
# The verb comes after any number of nouns: `aws s3 ls`, `gcloud compute instances list`.
_CLOUDS = names("aws gcloud az")
_PYTHON_CHECKERS = names("pytest unittest mypy ruff black flake8 pylint json.tool")
_SUBCOMMAND = re.compile(r"\w[\w:.-]*")
# These run the program that follows, so an approval is for the two together.
_RUNNER = re.compile(
    r"(npx|pnpx|bunx|uvx|(npm|pnpm|yarn|bundle) exec|(uv|poetry|pipenv|pdm|pixi) run)( --)? (?=\w)"
)
# These run the program that follows just as the shell would.
_WRAPPER = re.compile(
    r"(time|nohup|nice( -n \d+)?|timeout [\d.]+[smh]?|stdbuf( -[ioe]\w+)+)"
    r" (?=[\w./])"
)
_SCRIPT = re.compile(
    r"((python[\d.]*|node|ruby|bash|sh) (\./)?\w[\w./-]*\.\w+|go run \./[\w./-]*) "
)
# With only these arguments, they are remembered by program all the same.
_NAME = r"\w[\w./-]*"
_PLAIN_USE = re.compile(
    rf"(?P<remote>git (fetch|pull))( (-q|--(all|prune|tags|quiet|ff-only|rebase)))*"
    rf"( \w+( {_NAME})*)?"
    rf"|(?P<branch>git (checkout -b|switch -c))( {_NAME}){{1,2}}"
)
_API_OPTION = re.compile(r"-[XfFHq]|--(method|field|raw-field|header|jq|cache)")

_HARMLESS_VARIABLE = re.compile(
    r"(NODE_ENV|RAILS_ENV|RUST_LOG|RUST_BACKTRACE|GOOS|GOARCH|LANG|LC_ALL|TZ|DEBUG|LOG_LEVEL"
    r"|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE)=[\w.,:*-]*|(GIT_)?(EDITOR=true|PAGER=(cat)?)"
)
_SWITCH = re.compile(r"[A-Z][A-Z0-9_]*=(\d*|true|false)")
_REPLACES_PROGRAMS = re.compile(
    r"(?i)PATH|(LD|DYLD|BASH)_.*|ENV|IFS|HOME|ZDOTDIR|SHELLOPTS|BASHOPTS|PS4|GIT_EXEC_PATH"
)
# With such a name, even a number may be a file to load or a check switched off.
_CONFIGURES = re.compile(
    r"^(GIT|SSH|XDG|NODE|NPM|PYTHON|PERL|RUBY|JAVA|GH_)|PATH|HOME|DIR|FILE|ROOT|CONF|OPT|FLAG|ARGS"
    r"|PROXY|SSL|TLS|SECURE|VERIFY|LOAD|PLUGIN|WRAPPER|COMMAND|SHELL|(ENV|RC)$"
)


def is_harmless_variable(assignment: str) -> bool:
    """Whether setting it leaves a command the same command."""
    name = assignment.partition("=")[0]
    is_switch = _SWITCH.fullmatch(assignment) and not _CONFIGURES.search(name)
    return bool(_HARMLESS_VARIABLE.fullmatch(assignment) or is_switch) and not replaces_programs(
        name
    )


def replaces_programs(variable: str) -> bool:
    """Whether it can make any command run something else."""
    return bool(_REPLACES_PROGRAMS.fullmatch(variable))


def without_wrappers(words: Sequence[str]) -> Sequence[str]:
    while match := _WRAPPER.match(_line(words)):
        inner = words[match[0].count(" ") :]
        if inner[0] == "cd" or "=" in inner[0]:  # After `time`, the shell still acts on these.
            raise UnclearCommandError("is more than a list of plain commands")
        words = inner
    return words


def use_of(words: Sequence[str]) -> Use:
    """As in Claude Code, a rule has to spell out a command that runs its arguments."""
    is_wrapper = words[0] in ("watch", "setsid", "ionice", "flock")
    is_exact = is_wrapper or (words[0] == "find" and readers.has_writing_form(words))
    return Use("command", spelled(words), "words" if is_exact else "pattern")


def api_request(words: Sequence[str]) -> tuple[str, str] | None:
    """The method and endpoint of `gh api`, if they are plain. A GraphQL query counts as GET."""
    method, endpoints, rest = "", [], iter(words[2:])
    fields: list[str] = []
    for word in rest:
        option, joined, value = word.partition("=")
        if _API_OPTION.fullmatch(option):
            value = value if joined else next(rest, "")
            method = value.upper() if option in ("-X", "--method") else method
            fields += [value] * (option in ("-f", "-F", "--field", "--raw-field"))
            if "method" in value.lower() and option in ("-H", "--header"):
                return None
        elif word not in ("--paginate", "--slurp", "--silent", "-i"):
            endpoints.append(word)
    if len(endpoints) != 1 or not re.fullmatch(r"/?\w((?!://|/\.\./).)*", endpoints[0]):
        return None
    if endpoints[0].strip("/") == "graphql":
        return None if any_match(r".*mutation.*|query=[@$`].*", fields) else ("GET", "graphql")
    return method or ("POST" if fields else "GET"), endpoints[0].strip("/")


def _line(words: Sequence[str]) -> str:
    return "".join(f"{word.replace(' ', '_')} " for word in words)


def approved_prefix(words: Sequence[str]) -> Sequence[str] | None:
    """The words that one approval stands for, or None if it is for this command alone."""
    words = readers.without_git_options(words)
    line = _line(words)
    if match := _RUNNER.match(line):
        start = match[0].count(" ")
        inner = approved_prefix(words[start:])
        # `npx rimraf@5` is rimraf.
        return (*words[:start], *inner) if inner and "@" not in words[start] else None
    if match := _SCRIPT.match(line):
        return words[: match[0].count(" ")]
    if match := _PLAIN_USE.fullmatch(line[:-1]):
        return (match["remote"] or match["branch"]).split()
    if words[0] == "gh" and any(map(readers.prints_environment, _values(words, "-q|--jq"))):
        return None
    if line.startswith("gh api "):
        return _api_prefix(words)
    program = PureWindowsPath(words[0]).name.lower()
    name = re.sub(r"[\d.]*(\.(exe|cmd|bat))?$", "", program) or program
    if name == "python" and len(words) > 2 and words[1] == "-m" and words[2] in _PYTHON_CHECKERS:
        return words[:3]
    if name in _CLOUDS or name in _HAS_SUBCOMMANDS:
        leading = list(takewhile(_SUBCOMMAND.fullmatch, words[1:]))
        verbs = takewhile(lambda word: name in _CLOUDS or word not in _TAKES_NAMES, leading)
        if any(word.partition("-")[0] in _DESTROYING for word in verbs):
            return None
        if name in _CLOUDS:
            if any_match("--delete.*", words):
                return None
            return words[: 1 + len(leading)] if len(leading) > 1 else None
    length = 1
    while name in _HAS_SUBCOMMANDS:
        if len(words) == length or not _SUBCOMMAND.fullmatch(words[length]):
            return None
        name = f"{name} {words[length]}"
        if words[length] in _EXACT_SUBCOMMANDS and name not in _HAS_SUBCOMMANDS:
            return None
        length += 1
    plain = (*name.split(" "), *words[length:])
    if name in _EXACT or readers.has_writing_form(plain) or readers.sweeps(plain):
        return None
    return words[:length]


def _api_prefix(words: Sequence[str]) -> Sequence[str] | None:
    """One approval covers all reading, or one endpoint with any numbers in it."""
    match api_request(words):
        case ("GET", _):
            return ("gh", "api", "-X", "GET")
        case ("POST" | "PATCH" as method, endpoint):
            return ("gh", "api", "-X", method, re.sub(r"(?<=/)\d+(?=/|$)", "N", endpoint))
    return None


def _values(words: Sequence[str], option: str) -> list[str]:
    pairs = pairwise(words)
    return [
        word for before, word in pairs if re.fullmatch(option, before) or re.match(option, word)
    ]
