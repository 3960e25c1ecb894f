"""Tool use in plain text, over any format, for a model or server without native tools."""

import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, groupby

from attrs import evolve, frozen

from thermos.core.messages import (
    AssistantMessage,
    Json,
    Message,
    Recorded,
    ToolResult,
    UserMessage,
)
from thermos.models.traits import Traits
from thermos.providers.common import content
from thermos.providers.common.base import (
    Adapter,
    Head,
    HeadSpec,
    Reply,
    RequestOptions,
    StreamListener,
    StreamReader,
    WireRequest,
)
from thermos.providers.common.draft import ABRUPT
from thermos.providers.text_tools.calls import RESULT_TAG, render_call, settled_length, split_calls
from thermos.util.files import to_json

_INSTRUCTIONS = """\
# Calling tools

To call a tool, write its name and arguments as one JSON object, exactly like this:

<tool_call>
{{"name": "TOOL_NAME", "arguments": {{"ARGUMENT": "VALUE"}}}}
</tool_call>

{count} Then end your reply and wait: the results come back in order, each in <tool_result> tags. \
Never write a result yourself. A reply without a call ends your turn.

The tools:"""


@frozen
class TextTools:
    inner: Adapter

    def head(self, spec: HeadSpec, traits: Traits) -> Head:
        if not spec.tools:
            return self.inner.head(spec, traits)
        several = "You may make several calls in one reply, each in its own tags."
        count = several if spec.parallel_tool_calls else "Make one call in a reply."
        tools = [
            f"## {tool.name}\n{tool.description}\nArguments: {to_json(tool.parameters).decode()}"
            for tool in spec.tools
        ]
        system = "\n\n".join([spec.system, _INSTRUCTIONS.format(count=count), *tools])
        return self.inner.head(evolve(spec, system=system, tools=()), traits)

    def encode(self, message: Message, traits: Traits) -> Recorded:
        plain = message
        if isinstance(message, AssistantMessage):
            pieces = [message.text, *map(render_call, message.calls)]
            plain = AssistantMessage("\n".join(filter(None, pieces)))
        elif isinstance(message, ToolResult):
            text = content.result_text(message, label_errors=True)
            plain = UserMessage(content.tagged(RESULT_TAG, text), images=message.images)
        return Recorded(message, self.inner.encode(plain, traits).wire)

    def request(
        self, head: Head, history: Sequence[Recorded], options: RequestOptions
    ) -> WireRequest:
        """One step's results go as one message, since OpenAI looks back only 20 messages."""
        joined: list[Recorded] = []
        ends = [0]
        for are_results, group in groupby(history, lambda r: isinstance(r.message, ToolResult)):
            run = list(group)
            if are_results and len(run) > 1:
                joined.append(_one_message(tuple(each.serialised for each in run)))
                ends += [len(joined)] * len(run)
            else:
                ends += range(len(joined) + 1, len(joined) + len(run) + 1)
                joined += run
        cache_end = len(history) if options.cache_end is None else options.cache_end
        options = evolve(
            options,
            previous_end=ends[min(options.previous_end, len(history))],
            stable_end=ends[min(options.stable_end, len(history))],
            cache_end=ends[min(cache_end, len(history))],
        )
        return self.inner.request(head, joined, options)

    def reader(self, traits: Traits, listener: StreamListener, sent: bytes) -> StreamReader:
        return _Reader(self, traits, listener, sent)


@lru_cache(maxsize=512)
def _one_message(results: tuple[bytes, ...]) -> Recorded:
    """Joins the stored bytes, so that a later change to `encode` cannot alter what was sent."""
    items = [json.loads(result) for result in results]
    contents = [item["content"] for item in items]
    joined: object
    if all(isinstance(each, str) for each in contents):
        joined = "\n".join(contents)
    else:
        lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
        joined = list(chain.from_iterable(lists))
    return Recorded(UserMessage(""), [items[0] | {"content": joined}])


class _Reader:
    """Keeps the calls out of the streamed text."""

    def __init__(
        self, adapter: TextTools, traits: Traits, listener: StreamListener, sent: bytes
    ) -> None:
        self._adapter = adapter
        self._traits = traits
        self._listener = listener
        heard = StreamListener(listener.accepted, listener.usage, self._add, listener.thinking)
        self._inner = adapter.inner.reader(traits, heard, sent)
        self._text = ""
        self._shown = 0

    def _add(self, delta: str) -> None:
        self._text += delta
        self._show(self._text, settled_length(self._text, self._shown))

    def _show(self, text: str, end: int) -> None:
        if end > self._shown:
            self._listener.text(text[self._shown : end])
            self._shown = end

    def feed(self, event: Json) -> None:
        self._inner.feed(event)

    def finish(self) -> Reply:
        reply = self._inner.finish()
        said = reply.recorded.message
        assert isinstance(said, AssistantMessage)
        text, calls = split_calls(said.text, cut=reply.stop in ABRUPT)
        self._show(text, len(text))
        message = evolve(said, text=text, calls=(*calls, *said.calls))
        recorded = Recorded(message, reply.recorded.wire)
        if said.calls:
            # The server parsed the tags itself, but the results will go back as text.
            recorded = self._adapter.encode(message, self._traits)
        stop = "tools" if calls and reply.stop == "end" else reply.stop
        return evolve(reply, recorded=recorded, stop=stop)
