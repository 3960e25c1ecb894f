"""Says whether a folder has changed. On Linux, one that has not costs no system call.

The kernel queues an event within the call that makes the change, so reading the queue misses
nothing. watchdog reads it in a thread of its own, and so answers a moment later. inotify_simple
uses `find_library`, which may run a `gcc` that a command has put on PATH.
"""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from thermos.util.files import upwards

Stamp = tuple[int, int]
"""A folder's inode, and the time at which its entries or its mode last changed."""

_ATTRIB, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x4, 0x40, 0x80, 0x100, 0x200
_MODIFY, _CLOSE_WRITE = 0x2, 0x8
_OVERFLOW, _ENDED, _DONT_FOLLOW, _IS_FOLDER = 0x4000, 0x8000, 0x2000000, 0x40000000
_REARRANGED = _MOVED_FROM | _MOVED_TO | _DELETE
_EVENT = struct.Struct("iIII")
_LOCAL = {"ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
"""Other file systems may be changed by another machine."""


class _FolderStamps(dict[str, Stamp]):
    """Keeps a folder's stamp until it, or a file in it, changes. A lookup may raise OSError.

    A stamp that no watch vouches for is not kept.
    """

    def __init__(self) -> None:
        self._queue, self._most_watches = -1, 0
        self._watched: dict[int, str] = {}
        self._tried: set[str] = set()
        self._mounts = b""
        self._is_local: dict[str, bool] = {}
        self._inodes: dict[str, int] = {}
        self._lock = threading.Lock()
        if sys.platform == "linux":
            with suppress(OSError):
                limit = Path("/proc/sys/fs/inotify/max_user_watches").read_bytes()
                self._most_watches = int(limit) // 8
                libc = ctypes.CDLL(None)
                self._add_watch = libc.inotify_add_watch
                self._queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def __missing__(self, folder: str) -> Stamp:
        with self._lock:
            is_watched = self._watch(folder)
            status = os.lstat(folder)
            stamp = status.st_ino, status.st_ctime_ns
            if is_watched:
                self[folder] = stamp
            return stamp

    def refresh(self, root: str) -> None:
        """Forgets what has changed."""
        if self._queue < 0:
            return
        with self._lock:
            with suppress(BlockingIOError):
                while True:
                    self._forget(os.read(self._queue, 1 << 16))
            # Neither a new mount nor a change above a root gives an event.
            mounts, roots = Path("/proc/self/mounts").read_bytes(), {*self._inodes, root}
            inodes = dict.fromkeys(roots, 0)
            for each in roots:
                with suppress(OSError):
                    inodes[each] = os.lstat(each).st_ino
            if (mounts, inodes) != (self._mounts, self._inodes):
                self.clear()
                disks = psutil.disk_partitions(all=True)
                self._is_local = {each.mountpoint: each.fstype in _LOCAL for each in disks}
            self._mounts, self._inodes = mounts, inodes

    def kept(self, stamps: Mapping[str, Stamp]) -> bool:
        """Whether these very stamps are still here. One that was taken again may be equal."""
        return all(self.get(folder) is stamp for folder, stamp in stamps.items())

    def _watch(self, folder: str) -> bool:
        has_room = folder in self._tried or len(self._tried) < self._most_watches
        mount = next((each for each in upwards(folder) if each in self._is_local), "/")
        if not (has_room and self._is_local.get(mount)):
            return False
        events = _ATTRIB | _CREATE | _REARRANGED | _MODIFY | _CLOSE_WRITE | _DONT_FOLLOW
        if (watch := self._add_watch(self._queue, os.fsencode(folder), events)) < 0:
            return False
        self.pop(self._watched.get(watch, ""), None)  # Its former name.
        self._watched[watch] = folder
        self._tried.add(folder)
        return True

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


folder_stamps = _FolderStamps()
"""One for all tasks, since the editor and the build tools share the user's limit on watches."""
