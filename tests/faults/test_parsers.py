"""What models, servers and other programs write: any of it gives a result or a named refusal.

Commands are only analysed. Each input past a limit would otherwise outlast the test's timeout.
"""

import io
import json
from contextlib import suppress

import attrs
import pytest
from acp import schema
from hypothesis import example, given
from hypothesis import strategies as st
from rich.console import Console

from tests.support.calls import command, play
from tests.support.fuzz import fuzz, spoilt, text_of
from tests.support.hooks import script, set_hooks
from thermos.acp import content
from thermos.chat.dropped import read_images
from thermos.chat.markdown import MarkdownStream
from thermos.checkpoints.targets import read_targets
from thermos.config.mcp_servers import load_servers
from thermos.config.settings_schema import Settings
from thermos.estimate.player import Player
from thermos.estimate.tally import Tally
from thermos.hooks.definitions import Hook, parse_hooks
from thermos.hooks.scripts import scripts_of
from thermos.hooks.verdict import read_verdict
from thermos.inputs.discovery import discover
from thermos.inputs.placeholders import allow_rules, expand
from thermos.permissions.allowances import Allowances, Use
from thermos.permissions.denials import Denials
from thermos.permissions.path_patterns import for_rules
from thermos.permissions.rules import Source, parse_rule
from thermos.providers.common.base import Endpoint
from thermos.providers.failures import Failures
from thermos.providers.model_lists import read_models
from thermos.recordings.reader import read_recording
from thermos.simulator import Call
from thermos.tools.commands.denials import check_command
from thermos.tools.commands.irreversible import irreversible_needs
from thermos.tools.commands.rules import assess
from thermos.tools.core.base import DeniedError
from thermos.tools.core.walk import glob_filter
from thermos.tools.files.formats.outline import outline
from thermos.util.errors import ThermosError

SHELL = (*" ;&|<>()$`'\"\\#*~={},[]/\n", "sh -c ", "env ", "git ", "cd ", "rm ", "..", "a=", "<<E")
PATTERN = (*"*?[]!\\/#~.{},:-", "**/", "../", "C:/", "[a-", "domain:", ":*")


@pytest.fixture
def source(tmp_path):
    return Source("settings.json", tmp_path, tmp_path)


@pytest.fixture
def denying(context, source):
    rules = [parse_rule(text, source) for text in ("Bash(touch *)", "Read(private*)")]
    (context.workspace / "private7").write_text("")
    denials = Denials(tuple(rules), tuple(for_rules(rules[1:], source.root)))
    return attrs.evolve(context, denials=denials)


@fuzz
@given(text_of(*SHELL))
@example("/")
@example("a=b;" + "a=$a$a;" * 100)
def test_no_ending_hides_a_denied_command(denying, ending):
    assess(ending, denying)
    irreversible_needs(ending, denying)
    with pytest.raises(DeniedError):
        check_command(f"true; touch a\n{ending}", denying)


@pytest.mark.parametrize(
    "line",
    [
        "env " * 300 + "touch a",
        "".join(f"bash <<E{n}\n" for n in range(7))
        + "touch a\n"
        + "".join(f"E{n}\n" for n in reversed(range(7))),
        "cat {private7," + ",".join(map(str, range(6_000))) + "}",
        "cat private{1..1000}",
        f"a='{'x ' * 1500}private7'; cat $a",
        "".join(f"cd d{n}; cd ..; " for n in range(4)) + "cd d; cat ../private7",
        "echo" + " a" * 30_000 + "; touch a",
        "cat " + "*/../" * 40 + "private7",
    ],
    ids=["wrappers", "shells", "braces", "range", "variable", "folders", "words", "wildcards"],
)
def test_a_command_past_a_limit_is_denied_or_asks(denying, line):
    with suppress(DeniedError):
        assert any(need.even_on_auto for need in check_command(line, denying))


def test_every_match_of_a_wildcard_is_checked_while_there_is_time(denying, monkeypatch):
    monkeypatch.setattr("thermos.tools.commands.denials._MOST_ENTRIES", 0)
    assert check_command("cat *.txt", denying) == ()
    with pytest.raises(DeniedError):
        check_command("cat *7", denying)
    monkeypatch.setattr("thermos.tools.commands.denials._MOST_SECONDS", -1)
    assert [need.even_on_auto for need in check_command("cat *.txt", denying)] == [True]


def test_a_command_that_goes_ever_deeper_claims_only_its_start(tmp_path):
    claims, _ = read_targets("touch a; " + "cd b; " * 9_000 + "touch c", tmp_path)
    assert (claims.writes, claims.lingers) == (("a",), True)


def test_a_large_but_ordinary_command_does_not_ask(denying):
    data = json.dumps([{"a": number, "b": "c"} for number in range(500)])
    steps = "".join(f"cd d{number} && make && cd ..; " for number in range(12))
    escaped = data.replace('"', r"\"")
    for number in range(40):
        (denying.workspace / "packages" / str(number)).mkdir(parents=True)
    for line in (
        f"post --data='{data}'",
        f'post --data "{escaped}"',
        f"data='{data[:2000]}'; echo $data | jq .",
        "for n in {1..5000}; do echo $n; done",
        "mkdir -p d{1..30}/{a,b,c}/{x,y,z}",
        "for d in packages/*; do git -C $d status; done",
        "uv run " + "--with a " * 20 + "python b.py",
        steps,
    ):
        assert check_command(line, denying) == (), line[:50]


@pytest.mark.parametrize(
    "line",
    ["a=priv; cat ${a}ate{6,7}", "a=private7; cat {b,$a}", "a='private{6,7}'; eval cat $a"],
)
def test_braces_and_variables_together_hide_no_denied_file(denying, line):
    with pytest.raises(DeniedError):
        check_command(line, denying)


@pytest.mark.parametrize(
    "matcher", ["^(Write|Edit)+$", "^((?!Read|Grep).)*$", f"^({'mcp__a__b|' * 200}Edit)$"]
)
def test_an_ordinary_matcher_is_within_the_limits(tmp_path, source, matcher):
    table = {"PreToolUse": [{"matcher": matcher, "hooks": [HOOK]}]}
    (hook,) = parse_hooks(table, source, tmp_path, pytest.fail)
    assert (hook.matches("Edit"), hook.matches("Read")) == (True, False)


async def test_what_is_past_a_limit_never_lets_a_call_through(rig):
    async def outcome(call):
        (status,), asked = await play(task, call, answer="deny")
        return status, (await task.chat("tool"))[-1]["text"], len(asked)

    task, listing = await rig.start(), Call("list_files")
    assert "at most 100,000 characters" in (await outcome(command("#" * 100_001)))[1]
    assert (await outcome(command("env " * 300 + "true")))[2] == 1
    for answer in ("print('{\"decision\": block}')", "specific(permissionDecision=['deny'])"):
        set_hooks(rig, PreToolUse=script(rig, answer).on())
        assert (await outcome(listing))[2] == 1
    set_hooks(rig, PreToolUse=script(rig, "answer(reason='x' * 2**24, decision='block')").on())
    assert "more than 16 MB" in (await outcome(listing))[1]
    set_hooks(rig, PreToolUse=script(rig).on("((.*)*)*!"))
    assert "repeats a group" in (await outcome(listing))[1]
    rig.set_settings({"permissions": {"deny": [f"Read({'*a' * 30}b)"]}})
    assert "8 wildcards" in (await outcome(listing))[1]
    rig.set_settings({})
    rig.write(".clineignore", "*a" * 30 + "b")
    assert "8 wildcards" in (await outcome(Call("read_file", {"path": "a" * 60})))[1]


@fuzz
@given(text_of(*PATTERN))
@example("*" * 50 + "b")
@example("*a" * 50 + "b")
@example("[z-a]")
def test_patterns(tmp_path, source, pattern):
    path = tmp_path.joinpath(*["a"] * 1500 * (pattern == "[z-a]"), "a" * 60)
    for tool in ("Read", "Bash", "WebFetch"):
        rule = parse_rule(f"{tool}({pattern})", source)
        allowances = Allowances.of_rules([rule], tmp_path)
        assert not allowances.covers(Use("write", str(path)), ())
        allowances.covers(Use("site", path.name), ())
        allowances.covers(Use("command", path.name), ())
        if rule.subject == "read" and not rule.excess:
            for each in for_rules([rule], tmp_path):
                assert each.match(path, is_folder=False) in (None, rule.label)
    with suppress(ThermosError):
        glob_filter(pattern, tmp_path, tmp_path)(path)


HOOK = {"type": "command", "command": "./a.py", "args": ["b"], "timeout": 1, "if": "Bash(a *)"}
ANSWER = {
    "continue": True,
    "decision": "approve",
    "hookSpecificOutput": {"permissionDecision": "deny", "updatedInput": {"a": 1}},
}


@fuzz
@given(spoilt({"PreToolUse": [{"matcher": "Bash|mcp__.*", "hooks": [HOOK]}]}))
def test_hook_definitions(tmp_path, source, table):
    reports = []
    for hook in parse_hooks(table, source, tmp_path, reports.append):
        hook.matches("Bash")
        scripts_of(hook, tmp_path)
        assert not hook.fault or hook.fault in "".join(reports)


@fuzz
@given(spoilt(ANSWER), st.integers(1, 200))
def test_no_damage_to_a_denial_lets_its_call_pass(tmp_path, source, answer, length):
    guard, specific = Hook("", "PreToolUse", "", source, tmp_path), answer.get("hookSpecificOutput")
    cut = read_verdict(guard, 0, json.dumps(ANSWER)[:length], "")
    verdict = read_verdict(guard, 0, json.dumps(answer), "")
    assert cut.decision in ("ask", "block")
    if specific and (not isinstance(specific, dict) or specific.get("permissionDecision")):
        assert verdict.decision in ("ask", "block")


def logged(kind, second, **message):
    return {"type": kind, "timestamp": f"2026-01-01T00:00:{second:02}Z", "message": message}


USE = {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "ls"}}
USAGE = {"input_tokens": 9, "cache_creation_input_tokens": 9000, "output_tokens": 5}
LOG = [
    logged("user", 0, content="Go."),
    logged("assistant", 1, id="1", model="claude-sonnet-5-5", usage=USAGE, content=[USE]),
    logged("user", 2, content=[{"type": "tool_result", "tool_use_id": "a", "content": "b"}]),
    logged("assistant", 3, id="2", model="claude-sonnet-5-5", usage=USAGE, content="Done."),
]


@fuzz
@given(spoilt(LOG))
@example([*LOG, *({**each, "timestamp": "9999-01-01T00:00:00Z"} for each in LOG)])
def test_logs(tmp_path, log):
    (path := tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in log))
    tally = Tally(Player(Settings()))
    try:
        tally.add(read_recording(path))
    except ThermosError as error:
        assert "line " in str(error)
    assert tally.paid_usd >= 0 and tally.thermos_usd >= 0


MODEL = {"id": "a", "name": "A", "created": 1, "context_length": 9, "meta": {"n_ctx": 9}}
MODEL |= {"pricing": {"prompt": "0.1", "completion": 1}, "supported_parameters": ["tools"]}


@fuzz
@given(spoilt({"data": [MODEL, {"id": "b"}], "has_more": True, "last_id": "b", "links": {}}))
async def test_model_lists(page):
    class Server:
        async def preload(self, _):
            pass

        async def get_json(self, *_):
            return page

    with suppress(ThermosError):
        for each in await read_models(Server(), "openai-chat", Endpoint(None, None)):
            assert each.id.isprintable() and (each.facts.context_window or 1) > 0


ERROR = {"error": {"code": 429, "message": "Try again in 2s", "metadata": {"raw": '{"error": 1}'}}}
DATE = text_of("Mon, 01 Jan ", "2026", " 00:00:00", " GMT", " +", "9" * 20, "1e400", "-1")


@fuzz
@given(spoilt(ERROR).map(json.dumps) | text_of("<title", ">", "wait ", "1", "m", "."), DATE)
@example("[" * 100_000, "")
@example("[" * 900 + "]" * 900, "")
@example(json.dumps({"metadata": {"raw": "[" * 100_000}}), "")
@example("<title" * 500_000, "Mon, 01 Jan 99999999999999999999 00:00:00 GMT")
def test_provider_errors(body, date):
    failures = Failures("http://127.0.0.1", "key", b"{}")
    for status in (400, 429):
        error = failures.from_response(status, {"retry-after": date, "date": date}, body)
        assert len(str(error)) < 1000 and (error.retry_after or 0) >= 0


@fuzz
@given(text_of(*"$`!\\{}[]'\"\n*", "!`", "```!\n", "$1", "$ARGUMENTS", "${input:a", "${A}"))
@example("[z-a]")
@example("*a" * 50)
@example("```md\n```!\n" * 10_000)
@example("${input:a" * 10_000)
@example("!`" + "'a' $1 " * 10_000 + "`")
@example("a" + " " * 100_000 + "a")
def test_other_agents_files(tmp_path, text):
    for name, fields in {"commands": "allowed-tools", "rules": "paths"}.items():
        (path := tmp_path / ".claude" / name / "a.md").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"---\n{fields}: {text}\n---\nA\n{text}".encode("utf-8", "replace"))
    found = discover(tmp_path, tmp_path / "home", ())
    assert found.inputs or found.problems
    for each in (each for each in found.inputs if each.kind == "workflow"):
        allow_rules(each)
        with suppress(ThermosError):
            assert "needle" in str(expand(each, "needle", {}))


def test_mcp_files_past_their_limits(tmp_path):
    def load(servers):
        (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return load_servers(tmp_path, tmp_path / "home", {}, ())

    assert load({"a": {"command": "${a:-" * 40_000}}).servers
    assert "more than 200" in load(dict.fromkeys(range(201), 1)).problems[0].message


@fuzz
@given(
    text_of(*"(){}[]<'\"`#/*\\\n", "def a():", "class A {", "fn a(){", "<<A\n", 'R"('),
    st.sampled_from(["py", "ts", "js", "go", "rs", "java", "cs", "c", "rb", "sh"]),
)
def test_outlines(text, kind):
    assert outline(text, f"a.{kind}").endswith(" lines.]")


def test_an_outline_past_its_limits_is_refused(monkeypatch):
    with pytest.raises(ThermosError, match="cannot be parsed"):
        outline("[" * 100_000, "a.py")
    monkeypatch.setattr("thermos.tools.files.formats.outline._MOST_SECONDS", 0)
    with pytest.raises(ThermosError, match="takes over"):
        outline("def a(): pass", "a.py")


@fuzz
@given(text_of("> ", "- ", "1. ", "```\n", "|a|\n|-|\n", "a\n" * 20, "\r" * 50, *"*[`\n\t"))
@example("```\n" + "a\r\r\n" * 40)
@example("> " * 30)
@example("- " * 15)
def test_streamed_markdown_loses_no_last_word(text):
    console, stream = Console(file=io.StringIO(), width=200), MarkdownStream()
    text = text.encode("utf-8", "replace").decode() + ("\n\n" * ("`" in text or "|" in text))
    for start in range(0, len(text), 7):
        console.print(*stream.add(text[start : start + 7]))
    console.print(*stream.add(" needle"), *stream.finish())
    assert "needle" in "".join(console.file.getvalue().split())


@fuzz
@given(text_of(*"/[]#?%:@\\'\"", "..", "%00", "a.png", "L1", "x" * 300))
@example("x" * 300)
@example("\ud800")
def test_names_of_files(tmp_path, name):
    assert read_images([f"{tmp_path}/{name}"]) == ()
    for uri in (f"{tmp_path.as_uri()}/{name}", f"file://{name}", f"file://[{name}"):
        link = schema.ResourceContentBlock(uri=uri, name="a")
        assert content.message([link], tmp_path, reads_buffers=True).text
