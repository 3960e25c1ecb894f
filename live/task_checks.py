"""One real task, step by step. Each step goes on from the one before."""

import asyncio
import json
import re
from pathlib import Path

from live.lab import Check, Differs, Lab, Unchecked, counts, expect, is_objection
from thermos.agent.history import replay
from thermos.app.catalogs import input_catalog
from thermos.app.task import Task
from thermos.core.messages import Usage
from thermos.prompt.frozen import FrozenPrompt
from thermos.prompt.padding import padding
from thermos.providers.common.base import ProviderError, Reply, RequestOptions
from thermos.providers.registry import adapter_for
from thermos.store import document
from thermos.store.tasks import TaskFolder
from thermos.store.transcript import Transcript
from thermos.util.errors import ThermosError
from thermos_protocol.params import SendParams
from thermos_protocol.task import Answer, RefreshMethod

# The provider's own web tools cost money that no request states in advance.
SETTINGS = {"cache.retention": "short", "web.enabled": False, "checkpoints.enabled": False}
_FIRST_MESSAGE_TOKENS = 3_000
_SLACK_TOKENS = 16
"""For what a provider adds after the last message."""
_RIDDLE = (
    "Think carefully before you call a tool. Work out the sum of the first twelve primes. If it is "
    "odd, read odd.txt, and otherwise even.txt. Then reply with only the fruit named in that file."
)
_ASK = "Without calling a tool, reply with only the mascot that the project's rules now name."
_THINKING = re.compile(rb'"type":"(redacted_)?thinking"|"reasoning|thought_signature')


def _workspace(lab: Lab) -> Path:
    return lab.controller.home.with_name("project")


def _name_mascot(lab: Lab, animal: str) -> None:
    rule = f"Run {lab.nonce}. The project's mascot is the {animal}.\n"
    (_workspace(lab) / "AGENTS.md").write_text(rule, encoding="utf-8")


async def _task(lab: Lab) -> Task:
    if lab.task is None:
        controller, folder = lab.controller, _workspace(lab)
        folder.mkdir()
        (controller.home / "settings.json").write_text(json.dumps(SETTINGS), encoding="utf-8")
        # Whatever an empty folder has comes from the user's home, and is not for sending.
        for each in (await input_catalog.list_inputs(controller, folder, None)).inputs:
            await input_catalog.toggle(controller, folder, None, each.id, False, "global")
        _name_mascot(lab, "otter")
        for name, fruit in (("odd", "quince"), ("even", "medlar")):
            text = f"{padding(name, 200)}\nThe fruit is {fruit}.\n"
            (folder / f"{name}.txt").write_text(text, encoding="utf-8")
        task = lab.task = await controller.start(folder, lab.profile.name, model=lab.profile.model)

        def deny() -> None:
            for approval in task.state().pending:
                task.answer(approval.id, Answer("deny"))

        def deny_soon() -> None:
            asyncio.get_running_loop().call_soon(deny)

        task.changed.connect(deny_soon)
    return lab.task


async def _play(lab: Lab, text: str | None) -> list[Reply]:
    """Sends a message, or compacts. Thermos mends some refusals, and those count here too."""
    task, first = await _task(lab), len(lab.meter.attempts)
    await lab.settle()
    await (await task.send(SendParams(task.id, text)) if text else task.compact())
    outcomes = [each.outcome for each in lab.meter.attempts[first:]]
    errors = [each for each in outcomes if isinstance(each, ProviderError)]
    if objection := next(filter(is_objection, errors), None):
        raise Differs(str(objection))
    if error := task.state().error:
        raise errors[-1] if errors else ThermosError(error)
    return [each for each in outcomes if isinstance(each, Reply)]


def _last(lab: Lab) -> Usage:
    replies = [each.outcome for each in lab.meter.attempts if isinstance(each.outcome, Reply)]
    if not replies:
        raise Unchecked("The task has had no reply to go on from.")
    return replies[-1].usage


def _expect_read(lab: Lab, before: Usage, after: Usage, what: str) -> str:
    cache = lab.traits.cache
    if after.read is None or cache.style == "none":
        raise Unchecked(f"{what} was accepted, but the provider reports nothing about a cache.")
    cached = (before.written and before.written + (before.read or 0)) or before.prompt or 0
    least = cached - cache.granularity - _SLACK_TOKENS
    expect(after.read >= least, f"{what} should have read {cached:,} tokens, but {counts(after)}.")
    return f"{what} extended the cached prompt: {counts(after)}."


def _expect_word(reply: Reply, word: str) -> None:
    said = reply.recorded.message.text
    expect(word in said.lower(), f"The model should have said {word}, and said {said[:200]!r}.")


async def first_request(lab: Lab) -> str:
    text = f"{padding(lab.nonce, _FIRST_MESSAGE_TOKENS)}\n\nReply with the one word OK."
    usage = (await _play(lab, text))[0].usage
    expect(usage.prompt and usage.output, "The reply has no token counts.")
    if lab.traits.cache.style in ("markers", "breakpoints"):
        left = usage.uncached or 0
        expect(left <= _SLACK_TOKENS, f"All of it should have been cached, but {counts(usage)}.")
    return f"It was answered: {counts(usage)}."


async def thinking_with_tools(lab: Lab) -> str:
    before, replies = _last(lab), await _play(lab, _RIDDLE)
    if len(replies) < 2:
        raise Unchecked("The model called no tool.")
    for reply in replies:
        seen, before = _expect_read(lab, before, reply.usage, "The next step"), reply.usage
    if not any(_THINKING.search(each.recorded.serialised) for each in replies[:-1]):
        raise Unchecked(f"The model called a tool without thinking first. {seen}")
    return f"The thinking was sent back with the tool's result. {seen}"


async def ping(lab: Lab) -> str:
    """Thermos would wait for the cache to be nearly cold, so this builds the same ping at once."""
    if not lab.traits.cache.pings:
        raise Unchecked("Thermos sends no pings to this endpoint.")
    before, folder = _last(lab), TaskFolder(lab.controller.home, (await _task(lab)).id)
    prompt = document.load(folder.context, FrozenPrompt)
    conversation, _ = replay(Transcript(folder.transcript).branch)
    assert prompt is not None
    sent, options = conversation.messages[: conversation.accepted], RequestOptions("keepalive")
    usage = await lab.send(adapter_for(lab.traits).request(prompt.head, sent, options))
    expect(not usage.output, f"The ping was billed for {usage.output} tokens of output.")
    return _expect_read(lab, before, usage, "The ping")


async def _refresh(lab: Lab, method: RefreshMethod, animal: str) -> Usage:
    task = await _task(lab)
    _name_mascot(lab, animal)
    await task.refresh(method)
    replies = await _play(lab, _ASK)
    _expect_word(replies[-1], animal)
    return replies[0].usage


async def append(lab: Lab) -> str:
    before, usage = _last(lab), await _refresh(lab, "append", "heron")
    return f"The model followed the new rule. {_expect_read(lab, before, usage, 'The request')}"


async def rebuild(lab: Lab) -> str:
    before, usage = _last(lab), await _refresh(lab, "rebuild", "lynx")
    kept = (before.prompt or 0) - _FIRST_MESSAGE_TOKENS
    expect((usage.read or 0) <= kept, f"The conversation should have missed, but {counts(usage)}.")
    (after, *_) = await _play(lab, "Reply with the one word OK.")
    seen = _expect_read(lab, usage, after.usage, "The request after it")
    return f"The model followed the new rule, for one miss. {seen}"


async def compaction(lab: Lab) -> str:
    before, (summary, *_) = _last(lab), await _play(lab, None)
    replies = await _play(lab, _ASK)
    _expect_word(replies[-1], "lynx")
    seen = _expect_read(lab, before, summary.usage, "The summary request")
    return f"{seen} The task went on from the summary."


CHECKS = (
    Check("first request", first_request),
    Check("thinking with tools", thinking_with_tools),
    Check("ping", ping),
    Check("Append", append),
    Check("Rebuild", rebuild),
    Check("compaction", compaction),
)
