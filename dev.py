#!/usr/bin/env python3
"""Sets up, builds, starts and tests Thermos. Needs only Python 3.11+ and Node 20+."""

import argparse
import shutil
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Thermos needs Python 3.11 or newer.")

sys.path.insert(0, str(Path(__file__).resolve().parent / ".ci"))

import dev_build
import dev_checks
import dev_setup
import dev_windows
from dev_shell import ROOT, CommandError, run, venv

EDITORS = ("code", "code-insiders", "codium")
MAC_EDITOR = "/Applications/Visual Studio Code.app/Contents/Resources/app/bin/code"


def start() -> None:
    editor = next(filter(None, map(shutil.which, (*EDITORS, MAC_EDITOR))), None)
    if editor is None:
        print("VS Code was not found (no `code` on PATH), so here is the demo in the terminal.")
        dev_setup.python()
        run(venv("thermos"), "demo")
        return
    dev_setup.everything()
    run(editor, "--install-extension", dev_build.package(), "--force")
    run(editor, ROOT)
    print("Thermos is in the activity bar. Reload any window that was already open.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("start", help="build the extension, install it in VS Code and open that")
    test = commands.add_parser("test", help="run every check", allow_abbrev=False)
    instead = test.add_mutually_exclusive_group()
    instead.add_argument("--llama", action="store_true", help="test against llama.cpp instead")
    instead.add_argument(
        "--windows",
        nargs=argparse.REMAINDER,
        help="test the sidecar on Windows Python under Wine instead, with any pytest arguments",
    )
    instead.add_argument(
        "--live",
        nargs=argparse.REMAINDER,
        help="spend under $1 of your own key to compare a real provider with the simulator instead",
    )
    commands.add_parser("setup", help="make .venv and install the extension's packages")
    generate = commands.add_parser("generate", help="write the protocol types and settings schema")
    generate.add_argument("--lock", action="store_true", help="also refresh the lock files")
    package = commands.add_parser("package", help="build the wheel and each .vsix in dist/")
    package.add_argument(
        "--target",
        nargs="*",
        choices=dev_build.TARGETS,
        default=dev_build.TARGETS,
        help="build for these platforms only; with none, just the universal .vsix",
    )
    commands.add_parser("bench", add_help=False, help="run the benchmarks, with any arguments")
    arguments, rest = parser.parse_known_args()
    if rest and arguments.command != "bench":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")

    if arguments.command == "start":
        start()
    elif arguments.command == "test" and arguments.llama:
        dev_checks.llama()
    elif arguments.command == "test" and arguments.windows is not None:
        dev_windows.test(arguments.windows)
    elif arguments.command == "test" and arguments.live is not None:
        dev_setup.python()
        run(venv("python"), "-m", "live", *arguments.live)
    elif arguments.command == "test":
        dev_checks.everything()
    elif arguments.command == "bench":
        dev_setup.python()
        run(venv("python"), "-m", "benchmarks", *rest, env=dev_checks.environment())
    else:
        dev_setup.everything()
        if arguments.command == "package":
            print(f"The packages are in {dev_build.package(arguments.target).parent}")
        elif arguments.command == "generate":
            dev_build.generate()
            if arguments.lock:
                dev_build.lock()


if __name__ == "__main__":
    try:
        main()
    except CommandError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
