"""Maps each request of the method table onto the API."""

import asyncio
import inspect
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pygls.uris import to_fs_path

from thermos.app import mcp_sign_in, profile_test
from thermos.app.catalogs import input_catalog, model_catalog, permission_catalog
from thermos.app.compare import Comparer
from thermos.app.completion.completer import Completer
from thermos.app.controller import TaskController
from thermos.app.stored import archive
from thermos.app.stored.report import task_report
from thermos.app.task import Task
from thermos.rpc.editor_requests import Ask, EditorRequests
from thermos.util.errors import ThermosError
from thermos_protocol import params as p
from thermos_protocol.catalog import (
    Checks,
    Completions,
    InputCatalog,
    ModelList,
    PermissionCatalog,
    ProfileCatalog,
    SandboxStatus,
)
from thermos_protocol.chat import ChatPage
from thermos_protocol.history import Export, FileVersions, Images, RewindPreview, TaskList
from thermos_protocol.report import Comparison, TaskReport
from thermos_protocol.task import Answer, RefreshQuote, SwitchQuote, TaskState


def _folder(uri: str) -> Path:
    if not (path := to_fs_path(re.sub("^file://localhost/", "file:///", uri))):
        raise ThermosError("The workspace must be a file URI, such as file:///home/me/project.")
    return Path(path)


class Handlers:
    """One method for each request. Those that take a task answer with its state by default."""

    def __init__(self, controller: TaskController, ask: Ask) -> None:
        self._editor = EditorRequests(ask)
        self._controller = controller
        self._completer = Completer(controller)
        self._comparer = Comparer(controller)

    def named(self, method: str) -> Callable[[Any], Awaitable[object]]:
        """`thermos/startTask` is `start_task`, and so on."""
        name = re.sub("[A-Z]", r"_\g<0>", method.removeprefix("thermos/")).lower()
        handler = getattr(self, name)
        takes_task = "task" in inspect.signature(handler).parameters

        async def handle(params: Any) -> object:
            task = self._controller.task(params.task_id) if takes_task else None
            result = await (handler(task, params) if task else handler(params))
            return result or (task.state() if task else p.Empty())

        return handle

    async def configure(self, params: p.ConfigureParams) -> None:
        self._controller.configure(params, self._editor)

    async def set_keys(self, params: p.SetKeysParams) -> None:
        self._controller.set_keys(params.keys)

    async def list_profiles(self, _: p.Empty) -> ProfileCatalog:
        return self._controller.profiles()

    async def save_profile(self, params: p.SaveProfileParams) -> ProfileCatalog:
        self._controller.save_profile(params)
        return self._controller.profiles()

    async def remove_profile(self, params: p.ProfileParams) -> ProfileCatalog:
        self._controller.remove_profile(params.profile)
        return self._controller.profiles()

    async def test_profile(self, params: p.ProfileParams) -> Checks:
        return await profile_test.test_profile(self._controller, params.profile)

    async def start_task(self, params: p.StartTaskParams) -> TaskState:
        choices = (params.profile, params.mode, params.approvals, params.model)
        return (await self._controller.start(_folder(params.workspace), *choices)).state()

    async def start_demo(self, _: p.Empty) -> TaskState:
        task, message = await self._controller.start_demo()
        await task.send(p.SendParams(task.id, message))
        return task.state()

    async def open_task(self, params: p.OpenTaskParams) -> TaskState:
        task = await self._controller.open(params.task_id, take_over=bool(params.take_over))
        return task.state()

    async def close_task(self, task: Task, _: p.TaskParams) -> None:
        await self._controller.close(task.id)

    async def get_task(self, task: Task, _: p.TaskParams) -> TaskState:
        return task.state()

    async def get_chat(self, params: p.GetChatParams) -> ChatPage:
        return archive.chat_page(self._controller, params.task_id, params.before, params.limit)

    async def send(self, task: Task, params: p.SendParams) -> None:
        async with _stopping_if_cancelled(task):
            await (await task.send(params))

    async def submit(self, task: Task, params: p.SendParams) -> None:
        await task.send(params)

    async def resume(self, task: Task, _: p.TaskParams) -> None:
        async with _stopping_if_cancelled(task):
            await task.resume()

    async def compact(self, task: Task, _: p.TaskParams) -> None:
        async with _stopping_if_cancelled(task):
            await task.compact()

    async def undo_compaction(self, task: Task, _: p.TaskParams) -> None:
        await task.undo_compaction()

    async def cancel(self, task: Task, _: p.TaskParams) -> None:
        await task.cancel()

    async def cancel_call(self, task: Task, params: p.ItemParams) -> None:
        task.cancel_call(params.item_id)

    async def dequeue(self, task: Task, params: p.ItemParams) -> None:
        await task.dequeue(params.item_id)

    async def answer(self, task: Task, params: p.AnswerParams) -> None:
        task.answer(params.approval_id, Answer(params.decision, params.feedback))

    async def set_mode(self, task: Task, params: p.SetModeParams) -> None:
        await task.set_mode(params.mode)

    async def set_approvals(self, task: Task, params: p.SetApprovalsParams) -> None:
        await task.set_approvals(params.approvals)

    async def check_sandbox(self, _: p.Empty) -> SandboxStatus:
        return await self._controller.check_sandbox()

    async def set_profile(self, task: Task, params: p.SetProfileParams) -> None:
        await task.set_profile(params.profile)

    async def list_models(self, params: p.ListModelsParams) -> ModelList:
        what = (params.profile, params.query or "", params.connection)
        return await model_catalog.list_models(
            self._controller, *what, refresh=bool(params.refresh)
        )

    async def set_model(self, task: Task, params: p.SetModelParams) -> None:
        await task.set_model(params.model)

    async def set_checklist(self, task: Task, params: p.SetChecklistParams) -> None:
        await task.set_checklist(params.items, params.base)

    async def quote_switch(self, task: Task, params: p.QuoteSwitchParams) -> SwitchQuote:
        return await task.preview_switch(params.profile, params.mode, params.effort, params.model)

    async def set_presence(self, task: Task, params: p.PresenceParams) -> None:
        task.note_presence(focused=params.focused, typing=bool(params.typing))

    async def quote_refresh(self, task: Task, _: p.TaskParams) -> RefreshQuote:
        return await task.preview_refresh()

    async def refresh_prompt(self, task: Task, params: p.RefreshPromptParams) -> None:
        await task.refresh(params.method)

    async def get_images(self, task: Task, params: p.ItemParams) -> Images:
        return task.images(params.item_id)

    async def get_versions(self, task: Task, params: p.GetVersionsParams) -> FileVersions:
        return await task.versions(params.item_id, params.path or "")

    async def preview_rewind(self, task: Task, params: p.PreviewRewindParams) -> RewindPreview:
        return await task.preview_rewind(params.item_id, redo=bool(params.redo))

    async def rewind(self, task: Task, params: p.RewindParams) -> None:
        what = (params.chat, params.files, params.conflicts, bool(params.redo))
        await task.rewind(params.item_id, *what)

    async def file_saved(self, params: p.FileSavedParams) -> None:
        for task in self._controller.tasks_in(None):
            task.file_saved(Path(params.path).resolve())

    async def list_inputs(self, params: p.ListInputsParams) -> InputCatalog:
        workspace = _folder(params.workspace)
        return await input_catalog.list_inputs(self._controller, workspace, params.task_id)

    async def toggle_input(self, params: p.ToggleInputParams) -> InputCatalog:
        what = (params.task_id, params.input_id, params.enabled, params.scope)
        await input_catalog.toggle(self._controller, _folder(params.workspace), *what)
        return await self.list_inputs(p.ListInputsParams(params.workspace, params.task_id))

    async def consent(self, params: p.ConsentParams) -> InputCatalog:
        await input_catalog.consent(self._controller, params.consent_id)
        return await self.list_inputs(p.ListInputsParams(params.workspace, params.task_id))

    async def sign_in(self, params: p.SignInParams) -> None:
        workspace, show = _folder(params.workspace), self._editor.show_sign_in
        await mcp_sign_in.sign_in(self._controller, workspace, params.input_id, show)

    async def sign_out(self, params: p.SignInParams) -> None:
        await mcp_sign_in.sign_out(self._controller, _folder(params.workspace), params.input_id)

    async def list_permissions(self, params: p.ListPermissionsParams) -> PermissionCatalog:
        return permission_catalog.list_all(self._controller, _folder(params.workspace))

    async def remove_permission(self, params: p.RemovePermissionParams) -> PermissionCatalog:
        workspace = _folder(params.workspace)
        await permission_catalog.remove(self._controller, workspace, params.permission_id)
        return permission_catalog.list_all(self._controller, workspace)

    async def complete(self, params: p.CompleteParams) -> Completions:
        workspace = _folder(params.workspace)
        return await self._completer.complete(workspace, params.word, params.task_id)

    async def get_report(self, params: p.TaskParams) -> TaskReport:
        return await asyncio.to_thread(task_report, self._controller.home, params.task_id)

    async def compare(self, params: p.CompareParams) -> Comparison:
        return await self._comparer.compare(params.folder, seed=bool(params.seed))

    async def list_tasks(self, params: p.ListTasksParams) -> TaskList:
        folders = None if params.workspaces is None else [*map(_folder, params.workspaces)]
        return await archive.list_tasks(self._controller, folders, params.query, params.limit)

    async def rename_task(self, params: p.RenameTaskParams) -> None:
        await archive.rename_task(self._controller, params.task_id, params.title)

    async def export_task(self, params: p.TaskParams) -> Export:
        return await archive.export_task(self._controller, params.task_id)

    async def delete_task(self, params: p.TaskParams) -> None:
        await archive.delete_task(self._controller, params.task_id)


@asynccontextmanager
async def _stopping_if_cancelled(task: Task) -> AsyncIterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        await task.cancel()
        raise
