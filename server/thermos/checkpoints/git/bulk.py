"""Stages many files at once, which Git's own way does in quadratic time."""

import json
import os
import re
import stat
from collections.abc import Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from thermos.checkpoints.git import trees
from thermos.checkpoints.git.shadow import GitError, Shadow, blob_id, join

_BYTES_PER_PACK = 32 * 2**20
_PACKS_AT_ONCE = 4


def stage(shadow: Shadow, files: Mapping[str, os.stat_result]) -> list[str]:
    """Gives the paths that it left out: links, and files that changed meanwhile."""
    with ThreadPoolExecutor(_PACKS_AT_ONCE) as pool:
        theirs = pool.submit(_users_repository, shadow)
        options = ("--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        shadow.run("update-index", *options, stdin=join(files))
        indexed = _indexed(shadow)
        listing = shadow.line("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        held, blobs = set(listing.split()), {path: blob for _, blob, path in indexed}
        missing = {blobs[path] for path in files if path in blobs} - held
        storing_trees = pool.submit(trees.store, shadow, indexed, held)
        with suppress(GitError):
            missing -= _copy(*theirs.result(), missing)
        sources = {
            blob: path
            for path, status in (files.items() if missing else ())
            if (blob := blobs.get(path)) in missing and stat.S_ISREG(status.st_mode)
        }
        for stored in pool.map(lambda pack: _store(shadow, pack), _packs(sources, files)):
            missing -= stored
        storing_trees.result()
    if left := [path for path, blob in blobs.items() if blob in missing]:
        shadow.run("update-index", "--force-remove", "-z", "--stdin", stdin=join(left))
    return left


def _indexed(shadow: Shadow) -> list[tuple[str, str, str]]:
    """The mode, blob and path of each entry."""
    listing = os.fsdecode(shadow.run("ls-files", "--stage", "-z").stdout)
    return re.findall(r"(\d+) (\w+) \d\t([^\0]*)\0", listing)


def _users_repository(shadow: Shadow) -> tuple[Shadow, set[str]]:
    """The shadow with a view of that repository's objects, and the blobs that its index names."""
    objects, index = shadow.users_paths("objects", "index")
    # In quotes, as the variable is a list.
    seeing = shadow.with_variables(
        GIT_ALTERNATE_OBJECT_DIRECTORIES=json.dumps(objects.as_posix(), ensure_ascii=False)
    )
    return seeing, {blob for _, blob, _ in _indexed(seeing.with_index(index))}


def _copy(seeing: Shadow, offered: Set[str], wanted: Set[str]) -> Set[str]:
    """Copies what the user's Git has compressed already, so that nothing depends on it later.

    The wanted ids were computed from the bytes on disk, so no filter or stale index can mislead.
    """
    if found := wanted & offered:
        target, ids = seeing.git_dir / "objects" / "pack" / "pack", "\n".join([*found, ""])
        seeing.run("pack-objects", "-q", "--window=0", str(target), stdin=ids.encode())
    return found


def _packs(
    sources: Mapping[str, str], files: Mapping[str, os.stat_result]
) -> Iterator[list[tuple[str, int]]]:
    pack, total = list[tuple[str, int]](), 0
    for path in sources.values():
        pack.append((path, size := files[path].st_size))
        if (total := total + size) >= _BYTES_PER_PACK:
            yield pack
            pack, total = [], 0
    if pack:
        yield pack


def _store(shadow: Shadow, files: list[tuple[str, int]]) -> set[str]:
    """Gives the blobs that it stored."""
    root, stream, stored = f"{shadow.workspace}/", bytearray(), set()
    for path, size in files:
        with suppress(OSError), open(root + path, "rb", buffering=0) as file:  # noqa: PTH123 (speed)
            data = file.read(size)
            stream += b"blob\ndata %d\n%b\n" % (len(data), data)
            stored.add(blob_id(data))
    shadow.run("fast-import", "--quiet", "--depth=0", stdin=bytes(stream))
    return stored
