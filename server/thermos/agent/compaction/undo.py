"""Gives the model back the messages that the last compaction took out."""

from thermos.agent.history import History
from thermos.conversation.state import fold
from thermos.prompt.service import SystemPromptCacheService
from thermos.store import entries
from thermos.util.errors import ThermosError


async def undo_compaction(history: History, prompts: SystemPromptCacheService) -> None:
    branch, compaction = history.transcript.branch, history.conversation.last_compaction
    if compaction is None:
        raise ThermosError("There is no compaction to undo.")
    at = branch.index(compaction)
    before = fold(branch[:at])
    if is_latest := history.conversation.is_just_compacted:
        history.add(before.as_start("undo"))
    else:
        later = (each for each in branch[at:] if not isinstance(each.event, entries.Rebased))
        messages = [each.message for each in fold([*branch[:at], *later]).messages]
        loaded = before.loaded | history.conversation.loaded
        history.rebase(prompts.prompt, "undo", messages, loaded=loaded)
    was_clearing = isinstance(compaction.event, entries.Rebased) and compaction.event.cleared
    undone, restored = ("clearing", "tool results") if was_clearing else ("compaction", "messages")
    history.notice("info", f"The {undone} was undone: the model has the {restored} again.")
    if is_latest:
        await prompts.clear_pending()
    await history.sync()
