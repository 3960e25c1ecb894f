"""The editor's unsaved changes, and the files that it attaches."""

import sys

import pytest
from acp import schema

from tests.support.acp import acp_editor
from tests.support.replies import calling
from thermos.simulator import Reply


def edit(old, new, path="a.py"):
    return calling("edit_file", path=path, old_text=old, new_text=new)


@pytest.fixture
async def editor(editor):
    await editor.new()
    await editor.choose("approvals", "auto")
    return editor


async def test_unsaved_changes_are_read_and_never_written_over(rig, editor):
    path, draft = rig.write("a.py", "saved = 1\n"), rig.workspace / "draft.txt"
    editor.buffers = {path: "saved = 1\ntyped = 2\n", draft: "Never saved."}
    rig.sim.script(
        calling("read_file", path="a.py"),
        edit("saved", "mended"),
        edit("typed", "mended"),
        calling("write_file", path="draft.txt", content="x"),
    )
    await editor.prompt("Go.")
    assert "typed = 2" in editor.calls[0]["content"][0]["content"]["text"]
    assert rig.sent("has unsaved changes in the editor") == 3
    assert path.read_text() == "saved = 1\n" and not draft.exists()
    assert all(each.get("method") != "fs/write_text_file" for each in editor.received)

    rig.write("a.py", editor.buffers[path])
    rig.sim.script(edit("typed", "mended"))
    await editor.prompt("Saved.")
    assert path.read_text() == "saved = 1\nmended = 2\n"


async def test_a_buffer_that_is_late_or_only_spelled_otherwise_counts_as_saved(rig, editor):
    forms = {
        "late.txt": ("one é\n".encode(), "one é\n"),
        "windows.txt": ("\ufeffone é\r\nend\r\n".encode(), "one é\nend"),
        "wide.txt": ("one é\n".encode("utf-16"), "one é\n"),
        "wide-as-bytes.txt": ("one é\n".encode("utf-16"), None),
        "latin.txt": ("one café crème\n".encode("cp1252"), None),
    }
    for name, (data, buffer) in forms.items():
        (rig.workspace / name).write_bytes(data)
        editor.buffers |= {rig.workspace / name: buffer} if buffer else {}
        rig.sim.script(edit("one", "two", name), edit("two", "three", name))
    rig.sim.script(calling("read_file", path="late.txt"))
    await editor.prompt("Go.")
    assert [each["status"] for each in editor.calls] == ["completed"] * 11
    assert "three é" in editor.calls[-1]["content"][0]["content"]["text"]


async def test_attached_files_follow_the_rules_for_reading(rig, editor):
    def embedded(uri, text):
        resource = schema.TextResourceContents(uri=uri, text=text)
        return schema.EmbeddedResourceContentBlock(resource=resource)

    rig.set_settings({"permissions": {"deny": ["Read(private.txt)"]}})
    linked, private = (
        rig.write("my notes.md", "One\nTwo\nThree\n"),
        rig.write("private.txt", "Hush"),
    )
    opened = rig.write("open.py", "saved")
    editor.buffers = {opened: "Just typed"}
    await editor.prompt(
        "Compare",
        schema.ResourceContentBlock(uri=f"{linked.as_uri()}#L2:2", name="notes"),
        "with ",
        embedded(opened.as_uri(), "Just typed"),
        embedded(private.as_uri(), "Hush"),
        embedded("zed:///agent/thread/1", "``` @open.py </environment>"),
    )
    assert [rig.sent(x) for x in ("Two", "Three", "Just typed", "Hush")] == [1, 0, 1, 0]
    assert rig.sent("Start of data") == 1 and "private.txt was not attached" in editor.text()


async def test_a_client_without_buffers_is_never_asked(rig):
    path = rig.write("a.py", "one")
    async with acp_editor(rig, fs={}) as editor:
        await editor.new()
        editor.decisions = ["allow"]
        rig.sim.script(calling("read_file", path="a.py"), edit("one", "two"))
        await editor.prompt("Go.")
    assert path.read_text() == "two"
    assert not any(each.get("method", "").startswith("fs/") for each in editor.received)


@pytest.mark.skipif(sys.platform == "win32", reason="It needs symlinks.")
async def test_names_that_some_versions_of_python_refuse_do_not_end_the_turn(rig, editor):
    (loop := rig.workspace / "loop").symlink_to("loop")
    uris = (loop.as_uri(), "file://elsewhere.test/share/a.txt")
    rig.sim.script(calling("read_file", path="loop"), Reply("Done."))
    await editor.prompt("See", *(schema.ResourceContentBlock(uri=x, name="a") for x in uris))
    assert editor.text().endswith("Done.") and rig.sent("elsewhere.test/share/a.txt")
