"""SIGKILL, or a full disk, at random points of everything that a task does."""

import asyncio
import random
import re
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from tests.support.client import RequestError
from tests.support.effort import effort
from tests.support.forks import FAIL_ONCE, KILL, STAY_FULL
from tests.support.frames import SidecarGoneError
from tests.support.player import PHASES, Player
from tests.support.replies import calling
from tests.support.rig import APIS

TASKS, KILLS_PER_TASK = effort((3, 5), (24, 30))
UNMEASURED = 10**6
EXPECTED_WARNING = re.compile("^A rewind was cut short|hook .* was changed, removed")


@pytest.fixture(scope="module")
def tally(request):
    """The kills by phase and place, and each phase's writes and seconds when last left whole."""
    kills, sizes = Counter(), {}
    yield kills, sizes
    for index, title in enumerate(("phase", "place")):
        spread = Counter()
        for key, number in kills.items():
            spread[key[index]] += number
        print(f"\n{kills.total()} kills by {title}: {dict(spread.most_common())}")


async def attempt(player, forks, phase, chance, sizes):
    """Where the kill landed, or None if the phase ended first."""
    writes, seconds = sizes.get(phase, (None, None))
    by_time = writes and chance.random() < 0.3
    armed = chance.randint(1, writes) if writes and not by_time else UNMEASURED
    share = chance.choice((0.0, chance.random(), chance.random(), 0.9999, 1.0))
    forks.arm(armed, share)
    began, work = time.monotonic(), asyncio.ensure_future(getattr(player, phase)())
    await asyncio.wait([work], timeout=chance.uniform(0, seconds) if by_time else 60)
    if work.done() and not isinstance(work.exception(), SidecarGoneError):
        work.result()
        left, _ = forks.read()
        forks.disarm()
        if left:
            sizes[phase] = (armed - left + 1, time.monotonic() - began)
            with suppress(SidecarGoneError):  # A write may have come just before it was disarmed.
                await player.task.call("getTask")
                return None
    assert by_time or work.done(), "The sidecar hangs."
    await player.kill()
    with suppress(SidecarGoneError):
        await work
    forks.disarm()
    return "by time" if by_time else place_of(forks)


def place_of(forks):
    where = forks.read()[1]
    where = re.sub(r"[0-9a-f]{12,}", "ID", where)
    return "a workspace file" if re.search(r"^\.thermos-|\.txt$", where) else where


async def kill_while_opening(player, forks, chance):
    player.note_accepted()
    await player.rig.connect()
    forks.arm(chance.randint(1, 4), chance.random())
    with suppress(SidecarGoneError):
        await player.task.call("openTask")
    is_dead = forks.read()[0] == 0
    await player.rig.client.kill()
    forks.disarm()
    return place_of(forks) if is_dead else "by time"


@pytest.mark.parametrize("seed", range(TASKS))
async def test_a_killed_task_loses_nothing_and_repeats_nothing(forks, make_rig, tally, seed):
    (kills, sizes), chance = tally, random.Random(seed)
    rig = forks.adopt(make_rig(APIS[seed % len(APIS)], stdio=True))
    player = await Player.on(rig, forks)
    for number in range(KILLS_PER_TASK):
        phase, place = PHASES[(seed * KILLS_PER_TASK + number) % len(PHASES)], None
        while place is None:
            if phase in ("rewind", "prune"):
                await player.tool()
            first = len(player.steps)
            if place := await attempt(player, forks, phase, chance, sizes):
                if chance.random() < 0.1:
                    kills["open", await kill_while_opening(player, forks, chance)] += 1
                await player.recover(phase, chance)
                notices = await player.task.chat("notice")
                warnings = [each["text"] for each in notices if each["level"] == "warning"]
                assert [each for each in warnings if not EXPECTED_WARNING.search(each)] == []
                kills[phase, place] += 1
            await player.go_on()
            await player.check(phase, first)


@pytest.mark.parametrize("seed", range(effort(1, 12)))
async def test_a_disk_that_fills_up_loses_nothing_and_repeats_nothing(forks, make_rig, seed):
    chance = random.Random(seed)
    rig = forks.adopt(make_rig(APIS[seed % len(APIS)], stdio=True))
    player = await Player.on(rig, forks)
    for phase in [each for each in PHASES if each != "chat"] * effort(1, 3):
        if phase in ("rewind", "prune"):
            await player.tool()
        first = len(player.steps)
        # One write alone fails where it is larger than the room that is left.
        forks.arm(chance.randint(1, 12), chance.random(), chance.choice((FAIL_ONCE, STAY_FULL)))
        try:
            await getattr(player, phase)()
            error = player.task.pushed.get("error")
        except RequestError as refusal:
            error = str(refusal)
        assert error is None or "No space left on device" in error
        forks.disarm()
        await player.recover(phase, chance, restart=chance.random() < 0.3)
        await player.go_on()
        await player.check(phase, first)
    await rig.restart(player.task)
    assert "damaged" not in str(await player.task.chat("notice"))


@pytest.mark.parametrize("fate", [KILL, FAIL_ONCE])
async def test_a_rewind_cut_short_at_any_write_loses_no_file(forks, forked, fate):
    rig, names = forked, ("a.txt", "b.txt", "c.txt")
    for name in names[:2]:
        rig.write(name, "old")
    task = await rig.start()
    rig.sim.script(calling("run_command", command=f"echo new | tee {' '.join(names)}"))
    await task.send("Change them.")
    rig.write("a.txt", "mine")
    (message,) = await task.chat("user")

    def files():
        return {path.name: path.read_text().strip() for path in rig.workspace.glob("*.txt")}

    before, told = files(), 0
    for writes in count(1, effort(2, 1)):
        forks.arm(writes, 0.5, fate)
        with suppress(SidecarGoneError, RequestError):
            await task.call(
                "rewind", item_id=message["id"], chat=True, files=True, conflicts="overwrite"
            )
        if forks.read()[0]:
            break
        forks.disarm()
        await rig.restart(task, kill=True)
        if not await task.chat("user"):
            told += "cut short" in str(await task.chat("notice"))
            await task.call("rewind", chat=True, files=True)
        assert files() == before and await task.chat("user") == [message]
    assert (told or fate != KILL) and files() == {"a.txt": "old", "b.txt": "old"}
