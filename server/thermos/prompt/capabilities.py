"""Each capability's part of the prompt. One that is switched off has none."""

from collections.abc import Iterator

from thermos.inputs.settings_schema import Settings
from thermos.prompt.parts import PromptPart


def capability_parts(settings: Settings) -> Iterator[PromptPart]:
    if settings.parallel_tool_calls:
        yield PromptPart(
            "capability:parallel",
            "capability",
            "parallel tool calls",
            runtime={"parallel_tool_calls": True},
            appendable=False,
        )
