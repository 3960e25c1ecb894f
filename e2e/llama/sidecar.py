"""A blocking client for `thermos serve`, which kills it on leaving."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def sidecar(home):
    """Gives a function that makes a request and returns its result."""
    providers = ("ANTHROPIC_", "OPENAI_")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(providers)
    }
    environment = inherited | {"THERMOS_HOME": str(home), "LLAMA_KEY": "dummy"}
    command = [sys.executable, "-m", "thermos", "serve"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:

        def request(method, /, **params):
            body = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
            process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            process.stdin.flush()
            while (message := _read(process.stdout)).get("id") != method:
                pass
            assert "error" not in message, message["error"]
            return message["result"]

        try:
            request("initialize", capabilities={})
            yield request
        finally:
            process.kill()


def _read(stream):
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.partition(b":")
        headers[name.lower()] = value
    assert headers, "The sidecar exited."
    return json.loads(stream.read(int(headers[b"content-length"])))
