import json
from functools import partial

import pytest
from attrs import asdict

from tests.support.mcp import definition, tool
from thermos.mcp.definitions import define_tools
from thermos.mcp.tools import find_tools, mcp_tool, within_budget
from thermos.tools.agent.use_tool import USE_TOOL
from thermos.tools.core.base import ToolError
from thermos.util.files import to_json


async def run(runnable, **arguments):
    action = await runnable.prepare(arguments, None)
    return action, await action.run(lambda _: None)


async def test_calls_ask_and_only_marked_tools_are_read_only(hub, connect, notes):
    await connect(notes.script("edit", tool("look", annotations={"readOnlyHint": True})).server())
    edit, look = (mcp_tool(each.definition, hub) for each in hub.tools())
    action, output = await run(edit, page="home")
    assert action.changes_things
    assert [need.grant for need in action.needs] == ["mcp:notes/edit"]
    assert '{"page":"home"}' in action.needs[0].reason
    assert json.loads(output.text)["arguments"] == {"page": "home"}
    action, _ = await run(look)
    assert not action.changes_things and action.needs

    await connect()
    with pytest.raises(ToolError, match="mcp__notes__edit is not available"):
        await run(edit)


async def test_listing_and_searching_show_what_is_allowed(hub, connect, notes):
    await connect(notes.server())
    find = partial(find_tools, hub, {"mcp:notes"})
    assert await find_tools(hub, set(), "") == "No MCP tools are available."
    listed = [json.loads(line) for line in (await find("")).splitlines()]
    assert listed == [asdict(each.definition) for each in hub.tools()]
    assert json.loads(await find("ECHO"))["name"] == "mcp__notes__echo"
    assert "mcp__notes__grow" in await find("zebra")


async def test_listing_retries_a_server_that_never_connected(hub, connect, notes):
    await connect(notes.script(crash="no database").server())
    assert 'Server "notes": ' in await find_tools(hub, {"mcp:notes"}, "")
    await hub.reconnect(60)
    notes.script("echo")
    await find_tools(hub, {"mcp:notes"}, "")
    assert len(notes.pids()) >= 3
    await hub.reconnect(60)
    assert "mcp__notes__echo" in await find_tools(hub, {"mcp:notes"}, "")


async def test_a_long_listing_names_the_rest_and_each_can_be_looked_up(hub, connect, notes):
    await connect(
        notes.script(*(tool(f"t{n}", description="word " * 900) for n in range(12))).server()
    )
    text = await find_tools(hub, {"mcp:notes"}, "")
    assert len(text) < 17_000
    for each in hub.tools():
        name = each.definition.name
        assert name in text
        assert (
            json.loads((await find_tools(hub, {"mcp:notes"}, name)).splitlines()[0])["name"] == name
        )


def test_the_dispatcher_is_short():
    assert len(to_json(asdict(USE_TOOL.definition))) / 4 < 110


def test_the_budget_holds_and_a_large_server_cannot_crowd_out_a_small_one():
    large = define_tools(definition("a"), [tool(f"t{n}") for n in range(50)])
    small = define_tools(definition("z"), [tool("one"), tool("two")])
    shown = within_budget(large + small, 200)
    assert shown[-2:] == small
    assert 600 < sum(len(to_json(asdict(each.definition))) for each in shown) <= 800
    assert within_budget(reversed(large + small), 200) == shown
    assert within_budget(small, 0) == ()
