"""Each capability's part of the prompt. One that is switched off has none."""

from functools import lru_cache

from thermos.config.settings_schema import Settings
from thermos.models.traits import Traits
from thermos.prompt.parts import PromptPart
from thermos.providers.registry import FORMATS
from thermos.tools.core.base import Capability, RuntimeSnapshot, Tool
from thermos.tools.files.apply_patch import APPLY_PATCH
from thermos.tools.registry import TOOLS
from thermos.tools.web.web_fetch import WEB_FETCH
from thermos.tools.web.web_search import WEB_SEARCH


def _part(capability: Capability, tool: Tool | None = None) -> PromptPart:
    part_id, runtime = f"capability:{next(iter(capability.runtime))}", capability.runtime
    tools = (capability.definition or tool.definition,) if tool else ()
    return PromptPart(
        part_id, "capability", capability.label, "", tools, runtime, not capability.is_prefix
    )


@lru_cache(maxsize=4)
def capability_parts(settings: Settings) -> tuple[PromptPart, ...]:
    parallel = Capability("parallel tool calls", {"parallel_tool_calls": True}, is_prefix=True)
    parts = [_part(parallel)] * settings.parallel_tool_calls
    parts += [_part(Capability("diagnostics", {"diagnostics": True}))] * settings.diagnostics
    for tool in TOOLS.values():
        if tool.capability and (capability := tool.capability(settings)):
            parts.append(_part(capability, tool))
    return tuple(parts)


def unshown_tools(traits: Traits) -> frozenset[str]:
    """Those that are among every task's inputs, but not for this model."""
    return frozenset(() if traits.patch_tool else (APPLY_PATCH.name,))


def hosted_tools(runtime: RuntimeSnapshot, traits: Traits) -> frozenset[str]:
    """The web tools that the provider runs. Where it cannot, the local tool stands in."""
    search = traits.hosted_web and runtime.web_search_route == "hosted"
    can_fetch = traits.hosted_web and (search or FORMATS[traits.api].fetches_without_search)
    fetch = can_fetch and runtime.web_fetch_route == "hosted"
    hosted = {WEB_SEARCH.name: search, WEB_FETCH.name: fetch}
    return frozenset(name for name, is_hosted in hosted.items() if is_hosted)
