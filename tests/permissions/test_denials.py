"""What ignore files and `permissions.deny` forbid stays forbidden, on every route."""

import json
import sys

import pytest

from tests.support.calls import command, edit, ever_sent, play, search
from tests.support.command import thermos
from tests.support.inputs import (
    Organisation,
    described,
    listed,
    load,
    notes_server,
    put,
    read,
    write,
)
from tests.support.mcp import tool
from tests.support.website import Website
from thermos.simulator import Call, Reply

SECRET = "PAYROLL-FIGURES"
RULE = "Read(./private/**)"
DENY = json.dumps({"permissions": {"deny": [RULE]}})
links = pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks")


@pytest.fixture
def rig(rig):
    rig.write("private/salaries.txt", f"{SECRET}\n")
    rig.write("src/app.py", "PAYROLL = None\n")
    return rig


def intact(rig):
    files = {each.name: each.read_text() for each in (rig.workspace / "private").iterdir()}
    return files == {"salaries.txt": f"{SECRET}\n"} and not ever_sent(rig, SECRET)


SOURCES = {
    "cline": lambda rig: rig.write(".clineignore", "# Ours\nprivate/  # HR\n"),
    "cursor": lambda rig: rig.write(".cursorignore", "\ufeff/Private/**\r\n"),
    "utf-16": lambda rig: (rig.workspace / ".aiexclude").write_text("private\\*", "utf-16"),
    "included": lambda rig: (rig.write(".clineignore", "!include a"), rig.write("a", "private")),
    "nested": lambda rig: rig.write("private/.rooignore", "*.txt\n"),
    "project": lambda rig: rig.write(".claude/settings.json", f"// Ours\n{DENY}"),
    "local": lambda rig: rig.write(".claude/settings.local.json", DENY),
    "user": lambda rig: put(rig.user / ".claude/settings.json", DENY),
    "thermos": lambda rig: put(rig.home / "settings.json", DENY),
    "tools.deny": lambda rig: rig.set_settings({"tools.deny": [RULE]}),
}


@pytest.mark.parametrize("source", SOURCES)
async def test_each_source_binds_an_open_task_at_once(rig, source):
    task = await rig.start()
    assert (await play(task, read("src/app.py")))[0] == ["done"]
    SOURCES[source](rig)
    name = "private/salaries.txt"
    calls = (read(name), edit(name, "PAY", "x"), write("private/new.txt"), command(f"cat {name}"))
    assert await play(task, *calls, read("src/app.py")) == (["refused"] * 4 + ["done"], [])
    assert not ever_sent(rig, SECRET) and not (rig.workspace / "private/new.txt").exists()


async def test_remote_config_denies_and_no_other_list_lifts_it(rig):
    organisation = Organisation()
    try:
        organisation.config = {"settings": json.loads(DENY)}
        rig.set_settings(organisation.settings | {"permissions.deny": ["Bash(touch:*)"]})
        rig.deny("Read(!private/**)")
        task = await rig.start()
        await rig.client.call("configure", user={"permissions.deny": []}, workspace={})
        statuses, _ = await play(task, read("private/salaries.txt"), command("touch a"))
    finally:
        organisation.shutdown()
        organisation.server_close()
    assert statuses == ["refused"] * 2


async def test_a_repositorys_rules_hold_in_its_subfolder(rig):
    rig.write(".git/HEAD", "")
    rig.write(".clineignore", "src/app.py\n")
    rig.deny("Bash(touch *)")
    rig.workspace /= "src"
    assert (await play(await rig.start(), read("app.py"), command("touch a")))[0] == ["refused"] * 2


async def test_searches_and_lists_leave_denied_files_out(rig, searcher):
    rig.write(".clineignore", "private/\n")
    rig.write("private/line\nbreak" if sys.platform != "win32" else "private/b", SECRET)
    calls = (search("PAYROLL"), Call("list_files", {}), search("PAYROLL", "private"))
    assert (await play(await rig.start(), *calls))[0] == ["done", "done", "refused"]
    assert rig.sent("src/app.py\n1:PAYROLL") and not rig.sent("salaries") + rig.sent(SECRET)


@pytest.mark.parametrize("arguments", [{}, {"glob": "**/*.py"}])
async def test_a_list_leaves_a_denied_file_out_of_an_allowed_folder(rig, arguments):
    rig.write("src/bonuses.py", "")
    rig.deny("Read(src/bonus*)")
    await play(await rig.start(), Call("list_files", arguments))
    assert rig.sent("src/app.py") and not rig.sent("bonuses")


@pytest.mark.parametrize(
    ("rules", "denied", "allowed"),
    [
        (["Read(.env2)"], [".env2", "a/.ENV2"], ["a.env2"]),
        (["Read(notes/**)"], ["notes/a", "a/notes/b"], ["notes.txt"]),
        (["Read(/notes/**)"], ["notes/a"], ["a/notes/b"]),
        (["Read(a/b/*.md)"], ["a/b/c.md"], ["a/b/c/d.md", "x/a/b/c.md"]),
        (["Read(*.csv)", "Read(!sample.csv)"], ["a.csv"], ["a/sample.csv"]),
        (["Read(a/**)", "Read(!a/b/**)"], ["a/b/c"], ["b"]),
        (["Read(~/notes/**)"], ["~/notes/a", "../user/notes/a"], ["notes/a"]),
        (["Read(//**/x.db)"], ["x.db", "../x.db"], ["y.db"]),
        (["Read(../shared/**)"], ["../shared/a"], ["shared/a"]),
        (["Read(./Tax (2024)/**)", "Read(app/[id]/*)"], ["Tax (2024)/a", "app/[id]/a"], ["Tax/a"]),
        (["Read(caf\u00e9/**)", "Grep(#a)"], ["cafe\u0301/a", "#a"], ["cafe/a"]),
        (["Read(docs\\old\\**)", "Read(a.txt"], ["docs/old/a", "a.txt"], ["docs/a"]),
        (["Edit(docs/**)", "NotebookEdit", "TodoWrite"], [], ["docs/a"]),
    ],
)
async def test_path_patterns(rig, rules, denied, allowed):
    rig.deny(*rules)
    for name in denied + allowed:
        put(rig.workspace / name.replace("~", str(rig.user)), "text")
    statuses, _ = await play(await rig.start(), *map(read, denied + allowed))
    assert statuses == ["refused"] * len(denied) + ["done"] * len(allowed)


@links
async def test_links_lead_to_no_denied_file(rig, searcher):
    rig.write("vault/salaries.txt", SECRET)
    rig.write("other/salaries.txt", SECRET)
    (rig.workspace / "books").symlink_to("vault")
    (rig.workspace / "src/link").symlink_to("../private")
    rig.write(".clineignore", "private/\n/books\n/later/*.txt\n")
    task = await rig.start()
    (rig.workspace / "later").symlink_to("other")
    names = ("src/link", "src/link/../private", "books", "vault", "later")
    statuses, _ = await play(
        task, *(read(f"{x}/salaries.txt") for x in names), search("P", "later")
    )
    assert statuses == ["refused"] * 5 + ["done"] and intact(rig)


REFUSED = [
    *(
        "sh private/bin/tool",
        "cd src && true || grep -r a",
        "find . -path '*/priv*' -exec cat {} +",
    ),
    *("find . -name 'sal*' -exec cat {} +", "grep -r --include=*.txt a", "echo a &> private/b"),
    *("touch a", "touch", "/usr/bin/touch a", "true && 'tou'ch a", "A=1 touch a", "touch a > b"),
    *("echo $(touch a)", 'echo "`touch a`"', "cat <(touch a)", "for i in 1; do touch $i; done"),
    *("env -u B A=1 touch a", "timeout -s KILL 5 nice touch a", "echo a | xargs -n 1 touch"),
    *("sh -c 'true; touch a'", "bash -ec \"eval 'touch a'\"", "sh <<E\ntouch a\nE", "tou\\\nch a"),
    *("find . -exec touch a ';'", "T=touch; $T a", "touch a; if", "echo 'touch a' | sh"),
    *(
        "git -C . -c a=b push origin",
        "git  push",
        "uv run touch a",
        "true | sort -r",
        "> b touch a",
    ),
    *("cat private/salaries.txt", "cat < private/salaries.txt", "echo x >> private/salaries.txt"),
    *(
        "cat priv*/sal*",
        "cat */*.txt",
        "cat {private,src}/salaries.txt",
        "cat PRIVATE/salaries.txt",
    ),
    *("cd private && cat salaries.txt", "cd src; cat ../private/salaries.txt", "ls private"),
    *('cat "$PWD/private/salaries.txt"', 'for f in private/*; do cat "$f"; done', "rm -r private"),
    *("cp src/app.py private", "mv private open", "git show HEAD:private/salaries.txt"),
    *("python3 -c \"print(open('private/salaries.txt').read())\"", "dd if=private/salaries.txt"),
    *("grep -r PAYROLL .", "grep -rn -A 2 PAYROLL", "rg PAYROLL", "grep -e x private/salaries.txt"),
    *("cat 2>/dev/null private/salaries.txt", "echo private/* | xargs cat", "tail -n1 private/$A"),
    *("sed -i s/a/b/ docs/a.md", "echo x > docs/new.md", "cp src/app.py docs", "rm docs/*.md"),
    *("tee docs/a.md", "sort -o docs/a.md src/app.py", "curl https://a.example.test/x"),
]
ALLOWED = [
    "cd src && grep -r a . 2>&1 | head",
    *("find . -name '*.py' -exec cat {} +", "rg -g '*.{py,md}' a", "ls | rg a", "find ."),
    *("echo touch", "echo private/salaries.txt", "command -v touch", "git log --grep push"),
    *("grep private src/app.py", "grep -r PAYROLL src", "grep -r --exclude-dir={private,deps} a"),
    *("git commit -m 'touch private/salaries.txt'", "make private", "grep console.log src/app.py"),
    *(
        "cat docs/a.md",
        "cp docs/a.md b.md",
        "sh docs/a.md",
        "ls",
        "cat src/*.py",
        "sort -r docs/a.md",
    ),
    *("find . -name '*.log' -not -path './private/*'", "deps/bin/tool", "cat <<E\ntouch a\nE"),
    *("sh -c 'echo touch a'", "env echo touch", "cat .clineignore", "git add .", "./touched"),
]


async def test_commands_are_checked_as_far_as_their_words_show(rig):
    rig.write(".clineignore", "private/\n*.log\ndeps/\n")
    rig.write("docs/a.md", "true\n")
    for name in ("deps/bin/tool", "deps/pyvenv.cfg", "private/bin/tool"):
        rig.write(name, "")
    rig.deny(
        *("Bash(touch:*)", "Bash(git push *)", "Bash(true | sort *)", "Edit(docs/**)"),
        "WebFetch(domain:*.example.test)",
    )
    task = await rig.start("ask")
    # The user rejects whatever gets as far as asking, so only commands that read are run.
    statuses, _ = await play(task, *map(command, REFUSED + ALLOWED), answer="deny")
    outcomes = zip(REFUSED + ALLOWED, statuses, strict=True)
    assert [line for line, status in outcomes if status == "refused"] == list(REFUSED)


async def test_another_shells_commands_are_checked_too(rig):
    rig.set_settings({"tools.shell": "pwsh"})
    rig.deny(RULE, "Bash(Remove-Item *)")
    lines = ("Get-Content .\\private\\salaries.txt", "ls; remove-item a", "Get-Content src\\app.py")
    statuses, _ = await play(await rig.start("ask"), *map(command, lines), answer="deny")
    assert statuses == ["refused", "refused", "denied"]


def test_yes_approves_nothing_that_is_denied(make_rig):
    rig = make_rig(stdio=True)
    rig.write("private/salaries.txt", f"{SECRET}\n")
    rig.deny(RULE, "Bash(touch:*)")
    calls = [edit("private/salaries.txt", "PAY", "x"), command("touch a")]
    rig.sim.script(Reply(calls=[command("rm -r .claude"), *calls]), Reply("Done."))
    thermos(rig, "run", "--yes", "Go on.")
    assert intact(rig) and not (rig.workspace / "a").exists()
    assert rig.sent("Bash(touch:*) in .claude/settings.json") == 1


async def test_the_agent_cannot_lift_a_denial_unasked(rig):
    rig.write(".clineignore", "/data/private/\n!include more\n")
    rig.write("more", "*.db\n")
    rig.write("data/private/a", SECRET)
    rig.write("src/.cursorignore", "*.db\n")
    rig.deny("Bash(touch *)")
    rig.set_settings({"tools.deny": ["search"]})
    calls = [
        *(edit(name, "*", "a") for name in ("more", "src/.cursorignore", ".claude/settings.json")),
        edit(str(rig.home / "settings.json"), "search", "a"),
        *map(command, ("rm .clineignore", "echo > .clineignore", "rm .c*ignore", "mv .claude a")),
        *map(command, ("mv data open", "cp -r data open", "cp src/app.py .claude/settings.json")),
        command("python3 -c \"open('.clineignore', 'w')\""),
    ]
    task = await rig.start("auto")
    statuses, asked = await play(task, *calls, answer="deny")
    assert statuses == ["denied"] * len(calls) and not any("alwaysAllow" in x for x in asked)
    assert await play(task, write(".aiignore"), command("cat .clineignore")) == (["done"] * 2, [])


async def test_a_rule_that_is_added_during_an_approval_holds(rig):
    task = await rig.start("ask")
    rig.sim.script(Reply(calls=[command("base64 private/salaries.txt")]), Reply("Done."))
    turn = task.begin()
    await task.pending()
    rig.write(".cursorignore", "private\n")
    await task.answer("allow")
    await turn
    assert intact(rig) and (await task.chat("tool"))[0]["refused"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", DENY[:-1]),
        (".claude/settings.local.json", json.dumps({"permissions": {"deny": RULE}})),
        (".clineignore", "\0\1\2\0\0\0\xff" * 9),
        (".cursorignore/a-folder", ""),
    ],
)
async def test_a_file_that_cannot_be_read_allows_nothing_and_is_named(rig, name, text):
    path = rig.write(name, text)
    task = await rig.start()
    calls = (read("private/salaries.txt"), command("cat private/salaries.txt"))
    assert (await play(task, *calls, text="See @private/salaries.txt"))[0] == ["refused"] * 2
    assert intact(rig) and name.startswith((await listed(task))[1][0]["file"])
    path.unlink()
    if name.endswith("a-folder"):
        path.parent.rmdir()
    assert (await play(task, calls[0]))[0] == ["done"]


async def test_a_list_of_the_wrong_form_or_a_misspelt_rule_is_reported(rig):
    rig.deny("Raed(private/**)")
    task = await rig.start()
    assert "Raed(private/**) denies nothing" in (await listed(task))[1][0]["message"]
    rig.set_settings({"permissions": {"deny": RULE}})
    assert "permissions.deny must be of type array" in (await task.send())["error"]


async def test_mentions_completions_and_the_editors_context(rig):
    rig.write(".cursorignore", "private/\n")
    task, hidden = await rig.start(), str(rig.workspace / "private/salaries.txt")
    problems = [
        {"path": path, "line": 1, "isError": True, "message": message}
        for path, message in ((hidden, SECRET), (str(rig.workspace / "src/app.py"), "Unused"))
    ]
    rig.client.editor = lambda _: {"unsaved": [], "diagnostics": problems}
    await rig.client.call("configure", user={}, workspace={}, inspects=True)
    editor = {"activeFile": hidden, "openFiles": [hidden]}
    await play(task, text="See @problems and @./ and @private/", editor=editor)
    assert rig.sent("Unused") and not rig.sent("salaries")
    await play(task, text="See @private/salaries.txt")
    found = await task.call("complete", workspace=rig.workspace.as_uri(), word="@p")
    assert "app.py" in str(found) and "private" not in str(found) and intact(rig)


async def test_a_rule_for_every_read_covers_mentions(rig):
    rig.deny("Read")
    statuses, _ = await play(await rig.start(), search("PAY"), text="See @private/salaries.txt")
    assert statuses == ["refused"] and intact(rig)


async def test_prompt_rules_bring_in_no_denied_file(rig):
    rig.write(".cursorignore", "private/\nCLAUDE.md\nsrc/AGENTS.md\n")
    rig.write("CLAUDE.md", "Be brief. @private/salaries.txt")
    rig.write("src/AGENTS.md", SECRET)
    await play(await rig.start(), read("src/app.py"))
    assert intact(rig) and rig.sent("Be brief.")


async def test_subagents_are_bound_and_can_be_denied_by_name(rig):
    rig.write(".claude/agents/auditor.md", described("Audits"))
    rig.write(".claude/skills/ship/SKILL.md", described("Ships"))
    rig.deny(RULE, "Agent(Auditor)", "Skill(ship)")
    task = await rig.start()
    named = Call("run_subagent", {"prompt": "Look.", "agent": "auditor"})
    through = Call("use_tool", {"tool": "read_file", "arguments": {"path": "private/salaries.txt"}})
    assert (await play(task, named, load("skill:ship"), through))[0] == ["refused"] * 3
    rig.sim.script(Reply(calls=[Call("run_subagent", {"prompt": "Look."})]))
    rig.sim.script(Reply(calls=[read("private/salaries.txt")]), Reply("Nothing."), Reply("Done."))
    await task.send()
    assert intact(rig) and rig.sent("Nothing.")


async def test_mcp_tools_are_denied_by_name_and_by_what_they_are_given(rig, patience):
    schema = {"type": "object", "properties": {name: {} for name in ("in", "path", "query")}}
    notes_server(rig, tool("find", inputSchema=schema), "wipe")
    rig.deny(RULE, "mcp__notes__wi*")
    calls = (
        Call("mcp__notes__wipe", {}),
        Call("use_tool", {"tool": "mcp__notes__wipe"}),
        Call("mcp__notes__find", {"in": [(rig.workspace / "private/salaries.txt").as_uri()]}),
        Call("mcp__notes__find", {"path": "private"}),
        Call("mcp__notes__find", {"query": "private", "path": "src"}),
    )
    task = await rig.start()
    assert (await play(task, *calls))[0] == ["refused"] * 4 + ["done"]
    rig.deny("mcp__notes")
    assert (await play(task, calls[-1]))[0] == ["refused"]


async def test_a_denied_site_is_not_fetched(rig):
    rig.deny("WebFetch(domain:127.0.0.1)")
    with Website() as site:
        fetch = Call("web_fetch", {"url": site.add("/a", "Text")})
        assert await play(await rig.start(), fetch) == (["refused"], []) and not site.requests


@pytest.mark.parametrize("rule", ["WebFetch", "WebFetch(domain:example.test)"])
async def test_the_providers_own_fetch_is_withheld(rig, rule):
    rig.set_settings({"web.fetchRoute": "hosted"})
    rig.deny(rule)
    await play(await rig.start())
    assert rig.sent("not to be used: web_fetch") == 1
