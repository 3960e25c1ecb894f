"""What a prompt was built from, reduced to names and hashes."""

from typing import Literal
from urllib.parse import urlsplit

from attrs import frozen

from thermos.config.settings_schema import WebRoute
from thermos.models.profile import Profile
from thermos.models.traits import Traits
from thermos.prompt.parts import PromptInputs
from thermos.util.files import digest
from thermos_protocol.catalog import Api
from thermos_protocol.converter import converter

# Raise it only when stored wire blocks can no longer be sent. New wording is drift.
CONTRACT_VERSION = 1


@frozen
class Target:
    """Who a prompt is for. When it changes, the prompt is rebuilt without asking."""

    contract_version: int
    provider: str
    model: str
    profile: str
    transport: Api
    native_tools: bool
    effort: str | None = None

    @classmethod
    def of(cls, profile: Profile, traits: Traits) -> "Target":
        provider = urlsplit(profile.base_url or "").hostname or profile.form.vendor
        model = (traits.model, profile.name, traits.api, traits.native_tools)
        return cls(CONTRACT_VERSION, provider, *model, profile.chosen_effort)

    def is_for(self, profile: Profile) -> bool:
        return (self.profile, self.model) == (profile.name, profile.model)


@frozen
class PromptFreshnessBaseline:
    """The hashes that current inputs are compared with."""

    target: Target
    model_settings_hash: str
    image_route: str | None
    browser_route: Literal["local", "off"]
    web_search_route: WebRoute
    web_fetch_route: WebRoute
    focus_chain: bool
    capabilities_hash: str
    built_in_hash: str
    rules_hash: str
    mcp_tools_hash: str
    skills_hash: str
    workflows_hash: str
    subagents_hash: str

    @classmethod
    def of(cls, target: Target, traits: Traits, inputs: PromptInputs) -> "PromptFreshnessBaseline":
        def hash_of(*kinds: str) -> str:
            return digest([part.hash for part in inputs.parts if part.kind in kinds])

        return cls(
            target=target,
            model_settings_hash=digest(converter.unstructure(traits)),
            image_route=inputs.runtime.image_route,
            browser_route="local" if inputs.runtime.browser else "off",
            web_search_route=inputs.runtime.web_search_route,
            web_fetch_route=inputs.runtime.web_fetch_route,
            focus_chain=inputs.runtime.focus_chain,
            capabilities_hash=hash_of("capability"),
            built_in_hash=hash_of("instructions", "tool"),
            rules_hash=hash_of("rule", "optional_rule"),
            mcp_tools_hash=hash_of("mcp", "mcp_instructions"),
            skills_hash=hash_of("skill"),
            workflows_hash=hash_of("workflow"),
            subagents_hash=hash_of("subagent"),
        )
