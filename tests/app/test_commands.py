"""The slash commands, as any text front door runs them."""

import pytest

from tests.support.wire import assert_each_extends
from thermos.app.commands.base import CommandContext
from thermos.app.commands.table import COMMANDS, find_among
from thermos.app.commands.words import Alerts
from thermos.util.errors import ThermosError
from thermos.util.figures import dollars

BY_NAME = {each.name: each for each in COMMANDS}


@pytest.fixture
async def task(rig):
    rig.write("AGENTS.md", "Old rule.")
    rig.set_profiles(main=rig.profile(rig.api), other=rig.profile("openai-responses"))
    task = await rig.start()
    await task.send()
    return task


@pytest.fixture
def context(rig, task):
    controller = rig.client.controller
    return CommandContext(controller, controller.task(task.id))


async def run(context, line):
    command, argument = find_among(BY_NAME, line)
    return await command.run(context, argument)


@pytest.mark.parametrize("text", ["", "plan", "/planet", "/init", "/usr/bin/env is missing"])
def test_other_text_is_a_message(text):
    assert find_among(BY_NAME, text) is None


async def test_refresh_prices_both_ways_and_changes_nothing_until_one_is_picked(rig, task, context):
    rig.write("AGENTS.md", "New rule.")
    choice = await run(context, "/refresh")
    assert (choice.lines, choice.preselected) == (("Rule changed: AGENTS.md",), "append")
    assert [("$" in each.label, each.value) for each in choice.options] == [
        (True, "append"),
        (True, "rebuild"),
    ]
    await task.send()
    assert rig.sent("New rule.") == 0
    assert "No cache miss" in await run(context, "/Refresh  APPEND ")
    await task.send()
    assert rig.sent("New rule.") == 1
    assert_each_extends(rig.steps)


async def test_a_switch_that_loses_the_cache_shows_its_price_first(context):
    choice = await run(context, "/model other")
    assert "cached tokens behind" in choice.lines[0] and context.task.state().profile == "main"
    await choice.options[0].pick()
    assert context.task.state().profile == "other"


async def test_modes_and_approvals_switch_at_once(context):
    await run(context, "/plan")
    await run(context, "/approvals ask")
    assert (context.task.state().mode, context.task.state().approvals) == ("plan", "ask")
    assert (await run(context, "/approvals")).preselected == "ask"


@pytest.mark.parametrize(
    ("line", "cause"), [("/effort huge", "default, low, medium"), ("/act now", "takes nothing")]
)
async def test_a_wrong_argument_is_refused(context, line, cause):
    with pytest.raises(ThermosError, match=cause):
        await run(context, line)


async def test_cost_gives_the_providers_bill_and_help_every_command(rig, context):
    assert (await run(context, "/cost")).startswith(f"{dollars(rig.sim.total_usd)} for 1 request")
    assert len((await run(context, "/help")).splitlines()) == len(COMMANDS)


async def test_staleness_is_announced_once(rig, task, context):
    alerts = Alerts()
    assert alerts.new_in(context.task.state()) == []
    rig.write("AGENTS.md", "New rule.")
    await task.becomes("stale")
    assert "- Rule changed: AGENTS.md" in alerts.new_in(context.task.state())[0]
    assert alerts.new_in(context.task.state()) == []
