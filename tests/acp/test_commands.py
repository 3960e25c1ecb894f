"""Slash commands, selectors and warnings."""

import json

from tests.support.client import until
from tests.support.mcp import Scripted
from tests.support.replies import calling
from tests.support.wire import assert_each_extends
from tests.support.work import filler
from thermos.simulator import Reply


async def test_staleness_is_told_once_and_refresh_prices_both_ways(rig, editor):
    await editor.new()
    rig.write("AGENTS.md", "Old rule.")  # Editors start a task long before its first message.
    await editor.prompt("Go.")
    assert rig.sent("Old rule.") == 1 and "stale" not in editor.text()

    rig.write("AGENTS.md", "New rule.")
    await editor.prompt("Go.")
    assert editor.text().count("Rule changed: AGENTS.md") == 1
    await editor.prompt("/refresh")
    assert '"append": Append (' in editor.text() and '"rebuild": Rebuild (+$' in editor.text()
    await editor.prompt("Not now.")
    assert "stale" not in editor.text() and (rig.sent("New rule."), rig.sent("/refresh")) == (0, 0)
    await editor.prompt("/refresh")
    await editor.prompt("append")
    await editor.prompt("Go.")
    assert (rig.sent("New rule."), len(rig.steps)) == (1, 4)
    assert_each_extends(rig.steps)

    rig.sim.script(Reply("A summary."))
    await editor.prompt("/compact")
    assert "summarised" in editor.text()


async def test_a_cache_that_is_never_read_is_reported(rig, editor):
    await editor.new()
    told = ""
    for _ in range(5):
        rig.sim.evict()
        await editor.prompt(filler(5_000))
        told += editor.text()
    assert told.count("The prompt cache is not being read.") == 1


async def test_commands_are_listed_after_the_answer_and_follow_the_workspace(rig, editor):
    def names():
        listed = editor.of("available_commands_update")
        return listed and {each["name"] for each in listed[-1]["availableCommands"]}

    for number in range(40):
        rig.write(f".agents/workflows/job{number}.md", f"Does job {number}.")
    await editor.new()
    assert {"refresh", "cost", "init", "job0", "job39"} <= await until(names)
    assert "sessionId" in editor.received[1]["result"]
    rig.write(".agents/workflows/ship.md", "Ships the thing.")
    await until(lambda: "ship" in names())
    await editor.prompt("/job7 quickly")
    assert "Does job 7." in json.dumps(rig.steps[-1].body["messages"])


async def test_selectors_and_commands_stay_in_step(rig, editor):
    rig.set_profiles(main=rig.profile(rig.api), other=rig.profile("openai-responses"))
    started = await editor.new()
    assert [each.id for each in started.modes.available_modes] == ["plan", "act"]
    await editor.agent.set_session_mode(session_id=editor.session, mode_id="plan")
    rig.sim.script(calling("write_file", path="a.txt", content="x"))
    await editor.prompt("Go.")
    assert editor.calls[0]["status"] == "failed" and not editor.permissions
    await editor.prompt("/act")
    assert editor.of("current_mode_update")[-1]["currentModeId"] == "act"
    assert editor.of("config_option_update")[-1]["configOptions"][0]["currentValue"] == "act"

    assert (await editor.choose("profile", "other"))["model"] == "gpt-6.2-sol"
    assert "cached tokens behind" in editor.text()
    await editor.choose("profile", "main")
    await editor.prompt("Go.")
    assert_each_extends(rig.steps)

    await editor.choose("model", "claude-opus-5-5")
    assert (await editor.choose("effort", "low"))["effort"] == "low"
    await editor.prompt("Go.")
    assert rig.steps[-1].model == "claude-opus-5-5" and b'"low"' in rig.steps[-1].raw


async def test_a_projects_server_starts_only_after_its_terms_are_agreed(rig, editor, tmp_path):
    server = Scripted(tmp_path / "server").script("look")
    rig.write(".mcp.json", json.dumps({"mcpServers": {"own": server.entry}}))
    await editor.new()
    editor.decisions = ["allow"]
    await editor.prompt("Go.")
    assert 'not use the MCP server "own" until' in editor.text()
    await editor.prompt("/consent")
    assert "It runs:" in editor.text() and not server.pids()
    await editor.prompt("yes")
    await until(server.pids, 60)
