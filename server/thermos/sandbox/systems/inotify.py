"""Says whether a folder has changed. On Linux, one that has not costs no system call.

The kernel queues an event within the call that makes the change, so reading the queue misses
nothing. watchdog reads it in a thread of its own, and so answers a moment later.
"""

import ctypes
import os
import struct
import sys
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

Stamp = tuple[int, int]
"""A folder's inode, and the time at which its entries or its mode last changed."""

_ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x4, 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _ENDED, _DONT_FOLLOW, _IS_FOLDER = 0x4000, 0x8000, 0x2000000, 0x40000000
_REARRANGED = _MOVED_FROM | _MOVED_TO | _DELETE
_EVENT = struct.Struct("iIII")
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. Others may be changed by another machine.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}
_libc = ctypes.CDLL(None)


class FolderStamps(dict[str, Stamp]):
    """Keeps a folder's stamp while a watch vouches for it. Looking one up may raise OSError."""

    def __init__(self) -> None:
        self._queue = -1
        self._watched: dict[int, str] = {}
        self._tried: set[str] = set()
        self._is_local: dict[int, bool] = {}
        self._mounts = b""
        self._inodes: dict[str, int | None] = {}
        if sys.platform == "linux":
            self._queue = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._queue >= 0:
            weakref.finalize(self, os.close, self._queue)

    def __missing__(self, folder: str) -> Stamp:
        watch = -1
        if self._queue >= 0 and (folder in self._tried or len(self._tried) < _most_watches()):
            self._tried.add(folder)
            events = _ATTRIB | _CREATE | _REARRANGED | _DONT_FOLLOW
            watch = _libc.inotify_add_watch(self._queue, os.fsencode(folder), events)
        status = os.lstat(folder)
        stamp = status.st_ino, status.st_ctime_ns
        if watch >= 0:
            self.pop(self._watched.get(watch, ""), None)  # Its former name.
            self._watched[watch] = folder
            if self._is_on_local_disk(folder, status.st_dev):
                self[folder] = stamp
        return stamp

    def refresh(self, root: str) -> None:
        """Forgets what has changed."""
        if self._queue < 0:
            return
        with suppress(BlockingIOError):
            while True:
                self._forget(os.read(self._queue, 1 << 16))
        # Neither a new mount nor a change above the root gives an event.
        mounts, inode = Path("/proc/self/mounts").read_bytes(), None
        with suppress(OSError):
            inode = os.lstat(root).st_ino
        if mounts != self._mounts or self._inodes.setdefault(root, inode) != inode:
            self.clear()
            self._is_local.clear()
        self._mounts, self._inodes[root] = mounts, inode

    def _forget(self, events: bytes) -> None:
        offset = 0
        while offset < len(events):
            watch, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            self.pop(self._watched.get(watch, ""), None)
            if mask & _ENDED:
                self._watched.pop(watch, None)
            # The names below a folder that has moved now mean other folders.
            if mask & _OVERFLOW or (mask & _IS_FOLDER and mask & _REARRANGED):
                self.clear()

    def _is_on_local_disk(self, folder: str, device: int) -> bool:
        if device not in self._is_local:
            _libc.statfs(os.fsencode(folder), description := (ctypes.c_ulong * 32)())
            self._is_local[device] = description[0] in _LOCAL
        return self._is_local[device]


@cache
def _most_watches() -> int:
    """The editor and the user's build tools need them too."""
    with suppress(OSError):
        return int(Path("/proc/sys/fs/inotify/max_user_watches").read_bytes()) // 16
    return 0
