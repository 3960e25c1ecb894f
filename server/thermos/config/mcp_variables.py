"""The `${...}` variables that editors allow in an MCP server's definition."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from thermos.util.errors import ThermosError

_VARIABLE = re.compile(
    r"\$\{(?:(?P<scope>env|input):(?!-))?(?P<name>[^}]+?)(?::-(?P<default>[^}]*))?\}"
)


def _substituted(text: str, value: Callable[[re.Match[str]], str]) -> str:
    """The search stops at the last brace, or each opening after it would be tried in vain."""
    end = text.rfind("}") + 1
    return _VARIABLE.sub(value, text[:end]) + text[end:]


@frozen
class Variables:
    """Expands one definition, and remembers what that drew on."""

    workspace: Path
    environ: Mapping[str, str]
    inputs: Mapping[str, Mapping[str, Any]]
    read: set[str] = Factory(set)
    defaults_used: dict[str, str] = Factory(dict)

    def expand(self, text: str) -> str:
        if text.startswith(("~/", "~\\")):
            text = "${userHome}" + text[1:]
        return _substituted(text, self._value)

    def show(self, text: str) -> str:
        """As `expand`, but whatever may be a secret stays a name."""
        return _substituted(text, self._public_value)

    def _built_in(self, match: re.Match[str]) -> str | None:
        values = {
            "workspaceFolder": str(self.workspace),
            "workspaceRoot": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        return None if match["scope"] else values.get(match["name"])

    def _public_value(self, match: re.Match[str]) -> str:
        name = match["name"]
        if match["scope"] == "input" and not self.inputs.get(name, {}).get("password"):
            return self.defaults_used.get(name, match[0])
        return self._built_in(match) or match[0]

    def _value(self, match: re.Match[str]) -> str:
        if built_in := self._built_in(match):
            return built_in
        name, default = match["name"], match["default"]
        if match["scope"] == "input":
            return self._input(name)
        self.read.add(name)
        # Windows has one variable for all spellings, and Python lists it in capitals.
        value = self.environ.get(name.upper() if os.name == "nt" else name, self.environ.get(name))
        if default is not None:
            return value or str(default)
        if value is None:
            raise ThermosError(
                f"the variable {name} is not set; set it, or write ${{{name}:-default}}"
            )
        return value

    def _input(self, name: str) -> str:
        variable = "MCP_INPUT_" + re.sub(r"\W", "_", name).upper()
        if variable in self.environ:
            self.read.add(variable)
            return self.environ[variable]
        default = self.inputs.get(name, {}).get("default")
        if default is None:
            raise ThermosError(
                f'the input "{name}" has no value; set the environment variable {variable}, '
                'or give it a "default" under "inputs"'
            )
        return self.defaults_used.setdefault(name, str(default))
