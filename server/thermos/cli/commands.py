"""The commands and their options."""

import asyncio
import io
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from thermos import __version__
from thermos.util.errors import ThermosError
from thermos.util.interpreter import is_on_terminal, loading
from thermos_protocol.task import ApprovalMode, Effort, Mode, RefreshMethod

app = typer.Typer(
    help="A coding agent whose prompt stays frozen and whose provider cache stays warm.",
    epilog="On a terminal, thermos alone opens a chat, and helps you to a key. "
    "With no key, try: thermos demo",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, keys among them.
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"thermos {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version and exit.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def _exit_with(command: Callable[[], int]) -> NoReturn:
    try:
        code = command()
        sys.stdout.flush()
        raise typer.Exit(code)
    except BrokenPipeError:
        from thermos.rendering.streams import abandon

        abandon(sys.stdout)
        raise typer.Exit(0) from None
    except (ThermosError, OSError) as error:
        typer.echo(f"thermos: {error}", err=True)
        raise typer.Exit(1) from None
    except (KeyboardInterrupt, asyncio.CancelledError):
        raise typer.Exit(130) from None


@app.command()
def serve() -> None:
    """Speak JSON-RPC on stdio, for an editor."""
    from thermos.rpc.server import serve

    serve()


@app.command()
def acp(
    login: Annotated[
        bool, typer.Option("--login", help="Enter an API key for the system keyring, and exit.")
    ] = False,
) -> None:
    """Speak the Agent Client Protocol on stdio, for Zed, JetBrains IDEs or Neovim."""
    if not login:
        from thermos.acp.server import serve

        serve()
    elif is_on_terminal():
        from thermos.chat.start import chat

        raise typer.Exit(chat(only_key=True))
    else:
        raise typer.BadParameter("--login needs a terminal.")


@app.command(
    epilog="""The model's words go to stdout, and all else to stderr. Examples:

  thermos run "fix the failing test"
  git diff | thermos run --mode plan "review this"
  thermos run --yes --json --max-usd 2 < prompt.md

Exit codes: 0 done; 1 failed; 2 wrong usage; 3 a call was denied or a limit was reached; \
130 interrupted."""
)
def run(
    prompt: Annotated[
        list[str] | None,
        typer.Argument(help="What to do. Piped input is added to it; - waits for a slow pipe."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="Go on with this task.", metavar="ID")] = None,
    profile: Annotated[str | None, typer.Option(help="Use this Profile.", metavar="NAME")] = None,
    mode: Annotated[
        Mode | None, typer.Option(help="In plan mode, the model changes nothing.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Approve edits and commands in this turn.")
    ] = False,
    max_usd: Annotated[
        float | None, typer.Option(min=0, help="Stop before the turn costs more.", metavar="N")
    ] = None,
    refresh: Annotated[
        RefreshMethod | None, typer.Option(help="First accept changed rules and other inputs.")
    ] = None,
    as_json: AsJson = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Close the task wherever else it is open.")
    ] = False,
    effort: Annotated[
        Effort | None, typer.Option(help="How hard the model thinks about this message.")
    ] = None,
    approvals: Annotated[
        ApprovalMode | None,
        typer.Option(help="With sandboxed, edits and confined commands run without asking."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Use this model, not the Profile's own.", metavar="ID")
    ] = None,
    continues: Annotated[
        bool, typer.Option("--continue", "-c", help="Go on with this folder's latest task.")
    ] = False,
    streams_json: Annotated[
        bool, typer.Option("--stream-json", help="Print the protocol's events, one to a line.")
    ] = False,
) -> None:
    """Run one turn in the current folder."""
    if yes and approvals not in (None, "auto"):
        raise typer.BadParameter(f"--yes approves everything, so it cannot go with {approvals}.")
    if continues and task:
        raise typer.BadParameter("--continue chooses the task, so it cannot go with --task.")
    if streams_json and as_json:
        raise typer.BadParameter("Choose one of --json and --stream-json.")
    with loading():
        from thermos.cli.run import RunOptions, run_turn

    options = RunOptions(
        task, profile, mode, yes, max_usd, refresh, as_json, take_over, effort, approvals, model,
        continues, streams_json,
    )  # fmt: skip
    _exit_with(lambda: asyncio.run(run_turn(prompt or [], options)))


@app.command()
def tasks(
    query: Annotated[
        list[str] | None, typer.Argument(help="Words to find in a title or a message.")
    ] = None,
    here: Annotated[bool, typer.Option("--here", help="Only this folder's tasks.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="Show at most so many.", metavar="N")] = 30,
    as_json: AsJson = False,
) -> None:
    """List or search the stored tasks, newest first."""
    from thermos.cli.tasks import show_tasks

    _exit_with(lambda: asyncio.run(show_tasks(" ".join(query or ()), here, limit, as_json)))


@app.command(epilog="Exit codes: 0 no check failed; 1 a check failed.")
def doctor(
    profile: Annotated[
        str | None, typer.Option(help="Check only this Profile.", metavar="NAME")
    ] = None,
    test_cache: Annotated[
        bool,
        typer.Option("--test-cache", help="Send two small paid requests to see if it caches."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, Profiles, inputs, MCP servers and tools."""
    from thermos.cli.doctor import run_doctor

    _exit_with(lambda: asyncio.run(run_doctor(profile, test_cache, as_json)))


mcp = typer.Typer(help="Sign in to MCP servers, and out again.", no_args_is_help=True)
app.add_typer(mcp, name="mcp")
ServerName = Annotated[str, typer.Argument(help="The server's name in its mcp.json.")]


@mcp.command()
def login(
    server: ServerName,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
) -> None:
    """Sign in with your browser. The tokens go to the system keyring."""
    from thermos.cli.mcp import log_in

    _exit_with(lambda: asyncio.run(log_in(server, not no_browser)))


@mcp.command()
def logout(server: ServerName) -> None:
    """Delete the tokens, and ask the server to revoke them."""
    from thermos.cli.mcp import log_out

    _exit_with(lambda: asyncio.run(log_out(server)))


@app.command()
def demo() -> None:
    """Watch a simulated model fix a scratch project. It needs no key and costs nothing."""
    from thermos.cli.demo import run_demo

    _exit_with(lambda: asyncio.run(run_demo()))


@app.command()
def report(
    task: Annotated[str | None, typer.Argument(help="A task id. By default, all tasks.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what was spent, what the cache saved, and why each miss happened."""
    from thermos.cli.report import show_report

    _exit_with(lambda: show_report(task, as_json))


@app.command()
def compare(
    folder: Annotated[
        str | None, typer.Argument(help="The logs. By default, where Claude Code keeps them.")
    ] = None,
    seed: Annotated[
        bool, typer.Option("--seed", help="Also learn from the logs how long you pause.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Price your Claude Code logs, and estimate what Thermos would have cost. Nothing is sent."""
    from thermos.cli.compare import show_comparison

    _exit_with(lambda: asyncio.run(show_comparison(folder, seed, as_json)))
