"""The `thermos` command, as a script would call it."""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from subprocess import STDOUT

import pytest

from tests.support.command import launch, thermos
from tests.support.rig import KEY
from tests.support.wire import assert_each_extends, assert_each_reads_the_last
from tests.support.work import filler
from thermos.simulator import Call, Fault, Reply

WRITE = Reply(calls=[Call("write_file", {"path": "a.txt", "content": "x"})])


@pytest.fixture
def rig(make_rig):
    return make_rig(stdio=True)


def test_a_task_goes_on_across_runs_and_reports_drift(rig):
    rig.write("AGENTS.md", "Old rule.")
    rig.sim.script(WRITE, Reply("Wrote it."))
    code, out, _ = thermos(rig, "run", "--yes", "--json", "Write a file.")
    first = json.loads(out)
    assert (code, first["text"], first["status"]) == (0, "Wrote it.", "idle")
    assert (rig.workspace / "a.txt").read_text() == "x"

    rig.write("AGENTS.md", "New rule.")
    rig.sim.script(Reply("\x1b[2J Größe"))
    again = ("run", "--task", first["taskId"])
    code, out, err = thermos(rig, *again, "Explain:", piped="piped ü".encode("utf-16"))
    assert (code, out.strip()) == (0, "\ufffd[2J Größe")
    assert "Rule changed: AGENTS.md" in err
    assert (rig.sent("piped ü"), rig.sent("New rule.")) == (1, 0)

    _, _, err = thermos(rig, *again, "--refresh", "append", "Go on.")
    assert "stale" not in err and rig.sent("New rule.") == 1
    assert_each_extends(rig.steps)
    assert_each_reads_the_last(rig.steps)

    report = json.loads(thermos(rig, "report", "--json")[1])
    assert report["totals"]["usd"] == pytest.approx(rig.sim.total_usd)
    assert [row["read"] for row in report["tasks"][0]["rows"]] == [e.read for e in rig.steps]
    assert f"{rig.steps[-1].read:,}" in thermos(rig, "report", first["taskId"])[1]
    assert first["taskId"] in thermos(rig, "report")[1]


def test_without_yes_or_a_terminal_nothing_is_changed(rig):
    rig.sim.script(WRITE)
    code, _, err = thermos(rig, "run", "Write a file.")
    assert (code, "--yes" in err) == (3, True)
    assert not (rig.workspace / "a.txt").exists()


def test_a_background_command_that_ends_with_the_run_is_named(rig):
    rig.sim.script(Reply(calls=[Call("run_command", {"command": "sleep 600", "background": True})]))
    _, out, err = thermos(rig, "run", "--yes", "--json", "Serve.")
    assert "Stopped: sleep 600" in err
    thermos(rig, "run", "--task", json.loads(out)["taskId"], "Go on.")
    assert rig.sent("no longer running") == 1


def test_yes_does_not_lift_the_spending_limit(rig):
    code, _, err = thermos(rig, "run", "--yes", "--max-usd", "0.0001", "Go.")
    assert (code, "limit" in err, rig.sim.exchanges) == (3, True, [])


def test_a_spending_limit_that_cannot_hold_sends_nothing(rig):
    rig.set_profiles(main=rig.profile("openai-chat", model="unlisted"))
    code, _, err = thermos(rig, "run", "--yes", "--max-usd", "1", "Go.")
    assert (code, "price is unknown" in err, rig.sim.exchanges) == (3, True, [])


def test_a_failed_turn_exits_with_its_cause(rig):
    rig.sim.fail(Fault.status(401))
    code, _, err = thermos(rig, "run", "Go.")
    assert (code, "key" in err, "Traceback" in err) == (1, True, False)


@pytest.mark.parametrize(
    ("vendor", "api"), [("ANTHROPIC", "anthropic-messages"), ("OPENAI", "openai-responses")]
)
def test_a_key_in_the_environment_is_enough(rig, vendor, api):
    (rig.home / "profiles.json").unlink()
    rig.environment |= {f"{vendor}_API_KEY": KEY, f"{vendor}_BASE_URL": rig.sim.base_url(api)}
    code, out, _ = thermos(rig, "run", "Go.")
    assert (code, out.strip()) == (0, "OK")
    assert rig.steps[0].api == api


def test_the_demo_needs_no_key_and_says_that_it_is_simulated(rig):
    (rig.home / "profiles.json").unlink()
    code, out, _ = thermos(rig, "demo")
    assert code == 0
    assert "The model is simulated" in out and "Both tests pass" in out and "0 misses" in out
    assert not rig.sim.exchanges and not list(rig.home.iterdir())


def test_tasks_lists_and_searches(rig):
    rig.sim.script(Reply("The needle is here."))
    task = json.loads(thermos(rig, "run", "--json", "Find", "it.")[1])["taskId"]
    code, out, _ = thermos(rig, "tasks", "NEEDLE")
    assert code == 0 and all(each in out for each in (task, "Find it.", "The needle is here."))
    assert json.loads(thermos(rig, "tasks", "--json", "haystack")[1])["tasks"] == []


def test_version_and_wrong_usage(rig):
    code, out, _ = thermos(rig, "--version")
    assert (code, out.splitlines()) == (0, [f"thermos {version('thermos-agent')}"])
    assert thermos(rig, "run", "--mode", "sideways", "Go.")[0] == 2


def test_a_failed_command_shows_its_cause_from_either_end_of_its_output(rig):
    rig.write("job.py", "print('first: no such module'); print('noise\\n' * 50); exit('2 failed')")
    command = f'"{Path(sys.executable).as_posix()}" -u job.py'
    rig.sim.script(Reply(calls=[Call("run_command", {"command": command})]))
    _, _, err = thermos(rig, "run", "--yes", "Run it.")
    assert "first: no such module" in err and "2 failed" in err and err.count("noise") < 20


def test_a_log_warning_does_not_split_a_streamed_reply(make_rig):
    rig = make_rig(stdio=True, dialect="marker-stripping")
    rig.write("AGENTS.md", filler(6_000))
    words = "One two three four five six seven eight nine ten. " * 4
    rig.sim.script(*[Reply(words, calls=[Call("list_files", {})], chunk_delay=0.002)] * 4)
    with launch(rig, "run", "Look.", stderr=STDOUT) as process:
        shown = process.communicate()[0].decode()
    assert "Prompt cache warning" in shown and "WARNING" not in shown
    assert shown.count(words.strip()) == 4


def test_continue_takes_this_folders_latest_task_and_events_stream_as_lines(rig):
    code, _, err = thermos(rig, "run", "--continue", "Go.")
    assert (code, "no task to continue" in err) == (1, True)
    ours = json.loads(thermos(rig, "run", "--json", "Here.")[1])["taskId"]
    here, rig.workspace = rig.workspace, rig.write("other/a", "").parent
    thermos(rig, "run", "Elsewhere.")
    rig.workspace = here

    rig.sim.script(WRITE, Reply("Line one.\nLine two, ü.", chunk_delay=0.02))
    code, out, _ = thermos(rig, "run", "-c", "--yes", "--stream-json", "Go on.")
    events = [json.loads(line) for line in out.splitlines()]
    assert (code, {each["params"]["taskId"] for each in events}) == (0, {ours})
    deltas = [each["params"] for each in events if each["method"] == "thermos/chatChanged"]
    assert [each["seq"] for each in deltas] == [*range(1, len(deltas) + 1)]
    items = {}
    for change in (each["change"] for each in deltas):
        if change["kind"] == "put":
            items[change["item"]["id"]] = change["item"]
        elif change["kind"] == "append":
            items[change["id"]]["text"] += change["text"]
    assert [each["kind"] for each in items.values()] == ["user", "tool", "assistant", "turn"]
    assert [*items.values()][2]["text"] == "Line one.\nLine two, ü."
    assert (events[-1]["method"], events[-1]["params"]["status"]) == ("thermos/taskChanged", "idle")


@pytest.mark.parametrize("options", [("-c", "--task", "x"), ("--json", "--stream-json")])
def test_options_that_contradict_each_other_are_refused(rig, options):
    assert (thermos(rig, "run", *options, "Go.")[0], rig.sim.exchanges) == (2, [])


def test_what_yes_cannot_approve_is_not_advised_to_use_it(rig):
    rig.set_settings({"permissions": {"ask": ["Edit(a.txt)"]}})
    rig.sim.script(WRITE)
    code, _, err = thermos(rig, "run", "--yes", "Write a file.")
    assert code == 3 and "needs approval: run Thermos in a terminal." in err
    assert not rig.sent("--yes")


def test_a_subagent_whose_profile_is_missing_is_reported_before_it_is_called(rig):
    rig.write(".claude/agents/scout.md", "---\ndescription: Looks.\nprofile: cheap\n---\nLook.")
    assert 'no Profile named "cheap"' in thermos(rig, "run", "Hello.")[2]
    assert 'no Profile named "cheap"' in thermos(rig, "doctor")[1]
