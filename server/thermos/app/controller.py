"""Starts, opens and closes tasks, and holds what front doors set for all of them."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve
from platformdirs import user_data_path

from thermos.app.opening import open_task
from thermos.app.recovery import load_choices
from thermos.app.task import Task
from thermos.config.profiles import save_profile
from thermos.freshness.coordinator import Source
from thermos.freshness.registry import Subscription
from thermos.mcp.sign_ins import Vault
from thermos.runtime import demo
from thermos.runtime.client import Client as Client
from thermos.runtime.client_servers import ClientServer as ClientServer
from thermos.runtime.services import Services
from thermos.runtime.workspace import Workspace
from thermos.store.document import DamagedFileError
from thermos.store.entries import new_id
from thermos.store.tasks import TaskChoices, TaskFolder
from thermos.util.clock import Clock, SystemClock
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import ProfileCatalog, SandboxStatus
from thermos_protocol.params import ConfigureParams, SaveProfileParams
from thermos_protocol.task import ApprovalMode, Mode

# A look at one file works on every system, and on a home that two machines share.
_TAKE_OVER_CHECK_SECONDS = 0.5
_MODES: tuple[Mode, Mode] = ("plan", "act")


def home_from(environ: Mapping[str, str]) -> Path:
    chosen = environ.get("THERMOS_HOME")
    return Path(chosen or user_data_path("thermos", appauthor=False)).expanduser().resolve()


class TaskController:
    """The entry to the API. A front door makes one, and closes it at its end."""

    def __init__(
        self,
        client: Client,
        environ: Mapping[str, str] = os.environ,
        clock: Clock | None = None,
        home: Path | None = None,
    ) -> None:
        self.home = home or home_from(environ)
        self.environ = environ
        self.services = Services(
            self.home, environ, clock or SystemClock(), client, self.invalidate
        )
        self.config = self.services.config
        self._tasks: dict[str, Task] = {}
        self._workspaces: dict[Path, Workspace] = {}
        self._opening: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._home_watch: Subscription | None = None
        self._take_over_check: asyncio.TimerHandle | None = None

    def invalidate(self, source: Source, workspace: Path | None = None) -> None:
        for task in self.tasks_in(workspace):
            task.staleness.coordinator.invalidate(source)

    def configure(self, params: ConfigureParams, vault: Vault) -> None:
        if params.keeps_secrets:
            self.config.mcp_sign_ins.vault = vault
        self.services.editor.is_present = bool(params.inspects)
        self.config.set_editor_settings(params.user, params.workspace)
        for task in self._tasks.values():
            task.changed.emit()

    def set_keys(self, keys: Mapping[str, str]) -> None:
        self.config.set_keys(keys)

    def save_profile(self, params: SaveProfileParams) -> None:
        fields = (params.name, params.api, params.model, params.base_url)
        save_profile(self.config.home, *fields, dry_run=bool(params.dry_run))
        with suppress(ThermosError):  # Another of its fields is wrong, which the catalog reports.
            if not params.dry_run:
                self.services.model_lists.chosen(self.config.profile(params.name))
        self.preload()

    def remove_profile(self, name: str) -> None:
        self.config.remove_profile(name)

    def preload(self, profile: str | None = None) -> None:
        """Ahead of any task, since a panel starts none until a message is sent."""
        self.services.background.start(self.services.preload(profile))

    def profiles(self) -> ProfileCatalog:
        """From now on the client is told of changes to them, even while no task is open."""
        sources = ("profile_catalog", "settings")  # Settings bind the modes to Profiles.
        self._home_watch = self._home_watch or self.services.watchers.subscribe_home(
            lambda source: self.services.client.catalog_changed() if source in sources else None
        )
        return self.config.describe_profiles()

    async def check_sandbox(self) -> SandboxStatus:
        return await self.services.sandbox_test.run(retry=True)

    def tasks_in(self, workspace: Path | None) -> list[Task]:
        return [t for t in self._tasks.values() if workspace in (None, t.workspace.path)]

    def find(self, task_id: str) -> Task | None:
        return self._tasks.get(task_id)

    def task(self, task_id: str) -> Task:
        if task_id not in self._tasks:
            TaskFolder(self.services.home, task_id).load()
            raise ThermosError(f"Task {task_id} is not open. Call thermos/openTask first.")
        return self._tasks[task_id]

    async def start(
        self,
        workspace: Path,
        profile: str | None = None,
        mode: Mode | None = None,
        approvals: ApprovalMode | None = None,
        model: str | None = None,
        *,
        simulated: bool = False,
        servers: Sequence[ClientServer] = (),
    ) -> Task:
        if not workspace.is_dir():
            raise ThermosError(f"The workspace {workspace} is not a folder.")
        self.config.settings()  # Unreadable settings may hold bindings.
        mode, now = mode or "act", self.services.clock.now()
        bound = {} if simulated else self.config.bound_profiles()
        # A missing Profile that only the other mode needs is reported once that mode is used.
        first = self.config.profile(profile or bound.get(mode), model)
        bound[mode] = first.name
        plan, act = (bound.get(each) or self.config.profile(profile).name for each in _MODES)
        choices = TaskChoices(
            str(workspace.resolve()), plan, act, mode, approvals or "ask", now, simulated=simulated
        )
        if model is not None:
            self.services.model_lists.chosen(first)
            choices = evolve(choices, models={first.name: first.model})
        folder = TaskFolder.new(self.services.home, now)
        async with self._opening[folder.id]:
            await asyncio.to_thread(folder.save, choices)
            return await self._open(folder, servers)

    async def start_demo(self) -> tuple[Task, str]:
        """A task on the simulated model in a scratch project, and the message to send it."""
        demo.create_project(project := self.config.home / "demo" / new_id())
        return await self.start(project, demo.DEMO_PROFILE, simulated=True), demo.DEMO_MESSAGE

    async def open(
        self, task_id: str, *, take_over: bool = False, servers: Sequence[ClientServer] = ()
    ) -> Task:
        folder = TaskFolder(self.services.home, task_id)
        async with self._opening[task_id]:
            return self._tasks.get(task_id) or await self._open(folder, servers, take_over)

    async def _open(
        self, folder: TaskFolder, servers: Sequence[ClientServer], take_over: bool = False
    ) -> Task:
        with suppress(DamagedFileError):
            folder.load()  # Taking the lock of a task that does not exist would make its folder.
        lock, notices = await folder.take_over() if take_over else folder.lock(), list[str]()
        try:
            choices = load_choices(folder, self.config, notices.append)
        except BaseException:
            lock.release()
            raise
        workspace = self._workspace(Path(choices.workspace))
        workspace.task_toggles[folder.id] = choices.toggles
        workspace.use_servers(folder.id, servers)
        try:
            await self.services.learn_pauses()
            task = await open_task(self.services, workspace, folder, choices, lock, notices)
        except BaseException:
            lock.release()
            await self._leave(workspace, folder.id)
            raise
        self._tasks[folder.id] = task
        self._hand_over_wanted_tasks()
        return task

    def _hand_over_wanted_tasks(self) -> None:
        """Repeats for as long as any task is open."""
        if self._take_over_check:
            self._take_over_check.cancel()
        for task in self._tasks.values():
            if TaskFolder(self.config.home, task.id).is_wanted():
                self.services.background.start(self.close(task.id, taken_over=True))
        if self._tasks:
            self._take_over_check = asyncio.get_running_loop().call_later(
                _TAKE_OVER_CHECK_SECONDS, self._hand_over_wanted_tasks
            )

    async def close(self, task_id: str, *, taken_over: bool = False) -> None:
        async with self._opening[task_id]:
            if task := self._tasks.pop(task_id, None):
                await task.close(taken_over=taken_over)
                await self._leave(task.workspace, task_id)

    def visit(self, path: Path) -> Workspace:
        """A workspace to look at. With no task open in it, it starts no MCP server."""
        path = path.resolve()
        return self._workspaces.get(path) or Workspace(path, self.config, lambda: None)

    def _workspace(self, path: Path) -> Workspace:
        if path not in self._workspaces:
            self._workspaces[path] = Workspace(
                path, self.config, lambda: self.invalidate("mcp_registry", path)
            )
        return self._workspaces[path]

    async def _leave(self, workspace: Workspace, task_id: str) -> None:
        del workspace.task_toggles[task_id]
        had_servers = workspace.client_servers.pop(task_id)
        if not workspace.task_toggles:
            del self._workspaces[workspace.path]
            await workspace.hub.aclose()
        elif had_servers:
            with suppress(ThermosError):
                await workspace.read()  # Stops those that no task uses now.

    async def aclose(self) -> None:
        await asyncio.gather(*map(self.close, list(self._opening)))
        await self.services.aclose()
