"""Generates the TypeScript types: `python -m thermos_protocol.typescript OUTPUT_FILE`."""

import json
import sys
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs

from thermos_protocol import catalog, chat, report, task
from thermos_protocol.converter import camel_case
from thermos_protocol.methods import CLIENT_REQUESTS, NOTIFICATIONS, REQUESTS

_PRIMITIVES = {str: "string", int: "number", float: "number", bool: "boolean", Any: "unknown"}
_UNIONS = (Union, UnionType)
_ALIASES: dict[Any, str] = {
    value: name
    for module in (task, chat, catalog, report)
    for name, value in vars(module).items()
    if get_origin(value) in (Literal, *_UNIONS)
}


class _Declarations:
    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}

    def reference(self, hint: Any) -> str:
        if hint in _PRIMITIVES:
            return _PRIMITIVES[hint]
        if hint in _ALIASES:
            self.by_name[_ALIASES[hint]] = f"export type {_ALIASES[hint]} = {self._spell(hint)};"
            return _ALIASES[hint]
        if attrs.has(hint):
            self.by_name[hint.__name__] = self._interface(hint)
            return hint.__name__
        return self._spell(hint)

    def _spell(self, hint: Any) -> str:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is Literal:
            return " | ".join(map(json.dumps, arguments))
        if origin in _UNIONS:
            return " | ".join(self.reference(each) for each in arguments if each is not NoneType)
        if origin is tuple:
            return f"{self.reference(arguments[0])}[]"
        if origin is dict:
            return f"Record<string, {self.reference(arguments[1])}>"
        raise TypeError(f"{hint} has no TypeScript form")

    def _interface(self, cls: type) -> str:
        members = "".join(
            f"  {camel_case(field.name)}{'?' if field.default is None else ''}: "
            f"{self.reference(field.type)};\n"
            for field in attrs.fields(cls)
        )
        if not members:
            return f"export type {cls.__name__} = Record<string, never>;"
        return f"export interface {cls.__name__} {{\n{members}}}"


def generate() -> str:
    declarations = _Declarations()
    name = declarations.reference
    requests, client_requests = (
        "".join(
            f'  /** {request.summary} */\n  "{method}": '
            f"{{ params: {name(request.params)}; result: {name(request.result)} }};\n"
            for method, request in table.items()
        )
        for table in (REQUESTS, CLIENT_REQUESTS)
    )
    notifications = "".join(
        f'  "{method}": {name(cls)};\n' for method, cls in NOTIFICATIONS.items()
    )
    sections = [
        "// Generated from protocol/thermos_protocol by `python3 dev.py generate`. Do not edit.",
        *(text for _, text in sorted(declarations.by_name.items())),
        f"export interface Requests {{\n{requests}}}",
        f"export interface ClientRequests {{\n{client_requests}}}",
        f"export interface Notifications {{\n{notifications}}}",
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(generate(), encoding="utf-8", newline="\n")
