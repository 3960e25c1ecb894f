"""Lists a workspace's grants and permission rules, and removes them."""

import asyncio
from pathlib import Path

from thermos.app.catalogs import input_catalog
from thermos.app.controller import TaskController
from thermos.config.rule_lists import RuleList
from thermos.permissions.rules import Effect
from thermos.util.errors import ThermosError
from thermos.util.files import digest
from thermos_protocol.catalog import PermissionCatalog, PermissionInfo, Problem


def list_all(controller: TaskController, path: Path) -> PermissionCatalog:
    workspace = controller.visit(path)
    rules, file = workspace.rules(), workspace.grants.paths[0]
    problems = [*controller.config.settings_problems(), *rules.problems]
    try:
        grants = sorted(workspace.grants.all())
    except ThermosError as error:
        grants = []
        problems.append(Problem(file.name, str(error), path=str(file)))
    infos = [PermissionInfo(f"grant:{x}", "grant", x, file.name, True, str(file)) for x in grants]
    infos += [_describe(each, *entry) for each in rules.lists for entry in each.entries]
    return PermissionCatalog(tuple({each.id: each for each in infos}.values()), tuple(problems))


async def remove(controller: TaskController, path: Path, permission_id: str) -> None:
    workspace = controller.visit(path)
    if permission_id.startswith("grant:"):
        grant = permission_id.removeprefix("grant:")
        return await asyncio.to_thread(workspace.grants.remove, grant)
    for each in workspace.rules().lists:
        for entry in each.entries:
            if _describe(each, *entry).id == permission_id:
                rest = await asyncio.to_thread(each.remove, *entry)
                # The user had agreed to the rules that remain.
                if not each.consent and (needed := rest.consent_needed()):
                    await input_catalog.consent(controller, needed.id)
                return None
    raise ThermosError("That rule is no longer there.")


def _describe(stated: RuleList, effect: Effect, text: str) -> PermissionInfo:
    consent = stated.consent if effect == "allow" else None
    return PermissionInfo(
        id=f"rule:{digest([stated.name, effect, text])[:16]}",
        kind=effect,
        text=text,
        file=stated.name,
        removable=stated.why_kept() is None,
        path=str(stated.path) if stated.path else None,
        note=stated.why_unused(effect, text) or stated.why_kept(),
        consent=consent.question if consent else None,
        consent_id=consent.id if consent else None,
    )
