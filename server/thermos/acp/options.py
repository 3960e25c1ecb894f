"""The selectors that a client shows beside its message box."""

from collections.abc import Iterator, Mapping
from typing import Any, cast, get_args

from acp import schema
from attrs import define

from thermos.app.catalogs.model_catalog import list_models
from thermos.app.commands.base import CommandContext
from thermos.app.commands.choosing import APPROVAL_NOTES, MODE_NOTES
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import ModelInfo
from thermos_protocol.task import Effort

_EFFORTS = {"default": "As the Profile says."} | dict.fromkeys(get_args(Effort))
_CATEGORIES = {"mode": "mode", "model": "model", "effort": "thought_level"}


def _selector(
    name: str, current: str, notes: Mapping[Any, str | None]
) -> schema.SessionConfigOptionSelect:
    is_ours = name not in ("model", "profile")
    return schema.SessionConfigOptionSelect(
        id=name,
        name=name.capitalize(),
        category=_CATEGORIES.get(name),
        current_value=current,
        options=[
            schema.SessionConfigSelectOption(
                value=value, name=value.capitalize() if is_ours else value, description=note
            )
            for value, note in {**notes, current: notes.get(current)}.items()
        ],
    )


@define(eq=False)
class Options:
    context: CommandContext
    _listed: tuple[str, tuple[ModelInfo, ...]] = ("", ())
    """A Profile and its provider's models."""

    def described(self) -> dict[str, Any]:
        """Older clients know only the modes."""
        modes = [
            schema.SessionMode(id=mode, name=mode.capitalize(), description=note)
            for mode, note in MODE_NOTES.items()
        ]
        current = self.context.task.state().mode
        return {
            "modes": schema.SessionModeState(current_mode_id=current, available_modes=modes),
            "config_options": [*self.selectors()],
        }

    def selectors(self) -> Iterator[schema.SessionConfigOptionSelect]:
        state, profiles = self.context.task.state(), self.context.controller.profiles().profiles
        yield _selector("mode", state.mode, MODE_NOTES)
        yield _selector("approvals", state.approvals, APPROVAL_NOTES)
        if len(profiles) > 1:
            yield _selector("profile", state.profile, {each.name: each.model for each in profiles})
        models = self._listed[1] if self._listed[0] == state.profile else ()
        yield _selector("model", state.model, {each.id: each.name for each in models})
        yield _selector("effort", self.context.effort or "default", _EFFORTS)

    async def list_models(self) -> None:
        if (profile := self.context.task.state().profile) != self._listed[0]:
            self._listed = (profile, (await list_models(self.context.controller, profile)).models)

    async def choose(self, name: str, value: str) -> str | None:
        """Gives the price of a switch that leaves a warm cache. Only the next message pays it."""
        context, task = self.context, self.context.task
        if name == "approvals" and value in APPROVAL_NOTES:
            await task.set_approvals(value)
            return None
        if name == "mode" and value in MODE_NOTES:
            quote = await task.preview_switch(mode=value, effort=context.effort)
            await task.set_mode(value)
        elif name == "profile":
            quote = await task.preview_switch(value, effort=context.effort)
            await task.set_profile(value)
        elif name == "model":
            quote = await task.preview_switch(model=value, effort=context.effort)
            await task.set_model(value)
        elif name == "effort" and value in _EFFORTS:
            context.effort = None if value == "default" else cast(Effort, value)
            quote = await task.preview_switch(effort=context.effort)
        else:
            raise ThermosError(f'Thermos has no {name} "{value}".')
        return quote.warning
