"""A pytest plugin that skips the tests that cannot run under Wine, and says what is missing."""

import ctypes
import os
import sys

import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")

# For each reason, the starts of test ids under tests/.
CANNOT_RUN = {
    "Wine lacks a bash that knows drive letters and keeps its two output streams apart.": [
        "hooks/test_definitions.py::test_consent_covers_the_script_and_a_changed_guard",
        "hooks/test_tool_events.py::test_a_guard_that_cannot_start_refuses_the_call[broken3]",
        "permissions/test_random_denials.py::test_exactly_the_listed_files_are_kept_back[2]",
        "runtime/test_key_command.py::test_a_failure_is_named_without_the_output[sys.exit('Sign",
        "turn/test_invocation.py::test_commands_files_and_variables_are_filled_in",
    ],
    "Wine lacks a bash whose children have Windows process ids.": [
        "runtime/test_key_command.py::test_a_command_that_hangs_is_ended",
    ],
    "Wine's cmd lacks single-pass expansion: it searches a variable's text for % again.": [
        "mcp/test_stdio.py::test_arguments_pass_through_a_batch_file_as_written[percent]",
    ],
    "Wine lacks a way to set up TLS once the environment, with WINEUSERNAME, is cleared.": [
        "benchmarks/test_responses.py::test_each_kind_of_difference_is_reported",
    ],
    "Wine lacks a Git that understands a file: URL with a drive letter.": [
        "cli/test_install.py::test_each_front_door_runs_once_installed[git_url]",
    ],
}


def pytest_collection_modifyitems(items):
    for item in items:
        for reason, tests in CANNOT_RUN.items():
            if item.nodeid.removeprefix("tests/").startswith(tuple(tests)):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def no_symlinks(monkeypatch, tmp_path):
    """Wine reports success and makes nothing. `tmp_path` comes first, as pytest links to it."""
    monkeypatch.setattr(os, "symlink", lambda *_, **__: pytest.skip("Wine 8 lacks symlinks."))
