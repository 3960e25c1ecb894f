"""Calls that have no stored result yet, kept so that the chat can show them after a kill."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from thermos.store.log import AppendLog
from thermos.util.atomic import draft_beside, move_over
from thermos.util.errors import ThermosError
from thermos_protocol.chat import ToolItem

_MOST_LINES = 20


@frozen
class _RunningCall:
    call_id: str
    item: ToolItem


class RunningCalls:
    """One small file for each call, whose last line counts. Trouble never stops a turn."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saves = Counter[str]()

    def save(self, call_id: str, item: ToolItem) -> None:
        """Replacing a file is far slower than adding a line, so it is done only now and then."""
        path, call = self._path(item.id), _RunningCall(call_id, item)
        self._saves[item.id] += 1
        with suppress(ThermosError, OSError):
            if self._saves[item.id] % _MOST_LINES:
                AppendLog(path, _RunningCall).append(call)
            else:
                with draft_beside(path) as draft:
                    AppendLog(draft, _RunningCall).append(call)
                    move_over(draft, path)

    def remove(self, item_id: str) -> None:
        del self._saves[item_id]
        with suppress(OSError):
            self._path(item_id).unlink()

    def take_all(self) -> dict[str, ToolItem]:
        """By call id."""
        items: dict[str, ToolItem] = {}
        for path in self._folder.glob(self._path("*").name):
            with suppress(ThermosError, OSError):
                items |= {each.call_id: each.item for each in AppendLog(path, _RunningCall).read()}
                path.unlink()
        return items

    def _path(self, item_id: str) -> Path:
        return self._folder / f"running-{item_id}.jsonl"
