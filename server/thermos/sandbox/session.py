"""One task's sandbox: its temporary folder, its network, and a watch on each running command."""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import Factory, define, evolve, field

from thermos.process.children import Child
from thermos.sandbox.accepting import watches
from thermos.sandbox.environment import copy_settings, sandbox_environment
from thermos.sandbox.failures import explain
from thermos.sandbox.hard_links import HardLinks
from thermos.sandbox.launch import Launch, Recipe, identities
from thermos.sandbox.layout import Survey, Surveyor, layout_for
from thermos.sandbox.policy import Layout, SandboxError, SandboxPolicy, real
from thermos.sandbox.sweep import Baseline
from thermos.sandbox.systems.base import System
from thermos.util.background import Background, wait_for
from thermos.util.files import upwards

_WATCH_SECONDS = 0.25
_REST_PER_SECOND_WATCHED = 20
_SPARE_DELAY_SECONDS = 0.005
"""Lets the request that follows a command go first."""
_SPARE_SECONDS = 120
_SET_ASIDE = "A sandboxed command may not create files that run programs outside it. Renamed: "


def system_here() -> System:
    if sys.platform == "darwin":
        from thermos.sandbox.systems.seatbelt import Seatbelt

        return Seatbelt()
    from thermos.sandbox.systems.bubblewrap import Bubblewrap

    return Bubblewrap()


@define(eq=False)
class Watch:
    """Lasts until the last process of one command has ended."""

    policy: SandboxPolicy
    layout: Layout
    _surveyor: Surveyor
    _baseline: Baseline
    _system: System
    _renamed: list[str] = Factory(list)
    _ports: dict[int, int] = Factory(dict)
    _lock: asyncio.Lock = Factory(asyncio.Lock)
    _pauses: int = 0
    child: Child = field(init=False)
    task: asyncio.Task[None] = field(init=False)

    async def run(self) -> None:
        rest, has_ended = _WATCH_SECONDS, False
        while not has_ended:
            has_ended = await wait_for(self.child.drained, rest)
            began = time.monotonic()
            await self._look(forward=not has_ended or bool(self._ports))
            rest = max(_WATCH_SECONDS, (time.monotonic() - began) * _REST_PER_SECOND_WATCHED)

    async def news(self, printed: str) -> list[str]:
        """What the model should know, as of now, beside this output."""
        if self.child.drained.is_set():
            await asyncio.shield(self.task)
        else:
            await self._look(forward=True)
        renamed, self._renamed = self._renamed, []
        cause = explain(printed, self.policy, self.layout, failed=bool(self.child.exit_code))
        return [*filter(None, (cause, _SET_ASIDE + ", ".join(renamed) if renamed else None))] + [
            f"Port {port} is not free outside the sandbox, so browsers must use 127.0.0.1:{outer}."
            for port, outer in self._ports.items()
            if port != outer
        ]

    def accept(self, path: Path) -> None:
        self._baseline.accept(path)

    async def pause(self) -> None:
        try:
            await self._look(forward=False)
        finally:
            self._pauses += 1

    async def resume(self) -> None:
        try:
            self._baseline = Baseline(await asyncio.to_thread(self._survey()))
        finally:
            self._pauses -= 1

    def _survey(self) -> Callable[[], Survey]:
        denials = self.policy.denials()
        return lambda: self._surveyor.survey(self.policy, denials)

    async def _look(self, *, forward: bool) -> None:
        async with self._lock:
            if not (self._pauses or self.policy.read_only):
                survey = self._survey()
                if renamed := await asyncio.to_thread(lambda: [*self._baseline.sweep(survey())]):
                    self._renamed += renamed
                    self.policy.warn(_SET_ASIDE + ", ".join(renamed))
            if forward:
                with suppress(OSError):
                    self._ports = await self._system.forward_ports()


class Session:
    def __init__(self) -> None:
        self.system = system_here()
        self._surveyor: Surveyor | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._hard_links = HardLinks()
        self._watches: set[Watch] = set()
        self._starting = asyncio.Lock()
        self._background = Background()
        self._spare: Launch | None = None
        self._keeping: asyncio.Task[None] | None = None

    async def survey(self, policy: SandboxPolicy, environment: Mapping[str, str]) -> Survey:
        self._surveyor = self._surveyor or Surveyor(environment, policy.workspace)
        return await asyncio.to_thread(self._surveyor.survey, policy, policy.denials())

    async def linked_elsewhere(
        self, paths: Iterable[Path], survey: Survey, policy: SandboxPolicy
    ) -> list[Path]:
        """Those that could not be written without changing a file that commands cannot."""
        if not (linked := [x for x in paths if os.path.isfile(x) and os.stat(x).st_nlink > 1]):
            return []
        self._hard_links.forget()
        layout = layout_for(survey, policy, temporary=policy.cache)
        kept = await self._hard_links.separate(survey, layout, policy)
        folded = {each.casefold() for each in kept}
        return [x for x in linked if not folded.isdisjoint(upwards(str(x).casefold()))]

    async def start(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        policy: SandboxPolicy,
        on_output: Callable[[bytes], None],
    ) -> Watch:
        async with self._starting:
            temporary = await self._temporary(policy, environment)
        survey = await self.survey(policy, environment)
        assert self._surveyor
        layout = layout_for(survey, policy, temporary)
        if linked := await self._hard_links.separate(survey, layout, policy):
            layout = layout_for(
                evolve(survey, protected=survey.protected | linked), policy, temporary
            )
        watch = Watch(policy, layout, self._surveyor, Baseline(survey), self.system)
        inner = sandbox_environment(environment, policy.cache, self.system.seen_as(temporary))
        launch = await self._launch(await self._recipe(layout, inner))
        watch.child, watch.task = launch.child, asyncio.create_task(self._watch(watch, inner))
        watches.add(watch)
        self._watches.add(watch)
        await launch.run(command, folder, on_output)
        return watch

    async def _recipe(self, layout: Layout, environment: Mapping[str, str]) -> Recipe:
        words, outer = await self.system.launcher(layout, environment, is_alone=not self._watches)
        return Recipe(words, outer, identities(layout))

    async def _launch(self, recipe: Recipe) -> Launch:
        spare = self._spare
        if spare and spare.recipe == recipe and not (spare.is_taken or spare.child.exited.is_set()):
            return spare
        await (launch := Launch(recipe)).open()
        return launch

    async def _watch(self, watch: Watch, environment: Mapping[str, str]) -> None:
        try:
            await watch.run()
        finally:
            watches.discard(watch)
            self._watches.discard(watch)
        if not (watch.policy.network or watch.policy.folders or watch.policy.viewed):
            if self._keeping:
                self._keeping.cancel()
            self._keeping = self._background.start(self._keep_spare(watch.layout, environment))

    async def _keep_spare(self, layout: Layout, environment: Mapping[str, str]) -> None:
        """For the next command, while the model thinks."""
        await asyncio.sleep(_SPARE_DELAY_SECONDS)
        with suppress(OSError, SandboxError):
            await (spare := Launch(await self._recipe(layout, environment))).open()
            self._spare = spare
            try:
                await asyncio.sleep(_SPARE_SECONDS)
            finally:
                await spare.discard()

    async def _temporary(self, policy: SandboxPolicy, environment: Mapping[str, str]) -> Path:
        if not (self._folder and os.path.isdir(self._folder.name) and policy.cache.exists()):
            try:
                # Not in TMPDIR, which may lie in the workspace, or be too long for a socket's name.
                folder = tempfile.TemporaryDirectory("", "thermos-", real("/tmp"), True)
                await asyncio.to_thread(
                    copy_settings, environment, policy.workspace, policy.cache, Path(folder.name)
                )
            except OSError as error:
                raise SandboxError(f"The sandbox's folders could not be made: {error}") from error
            self._folder = folder
        return Path(self._folder.name)

    async def aclose(self) -> None:
        """Once the task's commands have been ended."""
        if self._watches:
            await asyncio.wait([watch.task for watch in self._watches], timeout=5)
        await self._background.aclose()
        await self.system.aclose()
        if self._folder:
            await asyncio.to_thread(_remove, self._folder)


def _remove(temporary: tempfile.TemporaryDirectory[str]) -> None:
    """Before Python 3.11.8, `cleanup` changes the mode of what a link in a closed folder names."""
    with suppress(OSError):
        os.chmod(temporary.name, 0o700)
    for parent, names, _ in os.walk(temporary.name):
        for folder in (os.path.join(parent, name) for name in names):
            if not os.path.islink(folder):
                with suppress(OSError):
                    os.chmod(folder, 0o700)
    temporary.cleanup()
