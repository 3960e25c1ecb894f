"""Checks the settings, Profiles, inputs, MCP servers and programs."""

import asyncio
import os
import platform
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import Literal

from attrs import evolve

from thermos import __version__
from thermos.agent.requests.served_window import served_window, tells_window, window_warning
from thermos.app.catalogs.input_catalog import awaited_rules, hook_problems, missing_profiles
from thermos.app.catalogs.input_remarks import size_of, unused_in
from thermos.app.commands import words
from thermos.app.controller import TaskController
from thermos.app.profile_test import test_profile
from thermos.config.remote import TIMEOUT_SECONDS
from thermos.config.settings_schema import Settings
from thermos.models.prices import prices_for
from thermos.models.profile import Profile
from thermos.process.login_path import LoginPath
from thermos.runtime.configuration import Configuration
from thermos.runtime.sandboxing import status_in
from thermos.runtime.services import Services
from thermos.runtime.workspace import Workspace, server_enabled
from thermos.tools.browser.launch import find_browser
from thermos.tools.core.base import ToolError
from thermos.tools.shell.runner import shell_command
from thermos.util.errors import ThermosError
from thermos_protocol.catalog import Check, Problem, SandboxStatus, UnusedInfo

_MCP_SECONDS = 30.0
_MODEL_LOAD_SECONDS = 60
_NEEDS_CONSENT = "It is not used until you agree to it in `thermos run` or the panel."
_PATIENCE_SECONDS = 20
_FILES_NAMED = 10


async def run_checks(
    controller: TaskController, profile: str | None, test_cache: bool
) -> AsyncIterator[Check]:
    async for check in _checks(controller, profile, test_cache):
        yield evolve(check, detail=controller.config.redact(check.detail))


async def _checks(
    controller: TaskController, profile: str | None, test_cache: bool
) -> AsyncIterator[Check]:
    config = controller.config
    python = f"Python {platform.python_version()} ({sys.executable})"
    yield Check("Thermos", "ok", f"{__version__} on {python}")
    yield _check_home(config.home)
    config.settings_problems()  # It starts the fetch of the remote config.
    await config.remote.ready(TIMEOUT_SECONDS + 1)
    settings = _failures("Settings", config.settings_problems())
    for check in settings or [Check("Settings", "ok", "Valid.")]:
        yield check
    for check in await _profiles(controller.services, profile):
        yield check
    await config.complete_path()
    for check in await _check_workspace(controller.visit(Path.cwd()), profile):
        yield check
    for check in await asyncio.to_thread(_check_tools, config):
        yield check
    yield _sandbox(status_in(controller.visit(Path.cwd()), await controller.check_sandbox()))
    if test_cache:
        name = profile or config.last_settings().act_profile or config.describe_profiles().default
        for check in (await test_profile(controller, name or "")).checks:
            yield evolve(check, name=f"{check.name} ({name})" if name else check.name)


def _sandbox(status: SandboxStatus) -> Check:
    if status.works:
        return Check("Sandbox", "ok", f"{status.name} passed the self-test.")
    return Check("Sandbox", "warning", f"{status.reason} {status.remedy}")


def _check_home(home: Path) -> Check:
    existing = next(each for each in (home, *home.parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        detail = f"{home} cannot be written: {error.strerror}. Set THERMOS_HOME to another folder."
        return Check("Home", "failed", detail)
    return Check("Home", "ok", str(home))


def _failures(name: str, problems: Iterable[Problem]) -> list[Check]:
    return [Check(name, "failed", words.problem(each)) for each in problems]


async def _profiles(services: Services, chosen: str | None) -> list[Check]:
    catalog, settings = services.config.describe_profiles(), services.config.last_settings()
    checks = _failures("Profiles", catalog.problems)
    bound = (settings.act_profile or catalog.default, settings.plan_profile or catalog.default)
    in_use = [chosen] if chosen else list(bound)
    others = [] if chosen else [each.name for each in catalog.profiles]
    for name in dict.fromkeys([*in_use, *others]):
        if name or not catalog.problems:
            checks += [each async for each in _check_profile(services, name, name in in_use)]
    return checks


async def _check_profile(
    services: Services, name: str | None, in_use: bool
) -> AsyncIterator[Check]:
    """One that is not in use only warns: its key may be in the editor's secret storage."""
    label = f"Profile {name}" if name else "Profiles"
    try:
        profile = services.config.profile(name)
        endpoint = services.config.endpoint(profile)
        key = "has a key" if endpoint.api_key or endpoint.secrets else "needs no key"
        if source := endpoint.source:
            key = f"{'has' if in_use else 'will ask for'} {source.name}"
            if in_use:
                await source.current()
    except ThermosError as error:
        yield Check(label, "failed" if in_use else "warning", str(error))
        return
    yield Check(label, "ok", f"{profile.model} over {profile.api} at {profile.url}; it {key}.")
    if prices := prices_for(profile):
        rates = prices.base
        detail = f"${rates.input:g} in, ${rates.read:g} from the cache, ${rates.output:g} out"
        yield Check(f"Prices of {name}", "ok", f"{detail}, per million tokens.")
    else:
        detail = 'Unknown. Unless it reports costs, no spending limit can be kept. Add "prices".'
        yield Check(f"Prices of {name}", "warning", detail)
    if in_use and tells_window(profile):
        yield await _check_window(services, profile)


async def _check_window(services: Services, profile: Profile) -> Check:
    label = f"Window of {profile.name}"
    try:
        async with asyncio.timeout(_MODEL_LOAD_SECONDS):
            served = await served_window(services, profile)
    except TimeoutError:
        detail = f"Ollama did not load {profile.model} in {_MODEL_LOAD_SECONDS} seconds."
        return Check(label, "warning", detail)
    except ThermosError as error:
        return Check(label, "warning", f"Unknown. {error}")
    if served is None:
        return Check(label, "warning", f"Ollama does not state one for {profile.model}.")
    if warning := window_warning(profile, served):
        return Check(label, "warning", warning)
    return Check(label, "ok", f"Ollama runs {profile.model} with {served:,} tokens.")


async def _check_workspace(workspace: Workspace, profile: str | None) -> list[Check]:
    try:
        found, toggles = await workspace.read(), workspace.toggles(None)
    except (ThermosError, OSError) as error:
        return [Check("Inputs", "failed", str(error))]
    enabled = [each for each in found.discovery.inputs if toggles.get(each.id, True)]
    counts = Counter(each.kind for each in enabled if not each.consent)
    listed = ", ".join(f"{count} {kind}{'s' * (count != 1)}" for kind, count in counts.items())
    checks = [Check("Inputs", "ok", f"{listed or 'None'} for {workspace.path}")]
    checks += _failures("Inputs", found.discovery.problems)
    unnamed = _failures("Inputs", missing_profiles(workspace, toggles))
    checks += [evolve(each, status="warning") for each in unnamed]
    checks += [Check(each.id, "warning", _NEEDS_CONSENT) for each in enabled if each.consent]
    checks += [Check(x.name, "warning", _NEEDS_CONSENT) for x in awaited_rules(workspace, toggles)]
    if (size := size_of(workspace, toggles, profile)).is_large:
        checks.append(Check("Prompt", "failed" if size.leaves_no_room else "warning", str(size)))
    checks += map(_unused, unused_in(workspace))
    checks += _check_hooks(workspace)
    return checks + _failures("MCP", found.mcp.problems) + await _check_servers(workspace)


def _unused(unused: UnusedInfo) -> Check:
    places = [f"{x.file} ({x.message})" if x.message else x.file for x in unused.places]
    if (more := len(places) - _FILES_NAMED) > 0:
        places[_FILES_NAMED:] = [f"and {more:,} more, which the Inputs view lists"]
    return Check("Not used", "warning", f"{unused.reason} {'; '.join(places)}")


def _check_hooks(workspace: Workspace) -> Iterator[Check]:
    """It runs none of them."""
    for hook in workspace.hooks(None):
        name, missing = f"Hook {hook.when}", [x for x in hook.scripts if not os.path.lexists(x)]
        if hook.consent:
            yield Check(name, "warning", f"{hook.line}: {_NEEDS_CONSENT}")
        elif hook.fault:
            yield Check(name, "failed", f"It cannot start: {hook.fault}.")
        elif missing:
            yield Check(name, "warning", f"{missing[0]} does not exist.")
        else:
            yield Check(name, "ok", f"{hook.line}, from {hook.source.label}")
    for check in _failures("Hooks", hook_problems(workspace, None)):
        yield evolve(check, status="warning")


async def _check_servers(workspace: Workspace) -> list[Check]:
    """The hub starts none that is switched off or that waits for consent."""
    hub, toggles, checks = workspace.hub, workspace.toggles(None), []
    servers = [
        evolve(each, disabled=not server_enabled(each, toggles))
        for each in workspace.found.mcp.servers
    ]
    try:
        hub.configure(servers)
        await hub.settle(_MCP_SECONDS)
        for server in servers:
            name, status = f"MCP {server.name}", hub.status(server.id)
            if server.name in hub.unavailable():
                silent = f"No answer in {_MCP_SECONDS:g} seconds."
                detail = silent if status == "connecting" else status.removeprefix("failed: ")
                checks.append(Check(name, "failed", detail))
            elif server.consent and not server.disabled:
                checks.append(Check(name, "warning", _NEEDS_CONSENT))
            else:
                checks.append(Check(name, "ok", f"{status.capitalize()}."))
    finally:
        await hub.aclose()
    return checks


def _check_tools(config: Configuration) -> list[Check]:
    """Runs the programs that the tools rely on, so it blocks."""
    environment, settings = config.child_environment(), config.last_settings()
    ripgrep = config.environ.get("THERMOS_RIPGREP") or "rg"
    return [
        _check_shell(settings.shell, environment),
        *_check_login_path(config.login_path),
        _check_optional("ripgrep", ripgrep, "Searches use a slower built-in.", environment),
        _check_optional("Git", "git", "A rewind cannot restore files.", environment),
        _check_browser(settings, environment),
    ]


def _first_line(command: list[str], environment: Mapping[str, str]) -> str | None:
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return next(iter(done.stdout.decode(errors="replace").splitlines()), None)


def _check_shell(configured: str, environment: Mapping[str, str]) -> Check:
    command, variables = shell_command(configured, "echo ready")
    if _first_line(command, {**environment, **variables}):
        return Check("Shell", "ok", command[0])
    return Check("Shell", "failed", f"{command[0]} does not run commands. Set tools.shell.")


def _check_login_path(login: LoginPath) -> Iterator[Check]:
    if login.failure:
        yield Check("PATH", "warning", f"{login.failure} Programs that only it adds are not found.")
    elif login.added:
        yield Check("PATH", "ok", f"Your login shell adds {', '.join(login.added)}.")


def _check_optional(name: str, program: str, without: str, environment: Mapping[str, str]) -> Check:
    path = which(program, path=environment.get("PATH"))
    # A relative result would be a program in the current folder, perhaps a workspace's.
    if path and Path(path).is_absolute():
        if found := _first_line([path, "--version"], environment):
            return Check(name, "ok", found)
        return Check(name, "warning", f"{path} does not run.")
    return Check(name, "warning", f"Not found. {without}")


def _check_browser(settings: Settings, environment: Mapping[str, str]) -> Check:
    lacking: Literal["ok", "warning"] = "warning" if settings.browser else "ok"
    state = "" if settings.browser else "Switched off. "
    if find_spec("playwright") is None:
        detail = f"{state}It needs the extra thermos-agent[browser], which is not installed."
        return Check("Browser", lacking, detail)
    try:
        return Check("Browser", "ok", state + find_browser(settings.browser_path, environment))
    except ToolError:
        missing = settings.browser_path or "Chrome, Chromium or Edge"
        return Check("Browser", lacking, f"{state}It needs {missing}, which is missing.")
