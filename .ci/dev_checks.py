"""Every check, quickest first."""

import os
from collections.abc import Callable
from functools import partial

import dev_build
import dev_setup
from dev_shell import CommandError, npm, run, venv

LLAMA_TEST = "e2e/test_llama.py"


def environment() -> dict[str, str]:
    """No test may find a real key or endpoint. Bytecode is cached, as it is for users."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("ANTHROPIC_", "OPENAI_", "PYTHONDONTWRITEBYTECODE"))
    }
    # conda's folder comes last, since it holds a Node of its own.
    folders = [venv("python").parent, env.get("PATH", ""), dev_setup.CONDA_PREFIX / "bin"]
    return env | {"PATH": os.pathsep.join(map(str, folders))}


def _pytest(*arguments: str) -> None:
    run(venv("python"), "-m", "pytest", "-q", "-rfEs", *arguments, env=environment())


def _end_to_end() -> None:
    dev_build.package(["linux-x64"] if dev_setup.LINUX_X64 else [])
    _pytest("e2e", "--ignore", LLAMA_TEST)


def llama() -> None:
    dev_setup.python()
    _pytest(LLAMA_TEST)


def everything() -> None:
    """Goes on past a failure, so that one run shows them all."""
    dev_setup.everything()
    dev_setup.test_tools()
    checks: list[Callable[[], object]] = [
        partial(run, venv("ruff"), "check"),
        partial(run, venv("ruff"), "format", "--check"),
        partial(run, venv("mypy")),
        partial(run, venv("lint-imports")),
        dev_build.check_generated,
        partial(npm, "run", "--silent", "lint"),
        partial(npm, "run", "--silent", "typecheck"),
        partial(npm, "run", "--silent", "test"),
        partial(_pytest, "tests", "-n", "2"),
        _end_to_end,
    ]
    failures = []
    for check in checks:
        try:
            check()
        except CommandError as error:
            failures.append(str(error))
    if failures:
        raise CommandError("\n".join(failures))
    print("Every check passed.")
