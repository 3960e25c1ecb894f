"""The demo: a scripted model on the simulator fixes a real bug in a scratch project."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from thermos.models.profile import Profile
from thermos.tools.commands.shells import has_bash_syntax, shell_name
from thermos.util.clock import Clock

if TYPE_CHECKING:
    from thermos.simulator import Prompt, Reply, Simulator

DEMO_PROFILE = "(simulated)"
DEMO_MESSAGE = "The tests in this project fail. Find out why and fix it."

_FILES = {
    "AGENTS.md": "Keep money in whole cents. Run the tests after every change.\n",
    "bill.py": '''\
def split(total_cents: int, people: int) -> list[int]:
    """Each person's share of a bill."""
    return [total_cents // people] * people
''',
    "test_bill.py": """\
import unittest

from bill import split


class SplitTest(unittest.TestCase):
    def test_even_split(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_no_cent_is_lost(self):
        self.assertEqual(split(1000, 3), [334, 333, 333])
""",
}
_FIX = {
    "path": "bill.py",
    "old_text": "    return [total_cents // people] * people",
    "new_text": "    share, spare = divmod(total_cents, people)\n"
    "    return [share + 1] * spare + [share] * (people - spare)",
}
_AFTERWARDS = (
    "I am a script, not a model, so I can only do that one job. This request extended the last "
    "one, though: see its hit rate below. Add a Profile to work with a real model."
)


def create_project(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in _FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    if has_bash_syntax(None):
        (folder / "test.sh").write_text(f"{_python_command()}\n", encoding="utf-8", newline="\n")


def _test_command() -> str:
    """A script keeps the interpreter's long path out of the approval card."""
    return "sh test.sh" if has_bash_syntax(None) else _python_command()


def _python_command() -> str:
    call = "& " if "powershell" in shell_name(None).lower() else ""
    return f'{call}"{Path(sys.executable).as_posix()}" -B -m unittest'


def _respond(prompt: "Prompt") -> "Reply":
    from thermos.simulator import Call, Reply

    run_tests = Call("run_command", {"command": _test_command()})
    if DEMO_MESSAGE not in prompt.last_user_text:
        return Reply(_AFTERWARDS)
    if any(result.startswith("Not run") for result in prompt.last_tool_results):
        return Reply("That call was not allowed, so I have stopped here.")
    steps = [
        Reply("I'll run the tests to see the failure.", calls=[run_tests]),
        Reply(
            "A cent goes missing. Let me read the code and its test.",
            calls=[Call("read_file", {"path": name}) for name in ("bill.py", "test_bill.py")],
        ),
        Reply(
            "Integer division drops the remainder. I'll hand the spare cents out.",
            calls=[Call("edit_file", _FIX)],
        ),
        Reply("Now the tests again.", calls=[run_tests]),
    ]
    if prompt.steps < len(steps):
        return steps[prompt.steps]
    if "\nOK" not in "".join(prompt.last_tool_results):
        return Reply("The tests still fail: see their output above.")
    return Reply(
        "Fixed. `split` in `bill.py` dropped the remainder of the division; the first people now "
        "pay one spare cent each. **Both tests pass.**"
    )


class DemoProvider:
    """Starts the simulator when it is first needed, so a demo task also survives a restart."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._simulator: Simulator | None = None

    def profile(self) -> Profile:
        if self._simulator is None:
            from thermos.simulator import Simulator

            self._simulator = Simulator(now=self._clock.now, respond=_respond)
        url = self._simulator.base_url("anthropic-messages")
        return Profile(DEMO_PROFILE, "anthropic-messages", "claude-sonnet-5-5", base_url=url)

    def close(self) -> None:
        if self._simulator is not None:
            self._simulator.close()
