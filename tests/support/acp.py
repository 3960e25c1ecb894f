"""The real `thermos acp`, driven over stdio by the client side of the protocol's SDK."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import acp
from acp import schema


class Editor:
    """Records what it is sent. `buffers` are its open files, and `decisions` its user's answers."""

    def __init__(self, rig):
        self.rig, self.buffers, self.decisions = rig, {}, []
        self.updates, self.permissions, self.received = [], [], []
        self.session = None

    def observe(self, event):
        """In the order of the wire, which the SDK's handlers do not keep."""
        if event.direction == "incoming":
            self.received.append(message := event.message)
            if message.get("method") == "session/update":
                self.updates.append(message["params"]["update"])
            elif message.get("method") == "session/request_permission":
                self.permissions.append(message["params"])

    async def session_update(self, *_, **__):
        pass

    async def request_permission(self, *_, **__):
        if not self.decisions:
            await asyncio.Future()
        if (decision := self.decisions.pop(0)) is None:
            outcome = {"outcome": "cancelled"}
        else:
            outcome = {"outcome": "selected", "optionId": decision}
        return schema.RequestPermissionResponse(outcome=outcome)

    async def read_text_file(self, path, **_):
        if (path := Path(path)) in self.buffers:
            return {"content": self.buffers[path]}
        if not path.exists():
            raise acp.RequestError.resource_not_found(str(path))
        return {"content": path.read_bytes().decode(errors="replace")}

    async def new(self, servers=(), **options):
        started = await self.agent.new_session(
            cwd=str(self.rig.workspace), mcp_servers=list(servers), **options
        )
        self.session = started.session_id
        return started

    async def load(self, session, servers=()):
        self.session = session
        self.updates.clear()
        return await self.agent.load_session(
            cwd=str(self.rig.workspace), session_id=session, mcp_servers=list(servers)
        )

    async def prompt(self, *blocks):
        """Leaves only this prompt's updates in `updates`."""
        self.updates.clear()
        content = [schema.TextContentBlock(text=x) if isinstance(x, str) else x for x in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=content)).stop_reason

    async def choose(self, name, value):
        answer = await self.agent.set_config_option(
            config_id=name, session_id=self.session, value=value
        )
        return {each.id: each.current_value for each in answer.config_options}

    def of(self, kind):
        return [each for each in self.updates if each["sessionUpdate"] == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(each["content"].get("text", "") for each in self.of(kind))

    @property
    def calls(self):
        """As a client shows them: each with all its updates applied."""
        calls = {}
        for each in self.updates:
            if each["sessionUpdate"] == "tool_call":
                assert calls.setdefault(each["toolCallId"], {}) == {}
            if "toolCallId" in each:
                calls.setdefault(each["toolCallId"], {}).update(each)
        return list(calls.values())

    def stored(self):
        files = (each for each in self.rig.home.rglob("*") if each.is_file())
        return b"".join(each.read_bytes() for each in files if each.name != "lock")


@asynccontextmanager
async def acp_editor(rig, command=("-m", "thermos", "acp"), **capabilities):
    editor = Editor(rig)
    async with acp.spawn_agent_process(
        editor,
        sys.executable,
        *command,
        env=rig.environment,
        cwd=rig.home,
        transport_kwargs={"stderr": None, "shutdown_timeout": 60},
        observers=[editor.observe],
    ) as (editor.agent, editor.process):
        offered = {"fs": {"readTextFile": True, "writeTextFile": True}} | capabilities
        editor.hello = await editor.agent.initialize(
            protocol_version=acp.PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities.model_validate(offered),
        )
        yield editor
