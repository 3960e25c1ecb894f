"""Scripted work of a chosen size, and what the ledger made of it."""

from thermos.simulator import Call, Reply

SUMMARY = "## Goal\nCarry on."
CLEARED = "[Old result, cleared."
BY_BUDGET_ALONE = {"compaction.clearResults": False, "compaction.summariseEarly": False}


def filler(tokens, word="text"):
    line = f"{word} ".ljust(39, ".") + "\n"
    return line * (tokens // 10)


def read(rig, name, tokens):
    rig.write(name, filler(tokens, name))
    return Call("read_file", {"path": name})


def reads(rig, steps, tokens, summarise=lambda _: Reply(SUMMARY)):
    """The model reads so many new files, one a step, and then only answers."""
    first = len(list(rig.workspace.glob("file-*")))
    calls = [read(rig, f"file-{first + step}.txt", tokens) for step in range(steps)]

    def respond(prompt):
        if prompt.purpose == "compaction":
            return summarise(prompt)
        if calls:
            return Reply(thinking="Private musing.", calls=[calls.pop(0)])
        return Reply("Done.", thinking="Private musing.")

    rig.sim.respond = respond


async def started(rig, tokens=20_000, **params):
    task = await rig.start(**params)
    await task.send(filler(tokens))
    return task


def sent_for(rig, purpose):
    return [each for each in rig.sim.exchanges if each.purpose == purpose]


async def causes(task):
    rows = (await task.call("getReport"))["rows"]
    return [row["miss"]["cause"] for row in rows if "miss" in row]


async def totals(task):
    return (await task.call("getReport"))["totals"]
