"""The method table. Handlers, docs and the TypeScript types all follow from it."""

from attrs import frozen

from thermos_protocol import params
from thermos_protocol.catalog import InputCatalog, ProfileCatalog
from thermos_protocol.chat import ChatDelta, ChatPage
from thermos_protocol.params import Empty, TaskParams
from thermos_protocol.report import TaskReport
from thermos_protocol.task import RefreshQuote, SwitchQuote, TaskState


@frozen
class Request:
    params: type
    result: type
    summary: str


REQUESTS: dict[str, Request] = {
    "thermos/configure": Request(params.ConfigureParams, Empty, "Replaces the editor's settings."),
    "thermos/setKeys": Request(params.SetKeysParams, Empty, "Replaces the editor's API keys."),
    "thermos/listProfiles": Request(Empty, ProfileCatalog, "Reads the Profile catalog."),
    "thermos/saveProfile": Request(
        params.SaveProfileParams, ProfileCatalog, "Adds or updates a Profile."
    ),
    "thermos/startTask": Request(params.StartTaskParams, TaskState, "Starts and opens a task."),
    "thermos/startDemo": Request(
        Empty, TaskState, "Starts a scripted task on a simulated model, and its first turn."
    ),
    "thermos/openTask": Request(TaskParams, TaskState, "Opens a stored task."),
    "thermos/closeTask": Request(TaskParams, TaskState, "Stops a task and lets its cache expire."),
    "thermos/getTask": Request(TaskParams, TaskState, "Gives a task's state."),
    "thermos/getChat": Request(params.GetChatParams, ChatPage, "Gives a page of the chat."),
    "thermos/send": Request(
        params.SendParams, TaskState, "Runs a turn. Answers when it ends, well or badly."
    ),
    "thermos/resume": Request(
        TaskParams, TaskState, "Goes on with a failed or interrupted turn, with no new message."
    ),
    "thermos/cancel": Request(TaskParams, TaskState, "Stops the turn."),
    "thermos/answer": Request(params.AnswerParams, TaskState, "Answers a pending approval."),
    "thermos/setMode": Request(params.SetModeParams, TaskState, "Switches Plan and Act."),
    "thermos/setProfile": Request(params.SetProfileParams, TaskState, "Switches Profile."),
    "thermos/quoteSwitch": Request(
        params.QuoteSwitchParams, SwitchQuote, "Prices a switch of Profile or mode."
    ),
    "thermos/quoteRefresh": Request(TaskParams, RefreshQuote, "Prices Append and Rebuild."),
    "thermos/refreshPrompt": Request(
        params.RefreshPromptParams, TaskState, "Reads the inputs anew and accepts them."
    ),
    "thermos/listInputs": Request(params.ListInputsParams, InputCatalog, "Lists prompt inputs."),
    "thermos/toggleInput": Request(
        params.ToggleInputParams, InputCatalog, "Switches a prompt input on or off."
    ),
    "thermos/consent": Request(
        params.ConsentParams, InputCatalog, "Agrees to a workspace's MCP server or outside link."
    ),
    "thermos/compact": Request(TaskParams, TaskState, "Summarises the conversation now."),
    "thermos/undoCompaction": Request(
        TaskParams, TaskState, "Restores what the last compaction summarised."
    ),
    "thermos/getReport": Request(TaskParams, TaskReport, "Gives the task's ledger."),
}

NOTIFICATIONS: dict[str, type] = {
    "thermos/taskChanged": TaskState,
    "thermos/chatChanged": ChatDelta,
    # Profiles or prompt inputs changed: list them again.
    "thermos/catalogChanged": Empty,
}
