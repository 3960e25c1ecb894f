"""Maps the protocol's requests onto the API, and the API's news onto sessions."""

import logging
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import acp
from acp import RequestError, schema

from thermos import __version__
from thermos.acp import content, signing_in
from thermos.acp.session import Session, Setup
from thermos.app import keys
from thermos.app.controller import Client, TaskController
from thermos.app.stored import archive
from thermos.util.clock import Clock
from thermos.util.errors import TaskNotFoundError, ThermosError
from thermos_protocol.chat import ChatDelta
from thermos_protocol.task import TaskState

_INVALID_PARAMS, _FAILED, _NOT_FOUND = -32602, -32603, -32002
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        delete=schema.SessionDeleteCapabilities(),
        additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
    ),
)

_log = logging.getLogger(__name__)


@asynccontextmanager
async def _explained() -> AsyncIterator[None]:
    """Clients show an error's message, so the cause goes there."""
    try:
        yield
    except (ThermosError, OSError) as error:
        code = _NOT_FOUND if isinstance(error, TaskNotFoundError) else _FAILED
        raise RequestError(code, str(error)) from None


def _absolute(path: str) -> Path:
    if not Path(path).is_absolute():
        raise RequestError(_INVALID_PARAMS, f'The folder "{path}" must be an absolute path.')
    return Path(path)


class ThermosAgent(Client):
    """A session is a task, under the same id."""

    _client: acp.Client

    def __init__(self, environ: Mapping[str, str] = os.environ, clock: Clock | None = None) -> None:
        self._controller = TaskController(self, environ, clock)
        self._sessions: dict[str, Session] = {}
        self._reads_buffers = False

    def on_connect(self, conn: acp.Client) -> None:
        self._client = conn

    async def aclose(self) -> None:
        sessions, self._sessions = self._sessions, {}
        for each in sessions.values():
            await each.aclose()
        await self._controller.aclose()

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        offered = client_capabilities or schema.ClientCapabilities()
        self._reads_buffers = bool(offered.fs and offered.fs.read_text_file)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            auth_methods=[signing_in.IN_TERMINAL] if offered.auth and offered.auth.terminal else [],
            agent_info=schema.Implementation(name="thermos", title="Thermos", version=__version__),
        )

    @_explained()
    async def authenticate(self, **_: Any) -> None:
        """Some clients ask after a sign-in in the terminal."""
        await signing_in.require_key(self._controller)

    @_explained()
    async def new_session(self, cwd: str, **given: Any) -> schema.NewSessionResponse:
        setup = self._setup(cwd, **given)
        await signing_in.require_key(self._controller)
        task = await self._controller.start(setup.folder, servers=setup.servers)
        session = self._sessions[task.id] = Session(self._client, self._controller, task, setup)
        self._attend(session)
        session.status.begin_soon(with_chat=True)
        return schema.NewSessionResponse(session_id=task.id, **session.options.described())

    @_explained()
    async def load_session(self, session_id: str, **given: Any) -> schema.LoadSessionResponse:
        session = await self._open(session_id, self._setup(**given))
        session.updates.replay()
        await session.updates.flush()
        session.status.begin_soon()
        return schema.LoadSessionResponse(**session.options.described())

    @_explained()
    async def resume_session(self, session_id: str, **given: Any) -> schema.ResumeSessionResponse:
        session = await self._open(session_id, self._setup(**given))
        session.updates.skip_past()
        session.status.begin_soon()
        return schema.ResumeSessionResponse(**session.options.described())

    def _setup(
        self,
        cwd: str,
        mcp_servers: Sequence[object] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> Setup:
        others = tuple(str(_absolute(each)) for each in additional_directories or ())
        servers = tuple(map(content.server, mcp_servers or ()))
        return Setup(_absolute(cwd), others, servers, self._reads_buffers)

    async def _open(self, task_id: str, setup: Setup) -> Session:
        await keys.unlock(self._controller)
        task = await self._controller.open(task_id, servers=setup.servers)
        session = self._sessions.get(task_id)
        if task.workspace.path != setup.folder.resolve():
            if session is None:
                await self._controller.close(task_id)
            raise RequestError(_INVALID_PARAMS, f"This task works in {task.workspace.path}.")
        if session:
            session.attach(task, setup)
        else:
            session = self._sessions[task_id] = Session(self._client, self._controller, task, setup)
        self._attend(session)
        return session

    def _attend(self, session: Session) -> None:
        """No client says which task is on display, so the one last used counts as that."""
        for task in self._controller.tasks_in(None):
            task.note_presence(focused=task.id == session.id, typing=False)

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RequestError(_NOT_FOUND, f"Task {session_id} is not open. Load it first.")
        return self._sessions[session_id]

    @_explained()
    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        self._attend(session := self._session(session_id))
        return schema.PromptResponse(stop_reason=await session.prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    @_explained()
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self._session(session_id).choose("mode", mode_id)

    @_explained()
    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        await (session := self._session(session_id)).choose(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=[*session.options.selectors()])

    @_explained()
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if not (start := cursor or "0").isdecimal() or len(start) > 9:
            raise RequestError(_INVALID_PARAMS, "That cursor is not one of Thermos's.")
        folders, end = [_absolute(cwd)] if cwd else None, int(start) + archive.DEFAULT_LIMIT
        found = await archive.list_tasks(self._controller, folders, None, end)
        sessions = [
            schema.SessionInfo(
                session_id=each.task_id,
                cwd=cwd or str(content.path_of(each.workspace)),
                title=each.title,
                updated_at=datetime.fromtimestamp(each.updated_at, UTC).isoformat(),
            )
            for each in found.tasks[int(start) :]
            if each.workspace and not each.simulated
        ]
        more = str(end) if found.has_more else None
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=more)

    @_explained()
    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()
            await self._controller.close(session_id)
            self._sessions.pop(session_id, None)
            await session.aclose()

    @_explained()
    async def delete_session(self, session_id: str, **_: Any) -> None:
        await self.close_session(session_id)
        with suppress(TaskNotFoundError):  # The protocol counts that as done.
            await archive.delete_task(self._controller, session_id)

    def task_changed(self, state: TaskState) -> None:
        if session := self._sessions.get(state.task_id):
            session.task_changed(state)

    def chat_changed(self, delta: ChatDelta) -> None:
        if session := self._sessions.get(delta.task_id):
            session.updates.chat_changed(delta.change)

    def catalog_changed(self) -> None:
        for session in self._sessions.values():
            session.status.catalog_changed()

    def warn(self, message: str) -> None:
        _log.warning("%s", message)
        for session in self._sessions.values():
            session.status.warnings.append(message)
