"""Linux and WSL: a mount namespace and a process namespace for each command."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from thermos.core.secret_files import user_home
from thermos.sandbox.policy import Access, Layout, SandboxError, access_to, system_program
from thermos.sandbox.systems import landlock
from thermos.sandbox.systems.network import PrivateNetwork
from thermos.sandbox.systems.seccomp import filter_file
from thermos.util.files import upwards

_BOUND_SOCKET = re.compile(rb"^\S+(?: +\S+){6} (/.*)$", re.MULTILINE)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
# No --new-session: a command has no terminal, and Stop finds it by its process group.
_ISOLATION = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL"


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        self._bwrap, self._nsenter = system_program("bwrap"), system_program("nsenter")
        self._network = PrivateNetwork(self._bwrap or "", self._nsenter or "")

    def seen_as(self, temporary: Path) -> str:
        return "/tmp"

    async def launcher(
        self, layout: Layout, environment: Mapping[str, str], *, is_alone: bool
    ) -> tuple[list[str], dict[str, str]]:
        if not (self._bwrap and self._nsenter):
            raise SandboxError(f"{'nsenter' if self._bwrap else 'bubblewrap'} is not installed.")
        scoped = [sys.executable, "-I", "-S", landlock.__file__]
        words = scoped if layout.network else await self._network.entry()
        # Its cache is on another mount, so uv would warn at each install that it cannot link.
        environment, stand_ins = {**environment, "UV_LINK_MODE": "copy"}, {}
        # pnpm refuses a node_modules that came from a store with another path.
        if layout.pnpm_store and (usual := _users_pnpm_store(environment, layout)):
            os.makedirs(layout.pnpm_store, exist_ok=True)
            stand_ins[usual] = str(layout.pnpm_store)
            environment["pnpm_config_store_dir"] = usual
        words += [self._bwrap, *_ISOLATION.split(), *_mounts(layout, stand_ins)]
        if rules := filter_file():
            words = ["/bin/sh", "-c", 'exec "$@" 9<"$0"', rules, *words, "--seccomp", "9"]
        # These would load libraries from the workspace into bubblewrap itself.
        outer = {name: value for name, value in environment.items() if not name.startswith("LD_")}
        for name in environment.keys() - outer.keys():
            words += ["--setenv", name, environment[name]]
        return [*words, "--"], outer

    async def forward_ports(self) -> dict[int, int]:
        return await self._network.forward_ports()

    def remedy(self) -> str:
        if not (self._bwrap and self._nsenter):
            return "Install bubblewrap and util-linux, as with `sudo apt install bubblewrap`."
        with suppress(OSError):
            if _APPARMOR_SWITCH.read_text().strip() == "1":
                return (
                    "AppArmor restricts user namespaces here. Put `profile bwrap /usr/bin/bwrap "
                    "flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap, below the line "
                    "`abi <abi/4.0>,`, and run `sudo systemctl reload apparmor`."
                )
        return (
            "It needs bubblewrap 0.5 or later, and a system that lets users create namespaces. "
            "In a container, that is a setting of the container."
        )

    async def aclose(self) -> None:
        await self._network.aclose()


def _users_pnpm_store(environment: Mapping[str, str], layout: Layout) -> str | None:
    """If another folder can be mounted in its place."""
    data = environment.get("XDG_DATA_HOME") or user_home(environment) / ".local/share"
    store = os.path.join(environment.get("PNPM_HOME") or f"{data}/pnpm", "store")
    if os.path.realpath(store) != store:
        return None
    access = access_to(store, layout.places)
    return store if access == "hide" or (access == "read" and os.path.isdir(store)) else None


def _mounts(layout: Layout, stand_ins: Mapping[str, str]) -> Iterator[str]:
    places: dict[str, Access] = dict(layout.places)
    del places[str(layout.temporary)]
    # Being on a read-only mount does not stop a socket from being used.
    places |= {x: "deny" for x in _sockets() if access_to(x, places) in ("read", "write")}
    places |= dict.fromkeys(layout.pinned, "write")
    emptied = []
    yield from ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
    for path, access in sorted(places.items()):
        try:
            mode = os.lstat(path).st_mode
        except OSError:
            continue
        is_in_hidden = access_to(folder := os.path.dirname(path), places) == "hide"
        is_in_temporary = is_in_hidden and path.startswith("/tmp/")
        if is_in_temporary:
            _require_no_link(layout.temporary, folder if stat.S_ISLNK(mode) else path)
        if path == "/tmp" and access == "hide":
            yield from ("--bind", str(layout.temporary), path)
        elif stat.S_ISLNK(mode):
            is_left_over = is_in_temporary and os.path.lexists(f"{layout.temporary}{path[4:]}")
            if is_in_hidden and not is_left_over:
                yield from ("--symlink", os.readlink(path), path)
        elif access in ("read", "write"):
            yield from ("--bind" if access == "write" else "--ro-bind", path, path)
        elif stat.S_ISDIR(mode):
            # Git would take the files of a folder that is merely empty for deleted.
            yield from ("--perms", "000" if access == "deny" else "755", "--tmpfs", path)
            emptied.append(path)
        else:
            yield from ("--ro-bind", "/dev/null", path)  # Devices do not open on such a mount.
    for path, source in stand_ins.items():
        if path.startswith("/tmp/"):
            _require_no_link(layout.temporary, path)
        yield from ("--bind", source, path)
    for path in emptied:
        yield from ("--remount-ro", path)


def _require_no_link(temporary: Path, path: str) -> None:
    """The way to a place under /tmp lies in the task's own folder, which commands can change."""
    for each in upwards(path.removeprefix("/tmp")):
        if os.path.islink(f"{temporary}{each}"):
            raise SandboxError(f"A command has replaced /tmp{each} with a link.")


def _sockets() -> Iterator[str]:
    with open("/proc/net/unix", "rb") as table:
        names = set(_BOUND_SOCKET.findall(table.read()))
    for path in map(os.fsdecode, names):
        with suppress(OSError):
            if not path.startswith(("/dev/", "/proc/")) and stat.S_ISSOCK(os.stat(path).st_mode):
                yield os.path.realpath(path)
