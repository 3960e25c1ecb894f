"""Stores many trees as one pack. `git write-tree` would make a file for each."""

import hashlib
import os
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from thermos.checkpoints.git.shadow import Shadow, object_id

_TREE = 2


def store(shadow: Shadow, files: Iterable[tuple[str, str, str]], held: Set[str]) -> None:
    """From each file's mode, blob and path. Git still works them out, and finds them stored."""
    new = {tree: data for tree, data in _trees(files) if tree not in held}
    pack = struct.pack(">4sII", b"PACK", 2, len(new)) + b"".join(map(_packed, new.values()))
    checksum = hashlib.sha1(pack, usedforsecurity=False).digest()
    if new:
        shadow.run("index-pack", "--stdin", stdin=pack + checksum)


def _trees(files: Iterable[tuple[str, str, str]]) -> Iterator[tuple[str, bytes]]:
    """The id and content of each, innermost first."""
    folders = defaultdict[str, list[tuple[str, str, str]]](list)
    for mode, blob, path in files:
        folder, _, name = path.rpartition("/")
        folders[folder].append((name, mode, blob))
    for folder in list(folders):
        while folder and (folder := folder.rpartition("/")[0]) not in folders:
            folders[folder] = []
    for folder in sorted(folders, reverse=True):
        data = b"".join(
            [
                os.fsencode(f"{mode} {name.removesuffix('/')}\0") + bytes.fromhex(each)
                for name, mode, each in sorted(folders[folder])
            ]
        )
        yield (tree := object_id(b"tree", data)), data
        if folder:
            parent, _, name = folder.rpartition("/")
            folders[parent].append((f"{name}/", "40000", tree))  # Git sorts it with the slash.


def _packed(data: bytes) -> bytes:
    """The type and size, in groups of seven bits, then the content."""
    head, rest = bytearray([_TREE << 4 | len(data) & 15]), len(data) >> 4
    while rest:
        head[-1] |= 128
        head.append(rest & 127)
        rest >>= 7
    return bytes(head) + zlib.compress(data, 0)  # Ids, the most of it, do not compress.
