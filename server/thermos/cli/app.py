"""The commands and their options."""

import asyncio
import io
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from thermos.errors import ThermosError
from thermos_protocol.task import Mode, RefreshMethod

app = typer.Typer(
    help="A coding agent whose prompt stays frozen and whose provider cache stays warm.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, keys among them.
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


@app.callback()
def _use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def _exit_with(command: Callable[[], int]) -> NoReturn:
    try:
        raise typer.Exit(command())
    except (ThermosError, OSError) as error:
        typer.echo(f"thermos: {error}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None


@app.command()
def serve() -> None:
    """Speak JSON-RPC on stdio, for an editor."""
    from thermos.rpc.server import serve

    serve()


@app.command(
    epilog="Exit codes: 0 done; 1 failed; 2 wrong usage; 3 a call was denied or a limit was "
    "reached; 130 interrupted."
)
def run(
    prompt: Annotated[
        str, typer.Argument(help="What to do. Use - to read it, or part of it, from a pipe.")
    ] = "-",
    task: Annotated[str | None, typer.Option(help="Go on with this task.", metavar="ID")] = None,
    profile: Annotated[str | None, typer.Option(help="Use this Profile.", metavar="NAME")] = None,
    mode: Annotated[Mode | None, typer.Option(help="Plan changes nothing.")] = None,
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
) -> None:
    """Run one turn in the current folder."""
    from thermos.cli.run import RunOptions, read_prompt, run_turn

    options = RunOptions(task, profile, mode, yes, max_usd, refresh, as_json)
    _exit_with(lambda: asyncio.run(run_turn(read_prompt(prompt), options)))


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
