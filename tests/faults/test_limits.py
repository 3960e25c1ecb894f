"""Input far past each limit, given to a sidecar whose memory and processor time are capped."""

import base64
import io
import json
import math
import os

import psutil
import pytest
from PIL import Image

from tests.support.client import RequestError
from tests.support.replies import calling, png
from thermos.rpc.frames import MAX_FRAME_BYTES

MB = 2**20
SPARE_MEMORY, SPARE_SECONDS = 250 * MB, 15


@pytest.fixture
async def task(forked):
    task = await forked.start()
    await task.send()
    process = forked.client.process
    memory = process.memory_info().data + SPARE_MEMORY
    seconds = math.ceil(sum(process.cpu_times()[:2])) + SPARE_SECONDS
    process.rlimit(psutil.RLIMIT_DATA, (memory, memory))
    process.rlimit(psutil.RLIMIT_CPU, (seconds, seconds))
    yield task
    assert (await task.send())["status"] == "idle"


def make_huge(path):
    path.write_text("Text.\n" * 20_000)
    os.truncate(path, 4096 * MB)


async def test_a_frame(forked, task):
    writer, start = forked.client.writer, b'{"jsonrpc":"2.0","id":7,"params":"'
    megabytes = 3 * MAX_FRAME_BYTES // MB
    writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(start) + megabytes * MB, start))
    for sent in range(megabytes):
        writer.write(b"x" * MB)
        await writer.drain()
        if sent == 1:
            response = await forked.client.unasked.get()
    assert response["id"] == 7 and "128 MB" in response["error"]["message"]


async def test_messages_and_images(task):
    bomb = io.BytesIO()
    Image.new("1", (9000, 9000)).save(bomb, "PNG")
    for text, images, cause in [
        ("word " * 4 * MB, [], "Put the text in a file"),
        ("Look.", [png()] * 21, "at most 20 images"),
        ("Look.", [base64.b64encode(bomb.getvalue()).decode()], "pixels"),
        (
            "Look.",
            [base64.b64encode(base64.b64decode(png()) + bytes(20 * MB)).decode()],
            "20,000,000",
        ),
    ]:
        with pytest.raises(RequestError, match=cause):
            await task.send(text, images=images)


@pytest.mark.parametrize("unit", ["@a ", "```\n@", '@"'])
async def test_a_long_message_that_is_all_markup(task, unit):
    assert (await task.send(unit * 40_000))["status"] == "idle"


async def test_files_and_tool_output(forked, task):
    make_huge(forked.workspace / "huge.log")
    forked.sim.script(
        calling("read_file", path="huge.log"),
        calling("edit_file", path="huge.log", old_text="Text", new_text="Word"),
        calling("run_command", command=f"head -c {300 * MB} /dev/zero | tr '\\0' x"),
    )
    assert (await task.send("See @huge.log"))["status"] == "idle"
    read, edit, command = await task.chat("tool")
    assert "over the limit" in read["text"] and "over the limit" in edit["text"]
    assert command["status"] == "done" and len(command["text"]) < 31_000
    assert sum(each.stat().st_size for each in forked.home.rglob("*")) < 20 * MB


async def test_rules(forked, task):
    make_huge(forked.workspace / "AGENTS.md")
    laughs = ", ".join(f"&a{n + 1} [{f'*a{n},' * 9}]" for n in range(30))
    for name, value in (("nested", "[" * 100_000), ("laughs", f"[&a0 x, {laughs}]")):
        forked.write(f".agents/rules/{name}.md", f"---\nother: {value}\n---\nRule {name}.")
    catalog = await task.call("listInputs", workspace=forked.workspace.as_uri())
    [problem] = catalog["problems"]
    assert problem["file"] == "AGENTS.md" and "256 KB" in problem["message"]
    assert "nested" in str(catalog["inputs"]) and "laughs" in str(catalog["inputs"])


@pytest.mark.parametrize("name", ["settings.json", "profiles.json", "mcp.json"])
async def test_config_files(forked, task, name):
    path = forked.home / name
    before = path.read_text() if path.exists() else "{}"

    async def complaint():
        if name == "mcp.json":
            return str(await task.call("listInputs", workspace=forked.workspace.as_uri()))
        try:
            return (await task.send())["error"]
        except RequestError as error:
            return str(error)

    for depth in (33, 30_000):
        path.write_text('{"a":' * depth + "1" + "}" * depth)
        assert "past 32 levels" in await complaint()
    make_huge(path)
    assert "larger than" in await complaint()
    path.write_text(before)


async def test_nested_editor_settings(forked, task):
    nested = json.loads('{"a":' * 800 + "1" + "}" * 800)
    await forked.client.call("configure", user=nested, workspace=nested)
    assert (await task.send())["status"] == "idle"
