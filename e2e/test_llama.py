"""The real sidecar on a real model, judged by the counts that llama.cpp's own cache reports."""

import pytest

from benchmarks.sidecar import Sidecar, write_profile
from e2e.llama.server import CONTEXT_WINDOW, llama_server

# The first run downloads a server and a model, and a cold prompt is slow on a CPU.
pytestmark = pytest.mark.timeout(1800)

BASE_PATHS = {"anthropic-messages": "", "openai-responses": "/v1", "openai-chat": "/v1"}
LONG_QUESTION = "Which is the largest of these? " + "Spain, France, Italy. " * 10


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url


def turn(sidecar, task_id, text):
    """The tokens in the turn's one prompt, and how many of them came from the cache."""
    earlier = sidecar.call("getReport", taskId=task_id)["rows"]
    state = sidecar.call("send", taskId=task_id, text=text)
    assert state["status"] == "idle", state.get("error")
    [row] = sidecar.call("getReport", taskId=task_id)["rows"][len(earlier) :]
    prompt = row["uncached"] + row["read"]
    print(f"{row['read']:>5} of {prompt:>5} tokens read: {text[:40]}")
    return prompt, row["read"]


@pytest.mark.parametrize("api", BASE_PATHS)
def test_each_turn_reads_the_whole_previous_prompt(url, api, tmp_path):
    home, workspace = tmp_path / "home", tmp_path / "workspace"
    workspace.mkdir()
    limits = {"contextWindow": CONTEXT_WINDOW, "maxOutputTokens": 8}
    write_profile(home, api, "smollm2", url + BASE_PATHS[api], **limits)
    # The formats share the server's cache, so each gets a prompt of its own.
    (workspace / "AGENTS.md").write_text(f"This project tests {api}. Answer briefly.")

    with Sidecar(home) as sidecar:
        task_id = sidecar.call("startTask", workspace=workspace.as_uri())["taskId"]
        first, _ = turn(sidecar, task_id, "What is the capital of France?")
        second, read = turn(sidecar, task_id, LONG_QUESTION)
        assert read >= first
        assert second - first > len(LONG_QUESTION.split()), "The question never reached the model."
        sidecar.process.kill()

    (workspace / "AGENTS.md").write_text(f"Answer in French. This project tests {api}.")
    with Sidecar(home) as sidecar:
        assert sidecar.call("openTask", taskId=task_id)["freshness"]["status"] == "stale"
        third, read = turn(sidecar, task_id, "After a restart: and of Spain?")
        assert read >= second

        sidecar.call("refreshPrompt", taskId=task_id, method="append")
        _, read = turn(sidecar, task_id, "After an append: and of Italy?")
        assert read >= third

        # The control: the same counts show a miss when the prefix does change.
        sidecar.call("refreshPrompt", taskId=task_id, method="rebuild")
        _, read = turn(sidecar, task_id, "After a rebuild: and of Greece?")
        assert read < first
