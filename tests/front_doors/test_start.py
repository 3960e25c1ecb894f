"""What the sidecar loads, and when."""

import re
import subprocess
import sys

from tests.support.client import until
from tests.support.stdio import StdioClient


def test_slow_libraries_stay_off_the_start_up_path():
    code = "import sys, thermos.rpc.server; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    slow = {"anthropic", "openai", "mcp", "genai_prices", "httpx2", "pydantic", "rich", "yaml"}
    assert "pygls" in loaded and not loaded & slow


async def test_the_default_profiles_sdk_loads_before_any_task(make_rig, tmp_path):
    rig, log = make_rig("openai-responses", stdio=True), tmp_path / "imports.log"
    code = (
        "import os, runpy, sys; os.dup2(os.open(sys.argv.pop(1), os.O_WRONLY), 2); "
        "runpy.run_module('thermos', run_name='__main__')"
    )
    log.touch()
    command = (sys.executable, "-X", "importtime", "-c", code, str(log), "serve")
    client = await StdioClient.start(rig.environment, command)

    def loaded(name):
        return re.search(rf"\| +{name}$", log.read_text(), re.MULTILINE)

    try:
        await until(lambda: loaded("openai") and loaded("genai_prices"))
    finally:
        await client.close()
    assert not loaded("anthropic") and not rig.sim.exchanges


def test_generated_code_is_compiled_once_and_a_damaged_cache_is_rebuilt(tmp_path):
    code = (
        "import sys; from thermos import generated_code; generated_code.cache(); names = []; "
        "sys.addaudithook(lambda event, args: event == 'compile' and names.append(args[1])); "
        "from thermos_protocol.task import Cost; assert len({Cost(1), Cost(1), Cost(2)}) == 2; "
        "print(sum(str(name).startswith('<attrs generated methods') for name in names))"
    )

    def compilations():
        command = [sys.executable, "-I", "-X", f"pycache_prefix={tmp_path}", "-c", code]
        return int(subprocess.check_output(command))

    first = compilations()
    assert first > 0 and compilations() == 0
    (cache,) = tmp_path.rglob("*.generated")
    data = cache.read_bytes()
    cache.write_bytes(data[:-200] + bytes(100) + data[-100:])
    assert compilations() == first and compilations() == 0
