"""Allow and ask rules, a workspace's consent, and the list of what is permitted."""

import json
import sys

import pytest

from tests.support.calls import command, ever_sent, play, search
from tests.support.client import RequestError
from tests.support.command import thermos
from tests.support.inputs import Organisation, listed, notes_server, put, read, write
from thermos.agent.tool_calls.rules_guard import RulesGuard
from thermos.permissions.allowances import Allowances, Use
from thermos.permissions.rules import Source, parse_rule
from thermos.simulator import Call, Reply
from thermos.tools.core.base import Action, ApprovalRequirement, ToolContext
from thermos.tools.core.guard import Call as CheckedCall
from thermos.tools.shell.run_command import RUN_COMMAND

links = pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks")


def stating(**lists):
    return json.dumps({"permissions": lists})


async def asks(rig, *calls, approvals="ask"):
    """Whether each call asks. The user denies those that do."""
    statuses, _ = await play(await rig.start(approvals), *calls, answer="deny")
    assert "refused" not in statuses
    return [each == "denied" for each in statuses]


async def permissions(rig, name="listPermissions", **params):
    catalog = await rig.client.call(name, workspace=rig.workspace.as_uri(), **params)
    return {each["text"]: each for each in catalog["permissions"]}, catalog["problems"]


async def remove(rig, text):
    found, _ = await permissions(rig)
    return (await permissions(rig, "removePermission", permission_id=found[text]["id"]))[0]


@pytest.mark.parametrize(
    ("rule", "allowed", "asked"),
    [
        (
            "Bash(touch:*)",
            ["touch", "touch a 2>/dev/null | head", "timeout 5 touch b", "CI=1 touch c"],
            ["touchy", "TOUCH a", "touch a && mkdir b", "touch $(mkdir b)", "PATH=. touch a"],
        ),
        (
            "Bash(touch *)",
            ["touch ../beside"],
            ["touch .env", "touch .vscode/tasks.json", "touch ~/.bashrc", "touch a > b"],
        ),
        ("Bash(mkdir * end)", ["mkdir a b end"], ["mkdir end", "mkdir a; mkdir end"]),
        ('Bash(touch "a b")', ["touch 'a b'"], ["touch a b", "touch 'a b' c"]),
        ("Bash(echo '$(touch a)')", [], ["echo $(touch a)"]),
        ("Bash(find *)", [], ["find . -delete"]),
        (
            "Bash",
            ["for f in a b; do touch $f; done"],
            ["for f in a; do cat .env; done", "A=1; echo $A > .mcp.json"],
        ),
    ],
)
async def test_an_allow_rule_covers_its_commands_and_no_others(rig, rule, allowed, asked):
    rig.set_settings({"permissions.allow": [rule]})
    expected = [False] * len(allowed) + [True] * len(asked)
    assert await asks(rig, *map(command, allowed + asked)) == expected


@pytest.mark.parametrize(
    ("rule", "allowed", "asked"),
    [
        ("Edit(docs/**)", ["docs/a/b.md"], ["src/docs/a.md", "docs/.env", "docs/.git/config"]),
        ("Edit(/*.md)", ["a.md"], ["src/a.md"]),
        ("Edit(./a.md)", ["a.md"], ["src/a.md"]),
        ("Edit(**/*.json)", ["src/a.json"], [".vscode/tasks.json", ".mcp.json", "secrets.json"]),
        ("Edit(.vscode/**)", [".vscode/tasks.json"], [".vscode/.env"]),
        ("Edit(.env)", [".env"], [".env.local"]),
        ("Edit(~/notes/**)", ["~/notes/a"], ["~/a"]),
        ("Edit", ["a"], ["~/.bashrc", "../home/mcp.json", ".claude/settings.json"]),
        ("Read(docs/**)", [], ["docs/a"]),
    ],
)
async def test_an_allow_rule_covers_its_paths_and_no_others(rig, rule, allowed, asked):
    put(rig.home / "settings.json", stating(allow=[rule]))
    expected = [False] * len(allowed) + [True] * len(asked)
    assert await asks(rig, *map(write, allowed + asked)) == expected


@links
async def test_a_link_and_its_target_must_both_be_allowed(rig):
    put(rig.user / "notes/a.txt", "a")
    put(rig.user / "diary.txt", "b")
    (rig.user / "notes/link").symlink_to("../diary.txt")
    put(rig.user / ".claude/settings.json", stating(allow=["Read(~/notes/**)"]))
    calls = (read("~/notes/a.txt"), command("cat ~/notes/a.txt"), read("~/notes/link"))
    assert await asks(rig, *calls) == [False, False, True]


@pytest.mark.parametrize(
    ("pattern", "allowed", "other"),
    [
        ("Example.com.", "example.com", "www.example.com"),
        ("*.example.com", "a.b.example.com", "example.com"),
        ("example.*", "example.org", "example.evil.test"),
    ],
)
def test_sites(tmp_path, pattern, allowed, other):
    rule = parse_rule(f"WebFetch(domain:{pattern})", Source("test", tmp_path, tmp_path))
    allowances = Allowances.of_rules([rule], tmp_path)
    assert [allowances.covers(Use("site", host), ()) for host in (allowed, other)] == [True, False]


async def test_mcp_tools_are_allowed_by_name(rig):
    notes_server(rig, "find", "wipe")
    calls = (Call("mcp__notes__find", {}), Call("use_tool", {"tool": "mcp__notes__wipe"}))
    rig.set_settings({"permissions.allow": ["mcp__notes__f*", "mcp__*"]})
    assert await asks(rig, *calls) == [False, True]
    rig.set_settings({"permissions.allow": ["mcp__notes"], "permissions.ask": ["mcp__*__find"]})
    assert await asks(rig, *calls) == [True, False]


@pytest.mark.parametrize("approvals", ["ask", "auto"])
async def test_deny_wins_then_ask_then_allow(rig, approvals):
    rig.set_settings({"permissions.allow": ["Bash", "Edit"]})
    rules = stating(deny=["Bash(touch a)"], ask=["Bash(touch *)", "Bash(ls)", "Edit(b)"])
    rig.write(".claude/settings.json", rules)
    calls = [*map(command, ("touch a", "sh -c 'touch c'", "ls", "echo > b", "mkdir d")), write("b")]
    statuses, asked = await play(await rig.start(approvals), *calls, answer="deny")
    assert statuses == ["refused", "denied", "denied", "denied", "done", "denied"]
    assert "Bash(touch *) in .claude/settings.json" in asked[0]["reason"]
    assert not any(each.get("alwaysAllow") for each in asked)


async def test_no_allow_rule_widens_the_sandbox(rig):
    rig.set_settings({"permissions.allow": ["Bash"]})
    await rig.connect()
    uses = (Use("command", "make"),)
    needs = tuple(ApprovalRequirement("", x, allowed_by=uses) for x in ("sandbox:a", "command:a"))
    context = ToolContext(rig.workspace, rig.home, (), {}, rig.environment, None, None)
    guard = RulesGuard(rig.client.controller.visit(rig.workspace))
    action = await guard.check(CheckedCall(RUN_COMMAND, {}, context), Action("", None, needs=needs))
    assert action.needs == needs[:1]


async def test_what_an_ask_rule_covers_is_not_read_some_other_way(rig):
    rig.write("private/a.txt", "total PAYROLL\n")
    rig.write("b.txt", "total PUBLIC\n")
    rig.write(".claude/settings.json", stating(ask=["Read(private/**)"]))
    calls = (read("private/a.txt"), command("grep -r total ."), search("total"))
    task = await rig.start()
    statuses, _ = await play(task, *calls, answer="deny", text="See @private/a.txt")
    assert statuses == ["denied", "denied", "done"]
    assert ever_sent(rig, "PUBLIC") and not ever_sent(rig, "PAYROLL")
    assert (await play(task, write(".claude/settings.json"), answer="deny"))[0] != ["done"]


async def test_a_workspaces_allow_rules_wait_for_consent_to_that_text(rig):
    async def agree():
        [awaited] = (await listed(task))[0].values()
        assert awaited["kind"] == "permissions" and "Bash(touch *)" in awaited["consent"]
        assert (await permissions(rig))[0]["Bash(touch *)"]["consentId"] == awaited["consentId"]
        assert (await listed(task, "consent", consent_id=awaited["consentId"]))[0] == {}

    rig.write(".claude/settings.json", stating(allow=["Bash(touch *)"]))
    task = await rig.start()
    assert await asks(rig, command("touch a")) == [True]
    await agree()
    assert await asks(rig, command("touch a")) == [False]
    rig.write(".claude/settings.json", stating(allow=["Bash(touch *)", "Bash(mkdir *)"]))
    assert await asks(rig, command("touch a")) == [True]
    await agree()
    await remove(rig, "Bash(mkdir *)")
    assert await asks(rig, command("touch a"), command("mkdir b")) == [False, True]


async def test_the_editors_workspace_settings_need_consent_too(rig):
    await rig.connect()
    user, workspace = ({"permissions.allow": [f"Bash({x} *)"]} for x in ("touch", "mkdir"))
    await rig.client.call("configure", user=user, workspace=workspace)
    assert await asks(rig, command("touch a"), command("mkdir b")) == [False, True]
    found, _ = await permissions(rig)
    assert found["Bash(mkdir *)"]["consentId"] and not found["Bash(touch *)"]["removable"]


def test_the_command_line_names_rules_that_await_consent(make_rig):
    rig = make_rig(stdio=True)
    rig.write(".claude/settings.json", stating(allow=["Bash(touch *)"]))
    rig.sim.script(Reply(calls=[command("touch a")]), Reply("Done."))
    _, _, err = thermos(rig, "run", "Go")
    assert "the list permissions.allow in .claude/settings.json until you agree" in err
    assert not (rig.workspace / "a").exists()


async def test_an_organisation_cannot_allow_and_its_rules_cannot_be_removed(rig):
    organisation = Organisation()
    try:
        organisation.config = {"settings": json.loads(stating(allow=["Bash"], ask=["Bash(ls)"]))}
        rig.set_settings(organisation.settings)
        assert await asks(rig, command("touch a"), command("ls")) == [True, True]
        assert "cannot loosen" in (await permissions(rig))[0]["Bash"]["note"]
        with pytest.raises(RequestError, match="organisation"):
            await remove(rig, "Bash(ls)")
    finally:
        organisation.shutdown()
        organisation.server_close()


async def test_whatever_is_not_honoured_is_named(rig):
    unused = ["*", "Agent(model:opus)", "KillShell", "Edit(!a)", "WebFetch(domain:localhost)"]
    put(rig.user / ".claude/settings.json", stating(allow=unused, defaultMode="acceptEdits"))
    await rig.connect()
    messages = [each["message"] for each in (await permissions(rig))[1]]
    assert [each.partition(" allows nothing: ")[0] for each in messages] == [
        "Thermos does not use permissions.defaultMode.",
        *unused,
    ]
    assert await asks(rig, command("touch a"), write("b")) == [True, True]


async def test_a_grant_is_listed_and_removed(rig):
    await play(await rig.start("ask"), command("touch a"), answer="always")
    assert await asks(rig, command("touch b")) == [False]
    assert await remove(rig, "command:touch") == {}
    assert await asks(rig, command("touch b")) == [True]


SETTINGS = """// Größe
{
  "env": {"allow": ["Bash(touch *)"]},
  "permissions": {
    "allow": [
      "Edit(é/**)", /* "Bash(touch *)" */
%s      "Bash(mkdir *)" // Last.
    ],
    "deny": ["Bash(rm *)"%s],
  },
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
async def test_a_removal_keeps_every_other_byte(rig, bom, encoding, newline):
    def saved(*parts):
        return (bom + SETTINGS % parts).replace("\n", newline).encode(encoding)

    path = rig.home / "settings.json"
    path.write_bytes(saved('      "Bash(touch *)",\n', ',"WebSearch"'))
    assert await asks(rig, command("touch a"), write("é/a")) == [False, False]
    await remove(rig, "Bash(touch *)")
    assert set(await remove(rig, "WebSearch")) == {"Edit(é/**)", "Bash(mkdir *)", "Bash(rm *)"}
    assert path.read_bytes() == saved("", "")
