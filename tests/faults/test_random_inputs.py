"""The parsers of what users write: each gives a result or a named problem, whatever the input."""

import json
import operator
import os
import shlex
from types import SimpleNamespace

import attrs
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.fuzz import fuzz, json_values, scalars, spoilt, text_of
from thermos.config import keys, profiles
from thermos.config.jsonc_edit import set_value
from thermos.config.mcp_servers import load_servers
from thermos.config.mcp_variables import Variables
from thermos.config.settings import Layer, merge
from thermos.config.settings_schema import Settings, declaration_of
from thermos.inputs import document
from thermos.inputs.discovery import discover
from thermos.models.profile import traits_for
from thermos.runtime.editor import Editor
from thermos.store.log import AppendLog
from thermos.store.waits import Wait
from thermos.tools.agent.checklist import UPDATE_CHECKLIST, as_markdown
from thermos.tools.commands.rules import assess
from thermos.tools.core import guard
from thermos.turn import mentions
from thermos.util.errors import ThermosError
from thermos.util.files import parse_jsonc
from thermos_protocol.converter import converter

MCP = {
    "inputs": [{"id": "token", "default": "x", "password": True}],
    "servers": {
        "local": {"command": "run", "args": ["${A}"], "env": {"B": "${input:token}"}, "cwd": "."},
        "filed": {"command": "run", "envFile": "${workspaceFolder}/vars", "disabled": False},
        "remote": {"type": "http", "url": "http://127.0.0.1/mcp", "headers": {"C": "${C:-c}"}},
    },
}
PROFILES = {
    "default": "main",
    "profiles": {
        "main": {
            "api": "openai-chat",
            "model": "gpt-6-luna",
            "baseUrl": "http://127.0.0.1/v1",
            "apiKeyEnv": "KEY",
            "contextWindow": 9000,
            "maxOutputTokens": 100,
            "prices": {"input": 1, "read": 0.1},
            "cache": {"style": "markers", "pings": True},
        }
    },
}
SETTING_KEYS = [declaration_of(field).key for field in attrs.fields(Settings)]


YAML = ("\n", "\n", "paths: ", "name: ", "description: ", "tools:", "  - ", "---", "&a ", "*a", "|")


@fuzz
@given(text_of(*YAML, *"[]{}'\",#!\t\\*/", "\\U9999", "alwaysApply: "), st.booleans())
def test_frontmatter(tmp_path, header, as_windows_saves):
    text = f"---\n{header}\n---\nThe body.".encode("utf-8", "replace").decode()
    saved = text.replace("\n", "\r\n").encode("utf-16") if as_windows_saves else text.encode()
    for name in (".agents/rules/a.md", ".agents/skills/a/SKILL.md", ".agents/subagents/a.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(saved)
    found = discover(tmp_path, tmp_path / "home", ())
    assert found.inputs or found.problems
    if "\0" not in text:
        assert document.parse(saved).body.endswith("The body.")


@fuzz
@given(spoilt(MCP))
def test_mcp_config(tmp_path, config):
    (tmp_path / "vars").write_text("D=d")
    (tmp_path / ".mcp.json").write_text(json.dumps(config))
    found = load_servers(tmp_path, tmp_path / "home", {"A": "a"}, ())
    assert all(server.consent for server in found.servers)
    entries = config.get("servers")
    if isinstance(entries, dict) and entries.get("remote") == MCP["servers"]["remote"]:
        assert "remote" in [server.name for server in found.servers]


@fuzz
@given(text_of("${", "}", "env:", "input:", ":-", "KEY", "${KEY}", "userHome", "/"))
def test_mcp_variables(tmp_path, text):
    variables = Variables(tmp_path, {"KEY": "hidden-value"}, {"KEY": {"default": "x"}})
    try:
        expanded = variables.expand(text)
    except ThermosError as error:
        assert "hidden-value" not in str(error)
    else:
        assert "hidden-value" not in expanded or "KEY" in variables.read
    assert "hidden-value" not in variables.show(text)


@fuzz
@given(spoilt(PROFILES))
def test_profiles(tmp_path, config):
    (tmp_path / "profiles.json").write_text(json.dumps(config))
    catalog = profiles.load_catalog(tmp_path, {})
    assert catalog.profiles or catalog.problems or not config.get("profiles")
    for profile in catalog.profiles.values():
        assert traits_for(profile).context_window > 0
        keys.needs_key(profile, {}, {})


GAPS = st.sampled_from(("", " ", "\n", "// }, 'a\n", '/* "b": { */', "\u00a0", "/**/"))
NAMES = st.sampled_from(("a", "b", "}", "//", 'c"', "\\"))


@st.composite
def jsonc_objects(draw, depth=0):
    members = []
    for name in draw(st.lists(NAMES, max_size=3)):
        key = name if name.isalpha() and draw(st.booleans()) else json.dumps(name)
        leaves = st.sampled_from(("1", "null", "'it\\'s }'", '"/*"', "[1, {x: ']'},]", "+.5"))
        value = draw(leaves | jsonc_objects(depth + 1) if depth < 2 else leaves)
        members.append("".join(draw(GAPS) + part for part in (key, ":", value, "")))
    comma = "," if members and draw(st.booleans()) else ""
    return f"{draw(GAPS)}{{{','.join(members)}{comma}{draw(GAPS)}}}"


@fuzz
@given(jsonc_objects(), st.lists(NAMES, min_size=1, max_size=3), st.text(max_size=4))
def test_jsonc_edit(text, path, value):
    expected = holder = parse_jsonc(text)
    for name in path[:-1]:
        if not isinstance(holder.get(name), dict):
            holder[name] = {}
        holder = holder[name]
    holder[path[-1]] = value
    assert parse_jsonc(set_value(text, path, value, operator.eq)) == expected


@fuzz
@given(st.dictionaries(st.sampled_from(SETTING_KEYS), scalars | json_values(), max_size=4))
def test_settings(values):
    for author in ("user", "organisation", "anyone"):
        try:
            settings, _ = merge([Layer("settings.json", author, values)])
        except ThermosError:
            assert {"permissions.deny", "permissions.ask"} & values.keys()
            continue
        assert converter.structure(converter.unstructure(settings), Settings) == settings
        assert float(settings.turn_usd) >= 0 and float(settings.budget_tokens) > 0
        assert author == "user" or 0 < settings.turn_usd <= Settings().turn_usd


SHELL = (*" ;&|<>()$`'\"\\#*~=\n", " ", " ", "&&", "ls", "cat", "cd", "git", "a.txt", "..", "-f")


@fuzz
@given(text_of(*SHELL, "x" * 300))
@example("echo {\U0010ffff} {1..\U000f0000}")
def test_any_command_only_reads_or_needs_something(context, command):
    """Nothing is run."""
    assessment = assess(command, context)
    assert assessment.needs or assessment.read_only


@fuzz
@given(st.lists(text_of(*SHELL), max_size=3), st.sampled_from((";", "&&", "||", "|", "&", "\n")))
def test_a_grant_never_covers_what_is_chained_after_it(context, words, joint):
    first = shlex.join(["ls", *words])
    granted = {need.grant for need in assess(first, context).needs} - {None}
    chained = assess(f"{first} {joint} touch new.txt", context)
    assert not chained.read_only
    assert any(need.grant not in granted for need in chained.needs)


@fuzz
@given(text_of("@", " @", '"', "a.txt", ".env", ":", "1", "-", "0", "..", "/", "~", "x" * 300))
@example("echo {\U0010ffff} {1..\U000f0000}")
async def test_mentions(context, text):
    unguarded, context = SimpleNamespace(call=guard.Call), attrs.evolve(context, room=4000)
    attached = await mentions.attach(f"@a.txt {text}", context, unguarded, Editor(None))
    assert "two" in attached.texts[0]
    assert "hidden-value" not in "".join(attached.texts)


@fuzz
@given(text_of("\n", "- ", "* ", "1. ", "[ ]", "[x]", "[]", "step", "\r", "\u2028", "x" * 200))
async def test_checklist(context, text):
    async def read(text):
        action = await UPDATE_CHECKLIST.prepare({"items": text}, context)
        return (await action.run(lambda _: None)).checklist

    try:
        items = await read(text)
    except ThermosError as error:
        assert "at most" in str(error)
    else:
        assert await read(as_markdown(items)) == items


@fuzz
@given(st.lists(st.tuples(st.text(max_size=4), st.none() | st.integers(1, 80)), max_size=8))
def test_a_log_keeps_every_acknowledged_line_through_any_tears(tmp_path, writes):
    path, acknowledged = tmp_path / "log.jsonl", []
    path.write_bytes(b"")
    log = AppendLog(path, Wait)
    for number, (text, torn_after) in enumerate(writes):
        size, value = path.stat().st_size, Wait("turn", number, task=text)
        log.append(value)
        if torn_after is None:
            acknowledged.append(value)
        else:
            os.truncate(path, min(size + torn_after, path.stat().st_size - 1))
    assert [each for each in log.read() if each in acknowledged] == acknowledged
    assert log.damaged_lines == []
    assert not acknowledged or b'{"formatVersion":1}' in path.read_bytes()


@fuzz
@given(st.binary(min_size=1, max_size=20) | json_values().map(lambda v: json.dumps(v).encode()))
def test_a_log_reports_any_other_line(tmp_path, junk):
    path, values = tmp_path / "log.jsonl", [Wait("turn", 1), Wait("tool", 2)]
    path.write_bytes(b"")
    log = AppendLog(path, Wait)
    log.append(values[0])
    path.write_bytes(path.read_bytes() + junk + b"\n")
    log.append(values[1])
    assert log.read() == values
    assert log.damaged_lines or not junk.strip() or b"\x18" in junk
